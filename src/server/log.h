/* SPDX-License-Identifier: MIT */
/* The server's log. The command decides where the lines go. */
#ifndef PZ_SERVER_LOG_H
#define PZ_SERVER_LOG_H

/** Call before any thread starts. The sink is called by one thread at a time. */
void pz_log_to(void (*sink)(const char *line));

/** From any thread. The line may hold clients' text, which the sink has to make safe. */
void pz_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** For what any stranger can cause: past a few a second, lines are only counted. */
void pz_log_refusal(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** How many of those there have been. */
unsigned long pz_log_refusal_count(void);

#endif

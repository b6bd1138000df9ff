/* SPDX-License-Identifier: MIT */
/* The server's log, with a rate limit on the lines that any client can cause. */
#include "server/log.h"

#include <glib.h>
#include <pthread.h>

enum {
    LINE_BYTES = 1024,
    REFUSALS_IN_A_WINDOW = 100,
    WINDOW_US = 10 * G_USEC_PER_SEC
};

static void (*log_sink)(const char *line);

static _Atomic unsigned long refusals;

unsigned long pz_log_refusal_count(void)
{
    return refusals;
}

void pz_log_to(void (*sink)(const char *line))
{
    log_sink = sink;
}

__attribute__((format(printf, 1, 0))) static void write_line(const char *format, va_list values)
{
    static pthread_mutex_t sink_lock = PTHREAD_MUTEX_INITIALIZER;
    char line[LINE_BYTES];

    g_vsnprintf(line, sizeof line, format, values);
    pthread_mutex_lock(&sink_lock);
    if (log_sink)
        log_sink(line);
    pthread_mutex_unlock(&sink_lock);
}

void pz_log(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    write_line(format, values);
    va_end(values);
}

void pz_log_refusal(const char *format, ...)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int64_t window_end_us, in_window;

    refusals++;
    pthread_mutex_lock(&lock);
    int64_t now_us = g_get_monotonic_time();
    if (now_us >= window_end_us) {
        if (in_window > REFUSALS_IN_A_WINDOW)
            pz_log("%" G_GINT64_FORMAT " more refusals were not logged",
                   in_window - REFUSALS_IN_A_WINDOW);
        window_end_us = now_us + WINDOW_US;
        in_window = 0;
    }
    if (++in_window <= REFUSALS_IN_A_WINDOW) {
        va_list values;
        va_start(values, format);
        write_line(format, values);
        va_end(values);
    }
    pthread_mutex_unlock(&lock);
}

/* SPDX-License-Identifier: MIT */
/* Ways in which a call gets slow. None of them is marked: the program has one zone. */
#ifndef BENCH_CAUSES_H
#define BENCH_CAUSES_H

#include <stdbool.h>
#include <stddef.h>

enum {
    STALL_US = 30000,
    USUAL_US = 20
};

typedef struct cause {
    const char *name;
    const char *root;             /* a regular expression for what the first finding must name */
    void (*serve)(bool stalls);   /* within the zone */
    void (*start)(void);          /* once; may be NULL */
    void (*prepare)(bool stalls); /* before each call, outside the zone; may be NULL */
} cause;

/* Each ends with a cause that has no name. */
extern const cause computing_causes[], kernel_causes[], waiting_causes[], worker_causes[],
    lock_causes[], network_causes[], runtime_causes[];

#define OWN_FRAME __attribute__((noinline))

/** A function that only computes. Normal calls and bystanders use the same helper. */
#define WORK(name)                                                                                 \
    static OWN_FRAME void name(bool stalls)                                                        \
    {                                                                                              \
        compute(stalls ? STALL_US : USUAL_US);                                                     \
        sink = sink + __LINE__; /* or the linker would merge them */                               \
    }

extern __thread volatile unsigned long sink;

/** Takes that much of the thread's CPU time. */
void compute(long microseconds);
long cpu_time_us(void);
void sleep_us(long microseconds);

/** Runs `body` on a new thread, or in a child process that ends with this one. */
void start_thread(const char *name, void (*body)(void));
void start_process(void (*body)(void));

/** Ends the program if a call failed. */
void must(bool succeeded);

/* One byte, that says whether to stall. */
void send_flag(int fd, bool stalls);
bool receive_flag(int fd);

#endif

/* SPDX-License-Identifier: MIT */
/* The frame of the test programs: `PROGRAM SCENARIO [ARGUMENT]` runs one function. */
#ifndef PZ_TESTS_SCENARIOS_H
#define PZ_TESTS_SCENARIOS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                \
            _Exit(99);                                                                             \
        }                                                                                          \
    } while (0)

#define SCENARIO(function)                                                                         \
    {                                                                                              \
#function, function                                                                        \
    }
#define UNTRACED __attribute__((no_instrument_function, unused))

typedef struct scenario {
    const char *name;
    void (*run)(void);
} scenario;

static const char *program;
static const char *argument;

UNTRACED static int run_scenario(int argc, char **argv, const scenario *scenarios)
{
    CHECK(argc >= 2);
    program = argv[0];
    argument = argc > 2 ? argv[2] : "";
    while (scenarios->name && strcmp(scenarios->name, argv[1]) != 0)
        scenarios++;
    CHECK(scenarios->name);
    scenarios->run();
    return 0;
}

/** Tell the test something. */
UNTRACED static void announce(const char *text)
{
    puts(text);
    fflush(stdout);
}

/** Wait until the test sends a line or closes our input. */
UNTRACED static void await_test(void)
{
    int byte;
    do
        byte = getchar();
    while (byte != '\n' && byte != EOF);
}

UNTRACED static pthread_t start_thread(void *(*run)(void *), void *context)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, context) == 0);
    return thread;
}

#endif

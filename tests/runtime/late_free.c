/* SPDX-License-Identifier: MIT */
/* A library that knows nothing of perfzone, and frees its memory when the process exits. */
#include <stdlib.h>

void *freed_by_destructor, *freed_by_handler, *leaked;

static void free_in_handler(void)
{
    free(freed_by_handler);
}

__attribute__((destructor)) static void free_in_destructor(void)
{
    free(freed_by_destructor);
}

__attribute__((constructor)) static void add_handler(void)
{
    atexit(free_in_handler);
}

void fill(void);

void fill(void)
{
    freed_by_destructor = malloc(777001);
    freed_by_handler = malloc(777002);
    leaked = malloc(777003);
}

/* SPDX-License-Identifier: MIT */
/* Calls of empty functions. Only this file is instrumented. */
#include "batches.h"

void call_batch(void);
void call_batch_with_values(void);
void empty_function(void);
void function_with_values(int integer, double real, const char *text);

__attribute__((noinline)) void empty_function(void)
{
    __asm__ __volatile__("");
}

__attribute__((noinline)) void function_with_values(int integer, double real, const char *text)
{
    __asm__ __volatile__("" ::"g"(integer), "g"(real), "g"(text));
}

void call_batch(void)
{
    for (int i = 0; i < BATCH_SIZE; i++)
        empty_function();
}

void call_batch_with_values(void)
{
    for (int i = 0; i < BATCH_SIZE; i++)
        function_with_values(i, bench_real, bench_text);
}

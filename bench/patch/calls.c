/* SPDX-License-Identifier: MIT */
/* An ordinary program. It times its patched_* functions against twins that are left alone. */
#include "hot_path/batches.h"

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

static volatile long sink;

#define FUNCTION(name, result, parameters, body, arguments)                                        \
    result name parameters;                                                                        \
    KEEP result name parameters                                                                    \
    {                                                                                              \
        body;                                                                                      \
    }                                                                                              \
    static void batch_##name(void)                                                                 \
    {                                                                                              \
        for (int i = 0; i < BATCH_SIZE; i++)                                                       \
            name arguments;                                                                        \
    }
#define TWINS(name, ...) FUNCTION(patched_##name, __VA_ARGS__) FUNCTION(plain_##name, __VA_ARGS__)

TWINS(empty, void, (void), sink += 3, ())
TWINS(integers, long, (int a, long b), return sink = a + b, (i, 2))
TWINS(real, double, (double x), return x * (double)sink, (bench_real))
TWINS(string, void, (const char *text), sink += *text, (bench_text))

int main(void)
{
    measure("empty", batch_patched_empty, batch_plain_empty, 1);
    measure("integers", batch_patched_integers, batch_plain_integers, 1);
    measure("real", batch_patched_real, batch_plain_real, 1);
    measure("string", batch_patched_string, batch_plain_string, 1);
    return 0;
}

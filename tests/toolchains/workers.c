/* SPDX-License-Identifier: MIT */
/* Four threads make 1,000 zones each, with values and a child. It is both C and C++. */
#include <perfzone/perfzone.h>
#include <pthread.h>

enum {
    THREADS = 4,
    CALLS = 1000
};

__attribute__((noinline)) static void handle(int number)
{
    PZ_ZONEF("request", "number=%d kind=%s", number, "get");
    {
        PZ_ZONE("parse");
    }
}

static void *work(void *unused)
{
    for (int number = 1; number <= CALLS; number++)
        handle(number);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, work, NULL) != 0)
            return 1;
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

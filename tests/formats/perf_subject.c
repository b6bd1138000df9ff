/* SPDX-License-Identifier: MIT */
/* For perf to record: main calls work, which calls spin, in two processes. Then one sleeps. */
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned sink;

static void spin(void)
{
    for (unsigned i = 0; i < 1000000; i++)
        sink += i;
}

static void work(void)
{
    while (clock() < CLOCKS_PER_SEC / 25)
        spin();
}

int main(void)
{
    pid_t child = fork();
    work();
    if (child > 0) {
        waitpid(child, NULL, 0);
        usleep(20000);
    }
    return 0;
}

/* SPDX-License-Identifier: MIT */
/*
 * A process to attach to. It answers each line of its input, and exits with a complaint as soon as
 * anything about it is disturbed.
 *
 * usage: patch_service [WAITING_THREADS [BUSY_THREADS]]; with -1 busy threads, main only computes.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "shapes.h"

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (puts("failed: " #condition), fflush(stdout), _exit(1)))

long handle(const char *request);

KEEP long handle(const char *request)
{
    REQUIRE(!check_shapes());
    return (long)strlen(request);
}

static void *wait_for_ever(void *kind)
{
    struct epoll_event event;

    if ((long)kind % 2)
        REQUIRE(epoll_wait(epoll_create1(0), &event, 1, -1) == 1);
    REQUIRE(nanosleep(&(struct timespec){100000}, NULL) == 0);
    return NULL;
}

/* Its state is in vector registers. */
static void *compute(void *naps)
{
    typedef double four __attribute__((vector_size(32)));

    for (;;) {
        four sum = {0, 1, 2, 3};

        errno = EDOM;
        for (int i = 0; i < 20000; i++) {
            sum += 1;
            __asm__ volatile("");
        }
        REQUIRE(sum[0] == 20000 && sum[3] == 20003 && errno == EDOM);
        for (int i = 0; i < 20; i++)
            REQUIRE(!check_shapes());
        REQUIRE(!naps || usleep(300) == 0);
    }
}

static void obey(const char *line)
{
    int status;

    if (strncmp(line, "load ", 5) == 0) {
        REQUIRE(dlopen(line + 5, RTLD_NOW));
    } else if (strcmp(line, "hide") == 0) {
        prctl(PR_SET_DUMPABLE, 0);
    } else if (strcmp(line, "fork") == 0) {
        if (fork() == 0)
            _exit(*(const unsigned char *)(void *)handle == 0xe9 || handle("child") != 5);
        REQUIRE(wait(&status) > 0 && status == 0);
    }
}

int main(int argc, char **argv)
{
    long busy = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    pthread_t thread;
    char line[4096];

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i > 0; i--)
        pthread_create(&thread, NULL, wait_for_ever, (void *)i);
    for (long i = 0; i < busy; i++)
        pthread_create(&thread, NULL, compute, argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    if (busy < 0)
        compute(NULL);
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = 0;
        obey(line);
        printf("%ld\n", handle(line));
    }
    return ferror(stdin);
}

/* SPDX-License-Identifier: MIT */
/*
 * Serves requests, a few of which stall for one planted cause, while other threads are busy with
 * work of their own. With --clean, the same code runs and nothing stalls.
 *
 * usage: planted_causes --list | CAUSE [--clean]
 */
#include <perfzone/perfzone.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "causes.h"

enum {
    REQUESTS = 400,
    REQUESTS_PER_STALL = 100,
    REQUEST_US = 200,
    PAUSE_US = 300
};

__thread volatile unsigned long sink;

void must(bool succeeded)
{
    if (!succeeded) {
        perror("planted_causes");
        _exit(1);
    }
}

long cpu_time_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

OWN_FRAME void compute(long microseconds)
{
    for (long end = cpu_time_us() + microseconds; cpu_time_us() < end;)
        for (int i = 0; i < 5000; i++)
            sink = sink * 31 + 7;
}

void sleep_us(long microseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
}

static void *run_body(void *body)
{
    (*(void (**)(void))body)();
    return NULL;
}

void start_thread(const char *name, void (*body)(void))
{
    static void (*bodies[16])(void);
    static size_t count;
    pthread_t thread;
    bodies[count] = body;
    must(pthread_create(&thread, NULL, run_body, &bodies[count++]) == 0);
    pthread_setname_np(thread, name);
}

void start_process(void (*body)(void))
{
    pid_t child = fork();
    must(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        body();
        _exit(0);
    }
}

void send_flag(int fd, bool stalls)
{
    must(write(fd, &stalls, 1) == 1);
}

bool receive_flag(int fd)
{
    bool stalls;
    if (read(fd, &stalls, 1) != 1)
        _exit(0);
    return stalls;
}

static pthread_mutex_t bystanders_lock = PTHREAD_MUTEX_INITIALIZER;
static int bystanders_pipe[2];

/* As long as a stall, with a lock and a pipe in use, so that it is often busy just then. */
static void bystander_in_bursts(void)
{
    for (;;) {
        pthread_mutex_lock(&bystanders_lock);
        send_flag(bystanders_pipe[1], true);
        compute(STALL_US);
        pthread_mutex_unlock(&bystanders_lock);
        sleep_us(STALL_US / 3);
    }
}

static void bystander_waiting(void)
{
    while (receive_flag(bystanders_pipe[0])) {
        pthread_mutex_lock(&bystanders_lock);
        compute(STALL_US / 4);
        pthread_mutex_unlock(&bystanders_lock);
    }
}

static OWN_FRAME void parse_request(void)
{
    compute(REQUEST_US);
}

static OWN_FRAME void handle_request(const cause *planted, int id, bool stalls)
{
    PZ_ZONEF("request", "id=%d", id);
    parse_request();
    planted->serve(stalls);
}

static void run(const cause *planted, bool is_clean)
{
    if (planted->start)
        planted->start();
    must(pipe(bystanders_pipe) == 0);
    start_thread("bystander 1", bystander_in_bursts);
    start_thread("bystander 2", bystander_waiting);
    for (int id = 0; id < REQUESTS; id++) {
        bool stalls = !is_clean && id % REQUESTS_PER_STALL == REQUESTS_PER_STALL / 2;
        if (planted->prepare)
            planted->prepare(stalls);
        handle_request(planted, id, stalls);
        sleep_us(PAUSE_US);
    }
}

int main(int argc, char **argv)
{
    const cause *const lists[] = {computing_causes, kernel_causes,  waiting_causes, worker_causes,
                                  lock_causes,      network_causes, runtime_causes};
    bool lists_them = argc == 2 && strcmp(argv[1], "--list") == 0;
    for (size_t i = 0; argc > 1 && i < sizeof lists / sizeof *lists; i++) {
        for (const cause *planted = lists[i]; planted->name; planted++) {
            if (lists_them)
                printf("%s %s\n", planted->name, planted->root);
            if (strcmp(planted->name, argv[1]) == 0) {
                run(planted, argc > 2 && strcmp(argv[2], "--clean") == 0);
                return 0;
            }
        }
    }
    if (!lists_them)
        fputs("usage: planted_causes --list | CAUSE [--clean]\n", stderr);
    return lists_them ? 0 : 2;
}

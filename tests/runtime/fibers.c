/* SPDX-License-Identifier: MIT */
/* Fibers: a script of switches on any of three threads, and a few programs with real stacks. */
#include <perfzone/pthread_locks.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    THREADS = 3,
    CALLS_MAX = 100000
};

static sem_t turn[THREADS], done;
static char step;
static int subject;
static pz_zone calls[CALLS_MAX];

static void *obey(void *number)
{
    pz_thread_name("worker %d", (int)(intptr_t)number);
    for (; sem_wait(&turn[(intptr_t)number]) == 0 && step != 'q'; sem_post(&done)) {
        if (step == 'b') {
            PZ_BEGINF(call, "call", "n=%d", subject);
            calls[subject] = call;
        } else if (step == 'e') {
            PZ_END(calls[subject]);
        } else if (step == 'i') {
            pz_fiber_enter((uint64_t)subject, "job");
        } else if (step == 'n') {
            pz_fiber_enter_nested((uint64_t)subject, "job");
        } else if (step == 'o') {
            pz_fiber_leave();
        } else if (step == 'd') {
            pz_fiber_destroyed((uint64_t)subject);
        } else {
            (step == 'p' ? pz_pause : pz_resume)();
        }
    }
    return NULL;
}

/* Reads lines of THREAD STEP NUMBER. */
static void scripted(void)
{
    pthread_t threads[THREADS];
    char line[64];

    sem_init(&done, 0, 0);
    for (intptr_t i = 0; i < THREADS; i++) {
        sem_init(&turn[i], 0, 0);
        pthread_create(&threads[i], NULL, obey, (void *)i);
    }
    while (fgets(line, sizeof line, stdin)) {
        step = line[2];
        subject = (int)strtol(line + 3, NULL, 10);
        sem_post(&turn[line[0] - '0']);
        sem_wait(&done);
    }
    step = 'q';
    for (int i = 0; i < THREADS; i++) {
        sem_post(&turn[i]);
        pthread_join(threads[i], NULL);
    }
}

/* Two jobs take turns. Each turn is on a new thread. */
static ucontext_t scheduler, contexts[2];
static pthread_mutex_t shelf = PTHREAD_MUTEX_INITIALIZER;
static int running;

static void yield(void)
{
    swapcontext(&contexts[running], &scheduler);
}

static __attribute__((noinline)) void burn_cpu(long ms)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 20000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < ms);
}

static void touch_pages(size_t count)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory =
        mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < count; i++)
        memory[i * page] = 1;
}

static void job_a(void)
{
    PZ_ZONE("job_a");
    touch_pages(100);
    {
        PZ_ZONE("load");
        yield();
    }
    touch_pages(100);
    pz_pthread_mutex_lock(&shelf);
    burn_cpu(40);
    pz_pthread_mutex_unlock(&shelf);
}

static void job_b(void)
{
    PZ_ZONE("job_b");
    touch_pages(400);
    usleep(300000);
}

static void *resume(void *unused)
{
    static int turns;

    pz_thread_name("turn %d", turns++);
    PZ_ZONE("schedule");
    pz_fiber_enter((uint64_t)running, running ? "b" : "a");
    swapcontext(&scheduler, &contexts[running]);
    pz_fiber_leave();
    return unused;
}

static void with_stacks(void)
{
    static char stacks[2][1 << 18];

    memset(stacks, 1, sizeof stacks);
    for (volatile int i = 0; i < 2; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        contexts[i].uc_link = &scheduler;
        makecontext(&contexts[i], i ? job_b : job_a, 0);
    }
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        running = i % 2;
        pthread_create(&thread, NULL, resume, NULL);
        pthread_join(thread, NULL);
    }
}

/* Each has its own id and name, is suspended once, and is never destroyed. */
static void many(int count)
{
    pz_zone open[8] = {0};
    char name[32];

    for (int i = 0; i < count + 8; i++) {
        if (i >= 8) {
            pz_fiber_enter((uint64_t)i - 8, NULL);
            PZ_END(open[i % 8]);
        }
        if (i < count) {
            (void)snprintf(name, sizeof name, "job %d", i);
            pz_fiber_enter((uint64_t)i, name);
            PZ_BEGIN(job, "job");
            open[i % 8] = job;
        }
        pz_fiber_leave();
    }
}

int main(int argc, char **argv)
{
    if (argc > 2)
        many((int)strtol(argv[2], NULL, 10));
    else if (argc > 1)
        with_stacks();
    else
        scripted();
    return 0;
}

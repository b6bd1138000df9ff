/* SPDX-License-Identifier: MIT */
/*
 * A job system with a hitch. Each frame runs a few jobs as fibers on two threads. Now and then the
 * job that streams terrain misses its cache, and the frame goes over its budget.
 *
 *     PERFZONE_OUTPUT=ring ./job_system       # writes hitch.pzs at the slowest frame
 *     perfzone why hitch.pzs --zone frame
 *     perfzone view hitch.pzs
 */
#include <perfzone/perfzone.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <ucontext.h>

enum {
    FRAMES = 60,
    WORKERS = 2,
    JOBS = 4,
    BUDGET_NS = 16666667
};

typedef struct job {
    const char *name;
    void (*run)(struct job *);
    ucontext_t context, *worker;
    bool is_done;
    char stack[1 << 17];
} job;

static int frame;
static pthread_barrier_t turn;

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void compute(int microseconds)
{
    int64_t until = now_ns(CLOCK_THREAD_CPUTIME_ID) + microseconds * 1000;
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < until)
        for (volatile int i = 0; i < 5000; i++) {
        }
}

/* The job goes on in the next turn, on the other thread, with its zones still open. */
static void yield(job *self)
{
    swapcontext(&self->context, self->worker);
}

static void simulate(job *self)
{
    PZ_ZONE(self->name);
    compute(400);
    yield(self);
    compute(300);
}

static void stream_terrain(job *self)
{
    PZ_ZONEF("stream terrain", "tile=%d", frame % 7);
    compute(200);
    yield(self);

    bool is_cached = frame % 40 != 0;
    PZ_VALUES("cache=%s", is_cached ? "hit" : "miss"); /* known only now */
    if (!is_cached) {
        PZ_ZONE("decompress");
        compute(30000);
    }
}

static job jobs[JOBS] = {{"physics", simulate},
                         {"animation", simulate},
                         {"audio", simulate},
                         {"terrain", stream_terrain}};

static void start_job(int index)
{
    job *self = &jobs[index];
    self->run(self);
    self->is_done = true;
    setcontext(self->worker);
}

static void run_job(job *next)
{
    ucontext_t worker;
    uint64_t id = (uintptr_t)next;

    next->worker = &worker;
    pz_fiber_enter(id, next->name);
    swapcontext(&worker, &next->context);
    next->is_done ? pz_fiber_destroyed(id) : pz_fiber_leave();
}

static void *work(void *number)
{
    int worker = (int)(intptr_t)number;

    pz_thread_name("worker %d", worker);
    for (int turns = 0; turns < 2 * FRAMES; turns++) {
        pthread_barrier_wait(&turn);
        for (int i = (worker + turns) % WORKERS; i < JOBS; i += WORKERS)
            run_job(&jobs[i]);
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

static void prepare_job(int index)
{
    job *next = &jobs[index];

    next->is_done = false;
    getcontext(&next->context);
    next->context.uc_stack = (stack_t){.ss_sp = next->stack, .ss_size = sizeof next->stack};
    makecontext(&next->context, (void (*)(void))start_job, 1, index);
}

static void run_frame(void)
{
    PZ_ZONE("run jobs");
    for (int i = 0; i < JOBS; i++)
        prepare_job(i);
    for (int i = 0; i < 4; i++) /* the start and the end of two turns */
        pthread_barrier_wait(&turn);
}

int main(void)
{
    pthread_t workers[WORKERS];
    int64_t worst_ns = BUDGET_NS;

    pz_thread_name("main");
    pthread_barrier_init(&turn, NULL, WORKERS + 1);
    for (intptr_t i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, work, (void *)i);

    PZ_FRAME_BUDGET("frame", BUDGET_NS);
    for (frame = 1; frame <= FRAMES; frame++) {
        int64_t start = now_ns(CLOCK_MONOTONIC);
        PZ_FRAME_BEGIN("frame");
        run_frame();
        PZ_FRAME_END("frame");

        int64_t took_ns = now_ns(CLOCK_MONOTONIC) - start;
        if (took_ns > worst_ns && pz_snapshot("hitch.pzs") == PZ_OK) {
            printf("frame %d took %.1f ms; hitch.pzs has what led up to it\n", frame,
                   took_ns / 1e6);
            worst_ns = took_ns;
        }
    }
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    return 0;
}

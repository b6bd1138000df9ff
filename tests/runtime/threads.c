/* SPDX-License-Identifier: MIT */
/* Programs with many threads, signals, and starts and stops at awkward times. */
#include <errno.h>
#include <malloc.h>
#include <perfzone/pthread_locks.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scenarios.h"

static _Alignas(4096) char memory[4 << 20];
static pthread_barrier_t barrier;
static atomic_bool stopping;
static atomic_long handled;

static void start_in(void *buffer, size_t bytes, const char *output)
{
    CHECK(pz_start(&(pz_options){.struct_bytes = sizeof(pz_options),
                                 .output = output,
                                 .buffer = buffer,
                                 .buffer_bytes = bytes}) == PZ_OK);
}

static void *one_zone(void *unused)
{
    PZ_ZONE("short");
    return unused;
}

static void short_threads(void)
{
    start_in(memory, sizeof memory, "out.pzs");
    for (long i = strtol(argument, NULL, 10); i > 0; i -= 4) {
        pthread_t threads[4];
        for (int j = 0; j < 4; j++)
            threads[j] = start_thread(one_zone, NULL);
        for (int j = 0; j < 4; j++)
            pthread_join(threads[j], NULL);
    }
    CHECK(pz_stop() == PZ_OK);
}

static void *stay_alive(void *unused)
{
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 200; i++) {
            PZ_ZONE("live");
        }
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

static void run_live_threads(size_t buffer_bytes)
{
    pthread_t threads[500];

    start_in(memory, buffer_bytes, "out.pzs");
    pthread_barrier_init(&barrier, NULL, 500);
    for (int i = 0; i < 500; i++)
        threads[i] = start_thread(stay_alive, NULL);
    for (int i = 0; i < 500; i++)
        pthread_join(threads[i], NULL);
    CHECK(pz_stop() == PZ_OK);
}

static void live_threads(void)
{
    run_live_threads(sizeof memory);
}

static void too_many_threads(void)
{
    run_live_threads(PZ_BUFFER_MIN_BYTES);
}

static void *named_by_others(void *id)
{
    *(uint64_t *)id = pz_thread_id();
    one_zone(NULL);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void in_destructor(void *unused)
{
    (void)unused;
    PZ_ZONE("destructor");
}

static void *names_itself(void *key)
{
    one_zone(NULL);
    pz_thread_name("worker %d", 7);
    pz_thread_group("Workers");
    pthread_setspecific(*(pthread_key_t *)key, key);
    return NULL;
}

static void names(void)
{
    uint64_t id;
    pthread_key_t key;

    pz_thread_name("named %s", "early");
    start_in(NULL, 0, "out.pzs");
    one_zone(NULL);
    pthread_key_create(&key, in_destructor);
    pthread_join(start_thread(names_itself, &key), NULL);
    pthread_barrier_init(&barrier, NULL, 2);

    pthread_t other = start_thread(named_by_others, &id);
    pthread_barrier_wait(&barrier);
    pz_thread_name_of(id, "audio");
    pz_thread_group_of(id, "Mixers");
    pthread_barrier_wait(&barrier);
    pthread_join(other, NULL);
}

static void *zone_if_500(void *count)
{
    if (gettid() == 500) {
        one_zone(NULL);
        ++*(int *)count;
    }
    return NULL;
}

/* In a pid namespace of its own, the kernel can be told which id comes next. */
static void reuses_an_id(void)
{
    /* An id comes free a moment after its thread has left /proc. */
    for (int count = 0; count < 2;) {
        FILE *next = fopen("/proc/sys/kernel/ns_last_pid", "w");
        CHECK(getpid() == 1);
        if (!next || fputs("499", next) < 0 || fclose(next) != 0)
            exit(77);
        pthread_join(start_thread(zone_if_500, &count), NULL);
        while (access("/proc/self/task/500", F_OK) == 0)
            usleep(1000);
    }
}

static void *churn(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    while (!stopping) {
        PZ_ZONE("outer");
        PZ_ZONEF("inner", "text=%s", "words");
        PZ_ZONE_NAMED("named");
        pz_pthread_mutex_lock(&mutex);
        pz_pthread_mutex_unlock(&mutex);
        pthread_join(start_thread(one_zone, NULL), NULL);
        for (int i = 0; i < 1000; i++) {
            PZ_ZONE("spin");
        }
    }
    return unused;
}

/* After each stop the buffer is taken away, so a late write would be a crash. */
static void starts_and_stops(void)
{
    pthread_t threads[] = {start_thread(churn, NULL), start_thread(churn, NULL)};

    for (int round = 0; round < 25; round++) {
        char output[32];
        snprintf(output, sizeof output, "%d.pzs", round);
        start_in(memory, 1 << 20, output);
        CHECK(pz_start(NULL) == PZ_ERR_STATE);
        for (int i = 0; i <= round; i++) {
            PZ_ZONE("round");
        }
        usleep(1000);
        CHECK(pz_stop() == PZ_OK);
        CHECK(mprotect(memory, sizeof memory, PROT_NONE) == 0);
        usleep(200);
        CHECK(mprotect(memory, sizeof memory, PROT_READ | PROT_WRITE) == 0);
    }
    stopping = true;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static void on_signal(int number)
{
    PZ_ZONEF("handler", "number=%d", number);
    handled++;
}

static void *pester(void *target)
{
    while (!stopping) {
        pthread_kill(*(pthread_t *)target, SIGUSR1);
        usleep(20);
    }
    return NULL;
}

static void zones_in_handlers(void)
{
    pthread_t self = pthread_self();
    long made = 0;

    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    pthread_t other = start_thread(pester, &self);
    for (; handled < 200; made++) {
        PZ_ZONE("interrupted");
    }
    stopping = true;
    pthread_join(other, NULL);
    signal(SIGUSR1, SIG_IGN);
    printf("%ld %ld\n", made, (long)handled);
}

static void use_all_markup(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    errno = EDOM;
    pz_thread_name("errno");
    pz_lock_name(&mutex, "mutex");
    for (int i = 0; i < 30000; i++) {
        PZ_ZONE("plain");
        PZ_ZONEF("values", "i=%d text=%s", i, "a string that is not a short one");
        PZ_PLOT("plot", i);
        PZ_MESSAGE("message %d", i);
        pz_pthread_mutex_lock(&mutex);
        pz_pthread_mutex_unlock(&mutex);
        if (i % 10000 == 0) {
            PZ_ZONE_WITH(PZ_SITE_STACK, NULL, "stack");
            pz_pause();
            pz_resume();
        }
        CHECK(errno == EDOM);
    }
}

static void keeps_errno_and_allocates_nothing(void)
{
    errno = EDOM;
    start_in(memory, PZ_BUFFER_MIN_BYTES, "out.pzs");
    CHECK(errno == EDOM);

    struct mallinfo2 before = mallinfo2();
    use_all_markup();
    CHECK(pz_flush(60000) == PZ_OK);
    struct mallinfo2 after = mallinfo2();
    CHECK(after.uordblks == before.uordblks && after.hblkhd == before.hblkhd);
    CHECK(pz_stop() == PZ_OK && errno == EDOM);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {SCENARIO(short_threads),
                                         SCENARIO(live_threads),
                                         SCENARIO(too_many_threads),
                                         SCENARIO(names),
                                         SCENARIO(reuses_an_id),
                                         SCENARIO(starts_and_stops),
                                         SCENARIO(zones_in_handlers),
                                         SCENARIO(keeps_errno_and_allocates_nothing),
                                         {0}};
    return run_scenario(argc, argv, scenarios);
}

/* SPDX-License-Identifier: MIT */
/*
 * A microbenchmark of branch prediction. Sixteen threads share one set of counters, and each
 * searches the same table for keys of which a different share is random. A thread does not wait for
 * a run's result: it keeps many regions in flight, and reports the best of its runs.
 */
#include <perfzone/counters.h>
#include <pthread.h>
#include <stdio.h>

enum {
    THREADS = 16,
    TABLE_KEYS = 4096,
    SEARCHES = 16384, /* in a run: too many for a predictor to learn by heart */
    RUNS = 48,
    IN_FLIGHT = 16,
    TIMEOUT_MS = 5000,
    BRANCH_MISSES = 0 /* its place in both lists of events */
};

typedef struct searcher {
    pthread_t thread;
    unsigned random_percent;
    unsigned results;
    uint64_t checksum;
    pz_region_result best;
    uint32_t keys[SEARCHES];
} searcher;

static pz_counters *set;
static uint32_t table[TABLE_KEYS];

static size_t search(uint32_t key)
{
    /* Volatile, so that the compiler keeps the branch that is to be measured. */
    volatile size_t low = 0, high = TABLE_KEYS;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (table[middle] <= key)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static void choose_keys(searcher *self)
{
    uint64_t state = self->random_percent;
    for (size_t i = 0; i < SEARCHES; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        bool is_random = (state >> 32 & 0xffff) % 100 < self->random_percent;
        self->keys[i] = table[is_random ? (state >> 48) % TABLE_KEYS : TABLE_KEYS / 3];
    }
}

static void take_result(searcher *self, pz_region *region)
{
    pz_region_result result;
    if (pz_region_wait(set, region, TIMEOUT_MS, &result) != PZ_OK)
        return;
    if (self->results++ == 0 || result.elapsed_ticks < self->best.elapsed_ticks)
        self->best = result;
}

static void *run_searches(void *argument)
{
    searcher *self = argument;
    pz_region regions[IN_FLIGHT];

    choose_keys(self);
    /* A region is collected only when its place is needed again, so late results cost no wait. */
    for (unsigned run = 0; run < RUNS + IN_FLIGHT; run++) {
        pz_region *region = &regions[run % IN_FLIGHT];
        if (run >= IN_FLIGHT)
            take_result(self, region);
        if (run >= RUNS)
            continue;
        pz_region_begin(set, region);
        for (size_t i = 0; i < SEARCHES; i++)
            self->checksum += search(self->keys[i]);
        pz_region_end(set, region);
    }
    return NULL;
}

static void print_best(const searcher *self)
{
    printf("%10u%%", self->random_percent);
    if (self->results == 0) {
        printf("  no result arrived\n");
        return;
    }
    printf("  %11.1f", (double)self->best.elapsed_ns / SEARCHES);
    if (pz_count_measured(self->best.status[BRANCH_MISSES]))
        printf("  %22.2f\n", (double)self->best.values[BRANCH_MISSES] / SEARCHES);
    else
        printf("  %22s\n", "not measured");
}

int main(void)
{
    static const char *const lists[] = {"branch-misses,branches,cycles", "branch-misses"};
    static searcher searchers[THREADS];

    pz_status status = pz_counters_open_first(lists, 2, PZ_COUNTERS_ALLOW_NONE, &set, NULL);
    if (status != PZ_OK)
        fprintf(stderr, "%s\n", pz_counters_last_error());
    if (status < 0)
        return 1;
    for (uint32_t i = 0; i < TABLE_KEYS; i++)
        table[i] = 3 * i;

    unsigned started = 0;
    for (; started < THREADS; started++) {
        searcher *next = &searchers[started];
        next->random_percent = 100 * started / (THREADS - 1);
        if (pthread_create(&next->thread, NULL, run_searches, next) != 0)
            break;
    }
    printf("random keys  ns a search  branch misses a search\n");
    for (unsigned i = 0; i < started; i++) {
        pthread_join(searchers[i].thread, NULL);
        print_best(&searchers[i]);
    }
    pz_counters_close(set);
    return started == THREADS ? 0 : 1;
}

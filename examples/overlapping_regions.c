/* SPDX-License-Identifier: MIT */
/*
 * Two regions that overlap without nesting:
 *
 *   first   |-- fill --|-- sum --|
 *   second             |-- sum --|-- sort --|
 */
#include <inttypes.h>
#include <perfzone/counters.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    NUMBERS = 1 << 20,
    TIMEOUT_MS = 5000
};

static int compare(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static bool print_region(pz_counters *set, pz_region *region, const char *title)
{
    pz_region_result result;
    pz_status status = pz_region_wait(set, region, TIMEOUT_MS, &result);
    if (status != PZ_OK) {
        fprintf(stderr, "%s: %s\n", title, pz_status_text(status));
        return false;
    }

    printf("%s\n  %-18s%" PRIu64 " ns, %" PRIu64 " ticks\n", title, "elapsed", result.elapsed_ns,
           result.elapsed_ticks);
    if (pz_count_measured(result.context_switches_status))
        printf("  %-18s%" PRIu64 "\n", "context switches", result.context_switches);
    for (size_t i = 0; i < result.count; i++) {
        printf("  %-18s", pz_counters_name(set, i));
        if (pz_count_measured(result.status[i]))
            printf("%" PRIu64 "\n", result.values[i]);
        else
            printf("%s\n", pz_count_status_text(result.status[i]));
    }
    return true;
}

int main(int argc, char **argv)
{
    const char *events = argc > 1 ? argv[1] : "cycles,instructions,branch-misses,page-faults";
    pz_counters *set;
    pz_status status = pz_counters_open(events, PZ_COUNTERS_ALLOW_NONE, &set);
    if (status != PZ_OK)
        fprintf(stderr, "%s\n", pz_counters_last_error());
    if (status < 0)
        return 1;

    static uint32_t numbers[NUMBERS];
    pz_region first, second;
    uint64_t sum = 0;

    pz_region_begin(set, &first);
    for (uint32_t i = 0; i < NUMBERS; i++)
        numbers[i] = i * 2654435761u;
    pz_region_begin(set, &second);
    for (size_t i = 0; i < NUMBERS; i++)
        sum += numbers[i];
    pz_region_end(set, &first);
    qsort(numbers, NUMBERS, sizeof *numbers, compare);
    pz_region_end(set, &second);

    printf("mean %" PRIu64 ", median %" PRIu32 "\n", sum / NUMBERS, numbers[NUMBERS / 2]);
    bool printed =
        print_region(set, &first, "fill and sum") && print_region(set, &second, "sum and sort");
    pz_counters_close(set);
    return printed ? 0 : 1;
}

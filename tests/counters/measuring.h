/* SPDX-License-Identifier: MIT */
/* Assertions about sets and regions, for the cmocka tests. */
#ifndef PZ_TESTS_COUNTERS_MEASURING_H
#define PZ_TESTS_COUNTERS_MEASURING_H

#include <perfzone/counters.h>
#include <string.h>

#include "counters/perf/calls.h"
#include "support/testing.h"
#include "workloads.h"

/* A sanitizer's own page faults land in regions, and cannot be told from the test's. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define STRAY_FAULTS 40
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define STRAY_FAULTS 40
#endif
#endif
#ifndef STRAY_FAULTS
#define STRAY_FAULTS 0
#endif

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("'%s' is not in '%s'", part, text);                                           \
    } while (0)

#define assert_count(result, index, expected)                                                      \
    do {                                                                                           \
        assert_int_equal((result).status[index], PZ_COUNT_EXACT);                                  \
        assert_int_equal((result).values[index], expected);                                        \
    } while (0)

#define assert_faults(result, index, expected)                                                     \
    do {                                                                                           \
        assert_int_equal((result).status[index], PZ_COUNT_EXACT);                                  \
        assert_in_range((result).values[index], expected, (expected) + STRAY_FAULTS);              \
    } while (0)

#define assert_not_measured(result, index, cause)                                                  \
    do {                                                                                           \
        assert_int_equal((result).status[index], cause);                                           \
        assert_true((result).values[index] == PZ_COUNT_NONE);                                      \
    } while (0)

static inline void skip_if_perf_is_refused(void)
{
    struct perf_event_attr attr = pz_perf_dummy_attr();
    int fd = pz_perf_sys_open(&attr, -1);
    if (fd < 0) {
        print_message("perf_event_open is refused here: %s\n", strerror(-fd));
        skip();
    }
    close(fd);
}

static inline pz_counters *open_set(const char *events, uint32_t flags, pz_status expected)
{
    pz_counters *set;
    skip_if_perf_is_refused();
    pz_status status = pz_counters_open(events, flags, &set);
    if (status != expected)
        fail_msg("%s: status %d: %s", events, status, pz_counters_last_error());
    return set;
}

static inline pz_region_result result_of(pz_counters *set, pz_region *region)
{
    pz_region_result result;
    assert_int_equal(pz_region_wait(set, region, 0, &result), PZ_OK);
    return result;
}

/** No assertions, so that any thread or child may call it. */
static inline pz_region_result measure_faults(pz_counters *set, size_t count)
{
    char *pages = fresh_pages(count + 1);
    pz_region region;
    pz_region_result result = {.status = {PZ_COUNT_LOST}};

    /* The first turn pages in the code. */
    for (size_t turn = 0; turn < 2; turn++) {
        pz_region_begin(set, &region);
        touch_pages(pages + turn * (size_t)getpagesize(), turn ? count : 1);
        pz_region_end(set, &region);
    }
    pz_region_wait(set, &region, 0, &result);
    munmap(pages, (count + 1) * (size_t)getpagesize());
    return result;
}

#endif

/* SPDX-License-Identifier: MIT */
/* The portable event names, which are perf's, and suggestions for misspelt ones. */
#ifndef PZ_COUNTERS_NAMES_EVENT_NAMES_H
#define PZ_COUNTERS_NAMES_EVENT_NAMES_H

#include "counters/backend.h"

/* The numbers are perf's PERF_TYPE_*, which are a stable ABI. */
typedef enum pz_event_class {
    PZ_EVENT_HARDWARE = 0,
    PZ_EVENT_SOFTWARE = 1,
    PZ_EVENT_CACHE = 3
} pz_event_class;

typedef struct pz_generic_event {
    char name[32]; /* the usual spelling, such as "cycles" or "L1-dcache-load-misses" */
    pz_event_class event_class;
    uint64_t config; /* perf's code */
} pz_generic_event;

/** Step through the generic events: hardware, software, then caches. False past the last. */
bool pz_generic_event_at(size_t index, pz_generic_event *event);

/** Look up a name or an alias ("cpu-cycles", "cs", "L1D-read-miss"), as pz_event_names_equal. */
bool pz_generic_event_find(const char *name, pz_generic_event *event);

/** Compare, ignoring letter case and the difference between '-' and '_'. */
bool pz_event_names_equal(const char *a, const char *b);

/** A pz_nearest for candidates that do not outlive the offer. Start with `{.wanted = name}`. */
typedef struct pz_name_guess {
    const char *wanted;
    char best[PZ_EVENT_TEXT_BYTES]; /* "" while nothing is near enough */
    unsigned distance;
} pz_name_guess;

void pz_name_guess_offer(pz_name_guess *guess, const char *candidate);

/** The same as a visitor of a directory, which it never stops. */
bool pz_name_guess_visit(void *guess, const char *candidate);

/** Offer the generic names too, then refuse `event` as unknown, suggesting the nearest name. */
void pz_counter_event_refuse_unknown(pz_counter_event *event, pz_name_guess *guess);

/**
 * Take the next event from a comma-separated list into `event->text` and `event->name`, and move
 * `*cursor` past it. Commas between a PMU's slashes do not separate.
 *
 * @retval PZ_ERR_NOT_FOUND The list is used up.
 * @retval PZ_ERR_ARGUMENT  A slash is not closed.
 * @retval PZ_ERR_LIMIT     The event's text is too long.
 */
pz_status pz_event_list_next(const char **cursor, pz_counter_event *event);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * The seam between counters.h and a system: backend_linux.c (perf_event) or backend_windows.c
 * (ETW). The portable half splits the list, checks arguments and each region's state, applies
 * ALL_OR_NONE and ALLOW_NONE, and keeps the error text and the log. A backend does the counting.
 */
#ifndef PZ_COUNTERS_BACKEND_H
#define PZ_COUNTERS_BACKEND_H

#include <perfzone/counters.h>

#if defined(__MINGW32__) && !defined(__clang__)
#define PZ_COUNTERS_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#elif defined(__GNUC__)
#define PZ_COUNTERS_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define PZ_COUNTERS_PRINTF(text, first)
#endif

enum {
    PZ_EVENT_TEXT_BYTES = 192,
    PZ_EVENT_REASON_BYTES = 256
};

typedef struct pz_counter_event {
    char text[PZ_EVENT_TEXT_BYTES]; /* as asked, without surrounding blanks */
    char name[PZ_EVENT_TEXT_BYTES]; /* what to show: `text`, or its name= term */
    pz_count_status status;         /* PZ_COUNT_EXACT until pz_counter_event_refuse() */
    char reason[PZ_EVENT_REASON_BYTES];
} pz_counter_event;

typedef struct pz_counters_backend pz_counters_backend; /* each system defines its own */

struct pz_counters {
    uint64_t serial; /* never 0 and never reused, unlike the set's address */
    uint32_t flags;
    uint32_t count;
    pz_counters_backend *backend;
    pz_counter_event events[PZ_COUNTERS_MAX];
};

/* The first word of a region is the portable half's. The rest is the backend's. */
#define PZ_REGION_BACKEND_BYTES (sizeof(pz_region) - sizeof(uint64_t))

static inline void *pz_region_backend_state(pz_region *region)
{
    return &region->opaque[1];
}

/* ---- Implemented once per system ---- */

/**
 * Set `set->backend` and refuse each event that cannot be counted. Even with all of them refused,
 * or none asked for, regions must work and give their elapsed time. Fails only for lack of memory,
 * and then leaves nothing to close.
 */
pz_status pz_counters_backend_open(pz_counters *set);
void pz_counters_backend_close(pz_counters *set);

/** Cannot fail: trouble is remembered in the region and shows in the result's statuses. */
void pz_counters_backend_begin(pz_counters *set, pz_region *region);

/** PZ_OK, or PZ_ERR_STATE if another thread began the region, which then stays open. */
pz_status pz_counters_backend_end(pz_counters *set, pz_region *region);

/**
 * Fill in an ended region's times, context switches, values and statuses; PZ_OK or PZ_ERR_TIMEOUT.
 * `result` arrives zeroed. The caller then sets `count`, the statuses of refused events, and
 * PZ_COUNT_NONE for all that is not measured. A timeout of 0 must not block. Called from any
 * thread, any number of times; a backend may cache the result in the region.
 */
pz_status pz_counters_backend_collect(pz_counters *set, pz_region *region, uint32_t timeout_ms,
                                      pz_region_result *result);

/** Whether each event is a running total in memory, so that a region needs only two peeks. */
bool pz_counters_backend_has_totals(const pz_counters *set);

/**
 * For such a set: the calling thread's totals, at a region's start or `at_end`. Two readings can be
 * subtracted if they give the same number; 0 means that this thread needs a real region.
 */
uint64_t pz_counters_backend_peek(pz_counters *set, bool at_end, uint64_t *totals);

/* ---- For backends, from the portable half ---- */

/** Mark an event as not countable. The text gives the cause and the remedy, but not the name. */
void pz_counter_event_refuse(pz_counter_event *event, pz_count_status status, const char *format,
                             ...) PZ_COUNTERS_PRINTF(3, 4);

/** One line for the debug log. Does nothing unless the user asked for the log. */
void pz_counters_log(const char *format, ...) PZ_COUNTERS_PRINTF(1, 2);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * Performance counters for any region of code. No recording needs to be running.
 *
 *     pz_counters *set;
 *     if (pz_counters_open("instructions,page-faults", 0, &set) < 0)
 *         return complain(pz_counters_last_error());
 *     pz_region region;
 *     pz_region_begin(set, &region);
 *     work();
 *     pz_region_end(set, &region);
 *     pz_region_result result;
 *     pz_region_wait(set, &region, 1000, &result);
 *     pz_counters_close(set);
 *
 * One set serves any number of threads at once. Regions may nest or overlap, and each counts
 * only the thread that began it. On Linux a result is ready as soon as its region ends; on
 * Windows it arrives some milliseconds later.
 */
#ifndef PERFZONE_COUNTERS_H
#define PERFZONE_COUNTERS_H

#include "status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Lazy binding would add the dynamic linker's work to a program's first region. */
#if defined(__ELF__) && defined(__GNUC__) && __GNUC__ >= 6 && !defined(__clang__)
#define PZ_BOUND_AT_LOAD_ __attribute__((noplt))
#else
#define PZ_BOUND_AT_LOAD_
#endif

/** The most events in one set. */
#define PZ_COUNTERS_MAX 24

/** Stands in for a value that was not measured, so that it cannot pass for zero. */
#define PZ_COUNT_NONE UINT64_MAX

/** A timeout that never runs out. */
#define PZ_WAIT_FOREVER UINT32_MAX

/** Flags for pz_counters_open(). */
enum {
    PZ_COUNTERS_ALL_OR_NONE = 1 << 0,   /* fail unless every event can be counted */
    PZ_COUNTERS_KERNEL = 1 << 1,        /* count the kernel's work for this thread too */
    PZ_COUNTERS_ALLOW_NONE = 1 << 2,    /* succeed even if no event can be counted */
    PZ_COUNTERS_MULTIPLEX = 1 << 3,     /* events that do not fit take turns and are estimated */
    PZ_COUNTERS_NO_FAULT_RING = 1 << 4, /* Linux: cheaper page faults, dearer regions */
    PZ_COUNTERS_SYSCALL_READS = 1 << 5  /* Linux: always ask the kernel; never rdpmc or mrs */
};

/** How far a value can be trusted. The values never change; new causes may be added. */
typedef enum pz_count_status {
    PZ_COUNT_EXACT = 0,
    PZ_COUNT_ESTIMATED = 1, /* counted for part of the region and scaled up */
    /* All the rest mean "not measured". */
    PZ_COUNT_UNKNOWN_EVENT = 2, /* no event has this name */
    PZ_COUNT_UNSUPPORTED = 3,   /* this machine cannot count it */
    PZ_COUNT_DENIED = 4,        /* counting it needs a privilege */
    PZ_COUNT_NO_ROOM = 5,       /* the events before it took all the counters */
    PZ_COUNT_BUSY = 6,          /* something else holds the counters */
    PZ_COUNT_NOT_SCHEDULED = 7, /* it was off the PMU for too much of the region */
    PZ_COUNT_OTHER_CORE = 8,    /* the thread ran on a kind of core that lacks the event */
    PZ_COUNT_NO_RESOURCES = 9,  /* out of descriptors or memory for this thread */
    PZ_COUNT_LOST = 10          /* a reading failed or was dropped */
} pz_count_status;

typedef struct pz_counters pz_counters;

/**
 * One measurement. It needs no initialising and no clean-up, and may be copied, reused or freed
 * at any time: the library touches it only during a call that is given it.
 */
typedef struct pz_region {
    uint64_t opaque[64];
} pz_region;

typedef struct pz_region_result {
    uint64_t elapsed_ticks; /* of the finest clock: the TSC on x86-64 */
    uint64_t elapsed_ns;
    uint64_t context_switches; /* times the thread left its CPU */
    pz_count_status context_switches_status;
    uint32_t count;                          /* events in the set */
    uint64_t values[PZ_COUNTERS_MAX];        /* in the order asked, or PZ_COUNT_NONE */
    pz_count_status status[PZ_COUNTERS_MAX]; /* of each value */
    uint64_t reserved[8];
} pz_region_result;

/**
 * Open a comma-separated list of events; docs/counters.md has the names. An empty list gives a
 * set that measures only time and context switches. On failure `*set` is NULL.
 * Unless the result is PZ_OK, pz_counters_last_error() says why.
 *
 * @retval PZ_OK              Every event can be counted.
 * @retval PZ_PARTIAL         Only some can; the others keep their places, as not measured.
 * @retval PZ_ERR_NOT_FOUND   A name is unknown.       } When no event can be counted, or any
 * @retval PZ_ERR_UNSUPPORTED The machine lacks one.   } cannot under PZ_COUNTERS_ALL_OR_NONE,
 * @retval PZ_ERR_PERMISSION  One needs a privilege.   } the first event to fail decides
 * @retval PZ_ERR_BUSY        The counters are taken.  } which of these it is.
 * @retval PZ_ERR_LIMIT       Too many events, a name too long, or no descriptors left.
 * @retval PZ_ERR_ARGUMENT    A NULL pointer, an unknown flag or a malformed list.
 * @retval PZ_ERR_MEMORY      Out of memory.
 */
PZ_API pz_status pz_counters_open(const char *events, uint32_t flags, pz_counters **set);

/**
 * Open the first of `count` lists that can be counted in full; failing that, the last list as
 * pz_counters_open() would. `chosen`, unless NULL, gets the index of the list that was opened,
 * and pz_counters_last_error() says why the earlier ones were passed over.
 */
PZ_API pz_status pz_counters_open_first(const char *const *lists, size_t count, uint32_t flags,
                                        pz_counters **set, size_t *chosen);

/** Release a set, for all threads. None may be using it. NULL is allowed. */
PZ_API void pz_counters_close(pz_counters *set);

/** Why this thread's latest open fell short, a line per event; "" if it did not. Never NULL. */
PZ_API const char *pz_counters_last_error(void);

/** The number of events that were asked for. */
PZ_API size_t pz_counters_count(const pz_counters *set);

/** An event's name as it was asked for, or NULL past the last. Valid until the set is closed. */
PZ_API const char *pz_counters_name(const pz_counters *set, size_t index);

/** PZ_COUNT_EXACT if the event can be counted, or else why not. */
PZ_API pz_count_status pz_counters_status(const pz_counters *set, size_t index);

/** The cause and the remedy for an event that cannot be counted, or "". Never NULL. */
PZ_API const char *pz_counters_reason(const pz_counters *set, size_t index);

/**
 * Measure what an empty region reads on the calling thread: the least of each figure over many
 * tries. Results are never corrected by it. Fails as pz_region_wait() does.
 */
PZ_API pz_status pz_counters_overhead(pz_counters *set, pz_region_result *result);

typedef void (*pz_counters_log_fn)(void *context, const char *line);

/**
 * Send a line to `log` for each decision the library takes, from whichever thread takes it; NULL
 * stops that. Call it while no set is open. PERFZONE_COUNTERS_DEBUG=1 logs to standard error.
 */
PZ_API void pz_counters_set_log(pz_counters_log_fn log, void *context);

/**
 * Start counting on the calling thread. A thread's first region also sets up its counters; if
 * that fails the region still has its time, and each value's status has the cause.
 *
 * @retval PZ_ERR_ARGUMENT A NULL pointer.
 */
PZ_API pz_status pz_region_begin(pz_counters *set, pz_region *region);

/**
 * Stop counting.
 *
 * @retval PZ_ERR_ARGUMENT A NULL pointer.
 * @retval PZ_ERR_STATE    The region is not open in this set, or another thread began it.
 */
PZ_API PZ_BOUND_AT_LOAD_ pz_status pz_region_end(pz_counters *set, pz_region *region);

/** Whether an ended region's result has arrived. Never blocks. Any thread may ask. */
PZ_API bool pz_region_ready(pz_counters *set, pz_region *region);

/**
 * Get an ended region's result, waiting at most `timeout_ms` for it. Any thread may ask, and
 * more than once.
 *
 * @retval PZ_ERR_TIMEOUT  It has not arrived yet, and `result` has nothing measured; ask again.
 * @retval PZ_ERR_STATE    The region has not ended in this set.
 * @retval PZ_ERR_ARGUMENT A NULL pointer.
 */
PZ_API pz_status pz_region_wait(pz_counters *set, pz_region *region, uint32_t timeout_ms,
                                pz_region_result *result);

/** Whether a value with this status is a number: exact or estimated. */
PZ_API bool pz_count_measured(pz_count_status status);

/** "exact", "estimated", or "not measured: " and a few words. Static and never NULL. */
PZ_API const char *pz_count_status_text(pz_count_status status);

#ifdef __cplusplus
}
#endif

#endif

/* SPDX-License-Identifier: MIT */
/* What the steps of `why` share. They run in the order declared here. */
#ifndef PZ_QUERY_WHY_INQUIRY_H
#define PZ_QUERY_WHY_INQUIRY_H

#include "query/calls/call.h"
#include "query/why/why.h"
#include "query/wording.h"
#include "store/read/totals.h"

/* A cause is named for a call if it took this share of the call's extra time... */
#define PZ_WHY_CALL_SHARE 0.25
/* ...and is a finding if it took this share of all the extra time. */
#define PZ_WHY_FINDING_SHARE 0.05

enum {
    PZ_WHY_BASELINE_CALLS = 200 /* normal calls whose children and waits are looked up */
};

typedef struct pz_suspect {
    pz_span *span;
    bool slow, victim;
    double extra;      /* its duration less the normal one */
    double stands_for; /* how many slow calls, where they were sampled */
    double caused;     /* the time for which other slow calls waited for its locks */
    double off_cpu[2]; /* blocked and pre-empted, outside lock waits */
    double lock_wait;
    uint32_t cause; /* a number for the child that took most of its extra time; 0 if none did */
    char *summary;
} pz_suspect;

typedef struct pz_inquiry {
    pz_trace *trace;
    const pz_catalog *catalog;
    pz_unit unit;
    pz_scan_filter filter; /* passes the zone's complete calls */
    const pz_totals *totals;
    pz_why *why;

    GArray *slow;   /* of pz_suspect, slowest first */
    GArray *normal; /* of pz_suspect, by id */
    double extra;   /* of all slow calls, as `slow` gives it */
    bool is_cancelled;
} pz_inquiry;

/** pz_call_time_split(), which sets `is_cancelled` if it was. */
pz_time_split pz_why_time_split(pz_inquiry *inquiry, const pz_span *span);

/** Counts the slow calls, and fills `slow` and `normal` with all calls or a fair sample. */
pz_status pz_why_sample(pz_inquiry *inquiry, pz_error *err);

/** Finds lock waits and time off the CPU, marks the victims, and lists the locks' holders. */
pz_status pz_why_explain_waits(pz_inquiry *inquiry, pz_error *err);

pz_status pz_why_explain_children(pz_inquiry *inquiry, pz_error *err);

/* These take what pz_why_read_arguments() gives. Trends need no slow call. */
void pz_why_find_trends(pz_inquiry *inquiry, GArray *arguments);
void pz_why_explain_arguments(pz_inquiry *inquiry, const GArray *arguments);

void pz_why_explain_counters(pz_inquiry *inquiry);

/** Takes `summary`. */
void pz_why_add_finding(pz_inquiry *inquiry, const char *kind, const char *name, double strength,
                        char *summary);
void pz_why_add_limit(pz_inquiry *inquiry, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/** Fails if the query has been cancelled. */
pz_status pz_why_step(const pz_inquiry *inquiry, uint64_t done, uint64_t total, pz_error *err);

/** "the slow call", "all 12 slow calls", "3 of 12 slow calls". For g_free(). */
char *pz_why_some_calls(const pz_inquiry *inquiry, size_t count);

/** uftrace shows the time that a thread was off the CPU as a zone. */
static inline bool pz_is_scheduler_zone(const pz_site_info *site)
{
    return g_str_has_prefix(site->name, "linux:schedule");
}

static inline pz_suspect *pz_suspect_at(const GArray *suspects, size_t index)
{
    return &g_array_index(suspects, pz_suspect, index);
}

/** Steps through `normal` so as to visit PZ_WHY_BASELINE_CALLS of them at most. */
static inline size_t pz_why_baseline_stride(const pz_inquiry *inquiry)
{
    return inquiry->normal->len / PZ_WHY_BASELINE_CALLS + 1;
}

#endif

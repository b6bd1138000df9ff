/* SPDX-License-Identifier: MIT */
/* What the steps of `why` share. They run in the order declared here. */
#ifndef PZ_QUERY_WHY_INQUIRY_H
#define PZ_QUERY_WHY_INQUIRY_H

#include "query/calls/account.h"
#include "query/calls/call.h"
#include "query/stats.h"
#include "query/why/why.h"
#include "query/wording.h"

/* A cause is named for a call if it took this share of the call's extra time... */
#define PZ_WHY_CALL_SHARE 0.25
/* ...and is a finding if it took this share of all the extra time. */
#define PZ_WHY_FINDING_SHARE 0.05
/* Any call may lose up to this long to an interrupt, a late timer or a time slice or two. */
#define PZ_WHY_JITTER_NS 10e6
/* Where such delays make a finding, they count this much, so as not to outrank a real stall. */
#define PZ_WHY_JITTER_WEIGHT 0.3

enum {
    PZ_WHY_BASELINE_CALLS = 200, /* normal calls whose children are looked up */
    PZ_WHY_SLOWEST_CALLS = 50    /* these are all examined; the other slow calls are sampled */
};

typedef struct pz_finding {
    const char *kind;
    char *name, *summary;
    double strength; /* 0 to 1: about the share of the extra time that it accounts for */
    int64_t call;    /* the slowest that shows it, or 0 */
} pz_finding;

/** A call's time in one zone inside it, or in its own code. */
typedef struct pz_part {
    const char *name;
    double time;
} pz_part;

typedef struct pz_suspect {
    pz_span *span;
    uint32_t thread;
    bool slow, victim;
    double extra;       /* its duration less the normal one */
    double stands_for;  /* how many slow calls, where they were sampled */
    double caused;      /* the time for which other slow calls waited for its locks */
    pz_account account; /* all zero if it was not made */
    double off_cpu[3];  /* blocked, pre-empted and suspended, outside lock waits */
    double lock_wait;
    bool has_lock_story; /* its summary names the holder of a recorded lock */
    double preempted;    /* on the whole critical path, and more than in a normal call */
    const char *child;   /* the zone that took most of its extra time, or NULL */
    const void *cause;   /* the same for calls with the same child or root cause; NULL for none */
    GArray *parts;       /* of pz_part, longest first; NULL if its children were not read */
    char *summary;
} pz_suspect;

typedef struct pz_inquiry {
    pz_trace *trace;
    const pz_catalog *catalog;
    pz_unit unit;
    const char *zone;
    pz_scan_filter filter; /* passes the zone's complete calls */
    GArray *sites;
    const pz_totals *totals;
    const pz_span *only; /* the one slow call to explain, or NULL for all */
    bool is_threshold_given;
    int64_t threshold, slow_median, normal_median;
    uint64_t calls, slow_calls;

    GArray *slow;         /* of pz_suspect, slowest first */
    GArray *normal;       /* of pz_suspect, by id */
    GArray *holders;      /* of pz_suspect: other calls that held a lock while slow ones waited */
    double extra;         /* of all slow calls, as `slow` gives it */
    double waiting_share; /* of normal calls: those that wait at all */
    bool has_jitter;      /* a cause was passed over as that */
    bool is_cancelled;

    GArray *findings, *trends; /* of pz_finding */
    GPtrArray *not_measured;   /* sentences */
} pz_inquiry;

/** Looks into the calls of a row of statistics, which must outlast the inquiry. Clear it anyway. */
pz_status pz_inquire(pz_trace *trace, const pz_selection *selection, const pz_stats_row *zone,
                     int64_t over, const pz_span *only, pz_inquiry *inquiry, pz_error *err);
void pz_inquiry_clear(pz_inquiry *inquiry);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_inquiry, pz_inquiry_clear)

/** Counts the slow calls, and fills `slow` and `normal` with all calls or a fair sample. */
pz_status pz_why_sample(pz_inquiry *inquiry, pz_error *err);

/** Adds those of the pz_span pointers that `slow` lacks, each to stand for itself alone. */
void pz_why_add_slow_calls(pz_inquiry *inquiry, GPtrArray *spans);

/** Makes the calls' accounts, marks the victims, and lists the locks' holders. */
pz_status pz_why_explain_waits(pz_inquiry *inquiry, pz_error *err);

pz_status pz_why_explain_children(pz_inquiry *inquiry, pz_error *err);

/** Finds the functions and the waits at the ends of the critical paths. */
void pz_why_explain_roots(pz_inquiry *inquiry);

/* These take what pz_why_read_arguments() gives. Trends need no slow call. */
void pz_why_find_trends(pz_inquiry *inquiry, GArray *arguments);
void pz_why_explain_arguments(pz_inquiry *inquiry, const GArray *arguments);

void pz_why_explain_counters(pz_inquiry *inquiry);

/** Puts all members of the answer but the last, which is `other_zones`. */
void pz_why_put_answer(const pz_inquiry *inquiry, const char *preface, pz_result *answer);

/** Takes `summary`. */
pz_finding *pz_why_add_finding(pz_inquiry *inquiry, const char *kind, const char *name,
                               double strength, char *summary);
void pz_why_add_limit(pz_inquiry *inquiry, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/** Whether a loss of `total`, and of `worst` in one call, is no more than any program meets. */
bool pz_why_is_jitter(pz_inquiry *inquiry, bool runs, double worst, double total);

/** pz_call_time_split(), which sets `is_cancelled` if it was. */
pz_time_split pz_why_time_split(pz_inquiry *inquiry, const pz_span *span);

/** Fails if the query has been cancelled. */
pz_status pz_why_step(const pz_inquiry *inquiry, uint64_t done, uint64_t total, pz_error *err);

/** "the slow call", "all 12 slow calls", "3 of 12 slow calls". For g_free(). */
char *pz_why_some_calls(const pz_inquiry *inquiry, size_t count);

/** "request (id=7)", cut to a readable length. For g_free(). */
char *pz_why_call_label(const pz_inquiry *inquiry, const pz_span *span);

/** uftrace shows the time that a thread was off the CPU as a zone. */
static inline bool pz_is_scheduler_zone(const pz_site_info *site)
{
    return g_str_has_prefix(site->name, "linux:schedule");
}

static inline pz_suspect *pz_suspect_at(const GArray *suspects, size_t index)
{
    return &g_array_index(suspects, pz_suspect, index);
}

/** The call's interval on its thread, which an async span and a frame do not lie on. */
static inline pz_span pz_suspect_interval(const pz_suspect *call)
{
    return (pz_span){.id = pz_span_id(call->thread, 0),
                     .start = call->span->start,
                     .duration = call->span->duration};
}

static inline const pz_site_info *pz_why_site(const pz_inquiry *inquiry, const pz_span *span)
{
    return pz_catalog_site(inquiry->catalog, span->site);
}

#endif

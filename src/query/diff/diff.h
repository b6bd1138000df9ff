/* SPDX-License-Identifier: MIT */
/* Compares two builds, each run once or several times. docs/diff.md has the method. */
#ifndef PZ_QUERY_DIFF_DIFF_H
#define PZ_QUERY_DIFF_DIFF_H

#include "query/calls/split.h"

/** The chance that all the intervals of one comparison hold together. */
#define PZ_DIFF_CONFIDENCE 0.95

typedef enum pz_side {
    PZ_BEFORE,
    PZ_AFTER,
    PZ_SIDES
} pz_side;

/** In the order in which zones are listed. */
typedef enum pz_verdict {
    PZ_VERDICT_REGRESSION,
    PZ_VERDICT_IMPROVEMENT,
    PZ_VERDICT_CHANGED, /* for a figure of which more is neither better nor worse */
    PZ_VERDICT_ADDED,
    PZ_VERDICT_GONE,
    PZ_VERDICT_NOT_ENOUGH_EVIDENCE,
    PZ_VERDICT_UNCHANGED
} pz_verdict;

const char *pz_verdict_name(pz_verdict verdict);

/** A zone's metrics start with these; one for each counter follows. */
typedef enum pz_metric_index {
    PZ_METRIC_COUNT,
    PZ_METRIC_MEDIAN,
    PZ_METRIC_MEAN,
    PZ_METRIC_P99,
    PZ_METRIC_MAX,
    PZ_METRIC_RATE_OVER,
    PZ_METRIC_COUNTERS
} pz_metric_index;

/** What is not known is NAN. A change of 0.1 is 10% more. */
typedef struct pz_metric {
    const char *name;
    double values[PZ_SIDES];
    double change, low, high;
    pz_verdict verdict;
} pz_metric;

typedef struct pz_diff_zone {
    const char *name;
    pz_by *by;         /* NULL for all of the zone's calls */
    const char *label; /* "command" or "command cmd=get" */
    pz_totals *runs;   /* of both sides, in the order added; counters are in the diff's own slots */
    size_t run_count;

    pz_verdict verdict;
    GArray *metrics; /* of pz_metric */
    int64_t threshold;
    uint64_t calls_over[PZ_SIDES];
    bool stalls[PZ_SIDES]; /* every run of this side has rare long calls, and none of the other */
    double total_change;   /* in a run */
    char *summary;
} pz_diff_zone;

/** A place in the call tree whose own time changed. The figures are means over the runs. */
typedef struct pz_origin {
    GPtrArray *path; /* names, outermost first */
    double self[PZ_SIDES], count[PZ_SIDES];
    double share; /* of all change in that direction */
} pz_origin;

/** A function whose time in one call of a zone changed. */
typedef struct pz_changed_function {
    const pz_diff_zone *zone; /* NULL if there are none: then the times are for a whole run */
    const pz_stack_frame *frame;
    double time[PZ_SIDES];
    const char *stack;
} pz_changed_function;

typedef struct pz_diff_options {
    double min_effect;  /* a smaller change gets no verdict */
    double noise;       /* between runs, assumed where there are too few to measure it */
    int64_t over;       /* the threshold of the rate; below 0 for each zone's own outliers */
    char *const *zones; /* patterns, ending with NULL; none or NULL for all */
    const char *by;     /* an argument, each of whose values is compared by itself; or NULL */
} pz_diff_options;

#define PZ_DIFF_DEFAULTS ((pz_diff_options){.min_effect = 0.05, .noise = 0.1, .over = -1})

typedef struct pz_diff {
    pz_diff_options options;
    pz_unit unit;
    GArray *sides; /* the pz_side of each run */
    size_t run_counts[PZ_SIDES];
    GPtrArray *traces; /* of each run, unless they were added piece by piece */
    pz_selection selection;
    GStringChunk *names;
    GPtrArray *counter_names;
    GPtrArray *zones; /* of pz_diff_zone; the most important first, once finished */
    /* The same for single values of arguments. Those that are news move to `zones`. */
    GPtrArray *values;
    GHashTable *zone_by_name; /* by label */
    struct pz_diff_tree *tree;

    char *headline;
    size_t regressions, improvements;
    GArray *origins;   /* of pz_origin, greatest change first */
    GArray *functions; /* of pz_changed_function */
    GPtrArray *notes;  /* sentences */
} pz_diff;

pz_diff *pz_diff_new(const pz_diff_options *options);
void pz_diff_free(pz_diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_diff, pz_diff_free)

/**
 * Widens the range, if retention makes that needful, to one for which all the runs have exact
 * totals. Call it before adding them.
 */
void pz_diff_agree_on_range(pz_diff *diff, pz_trace *const *traces, size_t count,
                            pz_selection *selection);

/** Adds a run. The trace must stay open. Fails if its unit is not the others'. */
pz_status pz_diff_add_trace(pz_diff *diff, pz_side side, pz_trace *trace,
                            const pz_selection *selection, pz_error *err);

/** Adds a run piece by piece: begins it, then gives the empty totals of each zone to fill. */
void pz_diff_begin_run(pz_diff *diff, pz_side side);
pz_totals *pz_diff_zone_totals(pz_diff *diff, const char *name);
pz_totals *pz_diff_value_totals(pz_diff *diff, const char *name, const pz_by *by);

/** Needs a run on each side. Fails if a pattern of the options matched no zone. */
pz_status pz_diff_finish(pz_diff *diff, pz_error *err);

/** The answer's members, which docs/diff.md lists. */
extern const pz_row_type pz_diff_answer;

/** Fills an empty answer. `limit` bounds the sentences for people, and Intel PT's functions. */
pz_status pz_diff_put(const pz_diff *diff, size_t limit, pz_result *answer, pz_error *err);

#endif

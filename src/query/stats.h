/* SPDX-License-Identifier: MIT */
/* Statistics as users see them: a row for each name, or for each site. */
#ifndef PZ_QUERY_STATS_H
#define PZ_QUERY_STATS_H

#include "base/json.h"
#include "store/read/totals.h"

typedef struct pz_stats_row {
    const pz_site_info *site; /* the first of those it covers; has the row's name */
    pz_totals totals;
} pz_stats_row;

typedef struct pz_stats {
    pz_stats_row *rows; /* greatest total first */
    size_t count;
    pz_coverage coverage;
} pz_stats;

/** Works for any kind of span. Rows with only incomplete spans have a count of 0. */
pz_status pz_stats_query(pz_trace *trace, const pz_selection *selection, bool by_site,
                         pz_stats *out, pz_error *err);
void pz_stats_clear(pz_stats *stats);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_stats, pz_stats_clear)

static inline bool pz_selection_is_narrowed(const pz_selection *selection)
{
    return selection->tracks || selection->from > 0 || selection->to < INT64_MAX;
}

/** Says how far retention widened a range, for g_free(); NULL if it did not. */
char *pz_coverage_sentence(const pz_trace *trace, const pz_coverage *coverage);

/** Writes coverage: {from, to, widened} into the open object. */
void pz_coverage_json(pz_json *json, const pz_trace *trace, const pz_coverage *coverage);

/** The first row of that name, or NULL. */
const pz_stats_row *pz_stats_find(const pz_stats *stats, const char *name);

/**
 * Writes a row's members into the open object: name, site_id, function, file, line, group_name,
 * count, incomplete, total_ns, nested_ns, self_ns, min_ns, max_ns, p50_ns, p99_ns, and counters:
 * [{name, calls, total, estimated_calls, self_calls, self}]. What was not measured is null.
 */
void pz_stats_row_json(pz_json *json, const pz_trace *trace, const pz_stats_row *row);

/**
 * Writes STEM_ns. In a trace whose unit is instructions that is null, and STEM_instructions has
 * the amount. Both are null unless `known`.
 */
void pz_json_amount(pz_json *json, const pz_trace *trace, const char *stem, bool known,
                    int64_t amount);

#endif

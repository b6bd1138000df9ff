/* SPDX-License-Identifier: MIT */
/* Statistics as users see them: a row for each name, or for each site. */
#ifndef PZ_QUERY_STATS_H
#define PZ_QUERY_STATS_H

#include "base/json.h"
#include "query/result/result.h"
#include "store/read/totals.h"

typedef struct pz_by pz_by;

typedef struct pz_stats_row {
    const pz_site_info *site; /* the first of those it covers; has the row's name */
    pz_totals totals;
    pz_by *by;            /* NULL for all of a zone's calls; see query/calls/split.h */
    int64_t slowest_call; /* its id, if every call was read; otherwise 0 */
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
    return selection->tracks || selection->where || selection->from > 0 ||
           selection->to < INT64_MAX;
}

/** Says how far retention widened a range, for g_free(); NULL if it did not. */
char *pz_coverage_sentence(const pz_trace *trace, const pz_coverage *coverage);

/* clang-format off */
#define PZ_COVERAGE_COLUMN {"coverage", PZ_CELL_RECORD, .of = &pz_coverage_row}
/* clang-format on */
extern const pz_row_type pz_coverage_row;
void pz_coverage_put(pz_result *record, const pz_coverage *coverage);

/**
 * Orders the rows by name, count, incomplete, total, self, min, p50, p99, max or counter:NAME,
 * which is the mean in a call. Rows that lack the figure go last, and ties stay as they were.
 */
pz_status pz_stats_sort(pz_stats *stats, const pz_catalog *catalog, const char *key, bool ascending,
                        pz_error *err);

/** The first row of that name, or NULL. */
const pz_stats_row *pz_stats_find(const pz_stats *stats, const char *name);

/* The columns that pz_stats_put() fills. The arguments after `target` are titles, or NULL. */
/* clang-format off */
#define PZ_STATS_COLUMNS(target, name, count, incomplete, total, self)                             \
    {"name", PZ_CELL_TEXT, 0, name, .refers = (target)}, {"site_id", PZ_CELL_ID},                  \
    {"function", PZ_CELL_TEXT}, {"file", PZ_CELL_TEXT, .refers = PZ_TO_FILE},                      \
    {"line", PZ_CELL_INT}, {"group_name", PZ_CELL_TEXT},                                           \
    {"count", PZ_CELL_INT, PZ_IN_COUNT, count},                                                    \
    {"incomplete", PZ_CELL_INT, PZ_IN_COUNT, incomplete},                                          \
    {"total_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, total},                                            \
    {"nested_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT},                                                  \
    {"self_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, self},                                              \
    {"min_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "min", .nullable = true},                            \
    {"p50_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "p50", .nullable = true},                            \
    {"p99_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "p99", .nullable = true},                            \
    {"max_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "max", .nullable = true},                            \
    {"counters", PZ_CELL_TABLE, .of = &pz_counter_totals_row}
/* clang-format on */

/** With `by_site`, people are shown the site's place in the source beside its name. */
void pz_stats_put(pz_result *rows, const pz_stats_row *row, bool by_site);
void pz_stats_put_name(pz_result *rows, const pz_stats_row *row, bool by_site);
void pz_site_put_name(pz_result *rows, const pz_site_info *site, const char *name, bool by_site);

/** Puts a table with a row for each of the trace's counters. */
extern const pz_row_type pz_counter_totals_row;
void pz_counter_totals_put(pz_result *rows, const pz_totals *totals);

static inline pz_counter_totals pz_totals_counter(const pz_totals *totals, uint32_t slot)
{
    return slot < totals->counter_count ? totals->counters[slot] : (pz_counter_totals){0};
}

/**
 * Writes STEM_ns. In a trace whose unit is instructions that is null, and STEM_instructions has
 * the amount. Both are null unless `known`.
 */
void pz_json_amount(pz_json *json, const pz_trace *trace, const char *stem, bool known,
                    int64_t amount);

#endif

/* SPDX-License-Identifier: MIT */
/* A zone's statistics for each value of an argument. Every call is read, so they are exact. */
#ifndef PZ_QUERY_CALLS_SPLIT_H
#define PZ_QUERY_CALLS_SPLIT_H

#include "query/calls/field.h"
#include "query/stats.h"

/** What the calls of a row have in common. It is one block, for g_free(). */
struct pz_by {
    const char *name;
    pz_reading value; /* not present for the calls that lack it, and for the rest */
    bool is_rest;     /* the values that were too many to get a row each */
    char label[];     /* "cmd=get"; "" for calls that lack it */
};

pz_by *pz_by_new(const char *name, pz_reading value, bool is_rest);
pz_by *pz_by_copy(const pz_by *by);

/** Whether the call belongs in that row. */
bool pz_by_matches(const pz_by *by, const pz_catalog *catalog, const pz_span *call);

/* clang-format off */
#define PZ_BY_COLUMN {"by", PZ_CELL_RECORD, .of = &pz_by_row, .nullable = true}
/* clang-format on */
extern const pz_row_type pz_by_row;

/** Puts {NAME: VALUE}; or a null for NULL. */
void pz_by_put(pz_result *rows, const pz_by *by);

/**
 * Gives a row for each value of an argument in each of the `zones`, which pz_stats_query() gave for
 * the same selection. A zone without it keeps one row. With NULL for the name, each argument that
 * has only a few values gets its rows, and there are no others.
 */
pz_status pz_stats_split(pz_trace *trace, const pz_selection *selection, const pz_stats *zones,
                         bool by_site, const char *name, pz_stats *out, pz_error *err);

/**
 * Gives the rows of every argument of the `zones`, in their order. An argument with many values or
 * long ones, or whose calls retention has thinned, has one empty row that `is_rest`.
 */
pz_status pz_stats_split_all(pz_trace *trace, const pz_selection *selection, const pz_stats *zones,
                             pz_stats *out, pz_error *err);

/** Counts the `zones` again, with only the calls that meet the selection's `where`. */
pz_status pz_stats_narrow(pz_trace *trace, const pz_selection *selection, bool by_site,
                          pz_stats *zones, pz_error *err);

/** Fails, with a suggestion, unless a zone of one of the traces has an argument of that name. */
pz_status pz_check_argument(pz_trace *const *traces, size_t count, const char *name, pz_error *err);

#endif

/* SPDX-License-Identifier: MIT */
/* The first few calls in some order, of those that pass some tests. */
#ifndef PZ_QUERY_CALLS_LIST_H
#define PZ_QUERY_CALLS_LIST_H

#include "query/calls/field.h"
#include "query/calls/search.h"

typedef struct pz_call_query {
    pz_scan_filter filter;
    pz_call_field sort; /* calls that lack it are left out */
    bool ascending;
    size_t limit;

    /* Each of these is NULL for no test. */
    pz_search *search;
    const char *argument; /* has the text `equals`, or else lies in [low, high] */
    const char *equals;
    long double low, high;
} pz_call_query;

/**
 * Appends pz_span pointers for g_free(). With PZ_ERR_CANCELLED it has still appended the first
 * of those that it had seen.
 */
pz_status pz_call_list(pz_trace *trace, const pz_call_query *query, GPtrArray *calls,
                       pz_error *err);

#endif

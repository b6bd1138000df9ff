/* SPDX-License-Identifier: MIT */
/* The W3C trace that a call has joined. Its ids are arguments of the call, in hexadecimal. */
#ifndef PZ_QUERY_CALLS_TRACE_CONTEXT_H
#define PZ_QUERY_CALLS_TRACE_CONTEXT_H

#include "query/result/result.h"

enum {
    PZ_TRACE_ID_DIGITS = 32,
    PZ_SPAN_ID_DIGITS = 16
};

/** A span's id is "" if the call has none. */
typedef struct pz_trace_context_ids {
    char trace_id[PZ_TRACE_ID_DIGITS + 1];
    char span_id[PZ_SPAN_ID_DIGITS + 1], parent_span_id[PZ_SPAN_ID_DIGITS + 1];
} pz_trace_context_ids;

/** Whether the text is that many lowercase hexadecimal digits, not all of them 0. */
bool pz_is_w3c_id(const char *text, size_t digits);

bool pz_is_trace_context_argument(const char *name);

/** False unless that very call has joined a trace. */
bool pz_span_trace_context(const pz_catalog *catalog, const pz_span *span,
                           pz_trace_context_ids *ids);

/** The zones' sites whose calls have joined a trace, as uint32_t; for g_array_unref(). */
GArray *pz_joined_sites(const pz_catalog *catalog);

/**
 * The ids of the call; or else of the nearest zone around it, or the longest inside it, that has
 * joined a trace and lasts between half and twice as long. Gives that zone's id, or 0.
 */
int64_t pz_call_trace_context(pz_trace *trace, const GArray *joined_sites, const pz_span *call,
                              pz_trace_context_ids *ids);

/** The time of day of the trace's time 0, as its host's clock last had it. */
int64_t pz_trace_wall_origin(const pz_trace *trace);

/** Puts pz_call_trace_context() as a record, or a null. */
extern const pz_row_type pz_trace_context_row;
void pz_trace_context_put(pz_result *rows, const GArray *joined_sites, const pz_span *call);

/* The calls of one request, which fleet/requests finds. */
extern const pz_row_type pz_request_call_row;
/* clang-format off */
#define PZ_REQUEST_COLUMN {"request", PZ_CELL_TABLE, 0, "The slowest request", &pz_request_call_row}
/* clang-format on */

#endif

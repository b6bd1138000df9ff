/* SPDX-License-Identifier: MIT */
/* Calls as the spans of an OTLP ExportTraceServiceRequest. */
#ifndef PZ_QUERY_OTLP_SPANS_H
#define PZ_QUERY_OTLP_SPANS_H

#include "query/otlp/choice.h"
#include "query/otlp/encoder.h"

/** A request that is being written. Zero all but `out.json`, and begin it. */
typedef struct pz_otlp_request {
    pz_otlp_encoder out;
    const pz_otlp_choice *choice;
    char *session;     /* escaped for a URL */
    int64_t origin_ns; /* the time of day of the trace's time 0 */
    uint32_t process;  /* of the last span */
    uint64_t spans;
} pz_otlp_request;

void pz_otlp_request_begin(pz_otlp_request *request, const pz_otlp_choice *choice);

/** A call gets the same ids each time, so a receiver can tell a span that was sent twice. */
void pz_otlp_request_add(pz_otlp_request *request, const pz_span *call);

/** As pz_otlp_finish(). */
GByteArray *pz_otlp_request_finish(pz_otlp_request *request);

/** Writes the selection's chosen calls as one request in JSON, and gives how many there are. */
pz_status pz_export_otlp(pz_trace *trace, const pz_selection *selection,
                         const pz_otlp_options *options, FILE *file, uint64_t *spans,
                         pz_error *err);

#endif

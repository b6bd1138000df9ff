/* SPDX-License-Identifier: MIT */
/* What recording cost each process, from the plots that its sender made. */
#ifndef PZ_QUERY_SECTIONS_OVERHEAD_H
#define PZ_QUERY_SECTIONS_OVERHEAD_H

#include "query/sections/sections.h"

/** Each is for the range, and NaN if it was not reported. */
typedef struct pz_overhead_row {
    const pz_process_info *process;
    double events, markup_ns, sender_cpu_ns, wait_ns, sent_bytes;
    double peak_fill_percent;
} pz_overhead_row;

/** Gives an array of pz_overhead_row, most events first, for g_array_unref(). */
pz_status pz_overhead_query(pz_trace *trace, const pz_selection *zones, GArray **rows,
                            pz_error *err);

#endif

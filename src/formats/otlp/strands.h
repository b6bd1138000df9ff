/* SPDX-License-Identifier: MIT */
/*
 * Spans have parents but no threads. A strand is a span with those of its descendants that nest in
 * it as calls do: in the same process, inside their parent, and one after another. Each other child
 * starts a strand of its own. So a zone's parent in the trace is always the span's real parent.
 */
#ifndef PZ_FORMATS_OTLP_STRANDS_H
#define PZ_FORMATS_OTLP_STRANDS_H

#include "formats/sorter.h"

/** A record of either sort. The scope's name and the Span message follow. */
typedef struct pz_otlp_record {
    int64_t start, end;
    uint64_t key, parent_key; /* hashes of the trace's id with the span's; 0 for no parent */
    uint32_t process, scope_bytes;
    /* Only in the second sort. */
    bool is_end, starts_strand, follows_parent, has_followers;
} pz_otlp_record;

/**
 * Takes spans sorted by trace and start. Gives their begins and ends by process, then strand after
 * strand in the order of their starts. Counts spans that the file has twice.
 */
pz_status pz_otlp_find_strands(pz_sorter *spans, pz_sorter *edges, uint64_t *repeated,
                               uint64_t *split_traces, pz_error *err);

#endif

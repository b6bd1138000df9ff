/* SPDX-License-Identifier: MIT */
/*
 * The parts of a report on the kinds of data other than zones, as JSON. Each adds members to the
 * open object; docs/report-sections.md describes them. The selection is one of zones: its range
 * applies, and its threads choose their own tracks and those of their processes.
 */
#ifndef PZ_QUERY_SECTIONS_SECTIONS_H
#define PZ_QUERY_SECTIONS_SECTIONS_H

#include "base/json.h"
#include "store/read/trace.h"

typedef pz_status pz_section_json(pz_json *json, pz_trace *trace, const pz_selection *zones,
                                  pz_error *err);

pz_section_json pz_locks_json, pz_memory_json, pz_plots_json, pz_messages_json, pz_frames_json,
    pz_async_json, pz_thread_states_json, pz_gaps_json, pz_overhead_json;

/** The tracks of a kind that go with a selection of zones, as uint32_t; for g_array_unref(). */
GArray *pz_section_tracks(const pz_trace *trace, const pz_selection *zones, pz_kind kind);

/** The same range on those tracks, which must outlast it. */
pz_selection pz_section_on(const pz_selection *zones, const GArray *tracks);
pz_selection pz_section_on_track(const pz_selection *zones, const uint32_t *track);

/** Whether the trace was recorded with --locks, or with --memory: `kind` is the option's name. */
bool pz_section_was_interposed(pz_trace *trace, const char *kind);

/** Writes [{function, file, line, module, address}], innermost first. */
void pz_section_stack(pz_json *json, const char *key, const pz_stack_info *stack);

#endif

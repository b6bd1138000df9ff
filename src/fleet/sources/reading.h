/* SPDX-License-Identifier: MIT */
/* Reading one trace, process by process: for a survey, and for the summaries. */
#ifndef PZ_FLEET_SOURCES_READING_H
#define PZ_FLEET_SOURCES_READING_H

#include "fleet/survey.h"
#include "query/stats.h"

typedef struct pz_traced_process {
    pz_member member;
    GArray *tracks[PZ_CALL_KINDS]; /* of uint32_t */
} pz_traced_process;

/** The processes that have calls, as pz_traced_process; for g_array_unref(). */
GArray *pz_trace_processes(pz_trace *trace);

/** The set of its calls' arguments' names, for g_hash_table_unref(). */
GHashTable *pz_trace_argument_names(const pz_trace *trace);

/** The calls on those tracks, of one kind, that end between two times of day. */
pz_selection pz_select_between(const pz_trace *trace, const GArray *tracks, int64_t since,
                               int64_t until);

/** The zone's name as valid UTF-8, for g_free(). */
char *pz_row_zone(const pz_stats_row *row);

/** The tagged value that the row's calls share, for g_free(); or NULL. */
char *pz_row_value(const pz_stats_row *row);

/** The id of the row's slowest call, or 0 if retention has dropped it. */
int64_t pz_row_slowest(pz_trace *trace, const pz_selection *selection, const pz_stats_row *row);

/** Told of each process that is admitted. */
typedef void pz_member_visitor(void *context, const pz_member *member, const pz_plan *plan);

typedef struct pz_reading_job {
    pz_source *source;
    const char *session;
    int64_t skip_from, skip_to; /* the calls of this time come from summaries; or both 0 */
    pz_member_visitor *visit;   /* may be NULL */
    void *context;
} pz_reading_job;

/** Adds the trace's processes and calls to the survey, and what they lack. */
pz_status pz_survey_read_trace(pz_survey *survey, pz_trace *trace, const pz_reading_job *job,
                               pz_error *err);

/** A source's `explain`, for a process of the trace at `path`. */
pz_status pz_explain_process(const char *path, uint32_t process, const pz_question *question,
                             int64_t over, GString *json, pz_error *err);

#endif

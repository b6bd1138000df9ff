/* SPDX-License-Identifier: MIT */
/* The source that is a list of traces. */
#include "fleet/requests/lookup.h"
#include "fleet/sources/reading.h"
#include "fleet/sources/sources.h"

#include <string.h>

typedef struct traces {
    pz_source source;
    GPtrArray *sessions, *paths;
} traces;

static pz_status survey_traces(pz_source *source, pz_survey *survey, pz_error *err)
{
    const traces *self = (traces *)source;
    for (guint i = 0; i < self->paths->len; i++) {
        g_autoptr(pz_trace) trace = NULL;
        PZ_TRY(pz_trace_open(self->paths->pdata[i], &trace, err));
        PZ_TRY(pz_trace_hold(trace, err));
        PZ_TRY(pz_survey_read_trace(survey, trace,
                                    &(pz_reading_job){source, self->sessions->pdata[i]}, err));
    }
    return PZ_OK;
}

static pz_status explain(pz_source *source, const pz_member *member, const pz_question *question,
                         int64_t over, GString *json, pz_error *err)
{
    const traces *self = (traces *)source;
    guint place;
    if (!g_ptr_array_find_with_equal_func(self->sessions, member->session, g_str_equal, &place))
        return pz_fail(err, PZ_ERR_NOT_FOUND, "there is no session '%.200s'", member->session);
    return pz_explain_process(self->paths->pdata[place], member->process, question, over, json,
                              err);
}

static pz_status look_up(pz_source *source, pz_lookup *lookup, pz_error *err)
{
    const traces *self = (traces *)source;
    for (guint i = 0; i < self->paths->len; i++)
        PZ_TRY(pz_look_up_in_trace(lookup, source, self->sessions->pdata[i], self->paths->pdata[i],
                                   err));
    return PZ_OK;
}

static void free_traces(pz_source *source)
{
    g_ptr_array_unref(((traces *)source)->sessions);
    g_ptr_array_unref(((traces *)source)->paths);
    g_free(source);
}

pz_source *pz_traces_source_new(void)
{
    traces self = {{survey_traces, explain, look_up, free_traces},
                   g_ptr_array_new_with_free_func(g_free),
                   g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&self, sizeof self);
}

void pz_traces_source_add(pz_source *source, const char *session, const char *path)
{
    g_ptr_array_add(((traces *)source)->sessions, g_strdup(session));
    g_ptr_array_add(((traces *)source)->paths, g_strdup(path));
}

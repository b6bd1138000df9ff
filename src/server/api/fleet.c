/* SPDX-License-Identifier: MIT */
/* The routes about many sessions at once. */
#include <string.h>

#include "fleet/answers/answers.h"
#include "fleet/requests/follow.h"
#include "fleet/sources/remote.h"
#include "fleet/sources/sources.h"
#include "query/why/why.h"
#include "server/api/api.h"
#include "server/summarizer.h"

enum {
    DEFAULT_STEPS = 90, /* an hour then has steps of a minute, which summaries answer */
    DIFF_SENTENCES = 10
};

typedef struct asked {
    GPtrArray *sources;
    pz_source *viewed; /* the traces of `perfzone view` */
    pz_condition *where;
    char **by, **zones;
    pz_question question;
} asked;

static void clear_asked(asked *self)
{
    g_clear_pointer(&self->sources, g_ptr_array_unref);
    g_clear_pointer(&self->viewed, pz_source_free);
    pz_conditions_free(self->where);
    g_strfreev(self->by);
    g_strfreev(self->zones);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(asked, clear_asked)

static pz_source *list_viewed_traces(pz_sessions *sessions)
{
    pz_source *source = pz_traces_source_new();
    g_autoptr(GArray) list = pz_sessions_list(sessions);
    for (guint i = 0; i < list->len; i++) {
        const pz_session_facts *facts = &g_array_index(list, pz_session_facts, i);
        g_autofree char *path = pz_sessions_path(sessions, facts->id);
        if (path && !facts->problem[0])
            pz_traces_source_add(source, facts->id, path);
    }
    return source;
}

static void find_sources(const pz_request *request, asked *out)
{
    pz_summarizer *summarizer = pz_sessions_summarizer(request->sessions);
    if (!summarizer)
        out->viewed = list_viewed_traces(request->sessions);
    out->sources = g_ptr_array_new();
    g_ptr_array_add(out->sources, summarizer ? pz_summarizer_source(summarizer) : out->viewed);
}

static pz_status read_question(const pz_request *request, asked *out, pz_error *err)
{
    g_auto(GStrv) where = pz_request_texts(request, "where");
    out->by = pz_request_texts(request, "by");
    out->zones = pz_request_texts(request, "zones");
    PZ_TRY(pz_conditions_parse(where, &out->where, err));
    PZ_TRY(pz_question_init(&out->question, out->where, out->by,
                            pz_request_text(request, "since", NULL),
                            pz_request_text(request, "until", NULL), err));
    out->question.zone = pz_request_text(request, "name", NULL);
    out->question.zones = out->zones;
    int kind = PZ_CALLS_OF_ZONES;
    PZ_TRY(pz_request_choice(request, "kind", PZ_CALL_KIND_NAMES, &kind, err));
    out->question.kind = kind;
    out->question.progress = request->progress;

    find_sources(request, out);
    return PZ_OK;
}

static pz_status read_step(const pz_request *request, pz_question *question, pz_error *err)
{
    PZ_TRY(pz_request_int(request, "step", 0, PZ_WALL_TIME_MAX / 2, &question->step, err));
    if (question->step % PZ_SECOND_NS)
        return pz_fail(err, PZ_ERR_ARGUMENT, "step must be whole seconds, in nanoseconds");
    return PZ_OK;
}

pz_status pz_api_fleet_report(pz_request *request, pz_error *err)
{
    g_auto(asked) a = {0};
    PZ_TRY(read_question(request, &a, err));
    return pz_fleet_report(a.sources, &a.question, pz_request_text(request, "sort", "total"),
                           request->answer, err);
}

pz_status pz_api_fleet_labels(pz_request *request, pz_error *err)
{
    g_auto(asked) a = {0};
    PZ_TRY(read_question(request, &a, err));
    return pz_fleet_labels(a.sources, &a.question, request->answer, err);
}

pz_status pz_api_fleet_chart(pz_request *request, pz_error *err)
{
    g_auto(asked) a = {0};
    int64_t steps = DEFAULT_STEPS;
    PZ_TRY(read_question(request, &a, err));
    PZ_TRY(read_step(request, &a.question, err));
    PZ_TRY(pz_request_int(request, "steps", 1, 2000, &steps, err));
    return pz_fleet_chart(a.sources, &a.question, (int)steps, request->answer, err);
}

pz_status pz_api_fleet_why(pz_request *request, pz_error *err)
{
    g_auto(asked) a = {0};
    int64_t over = PZ_WHY_OWN_OUTLIERS;
    PZ_TRY(read_question(request, &a, err));
    PZ_TRY(pz_request_int(request, "over", 0, PZ_TIME_MAX, &over, err));
    return pz_fleet_why(a.sources, &a.question, over, request->answer, err);
}

pz_status pz_api_fleet_diff(pz_request *request, pz_error *err)
{
    g_auto(asked) a = {0};
    pz_diff_options options;
    PZ_TRY(read_question(request, &a, err));
    PZ_TRY(pz_request_diff_options(request, &options, err));
    options.zones = a.zones;
    g_auto(GStrv) before = pz_request_texts(request, "before");
    g_auto(GStrv) after = pz_request_texts(request, "after");
    g_autoptr(pz_diff) diff = NULL;
    return pz_fleet_diff((pz_fleet_side[]){{a.sources, before}, {a.sources, after}}, &a.question,
                         options, DIFF_SENTENCES, &diff, request->answer, err);
}

pz_status pz_api_fleet_survey(pz_request *request, pz_error *err)
{
    g_auto(asked) a = {0};
    int groups = 0;
    PZ_TRY(read_question(request, &a, err));
    PZ_TRY(pz_request_choice(request, "groups", "merged|processes|none", &groups, err));
    PZ_TRY(read_step(request, &a.question, err));
    a.question.by_process = groups == 1;
    a.question.only_processes = groups == 2;
    g_autoptr(pz_survey) survey = pz_survey_new(&a.question);
    pz_source *source = a.sources->pdata[0];
    PZ_TRY(source->survey(source, survey, err));
    pz_survey_json(survey, request->json);
    return PZ_OK;
}

pz_status pz_api_fleet_explain(pz_request *request, pz_error *err)
{
    g_auto(asked) a = {0};
    int64_t process = 0, over = PZ_WHY_OWN_OUTLIERS;
    PZ_TRY(read_question(request, &a, err));
    PZ_TRY(pz_request_int(request, "process", 0, UINT32_MAX, &process, err));
    PZ_TRY(pz_request_int(request, "over", 0, INT64_MAX, &over, err));
    pz_member member = {a.sources->pdata[0], pz_request_text(request, "collector", ""), "",
                        pz_request_text(request, "session", ""), (uint32_t)process};
    g_autoptr(GString) json = g_string_new(NULL);
    PZ_TRY(member.source->explain(member.source, &member, &a.question, over, json, err));
    pz_json_text(request->json, "why", json->str);
    return PZ_OK;
}

pz_status pz_api_follow_why(pz_request *request, pz_error *err)
{
    g_auto(asked) a = {0};
    find_sources(request, &a);
    return pz_follow_why(a.sources, request->progress, request->answer, err);
}

pz_status pz_api_fleet_request(pz_request *request, pz_error *err)
{
    g_auto(asked) a = {0};
    PZ_TRY(read_question(request, &a, err));
    return pz_follow_request(a.sources, &a.question, pz_request_text(request, "trace_id", ""),
                             request->answer, err);
}

pz_status pz_api_fleet_joined(pz_request *request, pz_error *err)
{
    g_auto(asked) a = {0};
    g_auto(GStrv) traces = pz_request_texts(request, "trace");
    g_auto(pz_lookup) lookup = {.is_own_only = pz_request_text(request, "own", NULL) != NULL};
    PZ_TRY(pz_lookup_read_wanted(traces, &lookup, err));
    pz_lookup_begin(&lookup, request->progress);
    find_sources(request, &a);
    pz_source *source = a.sources->pdata[0];
    PZ_TRY(source->look_up(source, &lookup, err));
    pz_lookup_json(&lookup, request->json);
    return PZ_OK;
}

const pz_row_type pz_fleet_state_answer = PZ_ROW_TYPE(
    "FleetState", {"summarized_until", PZ_CELL_ID, .nullable = true},
    {"shipped_until", PZ_CELL_ID, .nullable = true}, {"shipped_bytes", PZ_CELL_INT, PZ_IN_BYTES},
    {"shipping_failures", PZ_CELL_INT}, {"shipping_problem", PZ_CELL_TEXT, .nullable = true},
    {"summarizing_cpu_ns", PZ_CELL_INT, PZ_IN_NS}, {"shipping_cpu_ns", PZ_CELL_INT, PZ_IN_NS});

pz_status pz_api_fleet_state(pz_request *request, G_GNUC_UNUSED pz_error *err)
{
    pz_summarizer *summarizer = pz_sessions_summarizer(request->sessions);
    pz_summarizer_state state =
        summarizer ? pz_summarizer_describe(summarizer) : (pz_summarizer_state){0};
    PZ_PUT(request->answer, pz_cell_reference(state.summarized_until),
           pz_cell_reference(state.shipped_until), state.shipped_bytes, state.shipping_failures,
           PZ_KNOWN(*state.problem, state.problem), state.summarizing_cpu_ns,
           state.shipping_cpu_ns);
    return PZ_OK;
}

/* SPDX-License-Identifier: MIT */
/* The routes about sessions: the list, following one, pausing it, and what it holds. */
#include <inttypes.h>
#include <string.h>

#include "query/calls/field.h"
#include "query/problems.h"
#include "query/sections/sections.h"
#include "server/api/api.h"

enum {
    FOLLOW_MAX_US = 20 * G_USEC_PER_SEC,
    PAUSE_MAX_US = 2 * G_USEC_PER_SEC
};

typedef struct commit_label {
    char text[32];
} commit_label;

static commit_label label_commit(const pz_session_facts *facts)
{
    commit_label label;
    g_snprintf(label.text, sizeof label.text, "%" PRIu64,
               facts->info.commit << 4 | facts->info.state << 2 | facts->can_pause << 1 |
                   facts->paused);
    return label;
}

static void write_session(pz_json *json, const char *key, const pz_session_facts *facts)
{
    static const char *const states[] = {
        [PZ_TRACE_LIVE] = "live", [PZ_TRACE_ENDED] = "ended", [PZ_TRACE_LOST] = "lost"};
    const pz_trace_info *info = &facts->info;

    pz_json_object(json, key);
    pz_json_text(json, "id", facts->id);
    pz_json_text(json, "state", states[info->state]);
    pz_json_text(json, "problem", facts->problem[0] ? facts->problem : NULL);
    if (!facts->problem[0]) {
        pz_json_text(json, "app", facts->app);
        pz_json_text(json, "build", facts->build);
        pz_json_text(json, "host", facts->host);
        pz_json_text(json, "command", facts->command);
        pz_json_reference(json, "started", info->wall_start_ns);
        pz_json_text(json, "unit", info->unit == PZ_UNIT_NANOSECONDS ? "ns" : "instructions");
        pz_json_id(json, "end", info->end);
        pz_json_id(json, "detail_from", info->detail_from);
        pz_json_text(json, "commit", label_commit(facts).text);
        pz_json_uint(json, "zones", facts->zones);
        pz_json_uint(json, "lost_events", info->lost_events);
        pz_json_uint(json, "disk_bytes", info->disk_bytes);
        pz_json_bool(json, "can_pause", facts->can_pause);
        pz_json_bool(json, "paused", facts->paused);
    }
    pz_json_end_object(json);
}

static pz_session_facts write_this_session(const pz_request *request)
{
    pz_session_facts facts;
    pz_sessions_describe(request->sessions, request->session, request->trace, &facts);
    write_session(request->json, "session", &facts);
    return facts;
}

pz_status pz_api_server(pz_request *request, G_GNUC_UNUSED pz_error *err)
{
    g_autofree char *problem = pz_sessions_intake_problem(request->sessions);
    g_autofree char *release =
        g_strdup_printf("%d.%d.%d", PZ_VERSION_MAJOR, PZ_VERSION_MINOR, PZ_VERSION_PATCH);

    pz_json_text(request->json, "perfzone", release);
    pz_json_text(request->json, "mode",
                 pz_sessions_are_collected(request->sessions) ? "serve" : "view");
    pz_json_text(request->json, "intake_problem", problem);
    return PZ_OK;
}

pz_status pz_api_sessions(pz_request *request, G_GNUC_UNUSED pz_error *err)
{
    g_autoptr(GArray) list = pz_sessions_list(request->sessions);

    pz_json_array(request->json, "sessions");
    for (guint i = 0; i < list->len; i++)
        write_session(request->json, NULL, &g_array_index(list, pz_session_facts, i));
    pz_json_end_array(request->json);
    return PZ_OK;
}

pz_status pz_api_session(pz_request *request, pz_error *err)
{
    pz_session_facts facts;
    pz_trace *trace;

    if (!pz_sessions_published(request->sessions, request->item, &facts)) {
        PZ_TRY(pz_request_open_session(request, request->item, &trace, err));
        pz_sessions_describe(request->sessions, request->item, trace, &facts);
    }
    write_session(request->json, "session", &facts);
    request->again =
        strcmp(pz_request_text(request, "after", ""), label_commit(&facts).text) == 0 &&
        g_get_monotonic_time() - request->arrived_us < FOLLOW_MAX_US;
    return PZ_OK;
}

/* The answer waits for the program to obey, so that it tells the truth. */
static pz_status set_paused(pz_request *request, bool paused, pz_error *err)
{
    if (request->attempt == 0 && !pz_sessions_wish(request->sessions, request->session,
                                                   paused ? PZ_WISH_PAUSE : PZ_WISH_RESUME))
        return pz_fail(err, PZ_ERR_STATE, "no program is connected to this session");
    pz_session_facts facts = write_this_session(request);
    request->again = facts.can_pause && facts.paused != paused &&
                     g_get_monotonic_time() - request->arrived_us < PAUSE_MAX_US;
    return PZ_OK;
}

pz_status pz_api_pause(pz_request *request, pz_error *err)
{
    return set_paused(request, true, err);
}

pz_status pz_api_resume(pz_request *request, pz_error *err)
{
    return set_paused(request, false, err);
}

static void write_process(pz_json *json, const pz_process_info *process)
{
    pz_json_object(json, NULL);
    pz_json_id(json, "id", process->id);
    pz_json_reference(json, "parent_id", process->parent);
    pz_json_int(json, "pid", process->pid);
    pz_json_text(json, "name", process->name);
    pz_json_text(json, "command", process->command);
    pz_json_text(json, "build", process->build);
    pz_json_end_object(json);
}

static void write_track(pz_json *json, const pz_track_info *track, pz_track_extent extent)
{
    pz_json_object(json, NULL);
    pz_json_id(json, "id", track->id);
    pz_json_text(json, "kind", pz_kind_name(track->kind));
    pz_json_reference(json, "process_id", track->process);
    pz_json_reference(json, "thread_id", track->thread);
    pz_json_int(json, "tid", track->tid);
    pz_json_text(json, "name", track->name);
    pz_json_text(json, "group_name", track->group);
    pz_json_uint(json, "spans", extent.span_count);
    pz_json_id(json, "start", extent.start);
    pz_json_id(json, "end", extent.end);
    pz_json_uint(json, "depths", extent.depth_count);
    pz_json_end_object(json);
}

static void write_ipc(pz_json *json, const pz_catalog *catalog)
{
    pz_call_field ipc;

    if (pz_call_field_of_counter(catalog, "ipc", &ipc, NULL) != PZ_OK || ipc.kind != PZ_BY_IPC) {
        pz_json_null(json, "ipc");
        return;
    }
    pz_json_object(json, "ipc");
    pz_json_text(json, "instructions", pz_catalog_counter(catalog, ipc.slot + 1)->name);
    pz_json_text(json, "cycles", pz_catalog_counter(catalog, ipc.cycles_slot + 1)->name);
    pz_json_end_object(json);
}

pz_status pz_api_catalog(pz_request *request, G_GNUC_UNUSED pz_error *err)
{
    const pz_catalog *catalog = request->catalog;
    pz_json *json = request->json;

    write_this_session(request);
    pz_json_array(json, "processes");
    for (uint32_t id = 1; id <= pz_catalog_process_count(catalog); id++)
        write_process(json, pz_catalog_process(catalog, id));
    pz_json_end_array(json);

    pz_json_array(json, "tracks");
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++)
        write_track(json, pz_catalog_track(catalog, id), pz_trace_track_extent(request->trace, id));
    pz_json_end_array(json);

    pz_json_array(json, "counters");
    for (uint32_t id = 1; id <= pz_catalog_counter_count(catalog); id++) {
        const pz_counter_info *counter = pz_catalog_counter(catalog, id);
        pz_json_object(json, NULL);
        pz_json_text(json, "name", counter->name);
        pz_json_text(json, "problem", counter->problem[0] ? counter->problem : NULL);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    write_ipc(json, catalog);

    pz_json_array(json, "notices");
    for (uint32_t id = 1; id <= pz_catalog_notice_count(catalog); id++)
        pz_json_text(json, NULL, pz_catalog_notice(catalog, id));
    pz_json_end_array(json);

    pz_problems_json(json, request->trace);
    return PZ_OK;
}

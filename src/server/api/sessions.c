/* SPDX-License-Identifier: MIT */
/* The routes about sessions: the list, following one, pausing it, and what it holds. */
#include <inttypes.h>
#include <string.h>

#include "query/calls/call.h"
#include "query/calls/field.h"
#include "query/calls/flame_chart.h"
#include "query/problems.h"
#include "query/sections/sections.h"
#include "server/api/session_row.h"
#include "store/labels.h"
#include "store/properties.h"

enum {
    FOLLOW_MAX_US = 20 * G_USEC_PER_SEC,
    PAUSE_MAX_US = 2 * G_USEC_PER_SEC
};

static const pz_row_type label_row =
    PZ_ROW_TYPE("Label", {"name", PZ_CELL_TEXT}, {"value", PZ_CELL_TEXT});

/* All but `id`, `state` and `problem` are null for a trace that cannot be opened. */
const pz_row_type pz_session_row = PZ_ROW_TYPE(
    "SessionRow", {"id", PZ_CELL_TEXT}, {"state", PZ_CELL_TEXT, .choices = "live|ended|lost"},
    {"problem", PZ_CELL_TEXT, .nullable = true}, {"app", PZ_CELL_TEXT, .nullable = true},
    {"build", PZ_CELL_TEXT, .nullable = true}, {"host", PZ_CELL_TEXT, .nullable = true},
    {"command", PZ_CELL_TEXT, .nullable = true}, {"started", PZ_CELL_ID, .nullable = true},
    {"unit", PZ_CELL_TEXT, .nullable = true, .choices = "ns|instructions"},
    {"end", PZ_CELL_ID, .nullable = true}, {"detail_from", PZ_CELL_ID, .nullable = true},
    {"commit", PZ_CELL_TEXT, .nullable = true}, {"zones", PZ_CELL_INT, .nullable = true},
    {"lost_events", PZ_CELL_INT, .nullable = true}, {"disk_bytes", PZ_CELL_INT, .nullable = true},
    {"can_pause", PZ_CELL_BOOL, .nullable = true}, {"paused", PZ_CELL_BOOL, .nullable = true},
    {"labels", PZ_CELL_TABLE, .of = &label_row, .nullable = true});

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

void pz_session_put(pz_result *sessions, const pz_session_facts *facts)
{
    static const char *const states[] = {
        [PZ_TRACE_LIVE] = "live", [PZ_TRACE_ENDED] = "ended", [PZ_TRACE_LOST] = "lost"};
    const pz_trace_info *info = &facts->info;

    PZ_PUT(sessions, facts->id, states[info->state], PZ_KNOWN(facts->problem[0], facts->problem));
    if (facts->problem[0]) {
        while (sessions->cells->len % sessions->column_count)
            PZ_PUT(sessions, PZ_NULL);
        return;
    }
    commit_label commit = label_commit(facts);
    PZ_PUT(sessions, facts->app, facts->build, facts->host, facts->command,
           pz_cell_reference(info->wall_start_ns),
           info->unit == PZ_UNIT_NANOSECONDS ? "ns" : "instructions");
    PZ_PUT(sessions, info->end, info->detail_from, commit.text, facts->zones, info->lost_events,
           info->disk_bytes, facts->can_pause, facts->paused);
    pz_result *rows = pz_result_nest(sessions);
    g_auto(GStrv) labels = pz_labels_parse(facts->labels, NULL);
    for (char **text = labels; *text; text++)
        PZ_PUT(rows, *text);
}

static pz_session_facts put_this_session(const pz_request *request)
{
    pz_session_facts facts;
    pz_sessions_describe(request->sessions, request->session, request->trace, &facts);
    pz_session_put(pz_result_nest(request->answer), &facts);
    return facts;
}

const pz_row_type pz_server_answer = PZ_ROW_TYPE(
    "ServerInfo", {"perfzone", PZ_CELL_TEXT}, {"mode", PZ_CELL_TEXT, .choices = "serve|view"},
    {"intake_address", PZ_CELL_TEXT, .nullable = true}, {"intake_uses_tls", PZ_CELL_BOOL},
    {"intake_problem", PZ_CELL_TEXT, .nullable = true},
    {"sections", PZ_CELL_LIST, .of = &pz_text_row});

pz_status pz_api_server(pz_request *request, G_GNUC_UNUSED pz_error *err)
{
    g_autofree char *problem = pz_sessions_intake_problem(request->sessions);
    g_autofree char *release =
        g_strdup_printf("%d.%d.%d", PZ_VERSION_MAJOR, PZ_VERSION_MINOR, PZ_VERSION_PATCH);
    const char *address = pz_sessions_intake_address(request->sessions);
    PZ_PUT(request->answer, release, address ? "serve" : "view", address,
           pz_sessions_intake_uses_tls(request->sessions), problem);
    pz_result *names = pz_result_nest(request->answer);
    for (const pz_named_section *at = pz_sections; at->name; at++)
        if (!at->section->needs_whole_report)
            PZ_PUT(names, at->name);
    return PZ_OK;
}

const pz_row_type pz_session_answer =
    PZ_ROW_TYPE("OneSession", {"session", PZ_CELL_RECORD, .of = &pz_session_row});

pz_status pz_api_session(pz_request *request, pz_error *err)
{
    pz_session_facts facts;
    pz_trace *trace;

    if (!pz_sessions_published(request->sessions, request->item, &facts)) {
        PZ_TRY(pz_request_open_session(request, request->item, &trace, err));
        pz_sessions_describe(request->sessions, request->item, trace, &facts);
    }
    pz_session_put(pz_result_nest(request->answer), &facts);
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
    pz_session_facts facts = put_this_session(request);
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

static const pz_row_type process_row =
    PZ_ROW_TYPE("Process", {"id", PZ_CELL_ID}, {"parent_id", PZ_CELL_ID, .nullable = true},
                {"pid", PZ_CELL_INT}, {"name", PZ_CELL_TEXT}, {"command", PZ_CELL_TEXT},
                {"build", PZ_CELL_TEXT});

static const pz_row_type track_row = PZ_ROW_TYPE(
    "Track", {"id", PZ_CELL_ID}, {"kind", PZ_CELL_TEXT},
    {"process_id", PZ_CELL_ID, .nullable = true}, {"thread_id", PZ_CELL_ID, .nullable = true},
    {"tid", PZ_CELL_INT}, {"name", PZ_CELL_TEXT}, {"group_name", PZ_CELL_TEXT},
    {"spans", PZ_CELL_INT}, {"start", PZ_CELL_ID}, {"end", PZ_CELL_ID}, {"depths", PZ_CELL_INT},
    {"owner", PZ_CELL_TEXT}, {"group_order", PZ_CELL_INT}, {"unit", PZ_CELL_TEXT, .nullable = true},
    {"colour", PZ_CELL_TEXT, .nullable = true}, {"budget_ns", PZ_CELL_INT, .nullable = true});

static const pz_row_type kind_row =
    PZ_ROW_TYPE("Kind", {"name", PZ_CELL_TEXT}, {"owner", PZ_CELL_TEXT},
                {"shape", PZ_CELL_TEXT, .choices = "nested|flat|points|series"},
                {"unit", PZ_CELL_TEXT, .nullable = true}, {"marked", PZ_CELL_BOOL},
                {"thread_time", PZ_CELL_BOOL}, {"sampled", PZ_CELL_BOOL}, {"drawn", PZ_CELL_BOOL});

static const pz_row_type counter_row = PZ_ROW_TYPE("CatalogCounter", {"name", PZ_CELL_TEXT},
                                                   {"problem", PZ_CELL_TEXT, .nullable = true});

static const pz_row_type ipc_row =
    PZ_ROW_TYPE("IpcCounters", {"instructions", PZ_CELL_TEXT}, {"cycles", PZ_CELL_TEXT});

static const pz_row_type range_row =
    PZ_ROW_TYPE("SavedRange", {"from", PZ_CELL_ID}, {"to", PZ_CELL_ID});

const pz_row_type pz_catalog_answer = PZ_ROW_TYPE(
    "Catalog", {"session", PZ_CELL_RECORD, .of = &pz_session_row}, {"snapshot_from", PZ_CELL_ID},
    {"saved_windows", PZ_CELL_TABLE, .of = &range_row},
    {"processes", PZ_CELL_TABLE, .of = &process_row}, {"tracks", PZ_CELL_TABLE, .of = &track_row},
    {"kinds", PZ_CELL_TABLE, .of = &kind_row}, {"counters", PZ_CELL_TABLE, .of = &counter_row},
    {"ipc", PZ_CELL_RECORD, .of = &ipc_row, .nullable = true},
    {"notices", PZ_CELL_LIST, .of = &pz_text_row}, {"problems", PZ_CELL_LIST, .of = &pz_text_row});

static void put_kept_times(const pz_request *request)
{
    const GArray *windows = pz_trace_saved_windows(request->trace);
    const char *from = pz_catalog_property(request->catalog, PZ_PROPERTY_SNAPSHOT_FROM);
    PZ_PUT(request->answer, g_ascii_strtoll(from, NULL, 10));
    pz_result *rows = pz_result_nest(request->answer);
    for (guint i = 0; i < windows->len; i++)
        PZ_PUT(rows, g_array_index(windows, pz_saved_window, i).from,
               g_array_index(windows, pz_saved_window, i).to);
}

static void put_processes(pz_result *rows, const pz_catalog *catalog)
{
    for (uint32_t id = 1; id <= pz_catalog_process_count(catalog); id++) {
        const pz_process_info *process = pz_catalog_process(catalog, id);
        PZ_PUT(rows, id, pz_cell_reference(process->parent), process->pid, process->name,
               process->command, process->build);
    }
}

static void put_style(pz_result *rows, const pz_catalog *catalog, const pz_track_info *track)
{
    bool is_zones = track->kind == PZ_KIND_ZONE,
         is_plot = track->kind == PZ_KIND_PLOT && !*track->group;
    const char *order =
        is_zones ? pz_catalog_property_of(catalog, PZ_PROPERTY_GROUP_ORDER, track->group) : "";
    const char *unit =
        is_plot ? pz_catalog_property_of(catalog, PZ_PROPERTY_PLOT_UNIT, track->name) : "";
    const char *colour =
        is_plot ? pz_catalog_property_of(catalog, PZ_PROPERTY_PLOT_COLOUR, track->name) : "";
    PZ_PUT(rows,
           pz_owner_name(is_zones ? track->owner : pz_catalog_kind(catalog, track->kind)->owner),
           g_ascii_strtoll(order, NULL, 10), PZ_KNOWN(*unit, unit), PZ_KNOWN(*colour, colour));
    uint64_t budget = g_ascii_strtoull(
        pz_catalog_property_of(catalog, PZ_PROPERTY_FRAME_BUDGET, track->name), NULL, 10);
    PZ_PUT(rows, PZ_KNOWN(budget && track->kind == PZ_KIND_FRAME, budget));
}

static void put_tracks(pz_result *rows, const pz_catalog *catalog)
{
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++) {
        const pz_track_info *track = pz_catalog_track(catalog, id);
        pz_track_extent extent = pz_trace_track_extent(rows->trace, id);
        PZ_PUT(rows, id, pz_catalog_track_kind(catalog, id)->name,
               pz_cell_reference(track->process), pz_cell_reference(track->thread), track->tid,
               track->name, track->group);
        PZ_PUT(rows, extent.span_count, extent.start, extent.end, extent.depth_count);
        put_style(rows, catalog, track);
    }
}

static void put_kinds(pz_result *rows, const pz_catalog *catalog)
{
    for (const pz_kind_info *kind = NULL; (kind = pz_catalog_next_kind(catalog, kind));) {
        bool is_summed = (kind->traits & PZ_TRAIT_SUMMED) && kind->parameter_count > 0;
        const char *unit = is_summed ? pz_argument_unit(kind, kind->parameters[0].name) : "";
        PZ_PUT(rows, kind->name, pz_owner_name(kind->owner), pz_kind_shape_name(kind->shape),
               PZ_KNOWN(*unit, unit), pz_kind_is_marked(kind),
               !!(kind->traits & PZ_TRAIT_THREAD_TIME), pz_kind_is_sampled(kind),
               !(kind->traits & PZ_TRAIT_UNDRAWN));
    }
}

static void put_counters(pz_result *answer, const pz_catalog *catalog)
{
    pz_result *rows = pz_result_nest(answer);
    for (uint32_t id = 1; id <= pz_catalog_counter_count(catalog); id++) {
        const pz_counter_info *counter = pz_catalog_counter(catalog, id);
        PZ_PUT(rows, counter->name, PZ_KNOWN(counter->problem[0], counter->problem));
    }
    pz_call_field ipc;
    if (pz_call_field_of_counter(catalog, "ipc", &ipc, NULL) != PZ_OK || ipc.kind != PZ_BY_IPC) {
        PZ_PUT(answer, PZ_NULL);
        return;
    }
    pz_result *pair = pz_result_nest(answer);
    PZ_PUT(pair, pz_catalog_counter(catalog, ipc.slot + 1)->name,
           pz_catalog_counter(catalog, ipc.cycles_slot + 1)->name);
}

pz_status pz_api_catalog(pz_request *request, G_GNUC_UNUSED pz_error *err)
{
    const pz_catalog *catalog = request->catalog;
    pz_result *answer = request->answer;

    put_this_session(request);
    put_kept_times(request);
    put_processes(pz_result_nest(answer), catalog);
    put_tracks(pz_result_nest(answer), catalog);
    put_kinds(pz_result_nest(answer), catalog);
    put_counters(answer, catalog);
    pz_result *notices = pz_result_nest(answer), *problems = pz_result_nest(answer);
    for (uint32_t id = 1; id <= pz_catalog_notice_count(catalog); id++)
        PZ_PUT(notices, pz_catalog_notice(catalog, id));
    g_auto(GStrv) lines = pz_problems_list(request->trace);
    for (char **line = lines; *line; line++)
        PZ_PUT(problems, *line);
    return PZ_OK;
}

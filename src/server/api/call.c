/* SPDX-License-Identifier: MIT */
/* The routes for one call in full, and for its critical path. */
#include "query/calls/call.h"
#include "query/calls/account.h"
#include "query/calls/children.h"
#include "query/calls/field.h"
#include "query/calls/sample.h"
#include "query/calls/stuck.h"
#include "query/lacks.h"
#include "query/names.h"
#include "query/sections/sections.h"
#include "query/stats.h"
#include "query/waits.h"
#include "server/api/api.h"
#include "store/span.h"

enum {
    ANCESTORS_MAX = 64,
    LOCK_WAITS_MAX = 20,
    PATH_STEPS_MAX = 24,
    PATH_STATES_MAX = 100000,
    /* Where at most this many calls might be slower, they are counted one by one. */
    EXACT_RANK_MAX = 200
};

static const pz_row_type rank_row = PZ_ROW_TYPE(
    "Rank", {"position", PZ_CELL_INT}, {"exact", PZ_CELL_BOOL}, {"count", PZ_CELL_INT},
    {"p50_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT}, {"p99_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT});

static const pz_row_type child_row = PZ_ROW_TYPE(
    "Child", {"name", PZ_CELL_TEXT}, {"site_id", PZ_CELL_ID}, {"count", PZ_CELL_INT},
    {"total_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT}, {"longest_id", PZ_CELL_ID, .nullable = true});

static const pz_row_type split_row = PZ_ROW_TYPE(
    "TimeSplit", {"running_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"blocked_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"preempted_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"suspended_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT}, {"unknown_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT});

static const pz_row_type holder_row =
    PZ_ROW_TYPE("CallHolder", {"thread_id", PZ_CELL_ID}, {"thread_name", PZ_CELL_TEXT},
                {"zone_name", PZ_CELL_TEXT, .nullable = true},
                {"call", PZ_CELL_RECORD, .of = &pz_call_row, .nullable = true});

static const pz_row_type wait_row =
    PZ_ROW_TYPE("LockWait", {"call", PZ_CELL_RECORD, .of = &pz_call_row},
                {"holder", PZ_CELL_RECORD, .of = &holder_row, .nullable = true});

const pz_row_type pz_call_answer = PZ_ROW_TYPE(
    "CallDetail", {"call", PZ_CELL_RECORD, .of = &pz_call_row},
    {"thread_name", PZ_CELL_TEXT, .nullable = true}, {"partial", PZ_CELL_BOOL},
    {"site", PZ_CELL_RECORD, .of = &pz_site_row}, {"ancestors", PZ_CELL_TABLE, .of = &pz_call_row},
    {"time", PZ_CELL_RECORD, .of = &split_row}, {"ipc", PZ_CELL_REAL, .nullable = true},
    {"stack", PZ_CELL_TABLE, .of = &pz_stack_frame_row},
    {"holder", PZ_CELL_RECORD, .of = &holder_row, .nullable = true},
    {"submitter", PZ_CELL_RECORD, .of = &pz_call_row, .nullable = true},
    {"rank", PZ_CELL_RECORD, .of = &rank_row, .nullable = true},
    {"children", PZ_CELL_TABLE, .of = &child_row}, {"lock_waits", PZ_CELL_TABLE, .of = &wait_row},
    {"stuck", PZ_CELL_TABLE, .of = &wait_row}, {"deadlock", PZ_CELL_BOOL});

static uint64_t count_slower(pz_trace *trace, pz_scan_filter filter, int64_t duration,
                             uint64_t *as_slow)
{
    uint64_t slower = 0;

    filter.min_duration = pz_bucket_low(pz_bucket_of(duration));
    filter.complete_only = true;
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    for (const pz_span *span; (span = pz_scan_next(scan)); (*as_slow)++)
        slower += span->duration > duration;
    return slower;
}

static pz_status put_rank(const pz_request *request, const pz_span *call, pz_error *err)
{
    const pz_site_info *site = pz_catalog_site(request->catalog, call->site);
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    g_auto(pz_filter_totals) zone = {0};

    if ((call->flags & PZ_SPAN_INCOMPLETE) ||
        pz_sites_named(request->catalog, site->kind, site->name, sites, NULL) != PZ_OK) {
        PZ_PUT(request->answer, PZ_NULL);
        return PZ_OK;
    }
    pz_scan_filter filter = pz_scan_all(pz_select_all(site->kind));
    filter.selection.progress = request->progress;
    filter.sites = (const uint32_t *)sites->data;
    filter.site_count = sites->len;
    PZ_TRY(pz_filter_totals_query(request->trace, &filter, &zone, err));

    /* The calls in its own bucket of the histogram are taken to be half slower, half faster. */
    uint32_t own = pz_bucket_of(call->duration);
    uint64_t rivals = 0, peers = 0, calls, seen = 0;
    for (uint32_t at = own; (calls = pz_histogram_next(&zone.totals.histogram, &at)); at++) {
        rivals += calls;
        peers += at == own ? calls : 0;
    }
    uint64_t slower = call->duration == zone.totals.max ? 0 : rivals - (peers + 1) / 2;
    bool exact = call->duration == zone.totals.max || peers == 1;
    if (!exact && rivals <= EXACT_RANK_MAX) {
        uint64_t counted = count_slower(request->trace, filter, call->duration, &seen);
        exact = seen == rivals; /* not if retention has dropped some */
        slower = exact ? counted : slower;
    }

    pz_result *rank = pz_result_nest(request->answer);
    PZ_PUT(rank, slower + 1, exact, zone.totals.count, pz_totals_quantile(&zone.totals, 0.5),
           pz_totals_quantile(&zone.totals, 0.99));
    return PZ_OK;
}

static void put_ancestors(const pz_request *request, const pz_span *call)
{
    g_autoptr(GPtrArray) chain = g_ptr_array_new_with_free_func(g_free);

    while (call->parent && chain->len < ANCESTORS_MAX &&
           (call = pz_trace_find_span(request->trace, call->parent)))
        g_ptr_array_add(chain, (void *)call);
    pz_result *rows = pz_result_nest(request->answer);
    for (guint i = chain->len; i-- > 0;)
        pz_call_put(rows, chain->pdata[i]);
}

static pz_status put_children(const pz_request *request, const pz_span *call, pz_error *err)
{
    g_autoptr(GArray) children = g_array_new(false, false, sizeof(pz_child_totals));
    pz_result *rows = pz_result_nest(request->answer);

    PZ_TRY(pz_call_children(request->trace, call, request->progress, children, err));
    for (guint i = 0; i < children->len; i++) {
        const pz_child_totals *child = &g_array_index(children, pz_child_totals, i);
        PZ_PUT(rows, child->site->name, child->site->id, child->count, child->total,
               pz_cell_reference(child->longest_id));
    }
    return PZ_OK;
}

static pz_status put_costs(const pz_request *request, const pz_span *call, pz_error *err)
{
    pz_time_split split;
    pz_reading ipc = {0};
    pz_call_field field;

    if (!pz_call_time_split(request->trace, call, request->progress, &split))
        return pz_fail_cancelled(err);
    bool known = split.unknown < call->duration;
    pz_result *time = pz_result_nest(request->answer);
    PZ_PUT(time, PZ_KNOWN(known, split.running), PZ_KNOWN(known, split.blocked),
           PZ_KNOWN(known, split.preempted), split.suspended, split.unknown);

    if (pz_call_field_of_counter(request->catalog, "ipc", &field, NULL) == PZ_OK)
        ipc = pz_call_field_read(&field, request->catalog, call);
    PZ_PUT(request->answer, PZ_KNOWN(ipc.present, (double)ipc.number));
    return PZ_OK;
}

static void put_holder(pz_result *row, const pz_span *wait)
{
    const pz_catalog *catalog = pz_trace_catalog(row->trace);
    pz_blocker blocker = pz_wait_blocker(catalog, wait);

    if (!blocker.thread) {
        PZ_PUT(row, PZ_NULL);
        return;
    }
    g_autofree pz_span *call = blocker.zone ? pz_trace_find_span(row->trace, blocker.zone) : NULL;
    g_autofree char *thread_name = pz_thread_label(catalog, blocker.thread);
    pz_result *holder = pz_result_nest(row);
    PZ_PUT(holder, blocker.thread, thread_name,
           PZ_KNOWN(blocker.zone_site, pz_catalog_site(catalog, blocker.zone_site)->name));
    if (call)
        pz_call_put(pz_result_nest(holder), call);
    else
        PZ_PUT(holder, PZ_NULL);
}

/* A GPU zone's flow, from the zone that recorded its commands, ends where it starts. */
static void put_submitter(const pz_request *request, uint32_t thread, const pz_span *call)
{
    g_autofree pz_span *submitter = NULL;

    if (pz_catalog_track(request->catalog, thread)->owner == PZ_OWNER_DEVICE) {
        g_autoptr(pz_scan) flows = pz_thread_scan(request->trace, thread, PZ_KIND_FLOW,
                                                  call->start - 1, pz_span_end(call) + 1);
        for (const pz_span *flow; !submitter && (flow = pz_scan_next(flows));) {
            const pz_site_info *site = pz_catalog_site(request->catalog, flow->site);
            if ((int64_t)pz_span_number(flow, site, "to_zone") == call->id)
                submitter = pz_trace_find_span(request->trace,
                                               (int64_t)pz_span_number(flow, site, "from_zone"));
        }
    }
    if (submitter)
        pz_call_put(pz_result_nest(request->answer), submitter);
    else
        PZ_PUT(request->answer, PZ_NULL);
}

static void put_waits(pz_result *rows, const GPtrArray *waits)
{
    for (guint i = 0; i < waits->len; i++) {
        pz_call_put(pz_result_nest(rows), waits->pdata[i]);
        put_holder(rows, waits->pdata[i]);
    }
}

/* Of one that a gap cut short, not even the least duration is known. */
static bool is_known_wait(G_GNUC_UNUSED void *context, const pz_span *wait)
{
    return !(wait->flags & PZ_SPAN_INCOMPLETE) || (wait->flags & PZ_SPAN_UNFINISHED);
}

static pz_status put_lock_waits(const pz_request *request, const pz_span *call, pz_error *err)
{
    g_autoptr(GPtrArray) waits = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) stuck = g_ptr_array_new_with_free_func(g_free);
    uint32_t track;
    pz_scan_filter filter = pz_waits_during(request->catalog, call, &track);

    filter.selection.progress = request->progress;
    PZ_TRY(
        pz_trace_longest(request->trace, &filter, is_known_wait, NULL, LOCK_WAITS_MAX, waits, err));
    bool is_deadlock = pz_stuck_waits(request->trace, call, stuck);
    put_waits(pz_result_nest(request->answer), waits);
    put_waits(pz_result_nest(request->answer), stuck);
    PZ_PUT(request->answer, is_deadlock);
    return PZ_OK;
}

static pz_status find_call(const pz_request *request, const char *text, pz_span **call,
                           pz_error *err)
{
    gint64 id;

    if (!g_ascii_string_to_signed(text, 10, 1, INT64_MAX, &id, NULL))
        return pz_fail(err, PZ_ERR_ARGUMENT, "'%.60s' is not the id of a call", text);
    if (!(*call = pz_trace_find_span(request->trace, id)))
        return pz_fail(err, PZ_ERR_NOT_FOUND, "there is no call %s%s", text,
                       pz_trace_describe(request->trace)->detail_from
                           ? "; retention may have dropped it"
                           : "");
    return PZ_OK;
}

pz_status pz_api_call(pz_request *request, pz_error *err)
{
    g_autofree pz_span *call = NULL;
    pz_result *answer = request->answer;
    pz_value stack;

    PZ_TRY(find_call(request, request->item, &call, err));
    const pz_site_info *site = pz_catalog_site(request->catalog, call->site);
    uint32_t thread = pz_catalog_track(request->catalog, pz_span_track(call->id))->thread;
    g_autofree char *thread_name = thread ? pz_thread_label(request->catalog, thread) : NULL;
    pz_call_put(pz_result_nest(answer), call);
    PZ_PUT(answer, thread_name, !pz_trace_has_detail_of(request->trace, call));
    pz_site_put(pz_result_nest(answer), site);
    put_ancestors(request, call);
    PZ_TRY(put_costs(request, call, err));
    const pz_parameter *taken = pz_span_argument(call, site, "stack", &stack);
    pz_section_put_stack(answer, taken && taken->type == PZ_VALUE_STACK ? (uint32_t)stack.uint : 0);
    put_holder(answer, call);
    put_submitter(request, thread, call);
    PZ_TRY(put_rank(request, call, err));
    PZ_TRY(put_children(request, call, err));
    return put_lock_waits(request, call, err);
}

const pz_row_type pz_critical_path_answer =
    PZ_ROW_TYPE("CriticalPath", {"steps", PZ_CELL_TABLE, 0, "", &pz_path_row});

/* About how many times the thread left or got a processor during the call. */
static uint64_t count_states(const pz_request *request, uint32_t thread, const pz_span *call)
{
    uint32_t track = pz_catalog_thread_track(request->catalog, thread, PZ_KIND_THREAD_STATE);
    pz_selection during = {.tracks = &track, track != 0, call->start, pz_span_end(call)};
    g_autoptr(GArray) boxes = g_array_new(false, false, sizeof(pz_box));
    uint64_t count = 0;

    pz_trace_boxes(request->trace, &during, 16, boxes, NULL);
    for (guint i = 0; i < boxes->len; i++)
        count += g_array_index(boxes, pz_box, i).count;
    return count;
}

pz_status pz_api_critical_path(pz_request *request, pz_error *err)
{
    g_autofree pz_span *call = NULL;
    pz_result *steps = pz_result_nest(request->answer);

    PZ_TRY(find_call(request, pz_request_text(request, "call", ""), &call, err));
    uint32_t thread = pz_call_thread(request->trace, call);
    if (!thread)
        return PZ_OK;
    /* Following it cannot be cancelled, and keeps every step in memory. */
    if (count_states(request, thread, call) > PATH_STATES_MAX) {
        pz_result_lack(steps, PZ_LACK_ROW_LIMIT,
                       "the call is too long for its path to be followed");
        return PZ_OK;
    }
    g_auto(pz_account) account =
        pz_account_make(request->trace, thread, call->start, pz_span_end(call));
    pz_account_put_path(&account, PATH_STEPS_MAX, steps);
    return PZ_OK;
}

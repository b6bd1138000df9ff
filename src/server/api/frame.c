/* SPDX-License-Identifier: MIT */
/* The route for one frame: its zones set against its neighbours', and its thread's waits. */
#include "query/calls/account.h"
#include "query/calls/call.h"
#include "query/calls/frame_zones.h"
#include "query/names.h"
#include "query/waits.h"
#include "server/api/api.h"
#include "store/span.h"

enum {
    NEIGHBOURS = 30, /* on each side */
    NEIGHBOURS_COST = 1000000,
    WAITS_MAX = 20
};

static const pz_row_type zone_row = PZ_ROW_TYPE(
    "ZoneInFrame", {"name", PZ_CELL_TEXT, .title = "zone", .refers = PZ_TO_ZONE_NAME},
    {"calls", PZ_CELL_INT, PZ_IN_COUNT, "calls", .help = "That began in this frame"},
    {"time_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "time", .help = "In this frame, on all threads"},
    {"self_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "self"},
    {"usual_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "usual", .nullable = true,
     .help = "Its median time in the frames around this one"},
    {"extra_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "extra", .nullable = true},
    {"longest_id", PZ_CELL_ID, .refers = PZ_TO_CALL});

static const pz_row_type wait_row = PZ_ROW_TYPE(
    "WaitInFrame", {"object", PZ_CELL_TEXT, .title = "on"}, {"call", PZ_CELL_TEXT, .title = "in"},
    {"time_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "time", .help = "The part that is in this frame"},
    {"waker", PZ_CELL_TEXT, .title = "for thread", .nullable = true, .if_null = ""},
    {"id", PZ_CELL_ID, .refers = PZ_TO_CALL});

const pz_row_type pz_frame_answer = PZ_ROW_TYPE(
    "FrameDetail", {"call", PZ_CELL_RECORD, .of = &pz_call_row}, {"name", PZ_CELL_TEXT},
    {"number", PZ_CELL_INT}, {"duration_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "took"},
    {"budget_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "budget", .nullable = true},
    {"missed", PZ_CELL_BOOL}, {"partial", PZ_CELL_BOOL},
    {"usual_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "usual", .nullable = true},
    {"previous_id", PZ_CELL_ID, .nullable = true}, {"next_id", PZ_CELL_ID, .nullable = true},
    {"zones", PZ_CELL_TABLE, 0, "Zones", &zone_row},
    {"waits", PZ_CELL_TABLE, 0, "Waits", &wait_row,
     .help = "The longest, of the thread that ended the frame"});

static pz_status find_frame(pz_request *request, pz_span **frame, pz_error *err)
{
    const char *name = pz_request_text(request, "name", "frame");
    int64_t id = 0, number = 0;
    PZ_TRY(pz_request_int(request, "call", 1, INT64_MAX, &id, err));
    PZ_TRY(pz_request_int(request, "number", 1, INT64_MAX, &number, err));
    if (!id == !number)
        return pz_fail(err, PZ_ERR_ARGUMENT, "give call=ID, or else number=N and name=SERIES");

    pz_scan_filter filter = pz_scan_all(pz_select_all(PZ_KIND_FRAME));
    filter.selection.progress = request->progress;
    if (id)
        filter.min_id = filter.max_id = id;
    g_autoptr(pz_scan) scan = pz_scan_open(request->trace, &filter);
    for (const pz_span *span; !*frame && (span = pz_scan_next(scan));) {
        const pz_site_info *site = pz_catalog_site(request->catalog, span->site);
        if (id || (pz_span_number(span, site, "number") == (uint64_t)number &&
                   strcmp(site->name, name) == 0))
            *frame = pz_span_copy(span);
    }
    PZ_TRY(pz_scan_status(scan, err));
    return *frame ? PZ_OK : pz_fail(err, PZ_ERR_NOT_FOUND, "there is no such frame");
}

static int by_duration(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Puts the usual duration, and the ids of the frames before and after. */
static pz_status read_neighbours(const pz_request *request, const pz_span *frame,
                                 pz_frame_zones *zones, pz_error *err)
{
    uint32_t track = pz_span_track(frame->id);
    pz_scan_filter filter = pz_scan_all(
        (pz_selection){.tracks = &track, 1, INT64_MIN, INT64_MAX, .progress = request->progress});
    filter.min_id = frame->id - NEIGHBOURS;
    filter.max_id = frame->id + NEIGHBOURS;
    g_autoptr(pz_scan) scan = pz_scan_open(request->trace, &filter);
    g_autoptr(GArray) durations = g_array_new(false, false, sizeof(int64_t));
    int64_t previous = 0, next = 0;

    for (const pz_span *other; (other = pz_scan_next(scan));) {
        previous = other->id == frame->id - 1 ? other->id : previous;
        next = other->id == frame->id + 1 ? other->id : next;
        if (other->id == frame->id || other->flags ||
            !pz_trace_has_detail_of(request->trace, other))
            continue;
        g_array_append_val(durations, other->duration);
        if (pz_frame_zones_add(zones, other, NEIGHBOURS_COST, err) == PZ_ERR_CANCELLED)
            return PZ_ERR_CANCELLED;
    }
    g_array_sort(durations, by_duration);
    PZ_PUT(request->answer,
           PZ_KNOWN(durations->len, g_array_index(durations, int64_t, (durations->len - 1) / 2)),
           pz_cell_reference(previous), pz_cell_reference(next));
    return pz_scan_status(scan, err);
}

static void put_zones(const pz_frame_zones *own, const pz_frame_zones *neighbours, pz_result *rows)
{
    g_autoptr(GPtrArray) zones = pz_frame_zones_list(own);
    bool compares = pz_frame_zones_count(neighbours) > 0;

    for (guint i = 0; i < zones->len; i++) {
        const pz_frame_zone *zone = zones->pdata[i];
        int64_t usual =
            pz_frame_zones_quantile(neighbours, pz_frame_zones_find(neighbours, zone->name), 0.5);
        PZ_PUT(rows, zone->name, zone->sum.calls, zone->sum.time, zone->sum.self,
               PZ_KNOWN(compares, usual), PZ_KNOWN(compares, zone->sum.time - usual),
               zone->sum.longest_id);
    }
}

static void put_waits(const pz_request *request, const pz_span *frame, pz_result *rows)
{
    uint32_t thread = pz_call_thread(request->trace, frame);
    if (!thread)
        return;
    g_autoptr(GPtrArray) waits =
        pz_waits_find(request->trace, thread, frame->start, pz_span_end(frame));

    for (guint i = 0; i < waits->len; i++) {
        const pz_wait *wait = waits->pdata[i];
        g_autofree char *object = pz_wait_object_text(wait);
        g_autofree char *waker =
            wait->waker ? pz_thread_label(request->catalog, wait->waker) : NULL;
        PZ_PUT(rows, object, wait->call,
               pz_span_overlap(frame, &(pz_span){wait->start, wait->duration}), waker, wait->id);
    }
    pz_result_sort(rows, "time_ns");
    rows->rows_cut = pz_result_count(rows) - MIN(pz_result_count(rows), WAITS_MAX);
    g_array_set_size(rows->cells,
                     (guint)((pz_result_count(rows) - rows->rows_cut) * rows->column_count));
}

pz_status pz_api_frame(pz_request *request, pz_error *err)
{
    g_autofree pz_span *frame = NULL;
    PZ_TRY(find_frame(request, &frame, err));
    const pz_site_info *site = pz_catalog_site(request->catalog, frame->site);
    uint32_t process = pz_catalog_track(request->catalog, pz_span_track(frame->id))->process;
    uint64_t budget = pz_span_number(frame, site, "budget_ns");
    bool has_detail = pz_trace_has_detail_of(request->trace, frame);

    pz_call_put(pz_result_nest(request->answer), frame);
    PZ_PUT(request->answer, site->name, pz_span_number(frame, site, "number"), frame->duration,
           PZ_KNOWN(budget, budget), budget && !frame->flags && (uint64_t)frame->duration > budget,
           !has_detail);

    pz_selection zones = pz_select_all(PZ_KIND_ZONE);
    zones.progress = request->progress;
    g_autoptr(pz_frame_zones) own = pz_frame_zones_new(request->trace, &zones, process);
    g_autoptr(pz_frame_zones) neighbours = pz_frame_zones_new(request->trace, &zones, process);
    /* Neighbours that retention has dropped take nothing from this frame's own figures. */
    pz_shortfall shortfall = *pz_trace_shortfall(request->trace);
    PZ_TRY(read_neighbours(request, frame, neighbours, err));
    *pz_trace_shortfall(request->trace) = shortfall;
    if (has_detail)
        PZ_TRY(pz_frame_zones_add(own, frame, UINT64_MAX, err));
    put_zones(own, neighbours, pz_result_nest(request->answer));
    put_waits(request, frame, pz_result_nest(request->answer));
    return PZ_OK;
}

/* SPDX-License-Identifier: MIT */
/* The longest waits. Idle threads wait longest of all, so those inside zones come first. */
#include "query/waits.h"

#include "query/calls/frames.h"
#include "query/names.h"
#include "query/samples/samples.h"
#include "query/sections/sections.h"
#include "store/read/totals.h"
#include "store/read/zone_at.h"

enum {
    ROWS_MAX = 10,
    CANDIDATES_MAX = 1000,
    SHORTEST_NS = 1000 * 1000
};

static const pz_row_type wait_row = PZ_ROW_TYPE(
    "LongWait", {"id", PZ_CELL_ID, .refers = PZ_TO_CALL}, {"start", PZ_CELL_ID, PZ_IN_NS},
    {"duration_ns", PZ_CELL_INT, PZ_IN_NS, "waited"}, {"call", PZ_CELL_TEXT, .title = "in"},
    {"kind", PZ_CELL_TEXT}, {"object", PZ_CELL_TEXT, .title = "on"},
    {"function", PZ_CELL_TEXT, .title = "called by", .nullable = true},
    {"zone", PZ_CELL_TEXT, .title = "zone", .nullable = true, .if_null = "",
     .refers = PZ_TO_ZONE_NAME},
    {"zone_id", PZ_CELL_ID, .nullable = true, .refers = PZ_TO_CALL},
    {"thread_id", PZ_CELL_ID, .refers = PZ_TO_THREAD}, {"thread", PZ_CELL_TEXT, .title = "thread"},
    {"waker_thread_id", PZ_CELL_ID, .nullable = true, .refers = PZ_TO_THREAD},
    {"waker", PZ_CELL_TEXT, .title = "for thread", .nullable = true, .if_null = "",
     .help = "Who ended the wait; for a CPU, who had it"},
    {"inferred", PZ_CELL_BOOL});

static void put_wait(const pz_report *report, pz_result *rows, const pz_span *span,
                     const pz_span *zone)
{
    g_autofree pz_wait *wait = pz_wait_of_span(report->trace, span);
    g_autofree char *object = pz_wait_object_text(wait);
    g_autofree char *thread = pz_thread_label(report->catalog, wait->thread);
    g_autofree char *waker = wait->waker ? pz_thread_label(report->catalog, wait->waker) : NULL;
    const pz_stack_frame *frame =
        pz_stack_own_frame(pz_catalog_stack(report->catalog, wait->stack));

    PZ_PUT(rows, wait->id, wait->start, wait->duration, wait->call, pz_wait_kind_name(wait->kind),
           wait->object);
    pz_result_label(rows, "%s", object);
    PZ_PUT(rows, frame ? pz_frame_function(frame) : NULL,
           zone ? pz_catalog_site(report->catalog, zone->site)->name : NULL,
           pz_cell_reference(zone ? zone->id : 0), wait->thread, thread,
           pz_cell_reference(wait->waker), waker);
    if (waker && wait->inferred)
        pz_result_label(rows, "%s (inferred)", waker);
    PZ_PUT(rows, wait->inferred);
}

static void put_waits(const pz_report *report, pz_result *rows, const GPtrArray *spans,
                      bool in_zones)
{
    for (guint i = 0; i < spans->len && pz_result_count(rows) < ROWS_MAX; i++) {
        const pz_span *span = spans->pdata[i];
        uint32_t thread = pz_catalog_track(report->catalog, pz_span_track(span->id))->thread;
        g_autofree pz_span *zone =
            pz_trace_find_span(report->trace, pz_zone_at(report->trace, thread, span->start));
        bool is_chosen = zone && pz_report_shows_zone(
                                     report, pz_catalog_site(report->catalog, zone->site)->name);
        if (is_chosen || !in_zones)
            put_wait(report, rows, span, zone);
    }
}

static pz_status query(const pz_report *report, pz_result *out, pz_error *err)
{
    g_autoptr(GArray) tracks = pz_section_tracks(report->trace, &report->selection, PZ_KIND_WAIT);
    g_autoptr(GPtrArray) spans = g_ptr_array_new_with_free_func(g_free);
    pz_scan_filter filter = pz_scan_all(pz_section_on(&report->selection, tracks));
    filter.min_duration = SHORTEST_NS;
    PZ_TRY(pz_trace_longest(report->trace, &filter, NULL, NULL, CANDIDATES_MAX, spans, err));

    pz_result *rows = pz_result_nest(out);
    put_waits(report, rows, spans, true);
    if (pz_result_count(rows) == 0 && !(report->zone_patterns && report->zone_patterns->len))
        put_waits(report, rows, spans, false);
    return PZ_OK;
}

const pz_section pz_waits_section = {
    PZ_ROW_TYPE("WaitsSection", {"waits", PZ_CELL_TABLE, 0, "Longest waits", &wait_row}), query};

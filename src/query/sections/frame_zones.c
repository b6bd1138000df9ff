/* SPDX-License-Identifier: MIT */
/* Each zone's time per frame, for each series. Of a large trace, runs of frames stand for all. */
#include "query/calls/frame_zones.h"

#include "base/units.h"
#include "query/lacks.h"
#include "query/sections/sections.h"

enum {
    COST_MAX = 2000000, /* zones read, for all series together */
    FRAME_COST = 100,
    SERIES_MAX = 16,
    RUNS = 16
};

static const pz_row_type zone_row = PZ_ROW_TYPE(
    "ZonePerFrame", {"name", PZ_CELL_TEXT, .title = "zone", .refers = PZ_TO_ZONE_NAME},
    {"series", PZ_CELL_TEXT, .title = "series"}, PZ_PROCESS_COLUMN, {"frames", PZ_CELL_INT},
    {"calls", PZ_CELL_REAL, PZ_IN_COUNT, "calls", .help = "The mean in a frame"},
    {"mean_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "mean"},
    {"self_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "self", .help = "The mean, without its children"},
    {"p50_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "p50"},
    {"p99_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "p99"},
    {"max_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "max"},
    {"max_frame", PZ_CELL_INT, .title = "in frame"},
    {"max_frame_id", PZ_CELL_ID, .refers = PZ_TO_CALL});

static void put_zones(const pz_report *report, const pz_track_info *series,
                      const pz_frame_zones *table, pz_result *rows)
{
    g_autoptr(GPtrArray) zones = pz_frame_zones_list(table);
    int64_t frames = (int64_t)pz_frame_zones_count(table);

    for (guint i = 0; i < zones->len; i++) {
        const pz_frame_zone *zone = zones->pdata[i];
        if (!pz_report_shows_zone(report, zone->name))
            continue;
        PZ_PUT(rows, zone->name);
        pz_section_put_name(rows, series->name, series->process);
        PZ_PUT(rows, pz_cell_reference(series->process), frames,
               (double)zone->sum.calls / (double)frames, zone->sum.time / frames,
               zone->sum.self / frames);
        PZ_PUT(rows, pz_frame_zones_quantile(table, zone, 0.5),
               pz_frame_zones_quantile(table, zone, 0.99), zone->times.max, zone->worst_number,
               zone->worst_frame);
    }
}

/*
 * The series is cut into equal parts. Each is read from its start until its share of the cost is
 * spent, and what one does not spend goes to the next.
 */
static pz_status read_series(const pz_report *report, const uint32_t *track, uint64_t most,
                             pz_frame_zones *table, uint64_t *count, pz_error *err)
{
    pz_scan_filter filter = pz_scan_all(pz_section_on_track(&report->selection, track));
    g_auto(pz_site_totals) totals = {0};
    PZ_TRY(pz_trace_totals(report->trace, &filter.selection, &totals, NULL, err));
    for (uint32_t i = 0; i < totals.count; i++)
        *count += totals.rows[i].count;

    filter.complete_only = true;
    g_autoptr(pz_scan) scan = pz_scan_open(report->trace, &filter);
    uint64_t passed = 0;
    for (const pz_span *frame; (frame = pz_scan_next(scan)); passed++) {
        uint64_t run = MIN(passed * RUNS / MAX(*count, 1), RUNS - 1);
        uint64_t cost = pz_frame_zones_cost(table) + FRAME_COST * pz_frame_zones_count(table);
        if (cost >= most / RUNS * (run + 1) || !pz_trace_has_detail_of(report->trace, frame))
            continue;
        pz_status status = pz_frame_zones_add(table, frame, 2 * most, err);
        if (status != PZ_OK)
            return status == PZ_ERR_LIMIT ? PZ_OK : status;
    }
    return pz_scan_status(scan, err);
}

static void note_sample(const pz_report *report, const pz_track_info *series, uint64_t read,
                        uint64_t count, pz_result *rows)
{
    bool is_unfair = pz_trace_lacks_detail(report->trace, &report->selection);
    pz_result_lack(rows, PZ_LACK_SAMPLED, "time per frame is of %s of the %s frames of '%s'%s",
                   pz_format_count(read).text, pz_format_count(count).text, series->name,
                   is_unfair ? ", whose detail was kept and which may be slower than the rest"
                             : "");
}

static pz_status query(const pz_report *report, pz_result *out, pz_error *err)
{
    g_autoptr(GArray) tracks = pz_section_tracks(report->trace, &report->selection, PZ_KIND_FRAME);
    guint shown = MIN(tracks->len, SERIES_MAX);
    pz_result *rows = pz_result_nest(out);

    for (guint i = 0; i < shown; i++) {
        const uint32_t *track = &g_array_index(tracks, uint32_t, i);
        const pz_track_info *series = pz_catalog_track(report->catalog, *track);
        g_autoptr(pz_frame_zones) table =
            pz_frame_zones_new(report->trace, &report->selection, series->process);
        uint64_t count = 0;
        PZ_TRY(read_series(report, track, COST_MAX / shown, table, &count, err));
        put_zones(report, series, table, rows);
        if (pz_frame_zones_count(table) < count)
            note_sample(report, series, pz_frame_zones_count(table), count, rows);
    }
    if (shown < tracks->len)
        pz_result_lack(rows, PZ_LACK_ROW_LIMIT, "time per frame is given for the first %d series",
                       SERIES_MAX);
    return PZ_OK;
}

const pz_section pz_frame_zones_section = {
    PZ_ROW_TYPE("FrameZonesSection",
                {"frame_zones", PZ_CELL_TABLE, 0, "Time per frame", &zone_row}),
    query};

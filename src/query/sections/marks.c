/* SPDX-License-Identifier: MIT */
/* Frames, async spans and messages: a row for each name, with one span to look at. */
#include <stdlib.h>

#include "base/units.h"
#include "query/names.h"
#include "query/sections/sections.h"
#include "store/made_names.h"
#include "store/properties.h"
#include "store/span.h"

enum {
    EXAMPLES_MAX = 200 /* each costs a search */
};

/* A scan goes track by track, so the first message is the earliest of each track's first. */
static void find_first(pz_trace *trace, pz_scan_filter filter, GPtrArray *found)
{
    const pz_selection all = filter.selection;
    for (size_t i = 0; i < all.track_count; i++) {
        filter.selection = pz_section_on_track(&all, &all.tracks[i]);
        g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
        const pz_span *span = pz_scan_next(scan);
        if (span) {
            filter.start_to = span->start;
            g_ptr_array_set_size(found, 0);
            g_ptr_array_add(found, pz_span_copy(span));
        }
    }
}

/* Adds the slowest span of that name to `found`, or the first message. */
static pz_status find_example(pz_trace *trace, const pz_selection *selection,
                              const pz_site_info *named, GPtrArray *found, pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    if (pz_sites_named(catalog, named->kind, named->name, sites, NULL) != PZ_OK)
        return PZ_OK;
    pz_scan_filter filter = pz_scan_all(*selection);
    filter.sites = (const void *)sites->data;
    filter.site_count = sites->len;
    if (named->kind != PZ_KIND_MESSAGE)
        return pz_trace_slowest(trace, &filter, NULL, NULL, 1, found, err);
    find_first(trace, filter, found);
    return PZ_OK;
}

static void put_example(pz_result *rows, const pz_span *span)
{
    if (!span) {
        PZ_PUT(rows, PZ_NULL);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    pz_span_text(span, pz_catalog_site(pz_trace_catalog(rows->trace), span->site), text);
    PZ_PUT(pz_result_nest(rows), span->id, span->start, pz_cell_bytes(text->str, text->len));
}

static int compare_counts(const void *left, const void *right)
{
    const pz_stats_row *a = left, *b = right;
    if (a->totals.count != b->totals.count)
        return a->totals.count < b->totals.count ? 1 : -1;
    return a->site->id < b->site->id ? -1 : 1;
}

/* Frames with ends of their own may have time between them, and the totals do not know how much. */
static pz_cell frame_rate(const pz_report *report, const GArray *tracks, const pz_stats_row *series)
{
    const pz_totals *totals = &series->totals;
    double elapsed = 0;
    for (guint i = 0; i < tracks->len; i++) {
        uint32_t track = g_array_index(tracks, uint32_t, i);
        pz_track_extent extent = pz_trace_track_extent(report->trace, track);
        if (strcmp(pz_catalog_track(report->catalog, track)->name, series->site->name) == 0)
            elapsed += (double)MAX(MIN(extent.end, report->selection.to) -
                                       MAX(extent.start, report->selection.from),
                                   0);
    }
    if (totals->incomplete && elapsed - (double)totals->total > elapsed / 100)
        return PZ_NULL;
    return PZ_KNOWN(totals->total,
                    1e9 * (double)totals->count / MAX(elapsed, (double)totals->total));
}

/* Frames that missed their budget have a site of their own. */
static void put_budget(pz_result *rows, const pz_stats_row *series, const pz_site_totals *by_site)
{
    const pz_catalog *catalog = pz_trace_catalog(rows->trace);
    const char *text =
        pz_catalog_property_of(catalog, PZ_PROPERTY_FRAME_BUDGET, series->site->name);
    uint64_t budget = g_ascii_strtoull(text, NULL, 10), misses = 0;
    for (uint32_t i = 0; i < by_site->count; i++) {
        const pz_site_info *site = pz_catalog_site(catalog, by_site->rows[i].site);
        if (strcmp(site->group, PZ_FRAME_GROUP_MISSED) == 0 &&
            strcmp(site->name, series->site->name) == 0)
            misses += by_site->rows[i].count;
    }
    PZ_PUT(rows, PZ_KNOWN(budget, budget));
    PZ_PUT(rows, PZ_KNOWN(*text, misses))->tone = misses ? PZ_TONE_BAD : PZ_TONE_PLAIN;
    if (misses)
        pz_result_label(rows, "%s (%.3g%%)", pz_format_count(misses).text,
                        100.0 * (double)misses / (double)series->totals.count);
}

static pz_status put_marks(const pz_report *report, pz_kind kind, pz_result *rows, pz_error *err)
{
    g_autoptr(GArray) tracks = pz_section_tracks(report->trace, &report->selection, kind);
    pz_selection selection = pz_section_on(&report->selection, tracks);
    g_auto(pz_stats) stats = {0};
    PZ_TRY(pz_stats_query(report->trace, &selection, false, &stats, err));
    g_auto(pz_site_totals) by_site = {0};
    if (kind == PZ_KIND_FRAME)
        PZ_TRY(pz_trace_totals(report->trace, &selection, &by_site, NULL, err));
    if (kind == PZ_KIND_MESSAGE)
        qsort(stats.rows, stats.count, sizeof *stats.rows, compare_counts);

    for (size_t i = 0; i < stats.count; i++) {
        const pz_site_info *site = stats.rows[i].site;
        const pz_totals *totals = &stats.rows[i].totals;
        g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
        if (i < (report->limit ? report->limit : EXAMPLES_MAX))
            PZ_TRY(find_example(report->trace, &selection, site, found, err));
        if (kind == PZ_KIND_MESSAGE)
            PZ_PUT(rows, site->name, site->file, site->line, totals->count);
        else
            pz_stats_put(rows, &stats.rows[i], false);
        if (kind == PZ_KIND_FRAME) {
            PZ_PUT(rows, frame_rate(report, tracks, &stats.rows[i]));
            put_budget(rows, &stats.rows[i], &by_site);
        }
        put_example(rows, found->len ? found->pdata[0] : NULL);
    }
    return PZ_OK;
}

static const pz_row_type slowest =
    PZ_ROW_TYPE("SlowestSpan", {"id", PZ_CELL_ID, .refers = PZ_TO_CALL},
                {"start", PZ_CELL_ID, PZ_IN_TRACE_UNIT, "slowest at"},
                {"text", PZ_CELL_TEXT, .title = "slowest"});

static const pz_row_type frame_row = PZ_ROW_TYPE(
    "FrameSeries", PZ_STATS_COLUMNS(PZ_TO_NOTHING, "series", "frames", NULL, NULL, NULL),
    {NULL, PZ_CELL_REAL, PZ_IN_COUNT, "per second", .nullable = true},
    {"budget_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "budget", .nullable = true, .if_null = ""},
    {"misses", PZ_CELL_INT, PZ_IN_COUNT, "missed", .nullable = true, .if_null = ""},
    {"slowest", PZ_CELL_RECORD, 0, "", &slowest, .nullable = true});

static pz_status query_frames(const pz_report *report, pz_result *out, pz_error *err)
{
    return put_marks(report, PZ_KIND_FRAME, pz_result_nest(out), err);
}

const pz_section pz_frames_section = {
    PZ_ROW_TYPE("FramesSection", {"frames", PZ_CELL_TABLE, 0, "Frames", &frame_row}), query_frames};

static const pz_row_type async_row = PZ_ROW_TYPE(
    "AsyncSpans", PZ_STATS_COLUMNS(PZ_TO_NOTHING, "span", "count", "incomplete", NULL, NULL),
    {"slowest", PZ_CELL_RECORD, 0, "", &slowest, .nullable = true});

static pz_status query_async(const pz_report *report, pz_result *out, pz_error *err)
{
    return put_marks(report, PZ_KIND_ASYNC, pz_result_nest(out), err);
}

const pz_section pz_async_section = {
    PZ_ROW_TYPE("AsyncSection", {"async_spans", PZ_CELL_TABLE, 0, "Async spans", &async_row}),
    query_async};

static const pz_row_type first = PZ_ROW_TYPE(
    "FirstMessage", {"id", PZ_CELL_ID, .refers = PZ_TO_CALL},
    {"start", PZ_CELL_ID, PZ_IN_TRACE_UNIT, "first at"}, {"text", PZ_CELL_TEXT, .title = "first"});

static const pz_row_type message_row =
    PZ_ROW_TYPE("MessageFormat", {"name", PZ_CELL_TEXT, .title = "format"},
                {"file", PZ_CELL_TEXT, .refers = PZ_TO_FILE}, {"line", PZ_CELL_INT},
                {"count", PZ_CELL_INT, PZ_IN_COUNT, "count"},
                {"first", PZ_CELL_RECORD, 0, "", &first, .nullable = true});

static pz_status query_messages(const pz_report *report, pz_result *out, pz_error *err)
{
    return put_marks(report, PZ_KIND_MESSAGE, pz_result_nest(out), err);
}

const pz_section pz_messages_section = {
    PZ_ROW_TYPE("MessagesSection", {"messages", PZ_CELL_TABLE, 0, "Messages", &message_row}),
    query_messages};

/* SPDX-License-Identifier: MIT */
/* Statistics and examples for frames, async spans and messages. */
#include "query/sections/marks.h"

#include <stdlib.h>

#include "query/names.h"
#include "store/span.h"

enum {
    JSON_EXAMPLES_MAX = 200 /* each costs a search */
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

static pz_status find_example(pz_trace *trace, const pz_selection *selection,
                              const pz_site_info *named, pz_mark_example *example, pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    if (pz_sites_named(catalog, named->kind, named->name, sites, NULL) != PZ_OK)
        return PZ_OK;
    pz_scan_filter filter = pz_scan_all(*selection);
    filter.sites = (const void *)sites->data;
    filter.site_count = sites->len;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    if (named->kind == PZ_KIND_MESSAGE)
        find_first(trace, filter, found);
    else
        PZ_TRY(pz_trace_slowest(trace, &filter, NULL, NULL, 1, found, err));
    if (found->len > 0) {
        const pz_span *span = found->pdata[0];
        GString *text = g_string_new(NULL);
        pz_span_text(span, pz_catalog_site(catalog, span->site), text);
        *example = (pz_mark_example){span->id, span->start, g_string_free(text, false)};
    }
    return PZ_OK;
}

static int compare_counts(const void *left, const void *right)
{
    const pz_stats_row *a = left, *b = right;
    if (a->totals.count != b->totals.count)
        return a->totals.count < b->totals.count ? 1 : -1;
    return a->site->id < b->site->id ? -1 : 1;
}

pz_status pz_marks_query(pz_trace *trace, const pz_selection *zones, pz_kind kind,
                         size_t example_count, pz_marks *out, pz_error *err)
{
    g_autoptr(GArray) tracks = pz_section_tracks(trace, zones, kind);
    pz_selection selection = pz_section_on(zones, tracks);
    *out = (pz_marks){0};
    PZ_TRY(pz_stats_query(trace, &selection, false, &out->stats, err));
    if (kind == PZ_KIND_MESSAGE && out->stats.count > 1)
        qsort(out->stats.rows, out->stats.count, sizeof *out->stats.rows, compare_counts);
    out->examples = g_new0(pz_mark_example, out->stats.count);
    for (size_t i = 0; i < MIN(out->stats.count, example_count); i++)
        PZ_TRY(find_example(trace, &selection, out->stats.rows[i].site, &out->examples[i], err));
    return PZ_OK;
}

void pz_marks_clear(pz_marks *marks)
{
    for (size_t i = 0; marks->examples && i < marks->stats.count; i++)
        g_free(marks->examples[i].text);
    g_clear_pointer(&marks->examples, g_free);
    pz_stats_clear(&marks->stats);
}

static void write_example(pz_json *json, const char *key, const pz_mark_example *example)
{
    if (!example->text) {
        pz_json_null(json, key);
        return;
    }
    pz_json_object(json, key);
    pz_json_id(json, "id", example->id);
    pz_json_id(json, "start", example->start);
    pz_json_text(json, "text", example->text);
    pz_json_end_object(json);
}

static pz_status write_marks(pz_json *json, const char *key, pz_trace *trace,
                             const pz_selection *zones, pz_kind kind, pz_error *err)
{
    g_auto(pz_marks) marks = {0};
    PZ_TRY(pz_marks_query(trace, zones, kind, JSON_EXAMPLES_MAX, &marks, err));
    pz_json_array(json, key);
    for (size_t i = 0; i < marks.stats.count; i++) {
        const pz_stats_row *row = &marks.stats.rows[i];
        pz_json_object(json, NULL);
        if (kind == PZ_KIND_MESSAGE) {
            pz_json_text(json, "name", row->site->name);
            pz_json_text(json, "file", row->site->file);
            pz_json_uint(json, "line", row->site->line);
            pz_json_uint(json, "count", row->totals.count);
        } else {
            pz_stats_row_json(json, trace, row);
        }
        write_example(json, kind == PZ_KIND_MESSAGE ? "first" : "slowest", &marks.examples[i]);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    return PZ_OK;
}

pz_status pz_messages_json(pz_json *json, pz_trace *trace, const pz_selection *zones, pz_error *err)
{
    return write_marks(json, "messages", trace, zones, PZ_KIND_MESSAGE, err);
}

pz_status pz_frames_json(pz_json *json, pz_trace *trace, const pz_selection *zones, pz_error *err)
{
    return write_marks(json, "frames", trace, zones, PZ_KIND_FRAME, err);
}

pz_status pz_async_json(pz_json *json, pz_trace *trace, const pz_selection *zones, pz_error *err)
{
    return write_marks(json, "async_spans", trace, zones, PZ_KIND_ASYNC, err);
}

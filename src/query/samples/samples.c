/* SPDX-License-Identifier: MIT */
/* Reads samples from their tracks, where they may lie a little out of order. */
#include "query/samples/samples.h"

#include <string.h>

#include "store/properties.h"
#include "store/read/fiber_runs.h"
#include "store/read/scan.h"
#include "store/span.h"

static pz_sample_mode mode_of(const pz_site_info *site)
{
    pz_sample_mode mode = PZ_SAMPLE_USER;
    while (mode < PZ_SAMPLE_KERNEL && strcmp(site->name, pz_sample_mode_name(mode)) != 0)
        mode++;
    return mode;
}

const char *pz_samples_unit(const pz_catalog *catalog)
{
    return pz_catalog_property(catalog, PZ_PROPERTY_SAMPLE_UNIT);
}

/* With a `fiber`, the samples are given as its own. */
static pz_status visit_threads(pz_trace *trace, pz_selection selection, uint32_t fiber,
                               pz_sample_visitor *visit, void *context, pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    g_autoptr(GArray) tracks = g_array_new(false, false, sizeof(uint32_t));
    for (size_t i = 0; selection.tracks && i < selection.track_count; i++) {
        uint32_t thread = pz_catalog_track(catalog, selection.tracks[i])->thread;
        uint32_t track = pz_catalog_thread_track(catalog, thread, PZ_KIND_SAMPLE);
        if (track)
            g_array_append_val(tracks, track);
    }
    for (uint32_t id = 1; !selection.tracks && id <= pz_catalog_track_count(catalog); id++)
        if (pz_catalog_track(catalog, id)->kind == PZ_KIND_SAMPLE)
            g_array_append_val(tracks, id);
    if (tracks->len == 0)
        return PZ_OK;
    selection.kind = PZ_KIND_SAMPLE;
    selection.tracks = (const void *)tracks->data;
    selection.track_count = tracks->len;
    /* What retention keeps of dropped spans is no fair share of them. */
    pz_trace_keep_to_detail(trace, &selection);

    pz_scan_filter filter = pz_scan_all(selection);
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    for (const pz_span *span; (span = pz_scan_next(scan));) {
        const pz_site_info *site = pz_catalog_site(catalog, span->site);
        pz_sample sample = {span->start, (int64_t)pz_span_number(span, site, "weight_ns"),
                            fiber ? fiber
                                  : pz_catalog_track(catalog, pz_span_track(span->id))->thread,
                            (uint32_t)pz_span_number(span, site, "stack"), mode_of(site)};
        int64_t count = (int64_t)pz_span_number(span, site, "count");
        sample.count = MAX(count, 1);
        sample.amount =
            sample.weight ? sample.weight : (int64_t)pz_span_number(span, site, "weight");
        visit(context, &sample);
    }
    return pz_scan_status(scan, err);
}

static bool is_selected(const pz_selection *selection, uint32_t thread)
{
    for (size_t i = 0; i < selection->track_count; i++)
        if (selection->tracks[i] == thread)
            return true;
    return false;
}

/* A fiber's samples are those of the threads that ran it, while they did. */
pz_status pz_samples_each(pz_trace *trace, pz_selection selection, pz_sample_visitor *visit,
                          void *context, pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    PZ_TRY(visit_threads(trace, selection, 0, visit, context, err));
    for (size_t i = 0; selection.tracks && i < selection.track_count; i++) {
        uint32_t fiber = pz_catalog_track(catalog, selection.tracks[i])->thread;
        if (!pz_is_fiber(catalog, fiber))
            continue;
        g_autoptr(GArray) runs = pz_thread_runs(trace, fiber, selection.from, selection.to);
        for (guint k = 0; k < runs->len; k++) {
            const pz_thread_run *run = &g_array_index(runs, pz_thread_run, k);
            if (!is_selected(&selection, run->thread))
                PZ_TRY(visit_threads(
                    trace, (pz_selection){PZ_KIND_SAMPLE, &run->thread, 1, run->from, run->to},
                    fiber, visit, context, err));
        }
    }
    return PZ_OK;
}

static void append(void *samples, const pz_sample *sample)
{
    g_array_append_vals(samples, sample, 1);
}

static int compare_times(gconstpointer left, gconstpointer right)
{
    const pz_sample *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

pz_status pz_samples_of_thread(pz_trace *trace, uint32_t thread, int64_t from, int64_t to,
                               pz_sample_visitor *visit, void *context, pz_error *err)
{
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(pz_sample));
    PZ_TRY(pz_samples_each(trace, (pz_selection){PZ_KIND_SAMPLE, &thread, 1, from, to}, append,
                           samples, err));
    g_array_sort(samples, compare_times);
    for (guint i = 0; i < samples->len; i++)
        visit(context, &g_array_index(samples, pz_sample, i));
    return PZ_OK;
}

const char *pz_frame_function(const pz_stack_frame *frame)
{
    if (*frame->function)
        return frame->function;
    if (!*frame->module)
        return "[unknown]";

    g_autofree char *file = g_path_get_basename(frame->module);
    g_autofree char *name = g_strdup_printf(*file == '[' ? "%s" : "[%s]", file);
    return g_intern_string(name);
}

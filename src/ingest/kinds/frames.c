/* SPDX-License-Identifier: MIT */
/* A series has at most one frame open. A mark ends that frame and begins the next. */
#include "ingest/kinds/frames.h"

#include <inttypes.h>

#include "ingest/kinds/series.h"
#include "store/properties.h"

/* The budget is the kind's last argument, and is no part of a frame's text. */
const pz_site_info *pz_frames_site(pz_stream *stream, const char *name, bool has_budget,
                                   bool has_missed)
{
    pz_site_info site =
        pz_kind_site(pz_catalog_kind(pz_stream_catalog(stream), PZ_KIND_FRAME), name);
    site.group = has_missed ? PZ_FRAME_GROUP_MISSED : "";
    site.format = has_budget ? "number=%llu" : "";
    site.parameter_count -= !has_budget;
    return pz_ingest_define_site(stream->parts.ingest, &site);
}

static void note_budget(pz_stream *stream, pz_series *series, const char *name, uint64_t budget_ns)
{
    pz_ingest *ingest = stream->parts.ingest;
    bool is_same = budget_ns == series->budget_ns;
    series->budget_ns = budget_ns;
    if (is_same || !pz_ingest_has_room(ingest))
        return;
    g_autofree char *key = g_strconcat(PZ_PROPERTY_FRAME_BUDGET, name, NULL);
    g_autofree char *value = g_strdup_printf("%" PRIu64, budget_ns);
    ingest->facts->defined_bytes += strlen(key) + strlen(value);
    pz_writer_set_property(ingest->writer, key, value);
}

static void end_frame(pz_stream *stream, pz_series *series, const pz_site_info *site, int64_t time,
                      uint16_t flags)
{
    if (series->budget_ns)
        site = pz_frames_site(stream, site->name, true,
                              !flags && (uint64_t)(time - series->last_mark) > series->budget_ns);
    const pz_value values[] = {
        {.uint = series->frame_marks}, {.uint = series->frame_thread}, {.uint = series->budget_ns}};
    pz_track_add(pz_writer_track(pz_stream_writer(stream), series->track), site, series->last_mark,
                 time, 0, flags, values, NULL);
}

/* Whether the event is the open frame's own end. */
static uint16_t doubt_of(const pz_stream *stream, const pz_series *series,
                         const pz_merged_event *event)
{
    if (event->op == PZ_OP_FRAME_BEGIN)
        return PZ_SPAN_INCOMPLETE;
    if (event->subject == 0)
        return pz_merge_doubt(stream, series->last_mark);
    uint64_t ended = event->subject - (event->op == PZ_OP_FRAME);
    return ended == series->frame_marks ? 0 : PZ_SPAN_INCOMPLETE;
}

void pz_frames_apply(pz_stream *stream, const pz_merged_event *event)
{
    const pz_site_info *site = pz_catalog_site(pz_stream_catalog(stream), event->site);
    pz_series *series = pz_series_edit(stream, site);
    int64_t time = MAX(event->time, series->last_mark);

    note_budget(stream, series, site->name, event->bytes);
    series->frame_thread = event->thread_track;
    if (series->frame_marks > 0 && series->last_op != PZ_OP_FRAME_END)
        end_frame(stream, series, site, time, doubt_of(stream, series, event));
    if (event->op != PZ_OP_FRAME_END)
        series->frame_marks = event->subject ? event->subject : series->frame_marks + 1;
    series->last_mark = time;
    series->last_op = event->op;
    series->frame_site = site->id;
}

void pz_frames_finish(pz_stream *stream)
{
    g_autoptr(GPtrArray) all = pz_saved_map_list(pz_stream_map_of(stream, PZ_MAP_SERIES));
    for (guint i = 0; i < all->len; i++) {
        pz_series *series = all->pdata[i];
        if (series->last_op == PZ_OP_FRAME_BEGIN)
            end_frame(stream, series,
                      pz_catalog_site(pz_stream_catalog(stream), series->frame_site),
                      MAX(stream->latest, series->last_mark), PZ_SPAN_INCOMPLETE);
    }
}

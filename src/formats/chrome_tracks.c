/* SPDX-License-Identifier: MIT */
/* Writes sorted spans to the trace: finds each one a track on which it nests. */
#include "formats/chrome_import.h"

enum {
    LANES_MAX = 256,
    COMMIT_STEP = 1 << 18
};

typedef struct open_zone {
    int64_t end;
    uint32_t level;
    uint16_t flags;
    pz_counts *counts;
} open_zone;

/* A thread's zones, or those of them that overlap the ones in the lanes before. */
typedef struct lane {
    pz_track *track;
    GArray *open;
} lane;

typedef struct track_writer {
    pz_chrome_importer *importer;
    pz_writer *writer;

    /* For the group being written. */
    lane lanes[LANES_MAX];
    uint32_t lane_count;
    GHashTable *tracks; /* of the other kinds, by name */
    int64_t row_ends[LANES_MAX];
} track_writer;

static uint32_t process_id(track_writer *w, pz_chrome_owner *process)
{
    if (!process->id)
        process->id = pz_writer_define_process(
            w->writer, &(pz_process_info){.pid = process->number, .name = process->name});
    return process->id;
}

static uint32_t define_thread(track_writer *w, pz_chrome_owner *thread, const char *name)
{
    return pz_writer_define_track(w->writer,
                                  &(pz_track_info){.kind = PZ_KIND_ZONE,
                                                   .process = process_id(w, thread->process),
                                                   .tid = thread->number,
                                                   .name = name,
                                                   .group = thread->group});
}

static uint32_t thread_id(track_writer *w, pz_chrome_owner *thread)
{
    if (!thread->id)
        thread->id = define_thread(w, thread, thread->name);
    return thread->id;
}

static open_zone *innermost(const lane *l)
{
    return l->open->len ? &g_array_index(l->open, open_zone, l->open->len - 1) : NULL;
}

static void end_innermost(lane *l)
{
    open_zone *zone = innermost(l);
    pz_track_end(l->track, zone->end, zone->flags, zone->counts);
    g_free(zone->counts);
    g_array_set_size(l->open, l->open->len - 1);
}

/* Ends the zones that are over, and says whether `zone` lies inside what is still open. */
static bool make_way(lane *l, int64_t start, open_zone *zone)
{
    open_zone *top;
    while ((top = innermost(l)) && top->end <= start) {
        if (top->end == zone->end && top->level && top->level < zone->level)
            break; /* it lasts no time, and is known to be inside */
        end_innermost(l);
    }
    /* Rounding may carry a child a nanosecond past its parent; an unknown end may be anywhere. */
    if (top && (zone->end - 1 == top->end || zone->flags & PZ_SPAN_UNFINISHED))
        zone->end = MIN(zone->end, top->end);
    return !top || zone->end <= top->end;
}

static bool add_zone(track_writer *w, pz_chrome_owner *thread, const pz_site_info *site,
                     int64_t start, open_zone zone, const pz_chrome_data *data)
{
    for (uint32_t index = 0; index < LANES_MAX; index++) {
        lane *l = &w->lanes[index];
        if (index == w->lane_count) {
            g_autofree char *name =
                g_strdup_printf("%s%s(overlap %u)", thread->name ? thread->name : "",
                                thread->name ? " " : "", index);
            uint32_t id = index ? define_thread(w, thread, name) : thread_id(w, thread);
            *l = (lane){pz_writer_track(w->writer, id), g_array_new(false, false, sizeof zone)};
            w->lane_count++;
        }
        if (!make_way(l, start, &zone))
            continue;
        if (data->counts.measured)
            zone.counts = g_memdup2(&data->counts, sizeof data->counts);
        pz_track_begin(l->track, site, start, data->values);
        g_array_append_val(l->open, zone);
        w->importer->overlapping += index > 0;
        return true;
    }
    return false;
}

static pz_track *track_for(track_writer *w, pz_chrome_owner *thread, const pz_site_info *site)
{
    const char *name = site->kind == PZ_KIND_PLOT ? site->name : "";
    pz_track *track = g_hash_table_lookup(w->tracks, name);
    if (!track) {
        pz_track_info info = {
            .kind = site->kind, .process = process_id(w, thread->process), .name = name};
        if (site->kind == PZ_KIND_MESSAGE) {
            info.thread = thread_id(w, thread);
            info.tid = thread->number;
        }
        track = pz_writer_track(w->writer, pz_writer_define_track(w->writer, &info));
        g_hash_table_insert(w->tracks, (void *)name, track);
    }
    return track;
}

static void write_span(track_writer *w, const pz_sort_record *record)
{
    pz_chrome_importer *importer = w->importer;
    pz_chrome_item item = pz_chrome_item_of(record->bytes, record->size);
    pz_chrome_owner *thread = importer->owners->pdata[item.record.thread];
    int64_t start = record->key.first - importer->origin;
    int64_t end = MIN(item.record.end, importer->end) - importer->origin;
    pz_chrome_data data;
    const pz_site_info *site = pz_chrome_decode(importer, &item, &data);
    importer->unfinished += item.record.flags != 0;

    if (!site->id) {
        pz_writer_add_lost(w->writer, 1);
    } else if (site->kind == PZ_KIND_ZONE) {
        if (!add_zone(w, thread, site, start, (open_zone){end, item.record.level, data.flags},
                      &data))
            importer->crowded++;
    } else {
        uint16_t row = 0;
        while (row < LANES_MAX - 1 && w->row_ends[row] > start)
            row++;
        w->row_ends[row] = MAX(w->row_ends[row], end);
        pz_track_add(track_for(w, thread, site), site, start, end, row, data.flags, data.values,
                     &data.counts);
    }
}

static void end_group(track_writer *w)
{
    for (; w->lane_count; w->lane_count--) {
        lane *l = &w->lanes[w->lane_count - 1];
        while (l->open->len)
            end_innermost(l);
        pz_track_close(l->track, l->track->last_time);
        g_array_unref(l->open);
    }
    g_hash_table_remove_all(w->tracks);
    memset(w->row_ends, 0, sizeof w->row_ends);
}

pz_status pz_chrome_write_tracks(pz_chrome_importer *importer, const pz_progress *progress,
                                 pz_error *err)
{
    g_autoptr(GHashTable) tracks = g_hash_table_new(g_str_hash, g_str_equal);
    track_writer w = {importer, importer->writer, .tracks = tracks};

    pz_status status = PZ_OK;
    uint64_t group = 0, done = 0;
    for (const pz_sort_record *record;
         status == PZ_OK && (record = pz_sorter_next(importer->spans));) {
        if (record->key.group != group)
            end_group(&w);
        group = record->key.group;
        write_span(&w, record);
        if (++done % COMMIT_STEP == 0)
            status = pz_progress_step(progress, done, pz_sorter_count(importer->spans))
                         ? pz_writer_commit(w.writer, err)
                         : pz_fail_cancelled(err);
    }
    end_group(&w);
    PZ_TRY(status);
    return pz_sorter_status(importer->spans, err);
}

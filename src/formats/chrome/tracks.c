/* SPDX-License-Identifier: MIT */
/* Writes sorted spans to the trace: finds each one a track on which it nests. */
#include "formats/chrome/flows.h"
#include "formats/chrome/import.h"

enum {
    LANES_MAX = 256,
    HELD_MAX = 64,
    WAITING_FLOWS_MAX = 4096,
    COMMIT_STEP = 1 << 18
};

typedef struct open_zone {
    int64_t start, end;
    int64_t stated_end; /* as in the file; `end` may be cut to its parent's */
    uint32_t level;
    uint16_t flags;
    pz_counts *counts;
    int64_t id;
} open_zone;

/* A thread's zones, or those of them that overlap the ones in the lanes before. */
typedef struct lane {
    pz_track *track;
    GArray *open;
} lane;

/* A zone that waits in case its parent comes next, with a start that was rounded to after its own.
 */
typedef struct held_zone {
    int64_t start, end;
    size_t size;
    uint8_t bytes[];
} held_zone;

typedef struct waiting_flow {
    pz_chrome_flow flow;
    int64_t time;
    uint32_t thread;
} waiting_flow;

typedef struct track_writer {
    pz_chrome_importer *importer;
    pz_writer *writer;

    /* For the group being written. */
    lane lanes[LANES_MAX];
    uint32_t lane_count;
    GPtrArray *held;
    GArray *waiting_flows; /* for the next zone */
    GHashTable *tracks;    /* of the other kinds, by name */
    int64_t row_ends[LANES_MAX];
} track_writer;

static uint32_t process_id(pz_writer *writer, pz_chrome_owner *process)
{
    if (!process->id)
        process->id = pz_writer_define_process(
            writer, &(pz_process_info){.pid = process->number, .name = process->name});
    return process->id;
}

static uint32_t define_thread(pz_writer *writer, pz_chrome_owner *thread, const char *name)
{
    return pz_writer_define_track(writer,
                                  &(pz_track_info){.kind = PZ_KIND_ZONE,
                                                   .process = process_id(writer, thread->process),
                                                   .tid = thread->number,
                                                   .name = name,
                                                   .group = thread->group});
}

uint32_t pz_chrome_thread_id(pz_chrome_importer *importer, pz_chrome_owner *thread)
{
    if (!thread->id)
        thread->id = define_thread(importer->writer, thread, thread->name);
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

static void end_those_over(lane *l, const open_zone *zone)
{
    for (open_zone *top; (top = innermost(l)) && top->end <= zone->start; end_innermost(l))
        if (top->end == zone->end && top->level && top->level < zone->level)
            break; /* it lasts no time, and is known to be inside */
}

/*
 * How deep the zone would lie in the lane; -1 if it does not nest there. Rounding may carry a
 * zone's end past its parent's end, or past the next zone's start. An unknown end may be anywhere.
 */
static int depth_in(const lane *l, const open_zone *zone, const pz_chrome_owner *thread)
{
    /* End events out of order are the program's doing: only a duration is rounded on its own. */
    int64_t overshoot = thread->has_whole_spans ? thread->rounding : 1;
    for (int depth = (int)l->open->len; depth > 0; depth--) {
        const open_zone *around = &g_array_index(l->open, open_zone, depth - 1);
        if (zone->end - around->end <= overshoot || zone->flags & PZ_SPAN_UNFINISHED)
            return depth;
        if (around->end - zone->start > thread->rounding)
            return zone->end - around->stated_end <= overshoot ? depth : -1;
    }
    return 0;
}

static lane *add_lane(track_writer *w, pz_chrome_owner *thread)
{
    uint32_t index = w->lane_count++;
    g_autofree char *name = g_strdup_printf("%s%s(overlap %u)", thread->name ? thread->name : "",
                                            thread->name ? " " : "", index);
    uint32_t id =
        index ? define_thread(w->writer, thread, name) : pz_chrome_thread_id(w->importer, thread);
    w->lanes[index] =
        (lane){pz_writer_track(w->writer, id), g_array_new(false, false, sizeof(open_zone))};
    return &w->lanes[index];
}

/* The lane of the last zone to begin around it, so that children follow a parent that was moved. */
static lane *choose_lane(track_writer *w, pz_chrome_owner *thread, const open_zone *zone,
                         int *depth)
{
    lane *best = NULL;
    int64_t best_start = INT64_MIN;
    *depth = 0;
    for (lane *l = w->lanes; l < w->lanes + w->lane_count; l++) {
        end_those_over(l, zone);
        int found = depth_in(l, zone, thread);
        int64_t start = found > 0 ? g_array_index(l->open, open_zone, found - 1).start : INT64_MIN;
        if (found >= 0 && (!best || start > best_start)) {
            best = l;
            best_start = start;
            *depth = found;
        }
        if (zone->flags & PZ_SPAN_UNFINISHED)
            break;
    }
    return best || w->lane_count == LANES_MAX ? best : add_lane(w, thread);
}

/* Adds the points of the item that was last decoded. */
static void add_flow_points(track_writer *w, int64_t time, uint32_t thread, int64_t zone)
{
    const GArray *flows = w->importer->flows;
    for (guint i = 0; i < flows->len; i++)
        pz_chrome_add_flow_point(w->importer->flow_points, &g_array_index(flows, pz_chrome_flow, i),
                                 time, thread, zone);
}

static void bind_waiting_flows(track_writer *w, int64_t zone)
{
    for (guint i = 0; i < w->waiting_flows->len; i++) {
        const waiting_flow *point = &g_array_index(w->waiting_flows, waiting_flow, i);
        pz_chrome_add_flow_point(w->importer->flow_points, &point->flow, point->time, point->thread,
                                 zone);
    }
    w->waiting_flows->len = 0;
}

/* The last to begin of the zones that are open at `time`, or 0. */
static int64_t zone_around(track_writer *w, int64_t time)
{
    const open_zone *found = NULL;
    for (lane *l = w->lanes; l < w->lanes + w->lane_count; l++) {
        while (innermost(l) && innermost(l)->end < time)
            end_innermost(l);
        if (innermost(l) && (!found || innermost(l)->start > found->start))
            found = innermost(l);
    }
    return found ? found->id : 0;
}

static void take_flow_points(track_writer *w, const pz_chrome_item *item, uint32_t thread,
                             int64_t time)
{
    pz_input in = item->arguments;
    waiting_flow point = {.time = time, .thread = thread};
    for (pz_chrome_argument argument;
         pz_chrome_get_argument(&in, &argument) && pz_chrome_get_flow(&argument, &point.flow);) {
        if (item->record.binds_to_next && w->waiting_flows->len < WAITING_FLOWS_MAX) {
            g_array_append_val(w->waiting_flows, point);
            continue;
        }
        int64_t zone = item->record.binds_to_next ? 0 : zone_around(w, time);
        pz_chrome_add_flow_point(w->importer->flow_points, &point.flow, time, thread, zone);
    }
}

static bool add_zone(track_writer *w, pz_chrome_owner *thread, const pz_site_info *site,
                     open_zone zone, const pz_chrome_data *data)
{
    int depth;
    lane *l = choose_lane(w, thread, &zone, &depth);
    if (!l)
        return false;
    for (; l->open->len > (guint)depth; end_innermost(l)) {
        innermost(l)->end = zone.start;
        w->importer->rounded++;
    }
    if (depth > 0 && zone.end > innermost(l)->end) {
        zone.end = innermost(l)->end;
        w->importer->rounded += !(zone.flags & PZ_SPAN_UNFINISHED);
    }
    if (data->counts.measured)
        zone.counts = g_memdup2(&data->counts, sizeof data->counts);
    zone.id = pz_track_begin(l->track, site, zone.start, data->values);
    add_flow_points(w, zone.start, thread->id, zone.id);
    bind_waiting_flows(w, zone.id);
    g_array_append_val(l->open, zone);
    w->importer->overlapping += l != w->lanes;
    return true;
}

static pz_track *track_for(track_writer *w, pz_chrome_owner *thread, const pz_site_info *site)
{
    const char *name = site->kind == PZ_KIND_PLOT ? site->name : "";
    pz_track *track = g_hash_table_lookup(w->tracks, name);
    if (!track) {
        pz_track_info info = {
            .kind = site->kind, .process = process_id(w->writer, thread->process), .name = name};
        if (site->kind == PZ_KIND_MESSAGE) {
            info.thread = pz_chrome_thread_id(w->importer, thread);
            info.tid = thread->number;
        }
        track = pz_writer_track(w->writer, pz_writer_define_track(w->writer, &info));
        g_hash_table_insert(w->tracks, (void *)name, track);
    }
    return track;
}

static void write_span(track_writer *w, int64_t start, const uint8_t *bytes, size_t size)
{
    pz_chrome_importer *importer = w->importer;
    pz_chrome_item item = pz_chrome_item_of(bytes, size);
    pz_chrome_owner *thread = importer->owners->pdata[item.record.thread];
    start -= importer->origin;
    if (item.record.kind == PZ_KIND_FLOW) {
        take_flow_points(w, &item, pz_chrome_thread_id(importer, thread), start);
        return;
    }
    int64_t end = MIN(item.record.end, importer->end) - importer->origin;
    pz_chrome_data data;
    const pz_site_info *site = pz_chrome_decode(importer, &item, &data);
    importer->unfinished += item.record.flags != 0;

    if (!site->id) {
        pz_writer_add_lost(w->writer, 1);
    } else if (site->kind == PZ_KIND_ZONE) {
        if (!add_zone(w, thread, site, (open_zone){start, end, end, item.record.level, data.flags},
                      &data))
            importer->crowded++;
    } else {
        uint16_t row = 0;
        while (row < LANES_MAX - 1 && w->row_ends[row] > start)
            row++;
        w->row_ends[row] = MAX(w->row_ends[row], end);
        pz_track_add(track_for(w, thread, site), site, start, end, row, data.flags, data.values,
                     &data.counts);
        if (importer->flows->len)
            add_flow_points(w, start, pz_chrome_thread_id(importer, thread), 0);
    }
}

static void write_held_before(track_writer *w, int64_t time)
{
    for (const held_zone *zone; w->held->len && (zone = w->held->pdata[0])->start < time;) {
        write_span(w, zone->start, zone->bytes, zone->size);
        g_ptr_array_remove_index(w->held, 0);
    }
}

static void take_span(track_writer *w, const pz_sort_record *record)
{
    pz_chrome_record span = pz_chrome_item_of(record->bytes, record->size).record;
    int64_t rounding = ((pz_chrome_owner *)w->importer->owners->pdata[span.thread])->rounding;
    int64_t start = record->key.first;
    bool may_move =
        (span.kind == PZ_KIND_ZONE || span.kind == PZ_KIND_FLOW) && !span.level && !span.flags;
    write_held_before(w, may_move && w->held->len < HELD_MAX ? start - rounding : INT64_MAX);
    if (!may_move) {
        write_span(w, start, record->bytes, record->size);
        return;
    }

    guint place = 0;
    for (; place < w->held->len; place++) {
        const held_zone *child = w->held->pdata[place];
        if (child->end - start > rounding && span.end - child->end > rounding) {
            w->importer->rounded += start != child->start;
            start = child->start;
            break;
        }
    }
    held_zone *zone = g_malloc(sizeof *zone + record->size);
    *zone = (held_zone){start, span.end, record->size};
    memcpy(zone->bytes, record->bytes, record->size);
    g_ptr_array_insert(w->held, (gint)place, zone);
}

static void end_group(track_writer *w)
{
    write_held_before(w, INT64_MAX);
    bind_waiting_flows(w, 0);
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
    g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) waiting_flows = g_array_new(false, false, sizeof(waiting_flow));
    track_writer w = {importer, importer->writer, .held = held, .waiting_flows = waiting_flows,
                      .tracks = tracks};

    pz_status status = PZ_OK;
    uint64_t group = 0, done = 0;
    for (const pz_sort_record *record;
         status == PZ_OK && (record = pz_sorter_next(importer->spans));) {
        if (record->key.group != group)
            end_group(&w);
        group = record->key.group;
        take_span(&w, record);
        if (++done % COMMIT_STEP == 0)
            status = pz_progress_step(progress, done, pz_sorter_count(importer->spans))
                         ? pz_writer_commit(w.writer, err)
                         : pz_fail_cancelled(err);
    }
    end_group(&w);
    PZ_TRY(status);
    return pz_sorter_status(importer->spans, err);
}

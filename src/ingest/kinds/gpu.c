/* SPDX-License-Identifier: MIT */
/*
 * A track's time never goes back, and its zones nest. A zone that comes late, or overlaps another
 * in part, therefore goes to the queue's next row; its times are never bent to make it fit.
 */
#include "ingest/kinds/gpu.h"

#include "ingest/merge.h"
#include "ingest/names/sites.h"
#include "wire/gpu.h"

enum {
    ROWS_MAX = 8,
    DEPTH_MAX = 32,
    SITES_COMPARED = 1 << 14
};

#define GPU_GROUP "gpu"

typedef struct queue {
    uint32_t rows[ROWS_MAX]; /* ids of threads; 0 from the first that has not been needed */
    int64_t ends[ROWS_MAX * DEPTH_MAX]; /* of each row's open zones */
    uint32_t name_site;
} queue;

const pz_layout pz_gpu_queue_layout =
    PZ_LAYOUT(sizeof(queue), PZ_SAVED_ARRAY(1, queue, rows, uint32_t),
              PZ_SAVED_ARRAY(2, queue, ends, int64_t), PZ_SAVED(3, queue, name_site));

static bool is_name_of_cpu_zone(const pz_catalog *catalog, const char *name)
{
    for (uint32_t id = 1; id <= MIN(pz_catalog_site_count(catalog), SITES_COMPARED); id++) {
        const pz_site_info *site = pz_catalog_site(catalog, id);
        if (site->kind == PZ_KIND_ZONE && strcmp(site->name, name) == 0 &&
            strcmp(site->group, GPU_GROUP) != 0)
            return true;
    }
    return false;
}

/* Statistics go by name, and engines give a pass the same one on the CPU and on the GPU. */
static const pz_site_info *site_of(pz_stream *stream, uint32_t id)
{
    pz_stream_site *source = pz_sites_need(stream, id);
    uint32_t *defined = &source->defined[PZ_USE_GPU_ZONE][0];

    if (*defined == 0) {
        const char *name = source->texts, *function = name + strlen(name) + 1;
        g_autofree char *own_name = g_strconcat(
            name, is_name_of_cpu_zone(pz_stream_catalog(stream), name) ? " (GPU)" : "", NULL);
        pz_site_info site = {.kind = PZ_KIND_ZONE,
                             .name = own_name,
                             .function = function,
                             .file = function + strlen(function) + 1,
                             .line = source->line,
                             .group = GPU_GROUP,
                             .format = "",
                             .colour = source->colour};
        *defined = pz_ingest_define_site(stream->parts.ingest, &site)->id;
        pz_saved_map_touch(pz_stream_map_of(stream, PZ_MAP_SITES), source);
    }
    return pz_catalog_site(pz_stream_catalog(stream), *defined);
}

static char *row_name(pz_stream *stream, const queue *gpu, int row)
{
    const char *name = gpu->name_site ? pz_sites_need(stream, gpu->name_site)->texts : "GPU";
    return row == 0 ? g_strdup(name) : g_strdup_printf("%s (%d)", name, row + 1);
}

static void rename_rows(pz_stream *stream, const queue *gpu)
{
    for (int row = 0; row < ROWS_MAX && gpu->rows[row]; row++) {
        g_autofree char *name = row_name(stream, gpu, row);
        pz_threads_rename(
            stream, &(pz_thread_name_record){.id = gpu->rows[row], .name = name, .group = ""});
    }
}

/* How many of the row's zones are still open at `time`. */
static uint32_t depth_at(const pz_thread *row, const int64_t *ends, int64_t time)
{
    uint32_t depth = MIN(row->parts.zones->depth, DEPTH_MAX);
    while (depth > 0 && ends[depth - 1] <= time)
        depth--;
    return depth;
}

static void end_zones(pz_stream *stream, pz_thread *row, const int64_t *ends, uint32_t depth)
{
    for (uint32_t open = MIN(row->parts.zones->depth, DEPTH_MAX); open > depth; open--)
        pz_thread_end_zone(stream, row, ends[open - 1], 0);
}

static pz_thread *need_row(pz_stream *stream, queue *gpu, int row)
{
    if (gpu->rows[row])
        return pz_threads_edit(stream, gpu->rows[row]);

    g_autofree char *name = row_name(stream, gpu, row);
    pz_thread *added = pz_threads_add_gpu_row(stream, name);
    gpu->rows[row] = added ? added->id : 0;
    return added;
}

/* Gives the row on which the zone is now the innermost, or NULL if none had room. */
static pz_thread *begin_zone(pz_stream *stream, queue *gpu, const pz_site_info *site, int64_t start,
                             int64_t end)
{
    pz_thread *row;

    for (int i = 0; i < ROWS_MAX && (row = need_row(stream, gpu, i)); i++) {
        int64_t *ends = &gpu->ends[i * DEPTH_MAX];
        uint32_t depth = depth_at(row, ends, start);

        if (start < row->parts.zones->last_time || depth == DEPTH_MAX ||
            (depth > 0 && end > ends[depth - 1]))
            continue;
        end_zones(stream, row, ends, depth);
        ends[depth] = end;
        pz_thread_begin_zone(row, site, start, NULL);
        return row;
    }
    return NULL;
}

static void end_batch(pz_stream *stream, const queue *gpu)
{
    pz_thread *row;

    for (int i = 0; i < ROWS_MAX && (row = pz_threads_edit(stream, gpu->rows[i])); i++)
        end_zones(stream, row, &gpu->ends[i * DEPTH_MAX], 0);
}

static void lose(pz_stream *stream, uint64_t count, const char *why)
{
    pz_ingest_notice(stream->parts.ingest, "some GPU zones were left out: %s", why);
    pz_ingest_lose(stream->parts.ingest, count);
}

bool pz_gpu_zones_add(pz_stream *stream, const pz_wire_event *event)
{
    pz_saved_map *queues = pz_stream_map_of(stream, PZ_MAP_GPU_QUEUES);
    pz_bytes rest = event->data;
    pz_gpu_zone_data data;

    if (!pz_bytes_take(&rest, &data, sizeof data))
        return false;
    if (data.site == 0) {
        lose(stream, data.flow,
             "their timestamps never came or could not be true, or too many zones were waiting to "
             "be collected");
        return true;
    }
    if (!pz_ingest_has_room(stream->parts.ingest)) {
        pz_ingest_lose(stream->parts.ingest, 1);
        return true;
    }

    queue *gpu = pz_saved_map_put(queues, PZ_KEY(0, data.queue), sizeof *gpu);
    if (gpu->name_site != data.name_site) {
        gpu->name_site = data.name_site;
        rename_rows(stream, gpu);
    }

    int64_t start = pz_clock_from_monotonic(&stream->clock, data.start_ns);
    int64_t end = MAX(start, pz_clock_from_monotonic(&stream->clock, data.end_ns));
    pz_thread *row = begin_zone(stream, gpu, site_of(stream, data.site), start, end);
    if (row) {
        stream->parts.ingest->facts->totals.zones++;
        stream->latest = MAX(stream->latest, end);
        pz_merge_add(
            stream, row,
            &(pz_merged_event){
                .ticks = event->ticks, .time = start, .subject = data.flow, .op = PZ_OP_FLOW_IN});
    } else {
        lose(stream, 1, "too many overlapped on one queue");
    }
    if (data.ends_batch)
        end_batch(stream, gpu);
    return true;
}

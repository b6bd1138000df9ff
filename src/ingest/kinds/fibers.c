/* SPDX-License-Identifier: MIT */
/* Gives fibers their rows, and writes their runs and suspensions. */
#include "ingest/kinds/fibers.h"

#include "ingest/kinds/suspended_zones.h"

enum {
    IDLE_FIBERS_KEPT = 256, /* past this many with rows, one with no zone open gives its row up */
    FREE_ROWS_KEPT = 256    /* past this many, a name that has no free row gets none of its own */
};

#define SHARED_ROW_NAME "(other fibers)"

static pz_thread *find_row(pz_stream *stream, uint64_t key)
{
    const uint32_t *id = pz_saved_map_find(pz_stream_map_of(stream, PZ_MAP_FIBERS), PZ_KEY(0, key));
    return id ? pz_threads_edit(stream, *id) : NULL;
}

static const char *name_of(pz_stream *stream, const pz_thread *row)
{
    return pz_catalog_track(pz_stream_catalog(stream), row->tracks[PZ_KIND_ZONE])->name;
}

static void list_as_free(pz_stream *stream, const pz_thread *row)
{
    GArray *ids = g_hash_table_lookup(stream->parts.free_rows, name_of(stream, row));
    if (!ids) {
        ids = g_array_new(false, false, sizeof row->id);
        g_hash_table_insert(stream->parts.free_rows, (char *)name_of(stream, row), ids);
    }
    /* In order, so that a resumed ingest gives each fiber the same row. */
    guint low = 0;
    for (guint high = ids->len; low < high;) {
        guint middle = (low + high) / 2;
        if (g_array_index(ids, uint32_t, middle) < row->id)
            low = middle + 1;
        else
            high = middle;
    }
    g_array_insert_val(ids, low, row->id);
}

static pz_thread *take_free_row(pz_stream *stream, const char *name, int64_t time)
{
    GArray *ids = g_hash_table_lookup(stream->parts.free_rows, name);
    /* A thread that was pre-empted may enter a fiber a little before the last row came free. */
    for (guint i = ids ? ids->len : 0; i-- > 0;) {
        pz_thread *row = pz_threads_edit(stream, g_array_index(ids, uint32_t, i));
        if (row && row->fiber.since <= time && row->parts.zones->last_time <= time) {
            g_array_remove_index(ids, i);
            return row;
        }
    }
    return NULL;
}

/* NULL past a limit. */
static pz_thread *give_row(pz_stream *stream, uint64_t key, const char *name, int64_t time)
{
    pz_saved_map *fibers = pz_stream_map_of(stream, PZ_MAP_FIBERS);
    pz_thread *row = take_free_row(stream, name, time);

    if (!row && stream->fiber_rows - pz_saved_map_count(fibers) >= FREE_ROWS_KEPT)
        row = take_free_row(stream, name = SHARED_ROW_NAME, time);
    if (!row && !(row = pz_threads_add_fiber_row(stream, name)))
        return NULL;
    *(uint32_t *)pz_saved_map_put(fibers, PZ_KEY(0, key), sizeof(uint32_t)) = row->id;
    row->fiber.key = key;
    row->fiber.is_taken = true;
    return row;
}

static void free_row(pz_stream *stream, pz_thread *row)
{
    pz_saved_map *fibers = pz_stream_map_of(stream, PZ_MAP_FIBERS);
    uint32_t *id = pz_saved_map_find(fibers, PZ_KEY(0, row->fiber.key));
    if (id)
        pz_saved_map_remove(fibers, id);
    row->fiber.is_taken = row->depth_unknown = false;
    list_as_free(stream, row);
}

/* Looking a site up takes too long for every switch, so `cached` keeps its id. */
static const pz_site_info *site_in(pz_stream *stream, uint32_t *cached, pz_kind kind,
                                   const char *name)
{
    if (*cached == 0)
        *cached = pz_stream_kind_site(stream, kind, name, "")->id;
    return pz_catalog_site(pz_stream_catalog(stream), *cached);
}

static const pz_site_info *suspension_site(pz_stream *stream, uint32_t zone_site)
{
    const pz_catalog *catalog = pz_stream_catalog(stream);
    const char *zone = pz_catalog_site(catalog, zone_site)->name;
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(stream->parts.suspension_sites, zone));
    if (id == 0) {
        id = pz_stream_kind_site(stream, PZ_KIND_FIBER_STATE, PZ_STATE_SUSPENDED, zone)->id;
        g_hash_table_insert(stream->parts.suspension_sites, (char *)zone, GUINT_TO_POINTER(id));
    }
    return pz_catalog_site(catalog, id);
}

/* A fiber with no zone open is only idle, which is not recorded. */
static void end_suspension(pz_stream *stream, pz_thread *row, int64_t time, uint16_t flags)
{
    pz_zone_reference zone = pz_thread_innermost(row);
    time = MAX(time, row->fiber.since);
    if (zone.id) {
        pz_track_add(pz_thread_track(stream, row, PZ_KIND_FIBER_STATE),
                     suspension_site(stream, zone.site), row->fiber.since, time, 0, flags,
                     (pz_value[]){{.uint = 0}, {.integer = zone.id}}, NULL);
        pz_suspended_add_time(stream, row, time - row->fiber.since);
    }
    row->fiber.since = time;
}

static void end_run(pz_stream *stream, pz_thread *row, int64_t time, uint16_t flags)
{
    pz_thread *host = pz_threads_edit(stream, row->fiber.partner);
    time = MAX(time, row->fiber.since);
    if (host) {
        pz_track_add(pz_thread_track(stream, host, PZ_KIND_FIBER_RUN),
                     site_in(stream, &row->fiber.run_site, PZ_KIND_FIBER_RUN, name_of(stream, row)),
                     row->fiber.since, time, 0, flags,
                     (pz_value[]){{.uint = row->tracks[PZ_KIND_ZONE]}, {.uint = row->fiber.key}},
                     NULL);
        pz_track_add(
            pz_thread_track(stream, row, PZ_KIND_FIBER_STATE),
            site_in(stream, &stream->fiber_running_site, PZ_KIND_FIBER_STATE, PZ_STATE_RUNNING),
            row->fiber.since, time, 0, flags,
            (pz_value[]){{.uint = host->tracks[PZ_KIND_ZONE]}, {.integer = 0}}, NULL);
        host->fiber.partner = 0;
    }
    row->fiber.partner = 0;
    row->fiber.since = time;
}

/* Nobody knows when the fiber was left, so the run ends with its last event. */
static void end_run_in_doubt(pz_stream *stream, pz_thread *row)
{
    end_run(stream, row, row->parts.zones->last_time, PZ_SPAN_INCOMPLETE);
    pz_thread_unwind(stream, row, 0, row->fiber.since);
}

static void destroy(pz_stream *stream, pz_thread *row, int64_t time)
{
    if (time > row->fiber.since)
        end_suspension(stream, row, time, 0);
    pz_thread_unwind(stream, row, 0, row->fiber.since);
    free_row(stream, row);
}

static void leave(pz_stream *stream, pz_thread *row, uint16_t flags, int64_t time)
{
    if (flags & PZ_FIBER_IS_LATE)
        end_run_in_doubt(stream, row);
    else
        end_run(stream, row, time, 0);

    bool is_crowded =
        pz_saved_map_count(pz_stream_map_of(stream, PZ_MAP_FIBERS)) > IDLE_FIBERS_KEPT;
    bool is_idle = row->parts.zones->depth == 0 && !row->depth_unknown;
    if ((flags & PZ_FIBER_ENDS_PREVIOUS) || (is_crowded && is_idle))
        destroy(stream, row, row->fiber.since);
}

static bool is_renamed(pz_stream *stream, const pz_thread *row, const char *name)
{
    return *name && strcmp(name, name_of(stream, row)) != 0 &&
           strcmp(name_of(stream, row), SHARED_ROW_NAME) != 0;
}

static void enter(pz_stream *stream, pz_thread *host, pz_fiber_data data, const char *name,
                  int64_t time)
{
    pz_thread *row = find_row(stream, data.id);
    if (row && row->fiber.partner) {
        if (!stream->was_damaged && stream->parts.ingest->facts->totals.lost == 0 &&
            stream->any_loss_until == 0)
            pz_ingest_notice(stream->parts.ingest,
                             "a fiber was entered before another thread had left "
                             "it, so its open zones are marked incomplete");
        end_run_in_doubt(stream, row);
    }
    /* Zones that are hidden below the row's own explain a greater depth. */
    if (row && data.depth != row->parts.zones->depth &&
        !(row->depth_unknown && data.depth > row->parts.zones->depth))
        pz_thread_unwind(stream, row, data.depth < row->parts.zones->depth ? data.depth : 0,
                         row->fiber.since);
    if (row && data.depth == 0 && is_renamed(stream, row, name)) {
        free_row(stream, row);
        row = NULL;
    }
    if (!row && !(row = give_row(stream, data.id, *name ? name : "fiber", time)))
        return;

    row->depth_unknown = data.depth != row->parts.zones->depth;
    end_suspension(stream, row, time, 0);
    row->fiber.partner = host->id;
    host->fiber.partner = row->id;
}

pz_thread *pz_fibers_running(pz_stream *stream, const pz_thread *host)
{
    pz_thread *row = host->fiber.partner ? pz_threads_edit(stream, host->fiber.partner) : NULL;
    return row && row->fiber.is_taken ? row : NULL;
}

void pz_fibers_switch(pz_stream *stream, pz_thread *host, pz_fiber_data data, const char *name,
                      int64_t time)
{
    pz_thread *row = data.flags & PZ_FIBER_ONLY_ENDS ? find_row(stream, data.id)
                                                     : pz_fibers_running(stream, host);
    if (data.flags & PZ_FIBER_ONLY_ENDS) {
        if (row && !row->fiber.partner)
            destroy(stream, row, time);
        return;
    }
    if (row)
        leave(stream, row, data.flags, time);
    if (data.flags & PZ_FIBER_ENTERS)
        enter(stream, host, data, name, time);
}

pz_thread *pz_fibers_resume(pz_stream *stream, pz_thread *host, uint64_t key, const char *name,
                            int64_t since)
{
    if (find_row(stream, key) || (host && host->fiber.is_inside))
        return NULL;
    pz_thread *row = give_row(stream, key, *name ? name : "fiber", 0);
    if (host)
        host->fiber.is_inside = true;
    if (row)
        row->fiber.since = since;
    if (row && host) {
        row->fiber.partner = host->id;
        host->fiber.partner = row->id;
    }
    return row;
}

void pz_fibers_restore(pz_stream *stream)
{
    g_autoptr(GPtrArray) threads = pz_saved_map_list(pz_stream_map_of(stream, PZ_MAP_THREADS));
    for (guint i = 0; i < threads->len; i++) {
        const pz_thread *row = threads->pdata[i];
        if (row->fiber.is_row && !row->fiber.is_taken)
            list_as_free(stream, row);
    }
}

void pz_fibers_finish(pz_stream *stream)
{
    g_autoptr(GPtrArray) fibers = pz_saved_map_list(pz_stream_map_of(stream, PZ_MAP_FIBERS));
    for (guint i = 0; i < fibers->len; i++) {
        pz_thread *row = pz_threads_edit(stream, *(uint32_t *)fibers->pdata[i]);
        if (!row)
            continue;
        if (row->fiber.partner)
            end_run(stream, row, stream->latest, PZ_SPAN_UNFINISHED);
        else
            end_suspension(stream, row, stream->latest, PZ_SPAN_UNFINISHED);
        while (row->parts.zones->depth > 0)
            pz_thread_end_zone(stream, row, stream->latest, PZ_SPAN_UNFINISHED);
    }
}

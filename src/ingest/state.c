/* SPDX-License-Identifier: MIT */
/* A stream's parts, and the accounting that every kind of data shares. */
#include "ingest/state.h"

#include <string.h>

#include "base/units.h"
#include "ingest/merge.h"
#include "ingest/threads.h"

void pz_stream_equip(pz_ingest *ingest, pz_stream *stream)
{
    pz_stream_parts *parts = &stream->parts;
    if (parts->ingest)
        return;
    parts->ingest = ingest;
    for (size_t i = 0; i < PZ_STREAM_LEDGERS; i++)
        parts->ledgers[i].account = &ingest->account;
    parts->ledgers[PZ_LEDGER_THREADS].transient_bytes = sizeof(pz_thread_parts);
    parts->ledgers[PZ_LEDGER_THREADS].release = pz_thread_release;
    parts->modules = g_ptr_array_new();
    parts->held_threads = g_ptr_array_new();
    parts->ended_threads = g_ptr_array_new();
    parts->unmerged = g_array_new(false, false, sizeof(pz_merged_event));
}

void pz_stream_release(void *stream)
{
    pz_stream_parts *parts = &((pz_stream *)stream)->parts;
    if (!parts->ingest)
        return;
    for (size_t i = 0; i < PZ_STREAM_LEDGERS; i++)
        pz_ledger_clear(&parts->ledgers[i]);
    g_free(parts->zone_sites);
    g_ptr_array_unref(parts->modules);
    g_ptr_array_unref(parts->held_threads);
    g_ptr_array_unref(parts->ended_threads);
    g_array_unref(parts->unmerged);
}

static char *track_key(const pz_track_info *track)
{
    return g_strdup_printf("%d %u %s/%s", (int)track->kind, track->process, track->group,
                           track->name);
}

void pz_ingest_index_old_tracks(pz_ingest *ingest)
{
    const pz_catalog *catalog = pz_writer_catalog(ingest->writer);
    ingest->old_tracks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++) {
        const pz_track_info *track = pz_catalog_track(catalog, id);
        if (!track->thread)
            g_hash_table_insert(ingest->old_tracks, track_key(track), GUINT_TO_POINTER(id));
    }
}

pz_track *pz_stream_track(pz_stream *stream, uint32_t *id, pz_kind kind, const char *name,
                          const char *group)
{
    if (*id == 0) {
        pz_track_info info = {
            .kind = kind, .process = stream->process, .name = name, .group = group};
        g_autofree char *key = track_key(&info);
        *id = GPOINTER_TO_UINT(g_hash_table_lookup(stream->parts.ingest->old_tracks, key));
        if (*id == 0)
            *id = pz_writer_define_track(pz_stream_writer(stream), &info);
    }
    return pz_writer_track(pz_stream_writer(stream), *id);
}

bool pz_ingest_has_room(pz_ingest *ingest)
{
    if (ingest->account.used_bytes + ingest->facts->defined_bytes < ingest->options.memory_bytes)
        return true;
    pz_ingest_notice(ingest,
                     "names, live allocations, locks and open async spans took more than %s; "
                     "further ones were left out",
                     pz_format_size((double)ingest->options.memory_bytes).text);
    return false;
}

void pz_ingest_lose(pz_ingest *ingest, uint64_t events)
{
    events = MIN(events, (uint64_t)PZ_TIME_MAX - ingest->facts->totals.lost);
    ingest->facts->totals.lost += events;
    pz_writer_add_lost(ingest->writer, events);
}

void pz_ingest_notice(pz_ingest *ingest, const char *format, ...)
{
    enum {
        NOTICES_MAX = 200
    };
    uint32_t count = pz_catalog_notice_count(pz_writer_catalog(ingest->writer));
    if (count > NOTICES_MAX)
        return;
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    pz_writer_add_notice(ingest->writer, count < NOTICES_MAX ? text : "more notices were left out");
}

const pz_site_info *pz_ingest_define_site(pz_ingest *ingest, const pz_site_info *site)
{
    uint32_t known = pz_catalog_site_count(pz_writer_catalog(ingest->writer));
    const pz_site_info *defined = pz_writer_define_site(ingest->writer, site);
    if (defined->id > known)
        ingest->facts->defined_bytes += sizeof *defined + strlen(defined->name) +
                                        strlen(defined->function) + strlen(defined->file) +
                                        strlen(defined->format);
    return defined;
}

uint16_t pz_lane_take(uint64_t *lanes, uint32_t lane_count)
{
    for (uint32_t word = 0; word < lane_count / 64; word++) {
        if (lanes[word] != UINT64_MAX) {
            int bit = __builtin_ctzll(~lanes[word]);
            lanes[word] |= UINT64_C(1) << bit;
            return (uint16_t)(word * 64 + bit);
        }
    }
    return (uint16_t)(lane_count - 1);
}

void pz_lane_give_back(uint64_t *lanes, uint16_t lane)
{
    lanes[lane / 64] &= ~(UINT64_C(1) << lane % 64);
}

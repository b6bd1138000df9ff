/* SPDX-License-Identifier: MIT */
/* A lock with no name takes its symbol's, or else its address. */
#include "ingest/kinds/lock_spans.h"

#include "ingest/names/naming.h"
#include "store/made_names.h"

uint32_t pz_lock_named_site(pz_stream *stream, const char *name)
{
    return pz_stream_kind_site(stream, PZ_KIND_LOCK_HOLD, name, "")->id;
}

/* Waits and globals have their own allowances, so a million quiet locks cannot hide them. */
static const pz_site_info *define_unnamed(pz_stream *stream, pz_site_info *info, uint64_t address,
                                          int64_t time)
{
    pz_ingest *ingest = stream->parts.ingest;
    pz_place place = pz_modules_place(stream, address, time);
    uint32_t *made = &ingest->facts->lock_names[info->kind == PZ_KIND_LOCK_WAIT][place.file != 0];
    if (*made >= PZ_INGEST_LOCK_NAMES_MAX) {
        info->name = "(other locks)";
        return pz_ingest_define_site(ingest, info);
    }
    uint32_t known = pz_catalog_site_count(pz_stream_catalog(stream));
    const pz_site_info *site = pz_naming_define_site(ingest, info, place);
    *made += site->id > known;
    return site;
}

static const pz_site_info *site_for(pz_stream *stream, pz_lock_sites *sites, uint64_t address,
                                    const pz_lock_claim *claim)
{
    const pz_catalog *catalog = pz_stream_catalog(stream);
    uint32_t *id = !claim->waiting ? &sites->hold : claim->tried ? &sites->attempt : &sites->wait;
    if (*id)
        return pz_catalog_site(catalog, *id);

    pz_kind kind = claim->waiting ? PZ_KIND_LOCK_WAIT : PZ_KIND_LOCK_HOLD;
    pz_site_info info =
        pz_kind_site(pz_catalog_kind(catalog, kind), pz_catalog_site(catalog, sites->hold)->name);
    info.group = claim->tried ? PZ_LOCK_GROUP_TRY : "";
    const pz_site_info *site = sites->named ? pz_ingest_define_site(stream->parts.ingest, &info)
                                            : define_unnamed(stream, &info, address, claim->since);
    *id = site->id;
    return site;
}

/* A thread that died holding a lock may have been forgotten by now. */
static pz_track *track_for(pz_stream *stream, pz_thread *thread, const pz_lock_claim *claim,
                           pz_kind kind)
{
    if (thread)
        return pz_thread_track(stream, thread, kind);
    pz_thread gone = {0};
    const pz_catalog *catalog = pz_stream_catalog(stream);
    gone.tracks[PZ_KIND_ZONE] = claim->owner.thread_track;
    gone.tid = (uint64_t)pz_catalog_track(catalog, claim->owner.thread_track)->tid;
    return pz_thread_track(stream, &gone, kind);
}

void pz_lock_write_hold(pz_stream *stream, pz_lock_sites *sites, uint64_t address,
                        const pz_lock_claim *hold, int64_t end, uint16_t flags)
{
    pz_thread *thread = pz_threads_edit(stream, hold->thread);
    const pz_value values[] = {
        {.uint = address}, {.uint = hold->shared}, {.integer = hold->owner.zone}};
    pz_track_add(track_for(stream, thread, hold, PZ_KIND_LOCK_HOLD),
                 site_for(stream, sites, address, hold), hold->since, MAX(end, hold->since),
                 hold->lane, flags, values, NULL);
    if (thread)
        pz_lane_give_back(&thread->hold_lanes, hold->lane);
}

void pz_lock_write_wait(pz_stream *stream, pz_lock_sites *sites, uint64_t address,
                        const pz_lock_claim *wait, int64_t end, uint16_t flags, bool failed)
{
    const pz_value values[] = {{.uint = address},
                               {.uint = wait->shared},
                               {.integer = wait->owner.zone},
                               {.uint = wait->blamed.thread_track},
                               {.integer = wait->blamed.zone},
                               {.uint = wait->blamed.zone_site},
                               {.uint = wait->stack},
                               {.uint = failed}};
    pz_track_add(track_for(stream, pz_threads_edit(stream, wait->thread), wait, PZ_KIND_LOCK_WAIT),
                 site_for(stream, sites, address, wait), wait->since, MAX(end, wait->since), 0,
                 flags, values, NULL);
}

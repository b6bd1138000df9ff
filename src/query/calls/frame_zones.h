/* SPDX-License-Identifier: MIT */
/*
 * Each zone's time in frames. A zone counts for the part of it that lies in the frame, on any
 * thread of the frame's process. A call inside another of its name adds no time.
 */
#ifndef PZ_QUERY_CALLS_FRAME_ZONES_H
#define PZ_QUERY_CALLS_FRAME_ZONES_H

#include "store/read/totals.h"

typedef struct pz_zone_share {
    uint64_t calls; /* that began in the frame */
    int64_t time, self;
    int64_t longest_id, longest;
} pz_zone_share;

typedef struct pz_frame_zone {
    const char *name;
    pz_zone_share sum;   /* of all the frames */
    pz_totals times;     /* has a "call" for each frame in which it took time */
    int64_t worst_frame; /* the id of the one in which it took longest */
    uint64_t worst_number;
} pz_frame_zone;

typedef struct pz_frame_zones pz_frame_zones;

/** For frames of one process. Of `zones`, only the threads, conditions and progress apply. */
pz_frame_zones *pz_frame_zones_new(pz_trace *trace, const pz_selection *zones, uint32_t process);
void pz_frame_zones_free(pz_frame_zones *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_frame_zones, pz_frame_zones_free)

/** The work so far, in zones read. */
uint64_t pz_frame_zones_cost(const pz_frame_zones *table);

/** Adds a frame. PZ_ERR_LIMIT if that took the cost past `most`; the frame then does not count. */
pz_status pz_frame_zones_add(pz_frame_zones *table, const pz_span *frame, uint64_t most,
                             pz_error *err);

uint64_t pz_frame_zones_count(const pz_frame_zones *table);

/** Of pz_frame_zone, most time first; for g_ptr_array_unref(). The table owns the zones. */
GPtrArray *pz_frame_zones_list(const pz_frame_zones *table);

/** NULL if the zone was in none of the frames. */
const pz_frame_zone *pz_frame_zones_find(const pz_frame_zones *table, const char *name);

/** Of the zone's time in each frame, those without it included. `zone` may be NULL. */
int64_t pz_frame_zones_quantile(const pz_frame_zones *table, const pz_frame_zone *zone,
                                double fraction);

#endif

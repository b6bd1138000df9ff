/* SPDX-License-Identifier: MIT */
/*
 * What ingest knows of a trace and of each stream. For src/ingest only.
 *
 *   records.c --> events.c --> zones and messages, at once
 *                    |  \----> fiber_queue.c holds fibers' events to a watermark, then returns here
 *                    |  \----> late_counters.c holds a thread back, then returns here
 *                    \-------> merge.c --at a watermark--> locks.c, memory.c, async.c, series.c
 *
 * The structs in saved maps outlive a crash, but for their `parts`. A new member of one needs a
 * line in its layout (see layout.h).
 */
#ifndef PZ_INGEST_STATE_STATE_H
#define PZ_INGEST_STATE_STATE_H

#include "ingest/clock.h"
#include "ingest/ingest.h"
#include "ingest/state/saved_map.h"

enum {
    PZ_ASYNC_LANES = 256
};

/* A map's place in one of these lists is its number in the journal, so a new one goes last. */
typedef enum pz_trace_map {
    PZ_MAP_FACTS,
    PZ_MAP_STREAMS,
    PZ_MAP_ENDED_STREAMS,
    PZ_MAP_PIDS,
    PZ_MAP_MODULE_FILES,
    PZ_MAP_UNNAMED,
    PZ_MAP_IMAGES,
    PZ_MAP_KNOWN_THREADS,
    PZ_MAP_NAMED_FRAMES,
    PZ_TRACE_MAPS
} pz_trace_map;

typedef enum pz_stream_map {
    PZ_MAP_THREADS,
    PZ_MAP_TIDS,
    PZ_MAP_EARLY_NAMES,
    PZ_MAP_SITES,
    PZ_MAP_MODULES,
    PZ_MAP_STACKS,
    PZ_MAP_HELD_EVENTS,
    PZ_MAP_LATE_COUNTERS,
    PZ_MAP_UNMERGED,
    PZ_MAP_LOCKS,
    PZ_MAP_ALLOCATIONS,
    PZ_MAP_ASYNC_SPANS,
    PZ_MAP_ASYNC_VALUES,
    PZ_MAP_SERIES,
    PZ_MAP_FLOWS,
    PZ_MAP_FIBERS,
    PZ_MAP_FIBER_STEPS,
    PZ_MAP_FIBER_BYTES,
    PZ_MAP_SUSPENDED_ZONES,
    PZ_MAP_GPU_QUEUES,
    PZ_STREAM_MAPS
} pz_stream_map;

/** The layout of each saved map's values. */
extern const pz_layout *const pz_trace_layouts[PZ_TRACE_MAPS];
extern const pz_layout *const pz_stream_layouts[PZ_STREAM_MAPS];

/* Each is defined in the file that keeps those values. */
extern const pz_layout pz_module_file_layout, pz_unnamed_layout, pz_thread_layout,
    pz_early_name_layout, pz_site_layout, pz_module_layout, pz_held_record_layout,
    pz_merged_event_layout, pz_unmerged_layout, pz_lock_layout, pz_allocation_layout,
    pz_counts_layout, pz_fiber_steps_layout, pz_suspended_zone_layout, pz_async_span_layout,
    pz_series_layout, pz_flow_outs_layout, pz_gpu_queue_layout, pz_image_layout,
    pz_known_thread_layout, pz_named_frame_layout;

typedef struct pz_ingest_facts {
    pz_ingest_totals totals;
    uint64_t origin_ns;
    uint64_t defined_bytes;     /* what the writer's catalog holds for us */
    uint32_t lock_names[2][2];  /* made so far, by [is a wait][is in a module] */
    uint32_t earlier_processes; /* that an observer defined before any runtime did */
    bool has_origin;
} pz_ingest_facts;

struct pz_ingest {
    pz_writer *writer;
    pz_ingest_options options;
    char *symbol_store;
    pz_saved_map_account account;
    pz_saved_map maps[PZ_TRACE_MAPS];
    pz_ingest_facts *facts;
    GHashTable *symbols;    /* of module_files.c */
    GHashTable *old_tracks; /* of state.c */
};

typedef struct pz_zone_sites pz_zone_sites;

/** Made again after a resume. */
typedef struct pz_stream_parts {
    pz_ingest *ingest;
    pz_saved_map maps[PZ_STREAM_MAPS];
    pz_clock_line line; /* the one last used */
    pz_zone_sites *zone_sites;
    uint32_t zone_site_count;
    GPtrArray *modules; /* in which addresses are looked up */
    int64_t last_unload;
    GPtrArray *held_threads;  /* that wait for late counters */
    GPtrArray *ended_threads; /* whose last context switches may still come */
    GArray *unmerged;
    GHashTable *async_names;                  /* of async.c */
    GHashTable *joined_sites;                 /* of late_values.c */
    GHashTable *free_rows, *suspension_sites; /* of fibers.c, by name */
    GArray *fiber_steps;                      /* of fiber_queue.c, as is the next */
    GByteArray *fiber_bytes;
    uint64_t forced_ticks; /* events before this were merged with no watermark */
    uint32_t flow_site;
    bool unsaved;
} pz_stream_parts;

typedef struct pz_stream {
    pz_stream_parts parts;
    uint64_t next_sequence;
    pz_clock clock;
    uint64_t watermark_ticks, merged_ticks;
    int64_t latest;                      /* the process is known to have lived until then */
    int64_t paused_since, damaged_since; /* -1 if it is not */
    /* As merged: until when events of all threads, or of some thread, may be missing. */
    int64_t all_loss_until, any_loss_until;
    int64_t switch_horizon; /* every thread's context switches are known until then */
    uint32_t process, gap_track, async_track;
    uint32_t module_generation;
    uint32_t lock_sweep_count;
    uint32_t gpu_rows;
    uint32_t fiber_rows, fiber_running_site;
    uint32_t state_sites[3];
    uint8_t counters[PZ_TRACE_COUNTERS_MAX]; /* the trace's id for each column */
    uint64_t held_bytes;
    uint64_t async_serial;
    uint64_t async_lanes[PZ_ASYNC_LANES / 64];
    bool was_damaged, ending, stopped;
    bool is_observed; /* see ingest/observed.h */
} pz_stream;

static inline pz_writer *pz_stream_writer(const pz_stream *stream)
{
    return stream->parts.ingest->writer;
}

static inline const pz_catalog *pz_stream_catalog(const pz_stream *stream)
{
    return pz_writer_catalog(pz_stream_writer(stream));
}

static inline pz_saved_map *pz_stream_map_of(pz_stream *stream, pz_stream_map which)
{
    return &stream->parts.maps[which];
}

static inline int64_t pz_stream_time(pz_stream *stream, uint64_t ticks)
{
    if (!pz_clock_line_holds(&stream->parts.line, ticks))
        stream->parts.line = pz_clock_line_at(&stream->clock, ticks);
    return pz_clock_line_time(&stream->parts.line, ticks);
}

/** Gives a stream that is new, or was just loaded, its parts. */
void pz_stream_equip(pz_ingest *ingest, pz_stream *stream);

/** The saved map's `release` for streams. */
void pz_stream_release(void *stream);

/** After a resume: a provisional ending may have defined tracks that no saved map knows. */
void pz_ingest_index_old_tracks(pz_ingest *ingest);

/** Such a track for the stream's next row of fibers, or 0. */
uint32_t pz_stream_old_fiber_row(const pz_stream *stream);

/** The process's track with no thread, defined on first use. Its id is kept in `*id`. */
pz_track *pz_stream_track(pz_stream *stream, uint32_t *id, pz_kind kind, const char *name,
                          const char *group);

/** Whether there is memory to remember one more thing. If not, the trace gets a notice. */
bool pz_ingest_has_room(pz_ingest *ingest);

void pz_ingest_lose(pz_ingest *ingest, uint64_t events);
void pz_ingest_notice(pz_ingest *ingest, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/** As pz_writer_define_site(), but counts the memory that a new site takes. */
const pz_site_info *pz_ingest_define_site(pz_ingest *ingest, const pz_site_info *site);

/** The site of that name whose arguments are the kind's own. It is a look-up, so keep its id. */
const pz_site_info *pz_stream_kind_site(pz_stream *stream, pz_kind kind, const char *name,
                                        const char *group);

/** Takes the lowest free lane. When all are taken, spans share the last. */
uint16_t pz_lane_take(uint64_t *lanes, uint32_t lane_count);
void pz_lane_give_back(uint64_t *lanes, uint16_t lane);

#endif

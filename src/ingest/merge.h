/* SPDX-License-Identifier: MIT */
/*
 * Puts the events that cross threads in time order. Threads' records come in any order, so these
 * events wait until the sender's watermark says that no earlier one is on its way.
 */
#ifndef PZ_INGEST_MERGE_H
#define PZ_INGEST_MERGE_H

#include "ingest/threads.h"
#include "wire/events.h"

enum {
    PZ_UNMERGED_MAX = 1 << 19 /* past this many, the earlier half is merged with no watermark */
};

/* Ops of our own, beside the pz_op that cross threads. */
enum {
    PZ_MERGED_LOCK_NAME = 64, /* `site` is the site of the lock's holds */
    PZ_MERGED_LOSS_BEGINS,    /* events of the thread, or of all, may be missing until `time` */
    PZ_MERGED_LOSS_ENDS       /* ends a loss that had no end */
};

typedef struct pz_merged_event {
    uint64_t ticks; /* only to sort by */
    int64_t time;
    uint64_t subject; /* an address, or an async span's id */
    union {
        uint64_t bytes;
        double value;
        uint64_t values_key;
    };
    int64_t zone;
    uint32_t zone_site;
    uint32_t thread, thread_track; /* its id in the stream, and in the trace */
    uint32_t site;                 /* the trace's; but the stream's for async spans */
    uint32_t stack;
    uint8_t op, mode;
} pz_merged_event;

/** Fills in the thread and its zone. `thread` may be NULL. */
void pz_merge_add(pz_stream *stream, pz_thread *thread, const pz_merged_event *event);

/** Applies the events before `ticks`. */
void pz_merge_up_to(pz_stream *stream, uint64_t ticks);

/** Copy the waiting events to their saved map, and back. */
void pz_merge_store(pz_stream *stream);
void pz_merge_restore(pz_stream *stream);

/** PZ_SPAN_INCOMPLETE if a span that began then may have ended, and begun again, in a gap. */
static inline uint16_t pz_merge_doubt(const pz_stream *stream, int64_t start)
{
    return start < stream->any_loss_until ? PZ_SPAN_INCOMPLETE : 0;
}

#endif

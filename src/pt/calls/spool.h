/* SPDX-License-Identifier: MIT */
/*
 * Holds calls on their way into the store. The store takes a zone's arguments when it begins, but
 * a call's path is known only when it ends, and that path's number only when all calls have.
 */
#ifndef PZ_PT_CALLS_SPOOL_H
#define PZ_PT_CALLS_SPOOL_H

#include "base/progress.h"
#include "pt/calls/tally.h"
#include "pt/decode/packets.h"
#include "pt/perf_data/image.h"
#include "store/format/bytes.h"
#include "store/write/writer.h"
#include "wire/varint.h"

/** What was unusual about a call. It becomes the argument `note`. */
enum {
    PZ_PT_MARK_TAIL_CALL = 1 << 0,
    PZ_PT_MARK_HANDLER = 1 << 1,
    PZ_PT_MARK_INTERRUPTED = 1 << 2,
    PZ_PT_MARK_UNTRACED_CALLEES = 1 << 3,
    PZ_PT_MARK_LEFT_FILTER = 1 << 4, /* its own code was all seen, but not its return */
    PZ_PT_MARK_BEGAN_UNSEEN = 1 << 5,
    PZ_PT_MARK_UNWOUND = 1 << 6,
    PZ_PT_MARK_UNTRACED = 1 << 7,
    PZ_PT_MARK_LOST = 1 << 8,
    PZ_PT_MARK_UNFINISHED = 1 << 9,
    PZ_PT_MARK_BITS = 10,
    PZ_PT_MARKS_NO_PATH = (1 << PZ_PT_MARK_BITS) - PZ_PT_MARK_BEGAN_UNSEEN,
    PZ_PT_MARKS_INCOMPLETE = PZ_PT_MARKS_NO_PATH | PZ_PT_MARK_LEFT_FILTER
};

typedef enum pz_pt_spooled {
    PZ_PT_SPOOLED_BEGIN,   /* the time; the path's index and the marks, in six bytes */
    PZ_PT_SPOOLED_END,     /* the time, instructions and cycles */
    PZ_PT_SPOOLED_THREAD,  /* the time, and the index of whose records follow */
    PZ_PT_SPOOLED_GAP,     /* the time, how long it had lasted, and the pz_pt_loss */
    PZ_PT_SPOOLED_PTWRITE, /* the time, the value and the address */
} pz_pt_spooled;

enum {
    PZ_PT_SPOOL_BLOCK_BYTES = 1 << 18,
    PZ_PT_SPOOL_RECORD_MAX = 40,
    PZ_PT_SPOOL_LABEL_BYTES = 6
};

typedef struct pz_pt_spool {
    int fd, failure; /* the first errno */
    uint8_t *block;
    size_t used;
    uint64_t written;
    uint64_t last_time;
    uint64_t first_time; /* the least but 0 */
} pz_pt_spool;

/** The file has no name, and is on the file system of `folder`. */
pz_status pz_pt_spool_open(pz_pt_spool *spool, const char *folder, pz_error *err);
void pz_pt_spool_close(pz_pt_spool *spool);
void pz_pt_spool_flush(pz_pt_spool *spool);

static inline uint8_t *pz_pt_spool_start(pz_pt_spool *spool, pz_pt_spooled kind, uint64_t time)
{
    if (spool->used > PZ_PT_SPOOL_BLOCK_BYTES - PZ_PT_SPOOL_RECORD_MAX)
        pz_pt_spool_flush(spool);
    uint8_t *at = spool->block + spool->used;
    *at++ = kind;
    at = pz_varint_put(at, pz_fold_sign((int64_t)(time - spool->last_time)));
    spool->last_time = time;
    spool->first_time = MIN(spool->first_time - 1, time - 1) + 1;
    return at;
}

static inline void pz_pt_spool_add(pz_pt_spool *spool, pz_pt_spooled kind, uint64_t time,
                                   uint64_t first, uint64_t second)
{
    uint8_t *at = pz_pt_spool_start(spool, kind, time);

    spool->used = pz_varint_put(pz_varint_put(at, first), second) - spool->block;
}

/** Gives the place to pass to pz_pt_spool_label() when the call has ended. */
static inline uint64_t pz_pt_spool_begin(pz_pt_spool *spool, uint64_t time)
{
    size_t label = pz_pt_spool_start(spool, PZ_PT_SPOOLED_BEGIN, time) - spool->block;

    spool->used = label + PZ_PT_SPOOL_LABEL_BYTES;
    return spool->written + label;
}

void pz_pt_spool_label(pz_pt_spool *spool, uint64_t place, uint32_t path_index, uint16_t marks);

typedef struct pz_pt_replay {
    pz_writer *writer;
    pz_pt_tallies *tallies;   /* numbered; each path learns its slowest call */
    const GPtrArray *threads; /* pz_pt_thread */
    bool has_time, has_cycles;
    const pz_progress *progress;
} pz_pt_replay;

/** Writes all that was spooled into the trace. */
pz_status pz_pt_spool_replay(pz_pt_spool *spool, const pz_pt_replay *replay, pz_error *err);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * The event codec: one thread's events in time order, as three columns.
 *
 *   ops    a varint for each event: a pz_op, or PZ_OP_BEGIN plus a site's id
 *   times  a varint for each event: ticks since the one before, or since the record's base
 *   data   for each op other than a plain begin or end: a varint length and that many bytes
 *
 * Both directions are inline, because they run once for every event. A thread's time goes back
 * only if its counter restarts; the difference then wraps. The runtime writes an end only for a
 * begin that it wrote. Depth counts such begins.
 */
#ifndef PZ_WIRE_EVENTS_H
#define PZ_WIRE_EVENTS_H

#include <string.h>

#include "wire/record.h"

/* The comments give each op's data. Readers skip other ops, and data beyond what they know. */
typedef enum pz_op {
    PZ_OP_END = 0,              /* of the innermost open zone */
    PZ_OP_BEGIN_VALUES = 1,     /* uint32_t site, values (wire/format.h) */
    PZ_OP_UNWIND = 2,           /* uint32_t depth: zones deeper than this will never get an end */
    PZ_OP_GAP = 3,              /* pz_gap_data */
    PZ_OP_STACK = 4,            /* uint64_t return addresses, innermost first, for the next event */
    PZ_OP_COUNTERS = 5,         /* n uint64_t values, n status bytes, for the next PZ_OP_END */
    PZ_OP_COUNTERS_PENDING = 6, /* uint64_t ticket, likewise; see pz_late_counters_record */
    PZ_OP_LOCK_WAIT = 7,        /* pz_lock_data, as are the next four */
    PZ_OP_LOCK_ACQUIRE = 8,     /* with no wait before it, the lock was free */
    PZ_OP_LOCK_FAIL = 9,        /* a try-lock failed, or a wait gave up */
    PZ_OP_LOCK_RELEASE = 10,    /* PZ_LOCK_SHARED may be missing: pthread's unlock cannot tell */
    PZ_OP_LOCK_DESTROY = 11,
    PZ_OP_ALLOC = 12,       /* pz_memory_data */
    PZ_OP_FREE = 13,        /* pz_memory_data, with no size */
    PZ_OP_PLOT = 14,        /* uint32_t site, double */
    PZ_OP_MESSAGE = 15,     /* uint32_t site, values */
    PZ_OP_FRAME = 16,       /* uint32_t site, then pz_frame_data but in version 1 */
    PZ_OP_ASYNC_BEGIN = 17, /* uint32_t site, uint64_t id, values */
    PZ_OP_ASYNC_END = 18,   /* uint32_t site, uint64_t id; joined by the site's name and the id */
    PZ_OP_FLOW_OUT = 19,    /* uint64_t id */
    PZ_OP_FLOW_IN = 20,     /* uint64_t id */
    PZ_OP_FRAME_BEGIN = 21, /* uint32_t site, pz_frame_data */
    PZ_OP_FRAME_END = 22,   /* likewise */
    PZ_OP_EARLIER = 23,     /* pz_earlier_data, just after a begin in a pz_open_zones_record */
    PZ_OP_VALUES = 26,      /* uint32_t site, values: more for the innermost open zone */
    PZ_OP_VALUES_AT = 27,   /* uint32_t site, uint32_t depth, values: for the zone at that depth */
    PZ_OP_FIBER = 28, /* PZ_FIBER_DATA_BYTES of pz_fiber_data, then the fiber's name or nothing */
    PZ_OP_COUNTERS_SO_FAR = 29, /* uint32_t depth, then as PZ_OP_COUNTERS: its fiber is leaving */
    PZ_OP_GPU_ZONE = 30,        /* pz_gpu_zone_data (wire/gpu.h) */
    PZ_OP_SPAN = 31, /* uint32_t site, uint64_t start ticks, values; the site's group is a kind */
    PZ_OP_BEGIN = 32
} pz_op;

#define PZ_GAP_SAME_DEPTH UINT32_MAX

/** Events were dropped. One long loss may come as several of these. */
typedef struct pz_gap_data {
    uint64_t from_ticks;
    uint64_t to_ticks;
    uint64_t zones;        /* whole zones, whose begins were dropped */
    uint64_t others;       /* lock, memory and other events */
    uint32_t lowest_depth; /* open zones deeper than this lost their ends; or PZ_GAP_SAME_DEPTH */
    uint32_t reserved;
} pz_gap_data;

typedef struct pz_lock_data {
    uint64_t lock; /* its address */
    uint32_t mode; /* PZ_LOCK_...: those of perfzone.h and of runtime/markup/lock_events.h */
    uint32_t reserved;
} pz_lock_data;

/** Pools are the same if their sites have the same name. Site 0 is "heap". */
typedef struct pz_memory_data {
    uint32_t site;
    uint32_t reserved;
    uint64_t address;
    uint64_t bytes;
} pz_memory_data;

/** What a zone spent before a snapshot's window: in children that ended, and suspended. */
typedef struct pz_earlier_data {
    uint64_t child_ticks;
    uint64_t suspended_ticks;
} pz_earlier_data;

typedef struct pz_frame_data {
    uint64_t number;    /* of the series' latest frame to begin, from 1; 0 if it is not known */
    uint64_t budget_ns; /* 0 for none */
} pz_frame_data;

/** Bits of pz_fiber_data.flags. With neither of the first two, or with no data at all, the thread
 * runs its own code again.
 */
enum {
    PZ_FIBER_ENTERS = 1 << 0,    /* the thread's events now belong to the fiber `id` */
    PZ_FIBER_ONLY_ENDS = 1 << 1, /* the fiber `id` is destroyed, and the thread does not switch */
    PZ_FIBER_ENDS_PREVIOUS = 1 << 2, /* the fiber that the thread was running is destroyed */
    PZ_FIBER_IS_LATE = 1 << 3        /* one or more switches before this time were not written */
};

typedef struct pz_fiber_data {
    uint64_t id;
    uint16_t depth; /* how many zones are open on what the thread now runs */
    uint16_t flags;
} pz_fiber_data;

#define PZ_FIBER_DATA_BYTES 12
#define PZ_FIBER_NAME_BYTES 64 /* with a NUL, which is not sent */

/* Decoding */

typedef struct pz_wire_event {
    uint32_t op;   /* a pz_op */
    uint32_t site; /* of PZ_OP_BEGIN only; not checked */
    uint64_t ticks;
    pz_bytes data; /* not set for PZ_OP_BEGIN and PZ_OP_END */
} pz_wire_event;

typedef struct pz_event_decoder {
    const uint8_t *ops, *ops_end;
    const uint8_t *times, *times_end;
    const uint8_t *data, *data_end;
    uint64_t ticks;
    bool damaged;
} pz_event_decoder;

PZ_HOT pz_event_decoder pz_event_decoder_of(const pz_events_record *record)
{
    return (pz_event_decoder){record->ops.data,   record->ops.data + record->ops.bytes,
                              record->times.data, record->times.data + record->times.bytes,
                              record->data.data,  record->data.data + record->data.bytes,
                              record->base_ticks, false};
}

/** False at the end of the record, or with `damaged` set if its columns do not agree. */
PZ_HOT bool pz_event_next(pz_event_decoder *decoder, pz_wire_event *event)
{
    uint64_t op;
    uint64_t number;

    if (PZ_UNLIKELY(decoder->ops == decoder->ops_end))
        return false;
    if (PZ_UNLIKELY(!pz_varint_get(&decoder->ops, decoder->ops_end, &op) ||
                    !pz_varint_get(&decoder->times, decoder->times_end, &number)))
        goto damaged;
    event->ticks = decoder->ticks += number;
    if (op == PZ_OP_END) {
        event->op = PZ_OP_END;
        return true;
    }
    if (op >= PZ_OP_BEGIN) {
        event->op = PZ_OP_BEGIN;
        event->site = (uint32_t)(op - PZ_OP_BEGIN);
        return true;
    }
    if (PZ_UNLIKELY(!pz_varint_get(&decoder->data, decoder->data_end, &number) ||
                    number > (size_t)(decoder->data_end - decoder->data)))
        goto damaged;
    event->op = (uint32_t)op;
    event->data = (pz_bytes){decoder->data, number};
    decoder->data += number;
    return true;

damaged:
    decoder->damaged = true;
    return false;
}

/** Take the next `bytes` of an event's data. False if it is too short. */
PZ_HOT bool pz_bytes_take(pz_bytes *data, void *out, size_t bytes)
{
    if (PZ_UNLIKELY(data->bytes < bytes))
        return false;
    memcpy(out, data->data, bytes);
    data->data += bytes;
    data->bytes -= bytes;
    return true;
}

/* Encoding */

/**
 * The ends of three columns that the caller owns. An event needs room for a varint in each, and
 * for its data. `ticks` starts as the record's base.
 */
typedef struct pz_event_encoder {
    uint8_t *ops;
    uint8_t *times;
    uint8_t *data;
    uint64_t ticks;
} pz_event_encoder;

/** CPUs' counters can disagree by a little. A step back of this size is a restart instead. */
#define PZ_RESTART_TICKS (UINT64_C(1) << 26)

/** Add PZ_OP_END, or PZ_OP_BEGIN plus a site. A time that goes back a little is held as it was. */
PZ_HOT void pz_event_put(pz_event_encoder *encoder, uint32_t op, uint64_t ticks)
{
    if (PZ_UNLIKELY(ticks < encoder->ticks) && encoder->ticks - ticks < PZ_RESTART_TICKS)
        ticks = encoder->ticks;
    encoder->ops = pz_varint_put(encoder->ops, op);
    encoder->times = pz_varint_put(encoder->times, ticks - encoder->ticks);
    encoder->ticks = ticks;
}

/** Add any other op. Returns where the caller writes its `bytes` of data. */
PZ_HOT uint8_t *pz_event_put_data(pz_event_encoder *encoder, pz_op op, uint64_t ticks, size_t bytes)
{
    pz_event_put(encoder, op, ticks);
    uint8_t *data = pz_varint_put(encoder->data, bytes);
    encoder->data = data + bytes;
    return data;
}

/** The record for what was added between `start`, a copy of the fresh encoder, and `end`. */
PZ_HOT pz_record pz_event_record(uint64_t thread, const pz_event_encoder *start,
                                 const pz_event_encoder *end)
{
    return (pz_record){.kind = PZ_RECORD_EVENTS,
                       .events = {thread,
                                  start->ticks,
                                  {start->ops, (size_t)(end->ops - start->ops)},
                                  {start->times, (size_t)(end->times - start->times)},
                                  {start->data, (size_t)(end->data - start->data)}}};
}

#endif

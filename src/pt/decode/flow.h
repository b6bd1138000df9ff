/* SPDX-License-Identifier: MIT */
/*
 * Follows one stream through the code, a block at a time.
 *
 * The hardware gives a time only with some branches. Events wait in a batch until the next such
 * reading, and then share the time and cycles since the last one by their instruction counts.
 */
#ifndef PZ_PT_DECODE_FLOW_H
#define PZ_PT_DECODE_FLOW_H

#include "pt/decode/tokens.h"
#include "pt/perf_data/image.h"

typedef enum pz_pt_event_kind {
    PZ_PT_EVENT_RUN,       /* `block` ran at `ip`, and went to `to`; `detail` is 1 if END follows */
    PZ_PT_EVENT_BEGIN,     /* tracing starts at `to`; `detail` is 1 if that is in mid-run */
    PZ_PT_EVENT_END,       /* the last block left the trace */
    PZ_PT_EVENT_INTERRUPT, /* before `ip`, to `to`; `detail` is a pz_pt_cause */
    PZ_PT_EVENT_SUSPEND,   /* an interrupt before `ip` left the trace */
    PZ_PT_EVENT_NOTE,      /* `note`, at `ip` if that is known */
    PZ_PT_EVENT_LOSS       /* at `ip`; `detail` is a pz_pt_loss, and `to` the bytes skipped */
} pz_pt_event_kind;

typedef struct pz_pt_event {
    uint8_t kind, detail;
    bool taken;      /* RUN: by its branch */
    bool is_reading; /* the hardware measured the time here */
    uint32_t note;   /* index into the batch's notes */
    pz_pt_block *block;
    pz_pt_block *target; /* the block at `to`, if its code is known */
    uint64_t ip, to;     /* 0 if not known */
    uint64_t cycles;     /* spent in this event */
    uint64_t ns;         /* when it was over */
} pz_pt_event;

/** Events of one thread in one address space, on one turn on a CPU. */
typedef struct pz_pt_batch {
    pz_pt_thread *thread;
    const pz_pt_space *space;
    int32_t cpu;
    uint32_t count;
    pz_pt_event *events;
    GArray *notes; /* struct pt_packet */
} pz_pt_batch;

typedef struct pz_pt_flow pz_pt_flow;

pz_pt_flow *pz_pt_flow_new(const pz_pt_settings *settings, const pz_pt_stream *stream,
                           pz_pt_image *image);
void pz_pt_flow_free(pz_pt_flow *flow);

/** Never an empty batch; NULL at the end. It lasts until the next call. */
const pz_pt_batch *pz_pt_flow_next(pz_pt_flow *flow);

uint64_t pz_pt_flow_bytes_read(const pz_pt_flow *flow);
bool pz_pt_flow_saw_cyc(const pz_pt_flow *flow);

#endif

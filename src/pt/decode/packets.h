/* SPDX-License-Identifier: MIT */
/* The packets of one stream in order, decoded by libipt, across pieces and past damage. */
#ifndef PZ_PT_DECODE_PACKETS_H
#define PZ_PT_DECODE_PACKETS_H

#include <intel-pt.h>

#include "pt/perf_data/recording.h"

/** Why control flow is not known for a while. */
typedef enum pz_pt_loss {
    PZ_PT_LOSS_NONE,
    PZ_PT_LOSS_DAMAGE,
    PZ_PT_LOSS_BUFFER_FULL,
    PZ_PT_LOSS_SNAPSHOT,
    PZ_PT_LOSS_OVERFLOW,
    PZ_PT_LOSS_NO_CODE,
    PZ_PT_LOSS_MISMATCH,
    PZ_PT_LOSS_KINDS
} pz_pt_loss;

const char *pz_pt_loss_key(pz_pt_loss loss);  /* for JSON: "buffer_full" */
const char *pz_pt_loss_text(pz_pt_loss loss); /* for people */

typedef struct pz_pt_packets {
    const pz_pt_stream *stream;
    const pz_pt_piece *piece;          /* NULL before the first */
    struct pt_packet_decoder *decoder; /* NULL while a PSB has to be found */
    uint64_t at;                       /* in the piece */
    uint64_t released;
    uint64_t bytes_before; /* in the earlier pieces */
    uint64_t last_ip;
    pz_pt_loss loss; /* these two describe the last PZ_PT_READ_LOSS */
    uint64_t skipped_bytes;
} pz_pt_packets;

typedef enum pz_pt_read {
    PZ_PT_READ_PACKET,
    PZ_PT_READ_LOSS, /* the next packet, if there is one, is a PSB */
    PZ_PT_READ_END
} pz_pt_read;

void pz_pt_packets_init(pz_pt_packets *packets, const pz_pt_stream *stream);
void pz_pt_packets_clear(pz_pt_packets *packets);

/** The address in a FUP or TIP packet comes out whole, or as 0 if it is suppressed. */
pz_pt_read pz_pt_packets_next(pz_pt_packets *packets, struct pt_packet *packet);

/** Moves to the next PSB, or to the end, and gives the bytes passed over. */
uint64_t pz_pt_packets_skip_to_psb(pz_pt_packets *packets);

/** Where in the stream the next packet starts. */
static inline uint64_t pz_pt_packets_offset(const pz_pt_packets *packets)
{
    return packets->piece ? packets->piece->offset + packets->at : 0;
}

enum {
    PZ_PT_PACKET_TYPES = ppt_ptw + 1
};

/** As Intel's manual spells it. Both sizes of TNT have one name. */
const char *pz_pt_packet_name(enum pt_packet_type type);

/** Appends the packet's payload in words. */
void pz_pt_packet_describe(const struct pt_packet *packet, GString *out);

#endif

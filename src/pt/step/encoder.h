/* SPDX-License-Identifier: MIT */
/* Writes Intel PT packets with libipt, and compresses addresses and branches as a CPU does. */
#ifndef PZ_PT_STEP_ENCODER_H
#define PZ_PT_STEP_ENCODER_H

#include <glib.h>
#include <intel-pt.h>
#include <stdbool.h>

typedef struct pz_pt_encoder {
    GByteArray *bytes; /* take them away whenever you like */
    struct pt_encoder *libipt;
    uint8_t scratch[32];
    uint64_t last_ip;
    uint64_t bytes_since_psb;
    uint8_t bits, bit_count;
} pz_pt_encoder;

pz_pt_encoder *pz_pt_encoder_new(void);
void pz_pt_encoder_free(pz_pt_encoder *encoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_pt_encoder, pz_pt_encoder_free)

/** A conditional branch, or a compressed return. It waits for a TNT packet to fill. */
void pz_pt_encode_bit(pz_pt_encoder *encoder, bool taken);
void pz_pt_encode_waiting_bits(pz_pt_encoder *encoder);

/** Ahead of the waiting bits, as a timing packet may be. */
void pz_pt_encode_now(pz_pt_encoder *encoder, const struct pt_packet *packet);

/* These write the waiting bits first. */

void pz_pt_encode(pz_pt_encoder *encoder, struct pt_packet packet);

/** A FUP or one of the TIPs. An `ip` of 0 is suppressed. */
void pz_pt_encode_address(pz_pt_encoder *encoder, enum pt_packet_type type, uint64_t ip);

/** A PSB, `status` packets, 64-bit mode, a FUP unless `ip` is 0, and the PSBEND. */
void pz_pt_encode_psb(pz_pt_encoder *encoder, uint64_t ip, const struct pt_packet *status,
                      size_t status_count);

#endif

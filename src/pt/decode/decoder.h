/* SPDX-License-Identifier: MIT */
/* Decodes a whole recording into batches of events, each thread's in the order they happened. */
#ifndef PZ_PT_DECODE_DECODER_H
#define PZ_PT_DECODE_DECODER_H

#include "pt/calls/tally.h"
#include "pt/decode/flow.h"

typedef struct pz_pt_decoder pz_pt_decoder;

/** The recording must outlive the decoder. */
pz_status pz_pt_decoder_new(pz_pt_recording *recording, const pz_pt_code_options *options,
                            pz_pt_decoder **out, pz_error *err);
void pz_pt_decoder_free(pz_pt_decoder *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_pt_decoder, pz_pt_decoder_free)

/** NULL at the end. Blocks, functions and threads last as long as the decoder. */
const pz_pt_batch *pz_pt_decoder_next(pz_pt_decoder *decoder);

/** Out of the recording's trace_bytes. */
uint64_t pz_pt_decoder_bytes_read(const pz_pt_decoder *decoder);

pz_pt_cycles_source pz_pt_decoder_cycles_source(const pz_pt_decoder *decoder);

/** How often each kind of loss was met. */
typedef struct pz_pt_losses {
    uint64_t count[PZ_PT_LOSS_KINDS], bytes[PZ_PT_LOSS_KINDS];
} pz_pt_losses;

static inline void pz_pt_losses_add(pz_pt_losses *losses, pz_pt_loss loss, uint64_t bytes)
{
    losses->count[loss]++;
    losses->bytes[loss] += bytes;
}

/** Adds a sentence for each kind to the recording's warnings. */
void pz_pt_losses_report(const pz_pt_losses *losses, pz_pt_recording *recording);

#endif

/* SPDX-License-Identifier: MIT */
/* Folds packets that belong together, such as FUP and TIP, into timed facts about control flow. */
#ifndef PZ_PT_DECODE_TOKENS_H
#define PZ_PT_DECODE_TOKENS_H

#include "pt/decode/clock.h"
#include "pt/decode/packets.h"

typedef enum pz_pt_token_kind {
    PZ_PT_TOKEN_BITS,          /* outcomes of conditional branches, the oldest highest */
    PZ_PT_TOKEN_TARGET,        /* of an indirect branch: `to` */
    PZ_PT_TOKEN_ENABLE,        /* at `to` */
    PZ_PT_TOKEN_DISABLE,       /* by a branch, to `to` if that is not 0 */
    PZ_PT_TOKEN_INTERRUPT,     /* before `at`, to `to` */
    PZ_PT_TOKEN_INTERRUPT_OFF, /* before `at`, to code that is not traced */
    PZ_PT_TOKEN_SYNC,          /* a PSB, or the end of an overflow; tracing is off if `at` is 0 */
    PZ_PT_TOKEN_NOTE,          /* `packet`, which happened at `at` if that is not 0 */
    PZ_PT_TOKEN_LOSS,
    PZ_PT_TOKEN_END
} pz_pt_token_kind;

typedef enum pz_pt_cause {
    PZ_PT_CAUSE_INTERRUPT,
    PZ_PT_CAUSE_ABORT, /* of a transaction */
    PZ_PT_CAUSE_VM_EXIT
} pz_pt_cause;

typedef struct pz_pt_token {
    pz_pt_token_kind kind;
    uint8_t bit_count;
    uint8_t mode_bits; /* 16, 32 or 64: of the code at `to` */
    uint8_t detail;    /* pz_pt_cause, pz_pt_loss, or for a NOTE whether an instruction made it */
    uint64_t at, to;   /* BITS keeps its bits in `to`, and LOSS the bytes skipped */
    uint64_t tsc, cycles;
    struct pt_packet packet;
} pz_pt_token;

typedef struct pz_pt_tokens {
    pz_pt_packets packets;
    pz_pt_clock clock;
    uint8_t mode_bits;
    uint8_t cause, noted_ratio;
    bool in_guest, in_psb, after_overflow;
    uint64_t fup_ip; /* waits for its TIP, or for the end of the PSB */
    bool holds_note; /* `note` waits for its FUP */
    struct pt_packet note;
    bool replays; /* `replay` was read too early */
    struct pt_packet replay;
} pz_pt_tokens;

void pz_pt_tokens_init(pz_pt_tokens *tokens, const pz_pt_settings *settings,
                       const pz_pt_stream *stream);
void pz_pt_tokens_next(pz_pt_tokens *tokens, pz_pt_token *token);

/** Gives the bytes passed over. */
uint64_t pz_pt_tokens_skip_to_psb(pz_pt_tokens *tokens);

#endif

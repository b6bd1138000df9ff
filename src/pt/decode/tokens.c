/* SPDX-License-Identifier: MIT */
/* The grammar of packets: which FUP belongs to what, and what a PSB only repeats. */
#include "pt/decode/tokens.h"

void pz_pt_tokens_init(pz_pt_tokens *tokens, const pz_pt_settings *settings,
                       const pz_pt_stream *stream)
{
    *tokens = (pz_pt_tokens){.clock.settings = settings, .mode_bits = 64};
    pz_pt_packets_init(&tokens->packets, stream);
}

static void forget_compound(pz_pt_tokens *tokens)
{
    tokens->fup_ip = 0;
    tokens->cause = PZ_PT_CAUSE_INTERRUPT;
    tokens->in_psb = tokens->after_overflow = tokens->holds_note = false;
}

uint64_t pz_pt_tokens_skip_to_psb(pz_pt_tokens *tokens)
{
    if (tokens->in_psb || (tokens->replays && tokens->replay.type == ppt_psb))
        return 0;
    tokens->replays = false;
    forget_compound(tokens);
    pz_pt_clock_reset(&tokens->clock);
    return pz_pt_packets_skip_to_psb(&tokens->packets);
}

static bool make_note(pz_pt_token *token, const struct pt_packet *packet, uint64_t at,
                      bool by_instruction)
{
    token->kind = PZ_PT_TOKEN_NOTE;
    token->packet = *packet;
    token->at = at;
    token->detail = by_instruction;
    return true;
}

static bool hold_note(pz_pt_tokens *tokens, const struct pt_packet *packet)
{
    tokens->note = *packet;
    tokens->holds_note = true;
    return false;
}

static bool fold_fup(pz_pt_tokens *tokens, uint64_t ip, pz_pt_token *token)
{
    if (tokens->holds_note) {
        tokens->holds_note = tokens->after_overflow = false;
        return make_note(token, &tokens->note, ip, tokens->note.type == ppt_ptw);
    }
    if (tokens->after_overflow && !tokens->in_psb) {
        tokens->after_overflow = false;
        token->kind = PZ_PT_TOKEN_SYNC;
        token->at = ip;
        return true;
    }
    tokens->fup_ip = ip;
    return false;
}

static bool fold_tip(pz_pt_tokens *tokens, const struct pt_packet *packet, pz_pt_token *token)
{
    token->at = tokens->fup_ip;
    token->to = packet->payload.ip.ip;
    token->detail = tokens->cause;
    if (packet->type == ppt_tip)
        token->kind = token->at ? PZ_PT_TOKEN_INTERRUPT : PZ_PT_TOKEN_TARGET;
    else if (packet->type == ppt_tip_pgd)
        token->kind = token->at ? PZ_PT_TOKEN_INTERRUPT_OFF : PZ_PT_TOKEN_DISABLE;
    else
        token->kind = PZ_PT_TOKEN_ENABLE;
    forget_compound(tokens);
    return true;
}

static bool fold_mode(pz_pt_tokens *tokens, const struct pt_packet *packet)
{
    const struct pt_packet_mode *mode = &packet->payload.mode;

    if (mode->leaf == pt_mol_exec)
        tokens->mode_bits = mode->bits.exec.csl ? 64 : mode->bits.exec.csd ? 32 : 16;
    else if (tokens->in_psb || !tokens->clock.tracing)
        return false;
    else if (mode->bits.tsx.abrt)
        tokens->cause = PZ_PT_CAUSE_ABORT;
    else
        hold_note(tokens, packet);
    return false;
}

static bool fold_paging(pz_pt_tokens *tokens, const struct pt_packet *packet, pz_pt_token *token)
{
    bool in_guest = packet->payload.pip.nr;

    if (tokens->fup_ip && !tokens->in_psb && tokens->in_guest && !in_guest)
        tokens->cause = PZ_PT_CAUSE_VM_EXIT;
    tokens->in_guest = in_guest;
    return !tokens->in_psb && make_note(token, packet, 0, !tokens->fup_ip);
}

/* True when `packet` completes a token. */
static bool fold(pz_pt_tokens *tokens, const struct pt_packet *packet, pz_pt_token *token)
{
    bool is_filler = packet->type == ppt_pad || packet->type == ppt_mtc;

    /* The FUP that a note announced did not come. */
    if (tokens->holds_note && packet->type != ppt_fup && !is_filler) {
        tokens->holds_note = false;
        tokens->replay = *packet;
        tokens->replays = true;
        return make_note(token, &tokens->note, 0, false);
    }
    pz_pt_clock_update(&tokens->clock, packet, tokens->packets.piece->reference);

    switch (packet->type) {
    case ppt_tnt_8:
    case ppt_tnt_64:
        token->kind = PZ_PT_TOKEN_BITS;
        token->to = packet->payload.tnt.payload;
        token->bit_count = packet->payload.tnt.bit_size;
        tokens->fup_ip = 0;
        return token->bit_count > 0;
    case ppt_tip:
    case ppt_tip_pge:
    case ppt_tip_pgd:
        return fold_tip(tokens, packet, token);
    case ppt_fup:
        return fold_fup(tokens, packet->payload.ip.ip, token);
    case ppt_psb:
        forget_compound(tokens);
        tokens->in_psb = true;
        return false;
    case ppt_psbend:
        token->kind = PZ_PT_TOKEN_SYNC;
        token->at = tokens->fup_ip;
        forget_compound(tokens);
        return true;
    case ppt_ovf:
        forget_compound(tokens);
        tokens->after_overflow = true;
        token->kind = PZ_PT_TOKEN_LOSS;
        token->detail = PZ_PT_LOSS_OVERFLOW;
        token->to = 0;
        return true;
    case ppt_mode:
        return fold_mode(tokens, packet);
    case ppt_pip:
        return fold_paging(tokens, packet, token);
    case ppt_cbr:
        if (packet->payload.cbr.ratio == tokens->noted_ratio)
            return false;
        tokens->noted_ratio = packet->payload.cbr.ratio;
        return make_note(token, packet, 0, false);
    case ppt_ptw:
        return packet->payload.ptw.ip ? hold_note(tokens, packet)
                                      : make_note(token, packet, 0, true);
    case ppt_exstop:
        return packet->payload.exstop.ip ? hold_note(tokens, packet)
                                         : make_note(token, packet, 0, false);
    case ppt_vmcs:
    case ppt_mwait:
    case ppt_pwre:
    case ppt_pwrx:
    case ppt_stop:
    case ppt_mnt:
        return !tokens->in_psb && make_note(token, packet, 0, false);
    default:
        return false;
    }
}

static void fold_break(pz_pt_tokens *tokens, pz_pt_read read, pz_pt_token *token)
{
    if (read == PZ_PT_READ_END && tokens->holds_note) {
        tokens->holds_note = false;
        make_note(token, &tokens->note, 0, false);
        return;
    }
    token->kind = read == PZ_PT_READ_END ? PZ_PT_TOKEN_END : PZ_PT_TOKEN_LOSS;
    token->detail = tokens->packets.loss;
    token->to = tokens->packets.skipped_bytes;
    forget_compound(tokens);
    pz_pt_clock_reset(&tokens->clock);
}

void pz_pt_tokens_next(pz_pt_tokens *tokens, pz_pt_token *token)
{
    struct pt_packet packet;

    token->at = 0;
    for (;;) {
        pz_pt_read read = PZ_PT_READ_PACKET;
        if (G_UNLIKELY(tokens->replays)) {
            tokens->replays = false;
            packet = tokens->replay;
        } else {
            read = pz_pt_packets_next(&tokens->packets, &packet);
        }

        if (G_UNLIKELY(read != PZ_PT_READ_PACKET)) {
            fold_break(tokens, read, token);
            break;
        }
        if (packet.type == ppt_cyc)
            pz_pt_clock_add_cycles(&tokens->clock, packet.payload.cyc.value);
        else if (fold(tokens, &packet, token))
            break;
    }
    token->mode_bits = tokens->mode_bits;
    token->tsc = pz_pt_clock_tsc(&tokens->clock);
    token->cycles = tokens->clock.traced_cycles;
}

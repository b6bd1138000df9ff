/* SPDX-License-Identifier: MIT */
/* The arithmetic of the timing packets. */
#include "pt/decode/clock.h"

#define TSC_PACKET_MASK ((1ULL << 56) - 1)

/* About a day. Outside a PSB, a longer jump is far more likely to be damage than time. */
#define TSC_JUMP_MAX (1ULL << 48)

void pz_pt_clock_reset(pz_pt_clock *clock)
{
    *clock = (pz_pt_clock){.settings = clock->settings,
                           .traced_cycles = clock->traced_cycles,
                           .all_cycles = clock->all_cycles,
                           .has_cyc = clock->has_cyc};
}

static void set_anchor(pz_pt_clock *clock, uint64_t tsc)
{
    const pz_pt_settings *settings = clock->settings;

    /* With no CYC packets, cycles follow from the time that passed and the core's frequency. */
    if (!settings->has_cyc && !clock->has_cyc && settings->has_mtc && settings->nominal_ratio &&
        clock->tracing && clock->anchor_tsc && tsc > clock->anchor_tsc) {
        uint64_t scaled = (tsc - clock->anchor_tsc) * clock->core_ratio + clock->cycle_remainder;
        clock->traced_cycles += scaled / settings->nominal_ratio;
        clock->cycle_remainder = scaled % settings->nominal_ratio;
    }
    clock->anchor_tsc = tsc;
    clock->cycles_since_anchor = 0;
}

static void read_tsc(pz_pt_clock *clock, uint64_t low_bits, uint64_t reference)
{
    uint64_t tsc = low_bits | (reference & ~TSC_PACKET_MASK);
    uint64_t jump = MAX(tsc, clock->anchor_tsc) - MIN(tsc, clock->anchor_tsc);

    clock->tsc_is_good = clock->in_psb || !clock->anchor_tsc || jump < TSC_JUMP_MAX;
    if (clock->tsc_is_good)
        set_anchor(clock, tsc);
}

static void read_mtc(pz_pt_clock *clock, uint8_t payload)
{
    const pz_pt_settings *settings = clock->settings;
    uint32_t crystal = (uint32_t)payload << settings->mtc_period;
    uint32_t mask = (256U << settings->mtc_period) - 1;

    if (!clock->has_tma || !settings->has_mtc)
        return;
    if (!clock->has_mtc_since_tma) {
        mask &= UINT16_MAX; /* all that TMA holds */
        /* An MTC can be held up until after the TMA that followed it. */
        if (((clock->last_crystal - crystal) & mask) < MIN(1U << settings->mtc_period, mask / 2))
            return;
    }
    clock->has_mtc_since_tma = true;
    clock->crystal_ticks += (crystal - clock->last_crystal) & mask;
    clock->last_crystal = crystal;
    set_anchor(clock, clock->crystal_tsc + clock->crystal_ticks * settings->tsc_ctc_numerator /
                                               settings->tsc_ctc_denominator);
}

static void read_cbr(pz_pt_clock *clock, uint8_t ratio)
{
    set_anchor(clock, pz_pt_clock_tsc(clock));
    clock->core_ratio = ratio;
    clock->ticks_per_cycle_q20 =
        ratio ? ((uint64_t)clock->settings->nominal_ratio << 20) / ratio : 0;
}

void pz_pt_clock_update(pz_pt_clock *clock, const struct pt_packet *packet, uint64_t reference)
{
    switch (packet->type) {
    case ppt_cyc:
        pz_pt_clock_add_cycles(clock, packet->payload.cyc.value);
        break;
    case ppt_mtc:
        read_mtc(clock, packet->payload.mtc.ctc);
        break;
    case ppt_tsc:
        read_tsc(clock, packet->payload.tsc.tsc, reference);
        break;
    case ppt_tma:
        clock->has_tma = clock->tsc_is_good;
        clock->has_mtc_since_tma = false;
        clock->crystal_tsc = clock->anchor_tsc - packet->payload.tma.fc;
        clock->crystal_ticks = 0;
        clock->last_crystal = packet->payload.tma.ctc;
        break;
    case ppt_cbr:
        read_cbr(clock, packet->payload.cbr.ratio);
        break;
    case ppt_psb:
    case ppt_psbend:
        clock->in_psb = packet->type == ppt_psb;
        break;
    case ppt_fup:
        clock->tracing |= clock->in_psb || clock->after_overflow;
        clock->after_overflow = false;
        break;
    case ppt_tip_pge:
    case ppt_tip_pgd:
    case ppt_ovf:
        clock->tracing = packet->type == ppt_tip_pge;
        clock->after_overflow = packet->type == ppt_ovf;
        clock->in_psb = false;
        break;
    default:
        break;
    }
}

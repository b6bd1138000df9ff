/* SPDX-License-Identifier: MIT */
/*
 * Rebuilds time and cycles from timing packets. TSC gives the time outright. TMA ties it to the
 * crystal clock, whose ticks MTC reports. CYC counts core cycles in between, at the ratio in CBR.
 */
#ifndef PZ_PT_DECODE_CLOCK_H
#define PZ_PT_DECODE_CLOCK_H

#include <intel-pt.h>

#include "pt/perf_data/recording.h"

typedef struct pz_pt_clock {
    const pz_pt_settings *settings;
    uint64_t traced_cycles; /* only while tracing was on: CYC also counts while it is off */
    uint64_t all_cycles;
    uint64_t anchor_tsc; /* at the last TSC, MTC or CBR packet; 0 until there is one */
    uint64_t cycles_since_anchor;
    uint64_t ticks_per_cycle_q20;
    uint64_t crystal_tsc, crystal_ticks; /* the TSC at the last TMA, and crystal ticks since */
    uint64_t cycle_remainder;
    uint32_t last_crystal;
    uint8_t core_ratio;
    bool has_tma, has_mtc_since_tma, has_cyc;
    bool tracing, in_psb, after_overflow, tsc_is_good;
} pz_pt_clock;

/** Forgets the time, as after damage, but not the cycles counted so far. */
void pz_pt_clock_reset(pz_pt_clock *clock);

/** Takes every packet. `reference` gives the TSC's top byte, which packets leave out. */
void pz_pt_clock_update(pz_pt_clock *clock, const struct pt_packet *packet, uint64_t reference);

static inline void pz_pt_clock_add_cycles(pz_pt_clock *clock, uint64_t cycles)
{
    clock->has_cyc = true;
    clock->all_cycles += cycles;
    clock->cycles_since_anchor += cycles;
    clock->traced_cycles += clock->tracing ? cycles : 0;
}

/** An estimate, which can step back a little at the next anchor. 0 if not known. */
static inline uint64_t pz_pt_clock_tsc(const pz_pt_clock *clock)
{
    uint64_t ticks = clock->cycles_since_anchor * clock->ticks_per_cycle_q20 >> 20;

    return clock->anchor_tsc ? clock->anchor_tsc + ticks : 0;
}

/** On perf's clock, which the side records use. */
static inline uint64_t pz_pt_tsc_to_ns(const pz_pt_settings *settings, uint64_t tsc)
{
    return settings->time_zero +
           (uint64_t)((unsigned __int128)tsc * settings->time_mult >> settings->time_shift);
}

#endif

/* SPDX-License-Identifier: MIT */
/*
 * Adds up calls by function and by path. A path is the set of the function's own instructions
 * that a call ran, so calls that differ only in how often a loop went round share one.
 */
#ifndef PZ_PT_CALLS_TALLY_H
#define PZ_PT_CALLS_TALLY_H

#include "pt/code/module.h"
#include "store/model.h"

typedef enum pz_pt_cycles_source {
    PZ_PT_CYCLES_NONE,
    PZ_PT_CYCLES_FROM_MTC,
    PZ_PT_CYCLES_FROM_CYC
} pz_pt_cycles_source;

/** What one call, or all the calls of a path, did in one block. */
typedef struct pz_pt_visit {
    pz_pt_block *block;
    uint64_t runs, taken, cycles;
    uint32_t outer; /* the block's `visit` before this one was made */
} pz_pt_visit;

typedef struct pz_pt_spread {
    uint64_t count, total, min, max;
} pz_pt_spread;

static inline void pz_pt_spread_add(pz_pt_spread *spread, uint64_t value)
{
    spread->min = spread->count++ ? MIN(spread->min, value) : value;
    spread->max = MAX(spread->max, value);
    spread->total += value;
}

/** A backward branch. Whether it really closes a loop is settled when paths are shown. */
typedef struct pz_pt_loop_tally {
    uint64_t head_offset;
    pz_pt_spread trips; /* how often the instruction at the head ran in a call */
} pz_pt_loop_tally;

typedef struct pz_pt_caller_tally {
    const pz_pt_function *function; /* NULL if not seen */
    uint64_t calls;
} pz_pt_caller_tally;

typedef struct pz_pt_path_tally {
    struct pz_pt_tally *of;
    uint32_t index;                    /* among all paths */
    uint32_t number;                   /* from 1 for the commonest; 0 for the function's `other` */
    pz_pt_spread instructions, cycles; /* callees included */
    GArray *visits;                    /* pz_pt_visit, in the order of their first run */
    GHashTable *visit_by_block;
    GArray *loops, *callers;
    int64_t slowest_call;
    uint64_t slowest_cost;
} pz_pt_path_tally;

typedef struct pz_pt_tally {
    pz_pt_function *function;
    GPtrArray *paths;
    pz_pt_path_tally *other; /* takes the calls that come after too many paths */
    uint64_t incomplete_calls;
    const pz_site_info *sites[2]; /* for plain calls, and for those with a note */
} pz_pt_tally;

typedef struct pz_pt_tallies {
    GPtrArray *functions; /* pz_pt_tally */
    GPtrArray *paths;     /* pz_pt_path_tally, by index */
    GHashTable *path_by_key;
    struct pz_pt_route **routes;
    GPtrArray *used_slots; /* of the routes */
    uint64_t visit_count, route_words;
    uint64_t instructions, cycles; /* of everything, incomplete calls included */
    uint64_t calls_left_filter;    /* by a tail call, so that their return was not seen */
    pz_pt_function unknown;        /* what is called where there is no code */
} pz_pt_tallies;

void pz_pt_tallies_init(pz_pt_tallies *tallies);
void pz_pt_tallies_clear(pz_pt_tallies *tallies);

/** Made on first use. */
pz_pt_tally *pz_pt_tally_of(pz_pt_tallies *tallies, pz_pt_function *function);

typedef struct pz_pt_call {
    pz_pt_function *function, *caller;
    const pz_pt_visit *visits;
    uint32_t visit_count;
    uint64_t instructions, cycles;
} pz_pt_call;

/** Counts a call whose own code was all seen, and gives its path. */
pz_pt_path_tally *pz_pt_tally_call(pz_pt_tallies *tallies, const pz_pt_call *call);

/** Sorts each function's paths and numbers them. Functions of one name share the numbers. */
void pz_pt_tallies_number(pz_pt_tallies *tallies);

#endif

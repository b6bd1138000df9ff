/* SPDX-License-Identifier: MIT */
/*
 * The account of a call: where all of its time went. It is the call's critical path, with the
 * time for which a thread on it ran divided among the stacks that were sampled there.
 */
#ifndef PZ_QUERY_CALLS_ACCOUNT_H
#define PZ_QUERY_CALLS_ACCOUNT_H

#include "query/critical_path.h"
#include "query/result/result.h"
#include "query/samples/samples.h"

/** Time that one thread spent in one way: running one stack, in one wait, or pre-empted. */
typedef struct pz_piece {
    const pz_path_step *step; /* one of those that it sums */
    uint32_t thread;
    uint32_t stack; /* 0 if it is not known */
    pz_sample_mode mode;
    uint32_t samples; /* 0 for a wait, and for running time that no sample covers */
    uint32_t waits;   /* how many it stands for */
    bool is_spread;   /* they are short ones, taken to be like the one that was recorded */
    double time;
} pz_piece;

typedef struct pz_account {
    pz_trace *trace;
    uint32_t thread;
    pz_critical_path path;
    GArray *pieces;          /* of pz_piece; their times add up to the call's */
    GArray *samples;         /* of pz_piece, one for each sample, by step */
    GPtrArray *spread_steps; /* owns the steps of pieces that are spread */
} pz_account;

/** The thread that ran a zone, ended an async span or marked a frame; 0 if it is not known. */
uint32_t pz_call_thread(pz_trace *trace, const pz_span *call);

pz_account pz_account_make(pz_trace *trace, uint32_t thread, int64_t from, int64_t to);
void pz_account_clear(pz_account *account);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_account, pz_account_clear)

/** For a step that was pre-empted: appends pieces for what the thread that had the CPU ran. */
void pz_account_sample_rival(const pz_account *account, const pz_path_step *step, GArray *pieces);

static inline bool pz_step_runs(const pz_path_step *step)
{
    return step->state == PZ_STEP_RUNNING || step->state == PZ_STEP_UNKNOWN;
}

/**
 * Appends what a piece was: "running parse (json.c:88)", or "waiting on a condition in get, for
 * worker 3, which was waiting in fsync on /log". `frame` is the one to name; it may be NULL.
 */
void pz_piece_append_text(const pz_account *account, const pz_piece *piece,
                          const pz_stack_frame *frame, GString *out);

extern const pz_row_type pz_path_row;

/** Puts the critical path in about `most` rows at most. One of several threads has no thread. */
void pz_account_put_path(const pz_account *account, size_t most, pz_result *rows);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * A root cause is what the last thread on a critical path was doing: running one function, or
 * waiting for something that is no recorded thread. Each claims pieces of the slow calls' accounts.
 */
#ifndef PZ_QUERY_WHY_ROOTS_H
#define PZ_QUERY_WHY_ROOTS_H

#include "query/why/inquiry.h"

typedef struct pz_root {
    const char *function; /* NULL for a wait */
    const char *inner;    /* the innermost function in which most of that time lies */
    double normal_time;   /* in a normal call, on average */
    /* Normal calls do the same in about the same share of their time, so it may be jitter. */
    bool is_usual;
    /* A caller of `function` that lost much more, and that normal calls hardly enter; or NULL. */
    const char *whole;
    double whole_time;
} pz_root;

/** A piece of a call's account. Those of one call are next to each other. */
typedef struct pz_claim {
    pz_piece piece;
    pz_suspect *call;
    double weight;    /* how many calls it speaks for, those with no sample included */
    bool ran_briefly; /* its call may have had no sample */
    const pz_root *root;
} pz_claim;

typedef struct pz_root_search {
    pz_inquiry *inquiry;
    GArray *slow, *normal; /* of pz_claim; the weights of normal ones give a mean */
    double extra;          /* of all slow calls, less the pre-emption that has no root cause */
    GPtrArray *roots;
} pz_root_search;

/** Divides the sampled time of the slow calls among the functions that set them apart. */
void pz_roots_find_functions(pz_root_search *search);

/** What a root cause came to in the slow calls for which it is named. */
typedef struct pz_root_total {
    GPtrArray *claims;
    const pz_claim *example; /* the longest in the call that lost most to it */
    size_t calls, samples;
    double stands_for,
        weight; /* the calls that they represent, and with those that were not seen */
    double time, duration, extra, credit, worst, preempted;
} pz_root_total;

/** Appends what the claim was, as in "running parse (json.c:88)". */
void pz_root_append_text(const pz_claim *claim, GString *out);

void pz_root_report(pz_inquiry *inquiry, const pz_root *root, const pz_root_total *total);

static inline pz_claim *pz_claim_at(const GArray *claims, size_t index)
{
    return &g_array_index(claims, pz_claim, index);
}

/** The index after the last claim of the call that has the claim at `first`. */
static inline guint pz_claims_end_of_call(const GArray *claims, guint first)
{
    guint end = first;
    while (end < claims->len && pz_claim_at(claims, end)->call == pz_claim_at(claims, first)->call)
        end++;
    return end;
}

#endif

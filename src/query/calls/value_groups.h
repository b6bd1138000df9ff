/* SPDX-License-Identifier: MIT */
/* Calls grouped by the value of one argument, to see which values are slower. */
#ifndef PZ_QUERY_CALLS_VALUE_GROUPS_H
#define PZ_QUERY_CALLS_VALUE_GROUPS_H

#include "query/result/result.h"

extern const pz_row_type pz_value_group_row;

/** A fair sample of a zone's calls, and its slowest calls. Both hold pz_span pointers. */
typedef struct pz_call_evidence {
    const GPtrArray *sample;  /* shortest first */
    const GPtrArray *slowest; /* those not in the sample, so that no rare, slow value is missed */
    int64_t all_known_from;   /* the two hold every call that is at least this long */
    double weight;            /* how many calls each shorter one stands for */
} pz_call_evidence;

/**
 * Puts three cells: a table of at most 24 groups, in the order of their values; the group of the
 * calls that are in none of those, or null; and how many of the sample these are.
 */
void pz_value_groups_put(pz_result *out, const pz_call_evidence *calls, const char *argument);

#endif

/* SPDX-License-Identifier: MIT */
/* Calls grouped by the value of one argument, to see which values are slower. */
#ifndef PZ_QUERY_CALLS_VALUE_GROUPS_H
#define PZ_QUERY_CALLS_VALUE_GROUPS_H

#include "query/calls/field.h"

enum {
    PZ_VALUE_GROUPS_MAX = 24
};

typedef struct pz_value_group {
    pz_reading low, high; /* equal unless the group is a range of numbers */
    size_t count;
    int64_t p50, p99, max;
    double ratio; /* of its median to that of the other calls; NaN if there are none */
    bool slower;
} pz_value_group;

typedef struct pz_value_groups {
    pz_value_group groups[PZ_VALUE_GROUPS_MAX]; /* by value */
    size_t count;
    size_t other_count; /* calls with a text that is not among the commonest */
} pz_value_groups;

/** `calls` holds pz_span pointers, shortest first. The groups' texts point into them. */
void pz_value_groups_make(const pz_catalog *catalog, const GPtrArray *calls, const char *argument,
                          pz_value_groups *out);

#endif

/* SPDX-License-Identifier: MIT */
/* Finds the labels that the slow calls share. */
#ifndef PZ_FLEET_ANSWERS_SHARED_LABELS_H
#define PZ_FLEET_ANSWERS_SHARED_LABELS_H

#include "fleet/survey.h"

/** One process's calls of the zone. */
typedef struct pz_share {
    const pz_group *group;
    uint64_t calls, slow_calls;
} pz_share;

typedef struct pz_shared_label {
    const char *name, *value;
    uint64_t calls, slow_calls, processes;
    uint64_t other_calls, other_slow_calls; /* of the processes that it was set against */
    double strength;                        /* the part of all slow calls that it accounts for */
    const pz_group *slowest;
} pz_shared_label;

/**
 * Gives pz_shared_label, strongest first, for g_array_unref(). Each is found among the processes
 * that those before it do not have, so a slow host does not make its region look slow too.
 */
GArray *pz_find_shared_labels(const pz_share *shares, size_t count);

#endif

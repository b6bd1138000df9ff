/* SPDX-License-Identifier: MIT */
/* Finds the name that a misspelt one was meant to be. Allocates nothing. */
#ifndef PZ_COUNTERS_NAMES_SPELLING_H
#define PZ_COUNTERS_NAMES_SPELLING_H

/** Edits between two names, ignoring letter case; a swap of neighbours is one edit. */
unsigned pz_spelling_distance(const char *a, const char *b);

/** Start as {.typed = name}, offer every candidate, then read `best`: NULL if none is close. */
typedef struct pz_nearest {
    const char *typed;
    const char *best;
    unsigned distance;
} pz_nearest;

void pz_nearest_offer(pz_nearest *nearest, const char *candidate);

#endif

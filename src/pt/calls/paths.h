/* SPDX-License-Identifier: MIT */
/* A function's paths side by side: where each parts from the commonest, and which loops it has. */
#ifndef PZ_PT_CALLS_PATHS_H
#define PZ_PT_CALLS_PATHS_H

#include "pt/calls/profile.h"

typedef struct pz_pt_path_view {
    const pz_pt_listing *listing;
    const pz_pt_path *path;
    const pz_pt_insn *parts_at; /* NULL for the commonest */
    bool parts_by_taking;       /* if that branch is a conditional one */
    GArray *loops;              /* the path's pz_pt_loop that are real ones */
} pz_pt_path_view;

/** All functions of one name count as one. */
typedef struct pz_pt_paths {
    const pz_pt_profile *profile;
    const char *name;
    uint64_t calls, incomplete_calls;
    uint64_t other_calls; /* complete, but came after too many paths */
    GPtrArray *listings;
    GArray *views; /* pz_pt_path_view, by number */
} pz_pt_paths;

/** A C++ function may be named without its parameters, if that is clear enough. */
pz_status pz_pt_paths_find(const pz_pt_profile *profile, const char *name, pz_pt_paths **out,
                           pz_error *err);
void pz_pt_paths_free(pz_pt_paths *paths);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_pt_paths, pz_pt_paths_free)

/** NULL if there is no path of that number. */
const pz_pt_path_view *pz_pt_paths_view(const pz_pt_paths *paths, uint64_t number);

static inline double pz_pt_spread_mean(const pz_pt_spread *spread)
{
    return (double)spread->total / (double)MAX(spread->count, 1);
}

#endif

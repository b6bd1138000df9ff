/* SPDX-License-Identifier: MIT */
/*
 * A profile: samples added up by stack, and from that by function or by source line. Its
 * weights are in pz_samples_unit().
 */
#ifndef PZ_QUERY_SAMPLES_PROFILE_H
#define PZ_QUERY_SAMPLES_PROFILE_H

#include "query/samples/samples.h"

/** All the samples with one thread, stack and mode. */
typedef struct pz_profile_entry {
    uint32_t thread, stack;
    pz_sample_mode mode;
    int64_t count, weight;
} pz_profile_entry;

/** Zeroed, it is empty. */
typedef struct pz_profile {
    GArray *entries; /* of pz_profile_entry, as first seen; NULL while there are none */
    GHashTable *places;
    int64_t count, weight;
} pz_profile;

/** A pz_sample_visitor, whose context is a pz_profile. */
void pz_profile_add(void *profile, const pz_sample *sample);

static inline guint pz_profile_entry_count(const pz_profile *profile)
{
    return profile->entries ? profile->entries->len : 0;
}

void pz_profile_clear(pz_profile *profile);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_profile, pz_profile_clear)

/** A function or a source line. Its texts are the catalog's. */
typedef struct pz_hot_spot {
    const char *function, *module, *file;
    uint32_t line;  /* of a function: its hottest */
    int64_t count;  /* of the samples in `self` */
    int64_t self;   /* with it innermost, the kernel's time for it included */
    int64_t kernel; /* that part of `self` */
    int64_t total;  /* with it anywhere in the stack, counted once */
} pz_hot_spot;

/** Each gives an array of pz_hot_spot, most self time first, for g_array_unref(). */
GArray *pz_profile_functions(const pz_profile *profile, const pz_catalog *catalog);
GArray *pz_profile_lines(const pz_profile *profile, const pz_catalog *catalog);

#endif

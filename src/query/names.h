/* SPDX-License-Identifier: MIT */
/* From the names that users type to sites and tracks, and back. */
#ifndef PZ_QUERY_NAMES_H
#define PZ_QUERY_NAMES_H

#include "store/read/trace.h"

/** Appends the ids of the sites of exactly that name to an array of uint32_t. May suggest one. */
pz_status pz_sites_named(const pz_catalog *catalog, pz_kind kind, const char *name, GArray *ids,
                         pz_error *err);

/** Appends the threads whose name, group or tid is `pattern`, in which * and ? are wild. */
pz_status pz_threads_matching(const pz_catalog *catalog, const char *pattern, GArray *ids,
                              pz_error *err);

bool pz_name_matches(GPatternSpec *pattern, const char *name);

/** The tracks of a kind that belong to those threads, as uint32_t; for g_array_unref(). */
GArray *pz_tracks_of_threads(const pz_catalog *catalog, const GArray *threads, pz_kind kind);

bool pz_catalog_has_track(const pz_catalog *catalog, pz_kind kind);

/** The thread's name, or "thread TID" if it has none. For g_free(). */
char *pz_thread_label(const pz_catalog *catalog, uint32_t thread);

#endif

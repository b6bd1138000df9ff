/* SPDX-License-Identifier: MIT */
/*
 * What people type to find calls: terms with spaces between, all of which must hold.
 *
 *   parse "not found"      the name or the text contains this, in any ASCII case
 *   id=3  size>=4kB        an argument or a counter; also with != < <= >
 *   duration>10ms          also `self` and `start`
 *   name=parse             also `kind`, `thread` and `state`, where no argument has that name
 */
#ifndef PZ_QUERY_CALLS_SEARCH_H
#define PZ_QUERY_CALLS_SEARCH_H

#include "store/read/scan.h"

typedef struct pz_search pz_search;

/** Fails with PZ_ERR_ARGUMENT if a time has no unit. */
pz_status pz_search_parse(const pz_trace *trace, const char *text, pz_search **out, pz_error *err);

/** A search for the whole text, as if it stood in quotes. */
pz_search *pz_search_for_phrase(const pz_trace *trace, const char *text);

void pz_search_free(pz_search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_search, pz_search_free)

/** Narrows the filter by the search's bounds on time, so that the store can skip what is outside.
 */
void pz_search_narrow(const pz_search *search, pz_scan_filter *filter);

bool pz_search_could_match(pz_search *search, const pz_site_info *site);
bool pz_search_matches(pz_search *search, const pz_span *span);

/** Whether every span of the site matches, by its name alone. */
bool pz_search_matches_all(pz_search *search, const pz_site_info *site);

#endif

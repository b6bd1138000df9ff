/* SPDX-License-Identifier: MIT */
/* Which of Windows' counter sources count the portable events. */
#ifndef PZ_COUNTERS_ETW_NAMES_H
#define PZ_COUNTERS_ETW_NAMES_H

#include <stddef.h>

/** A portable name, then the sources that count it, best first, then NULL. NULL past the last. */
const char *const *pz_etw_synonyms_at(size_t index);

/** The first row that has `name` in any place, or NULL. */
const char *const *pz_etw_synonyms_of(const char *name);

#endif

/* SPDX-License-Identifier: MIT */
/* Finds the calls that ran inside others of their own kind, so that totals count time once. */
#ifndef PZ_STORE_READ_RECURSION_H
#define PZ_STORE_READ_RECURSION_H

#include "store/read/totals.h"

/**
 * Fills in `nested` in a table that pz_trace_totals() made from this selection and coverage.
 * A family is the sites that are shown as one zone. `families` has a number for each row of the
 * table: its family's, from 1 to the number of rows, or 0 to leave the row alone.
 */
pz_status pz_trace_find_recursion(pz_trace *trace, const pz_selection *selection,
                                  const pz_coverage *coverage, const uint32_t *families,
                                  pz_site_totals *table, pz_error *err);

/** The part of that which is for async spans. */
pz_status pz_find_async_recursion(pz_trace *trace, const pz_selection *selection,
                                  const uint32_t *families, pz_site_totals *table, pz_error *err);

#endif

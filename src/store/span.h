/* SPDX-License-Identifier: MIT */
/* What a span carries: its arguments, its text and its counters. */
#ifndef PZ_STORE_SPAN_H
#define PZ_STORE_SPAN_H

#include <glib.h>

#include "store/model.h"

/** A copy that owns its arguments and counters, for g_free(). */
pz_span *pz_span_copy(const pz_span *span);
size_t pz_span_copy_bytes(const pz_span *span);

bool pz_span_has_same_arguments(const pz_span *a, const pz_span *b);

/** Fills a value for each of the site's parameters, and gives how many. */
uint32_t pz_span_arguments(const pz_span *span, const pz_site_info *site,
                           pz_value values[PZ_SPAN_ARGUMENTS_MAX]);

/** Fills in the last argument of that name, and gives its parameter; NULL if there is none. */
const pz_parameter *pz_span_argument(const pz_span *span, const pz_site_info *site,
                                     const char *name, pz_value *value);

/** A numeric or reference argument, or 0 if there is none of that name. */
uint64_t pz_span_number(const pz_span *span, const pz_site_info *site, const char *name);

/** How many of the site's parameters are arguments: all but a last one of PZ_VALUE_SUSPENDED. */
uint32_t pz_site_argument_count(const pz_site_info *site);

/** For how long a zone's fiber was on no thread while the zone was open. */
int64_t pz_span_suspended(const pz_span *span, const pz_site_info *site);

/** Appends the arguments as the site's format shows them. The bytes may not be UTF-8. */
void pz_span_text(const pz_span *span, const pz_site_info *site, GString *out);

/** Appends one of pz_span_arguments() as pz_span_text() shows it, less any padding. */
void pz_argument_text(const pz_site_info *site, const pz_value *values, uint32_t index,
                      GString *out);

/** The letter of the format's conversion for that parameter, as `x` in "%08x"; or 0. */
char pz_argument_conversion(const pz_site_info *site, uint32_t index);

/** Appends one value, plainly. */
void pz_value_text(pz_value_type type, const pz_value *value, GString *out);

/** The counts for the whole span, children included. */
void pz_span_counts(const pz_span *span, pz_counts *counts);

#endif

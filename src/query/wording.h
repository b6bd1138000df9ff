/* SPDX-License-Identifier: MIT */
/* Figures for the sentences of `why` and `diff`. */
#ifndef PZ_QUERY_WORDING_H
#define PZ_QUERY_WORDING_H

#include <glib.h>

#include "base/units.h"
#include "store/model.h"

pz_figure pz_format_in_unit(pz_unit unit, double amount); /* 20.1 ms, 1,234 instructions */
pz_figure pz_format_number(double value);                 /* 0.25, 1,234 */
pz_figure pz_format_share(double fraction);               /* 0.05%, 33% */
pz_figure pz_format_change(double fraction);              /* -4.2%, +130%, x12 */

/** An argument's value, with every digit if it is whole. */
void pz_append_number(long double value, GString *out);

/** The first so many characters, then "..." if there were more. For g_free(). */
char *pz_shorten(const char *text, long characters);

/** A duration such as "10ms"; or a bare number, if the unit is instructions. */
pz_status pz_parse_in_unit(pz_unit unit, const char *text, int64_t *amount, pz_error *err);

static inline const char *pz_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif

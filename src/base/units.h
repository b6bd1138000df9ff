/* SPDX-License-Identifier: MIT */
/* Durations, sizes and counts as people type and read them. */
#ifndef PZ_BASE_UNITS_H
#define PZ_BASE_UNITS_H

#include <stdint.h>

#include "base/error.h"

/** Returned by value, so that several fit in one printf: `pz_format_count(n).text`. */
typedef struct pz_figure {
    char text[32];
} pz_figure;

pz_figure pz_format_duration(double ns); /* 850 ns, 20.1 ms, 3.25 h */
pz_figure pz_format_size(double bytes);  /* 512 B, 4.19 MB */
pz_figure pz_format_count(uint64_t n);   /* 1,234,567 */

/** Digits that read back as the same double; or NaN, Infinity or -Infinity. */
pz_figure pz_format_exactly(double value);

/** "10ms", "1.5 s", "1h30m", "90 days". Only 0 may go without a unit. */
pz_status pz_parse_duration(const char *text, int64_t *ns, pz_error *err);

/** "4096", "20GB" (powers of 1000), "64 MiB" or "64M" (powers of 1024). */
pz_status pz_parse_size(const char *text, int64_t *bytes, pz_error *err);

#endif

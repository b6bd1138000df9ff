/* SPDX-License-Identifier: MIT */
/* Writes metrics as OpenMetrics, or in Prometheus's older text format, which has no exemplars. */
#ifndef PZ_SERVER_TELEMETRY_EXPOSITION_H
#define PZ_SERVER_TELEMETRY_EXPOSITION_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PZ_OPENMETRICS_TYPE "application/openmetrics-text"

typedef struct pz_exposition {
    GString *text;
    bool is_open_metrics;
} pz_exposition;

/** Appends NAME="VALUE" to a list of labels. The value may be any bytes. */
void pz_exposition_add_label(GString *labels, const char *name, const char *value);

/** A name that Prometheus takes, for g_free(): what it does not allow becomes `_`. */
char *pz_exposition_label_name(const char *name);

/** Begins a family of that type. A counter's name ends in _total. */
void pz_exposition_family(const pz_exposition *out, const char *name, const char *type,
                          const char *help);

/** `labels` may be "". */
void pz_exposition_sample(const pz_exposition *out, const char *name, const char *labels,
                          double value);

/** A family of one sample: a counter if the name ends in _total, and otherwise a gauge. */
void pz_exposition_single(const pz_exposition *out, const char *name, double value,
                          const char *help);

/** Appends nanoseconds as seconds, with no rounding. */
void pz_exposition_add_seconds(GString *text, uint64_t ns);

void pz_exposition_end(const pz_exposition *out);
const char *pz_exposition_content_type(const pz_exposition *out);

#endif

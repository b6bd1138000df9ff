/* SPDX-License-Identifier: MIT */
/* Counts the calls and the losses that are new in the traces since the last scrape. */
#ifndef PZ_SERVER_TELEMETRY_ZONE_METRICS_H
#define PZ_SERVER_TELEMETRY_ZONE_METRICS_H

#include "base/error.h"
#include "server/telemetry/exposition.h"

enum {
    PZ_DEFAULT_MAX_SERIES = 20000
};

typedef struct pz_zone_metrics_setting {
    const char *dir;
    const char *url;     /* of this server, for the exemplars' links */
    char *const *labels; /* of programs, that histograms have besides app and build */
    int64_t max_series;
} pz_zone_metrics_setting;

typedef struct pz_zone_metrics pz_zone_metrics;

/** Call before collecting starts. What the setting points to is borrowed. */
pz_status pz_zone_metrics_new(const pz_zone_metrics_setting *setting, pz_zone_metrics **out,
                              pz_error *err);
void pz_zone_metrics_free(pz_zone_metrics *metrics);

/** From any thread. It reads traces for a few seconds at most. */
void pz_zone_metrics_write(pz_zone_metrics *metrics, const pz_exposition *out);

#endif

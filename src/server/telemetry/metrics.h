/* SPDX-License-Identifier: MIT */
/* The answer of /metrics: the zones' histograms, and the server's own health. */
#ifndef PZ_SERVER_TELEMETRY_METRICS_H
#define PZ_SERVER_TELEMETRY_METRICS_H

#include "server/sessions.h"
#include "server/telemetry/otlp_sender.h"
#include "server/telemetry/zone_metrics.h"
#include "server/tls.h"

typedef struct pz_metrics {
    const char *dir;
    pz_sessions *sessions;
    pz_zone_metrics *zones;
    bool ships; /* to ClickHouse */
    /* Either may be NULL. */
    pz_otlp_sender *otlp;
    const pz_certificate *certificate;
} pz_metrics;

/** From any thread but the event loop's, since it reads traces. */
void pz_metrics_write(const pz_metrics *metrics, const pz_exposition *out);

#endif

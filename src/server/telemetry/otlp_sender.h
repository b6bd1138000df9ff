/* SPDX-License-Identifier: MIT */
/* The thread that sends the chosen calls of every session to an OTLP receiver, over HTTP. */
#ifndef PZ_SERVER_TELEMETRY_OTLP_SENDER_H
#define PZ_SERVER_TELEMETRY_OTLP_SENDER_H

#include "query/otlp/choice.h"

typedef struct pz_otlp_sender pz_otlp_sender;

typedef struct pz_otlp_sender_setting {
    const char *dir;
    const char *receiver; /* a URL; one with no path gets /v1/traces */
    const char *headers;  /* as in OTEL_EXPORTER_OTLP_HEADERS; or NULL */
    pz_otlp_options options;
} pz_otlp_sender_setting;

/** Call before collecting starts. What the setting points to is borrowed. */
pz_status pz_otlp_sender_start(const pz_otlp_sender_setting *setting, pz_otlp_sender **out,
                               pz_error *err);

/** Takes a few seconds at most to send what is left. */
void pz_otlp_sender_stop(pz_otlp_sender *sender);

typedef struct pz_otlp_counts {
    uint64_t sent, rejected; /* spans */
    uint64_t failures;       /* requests, which are made again */
} pz_otlp_counts;

pz_otlp_counts pz_otlp_sender_count(pz_otlp_sender *sender);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * The two threads behind a server's answers about many sessions: one summarizes the traces, and
 * one ships the summaries to ClickHouse. Both only read the traces, so collecting never waits.
 */
#ifndef PZ_SERVER_SUMMARIZER_H
#define PZ_SERVER_SUMMARIZER_H

#include "fleet/clickhouse/client.h"
#include "fleet/survey.h"

typedef struct pz_summarizer pz_summarizer;

typedef struct pz_summarizer_setting {
    const char *dir;
    int64_t max_bytes;         /* of summaries; 0 for no limit */
    pz_clickhouse *clickhouse; /* or NULL */
    const char *url;           /* at which other collectors and people reach this one */
    const char *token;         /* or NULL */
} pz_summarizer_setting;

/** What the setting points to is borrowed. */
pz_status pz_summarizer_start(const pz_summarizer_setting *setting, pz_summarizer **out,
                              pz_error *err);

/** With ClickHouse, takes a few seconds at most to ship what is left. */
void pz_summarizer_stop(pz_summarizer *summarizer);

/** The source for this server's answers: its folder, or the whole cluster. */
pz_source *pz_summarizer_source(const pz_summarizer *summarizer);

typedef struct pz_summarizer_state {
    int64_t summarized_until, shipped_until; /* every call that had arrived by then; 0 at first */
    uint64_t shipped_bytes, shipping_failures;
    int64_t summarizing_cpu_ns, shipping_cpu_ns;
    char problem[sizeof((pz_error *)NULL)->message]; /* why shipping is held up, or "" */
} pz_summarizer_state;

pz_summarizer_state pz_summarizer_describe(pz_summarizer *summarizer);

#endif

/* SPDX-License-Identifier: MIT */
/* One program's connection to its session: frames into ingest, and acknowledgements back. */
#ifndef PZ_SERVER_COLLECT_PRODUCER_H
#define PZ_SERVER_COLLECT_PRODUCER_H

#include "ingest/ingest.h"
#include "server/collect/uploads.h"

typedef struct pz_producer {
    pz_peer *peer;
    pz_fetcher *fetcher;
    pz_ingest *ingest;
    const char *session;                          /* its id, for the log */
    uint64_t committing, committed, acknowledged; /* the next sequence, as of each */
    int64_t heard_us, spoke_us;
    bool is_gone;
} pz_producer;

/** Takes the peer, and borrows the rest. */
pz_producer *pz_producer_new(pz_peer *peer, pz_ingest *ingest, pz_uploads *uploads,
                             const char *session);
void pz_producer_free(pz_producer *producer);

pz_stream_status pz_producer_stream(const pz_producer *producer);

/** Reads what has arrived and feeds the whole frames. Gives how many bytes of the stream that was.
 */
size_t pz_producer_read(pz_producer *producer);

/** Acknowledges what is committed, and asks for symbols. True while there are some to fetch. */
bool pz_producer_answer(pz_producer *producer, int64_t now_us);

/** Sets `is_gone`, and logs the reason unless the stream had ended. */
void pz_producer_drop(pz_producer *producer, const char *reason);

#endif

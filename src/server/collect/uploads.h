/* SPDX-License-Identifier: MIT */
/* Fetching symbol files from programs, each file once however many programs have it. */
#ifndef PZ_SERVER_COLLECT_UPLOADS_H
#define PZ_SERVER_COLLECT_UPLOADS_H

#include "server/collect/peer.h"
#include "symbols/build_id.h"

/** What all sessions share. Any thread may call. */
typedef struct pz_uploads pz_uploads;

/** `store` is a symbol store, which may grow to `store_max_bytes`; with 0, nothing is fetched. */
pz_status pz_uploads_open(const char *store, uint64_t store_max_bytes, pz_uploads **out,
                          pz_error *err);
void pz_uploads_free(pz_uploads *uploads);
const char *pz_uploads_store(const pz_uploads *uploads);

/** A session for which a file has come, and that file. False if there are no more. */
bool pz_uploads_take_arrival(pz_uploads *uploads, uint64_t *session, pz_build_id *id);

/** What is being fetched from one connection. Its own thread calls. */
typedef struct pz_fetcher pz_fetcher;

pz_fetcher *pz_fetcher_new(pz_uploads *uploads, pz_peer *peer);
void pz_fetcher_free(pz_fetcher *fetcher); /* drops a file that is half there */

/** The program has this module. */
void pz_fetcher_add(pz_fetcher *fetcher, pz_bytes build_id);

/** Asks for the next file unless one is under way. False if there is nothing left to fetch. */
bool pz_fetcher_ask(pz_fetcher *fetcher);

/** Takes a PZ_CONTROL_FILE_PART. Fails only if the program broke the protocol. */
pz_status pz_fetcher_take(pz_fetcher *fetcher, const pz_control *part, pz_error *err);

#endif

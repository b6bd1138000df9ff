/* SPDX-License-Identifier: MIT */
/*
 * The collector's end of the link to recorded programs. Each process hands over its buffer as
 * shared memory when it starts to record; the collector drains the buffers itself.
 */
#ifndef PZ_RECORD_LINK_H
#define PZ_RECORD_LINK_H

#include "ingest/ingest.h"
#include "wire/tally.h"

typedef struct pz_record_link pz_record_link;

/** Is told, in a sentence for the user, why a process is not recorded. */
typedef void pz_record_warn(const char *message);

pz_status pz_record_link_open(pz_record_warn *warn, pz_record_link **out, pz_error *err);

/** Programs that still run are told that nobody listens, and stop recording. Accepts NULL. */
void pz_record_link_close(pz_record_link *link);

/** The value of PERFZONE_RECORD that leads a program here. */
const char *pz_record_link_address(const pz_record_link *link);

/** Readable when a process wants to join. */
int pz_record_link_descriptor(const pz_record_link *link);

/** Admits new processes. True if there was one. */
bool pz_record_link_admit(pz_record_link *link);

/**
 * Makes one pass over every buffer. `*bytes` is how much that gave.
 * With `last`, the streams of processes that still run are ended too.
 */
pz_status pz_record_link_collect(pz_record_link *link, pz_ingest *ingest, bool last, size_t *bytes,
                                 pz_error *err);

/** The processes that have gone missing since the last call. */
pz_tally pz_record_link_take_missing(pz_record_link *link);

#endif

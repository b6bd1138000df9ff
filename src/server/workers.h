/* SPDX-License-Identifier: MIT */
/* Threads that take jobs from a queue, below the priority of ingest. */
#ifndef PZ_SERVER_WORKERS_H
#define PZ_SERVER_WORKERS_H

#include "base/error.h"

typedef struct pz_workers pz_workers;

pz_status pz_workers_start(unsigned count, void (*run)(void *job), pz_workers **out, pz_error *err);
void pz_workers_add(pz_workers *workers, void *job);

/** Waits for the jobs that have begun, forgets the others and frees all. Accepts NULL. */
void pz_workers_stop(pz_workers *workers);

#endif

/* SPDX-License-Identifier: MIT */
/* Threads that take jobs from a queue. */
#ifndef PZ_SERVER_HTTP_WORKERS_H
#define PZ_SERVER_HTTP_WORKERS_H

#include "base/error.h"

typedef struct pz_workers pz_workers;

/** `niceness` is added to the process's own. */
pz_status pz_workers_start(unsigned count, int niceness, void (*run)(void *job), pz_workers **out,
                           pz_error *err);
void pz_workers_add(pz_workers *workers, void *job);

/** Waits for the jobs that have begun, forgets the others and frees all. Accepts NULL. */
void pz_workers_stop(pz_workers *workers);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * Runs an observer (observe/observer.h) on a thread of its own, and queues its records for ingest.
 * The kernel's rings fill in a fraction of a second, and the collector can be busy for longer.
 */
#ifndef PZ_RECORD_WATCHER_H
#define PZ_RECORD_WATCHER_H

#include "ingest/ingest.h"
#include "observe/observer.h"

typedef struct pz_watcher pz_watcher;

/** `options` needs no `send`. If nothing can be observed, the reason becomes a notice. */
pz_watcher *pz_watcher_start(const pz_observer_options *options);

bool pz_watcher_is_observing(const pz_watcher *watcher); /* accepts NULL */

typedef enum pz_watcher_reach {
    PZ_WATCHER_QUEUED, /* what was observed a moment ago */
    PZ_WATCHER_NOW,    /* at least every process and thread until now */
    PZ_WATCHER_LAST    /* all, and nothing more is observed */
} pz_watcher_reach;

/**
 * Takes records, and tells ingest of their processes, threads and modules. The rest must wait until
 * ingest has heard from the runtimes of that time, which know of pauses and restarts. Accepts NULL.
 */
pz_status pz_watcher_take(pz_watcher *watcher, pz_watcher_reach reach, pz_writer *writer,
                          pz_ingest *ingest, pz_error *err);

/** Gives ingest that rest, but for what PZ_WATCHER_NOW has just added. Adds its size to `*bytes`.
 */
pz_status pz_watcher_feed(pz_watcher *watcher, pz_writer *writer, pz_ingest *ingest, size_t *bytes,
                          pz_error *err);

void pz_watcher_free(pz_watcher *watcher); /* accepts NULL */

#endif

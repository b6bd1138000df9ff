/* SPDX-License-Identifier: MIT */
/* Runs a program or attaches to one, and collects its events. This layer neither prints nor exits.
 */
#ifndef PZ_RECORD_RECORDER_H
#define PZ_RECORD_RECORDER_H

#include "patch/patcher.h"
#include "record/child.h"
#include "record/link.h"
#include "record/symbol_loader.h"
#include "record/watcher.h"

typedef struct pz_recorder_options {
    const char *path;            /* of the new trace; nothing may be there yet */
    const char *interposed;      /* what the preloaded library records, or NULL */
    bool wait_all;               /* go on until every process that the program started has ended */
    uint32_t samples_per_second; /* 0 for none */
    bool omits_thread_state;     /* and waits with it */
    char *const *functions;      /* the values of --function, then NULL */
    pid_t pid;                   /* of a process to attach to, or 0 */
    uint64_t duration_ns;        /* for that; 0 for as long as it runs */
    const char *agent_path;      /* for that too */
    pz_flight_policy flight;
    pz_record_warn *warn;
} pz_recorder_options;

typedef struct pz_recorder {
    pz_recorder_options options;
    pz_writer *writer;
    pz_ingest *ingest;
    pz_record_link *link;
    pz_symbol_loader *loader;
    pz_watcher *watcher; /* NULL if nothing is observed */
    pz_patcher *patcher; /* NULL if no process has the agent */
    pz_child child;
    /* When attached. */
    bool has_observed_process, has_begun;
    uint64_t started_ns, leaving_ns;
} pz_recorder;

/**
 * Creates the trace and starts the program or attaches. On failure no trace is left, and
 * `recorder->child.exit_status` tells whether the program or the recorder was at fault.
 */
pz_status pz_recorder_start(pz_recorder *recorder, const pz_recorder_options *options,
                            char *const *command, char *const *environment, pz_error *err);

/** Collects until the program has ended, and finishes the trace. On failure it may still run. */
pz_status pz_recorder_collect(pz_recorder *recorder, pz_error *err);

/** Closes the trace. Programs that still run stop recording; `recorder->child` stays valid. */
void pz_recorder_close(pz_recorder *recorder);

#endif

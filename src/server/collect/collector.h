/* SPDX-License-Identifier: MIT */
/* Takes programs' streams into a folder of traces, with a thread for each session. */
#ifndef PZ_SERVER_COLLECT_COLLECTOR_H
#define PZ_SERVER_COLLECT_COLLECTOR_H

#include "server/collect/session_writer.h"

typedef struct pz_collector pz_collector;

/** `dir` and what the setting points to are borrowed. Any thread may make the calls below. */
pz_collector *pz_collector_new(const char *dir, const pz_session_writer_setting *setting);

/** Commits every session and closes its connections. */
void pz_collector_free(pz_collector *collector);

/** Whether a program of this session has ever been let in. */
bool pz_collector_has_session(pz_collector *collector, uint64_t session);

/** Takes a connection that has said HELLO and has been let in. */
void pz_collector_admit(pz_collector *collector, pz_peer *peer);

/** Stops collecting, and tells programs the reason. With NULL, collecting resumes. */
void pz_collector_halt(pz_collector *collector, const char *reason);

/** Why a trace could not be written since this was last asked, for g_free(); or NULL. */
char *pz_collector_take_disk_failure(pz_collector *collector);

/** About how many bytes the traces have grown by, in all. */
uint64_t pz_collector_growth(pz_collector *collector);

/** The session that a trace of this id was collected from. False for any other trace. */
bool pz_collector_session_of(const char *id, uint64_t *session);

/** Hands new symbol files to the sessions that lacked them. False if some may have to wait. */
bool pz_collector_pass_on_symbols(pz_collector *collector);

/** pz_writer_retain() on a session's trace, live or not. A lost one gets its provisional ending
 * back. */
typedef struct pz_retention_job {
    uint64_t known_bytes; /* its size as listed */
    uint64_t max_bytes;
    int64_t before;
} pz_retention_job;

/** Waits until the job is done, and gives the trace's size, or 0. One thread at a time calls. */
uint64_t pz_collector_retain(pz_collector *collector, uint64_t session,
                             const pz_retention_job *job);

#endif

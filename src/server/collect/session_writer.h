/* SPDX-License-Identifier: MIT */
/* One session's trace, open for writing, and the connections that feed it. One thread uses it. */
#ifndef PZ_SERVER_COLLECT_SESSION_WRITER_H
#define PZ_SERVER_COLLECT_SESSION_WRITER_H

#include "server/collect/uploads.h"
#include "server/sessions.h"

typedef struct pz_intake pz_intake;

typedef struct pz_intake_setting {
    pz_sessions *sessions;
    pz_uploads *uploads;
    uint32_t segment_bytes;
    int64_t stall_us; /* a connection that sends no whole frame for this long is closed */
} pz_intake_setting;

/** Goes on with the trace at `path`, which is DIR/ID.pz, or else starts it. */
pz_status pz_intake_open(const pz_intake_setting *setting, const char *path, pz_intake **out,
                         pz_error *err);

/** Takes a connection that has said HELLO, and answers it. */
void pz_intake_join(pz_intake *intake, pz_peer *peer);

/** Waits a little for frames, or for a signal on the eventfd `wake_fd`, and does all that is due.
 */
void pz_intake_work(pz_intake *intake, int wake_fd);

/** True when no program is connected, or the trace can no longer be written. */
bool pz_intake_is_done(const pz_intake *intake);

/** Takes a fair share of memory and processor time, when there are this many sessions. */
void pz_intake_share(pz_intake *intake, unsigned sessions);

void pz_intake_symbols_arrived(pz_intake *intake, const pz_build_id *id);
void pz_intake_retain(pz_intake *intake, uint64_t max_bytes, int64_t before);
uint64_t pz_intake_disk_bytes(const pz_intake *intake);

/**
 * Commits, sends away whoever is connected with `reason`, and frees it. The trace is left ended
 * if all its streams have ended; otherwise lost, with an ending that the next open takes back.
 * Gives the first failure to write it.
 */
pz_status pz_intake_close(pz_intake *intake, const char *reason, pz_error *err);

#endif

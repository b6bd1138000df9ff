/* SPDX-License-Identifier: MIT */
/* One session's trace, open for writing, and the connections that feed it. One thread uses it. */
#ifndef PZ_SERVER_COLLECT_SESSION_WRITER_H
#define PZ_SERVER_COLLECT_SESSION_WRITER_H

#include "server/collect/uploads.h"
#include "server/sessions.h"
#include "store/write/flight_policy.h"

typedef struct pz_session_writer pz_session_writer;

typedef struct pz_session_writer_setting {
    pz_sessions *sessions;
    pz_uploads *uploads;
    uint32_t segment_bytes;
    int64_t stall_us; /* a connection that sends no whole frame for this long is closed */
    pz_flight_policy flight;
} pz_session_writer_setting;

/** Goes on with the trace at `path`, which is DIR/ID.pz, or else starts it. */
pz_status pz_session_writer_open(const pz_session_writer_setting *setting, const char *path,
                                 pz_session_writer **out, pz_error *err);

/** Takes a connection that has said HELLO, and answers it. */
void pz_session_writer_join(pz_session_writer *session_writer, pz_peer *peer);

/** Waits a little for frames, or for a signal on the eventfd `wake_fd`, and does all that is due.
 */
void pz_session_writer_work(pz_session_writer *session_writer, int wake_fd);

/** True when no program is connected, or the trace can no longer be written. */
bool pz_session_writer_is_done(const pz_session_writer *session_writer);

/** Takes a fair share of memory and processor time, when there are this many sessions. */
void pz_session_writer_share(pz_session_writer *session_writer, unsigned sessions);

void pz_session_writer_symbols_arrived(pz_session_writer *session_writer, const pz_build_id *id);
void pz_session_writer_retain(pz_session_writer *session_writer, uint64_t max_bytes,
                              int64_t before);
uint64_t pz_session_writer_disk_bytes(const pz_session_writer *session_writer);

/**
 * Commits, sends away whoever is connected with `reason`, and frees it. The trace is left ended
 * if all its streams have ended; otherwise lost, with an ending that the next open takes back.
 * Gives the first failure to write it.
 */
pz_status pz_session_writer_close(pz_session_writer *session_writer, const char *reason,
                                  pz_error *err);

#endif

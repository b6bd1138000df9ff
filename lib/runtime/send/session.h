/* SPDX-License-Identifier: MIT */
/*
 * What a process shares with the others of its session: the stream file, or else the mailbox.
 * Children inherit them open, since a child may have lost the right or the means to open them.
 */
#ifndef PZ_RUNTIME_SEND_SESSION_H
#define PZ_RUNTIME_SEND_SESSION_H

#include "runtime/os/os.h"
#include "runtime/settings.h"

/** Before each run. A failure is explained in pz_last_error(). */
pz_status pz_session_join(const pz_settings *settings);

/** After each run. The environment's session stays open, for later runs and for children. */
void pz_session_leave(const pz_settings *settings);

/** In a fork child, which may be about to give up its privileges. */
void pz_session_in_child(const pz_settings *settings);

pz_os_file *pz_session_file(void);

/** NULL if the output is a file, or if there is none to be had. */
pz_mailbox *pz_session_mailbox(void);

/** Count this process's recording as missing, wholly or from now on; at most once in a run. */
void pz_session_count_missing(pz_missing_cause cause);

/** Move the mailbox's tally into this process's stream, since a server cannot read it. */
void pz_session_send_tally(void);

#endif

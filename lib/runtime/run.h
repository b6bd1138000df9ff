/* SPDX-License-Identifier: MIT */
/* One run of the recording, from a start to a stop. recording.c lets one thread at a time call
 * these. */
#ifndef PZ_RUNTIME_RUN_H
#define PZ_RUNTIME_RUN_H

#include "runtime/settings.h"

/** `settings` lasts until the run has ended. A failure is explained in pz_last_error(). */
pz_status pz_run_begin(const pz_settings *settings);

/** As pz_stop(). After PZ_ERR_BUSY there can be no other run. */
pz_status pz_run_end(void);

/** On the sender thread: go on in the same buffer, as a new stream. */
bool pz_run_again(void);

/** In a fork child: let go of the parent's run. */
void pz_run_forget(void);

#endif

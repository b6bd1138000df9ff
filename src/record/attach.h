/* SPDX-License-Identifier: MIT */
/* What the recorder does differently for a process that runs already. */
#ifndef PZ_RECORD_ATTACH_H
#define PZ_RECORD_ATTACH_H

#include "record/recorder.h"

/** Before anything is created: whether the process may be recorded as the options ask. */
pz_status pz_attach_check(const pz_recorder_options *options, pz_error *err);

/** Loads the agent, if there are functions to patch or the program has zones of its own. */
pz_status pz_attach_agent(pz_recorder *recorder, char *const *environment, pz_error *err);

/** When it is time, has the process undo everything. True once it has. */
bool pz_attach_is_over(pz_recorder *recorder, uint64_t now_ns);

#endif

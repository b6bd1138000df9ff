/* SPDX-License-Identifier: MIT */
/* Loads the agent into a running process, and starts it. */
#ifndef PZ_PATCH_INJECT_H
#define PZ_PATCH_INJECT_H

#include "patch/tracee.h"

/** Whether the process has a libperfzone of its own. This does not disturb it. */
bool pz_process_has_runtime(pid_t pid);

/** `variables` are "NAME=VALUE". `*longest_stop_ns` is how long one of its threads was held. */
pz_status pz_inject_agent(pid_t pid, const char *agent_path, char *const *variables,
                          uint64_t *longest_stop_ns, pz_error *err);

#endif

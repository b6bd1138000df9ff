/* SPDX-License-Identifier: MIT */
/*
 * `record`'s side of lib/patch/protocol.h. It answers agents on a thread of its own, since reading
 * a module takes a while, and the buffers of other processes must be drained meanwhile.
 */
#ifndef PZ_PATCH_PATCHER_H
#define PZ_PATCH_PATCHER_H

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

typedef struct pz_patcher pz_patcher;

typedef struct pz_patcher_state {
    bool has_heard;   /* from any agent */
    bool is_over;     /* the attached process has left, or there is nothing to stay for */
    uint64_t patched; /* functions, in all processes */
    uint64_t longest_stop_ns;
} pz_patcher_state;

/** `functions` are the values of --function, and may be none. It starts no thread yet. */
pz_status pz_patcher_open(char *const *functions, pz_patcher **out, pz_error *err);

/** The value of PZ_AGENT_VARIABLE that leads an agent here. */
const char *pz_patcher_address(const pz_patcher *patcher);

void pz_patcher_start(pz_patcher *patcher);

/** Loads the agent into a running process, with these variables and the patcher's own. */
pz_status pz_patcher_attach(pz_patcher *patcher, pid_t pid, const char *agent_path,
                            char *const *variables, pz_error *err);

pz_patcher_state pz_patcher_state_of(pz_patcher *patcher);

/** The next sentence for the user, for g_free(); or NULL. */
char *pz_patcher_take_message(pz_patcher *patcher);

/** Asks an attached process to take its patches out and stop recording. */
void pz_patcher_leave(pz_patcher *patcher);

/** Answers no more, and leaves its last messages. It may be called twice. */
void pz_patcher_stop(pz_patcher *patcher);

void pz_patcher_free(pz_patcher *patcher); /* accepts NULL */

#endif

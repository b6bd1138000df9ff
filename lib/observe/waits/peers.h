/* SPDX-License-Identifier: MIT */
/* Which observed processes could end a wait: its peers. */
#ifndef PZ_OBSERVE_WAITS_PEERS_H
#define PZ_OBSERVE_WAITS_PEERS_H

#include "observe/waits/wait.h"

/** Adds those that can be found now. */
void pz_wait_find_peers(pz_observed_wait *wait, const pz_tasks *tasks);

/** The first peer in that process, or NULL. */
const pz_peer *pz_wait_peer(const pz_observed_wait *wait, uint32_t pid);

#endif

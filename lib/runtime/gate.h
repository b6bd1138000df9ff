/* SPDX-License-Identifier: MIT */
/* The gate: the one word that markup reads to learn whether it has anything to do. */
#ifndef PZ_RUNTIME_GATE_H
#define PZ_RUNTIME_GATE_H

#include <stdbool.h>

/** Call after changing `pz_now.open` or `pz_now.paused`. */
void pz_gate_update(void);

/** Whether a recording is due to start at the next event. So it is when the library is loaded. */
void pz_gate_set_due(bool is_due);

/** A new stream has not been told of any pause. */
void pz_gate_reset(void);

#endif

/* SPDX-License-Identifier: MIT */
/* The sender's periodic work besides sending: it reads the sources, modules and resident size. */
#ifndef PZ_RUNTIME_SEND_POLLING_H
#define PZ_RUNTIME_SEND_POLLING_H

#include <stdbool.h>

/** A new stream begins, so everything is due. */
void pz_polling_reset(void);

/** Do what is due. False if every other thread of the program has ended. */
bool pz_polling_run(void);

/** Record the resident size and the sender's CPU time now. Returns as pz_polling_run() does. */
bool pz_polling_read_vitals(void);

#endif

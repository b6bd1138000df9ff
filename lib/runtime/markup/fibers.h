/* SPDX-License-Identifier: MIT */
/* Fibers: each has its own stack of open zones, which a thread takes on as it enters the fiber. */
#ifndef PZ_RUNTIME_MARKUP_FIBERS_H
#define PZ_RUNTIME_MARKUP_FIBERS_H

#include "runtime/markup/fiber_table.h"

/** As a thread joins and leaves the recording. */
void pz_fibers_attach(pz_thread_writer *writer);
void pz_fibers_detach(pz_thread_writer *writer);

/** Write the switch that is untold. False if there is still no space. */
bool pz_fibers_catch_up(pz_thread_writer *writer);

/** A lease for a switch, which is followed during a pause too. It may be empty. */
pz_lease pz_fibers_lease(void);

void pz_fibers_enter_nested(pz_lease *lease, uint64_t id, const char *name);
void pz_fibers_leave(pz_lease *lease);

/** The running fiber's entry in the table, which it gets if it has none. NULL if that is full. */
pz_fiber *pz_fibers_keep(pz_thread_writer *writer);

#endif

/* SPDX-License-Identifier: MIT */
/* Fibers: each has its own stack of open zones, which a thread takes on as it enters the fiber. */
#ifndef PZ_RUNTIME_MARKUP_FIBERS_H
#define PZ_RUNTIME_MARKUP_FIBERS_H

#include "runtime/markup/fiber_table.h"
#include "runtime/markup/zones.h"

#define PZ_FIBER_EVENT_MAX_WORDS (1 + PZ_WORDS(PZ_FIBER_DATA_BYTES + PZ_FIBER_NAME_BYTES))

#define PZ_PLAIN_STACK_DEPTH 8

/* Whether all there is to switch is a copy of PZ_PLAIN_STACK_DEPTH entries. */
PZ_HOT bool pz_fibers_stack_is_plain(const pz_thread_writer *writer, uint64_t top)
{
    return pz_inline_depth(top) <= PZ_PLAIN_STACK_DEPTH &&
           (writer->first_call_block | writer->untracked_calls | writer->fiber.has_counted) == 0;
}

PZ_HOT uint64_t pz_fibers_empty_top(pz_thread_writer *writer)
{
    return pz_zones_top_from(writer->fiber.seed += PZ_ZONE_SEED_STEP, PZ_ZONE_OF_FIBER);
}

PZ_HOT void pz_fibers_load_empty_stack(pz_lease *lease)
{
    pz_thread_writer *writer = lease->writer;

    lease->top = pz_fibers_empty_top(writer);
    writer->call = NULL;
    writer->first_call_block = writer->untracked_calls = 0;
}

/** As a thread joins and leaves the recording. */
void pz_fibers_attach(pz_thread_writer *writer);
void pz_fibers_detach(pz_thread_writer *writer);

/** Write the switch that is untold. False if there is still no space. */
bool pz_fibers_catch_up(pz_thread_writer *writer);

/** A lease for a switch, which is followed during a pause too. It may be empty. */
pz_lease pz_fibers_lease(void);

/** The public calls, in any state. */
void pz_fibers_enter_fully(uint64_t id, const char *name);
void pz_fibers_enter_nested_fully(uint64_t id, const char *name);
void pz_fibers_leave_fully(void);

void pz_fibers_enter_nested(pz_lease *lease, uint64_t id, const char *name);
void pz_fibers_leave(pz_lease *lease);

/** The running fiber's entry in the table, which it gets if it has none. NULL if that is full. */
pz_fiber *pz_fibers_keep(pz_thread_writer *writer);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * Sources: what a recording measures besides time, that is, zone counters and thread state.
 *
 * All of these may use `pz_now`, pz_define() and, for memory, pz_space_take_block() and
 * pz_pool_give(). errno and cancellation are looked after, except in the two zone calls.
 */
#ifndef PZ_RUNTIME_SOURCES_SOURCES_H
#define PZ_RUNTIME_SOURCES_SOURCES_H

#include "runtime/settings.h"
#include "wire/events.h"

#define PZ_ZONE_COUNTS_MAX_BYTES 256

/** Before any thread attaches. `settings` lasts only for the call. */
void pz_sources_start(const pz_settings *settings);
/** No thread writes any more. Release what is left of those that attached, after a last poll. */
void pz_sources_stop(void);
/** In a fork child: close descriptors, but touch neither the buffer nor the kernel's mappings. */
void pz_sources_forget(void);

/**
 * On a thread, at its first event; that may be in a signal handler. `thread` is its id in the
 * stream, and `slot` is below `pz_now.buffer.slot_count`. The result is passed to the calls below.
 */
void *pz_sources_attach(uint32_t thread, uint32_t slot);
/** On the thread as it exits, or on the sender thread if it is gone. Not called at a stop. */
void pz_sources_detach(void *sources);

/** On the sender thread, about every 10 ms, at the same time as any of the calls around it. */
void pz_sources_poll(void);

/** Once for each site: whether its zones go through the two calls below. `name` may be NULL. */
bool pz_sources_choose(const char *name, uint32_t site_flags);

/** Whether those two usually cost less than the timestamps that would measure their cost. */
bool pz_sources_are_cheap(void);

/**
 * The last thing before a chosen zone begins. `depth` counts from 1. False skips this call. With
 * `site` 0 it is a zone that goes on after its fiber was suspended, which is never skipped.
 */
bool pz_sources_begin_zone(void *sources, uint32_t site, uint32_t depth);

/**
 * The first thing after such a zone ends; deeper ones may have been left without an end. Fill
 * `data`, set `*op` to PZ_OP_COUNTERS or PZ_OP_COUNTERS_PENDING, and return the size, or 0.
 */
size_t pz_sources_end_zone(void *sources, uint32_t depth, pz_op *op,
                           uint8_t data[PZ_ZONE_COUNTS_MAX_BYTES]);

#endif

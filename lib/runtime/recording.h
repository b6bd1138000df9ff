/* SPDX-License-Identifier: MIT */
/*
 * The process's one recording, and its life:
 *
 *   UNLOADED --load--> IDLE <--start, stop--> RUNNING --fork--> FORKED --first event--> RUNNING
 *
 * `pz_now` and its buffer may be used by a thread that has a lease (runtime/buffer/writer.h), by
 * the sender thread, and by the thread that is starting or stopping.
 */
#ifndef PZ_RUNTIME_RECORDING_H
#define PZ_RUNTIME_RECORDING_H

#include "runtime/buffer/buffer.h"
#include "runtime/os/atomic.h"
#include "runtime/os/ticks.h"

#ifndef PZ_HAS_INLINE_PATH_
extern uint32_t pz_gate;
#endif

typedef struct pz_recording {
    /* Read on every event, and fixed while the recording runs. */
    _Alignas(PZ_CACHE_LINE) uint32_t first_site_id; /* ids grow across recordings */
    bool steady_ticks;
    bool waits;
    pz_buffer buffer;
    /* These may be read at any time, atomically. */
    uint32_t open;   /* leases may be taken */
    uint32_t flags;  /* PZ_START_... */
    uint32_t halted; /* the output is gone, so markup does nothing */
    uint32_t paused;
} pz_recording;

extern PZ_INTERNAL pz_recording pz_now;

/** Nonzero while this thread calls the system for the library. What that causes is not recorded. */
extern PZ_INTERNAL PZ_THREAD_LOCAL uint32_t pz_inside;

PZ_HOT uint64_t pz_ticks(void)
{
    return pz_ticks_read(pz_now.steady_ticks);
}

/** The `pz_now` of the copy of the library that this one's exported names are bound to. */
PZ_API const void *pz_bound_recording(void);

/** Start the recording that is due, if any: the environment's, or that of a fork child. */
void pz_recording_wake(void);

/** The same, from a caller that knows this copy to have been loaded with the program. */
void pz_recording_load_for_good(void);

/**
 * Start recording for a `perfzone record --pid`, with these "NAME=VALUE" in place of the
 * environment. PZ_ERR_STATE if there is a recording already. The program's own pz_start() ends this
 * one.
 */
pz_status pz_recording_attach(const char *const *variables);
void pz_recording_detach(void);

/** Stop markup for the rest of this recording. */
void pz_recording_halt(void);

/** Send a pause or resume that has not been sent yet. */
void pz_recording_tell_pause(void);

/** For the sender: go on as a new stream. False if that has to wait, or has failed and halted. */
bool pz_recording_start_over(void);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * The output "ring": frames stay in the resend ring until newer ones need their room. See
 * docs/internals/flight-recorder.md.
 *
 * For a snapshot, the caller maps memory and the sender copies the ring into it between two passes.
 * The caller then writes the file from the copy, so a slow disk holds up no other thread.
 */
#ifndef PZ_RUNTIME_RING_RING_H
#define PZ_RUNTIME_RING_RING_H

#include <perfzone/status.h>

#include "runtime/ring/past.h"
#include "runtime/send/resend_ring.h"

typedef struct pz_history {
    pz_past past;
    pz_ring frames;
    uint8_t *payload; /* room to decompress one frame */
    size_t payload_bytes;
} pz_history;

/** Moves the oldest frame into the past. */
void pz_history_overwrite(pz_history *history);

/**
 * Has the sender fill `copy`, whose memory is in a new mapping. Give that to pz_os_unmap().
 * @return PZ_OK, PZ_ERR_STATE, PZ_ERR_MEMORY or PZ_ERR_TIMEOUT.
 */
pz_status pz_history_copy(pz_history *copy, pz_bytes *mapping);

/** Whether a snapshot is being asked for, so that the sender should poll its sources at once. */
bool pz_history_is_wanted(void);

/** In a fork child: whoever was asking is not here. */
void pz_history_forget(void);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * The dense form of a payload of records. The ops and times of its events are cut out and coded by
 * their entropy, and the rest is left to LZ4. See docs/internals/stream-format.md.
 */
#ifndef PZ_WIRE_DENSE_H
#define PZ_WIRE_DENSE_H

#include "wire/varint.h"

/**
 * Writes fewer than `payload.bytes` to `out`, which holds that many, and returns how many. Returns
 * 0 if this form does not suit the payload. `scratch` is as for pz_frame_encode().
 */
size_t pz_dense_encode(pz_bytes payload, void *scratch, uint8_t *out);

/** False unless `stored` gives exactly `payload_bytes`. */
bool pz_dense_decode(pz_bytes stored, uint8_t *payload, size_t payload_bytes);

#endif

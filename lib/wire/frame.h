/* SPDX-License-Identifier: MIT */
/*
 * Frames: the checksummed, compressed units of a stream. See docs/internals/stream-format.md.
 *
 * A stream is the frames of one process, numbered from 0. A file may interleave several streams.
 */
#ifndef PZ_WIRE_FRAME_H
#define PZ_WIRE_FRAME_H

#include <perfzone/status.h>

#include "wire/varint.h"

#define PZ_STREAM_MAGIC "\x89PZS"
#define PZ_STREAM_VERSION 2
#define PZ_FRAME_HEADER_BYTES 40
/** The most that a payload may hold, compressed or not. */
#define PZ_FRAME_MAX_BYTES ((size_t)1 << 20)

/** Readers skip other kinds. Those from 16 up are not numbered, and most control a connection. */
enum {
    PZ_FRAME_RECORDS = 1,
    PZ_FRAME_PACKED = 2, /* a piece of an exported trace: see ingest/files/packed.h */
    PZ_FRAME_FIRST_CONTROL = 16,
    /* First in a file: a pz_tally. `stream` is the run's id, and `sequence` its start in monotonic
     * ns. The payload is changed in place, so its checksum holds only while it is all zeros. */
    PZ_FRAME_TALLY = 64
};

enum {
    PZ_FRAME_LZ4 = 1 << 0,
    PZ_FRAME_DENSE = 1 << 1, /* see wire/dense.h */
    PZ_FRAME_COMPRESSED = PZ_FRAME_LZ4 | PZ_FRAME_DENSE
};

typedef struct pz_frame_header {
    uint8_t magic[4];
    uint8_t version;
    uint8_t kind;
    uint16_t flags;
    uint64_t stream; /* random; one per recording of a process */
    uint64_t sequence;
    uint32_t stored_bytes; /* what follows the header */
    uint32_t payload_bytes;
    uint32_t stored_checksum;
    uint32_t header_checksum;
} pz_frame_header;

/** XXH32 with seed 0. */
uint32_t pz_frame_checksum(const void *data, size_t bytes);

/** The size of the 8-aligned scratch memory that compression needs. */
size_t pz_frame_compressor_bytes(void);

/**
 * Write a whole frame to `out`, which holds PZ_FRAME_HEADER_BYTES + payload.bytes, and return its
 * size. It is compressed if `compressor` is not NULL and that makes it smaller.
 */
size_t pz_frame_encode(uint8_t kind, uint64_t stream, uint64_t sequence, pz_bytes payload,
                       void *compressor, uint8_t *out);

/** The same for a frame of records, but about a third smaller and several times as slow. */
size_t pz_frame_encode_densely(uint64_t stream, uint64_t sequence, pz_bytes payload,
                               void *compressor, uint8_t *out);

/** Make a whole frame part of another stream. */
void pz_frame_renumber(uint8_t *frame, uint64_t stream, uint64_t sequence);

/**
 * Check the PZ_FRAME_HEADER_BYTES at `data`.
 *
 * @retval PZ_ERR_FORMAT  No frame starts here, or its header is damaged.
 * @retval PZ_ERR_VERSION It is from a newer perfzone; `header->version` says which.
 * @retval PZ_ERR_LIMIT   It is larger than PZ_FRAME_MAX_BYTES.
 */
pz_status pz_frame_read_header(const uint8_t *data, pz_frame_header *header);

/**
 * Check the `header->stored_bytes` at `stored` and give the payload, which lies either there or
 * in `scratch` (of `header->payload_bytes`). Returns PZ_ERR_FORMAT for damage.
 */
pz_status pz_frame_read_payload(const pz_frame_header *header, const uint8_t *stored,
                                uint8_t *scratch, pz_bytes *payload);

/**
 * After damage: the offset of the first sound header in `data`, or else of the last bytes, which
 * are too few to judge.
 */
size_t pz_frame_find(pz_bytes data);

#endif

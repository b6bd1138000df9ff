/* SPDX-License-Identifier: MIT */
/*
 * The namer puts symbols into a stream file, so that it needs no program to be read.
 *
 * It stands between the drain and the frames. It finds the addresses in each payload (instrumented
 * functions, call stacks, locks), looks the new ones up in their modules' symbol tables, and sends
 * the symbols that hold them ahead of the first record that needs one. So a stream carries only
 * the names that it uses, and one that is cut short has the names of all that it holds.
 */
#ifndef PZ_RUNTIME_SEND_NAMER_H
#define PZ_RUNTIME_SEND_NAMER_H

#include "runtime/buffer/buffer.h"
#include "runtime/sources/symbol_table.h"

/** Tables that stay open, so that a library may be rebuilt while the program runs. */
#define PZ_NAMER_OPEN_TABLES 8

/** Zeroed, it passes payloads on as they are. */
typedef struct pz_namer {
    pz_bytes unread;  /* of the drain's payload */
    pz_bytes waiting; /* records that follow the symbols of `wanted` */

    uint64_t *wanted; /* addresses, in order */
    size_t wanted_count;
    size_t module_offset; /* how far their look-up has got */
    uint64_t next_symbol;
    size_t symbols_sent; /* of those read at `next_symbol` */

    uint64_t *seen; /* a hash set of addresses */
    size_t seen_count, seen_capacity;

    uint8_t *modules; /* for each, a head and its record */
    size_t modules_bytes;
    uint64_t watermark_ticks;

    struct {
        uint64_t module;
        pz_symbol_table table;
    } open[PZ_NAMER_OPEN_TABLES + 1]; /* the last is closed after each use */

    uint8_t *payload;
    size_t payload_bytes;
} pz_namer;

/** Takes its memory, which must be zeroed, from `*at`: about `spare_bytes` for addresses seen. */
void pz_namer_init(pz_namer *namer, const pz_buffer *buffer, size_t spare_bytes, uint8_t **at);

/** Only when it is not busy. The payload must last until it is not busy again. */
void pz_namer_take(pz_namer *namer, pz_bytes payload);

/** The next payload to send, valid until the next call. It may be empty. */
pz_bytes pz_namer_next(pz_namer *namer);

static inline bool pz_namer_is_busy(const pz_namer *namer)
{
    return namer->unread.bytes > 0 || namer->waiting.bytes > 0;
}

/** Closes its files and zeroes it. */
void pz_namer_close(pz_namer *namer);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * Text that is too long for its place. It is cut between two characters and ends in a mark: an
 * ellipsis, `#` and twelve digits of a hash of the whole, so that different texts stay different.
 */
#ifndef PZ_WIRE_TEXT_H
#define PZ_WIRE_TEXT_H

#include <string.h>

#include "wire/varint.h"

#define PZ_TEXT_MARK_BYTES 16

/** Quick, but no defence against inputs made to collide. */
PZ_HOT uint64_t pz_text_hash(uint64_t seed, pz_bytes text)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (seed ^ seed >> 29) * odd + text.bytes;
    uint64_t word;

    for (; text.bytes >= sizeof word; text.data += sizeof word, text.bytes -= sizeof word) {
        memcpy(&word, text.data, sizeof word);
        hash = (hash ^ word) * odd;
        hash ^= hash >> 29;
        hash *= odd;
    }
    for (word = 0; text.bytes > 0;)
        word = word << 8 | text.data[--text.bytes];
    hash = (hash * odd ^ hash >> 32 ^ word) * odd;
    return hash ^ hash >> 32;
}

/** Write the mark that ends a cut copy of `whole`. */
void pz_text_mark(uint8_t out[PZ_TEXT_MARK_BYTES], pz_bytes whole);

/** Copy `text`, cut if it is over `room`, which is at least a mark's size. Gives the length. */
size_t pz_text_fit(uint8_t *out, size_t room, pz_bytes text);

/** The same for a C string, which may be NULL. `out_bytes` counts the NUL. */
void pz_text_copy(char *out, size_t out_bytes, const char *text);

#endif

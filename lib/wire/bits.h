/* SPDX-License-Identifier: MIT */
/* Runs of bits, the lowest of each byte first. Neither direction goes past its buffer. */
#ifndef PZ_WIRE_BITS_H
#define PZ_WIRE_BITS_H

#include <string.h>

#include "wire/varint.h"

/** How many bits a value needs; 0 for 0. */
PZ_HOT unsigned pz_bit_length(uint64_t value)
{
#if defined(__GNUC__) || defined(__clang__)
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
#else
    unsigned length = 0;
    for (; value; value >>= 1)
        length++;
    return length;
#endif
}

typedef struct pz_bit_writer {
    uint8_t *at, *end;
    uint64_t pending; /* the bits of the byte at `at` */
    unsigned pending_count;
    bool overflowed;
} pz_bit_writer;

/** At most 56 bits, and `bits` has none above them. */
PZ_HOT void pz_bits_put(pz_bit_writer *out, uint64_t bits, unsigned count)
{
    if (PZ_UNLIKELY(out->end - out->at < (ptrdiff_t)sizeof out->pending)) {
        out->overflowed = true;
        return;
    }
    out->pending |= bits << out->pending_count;
    count += out->pending_count;
    memcpy(out->at, &out->pending, sizeof out->pending);
    out->at += count / 8;
    out->pending >>= count / 8 * 8;
    out->pending_count = count % 8;
}

/** The low bits of `value`: up to 64 of them. */
PZ_HOT void pz_bits_put_low(pz_bit_writer *out, uint64_t value, unsigned count)
{
    if (PZ_UNLIKELY(count > 32)) {
        pz_bits_put(out, (uint32_t)value, 32);
        value >>= 32;
        count -= 32;
    }
    pz_bits_put(out, value & ((UINT64_C(1) << count) - 1), count);
}

/** The end of all that was written, or NULL if it did not fit. */
PZ_HOT uint8_t *pz_bits_end(const pz_bit_writer *out)
{
    return out->overflowed ? NULL : out->at + (out->pending_count > 0);
}

/** Past the end it reads zeros, so one call of pz_bits_overran() at the end is enough. */
typedef struct pz_bit_reader {
    pz_bytes data;
    size_t position;
} pz_bit_reader;

/** The next 57 bits at least. */
PZ_HOT uint64_t pz_bits_peek(const pz_bit_reader *in)
{
    size_t at = in->position / 8;
    uint64_t word = 0;

    if (PZ_LIKELY(at + sizeof word <= in->data.bytes))
        memcpy(&word, in->data.data + at, sizeof word);
    else if (at < in->data.bytes)
        memcpy(&word, in->data.data + at, in->data.bytes - at);
    return word >> in->position % 8;
}

/** Up to 64 bits. */
PZ_HOT uint64_t pz_bits_get(pz_bit_reader *in, unsigned count)
{
    uint64_t low = 0;
    unsigned done = 0;

    if (PZ_UNLIKELY(count > 32)) {
        low = (uint32_t)pz_bits_peek(in);
        in->position += done = 32;
    }
    uint64_t high = pz_bits_peek(in) & ((UINT64_C(1) << (count - done)) - 1);
    in->position += count - done;
    return low | high << done;
}

PZ_HOT bool pz_bits_overran(const pz_bit_reader *in)
{
    return in->position > 8 * in->data.bytes;
}

#endif

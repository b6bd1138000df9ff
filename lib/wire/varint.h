/* SPDX-License-Identifier: MIT */
/* Unsigned LEB128 integers, and the byte ranges that the codecs pass around. */
#ifndef PZ_WIRE_VARINT_H
#define PZ_WIRE_VARINT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Fixed-size fields are copied as they lie in memory. */
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "perfzone needs a little-endian machine"
#endif

#if defined(__GNUC__) || defined(__clang__)
#define PZ_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PZ_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PZ_HOT static inline __attribute__((always_inline))
#else
#define PZ_LIKELY(condition) (condition)
#define PZ_UNLIKELY(condition) (condition)
#define PZ_HOT static __forceinline
#endif

#define PZ_VARINT_MAX_BYTES 10

typedef struct pz_bytes {
    const uint8_t *data;
    size_t bytes;
} pz_bytes;

PZ_HOT size_t pz_varint_bytes(uint64_t value)
{
    size_t bytes = 1;
    for (; value >= 0x80; value >>= 7)
        bytes++;
    return bytes;
}

/** Returns the end of what it wrote. */
PZ_HOT uint8_t *pz_varint_put(uint8_t *out, uint64_t value)
{
    for (; PZ_UNLIKELY(value >= 0x80); value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

/** Read one and move `*at` past it. False if it runs past `end` or is too long. */
PZ_HOT bool pz_varint_get(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
    const uint8_t *in = *at;
    if (PZ_UNLIKELY(in == end))
        return false;
    uint64_t result = *in++;
    if (PZ_UNLIKELY(result >= 0x80)) {
        result &= 0x7f;
        for (unsigned shift = 7;; shift += 7) {
            if (in == end || shift > 63)
                return false;
            uint64_t byte = *in++;
            result |= (byte & 0x7f) << shift;
            if (byte < 0x80)
                break;
        }
    }
    *at = in;
    *value = result;
    return true;
}

#endif

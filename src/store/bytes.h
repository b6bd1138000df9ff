/* SPDX-License-Identifier: MIT */
/* Variable-length numbers and texts: appended to a byte array, and read back with bounds checks. */
#ifndef PZ_STORE_BYTES_H
#define PZ_STORE_BYTES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    PZ_NUMBER_MAX_BYTES = 10
};

static inline uint64_t pz_fold_sign(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline int64_t pz_unfold_sign(uint64_t folded)
{
    return (int64_t)(folded >> 1 ^ -(folded & 1));
}

/** Writes LEB128 where there is room for it, and gives the end. */
static inline uint8_t *pz_write_number(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

void pz_put_number(GByteArray *out, uint64_t value);
void pz_put_signed(GByteArray *out, int64_t value);
void pz_put_real(GByteArray *out, double value);
void pz_put_blob(GByteArray *out, const void *bytes, size_t size);
void pz_put_text(GByteArray *out, const char *text); /* NULL is put as "" */

/** Reading past the end sets `failed` and gives zeros, so one check at the end is enough. */
typedef struct pz_bytes {
    const uint8_t *at, *end;
    bool failed;
} pz_bytes;

static inline pz_bytes pz_bytes_of(const void *bytes, size_t size)
{
    return (pz_bytes){bytes, size ? (const uint8_t *)bytes + size : bytes, false};
}

static inline size_t pz_bytes_left(const pz_bytes *in)
{
    return (size_t)(in->end - in->at);
}

/** Marks the input as bad, and gives 0. */
uint64_t pz_bytes_fail(pz_bytes *in);

uint64_t pz_get_long_number(pz_bytes *in);

static inline uint64_t pz_get_number(pz_bytes *in)
{
    return in->at < in->end && *in->at < 0x80 ? *in->at++ : pz_get_long_number(in);
}

static inline int64_t pz_get_signed(pz_bytes *in)
{
    return pz_unfold_sign(pz_get_number(in));
}

static inline uint64_t pz_get_at_most(pz_bytes *in, uint64_t most)
{
    uint64_t value = pz_get_number(in);
    return value <= most ? value : pz_bytes_fail(in);
}

double pz_get_real(pz_bytes *in);
pz_bytes pz_get_bytes(pz_bytes *in, size_t size);
pz_bytes pz_get_blob(pz_bytes *in);
char *pz_get_text(pz_bytes *in); /* for g_free() */

#endif

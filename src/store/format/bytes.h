/* SPDX-License-Identifier: MIT */
/* Variable-length numbers and texts: appended to a byte array, and read back with bounds checks. */
#ifndef PZ_STORE_FORMAT_BYTES_H
#define PZ_STORE_FORMAT_BYTES_H

#include <glib.h>

#include "wire/varint.h"

static inline uint64_t pz_fold_sign(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline int64_t pz_unfold_sign(uint64_t folded)
{
    return (int64_t)(folded >> 1 ^ -(folded & 1));
}

void pz_put_number(GByteArray *out, uint64_t value);
void pz_put_signed(GByteArray *out, int64_t value);
void pz_put_real(GByteArray *out, double value);
void pz_put_blob(GByteArray *out, const void *bytes, size_t size);
void pz_put_text(GByteArray *out, const char *text); /* NULL is put as "" */

/** Reading past the end sets `failed` and gives zeros, so one check at the end is enough. */
typedef struct pz_input {
    const uint8_t *at, *end;
    bool failed;
} pz_input;

static inline pz_input pz_input_of(const void *bytes, size_t size)
{
    return (pz_input){bytes, size ? (const uint8_t *)bytes + size : bytes, false};
}

static inline size_t pz_input_left(const pz_input *in)
{
    return (size_t)(in->end - in->at);
}

/** Marks the input as bad, and gives 0. */
uint64_t pz_input_fail(pz_input *in);

uint64_t pz_get_long_number(pz_input *in);

static inline uint64_t pz_get_number(pz_input *in)
{
    return in->at < in->end && *in->at < 0x80 ? *in->at++ : pz_get_long_number(in);
}

static inline int64_t pz_get_signed(pz_input *in)
{
    return pz_unfold_sign(pz_get_number(in));
}

static inline uint64_t pz_get_at_most(pz_input *in, uint64_t most)
{
    uint64_t value = pz_get_number(in);
    return value <= most ? value : pz_input_fail(in);
}

static inline int64_t pz_get_between(pz_input *in, int64_t least, int64_t most)
{
    int64_t value = pz_get_signed(in);
    return value >= least && value <= most ? value : (int64_t)pz_input_fail(in);
}

double pz_get_real(pz_input *in);
pz_input pz_get_bytes(pz_input *in, size_t size);
pz_input pz_get_blob(pz_input *in);
char *pz_get_text(pz_input *in); /* for g_free() */

#endif

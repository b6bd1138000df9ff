/* SPDX-License-Identifier: MIT */
/* The out-of-line half of bytes.h. */
#include "store/format/bytes.h"

#include <string.h>

void pz_put_number(GByteArray *out, uint64_t value)
{
    uint8_t bytes[PZ_VARINT_MAX_BYTES];
    g_byte_array_append(out, bytes, (guint)(pz_varint_put(bytes, value) - bytes));
}

void pz_put_signed(GByteArray *out, int64_t value)
{
    pz_put_number(out, pz_fold_sign(value));
}

/* Byte-swapped, because round numbers end in zeros. */
void pz_put_real(GByteArray *out, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    pz_put_number(out, __builtin_bswap64(bits));
}

void pz_put_blob(GByteArray *out, const void *bytes, size_t size)
{
    pz_put_number(out, size);
    g_byte_array_append(out, bytes, (guint)size);
}

void pz_put_text(GByteArray *out, const char *text)
{
    pz_put_blob(out, text, text ? strlen(text) : 0);
}

uint64_t pz_input_fail(pz_input *in)
{
    in->failed = true;
    in->at = in->end;
    return 0;
}

uint64_t pz_get_long_number(pz_input *in)
{
    uint64_t value;
    return pz_varint_get(&in->at, in->end, &value) ? value : pz_input_fail(in);
}

double pz_get_real(pz_input *in)
{
    uint64_t bits = __builtin_bswap64(pz_get_number(in));
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

pz_input pz_get_bytes(pz_input *in, size_t size)
{
    if (size > pz_input_left(in))
        pz_input_fail(in);
    if (in->failed)
        return *in;
    pz_input taken = pz_input_of(in->at, size);
    in->at = taken.end;
    return taken;
}

pz_input pz_get_blob(pz_input *in)
{
    return pz_get_bytes(in, pz_get_number(in));
}

char *pz_get_text(pz_input *in)
{
    pz_input text = pz_get_blob(in);
    return pz_input_left(&text) ? g_strndup((const char *)text.at, pz_input_left(&text))
                                : g_strdup("");
}

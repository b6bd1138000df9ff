/* SPDX-License-Identifier: MIT */
/* Cutting text. It is safe in a signal handler. */
#include "wire/text.h"

#include "wire/utf8.h"

#define ELLIPSIS 0x2026

void pz_text_mark(uint8_t out[PZ_TEXT_MARK_BYTES], pz_bytes whole)
{
    uint64_t hash = pz_text_hash(0, whole);
    size_t at = pz_utf8_put(ELLIPSIS, out);

    for (out[at++] = '#'; at < PZ_TEXT_MARK_BYTES; hash >>= 4)
        out[at++] = (uint8_t) "0123456789abcdef"[hash & 15];
}

size_t pz_text_fit(uint8_t *out, size_t room, pz_bytes text)
{
    if (text.bytes <= room) {
        memmove(out, text.data, text.bytes);
        return text.bytes;
    }

    size_t kept = room - PZ_TEXT_MARK_BYTES;
    for (int i = 1; i < PZ_UTF8_MAX_BYTES && kept > 0 && (text.data[kept] & 0xc0) == 0x80; i++)
        kept--;
    memmove(out, text.data, kept);
    pz_text_mark(out + kept, text);
    return kept + PZ_TEXT_MARK_BYTES;
}

void pz_text_copy(char *out, size_t out_bytes, const char *text)
{
    pz_bytes whole = {(const uint8_t *)(text ? text : ""), text ? strlen(text) : 0};
    out[pz_text_fit((uint8_t *)out, out_bytes - 1, whole)] = 0;
}

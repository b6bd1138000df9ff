/* SPDX-License-Identifier: MIT */
/* Wide characters as UTF-8, with no help from the locale, which a signal handler may not use. */
#ifndef PZ_WIRE_UTF8_H
#define PZ_WIRE_UTF8_H

#include <stddef.h>
#include <stdint.h>

#define PZ_UTF8_MAX_BYTES 4

/** Returns how many bytes it wrote. */
static inline size_t pz_utf8_put(uint32_t code, uint8_t *out)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};

    if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        code = 0xfffd;
    size_t extra = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = extra; i > 0; i--, code >>= 6)
        out[i] = (uint8_t)(0x80 | (code & 0x3f));
    out[0] = (uint8_t)(leads[extra] | code);
    return extra + 1;
}

#endif

/* SPDX-License-Identifier: MIT */
/* Build ids as values. */
#include "symbols/build_id.h"

#include <stdio.h>
#include <string.h>

pz_build_id pz_build_id_of(const void *bytes, size_t size)
{
    pz_build_id id = {0};
    if (size > 0 && size <= sizeof id.bytes) {
        id.size = (uint32_t)size;
        memcpy(id.bytes, bytes, size);
    }
    return id;
}

bool pz_build_id_equal(const pz_build_id *a, const pz_build_id *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

pz_build_id_text pz_build_id_hex(const pz_build_id *id)
{
    pz_build_id_text hex = {""};
    for (size_t i = 0; i < id->size; i++)
        snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
    return hex;
}

/* SPDX-License-Identifier: MIT */
/*
 * A layout lists the members of a struct that are saved, each under a number. The saved form
 * holds numbers and values, so it does not depend on where the members lie or how wide they are.
 *
 * To save a new member, add a line with a number that its layout has never used. It is zero when
 * older state is loaded. To drop a member, delete its line. A member whose meaning changes gets a
 * new number, and so does a signed one whose width changes.
 */
#ifndef PZ_INGEST_STATE_LAYOUT_H
#define PZ_INGEST_STATE_LAYOUT_H

#include <stddef.h>

#include "store/format/bytes.h"

typedef struct pz_layout pz_layout;

typedef struct pz_saved_member {
    uint32_t number;
    uint32_t offset, bytes;  /* `bytes` is 0 for a flexible array, which is listed last */
    uint32_t number_bytes;   /* of each element, if they are numbers */
    const pz_layout *layout; /* of each element, if they are structs */
} pz_saved_member;

struct pz_layout {
    size_t bytes;
    const pz_saved_member *members; /* ends with number 0 */
};

#define PZ_LAYOUT(bytes, ...)                                                                      \
    {                                                                                              \
        (bytes), (const pz_saved_member[])                                                         \
        {                                                                                          \
            __VA_ARGS__,                                                                           \
            {                                                                                      \
                0                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

#define PZ_MEMBER_BYTES(type, member) sizeof(((type *)0)->member)

/** An integer, a bool or a double. */
#define PZ_SAVED(number, type, member)                                                             \
    {                                                                                              \
        number, offsetof(type, member), PZ_MEMBER_BYTES(type, member),                             \
            PZ_MEMBER_BYTES(type, member)                                                          \
    }

/** An array of them. It may grow at its end. */
#define PZ_SAVED_ARRAY(number, type, member, element)                                              \
    {                                                                                              \
        number, offsetof(type, member), PZ_MEMBER_BYTES(type, member), sizeof(element)             \
    }

/** A struct, or an array of structs. */
#define PZ_SAVED_STRUCT(number, type, member, layout)                                              \
    {                                                                                              \
        number, offsetof(type, member), PZ_MEMBER_BYTES(type, member), 0, &(layout)                \
    }

/** Flexible arrays. */
#define PZ_SAVED_TAIL_BYTES(number, type, member)                                                  \
    {                                                                                              \
        number, offsetof(type, member), 0, 1                                                       \
    }
#define PZ_SAVED_TAIL_STRUCTS(number, type, member, layout)                                        \
    {                                                                                              \
        number, offsetof(type, member), 0, 0, &(layout)                                            \
    }

/** For a value that is just an array of structs. */
#define PZ_LAYOUT_OF_ARRAY(layout) PZ_LAYOUT(0, {1, 0, 0, 0, &(layout)})

/** For values that are no structs. */
extern const pz_layout pz_uint32_layout, pz_uint64_layout, pz_bytes_layout;

/** Appends a value of `size` bytes, which includes its flexible array. */
void pz_layout_encode(const pz_layout *layout, const void *value, size_t size, GByteArray *out);

/** Reading a value takes both steps. The first gives the size to allocate. */
size_t pz_layout_decode_size(const pz_layout *layout, pz_input *in);

/** Fills a zeroed value. Skips members that the layout lacks, and fails `in` if one cannot fit. */
void pz_layout_decode(const pz_layout *layout, void *value, size_t size, pz_input *in);

#endif

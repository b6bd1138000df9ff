/* SPDX-License-Identifier: MIT */
/*
 * A value is the length of its flexible array, then a struct. A struct is its members and a 0.
 * A member is its number and form in one varint, then what the form says. Zeros are left out.
 */
#include "ingest/state/layout.h"

#include <string.h>

typedef enum form {
    FORM_NUMBER,
    /* Each of these is a count, then the elements. */
    FORM_BYTES,
    FORM_NUMBERS,
    FORM_STRUCTS,
    FORMS
} form;

enum {
    NESTING_MAX = 8
};

const pz_layout pz_uint32_layout = PZ_LAYOUT(4, {1, 0, 4, 4});
const pz_layout pz_uint64_layout = PZ_LAYOUT(8, {1, 0, 8, 8});
const pz_layout pz_bytes_layout = PZ_LAYOUT(0, {1, 0, 0, 1});

static size_t element_bytes(const pz_saved_member *member)
{
    return member->layout ? member->layout->bytes : member->number_bytes;
}

static size_t capacity_of(const pz_saved_member *member, size_t value_bytes)
{
    return (member->bytes ? member->bytes : value_bytes - member->offset) / element_bytes(member);
}

/* NULL if the layout has no flexible array. */
static const pz_saved_member *tail_of(const pz_layout *layout)
{
    const pz_saved_member *last = layout->members;
    while (last[1].number)
        last++;
    return last->bytes ? NULL : last;
}

static uint64_t load_number(const uint8_t *at, size_t bytes)
{
    union {
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
    } number;
    switch (bytes) {
    case 1:
        return *at;
    case 2:
        memcpy(&number, at, 2);
        return number.u16;
    case 4:
        memcpy(&number, at, 4);
        return number.u32;
    default:
        memcpy(&number, at, 8);
        return number.u64;
    }
}

static void store_number(uint8_t *at, size_t bytes, uint64_t number)
{
    if (bytes == 1)
        *at = (uint8_t)number;
    else if (bytes == 2)
        memcpy(at, &(uint16_t){(uint16_t)number}, 2);
    else if (bytes == 4)
        memcpy(at, &(uint32_t){(uint32_t)number}, 4);
    else
        memcpy(at, &number, 8);
}

/* A commit may save many thousands of values, so this appends with no call for each number. */
typedef struct output {
    GByteArray *array;
    size_t used;
} output;

static inline uint8_t *reserve(output *out, size_t bytes)
{
    if (out->used + bytes > out->array->len)
        g_byte_array_set_size(out->array, (guint)(out->used + bytes + 1024));
    return out->array->data + out->used;
}

static inline void put(output *out, uint64_t number)
{
    uint8_t *end = pz_varint_put(reserve(out, PZ_VARINT_MAX_BYTES), number);
    out->used = (size_t)(end - out->array->data);
}

static void encode_struct(const pz_layout *layout, const uint8_t *value, size_t size, output *out);

static void encode_array(const pz_saved_member *member, const uint8_t *at, size_t count,
                         output *out)
{
    size_t step = element_bytes(member);
    form shape = member->layout ? FORM_STRUCTS : step == 1 ? FORM_BYTES : FORM_NUMBERS;
    while (member->bytes && !member->layout && count > 0 &&
           load_number(at + (count - 1) * step, step) == 0)
        count--;
    if (count == 0)
        return;
    put(out, member->number * FORMS + shape);
    put(out, count);
    if (shape == FORM_BYTES) {
        memcpy(reserve(out, count), at, count);
        out->used += count;
        return;
    }
    for (; count > 0; count--, at += step) {
        if (member->layout)
            encode_struct(member->layout, at, step, out);
        else
            put(out, load_number(at, step));
    }
}

static void encode_struct(const pz_layout *layout, const uint8_t *value, size_t size, output *out)
{
    for (const pz_saved_member *member = layout->members; member->number; member++) {
        const uint8_t *at = value + member->offset;
        if (member->layout || member->bytes != member->number_bytes) {
            encode_array(member, at, capacity_of(member, size), out);
            continue;
        }
        uint64_t number = load_number(at, member->bytes);
        if (number) {
            put(out, member->number * FORMS + FORM_NUMBER);
            put(out, number);
        }
    }
    put(out, 0);
}

void pz_layout_encode(const pz_layout *layout, const void *value, size_t size, GByteArray *out)
{
    const pz_saved_member *tail = tail_of(layout);
    output appended = {out, out->len};
    put(&appended, tail ? capacity_of(tail, size) : 0);
    encode_struct(layout, value, size, &appended);
    g_byte_array_set_size(out, (guint)appended.used);
}

/* Every element takes at least a byte. */
static size_t get_count(pz_input *in)
{
    uint64_t count = pz_get_number(in);
    return count <= pz_input_left(in) ? count : pz_input_fail(in);
}

size_t pz_layout_decode_size(const pz_layout *layout, pz_input *in)
{
    const pz_saved_member *tail = tail_of(layout);
    size_t count = get_count(in);
    return tail ? MAX(layout->bytes, tail->offset + count * element_bytes(tail)) : layout->bytes;
}

static const pz_saved_member *find_member(const pz_layout *layout, uint64_t number)
{
    for (const pz_saved_member *each = layout ? layout->members : NULL; each && each->number;
         each++)
        if (each->number == number)
            return each;
    return NULL;
}

/* With no layout, it only skips the struct. */
static void decode_struct(const pz_layout *layout, uint8_t *value, size_t size, int depth,
                          pz_input *in)
{
    for (uint64_t head; (head = pz_get_number(in)) != 0;) {
        const pz_saved_member *member = find_member(layout, head / FORMS);
        form shape = head % FORMS;
        size_t count = shape == FORM_NUMBER ? 1 : get_count(in);
        bool fits = !member || (count <= capacity_of(member, size) &&
                                (shape == FORM_STRUCTS) == (member->layout != NULL));
        if (!fits || depth == NESTING_MAX)
            pz_input_fail(in);

        size_t step = member ? element_bytes(member) : sizeof(uint64_t);
        for (size_t i = 0; i < count && !in->failed; i++) {
            uint8_t *at = member ? value + member->offset + i * step : NULL;
            if (shape == FORM_STRUCTS) {
                decode_struct(member ? member->layout : NULL, at, step, depth + 1, in);
                continue;
            }
            uint64_t number =
                shape == FORM_BYTES ? *in->at++ : pz_get_at_most(in, UINT64_MAX >> (64 - 8 * step));
            if (at)
                store_number(at, step, number);
        }
    }
}

void pz_layout_decode(const pz_layout *layout, void *value, size_t size, pz_input *in)
{
    decode_struct(layout, value, size, 0, in);
}

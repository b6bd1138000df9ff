/* SPDX-License-Identifier: MIT */
/* Protobuf's wire format, without schemas: a message is a row of numbered fields. */
#ifndef PZ_BASE_PROTOBUF_H
#define PZ_BASE_PROTOBUF_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum pz_proto_type {
    PZ_PROTO_VARINT = 0,
    PZ_PROTO_FIXED64 = 1,
    PZ_PROTO_BYTES = 2,
    PZ_PROTO_FIXED32 = 5
} pz_proto_type;

/** What is left of a message. A fault in it, or in any message inside it, sets `*is_broken`. */
typedef struct pz_proto {
    const uint8_t *at, *end;
    bool *is_broken;
} pz_proto;

typedef struct pz_proto_field {
    uint64_t number;
    pz_proto_type type;
    uint64_t value; /* 0 for bytes */
    pz_proto bytes; /* a text, a message or packed numbers; empty for the other types */
} pz_proto_field;

static inline size_t pz_proto_size(pz_proto message)
{
    return (size_t)(message.end - message.at);
}

/** False at the end, or at a fault. */
bool pz_proto_next(pz_proto *message, pz_proto_field *field);

/** The same for the start of a file: a field that the end cuts short is given as far as it goes. */
bool pz_proto_next_of_head(pz_proto *head, pz_proto_field *field);

/** The last field of that number. If there is none, its `number` is 0 and it is empty. */
pz_proto_field pz_proto_find(pz_proto message, uint64_t number);

/** Appends to an array of uint64_t what a repeated field of that type holds, packed or not. */
void pz_proto_numbers(const pz_proto_field *field, pz_proto_type type, GArray *numbers);

double pz_proto_double(uint64_t value);

/** A copy with a NUL, for g_free(). */
char *pz_proto_text(pz_proto bytes);

void pz_proto_put_number(GByteArray *out, uint64_t field, uint64_t value);
void pz_proto_put_fixed64(GByteArray *out, uint64_t field, uint64_t value);
void pz_proto_put_bytes(GByteArray *out, uint64_t field, const void *bytes, size_t size);

#endif

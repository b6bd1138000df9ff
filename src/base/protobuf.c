/* SPDX-License-Identifier: MIT */
/* Each field starts with a varint: its number times 8, plus its type. */
#include "base/protobuf.h"

#include <string.h>

#include "wire/varint.h"

static bool take_number(pz_proto *from, pz_proto_type type, uint64_t *value)
{
    if (type == PZ_PROTO_VARINT)
        return pz_varint_get(&from->at, from->end, value);
    size_t size = type == PZ_PROTO_FIXED64 ? 8 : 4;
    if ((type != PZ_PROTO_FIXED64 && type != PZ_PROTO_FIXED32) || pz_proto_size(*from) < size)
        return false;
    *value = 0;
    memcpy(value, from->at, size);
    from->at += size;
    return true;
}

static bool fail(pz_proto *message)
{
    *message->is_broken = true;
    message->at = message->end;
    return false;
}

static bool take_field(pz_proto *message, pz_proto_field *field, bool may_be_cut)
{
    uint64_t tag, size;
    if (message->at == message->end)
        return false;
    if (!pz_varint_get(&message->at, message->end, &tag) || tag < 8)
        return fail(message);
    *field = (pz_proto_field){tag >> 3, tag & 7, 0, {message->at, message->at, message->is_broken}};
    if (field->type != PZ_PROTO_BYTES)
        return take_number(message, field->type, &field->value) || fail(message);

    if (!pz_varint_get(&message->at, message->end, &size) ||
        (size > pz_proto_size(*message) && !may_be_cut))
        return fail(message);
    field->bytes.at = message->at;
    message->at += MIN(size, pz_proto_size(*message));
    field->bytes.end = message->at;
    return true;
}

bool pz_proto_next(pz_proto *message, pz_proto_field *field)
{
    return take_field(message, field, false);
}

bool pz_proto_next_of_head(pz_proto *head, pz_proto_field *field)
{
    return take_field(head, field, true);
}

pz_proto_field pz_proto_find(pz_proto message, uint64_t number)
{
    pz_proto_field found = {.bytes = {message.at, message.at, message.is_broken}};
    for (pz_proto_field field; pz_proto_next(&message, &field);)
        if (field.number == number)
            found = field;
    return found;
}

void pz_proto_numbers(const pz_proto_field *field, pz_proto_type type, GArray *numbers)
{
    if (field->type != PZ_PROTO_BYTES)
        g_array_append_vals(numbers, &field->value, 1);
    uint64_t value;
    for (pz_proto packed = field->bytes; packed.at < packed.end;)
        if (take_number(&packed, type, &value) || fail(&packed))
            g_array_append_val(numbers, value);
}

double pz_proto_double(uint64_t value)
{
    double real;
    memcpy(&real, &value, sizeof real);
    return real;
}

char *pz_proto_text(pz_proto bytes)
{
    return bytes.at ? g_strndup((const char *)bytes.at, pz_proto_size(bytes)) : g_strdup("");
}

static void put_varint(GByteArray *out, uint64_t value)
{
    uint8_t bytes[PZ_VARINT_MAX_BYTES];
    g_byte_array_append(out, bytes, (guint)(pz_varint_put(bytes, value) - bytes));
}

void pz_proto_put_number(GByteArray *out, uint64_t field, uint64_t value)
{
    put_varint(out, field << 3 | PZ_PROTO_VARINT);
    put_varint(out, value);
}

void pz_proto_put_fixed64(GByteArray *out, uint64_t field, uint64_t value)
{
    put_varint(out, field << 3 | PZ_PROTO_FIXED64);
    g_byte_array_append(out, (const uint8_t *)&value, sizeof value);
}

void pz_proto_put_bytes(GByteArray *out, uint64_t field, const void *bytes, size_t size)
{
    put_varint(out, field << 3 | PZ_PROTO_BYTES);
    put_varint(out, size);
    g_byte_array_append(out, bytes, (guint)size);
}

/* SPDX-License-Identifier: MIT */
/* Values inside others are named `outer.inner` or `list[0]`. Bytes become hexadecimal. */
#include "formats/otlp/arguments.h"

#include <string.h>

#include "formats/chrome/arguments.h"
#include "formats/otlp/fields.h"

enum {
    NESTING_MAX = 8,
    NAME_MAX_BYTES = 1024,
    OWN_ARGUMENTS = 5
};

typedef struct flattening {
    GByteArray *out;
    GString *name;
    uint64_t count, room;
} flattening;

static pz_value text_value(pz_proto text)
{
    return (pz_value){.string = {(const char *)text.at, pz_proto_size(text)}};
}

static pz_value word_value(const char *word)
{
    return (pz_value){.string = {word, strlen(word)}};
}

static void put_hex(GByteArray *out, const char *name, pz_proto bytes)
{
    g_autoptr(GString) hex = g_string_new(NULL);
    for (; bytes.at < bytes.end && hex->len < PZ_SPAN_STRING_MAX_BYTES; bytes.at++)
        g_string_append_c(g_string_append_c(hex, "0123456789abcdef"[*bytes.at >> 4]),
                          "0123456789abcdef"[*bytes.at & 15]);
    pz_chrome_put_argument(out, &(pz_chrome_argument){name, PZ_VALUE_STRING, word_value(hex->str)});
}

static void put_pair(flattening *f, pz_proto pair, int depth);

static void put_value(flattening *f, pz_proto value, int depth)
{
    pz_proto_field field, item;
    if (depth > NESTING_MAX || !pz_proto_next(&value, &field))
        return;
    pz_chrome_argument argument = {f->name->str, PZ_VALUE_STRING, text_value(field.bytes)};
    size_t length = f->name->len;
    if (field.number == PZ_OTLP_VALUE_PAIRS) {
        while (pz_proto_next(&field.bytes, &item))
            put_pair(f, item.bytes, depth + 1);
    } else if (field.number == PZ_OTLP_VALUE_ARRAY) {
        for (size_t i = 0; pz_proto_next(&field.bytes, &item); g_string_truncate(f->name, length)) {
            g_string_append_printf(f->name, "[%zu]", i++);
            put_value(f, item.bytes, depth + 1);
        }
    } else if (++f->count > f->room) {
        return;
    } else if (field.number == PZ_OTLP_VALUE_BYTES) {
        put_hex(f->out, f->name->str, field.bytes);
    } else {
        if (field.number == PZ_OTLP_VALUE_BOOL) {
            argument.value = word_value(field.value ? "true" : "false");
        } else if (field.number != PZ_OTLP_VALUE_STRING) {
            argument.type = field.number == PZ_OTLP_VALUE_DOUBLE ? PZ_VALUE_DOUBLE : PZ_VALUE_INT;
            argument.value.uint = field.value;
        }
        pz_chrome_put_argument(f->out, &argument);
    }
}

static void put_pair(flattening *f, pz_proto pair, int depth)
{
    size_t length = f->name->len;
    pz_proto key = pz_proto_find(pair, PZ_OTLP_PAIR_KEY).bytes;
    if (length)
        g_string_append_c(f->name, '.');
    g_string_append_len(f->name, (const char *)key.at,
                        (gssize)MIN(pz_proto_size(key), NAME_MAX_BYTES));
    put_value(f, pz_proto_find(pair, PZ_OTLP_PAIR_VALUE).bytes, depth);
    g_string_truncate(f->name, length);
}

uint64_t pz_otlp_put_attributes(GByteArray *out, pz_proto message, uint64_t number, unsigned room)
{
    g_autoptr(GString) name = g_string_new(NULL);
    flattening f = {out, name, 0, room};
    for (pz_proto_field field; pz_proto_next(&message, &field);)
        if (field.number == number)
            put_pair(&f, field.bytes, 0);
    return f.count - MIN(f.count, room);
}

static void put_text(GByteArray *out, const char *name, pz_value text)
{
    pz_chrome_put_argument(out, &(pz_chrome_argument){name, PZ_VALUE_STRING, text});
}

uint64_t pz_otlp_put_span_arguments(GByteArray *out, pz_proto span)
{
    static const char *const kinds[] = {PZ_OTLP_KINDS}, *const statuses[] = {PZ_OTLP_STATUSES};
    uint64_t cut = pz_otlp_put_attributes(out, span, PZ_OTLP_SPAN_ATTRIBUTE,
                                          PZ_SPAN_ARGUMENTS_MAX - OWN_ARGUMENTS);
    pz_proto status = pz_proto_find(span, PZ_OTLP_SPAN_STATUS).bytes;
    pz_proto message = pz_proto_find(status, PZ_OTLP_STATUS_MESSAGE).bytes;
    uint64_t kind = pz_proto_find(span, PZ_OTLP_SPAN_KIND).value;
    uint64_t code = pz_proto_find(status, PZ_OTLP_STATUS_CODE).value;
    put_text(out, "otel.kind", word_value(kinds[kind < G_N_ELEMENTS(kinds) ? kind : 0]));
    put_text(out, "otel.status", word_value(statuses[code < G_N_ELEMENTS(statuses) ? code : 0]));
    if (pz_proto_size(message))
        put_text(out, "otel.status_message", text_value(message));
    put_hex(out, "trace_id", pz_proto_find(span, PZ_OTLP_SPAN_TRACE_ID).bytes);
    put_hex(out, "span_id", pz_proto_find(span, PZ_OTLP_SPAN_ID).bytes);
    return cut;
}

/* SPDX-License-Identifier: MIT */
/* In OTLP's JSON, ids are hexadecimal, 64-bit integers are strings and enums are numbers. */
#include "query/otlp/encoder.h"

#include <math.h>
#include <string.h>

#include "base/protobuf.h"
#include "formats/otlp/fields.h"
#include "store/span.h"

static GByteArray *innermost(const pz_otlp_encoder *out)
{
    return out->open[out->depth - 1];
}

void pz_otlp_begin(pz_otlp_encoder *out, int number, const char *name)
{
    if (out->json) {
        pz_json_object(out->json, name);
        return;
    }
    g_assert(out->depth < PZ_OTLP_DEPTH_MAX);
    out->numbers[out->depth] = number;
    out->open[out->depth++] = g_byte_array_new();
}

void pz_otlp_end(pz_otlp_encoder *out)
{
    g_autoptr(GByteArray) message = pz_otlp_finish(out);
    if (message)
        pz_proto_put_bytes(innermost(out), out->numbers[out->depth], message->data, message->len);
}

GByteArray *pz_otlp_finish(pz_otlp_encoder *out)
{
    if (!out->json)
        return out->open[--out->depth];
    pz_json_end_object(out->json);
    return NULL;
}

void pz_otlp_begin_list(pz_otlp_encoder *out, const char *name)
{
    if (out->json)
        pz_json_array(out->json, name);
}

void pz_otlp_end_list(pz_otlp_encoder *out)
{
    if (out->json)
        pz_json_end_array(out->json);
}

void pz_otlp_text(pz_otlp_encoder *out, int number, const char *name, const char *text,
                  size_t length)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)length);
    if (out->json)
        pz_json_text(out->json, name, valid);
    else
        pz_proto_put_bytes(innermost(out), number, valid, strlen(valid));
}

void pz_otlp_id(pz_otlp_encoder *out, int number, const char *name, const char *hex)
{
    uint8_t bytes[16];
    size_t count = MIN(strlen(hex) / 2, sizeof bytes);
    for (size_t i = 0; i < count; i++)
        bytes[i] =
            (uint8_t)(g_ascii_xdigit_value(hex[2 * i]) * 16 + g_ascii_xdigit_value(hex[2 * i + 1]));
    if (out->json)
        pz_json_text(out->json, name, hex);
    else
        pz_proto_put_bytes(innermost(out), number, bytes, count);
}

void pz_otlp_time(pz_otlp_encoder *out, int number, const char *name, int64_t ns)
{
    if (out->json)
        pz_json_id(out->json, name, ns);
    else
        pz_proto_put_fixed64(innermost(out), number, (uint64_t)ns);
}

void pz_otlp_enum(pz_otlp_encoder *out, int number, const char *name, int value)
{
    if (out->json)
        pz_json_int(out->json, name, value);
    else
        pz_proto_put_number(innermost(out), number, (uint64_t)value);
}

static void put_value(pz_otlp_encoder *out, pz_value_type type, const pz_value *value)
{
    bool is_int = type == PZ_VALUE_INT || (type == PZ_VALUE_UINT && value->integer >= 0);
    bool is_real = type == PZ_VALUE_DOUBLE && isfinite(value->real);

    if (is_int && out->json) {
        pz_json_id(out->json, "intValue", value->integer);
    } else if (is_int) {
        pz_proto_put_number(innermost(out), PZ_OTLP_VALUE_INT, value->uint);
    } else if (is_real && out->json) {
        pz_json_double(out->json, "doubleValue", value->real);
    } else if (is_real) {
        pz_proto_put_fixed64(innermost(out), PZ_OTLP_VALUE_DOUBLE, value->uint);
    } else {
        g_autoptr(GString) text = g_string_new(NULL);
        pz_value_text(type, value, text);
        pz_otlp_text(out, PZ_OTLP_VALUE_STRING, "stringValue", text->str, text->len);
    }
}

void pz_otlp_attribute(pz_otlp_encoder *out, int number, const char *key, pz_value_type type,
                       const pz_value *value)
{
    pz_otlp_begin(out, number, NULL);
    pz_otlp_text(out, PZ_OTLP_PAIR_KEY, "key", key, strlen(key));
    pz_otlp_begin(out, PZ_OTLP_PAIR_VALUE, "value");
    put_value(out, type, value);
    pz_otlp_end(out);
    pz_otlp_end(out);
}

void pz_otlp_text_attribute(pz_otlp_encoder *out, int number, const char *key, const char *text)
{
    if (*text)
        pz_otlp_attribute(out, number, key, PZ_VALUE_STRING,
                          &(pz_value){.string = {text, strlen(text)}});
}

void pz_otlp_int_attribute(pz_otlp_encoder *out, int number, const char *key, int64_t value)
{
    if (value)
        pz_otlp_attribute(out, number, key, PZ_VALUE_INT, &(pz_value){.integer = value});
}

/* SPDX-License-Identifier: MIT */
/* JSON output over yajl. */
#include "base/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <yajl/yajl_gen.h>

#include "base/text.h"
#include "base/units.h"

enum {
    JSON_VERSION = 1
};

static yajl_gen generator(pz_json *json)
{
    return (yajl_gen)json;
}

/*
 * yajl escapes only C0. JSON is often read on a terminal, and an escape loses nothing, so the other
 * controls are escaped on the way out. yajl hands over whole characters.
 */
static void print_escaped(yajl_print_t print, void *target, const char *text, size_t length)
{
    const char *end = text + length;
    for (const char *at = text; at < end; at++) {
        bool starts_character = (unsigned char)*at == 0x7f || (unsigned char)*at >= 0xc0;
        if (!starts_character || !pz_is_control(g_utf8_get_char(at)))
            continue;
        char escape[16];
        print(target, text, (size_t)(at - text));
        print(target, escape,
              (size_t)snprintf(escape, sizeof escape, "\\u%04x", g_utf8_get_char(at)));
        text = g_utf8_next_char(at);
    }
    print(target, text, (size_t)(end - text));
}

static void write_to_file(void *file, const char *text, size_t length)
{
    fwrite_unlocked(text, 1, length, file);
}

static void append_to_string(void *out, const char *text, size_t length)
{
    g_string_append_len(out, text, (gssize)length);
}

static void print_to_file(void *file, const char *text, size_t length)
{
    print_escaped(write_to_file, file, text, length);
}

static void print_to_string(void *out, const char *text, size_t length)
{
    print_escaped(append_to_string, out, text, length);
}

static pz_json *create(yajl_print_t print, void *target, bool indented)
{
    yajl_gen gen = yajl_gen_alloc(NULL);
    yajl_gen_config(gen, yajl_gen_print_callback, print, target);
    yajl_gen_config(gen, yajl_gen_beautify, (int)indented);
    yajl_gen_config(gen, yajl_gen_indent_string, "  ");
    return (pz_json *)gen;
}

pz_json *pz_json_to_file(FILE *file, bool indented)
{
    return create(print_to_file, file, indented);
}

pz_json *pz_json_to_string(GString *out)
{
    return create(print_to_string, out, false);
}

void pz_json_free(pz_json *json)
{
    yajl_gen_free(generator(json));
}

static void put_string(pz_json *json, const char *text, size_t length)
{
    g_autofree char *mended = NULL;
    if (!g_utf8_validate_len(text, length, NULL)) {
        text = mended = g_utf8_make_valid(text, (gssize)length);
        length = strlen(mended);
    }
    yajl_gen_string(generator(json), (const unsigned char *)text, length);
}

static yajl_gen member(pz_json *json, const char *key)
{
    if (key)
        put_string(json, key, strlen(key));
    return generator(json);
}

void pz_json_document(pz_json *json)
{
    pz_json_object(json, NULL);
    pz_json_int(json, "version", JSON_VERSION);
}

void pz_json_object(pz_json *json, const char *key)
{
    yajl_gen_map_open(member(json, key));
}

void pz_json_end_object(pz_json *json)
{
    yajl_gen_map_close(generator(json));
}

void pz_json_array(pz_json *json, const char *key)
{
    yajl_gen_array_open(member(json, key));
}

void pz_json_end_array(pz_json *json)
{
    yajl_gen_array_close(generator(json));
}

void pz_json_text(pz_json *json, const char *key, const char *text)
{
    if (text)
        pz_json_bytes(json, key, text, strlen(text));
    else
        pz_json_null(json, key);
}

void pz_json_bytes(pz_json *json, const char *key, const char *text, size_t length)
{
    member(json, key);
    put_string(json, text, length);
}

void pz_json_exact_bytes(pz_json *json, const char *key, const char *text, size_t length)
{
    if (g_utf8_validate_len(text, length, NULL)) {
        yajl_gen_string(member(json, key), (const unsigned char *)text, length);
        return;
    }
    g_autoptr(GString) quoted = g_string_new("\"");
    for (const char *end = text + length; text < end;) {
        uint32_t character = pz_text_next(&text, end);
        if (character < ' ' || character == '"' || character == '\\' || pz_is_stray_byte(character))
            g_string_append_printf(quoted, "\\u%04x", character);
        else
            g_string_append_unichar(quoted, character);
    }
    /* yajl passes a number's text on as it is. */
    pz_json_number(json, key, g_string_append_c(quoted, '"')->str);
}

void pz_json_number(pz_json *json, const char *key, const char *digits)
{
    yajl_gen_number(member(json, key), digits, strlen(digits));
}

void pz_json_int(pz_json *json, const char *key, int64_t value)
{
    yajl_gen_integer(member(json, key), value);
}

void pz_json_ints(pz_json *json, const char *key, const int64_t *values, size_t count)
{
    const size_t room = count * sizeof "-9223372036854775808" + sizeof "[]";
    g_autofree char *text = g_malloc(room);
    char *at = text + room;

    /* Written from the end, as digits come. */
    *--at = ']';
    for (size_t i = count; i-- > 0;) {
        uint64_t left = values[i] < 0 ? -(uint64_t)values[i] : (uint64_t)values[i];
        do
            *--at = (char)('0' + left % 10);
        while (left /= 10);
        if (values[i] < 0)
            *--at = '-';
        if (i > 0)
            *--at = ',';
    }
    *--at = '[';
    yajl_gen_number(member(json, key), at, (size_t)(text + room - at));
}

void pz_json_uint(pz_json *json, const char *key, uint64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    pz_json_number(json, key, digits);
}

void pz_json_double(pz_json *json, const char *key, double value)
{
    if (isfinite(value))
        pz_json_number(json, key, pz_format_exactly(value).text);
    else
        pz_json_null(json, key);
}

void pz_json_bool(pz_json *json, const char *key, bool value)
{
    yajl_gen_bool(member(json, key), value);
}

void pz_json_null(pz_json *json, const char *key)
{
    yajl_gen_null(member(json, key));
}

void pz_json_id(pz_json *json, const char *key, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    pz_json_text(json, key, digits);
}

void pz_json_reference(pz_json *json, const char *key, int64_t id)
{
    if (id)
        pz_json_id(json, key, id);
    else
        pz_json_null(json, key);
}

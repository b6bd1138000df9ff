/* SPDX-License-Identifier: MIT */
/* Debug annotations become arguments. Those inside others are named `outer.inner` or `list[0]`. */
#include <string.h>

#include "formats/chrome/arguments.h"
#include "formats/perfetto/reader.h"

enum {
    NESTING_MAX = 8,
    NAME_MAX_BYTES = 1024,
    ARGUMENTS_MAX_BYTES = 4 << 20
};

/* Of a DebugAnnotation. */
enum {
    NAME_IID = 1,
    BOOL_VALUE = 2,
    UINT_VALUE = 3,
    INT_VALUE = 4,
    DOUBLE_VALUE = 5,
    STRING_VALUE = 6,
    POINTER_VALUE = 7,
    JSON_VALUE = 9,
    NAME = 10,
    DICT_ENTRY = 11,
    ARRAY_VALUE = 12,
    STRING_VALUE_IID = 17
};

static void put(pz_perfetto_reader *r, const char *name, pz_value_type type, pz_value value)
{
    if (r->event.arguments->len < ARGUMENTS_MAX_BYTES)
        pz_chrome_put_argument(r->event.arguments, &(pz_chrome_argument){name, type, value});
}

static void put_text(pz_perfetto_reader *r, const char *name, pz_proto text)
{
    put(r, name, PZ_VALUE_STRING,
        (pz_value){.string = {text.at ? (const char *)text.at : "", pz_proto_size(text)}});
}

static pz_proto interned_text(pz_perfetto_reader *r, const pz_perfetto_sequence *sequence,
                              pz_interned_table table, uint64_t id)
{
    return pz_proto_find(pz_perfetto_interned(r, sequence, table, id), 2).bytes;
}

static void add_annotation(pz_perfetto_reader *r, const pz_perfetto_sequence *sequence,
                           pz_proto message, int depth)
{
    size_t outer_length = r->key->len;
    uint64_t name_id = pz_proto_find(message, NAME_IID).value;
    pz_proto name = name_id ? interned_text(r, sequence, PZ_INTERNED_ARGUMENT_NAMES, name_id)
                            : pz_proto_find(message, NAME).bytes;
    if (outer_length && pz_proto_size(name))
        g_string_append_c(r->key, '.');
    g_string_truncate(pz_append_proto_text(r->key, name), NAME_MAX_BYTES);

    size_t length = r->key->len, index = 0;
    for (pz_proto_field field; pz_proto_next(&message, &field); g_string_truncate(r->key, length)) {
        const char *key = r->key->str, *word = field.value ? "true" : "false";
        pz_value number = {.uint = field.value};
        if (field.number == BOOL_VALUE)
            put(r, key, PZ_VALUE_STRING, (pz_value){.string = {word, strlen(word)}});
        else if (field.number == UINT_VALUE)
            put(r, key, PZ_VALUE_UINT, number);
        else if (field.number == INT_VALUE)
            put(r, key, PZ_VALUE_INT, number);
        else if (field.number == DOUBLE_VALUE)
            put(r, key, PZ_VALUE_DOUBLE, number);
        else if (field.number == POINTER_VALUE)
            put(r, key, PZ_VALUE_POINTER, number);
        else if (field.number == STRING_VALUE || field.number == JSON_VALUE)
            put_text(r, key, field.bytes);
        else if (field.number == STRING_VALUE_IID)
            put_text(r, key, interned_text(r, sequence, PZ_INTERNED_STRINGS, field.value));
        else if (field.number == ARRAY_VALUE)
            g_string_append_printf(r->key, "[%zu]", index++);
        if ((field.number == DICT_ENTRY || field.number == ARRAY_VALUE) && depth < NESTING_MAX)
            add_annotation(r, sequence, field.bytes, depth + 1);
    }
    g_string_truncate(r->key, outer_length);
}

static void add_location(pz_perfetto_reader *r, pz_proto location)
{
    if (!pz_proto_size(location))
        return;
    put_text(r, "src_file", pz_proto_find(location, 2).bytes);
    put_text(r, "src_func", pz_proto_find(location, 3).bytes);
    put(r, "src_line", PZ_VALUE_UINT, (pz_value){.uint = pz_proto_find(location, 4).value});
}

void pz_perfetto_add_arguments(pz_perfetto_reader *r, const pz_perfetto_sequence *sequence,
                               const pz_proto_field *field)
{
    enum {
        ANNOTATION = 4,
        TASK = 5,
        LOG_MESSAGE = 21,
        LOCATION = 33,
        LOCATION_IID = 34
    };
    if (field->number == ANNOTATION)
        add_annotation(r, sequence, field->bytes, 0);
    else if (field->number == LOCATION)
        add_location(r, field->bytes);
    else if (field->number == LOCATION_IID || field->number == TASK)
        add_location(r, pz_perfetto_interned(r, sequence, PZ_INTERNED_LOCATIONS,
                                             field->number == TASK
                                                 ? pz_proto_find(field->bytes, 1).value
                                                 : field->value));
    else if (field->number == LOG_MESSAGE)
        put_text(r, "message",
                 interned_text(r, sequence, PZ_INTERNED_LOG_TEXTS,
                               pz_proto_find(field->bytes, 2).value));
}

/* SPDX-License-Identifier: MIT */
/* yajl's tokens in, events out. */
#include "formats/chrome/tokens.h"

#include <string.h>

#include "formats/chrome/arguments.h"

enum {
    NAME_MAX_BYTES = 1024,
    EVENT_ARGUMENTS_MAX = PZ_SPAN_ARGUMENTS_MAX + PZ_TRACE_COUNTERS_MAX + 1,
    FIELD_ARGS = PZ_CHROME_FIELD_COUNT,
    FIELD_ID2,
    FIELD_OTHER
};

typedef enum token_kind {
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_BOOLEAN,
    TOKEN_NULL,
    TOKEN_OBJECT,
    TOKEN_ARRAY
} token_kind;

static unsigned field_named(const char *key, size_t length)
{
    /* With each word's length known, these compile to a few comparisons of integers. */
    static const struct {
        const char *name;
        unsigned field;
    } fields[] = {{"ph", PZ_CHROME_PHASE},
                  {"ts", PZ_CHROME_TIME},
                  {"pid", PZ_CHROME_PID},
                  {"tid", PZ_CHROME_TID},
                  {"name", PZ_CHROME_NAME},
                  {"cat", PZ_CHROME_CATEGORY},
                  {"dur", PZ_CHROME_DURATION},
                  {"args", FIELD_ARGS},
                  {"id", PZ_CHROME_ID},
                  {"id2", FIELD_ID2},
                  {"scope", PZ_CHROME_SCOPE},
                  {"site", PZ_CHROME_SITE},
                  {"depth", PZ_CHROME_DEPTH},
                  {"ordinal", PZ_CHROME_ORDINAL},
                  {"bp", PZ_CHROME_BINDING_POINT},
                  {"bind_id", PZ_CHROME_BIND_ID},
                  {"flow_in", PZ_CHROME_FLOW_IN},
                  {"flow_out", PZ_CHROME_FLOW_OUT}};
#pragma GCC unroll 32
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (length == strlen(fields[i].name) &&
            memcmp(key, fields[i].name, strlen(fields[i].name)) == 0)
            return fields[i].field;
    return FIELD_OTHER;
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && memcmp(text, word, length) == 0;
}

static void set_text(GString *out, const char *text, size_t length)
{
    length = MIN(length, PZ_SPAN_STRING_MAX_BYTES);
    if (length >= out->allocated_len)
        g_string_set_size(out, length);
    *(char *)mempcpy(out->str, text, out->len = length) = '\0';
}

static void add_argument(pz_chrome_parser *p, token_kind kind, const char *text, size_t length)
{
    if (++p->argument_count > EVENT_ARGUMENTS_MAX) {
        p->remarks->cut_arguments++;
        return;
    }
    pz_chrome_argument argument = {p->key->str, PZ_VALUE_STRING, {.string = {text, length}}};
    if (kind == TOKEN_NUMBER) {
        set_text(p->scratch, text, length);
        pz_chrome_parse_number(p->scratch->str, &argument);
    }
    pz_chrome_put_argument(p->event.arguments, &argument);
}

static void spell(void *scratch, const char *text, size_t length)
{
    GString *out = scratch;
    if (out->len < PZ_SPAN_STRING_MAX_BYTES)
        g_string_append_len(out, text, (gssize)MIN(length, PZ_SPAN_STRING_MAX_BYTES));
}

static void on_argument(pz_chrome_parser *p, token_kind kind, const char *text, size_t length)
{
    if (kind == TOKEN_ARRAY && !p->array_depth) {
        p->array_depth = p->depth;
        g_string_truncate(p->scratch, 0);
        p->array = yajl_gen_alloc(NULL);
        yajl_gen_config(p->array, yajl_gen_print_callback, spell, p->scratch);
    }
    if (!p->array_depth) {
        if (kind == TOKEN_OBJECT)
            p->key_lengths[p->depth + 1] = p->key->len;
        else
            add_argument(p, kind, text, length);
    } else if (p->depth - p->array_depth >= YAJL_MAX_DEPTH / 2) {
        return;
    } else if (kind == TOKEN_ARRAY) {
        yajl_gen_array_open(p->array);
    } else if (kind == TOKEN_OBJECT) {
        yajl_gen_map_open(p->array);
    } else if (kind == TOKEN_STRING) {
        yajl_gen_string(p->array, (const unsigned char *)text, length);
    } else if (kind == TOKEN_NULL) {
        yajl_gen_null(p->array);
    } else {
        yajl_gen_number(p->array, text, length);
    }
}

static void begin_event(pz_chrome_parser *p)
{
    p->in_event = true;
    p->argument_count = 0;
    pz_chrome_event_reset(&p->event);
}

/* `text` is NULL unless the value is a string, a number or a boolean. */
static int on_value(pz_chrome_parser *p, token_kind kind, const char *text, size_t length)
{
    p->had_token = true;
    if (p->in_event) {
        unsigned level = p->depth - p->list_depth;
        if (level == 1 && p->field < PZ_CHROME_FIELD_COUNT && text) {
            /* A table or a script that holds ids as reals writes 7 as 7.0. */
            if (kind == TOKEN_NUMBER && length > 2 && is_word(text + length - 2, 2, ".0"))
                length -= 2;
            set_text(p->event.fields[p->field], text, length);
        } else if (level == 1 && p->field == FIELD_ARGS) {
            p->key_lengths[p->depth + 1] = 0;
            p->field = kind == TOKEN_OBJECT ? FIELD_ARGS : FIELD_OTHER;
        } else if (p->field == FIELD_ARGS) {
            on_argument(p, kind, text, length);
        } else if (level == 2 && p->field == FIELD_ID2 && text) {
            set_text(p->event.fields[p->local_id ? PZ_CHROME_ID : PZ_CHROME_GLOBAL_ID], text,
                     length);
        }
    } else if (p->list_depth && p->depth == p->list_depth) {
        if (kind == TOKEN_OBJECT)
            begin_event(p);
        else
            p->remarks->not_events++;
    } else if (kind == TOKEN_ARRAY && !p->list_depth &&
               (p->depth == 0 || (p->depth == 1 && p->section == PZ_SECTION_EVENTS))) {
        p->list_depth = p->depth + 1;
        p->found_list = true;
        p->remarks->is_bare_list = p->depth == 0;
    } else if (p->depth == 2 && p->section == PZ_SECTION_SAMPLES) {
        p->remarks->has_samples = true;
    }
    if (kind >= TOKEN_OBJECT && ++p->depth >= PZ_CHROME_NESTING_MAX)
        p->status = pz_fail(p->err, PZ_ERR_LIMIT, "%s: the JSON nests more than %d deep", p->path,
                            PZ_CHROME_NESTING_MAX);
    return p->status == PZ_OK;
}

static int on_close(pz_chrome_parser *p, yajl_gen_status (*close_spelt)(yajl_gen))
{
    p->had_token = true;
    p->depth--;
    if (p->array_depth) {
        if (p->depth - p->array_depth < YAJL_MAX_DEPTH / 2)
            close_spelt(p->array);
        if (p->depth == p->array_depth) {
            p->array_depth = 0;
            g_clear_pointer(&p->array, yajl_gen_free);
            add_argument(p, TOKEN_STRING, p->scratch->str, p->scratch->len);
        }
    } else if (p->in_event && p->depth == p->list_depth) {
        p->in_event = false;
        p->status = p->visit(p->context, &p->event, p->err);
    } else if (p->depth < p->list_depth) {
        p->list_depth = 0;
    }
    return p->status == PZ_OK;
}

static int on_key(void *context, const unsigned char *bytes, size_t length)
{
    pz_chrome_parser *p = context;
    const char *key = (const char *)bytes;
    if (!p->in_event) {
        if (p->depth == 1)
            p->section = is_word(key, length, "traceEvents") ? PZ_SECTION_EVENTS
                         : is_word(key, length, "samples")   ? PZ_SECTION_SAMPLES
                                                             : PZ_SECTION_OTHER;
    } else if (p->depth == p->list_depth + 1) {
        p->field = field_named(key, length);
    } else if (p->array_depth) {
        on_argument(p, TOKEN_STRING, key, length);
    } else if (p->field == FIELD_ARGS) {
        g_string_truncate(p->key, p->key_lengths[p->depth]);
        if (p->key->len)
            g_string_append_c(p->key, '.');
        g_string_append_len(p->key, key, (gssize)MIN(length, NAME_MAX_BYTES));
        g_string_truncate(p->key, NAME_MAX_BYTES);
    } else {
        p->local_id = is_word(key, length, "local");
    }
    return true;
}

static int on_null(void *p)
{
    return on_value(p, TOKEN_NULL, NULL, 0);
}

static int on_boolean(void *p, int value)
{
    const char *word = value ? "true" : "false";
    return on_value(p, TOKEN_BOOLEAN, word, strlen(word));
}

static int on_number(void *p, const char *text, size_t length)
{
    return on_value(p, TOKEN_NUMBER, text, length);
}

static int on_string(void *p, const unsigned char *text, size_t length)
{
    return on_value(p, TOKEN_STRING, (const char *)text, length);
}

static int on_object(void *p)
{
    return on_value(p, TOKEN_OBJECT, NULL, 0);
}

static int on_array(void *p)
{
    return on_value(p, TOKEN_ARRAY, NULL, 0);
}

static int on_object_end(void *p)
{
    return on_close(p, yajl_gen_map_close);
}

static int on_array_end(void *p)
{
    return on_close(p, yajl_gen_array_close);
}

yajl_handle pz_chrome_new_tokenizer(pz_chrome_parser *p)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_array_end,
    };
    yajl_handle tokenizer = yajl_alloc(&callbacks, NULL, p);
    yajl_config(tokenizer, yajl_dont_validate_strings, 1);
    return tokenizer;
}

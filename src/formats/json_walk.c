/* SPDX-License-Identifier: MIT */
/* Keeps the path of keys while yajl gives tokens. */
#include "formats/json_walk.h"

#include <inttypes.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum {
    CHUNK_BYTES = 1 << 20,
    TOKEN_MAX_BYTES = 64 << 20,
    KEY_MAX_BYTES = 256,
    NESTING_MAX = 1000
};

typedef struct walk {
    const char *file;
    pz_json_visit *visit;
    void *context;
    pz_error *err;
    pz_status status;
    GString *path, *text;
    unsigned depth, nesting;              /* open objects; open objects and arrays */
    size_t path_lengths[NESTING_MAX + 1]; /* by depth: of the path before that object's key */
    size_t bytes_since_token;
} walk;

static int tell(walk *w, pz_json_step step)
{
    const char *key = w->depth ? w->path->str + w->path_lengths[w->depth] + 1 : "";
    pz_json_token token = {step, w->path->str, key, w->depth, w->text->str, w->text->len};
    w->bytes_since_token = 0;
    w->status = w->visit(w->context, &token, w->err);
    return w->status == PZ_OK;
}

static int on_number(void *context, const char *text, size_t length)
{
    walk *w = context;
    g_string_append_len(g_string_truncate(w->text, 0), text,
                        (gssize)MIN(length, PZ_SPAN_STRING_MAX_BYTES));
    return tell(w, PZ_JSON_VALUE);
}

static int on_string(void *w, const unsigned char *text, size_t length)
{
    return on_number(w, (const char *)text, length);
}

static int on_boolean(void *w, int value)
{
    const char *word = value ? "true" : "false";
    return on_number(w, word, strlen(word));
}

static int on_array(void *context)
{
    walk *w = context;
    if (++w->nesting > NESTING_MAX)
        w->status = pz_fail(w->err, PZ_ERR_LIMIT, "%s: the JSON nests more than %d deep", w->file,
                            NESTING_MAX);
    return w->status == PZ_OK;
}

static int on_array_end(void *w)
{
    ((walk *)w)->nesting--;
    return true;
}

static int on_object(void *context)
{
    walk *w = context;
    if (!on_array(w) || !tell(w, PZ_JSON_OBJECT))
        return false;
    w->path_lengths[++w->depth] = w->path->len;
    return true;
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    walk *w = context;
    g_string_append_c(g_string_truncate(w->path, w->path_lengths[w->depth]), '/');
    g_string_append_len(w->path, (const char *)key, (gssize)MIN(length, KEY_MAX_BYTES));
    return true;
}

static int on_object_end(void *context)
{
    walk *w = context;
    g_string_truncate(w->path, w->path_lengths[w->depth--]);
    w->nesting--;
    return tell(w, PZ_JSON_OBJECT_END);
}

static uint64_t count_lines(const uint8_t *at, const uint8_t *end)
{
    uint64_t count = 0;
    for (; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        count++;
    return count;
}

static pz_status feed_all(walk *w, pz_source *source, yajl_handle tokenizer, bool is_lenient)
{
    g_autofree uint8_t *chunk = g_malloc(CHUNK_BYTES);
    uint64_t line = 1;
    for (size_t size; (size = pz_source_read(source, chunk, CHUNK_BYTES));) {
        const uint8_t *start = source->offset == size ? pz_text_start(chunk, size) : chunk;
        bool is_valid =
            yajl_parse(tokenizer, start, (size_t)(chunk + size - start)) == yajl_status_ok;
        PZ_TRY(w->status);
        size_t used = MIN((size_t)(start - chunk) + yajl_get_bytes_consumed(tokenizer), size);
        line += count_lines(chunk, chunk + (is_valid ? size : used));
        if (!is_valid && is_lenient)
            return PZ_OK;
        if (!is_valid) {
            unsigned char *cause = yajl_get_error(tokenizer, false, NULL, 0);
            pz_error_set(w->err, PZ_ERR_FORMAT,
                         "%s: malformed JSON at line %" PRIu64 " (byte %" PRIu64 "): %s", w->file,
                         line, source->offset - size + used, g_strchomp((char *)cause));
            yajl_free_error(tokenizer, cause);
            return PZ_ERR_FORMAT;
        }
        if ((w->bytes_since_token += size) > TOKEN_MAX_BYTES + CHUNK_BYTES)
            return pz_fail(w->err, PZ_ERR_LIMIT, "%s: line %" PRIu64 " has a value of over %d MiB",
                           w->file, line, TOKEN_MAX_BYTES >> 20);
    }
    if (is_lenient && !source->is_cancelled)
        return PZ_OK;
    PZ_TRY(pz_source_status(source, w->err));
    if (w->nesting)
        return pz_fail(w->err, PZ_ERR_FORMAT, "%s is cut short: its JSON stops in line %" PRIu64,
                       w->file, line);
    return PZ_OK;
}

pz_status pz_json_walk(const pz_import_task *task, bool is_lenient, pz_json_visit *visit,
                       void *context, pz_error *err)
{
    static const yajl_callbacks callbacks = {
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_array_end,
    };
    g_auto(pz_source) source = {0};
    PZ_TRY(pz_source_open(&source, task, err));
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    walk w = {task->path, visit, context, err, .path = path, .text = text};

    yajl_handle tokenizer = yajl_alloc(&callbacks, NULL, &w);
    yajl_config(tokenizer, yajl_dont_validate_strings, 1);
    yajl_config(tokenizer, yajl_allow_multiple_values, 1);
    pz_status status = feed_all(&w, &source, tokenizer, is_lenient);
    yajl_free(tokenizer);
    return status;
}

bool pz_json_starts_with_key(const uint8_t *head, size_t size, const char *const *keys)
{
    const uint8_t *end = head + size, *at = pz_text_start(head, size);
    if (at == end || *at++ != '{')
        return false;
    at = pz_text_start(at, (size_t)(end - at));
    for (; *keys; keys++) {
        size_t length = strlen(*keys);
        if ((size_t)(end - at) >= length + 2 && *at == '"' && memcmp(at + 1, *keys, length) == 0 &&
            at[length + 1] == '"')
            return true;
    }
    return false;
}

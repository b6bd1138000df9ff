/* SPDX-License-Identifier: MIT */
/* yajl's tokens in, events out. */
#include "formats/chrome_parser.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <yajl/yajl_gen.h>
#include <yajl/yajl_parse.h>
#include <zlib.h>

#include "formats/chrome.h"
#include "formats/chrome_arguments.h"

enum {
    CHUNK_BYTES = 1 << 20,
    TOKEN_MAX_BYTES = 64 << 20, /* yajl holds a whole string in memory */
    NESTING_MAX = 1000,
    NAME_MAX_BYTES = 1024,
    NEAR_BYTES = 16,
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

typedef enum section {
    SECTION_OTHER,
    SECTION_EVENTS,
    SECTION_SAMPLES
} section;

typedef struct parser {
    const char *path;
    pz_chrome_visit *visit;
    void *context;
    pz_chrome_remarks *remarks;
    pz_error *err;
    pz_status status;

    unsigned depth;      /* objects and arrays that are open */
    unsigned list_depth; /* the depth inside the list of events, while that is open */
    section section;
    bool found_list, in_event, had_token;

    pz_chrome_event event;
    unsigned field, argument_count;
    bool local_id;
    GString *key, *scratch;
    size_t key_lengths[NESTING_MAX + 1]; /* of the enclosing objects' keys, by depth */
    yajl_gen array;                      /* spells out an array among the arguments */
    unsigned array_depth;

    uint64_t offset, line, line_offset;
} parser;

static unsigned field_named(const char *key, size_t length)
{
    static const struct {
        char name[8];
        unsigned field;
    } fields[] = {
        {"ph", PZ_CHROME_PHASE},     {"ts", PZ_CHROME_TIME},        {"pid", PZ_CHROME_PID},
        {"tid", PZ_CHROME_TID},      {"name", PZ_CHROME_NAME},      {"cat", PZ_CHROME_CATEGORY},
        {"dur", PZ_CHROME_DURATION}, {"args", FIELD_ARGS},          {"id", PZ_CHROME_ID},
        {"id2", FIELD_ID2},          {"scope", PZ_CHROME_SCOPE},    {"site", PZ_CHROME_SITE},
        {"depth", PZ_CHROME_DEPTH},  {"ordinal", PZ_CHROME_ORDINAL}};
    char padded[sizeof fields[0].name] = {0};
    if (length >= sizeof padded)
        return FIELD_OTHER;
    memcpy(padded, key, length);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (memcmp(fields[i].name, padded, sizeof padded) == 0)
            return fields[i].field;
    return FIELD_OTHER;
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && memcmp(text, word, length) == 0;
}

static void set_text(GString *out, const char *text, size_t length)
{
    g_string_append_len(g_string_truncate(out, 0), text,
                        (gssize)MIN(length, PZ_SPAN_STRING_MAX_BYTES));
}

static void add_argument(parser *p, token_kind kind, const char *text, size_t length)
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

static void on_argument(parser *p, token_kind kind, const char *text, size_t length)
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

static void begin_event(parser *p)
{
    p->in_event = true;
    p->argument_count = 0;
    for (unsigned field = 0; field < PZ_CHROME_FIELD_COUNT; field++)
        p->event.fields[field]->str[p->event.fields[field]->len = 0] = '\0';
    g_byte_array_set_size(p->event.arguments, 0);
}

/* `text` is NULL unless the value is a string, a number or a boolean. */
static int on_value(parser *p, token_kind kind, const char *text, size_t length)
{
    p->had_token = true;
    if (p->in_event) {
        unsigned level = p->depth - p->list_depth;
        if (level == 1 && p->field < PZ_CHROME_FIELD_COUNT && text) {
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
               (p->depth == 0 || (p->depth == 1 && p->section == SECTION_EVENTS))) {
        p->list_depth = p->depth + 1;
        p->found_list = true;
    } else if (p->depth == 2 && p->section == SECTION_SAMPLES) {
        p->remarks->samples++;
    }
    if (kind >= TOKEN_OBJECT && ++p->depth >= NESTING_MAX)
        p->status = pz_fail(p->err, PZ_ERR_LIMIT, "%s: the JSON nests more than %d deep", p->path,
                            NESTING_MAX);
    return p->status == PZ_OK;
}

static int on_close(parser *p, yajl_gen_status (*close_spelt)(yajl_gen))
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
    parser *p = context;
    const char *key = (const char *)bytes;
    if (!p->in_event) {
        if (p->depth == 1)
            p->section = is_word(key, length, "traceEvents") ? SECTION_EVENTS
                         : is_word(key, length, "samples")   ? SECTION_SAMPLES
                                                             : SECTION_OTHER;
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

static yajl_handle new_tokenizer(parser *p)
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

static void pass_over(parser *p, const uint8_t *bytes, size_t size)
{
    for (const uint8_t *at = bytes; (at = memchr(at, '\n', (size_t)(bytes + size - at)));) {
        p->line++;
        p->line_offset = p->offset + (uint64_t)(++at - bytes);
    }
    p->offset += size;
}

static void describe_position(const parser *p, char *out, size_t size)
{
    snprintf(out, size, "line %" PRIu64 ", column %" PRIu64 " (byte %" PRIu64 ")", p->line + 1,
             MAX(p->offset - p->line_offset, 1), p->offset);
}

static pz_status feed(parser *p, yajl_handle *tokenizer, const uint8_t *bytes, size_t size)
{
    while (yajl_parse(*tokenizer, bytes, size) != yajl_status_ok) {
        PZ_TRY(p->status);
        size_t used = MIN(yajl_get_bytes_consumed(*tokenizer), size);
        if (used && bytes[used - 1] == ']' && p->list_depth && p->depth == p->list_depth) {
            /* Producers that put a comma after each event leave one before the bracket. */
            const char *opening = p->depth == 1 ? "[" : "{\"traceEvents\":[";
            p->depth = p->list_depth = 0;
            yajl_free(*tokenizer);
            *tokenizer = new_tokenizer(p);
            yajl_parse(*tokenizer, (const uint8_t *)opening, strlen(opening));
            pass_over(p, bytes, --used);
            bytes += used, size -= used;
            continue;
        }
        char position[96];
        pass_over(p, bytes, used);
        describe_position(p, position, sizeof position);
        size_t shown = used - MIN(used, NEAR_BYTES);
        g_autofree char *near =
            g_strdelimit(g_strndup((const char *)bytes + shown, MIN(size - shown, 2 * NEAR_BYTES)),
                         "\r\n\t", ' ');
        unsigned char *cause = yajl_get_error(*tokenizer, false, NULL, 0);
        pz_error_set(p->err, PZ_ERR_FORMAT, "%s: malformed JSON at %s, near '%s': %s", p->path,
                     position, g_strstrip(near), g_strchomp((char *)cause));
        yajl_free_error(*tokenizer, cause);
        return PZ_ERR_FORMAT;
    }
    pass_over(p, bytes, size);
    return PZ_OK;
}

static size_t mark_bytes(const uint8_t *head, size_t size)
{
    return size >= 3 && memcmp(head, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

static bool is_utf16(const uint8_t *head, size_t size)
{
    return size >= 2 && (memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0);
}

bool pz_chrome_recognises(const uint8_t *head, size_t size)
{
    if (size >= 2 && memcmp(head, "\x1f\x8b", 2) == 0)
        return true;
    size_t at = is_utf16(head, size) ? 2 : mark_bytes(head, size);
    while (at < size && (g_ascii_isspace(head[at]) || !head[at]))
        at++;
    return at < size && (head[at] == '[' || head[at] == '{');
}

static pz_status read_all(parser *p, gzFile file, yajl_handle *tokenizer,
                          const pz_progress *progress)
{
    struct stat info;
    uint64_t file_bytes = stat(p->path, &info) == 0 ? (uint64_t)info.st_size : 0;
    g_autofree uint8_t *chunk = g_malloc(CHUNK_BYTES);
    size_t token_bytes = 0;
    for (int got; (got = gzread(file, chunk, CHUNK_BYTES)) > 0;) {
        size_t size = (size_t)got, skipped = p->offset ? 0 : mark_bytes(chunk, size);
        if (!p->offset && is_utf16(chunk, size))
            return pz_fail(p->err, PZ_ERR_FORMAT,
                           "%s is UTF-16, but JSON must be UTF-8: convert it with "
                           "`iconv -f UTF-16 -t UTF-8`",
                           p->path);
        p->had_token = false;
        p->offset += skipped;
        PZ_TRY(feed(p, tokenizer, chunk + skipped, size - skipped));
        token_bytes = p->had_token ? 0 : token_bytes + size;
        if (token_bytes > TOKEN_MAX_BYTES)
            return pz_fail(p->err, PZ_ERR_LIMIT, "%s: line %" PRIu64 " has a value of over %d MiB",
                           p->path, p->line + 1, TOKEN_MAX_BYTES >> 20);
        if (!pz_progress_step(progress, (uint64_t)gzoffset(file), file_bytes))
            return pz_fail_cancelled(p->err);
    }
    int code;
    const char *cause = gzerror(file, &code);
    if (code != Z_OK && code != Z_BUF_ERROR) /* which is a gzip file that was cut short */
        return pz_fail(p->err, code == Z_ERRNO ? PZ_ERR_IO : PZ_ERR_FORMAT, "cannot read %s",
                       cause);

    /* The format lets a bare list go unclosed, for programs that cannot finish it. */
    if (p->depth && !(p->depth == 1 && p->list_depth == 1))
        describe_position(p, p->remarks->cut_short, sizeof p->remarks->cut_short);
    if (!p->found_list && !p->depth)
        return pz_fail(p->err, PZ_ERR_FORMAT,
                       "%s is not a Chrome trace: it is no array, and has no \"traceEvents\" array",
                       p->path);
    return PZ_OK;
}

pz_status pz_chrome_parse(const char *path, pz_chrome_visit *visit, void *context,
                          pz_chrome_remarks *remarks, const pz_progress *progress, pz_error *err)
{
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return pz_fail_errno(err, "cannot open %s", path);
    parser p = {.path = path, .visit = visit, .context = context, .remarks = remarks, .err = err};
    g_autoptr(GString) key = p.key = g_string_new(NULL);
    g_autoptr(GString) scratch = p.scratch = g_string_new(NULL);
    g_autoptr(GByteArray) arguments = p.event.arguments = g_byte_array_new();
    for (unsigned field = 0; field < PZ_CHROME_FIELD_COUNT; field++)
        p.event.fields[field] = g_string_new(NULL);

    yajl_handle tokenizer = new_tokenizer(&p);
    pz_status status = read_all(&p, file, &tokenizer, progress);
    yajl_free(tokenizer);
    gzclose(file);
    g_clear_pointer(&p.array, yajl_gen_free);
    for (unsigned field = 0; field < PZ_CHROME_FIELD_COUNT; field++)
        g_string_free(p.event.fields[field], true);
    return status;
}

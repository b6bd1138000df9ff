/* SPDX-License-Identifier: MIT */
/* Feeds a file to the tokenizer, and says where and why it is not JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "formats/chrome/chrome.h"
#include "formats/chrome/tokens.h"

enum {
    CHUNK_BYTES = 1 << 20,
    TOKEN_MAX_BYTES = 64 << 20, /* yajl holds a whole string in memory */
    NEAR_BYTES = 16,
    SNIFF_BYTES = 32
};

static void pass_over(pz_chrome_parser *p, const uint8_t *bytes, size_t size)
{
    for (const uint8_t *at = bytes; (at = memchr(at, '\n', (size_t)(bytes + size - at)));) {
        p->line++;
        p->line_offset = p->offset + (uint64_t)(++at - bytes);
    }
    p->offset += size;
}

static void describe_position(const pz_chrome_parser *p, char *out, size_t size)
{
    snprintf(out, size, "line %" PRIu64 ", column %" PRIu64 " (byte %" PRIu64 ")", p->line + 1,
             MAX(p->offset - p->line_offset, 1), p->offset);
}

static pz_status feed(pz_chrome_parser *p, yajl_handle *tokenizer, const uint8_t *bytes,
                      size_t size)
{
    while (yajl_parse(*tokenizer, bytes, size) != yajl_status_ok) {
        PZ_TRY(p->status);
        size_t used = MIN(yajl_get_bytes_consumed(*tokenizer), size);
        if (used && bytes[used - 1] == ']' && p->list_depth && p->depth == p->list_depth) {
            /* Producers that put a comma after each event leave one before the bracket. */
            const char *opening = p->depth == 1 ? "[" : "{\"traceEvents\":[";
            p->depth = p->list_depth = 0;
            yajl_free(*tokenizer);
            *tokenizer = pz_chrome_new_tokenizer(p);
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

static size_t past_spaces(const uint8_t *head, size_t size, size_t at)
{
    while (at < size && g_ascii_isspace(head[at]))
        at++;
    return at;
}

/* A binary file may start with a bracket by chance, and a log or an .ini file does by habit. */
bool pz_chrome_recognises(const uint8_t *head, size_t size)
{
    if (is_utf16(head, size))
        return memchr(head, '[', MIN(size, SNIFF_BYTES)) ||
               memchr(head, '{', MIN(size, SNIFF_BYTES));
    size_t at = past_spaces(head, size, mark_bytes(head, size));
    for (size_t i = at; i < MIN(size, at + SNIFF_BYTES); i++)
        if (head[i] < ' ' && !g_ascii_isspace(head[i]))
            return false;
    if (at == size || head[at] != '[')
        return at < size && head[at] == '{';
    at = past_spaces(head, size, at + 1);
    return at == size || !g_ascii_isalnum(head[at]) ||
           memmem(head + at, size - at, "\"ph\"", strlen("\"ph\""));
}

static pz_status read_all(pz_chrome_parser *p, pz_source *source, yajl_handle *tokenizer)
{
    g_autofree uint8_t *chunk = g_malloc(CHUNK_BYTES);
    size_t token_bytes = 0;
    for (size_t size; (size = pz_source_read(source, chunk, CHUNK_BYTES));) {
        size_t skipped = p->offset ? 0 : mark_bytes(chunk, size);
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
    }
    int code;
    gzerror(source->file, &code);
    if (code != Z_BUF_ERROR) /* which is a gzip file that was cut short */
        PZ_TRY(pz_source_status(source, p->err));

    /* The format lets a bare list go unclosed, for programs that cannot finish it. */
    if (p->depth && !(p->depth == 1 && p->list_depth == 1))
        describe_position(p, p->remarks->cut_short, sizeof p->remarks->cut_short);
    if (!p->found_list && !p->depth)
        return pz_fail(p->err, PZ_ERR_FORMAT,
                       "%s is not a Chrome trace: it is no array, and has no \"traceEvents\" array",
                       p->path);
    return PZ_OK;
}

pz_status pz_chrome_parse(const pz_import_task *task, pz_chrome_visit *visit, void *context,
                          pz_chrome_remarks *remarks, pz_error *err)
{
    g_auto(pz_source) source = {0};
    PZ_TRY(pz_source_open(&source, task, err));
    pz_chrome_parser p = {
        .path = task->path, .visit = visit, .context = context, .remarks = remarks, .err = err};
    g_autoptr(GString) key = p.key = g_string_new(NULL);
    g_autoptr(GString) scratch = p.scratch = g_string_new(NULL);
    pz_chrome_event_init(&p.event);

    yajl_handle tokenizer = pz_chrome_new_tokenizer(&p);
    pz_status status = read_all(&p, &source, &tokenizer);
    yajl_free(tokenizer);
    g_clear_pointer(&p.array, yajl_gen_free);
    pz_chrome_event_clear(&p.event);
    return status;
}

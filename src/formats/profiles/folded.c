/* SPDX-License-Identifier: MIT */
/* Folded stacks, as flamegraph.pl takes them: `main;parse;read 17` on each line. */
#include <inttypes.h>
#include <string.h>

#include "formats/notices.h"
#include "formats/profiles/profiles.h"
#include "formats/profiles/sample_writer.h"

enum {
    CHUNK_BYTES = 1 << 16,
    LINE_MAX_BYTES = 16 << 20
};

typedef struct reader {
    const char *path;
    pz_sample_writer *samples;
    GArray *frames;
    uint64_t line, rounded;
} reader;

/* Cuts the number off the end of a line, which has no white space around it. */
static bool take_count(char *line, uint64_t *count, bool *is_rounded)
{
    char *number = line + strlen(line);
    while (number > line && (g_ascii_isdigit(number[-1]) || number[-1] == '.'))
        number--;
    if (!g_ascii_isdigit(*number) || (number > line && !g_ascii_isspace(number[-1])))
        return false;
    char *end;
    *count = g_ascii_strtoull(number, &end, 10);
    double fraction = *end && end[1] ? g_ascii_strtod(end, &end) : 0;
    if (*end && end[1])
        return false;
    *count += fraction >= 0.5 && *count < UINT64_MAX;
    *is_rounded = fraction != 0;
    *number = '\0';
    g_strchomp(line);
    return true;
}

static bool is_remark(const char *line)
{
    return !*line || (line[0] == '#' && (!line[1] || line[1] == ' '));
}

bool pz_folded_recognises(const uint8_t *head, size_t size)
{
    const uint8_t *start = pz_text_start(head, size);
    size -= (size_t)(start - head);
    if (size == 0 || memchr(start, '\0', size))
        return false;
    g_autofree char *text = g_strndup((const char *)start, size);
    for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));) {
        uint64_t count;
        bool is_rounded;
        if (is_remark(g_strstrip(line)))
            continue;
        if (strchr("[{", *line) && strchr(line, '"'))
            return false;
        /* The first line may be longer than the head. */
        return (take_count(line, &count, &is_rounded) && *line) ||
               (!rest && size > CHUNK_BYTES / 2 && strchr(line, ';'));
    }
    return false;
}

static pz_status take_line(reader *r, GString *text, pz_error *err)
{
    bool has_nul = strlen(text->str) != text->len, is_rounded;
    char *line = g_strstrip(text->str);
    pz_imported_sample sample = {0};
    if (is_remark(line) && !has_nul)
        return PZ_OK;
    if (has_nul || !take_count(line, &sample.weight, &is_rounded))
        return pz_fail(err, PZ_ERR_FORMAT,
                       "%s: line %" PRIu64 " is not a folded stack, such as `main;parse 17`",
                       r->path, r->line);
    r->rounded += is_rounded;
    if (sample.weight == 0)
        return PZ_OK;

    g_array_set_size(r->frames, 0);
    for (char *end = line + strlen(line); end > line && r->frames->len <= PZ_IMPORTED_FRAMES_MAX;) {
        char *mark = memrchr(line, ';', (size_t)(end - line));
        g_array_append_vals(r->frames, &(pz_stack_frame){.function = mark ? mark + 1 : line}, 1);
        end = mark ? mark : line;
        if (mark)
            *mark = '\0';
    }
    sample.count = sample.weight;
    sample.thread = pz_sample_writer_thread(r->samples, "", "");
    sample.stack = pz_sample_writer_stack(r->samples, (void *)r->frames->data, r->frames->len);
    return pz_sample_writer_add(r->samples, &sample, err);
}

pz_status pz_folded_import(const pz_import_task *task, pz_error *err)
{
    g_auto(pz_source) source = {0};
    PZ_TRY(pz_source_open(&source, task, err));
    g_autoptr(pz_sample_writer) samples = pz_sample_writer_new(task->writer, "counts", false);
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(pz_stack_frame));
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree char *chunk = g_malloc(CHUNK_BYTES);
    reader r = {task->path, samples, frames, .line = 1};

    char previous = '\0';
    for (size_t size; (size = pz_source_read(&source, chunk, CHUNK_BYTES));) {
        bool has_mark = source.offset == size && size >= 3 && memcmp(chunk, "\xef\xbb\xbf", 3) == 0;
        for (size_t i = has_mark ? 3 : 0; i < size; previous = chunk[i++]) {
            if (chunk[i] != '\n' && chunk[i] != '\r') {
                g_string_append_c(line, chunk[i]);
            } else if (chunk[i] == '\r' || previous != '\r') {
                PZ_TRY(take_line(&r, line, err));
                g_string_truncate(line, 0);
                r.line++;
            }
        }
        if (line->len > LINE_MAX_BYTES)
            return pz_fail(err, PZ_ERR_LIMIT, "%s: line %" PRIu64 " is over %d MiB", task->path,
                           r.line, LINE_MAX_BYTES >> 20);
    }
    PZ_TRY(pz_source_status(&source, err));
    PZ_TRY(take_line(&r, line, err));
    pz_notice_count(task->writer, "counts with a fraction, rounded", r.rounded);
    pz_sample_writer_finish(samples);
    return PZ_OK;
}

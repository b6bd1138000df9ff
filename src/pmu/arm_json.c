/* SPDX-License-Identifier: MIT */
/* Arm's event files: {"cpuid": "0x41d0c", "counters": 6, "events": [{"code", "name", ...}]}. */
#include "pmu/arm_json.h"

#include <stdio.h>
#include <string.h>
#include <yajl/yajl_parse.h>

/* The largest of Arm's files has 150 KB. */
enum {
    FILE_MAX_BYTES = 16 << 20,
    CORE_DEPTH = 1,
    EVENT_DEPTH = 3
};

typedef struct reader {
    const char *path;
    pz_arm_cpu *cpu;
    pz_error *err;
    unsigned depth;
    bool in_events;
    unsigned event_number;
    char key[16];
    char *code, *name, *description; /* of the event being read */
    GHashTable *names;
} reader;

static bool parse_number(const char *text, uint32_t *number)
{
    bool hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    guint64 value = 0;
    bool parsed = g_ascii_string_to_unsigned(text + (hex ? 2 : 0), hex ? 16 : 10, 0, UINT32_MAX,
                                             &value, NULL);
    *number = (uint32_t)value;
    return parsed;
}

/* Arm writes a line break as "+//0". */
static char *one_line(const char *text)
{
    GString *line = g_string_new(NULL);
    for (; *text; text++) {
        bool is_break = strncmp(text, "+//0", 4) == 0;
        if (!is_break && (unsigned char)*text > ' ' && *text != 0x7f)
            g_string_append_c(line, *text);
        else if (line->len && line->str[line->len - 1] != ' ')
            g_string_append_c(line, ' ');
        text += is_break ? 3 : 0;
    }
    return g_strchomp(g_string_free(line, false));
}

static void forget_event(reader *in)
{
    g_clear_pointer(&in->code, g_free);
    g_clear_pointer(&in->name, g_free);
    g_clear_pointer(&in->description, g_free);
}

static pz_status keep_event(reader *in)
{
    uint32_t code;
    in->event_number++;
    if (!in->code)
        return PZ_OK;
    if (!parse_number(in->code, &code))
        return pz_fail(in->err, PZ_ERR_FORMAT, "%s: event %u: '%.40s' is not an event number",
                       in->path, in->event_number, in->code);
    bool named = in->name && *in->name;
    if (named && !pz_is_source_name(in->name))
        return pz_fail(in->err, PZ_ERR_FORMAT, "%s: event %u: '%.40s' cannot be an event's name",
                       in->path, in->event_number, in->name);
    /* The registry ignores letter case, so the second would overwrite the first. */
    if (named && !g_hash_table_add(in->names, g_ascii_strup(in->name, -1)))
        return pz_fail(in->err, PZ_ERR_FORMAT, "%s: two events are named %s", in->path, in->name);
    g_autofree char *description = in->description ? one_line(in->description) : NULL;
    pz_arm_cpu_add(in->cpu, code, in->name, description);
    return PZ_OK;
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    reader *in = context;
    snprintf(in->key, sizeof in->key, "%.*s", (int)MIN(length, sizeof in->key), text);
    if (in->depth == CORE_DEPTH)
        in->in_events = strcmp(in->key, "events") == 0;
    return true;
}

static int on_number(void *context, const char *text, size_t length)
{
    reader *in = context;
    g_autofree char *value = g_strndup(text, length);
    if (in->depth == CORE_DEPTH && strcmp(in->key, "cpuid") == 0)
        parse_number(value, &in->cpu->cpu_id);
    if (in->depth == CORE_DEPTH && strcmp(in->key, "counters") == 0)
        parse_number(value, &in->cpu->counters);
    char **field = !in->in_events || in->depth != EVENT_DEPTH ? NULL
                   : strcmp(in->key, "code") == 0             ? &in->code
                   : strcmp(in->key, "name") == 0             ? &in->name
                   : strcmp(in->key, "description") == 0      ? &in->description
                                                              : NULL;
    if (field) {
        g_free(*field);
        *field = g_steal_pointer(&value);
    }
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    return on_number(context, (const char *)text, length);
}

static int on_open(void *context)
{
    ((reader *)context)->depth++;
    return true;
}

static int on_close(void *context)
{
    reader *in = context;
    if (in->depth-- != EVENT_DEPTH || !in->in_events)
        return true;
    pz_status status = keep_event(in);
    forget_event(in);
    return status == PZ_OK;
}

static pz_status parse_file(FILE *file, yajl_handle parser, const reader *in)
{
    unsigned char block[16384];
    yajl_status status = yajl_status_ok;
    size_t total = 0;
    for (size_t got; status == yajl_status_ok && (got = fread(block, 1, sizeof block, file));) {
        size_t mark = total == 0 && got >= 3 && memcmp(block, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        if ((total += got) > FILE_MAX_BYTES)
            return pz_fail(in->err, PZ_ERR_LIMIT, "%s: larger than 16 MiB", in->path);
        status = yajl_parse(parser, block + mark, got - mark);
    }
    if (ferror(file))
        return pz_fail_errno(in->err, "%s", in->path);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(parser);
    if (status != yajl_status_error)
        return status == yajl_status_ok ? PZ_OK : PZ_ERR_FORMAT;

    unsigned char *words = yajl_get_error(parser, false, NULL, 0);
    pz_error_set(in->err, PZ_ERR_FORMAT, "%s: not JSON in UTF-8: %s", in->path,
                 g_strchomp((char *)words));
    yajl_free_error(parser, words);
    return PZ_ERR_FORMAT;
}

static int compare_codes(const void *a, const void *b)
{
    uint32_t first = ((const pz_arm_cpu_event *)a)->code;
    uint32_t second = ((const pz_arm_cpu_event *)b)->code;
    return (first > second) - (first < second);
}

pz_status pz_arm_json_read(const char *path, pz_arm_cpu *cpu, pz_error *err)
{
    static const yajl_callbacks callbacks = {.yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_map_key = on_key,
                                             .yajl_start_map = on_open,
                                             .yajl_end_map = on_close,
                                             .yajl_start_array = on_open,
                                             .yajl_end_array = on_close};
    FILE *file = fopen(path, "rbe");
    if (!file)
        return pz_fail_errno(err, "%s", path);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    reader in = {.path = path, .cpu = cpu, .err = err, .names = names};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &in);
    pz_status status = parse_file(file, parser, &in);
    yajl_free(parser);
    forget_event(&in);
    fclose(file);

    if (status == PZ_OK && cpu->events->len == 0)
        return pz_fail(err, PZ_ERR_FORMAT, "%s: it has no \"events\" with a \"code\"", path);
    g_array_sort(cpu->events, compare_codes);
    return status;
}

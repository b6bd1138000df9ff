/* SPDX-License-Identifier: MIT */
/*
 * xperf's text dump. Each row starts with its type, and a header row for each type names the
 * columns. A Pmc row has a CPU's totals, and belongs to the next event row. Names are not quoted,
 * though they may hold commas; a spreadsheet adds quotes, and may choose another separator.
 */
#include "formats/xperf/xperf.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/xperf/slices.h"

#define BLANKS " \r\n"
#define SEPARATORS ",;\t"

enum {
    FIELDS_MAX = 64,
    FIRST_TOTAL = 3,
    ROWS_PER_STEP = 1 << 14
};

typedef enum column {
    TIME,
    NEW_PROCESS,
    NEW_TID,
    OLD_PROCESS,
    OLD_TID,
    OLD_STATE,
    WAIT_REASON,
    CPU,
    COLUMN_COUNT
} column;

/* `usual` serves for an excerpt with no header. */
static const struct {
    const char *title;
    int usual;
} columns[COLUMN_COUNT] = {
    {"TimeStamp", 1}, {"New Process Name", 2}, {"New TID", 3},      {"Old Process Name", 8},
    {"Old TID", 9},   {"OldState", 12},        {"Wait Reason", 13}, {"CPU", 16}};

typedef struct reader {
    const char *path;
    pz_writer *writer;
    pz_xperf_slices *slices;
    pz_error *err;
    uint64_t line_number;
    uint64_t switch_rows;
    int position[COLUMN_COUNT];
    int counter_count;
    uint32_t counter_slots[PZ_TRACE_COUNTERS_MAX];
    int64_t totals_ns;
    pz_counts totals; /* of a Pmc row that awaits its event */
    int field_count;
    char *fields[FIELDS_MAX];
} reader;

#define fail_row(in, format, ...)                                                                  \
    pz_fail((in)->err, PZ_ERR_FORMAT, "%s: line %" PRIu64 ": " format, (in)->path,                 \
            (in)->line_number, __VA_ARGS__)

/* The separator if the row is of this type, or else 0. */
static char row_separator(const char *line, const char *type)
{
    line += strspn(line, " \"\xef\xbb\xbf"); /* the last three are a byte-order mark */
    if (g_ascii_strncasecmp(line, type, strlen(type)) != 0)
        return 0;
    line += strlen(type);
    line += strspn(line, " \"");
    return strchr(SEPARATORS, *line) ? *line : 0;
}

bool pz_xperf_recognises(const uint8_t *head, size_t size)
{
    /* Without its zeros, the UTF-16 that PowerShell's > writes reads as ASCII. */
    g_autoptr(GString) text = g_string_sized_new(size);
    for (size_t i = 0; i < size; i++)
        if (head[i] && head[i] < 0x80)
            g_string_append_c(text, head[i]);
    g_auto(GStrv) lines = g_strsplit_set(text->str, "\r\n", -1);
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line + strspn(*line, " \""), "BeginHeader") ||
            row_separator(*line, "CSwitch") || row_separator(*line, "Pmc"))
            return true;
    return false;
}

/* The "(" of the "( 123)" that a text ends with, or NULL. */
static char *find_pid(const char *start, char *end)
{
    while (end > start && strchr(BLANKS "\"", end[-1]))
        end--;
    if (end == start || *--end != ')')
        return NULL;
    while (end > start && strchr(" -" G_CSET_DIGITS, end[-1]))
        end--;
    return end > start && end[-1] == '(' ? end - 1 : NULL;
}

static char *trim(char *field)
{
    field += strspn(field, BLANKS "\"");
    for (size_t length = strlen(field); length && strchr(BLANKS "\"", field[length - 1]);)
        field[--length] = '\0';
    return field;
}

static void split_row(reader *in, char *line, char separator, bool has_processes)
{
    in->field_count = 0;
    for (char *end = line; end && in->field_count < FIELDS_MAX; line = end) {
        bool is_process = has_processes && (in->field_count == in->position[NEW_PROCESS] ||
                                            in->field_count == in->position[OLD_PROCESS]);
        end = strchr(line, separator);
        while (is_process && end && !find_pid(line, end))
            end = strchr(end + 1, separator);
        if (end)
            *end++ = '\0';
        in->fields[in->field_count++] = trim(line);
    }
    /* A spreadsheet pads short rows. */
    while (in->field_count > 1 && !*in->fields[in->field_count - 1])
        in->field_count--;
}

/* In a spreadsheet, a column that was added to the right lies beyond the padding of short rows. */
static void end_totals_at_padding(reader *in)
{
    for (int i = FIRST_TOTAL; i < in->field_count; i++)
        if (!*in->fields[i])
            in->field_count = i;
}

static pz_status read_number(reader *in, const char *text, const char *what, uint64_t most,
                             uint64_t *number)
{
    if (g_ascii_string_to_unsigned(text, 10, 0, most, number, NULL))
        return PZ_OK;
    return fail_row(in, "%s is '%.40s', not a whole number up to %" PRIu64 "%s", what, text, most,
                    strpbrk(text, ".,") ? "; use the file as xperf wrote it, since a spreadsheet "
                                          "rounds large numbers"
                                        : "");
}

static pz_status read_time(reader *in, const char *text, int64_t *ns)
{
    uint64_t microseconds;
    PZ_TRY(read_number(in, text, columns[TIME].title, INT64_MAX / 2000, &microseconds));
    *ns = (int64_t)microseconds * 1000;
    return PZ_OK;
}

static pz_status define_counters(reader *in, bool from_header)
{
    int count = MAX(in->field_count - FIRST_TOTAL, 0);
    uint32_t used = 0;
    for (int i = 0; i < count; i++) {
        g_autofree char *name = from_header ? g_utf8_make_valid(in->fields[FIRST_TOTAL + i], -1)
                                            : g_strdup_printf("pmc%d", i + 1);
        uint32_t id = pz_writer_define_counter(in->writer, &(pz_counter_info){.name = name});
        if (!id)
            return fail_row(in, "more than %d counters", PZ_TRACE_COUNTERS_MAX);
        if (used >> (id - 1) & 1)
            return fail_row(in, "two counters are named '%.40s'", name);
        used |= 1U << (id - 1);
        in->counter_slots[i] = id - 1;
    }
    if (!from_header)
        pz_writer_add_notice(in->writer, "no header row names the counters, so they are pmc1, "
                                         "pmc2 and so on");
    in->counter_count = count;
    return PZ_OK;
}

static pz_status read_totals(reader *in)
{
    if (in->counter_count == 0)
        PZ_TRY(define_counters(in, false));
    if (in->field_count != FIRST_TOTAL + in->counter_count)
        return fail_row(in, "a Pmc row has %d columns where %d are expected", in->field_count,
                        FIRST_TOTAL + in->counter_count);
    PZ_TRY(read_time(in, in->fields[1], &in->totals_ns));
    in->totals = (pz_counts){0};
    for (int i = 0; i < in->counter_count; i++) {
        uint32_t slot = in->counter_slots[i];
        PZ_TRY(read_number(in, in->fields[FIRST_TOTAL + i], "a counter", UINT64_MAX,
                           &in->totals.values[slot]));
        in->totals.measured |= 1U << slot;
    }
    return PZ_OK;
}

static pz_status find_columns(reader *in)
{
    for (column c = 0; c < COLUMN_COUNT; c++) {
        size_t length = strlen(columns[c].title);
        int at = 0;
        while (at < in->field_count &&
               (g_ascii_strncasecmp(in->fields[at], columns[c].title, length) != 0 ||
                g_ascii_isalnum(in->fields[at][length])))
            at++;
        if (at == in->field_count)
            return fail_row(in, "the CSwitch header has no column '%s'", columns[c].title);
        in->position[c] = at;
    }
    return PZ_OK;
}

static pz_status read_switch(reader *in)
{
    char *text[COLUMN_COUNT];
    for (column c = 0; c < COLUMN_COUNT; c++) {
        if (in->position[c] >= in->field_count)
            return fail_row(in, "a CSwitch row has no '%s'", columns[c].title);
        text[c] = in->fields[in->position[c]];
    }
    char *pid = find_pid(text[OLD_PROCESS], strchr(text[OLD_PROCESS], '\0'));
    if (!pid)
        return fail_row(in, "'%.40s' is not a process's name and (PID)", text[OLD_PROCESS]);
    *pid++ = '\0';

    uint64_t new_tid, old_tid, cpu;
    int64_t time_ns;
    PZ_TRY(read_time(in, text[TIME], &time_ns));
    PZ_TRY(read_number(in, text[NEW_TID], columns[NEW_TID].title, UINT32_MAX, &new_tid));
    PZ_TRY(read_number(in, text[OLD_TID], columns[OLD_TID].title, UINT32_MAX, &old_tid));
    PZ_TRY(read_number(in, text[CPU], columns[CPU].title, PZ_XPERF_CPUS_MAX - 1, &cpu));
    if (in->totals_ns != time_ns)
        in->totals.measured = 0;
    pz_xperf_slices_add(
        in->slices, &(pz_xperf_switch){time_ns, (uint32_t)cpu, (int64_t)new_tid, (int64_t)old_tid,
                                       g_ascii_strtoll(pid, NULL, 10), trim(text[OLD_PROCESS]),
                                       text[OLD_STATE], text[WAIT_REASON], &in->totals});
    in->totals.measured = 0;
    in->switch_rows++;
    return PZ_OK;
}

static uint64_t summary_figure(const char *line, const char *label)
{
    const char *found = strcasestr(line, label);
    return found ? g_ascii_strtoull(found + strlen(label), NULL, 10) : 0;
}

static void read_summary(reader *in, const char *line)
{
    uint64_t events = summary_figure(line, "Events Lost:");
    uint64_t buffers = summary_figure(line, "Buffers Lost:");
    if (!events && !buffers)
        return;
    g_autofree char *notice =
        g_strdup_printf("Windows lost %" PRIu64 " events and %" PRIu64 " buffers of this "
                        "recording, so some run slices may hold other threads' counts",
                        events, buffers);
    pz_writer_add_notice(in->writer, notice);
    pz_writer_add_lost(in->writer, events);
}

static pz_status read_row(reader *in, char *line)
{
    char totals_separator = row_separator(line, "Pmc");
    char separator = totals_separator ? totals_separator : row_separator(line, "CSwitch");
    if (separator) {
        const char *second = strchr(line, separator) + 1;
        bool is_header = g_ascii_isalpha(second[strspn(second, " \"")]);
        split_row(in, line, separator, !totals_separator && !is_header);
        if (!totals_separator)
            return is_header ? find_columns(in) : read_switch(in);
        end_totals_at_padding(in);
        return is_header ? define_counters(in, true) : read_totals(in);
    }
    line += strspn(line, BLANKS SEPARATORS "\"");
    if (g_str_has_prefix(line, "OS Version:"))
        read_summary(in, line);
    else if (*line && !g_str_has_prefix(line, "Error:"))
        in->totals.measured = 0; /* they were this other event's */
    return PZ_OK;
}

static pz_status read_rows(reader *in, GIOChannel *file, const pz_progress *progress)
{
    int fd = g_io_channel_unix_get_fd(file);
    struct stat info = {0};
    fstat(fd, &info);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    gsize length;
    while (g_io_channel_read_line_string(file, line, &length, &error) == G_IO_STATUS_NORMAL) {
        bool is_cut = length == line->len;
        if (++in->line_number % ROWS_PER_STEP == 0) {
            PZ_TRY(pz_writer_commit(in->writer, in->err));
            if (!pz_progress_step(progress, lseek(fd, 0, SEEK_CUR), info.st_size))
                return pz_fail_cancelled(in->err);
        }
        pz_status status = read_row(in, line->str);
        if (status != PZ_OK && !is_cut)
            return status;
        if (status != PZ_OK)
            pz_writer_add_notice(in->writer, "the last row is cut short, and was skipped");
    }
    return error ? pz_fail(in->err, PZ_ERR_IO, "%s: %s", in->path, error->message) : PZ_OK;
}

pz_status pz_xperf_import(const char *path, pz_writer *writer, const pz_progress *progress,
                          pz_error *err)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GIOChannel) file = g_io_channel_new_file(path, "r", &error);
    if (!file)
        return pz_fail(err, PZ_ERR_IO, "%s: %s", path, error->message);
    uint16_t mark = 0;
    pz_read_at(g_io_channel_unix_get_fd(file), &mark, sizeof mark, 0);
    g_io_channel_set_encoding(file, mark == 0xfeff || mark == 0xfffe ? "UTF-16" : NULL, NULL);

    g_autoptr(pz_xperf_slices) slices = pz_xperf_slices_new(writer);
    reader in = {.path = path, .writer = writer, .slices = slices, .err = err};
    for (column c = 0; c < COLUMN_COUNT; c++)
        in.position[c] = columns[c].usual;
    PZ_TRY(read_rows(&in, file, progress));
    if (!in.switch_rows)
        return pz_fail(err, PZ_ERR_FORMAT,
                       "%s has no CSwitch rows; record with a profile from `perfzone pmu wprp`",
                       path);
    pz_xperf_slices_finish(slices);
    return PZ_OK;
}

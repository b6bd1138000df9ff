/* SPDX-License-Identifier: MIT */
/* Messages, styles and the progress line. */
#include "cli/term/terminal.h"

#include <glib.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"

enum {
    PROSE_COLUMNS = 80,
    PROGRESS_DELAY_US = 400000,
    PROGRESS_INTERVAL_US = 100000
};

static struct {
    const char *label;
    int64_t due_us;
    bool shown;
} progress_line;

static void clear_progress(void)
{
    if (progress_line.shown)
        fputs("\r\033[K", stderr);
    progress_line.shown = false;
}

__attribute__((format(printf, 4, 0))) static void
print_safely(FILE *out, const char *before, const char *after, const char *format, va_list values)
{
    g_autofree char *raw = g_strdup_vprintf(format, values);
    g_autofree char *text = pz_text_printable(raw);
    clear_progress();
    fprintf(out, "%s%s%s\n", before, text, after);
}

void pz_say(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    fflush(stdout);
    print_safely(stderr, "perfzone: ", "", format, values);
    va_end(values);
}

int pz_say_failure(const pz_error *err)
{
    pz_say("%s", err->message);
    return PZ_EXIT_FAILURE;
}

pz_status pz_commit_and_say(pz_output *output, pz_error *err)
{
    pz_status status = pz_output_commit(output, err);
    if (output->kept)
        pz_say("the earlier %s is now %s", output->path, output->kept);
    return status;
}

void pz_print_line(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    print_safely(stdout, "", "", format, values);
    va_end(values);
}

void pz_print_heading(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    putchar('\n');
    print_safely(stdout, pz_style_code(PZ_STYLE_BOLD), pz_style_code(PZ_STYLE_PLAIN), format,
                 values);
    va_end(values);
}

void pz_print_wrapped(const char *text, int indent)
{
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        g_autofree char *raw = g_strndup(text, (gsize)length);
        g_autofree char *word = pz_text_printable(raw);
        if (column > indent && column + 1 + length > PROSE_COLUMNS)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%s", column > indent ? " " : "", word);
        text += length;
        if (*text == '\n')
            column = printf("\n%*s", indent, "") - 1;
        if (*text)
            text++;
    }
    putchar('\n');
}

const char *pz_style_code(pz_style style)
{
    static const char *const codes[] = {"\033[0m",  "\033[1m",  "\033[2m",
                                        "\033[31m", "\033[32m", "\033[33m"};
    static int coloured = -1;
    if (coloured < 0) {
        const char *refusal = g_getenv("NO_COLOR");
        coloured = isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
                   g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    }
    return coloured ? codes[style] : "";
}

static bool show_progress(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    int64_t now_us = g_get_monotonic_time();
    if (now_us < progress_line.due_us)
        return true;
    progress_line.due_us = now_us + PROGRESS_INTERVAL_US;
    progress_line.shown = true;
    if (total)
        fprintf(stderr, "\r%s: %.0f%%\033[K", progress_line.label,
                100.0 * (double)MIN(done, total) / (double)total);
    else
        fprintf(stderr, "\r%s: %s\033[K", progress_line.label, pz_format_count(done).text);
    return true;
}

const pz_progress *pz_progress_begin(const char *label)
{
    static const pz_progress on_terminal = {show_progress, NULL};
    progress_line.label = label;
    progress_line.due_us = g_get_monotonic_time() + PROGRESS_DELAY_US;
    return isatty(STDERR_FILENO) ? &on_terminal : NULL;
}

void pz_progress_end(void)
{
    clear_progress();
}

/* SPDX-License-Identifier: MIT */
/* CSV fields. */
#include "formats/csv.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

pz_csv pz_csv_to_file(FILE *file)
{
    return (pz_csv){file, .is_terminal = isatty(fileno(file))};
}

static void begin_field(pz_csv *csv)
{
    if (csv->in_row)
        putc_unlocked(',', csv->file);
    csv->in_row = true;
}

void pz_csv_text(pz_csv *csv, const char *text)
{
    begin_field(csv);
    if (!text)
        return;
    g_autofree char *valid =
        csv->is_terminal ? pz_text_printable(text) : g_utf8_make_valid(text, -1);
    char first = valid[strspn(valid, " \n")];
    bool is_formula = first && strchr("=+-@\t\r", first);
    /* Spreadsheets also split at semicolons and tabs, and a bare \. ends PostgreSQL's COPY. */
    if (*valid && !is_formula && !strpbrk(valid, ",\"\r\n;\t\\")) {
        fputs_unlocked(valid, csv->file);
        return;
    }
    fputs_unlocked(is_formula ? "\"'" : "\"", csv->file);
    for (const char *at = valid; *at; at++) {
        if (*at == '"')
            putc_unlocked('"', csv->file);
        putc_unlocked(*at, csv->file);
    }
    putc_unlocked('"', csv->file);
}

void pz_csv_number(pz_csv *csv, const char *digits)
{
    begin_field(csv);
    fputs_unlocked(digits, csv->file);
}

void pz_csv_integer(pz_csv *csv, bool known, int64_t value)
{
    begin_field(csv);
    if (known)
        fprintf(csv->file, "%" PRId64, value);
}

void pz_csv_end_row(pz_csv *csv)
{
    putc_unlocked('\n', csv->file);
    csv->in_row = false;
}

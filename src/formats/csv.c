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

void pz_csv_exact_bytes(pz_csv *csv, const char *text, size_t length)
{
    g_autofree char *printable = csv->is_terminal ? pz_bytes_printable(text, length) : NULL;
    if (printable)
        length = strlen(text = printable);
    char first = text[strspn(text, " \n")];
    bool is_formula = first ? strchr("=+-@\t\r", first) != NULL : strlen(text) < length;
    begin_field(csv);
    /* Spreadsheets also split at semicolons and tabs, and a bare \. ends PostgreSQL's COPY. */
    if (length && !is_formula && strcspn(text, ",\"\r\n;\t\\") == length) {
        fputs_unlocked(text, csv->file);
        return;
    }
    fputs_unlocked(is_formula ? "\"'" : "\"", csv->file);
    for (const char *at = text; at < text + length; at++) {
        if (*at == '"')
            putc_unlocked('"', csv->file);
        putc_unlocked(*at, csv->file);
    }
    putc_unlocked('"', csv->file);
}

void pz_csv_text(pz_csv *csv, const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    if (valid)
        pz_csv_exact_bytes(csv, valid, strlen(valid));
    else
        begin_field(csv);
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

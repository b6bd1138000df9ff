/* SPDX-License-Identifier: MIT */
/* Writes CSV (RFC 4180, UTF-8) that a spreadsheet will not run and PostgreSQL will load. */
#ifndef PZ_FORMATS_CSV_H
#define PZ_FORMATS_CSV_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct pz_csv {
    FILE *file;
    bool in_row, is_terminal;
} pz_csv;

/** On a terminal, control characters are spelt out. A file or a pipe gets them as they are. */
pz_csv pz_csv_to_file(FILE *file);

/** NULL is an empty field and "" a quoted one. What could be a formula gets a ' before it. */
void pz_csv_text(pz_csv *csv, const char *text);

/** The same, but bytes that are not UTF-8 are kept. A 0 must follow the `length` bytes. */
void pz_csv_exact_bytes(pz_csv *csv, const char *text, size_t length);

void pz_csv_number(pz_csv *csv, const char *digits);
void pz_csv_integer(pz_csv *csv, bool known, int64_t value);
void pz_csv_end_row(pz_csv *csv);

#endif

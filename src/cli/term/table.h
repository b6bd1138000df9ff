/* SPDX-License-Identifier: MIT */
/* Aligned columns on standard output. Cells may hold users' text. */
#ifndef PZ_CLI_TERM_TABLE_H
#define PZ_CLI_TERM_TABLE_H

#include <glib.h>
#include <stdbool.h>

#include "cli/term/terminal.h"

typedef struct pz_table pz_table;

/** `columns` is titles between commas; one that starts with '>' aligns right. May be NULL. */
pz_table *pz_table_new(const char *columns);
void pz_table_column(pz_table *table, const char *title, bool align_right);
void pz_table_free(pz_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_table, pz_table_free)

/** The column added last is left out if its cells are all "". */
void pz_table_hide_if_empty(pz_table *table);

/** Cells fill each row from the left, then start the next. */
void pz_table_cell(pz_table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
void pz_table_text(pz_table *table, const char *text);

/** Styles the cell added last. */
void pz_table_style(pz_table *table, pz_style style);

/** Prints the rows so far and forgets them, so that a long table needs little memory. */
void pz_table_print(pz_table *table);

#endif

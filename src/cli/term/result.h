/* SPDX-License-Identifier: MIT */
/* Any result on standard output, for people: the columns that have a title, in their units. */
#ifndef PZ_CLI_TERM_RESULT_H
#define PZ_CLI_TERM_RESULT_H

#include "query/result/result.h"

/**
 * Prints the heading unless it is NULL, at most `limit` rows, the notes, and then a table for each
 * column of nested results that has a heading. A heading with nothing under it is left out.
 */
void pz_print_table(const char *heading, pz_result *table, size_t limit);

/** Prints the notes, then each member: a value as "title: value", a table under its heading. */
void pz_print_record(const pz_result *record, size_t limit);

/** Prints a record that is a command's whole answer, with what it lacks. */
void pz_print_answer(const pz_result *answer, bool as_json, size_t limit);

#endif

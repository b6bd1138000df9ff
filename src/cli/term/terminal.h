/* SPDX-License-Identifier: MIT */
/* Talking to the user: results on standard output, everything else on standard error. */
#ifndef PZ_CLI_TERM_TERMINAL_H
#define PZ_CLI_TERM_TERMINAL_H

#include "base/error.h"
#include "base/output.h"
#include "base/progress.h"

/** One line on standard error, after "perfzone: ". Control characters are spelt out. */
void pz_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** Says the error, and gives PZ_EXIT_FAILURE. */
int pz_say_failure(const pz_error *err);

/** pz_output_commit(), then says where an earlier file of that name went. */
pz_status pz_commit_and_say(pz_output *output, pz_error *err);

/** One line on standard output that may hold users' text. */
void pz_print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** An empty line, then the heading. */
void pz_print_heading(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** Our own prose, from column `indent`, where the cursor is. Newlines in it are kept. */
void pz_print_wrapped(const char *text, int indent);

typedef enum pz_style {
    PZ_STYLE_PLAIN,
    PZ_STYLE_BOLD,
    PZ_STYLE_DIM,
    PZ_STYLE_RED,
    PZ_STYLE_GREEN,
    PZ_STYLE_YELLOW
} pz_style;

/** The escape code, or "" when standard output is no terminal or NO_COLOR is set. */
const char *pz_style_code(pz_style style);

/** A line on standard error, if that is a terminal and the work takes a while. One at a time. */
const pz_progress *pz_progress_begin(const char *label);
void pz_progress_end(void);

#endif

/* SPDX-License-Identifier: MIT */
/* Users' text, made safe for a terminal. */
#ifndef PZ_BASE_TEXT_H
#define PZ_BASE_TEXT_H

#include <stddef.h>

/** Valid UTF-8 with control characters spelt out as \n, \t or \x1b. For g_free(). */
char *pz_text_printable(const char *text);

/** Terminal columns that valid UTF-8 takes. */
size_t pz_text_width(const char *text);

#endif

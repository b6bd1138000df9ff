/* SPDX-License-Identifier: MIT */
/* Users' text, made safe for a terminal. */
#ifndef PZ_BASE_TEXT_H
#define PZ_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** Whether a terminal would obey the character: C0, DEL, C1, line breaks, changes of direction. */
bool pz_is_control(uint32_t character);

/** Valid UTF-8 with control characters spelt out as \n, \t, \x1b or \u202e. For g_free(). */
char *pz_text_printable(const char *text);

/** Terminal columns that valid UTF-8 takes. */
size_t pz_text_width(const char *text);

#endif

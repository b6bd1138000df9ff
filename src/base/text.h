/* SPDX-License-Identifier: MIT */
/* Users' text, made safe for a terminal. */
#ifndef PZ_BASE_TEXT_H
#define PZ_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** Whether a terminal would obey the character: C0, DEL, C1, line breaks, changes of direction. */
bool pz_is_control(uint32_t character);

/** Reads a character and moves past it. A byte that is not UTF-8 gives 0xdc00 plus its value. */
uint32_t pz_text_next(const char **at, const char *end);

static inline bool pz_is_stray_byte(uint32_t character)
{
    return character >> 8 == 0xdc;
}

/** Valid UTF-8, with controls and stray bytes spelt out: \n, \x1b, \u202e, \xff. For g_free(). */
char *pz_text_printable(const char *text);
char *pz_bytes_printable(const char *text, size_t length);

/** Terminal columns that valid UTF-8 takes. */
size_t pz_text_width(const char *text);

#endif

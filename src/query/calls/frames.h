/* SPDX-License-Identifier: MIT */
/* Tells a program's own frames from the system's, since a cause is best named by the former. */
#ifndef PZ_QUERY_CALLS_FRAMES_H
#define PZ_QUERY_CALLS_FRAMES_H

#include <glib.h>

#include "store/catalog.h"

/** False for the system's libraries and headers, a language's standard library, and perfzone. */
bool pz_frame_is_own(const pz_stack_info *stack, uint32_t index);

/** The innermost own frame; failing that the innermost with a name; NULL if there are no frames. */
const pz_stack_frame *pz_stack_own_frame(const pz_stack_info *stack);

/** Without a C++ name's parameters and template arguments, and cut if still long. For g_free(). */
char *pz_function_short_name(const char *name);

/** Whether a frame's function is the one that has the zone. */
bool pz_function_has_zone(const char *name, const pz_site_info *zone);

/** The stack without the callers of a zone's function, which all the zone's calls share. */
pz_stack_info pz_stack_within(const pz_stack_info *stack, const pz_site_info *zone);

/** The innermost frame of that function, or NULL. */
const pz_stack_frame *pz_stack_find(const pz_stack_info *stack, const char *function);

/** Appends "main > serve > parse": the own frames down to `last`. Nothing if that is the only one.
 */
void pz_stack_append_callers(const pz_stack_info *stack, const pz_stack_frame *last, GString *out);

/** Appends "parse (json.c:88)" or "memcpy (libc.so.6)". */
void pz_frame_append_place(const pz_stack_frame *frame, GString *out);

#endif

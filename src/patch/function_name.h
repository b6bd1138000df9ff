/* SPDX-License-Identifier: MIT */
/* The ways in which people write a function's name, from the linker's name for it. */
#ifndef PZ_PATCH_FUNCTION_NAME_H
#define PZ_PATCH_FUNCTION_NAME_H

#include <glib.h>
#include <stdbool.h>

typedef struct pz_function_names {
    char *zone;      /* ns::Box<int>::get */
    char *signature; /* ns::Box<int>::get(int) const */
    char *plain;     /* ns::Box::get */
    char *keys[5];   /* the linker's name, then the others with no spaces; the rest are NULL */
    bool is_mangled;
    bool is_clone; /* the compiler may have changed its parameters and its result */
    bool is_part;  /* what was left of a function when its start was inlined */
    bool is_cold;  /* no function, but unlikely code that one jumps to */
} pz_function_names;

pz_function_names pz_function_names_of(const char *linked_name);
void pz_function_names_clear(pz_function_names *names);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_function_names, pz_function_names_clear)

/** `text` with each `part` left out. For g_free(). */
char *pz_without(const char *text, const char *part);

#endif

/* SPDX-License-Identifier: MIT */
/* Demangled Rust names, which may start with a type in brackets: <Type as Trait>::method. */
#ifndef PZ_BASE_RUST_NAMES_H
#define PZ_BASE_RUST_NAMES_H

#include <glib.h>
#include <stdbool.h>

/** The trait and the rest of `name`, or NULL if it names none. */
const char *pz_rust_name_trait(const char *name);

/** <Type>::method and <Type as Trait>::method become Type::method. Others stay as they are. */
void pz_rust_name_unwrap(GString *name);

/** Whether the function belongs to Rust's own crates, perfzone's, or a well-known runtime's. */
bool pz_rust_name_is_library(const char *name);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * Labels: names and values that say which process this is, as in "region=eu,tier=canary". A list
 * of them is a GStrv of names and values in turn, ordered by name. All of it is valid UTF-8.
 */
#ifndef PZ_STORE_LABELS_H
#define PZ_STORE_LABELS_H

#include <glib.h>

#include "store/catalog.h"

/**
 * Reads PERFZONE_LABELS' form. Spaces around names and values are dropped, the last of a name
 * holds, and an empty value is none. `*is_clean`, if asked for, says whether all was NAME=VALUE.
 */
char **pz_labels_parse(const char *text, bool *is_clean);

/** The process's own labels, and `app`, `build` and `host` unless it has labels of those names. */
char **pz_labels_of(const pz_catalog *catalog, uint32_t process);

/** NULL if there is none. */
const char *pz_label_value(char *const *labels, const char *name);

#endif

/* SPDX-License-Identifier: MIT */
/* `record --locks --memory`: has the program load the library of lib/preload. */
#ifndef PZ_CLI_RECORD_PRELOAD_H
#define PZ_CLI_RECORD_PRELOAD_H

#include <glib.h>

#include "cli/command.h"

/** "locks", "memory" or "locks,memory", as the options ask; NULL for neither. */
const char *pz_record_interposed(const pz_args *args);

/** Gives an exit status. */
int pz_record_set_preload(const pz_args *args, GStrv *environment);

/** Where one of the libraries that go into programs is installed. For g_free(). */
char *pz_record_library_path(const char *name);

#endif

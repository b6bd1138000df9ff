/* SPDX-License-Identifier: MIT */
/* Temporary files and folders that do not outlast an interrupted command. */
#ifndef PZ_BASE_SCRATCH_H
#define PZ_BASE_SCRATCH_H

#include <stdbool.h>

/**
 * From now on SIGINT, SIGTERM and SIGHUP remove all scratch before they end the process.
 * Call it once, while the process has a single thread.
 */
void pz_scratch_guard(void);

/* Both fill in the XXXXXX that `path` ends with, and set errno if they fail. */
bool pz_scratch_folder(char *path);
int pz_scratch_file(char *path); /* open for writing, or -1 */

/** Removes what still has that name, and forgets it. */
void pz_scratch_remove(const char *path);

#endif

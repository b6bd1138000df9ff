/* SPDX-License-Identifier: MIT */
/* Temporary folders that do not outlast an interrupted command. */
#ifndef PZ_BASE_SCRATCH_H
#define PZ_BASE_SCRATCH_H

#include <stdbool.h>

/**
 * From now on SIGINT, SIGTERM and SIGHUP remove all scratch before they end the process.
 * Call it once, while the process has a single thread.
 */
void pz_scratch_guard(void);

/** Fills in the XXXXXX that `path` ends with. Sets errno if it fails. */
bool pz_scratch_folder(char *path);

/** Removes what still has that name, and forgets it. */
void pz_scratch_remove(const char *path);

#endif

/* SPDX-License-Identifier: MIT */
/* Whole reads and writes, and replacing outputs without destroying what was there. */
#ifndef PZ_BASE_FILES_H
#define PZ_BASE_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/** Both go on after short transfers and signals. On false, errno is 0 if the file ended. */
bool pz_read_at(int fd, void *bytes, size_t size, uint64_t offset);
bool pz_write_at(int fd, const void *bytes, size_t size, uint64_t offset);

/** Both wait until the disk has it: a file's bytes, or the name `path` in its folder. */
bool pz_sync_file(int folder, const char *name);
bool pz_sync_name(const char *path);

/** Removes a file or a folder with all in it. Links are removed, not followed. */
bool pz_remove_tree(const char *path);

/** For g_free(). A shell completes a trace's name with a slash, which would spoil a suffix. */
char *pz_path_without_end_slash(const char *path);

/**
 * Frees the name `path` by renaming what has it to PATH.old, or PATH.old.2 and so on.
 * `*kept` is the new name, for g_free(), or NULL if nothing was there. Devices and pipes are
 * refused.
 */
pz_status pz_set_aside(const char *path, char **kept, pz_error *err);

#endif

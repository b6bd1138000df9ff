/* SPDX-License-Identifier: MIT */
/* What the files that implement os.h on Linux share. */
#ifndef PZ_RUNTIME_OS_SYSTEM_LINUX_H
#define PZ_RUNTIME_OS_SYSTEM_LINUX_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

/** Read a small file as text. Returns its length, 0 on failure. `path` may lie in `text`. */
size_t pz_read_text(const char *path, char *text, size_t text_bytes);

/** Growing a file past the process's limit would raise SIGXFSZ in the host. */
static inline bool pz_file_may_reach(uint64_t bytes)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

#endif

/* SPDX-License-Identifier: MIT */
/* What tells one build of a module from the next when it was linked with no build id. */
#ifndef PZ_WIRE_FILE_STAMP_LINUX_H
#define PZ_WIRE_FILE_STAMP_LINUX_H

#include <stdint.h>
#include <sys/stat.h>

#define PZ_FILE_STAMP_GONE 1

/** Never 0. It changes when the file is written or replaced, but not when it is deleted. */
static inline uint64_t pz_file_stamp(const struct stat *file)
{
    const uint64_t prime = 1000000007;
    uint64_t stamp = (uint64_t)file->st_ino * prime + (uint64_t)file->st_size;

    stamp = stamp * prime + (uint64_t)file->st_mtim.tv_sec;
    stamp = stamp * prime + (uint64_t)file->st_mtim.tv_nsec;
    return stamp > PZ_FILE_STAMP_GONE ? stamp : PZ_FILE_STAMP_GONE + 1;
}

#endif

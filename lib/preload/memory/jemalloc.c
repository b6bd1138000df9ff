/* SPDX-License-Identifier: MIT */
/* jemalloc's own functions. */
#include <malloc.h>

#include "preload/memory/allocator.h"

size_t sallocx(const void *block, int flags);

#define USABLE_BYTES(block) PZ_NEXT(sallocx)(block, 0)

/* The lowest six bits of the flags are its logarithm. */
#define ALIGNMENT ((size_t)1 << (flags & 63))

/* clang-format off */
ALLOCATES(mallocx, (size_t bytes, int flags), (bytes, flags), bytes, ALIGNMENT)
RESIZES(rallocx, (void *block, size_t bytes, int flags), (block, bytes, flags), bytes, ALIGNMENT)
FREES(dallocx, (void *block, int flags), (block, flags))
FREES(sdallocx, (void *block, size_t bytes, int flags), (block, bytes, flags))
/* clang-format on */

/* Resizes in place to `bytes` and up to `extra` more, and gives the size that the block now has. */
PZ_INTERPOSER(size_t, xallocx, (void *block, size_t bytes, size_t extra, int flags))
{
    __typeof__(&xallocx) next = PZ_NEXT(xallocx);
    if (!next)
        return malloc_usable_size(block);
    size_t usable = next(block, bytes, extra, flags);
    if (usable >= bytes)
        pz_report_new_size(block, usable - bytes < extra ? usable : bytes + extra);
    return usable;
}

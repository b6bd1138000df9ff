/* SPDX-License-Identifier: MIT */
/* malloc and its kin. C++'s new and delete, strdup and reallocarray all come through these. */
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "preload/preload.h"

/* Serves what dlsym() allocates while it looks for the allocator. It is never reused. */
static _Alignas(max_align_t) char early_memory[4096];
static size_t early_bytes;

static void *allocate_early(size_t bytes)
{
    if (bytes >= sizeof early_memory)
        return NULL;
    size_t taken = (bytes | (_Alignof(max_align_t) - 1)) + 1;
    size_t start = __atomic_fetch_add(&early_bytes, taken, __ATOMIC_RELAXED);
    return start + taken <= sizeof early_memory ? early_memory + start : NULL;
}

static bool is_early(const void *block)
{
    return (uintptr_t)block - (uintptr_t)early_memory < sizeof early_memory;
}

PZ_PRELOAD_INLINE void *allocated(void *block, size_t bytes)
{
    if (pz_preload_memory && block)
        pz_preload_memory->memory_alloc(NULL, (uintptr_t)block, bytes);
    return block;
}

PZ_PRELOAD_INLINE void freeing(void *block)
{
    if (pz_preload_memory && block)
        pz_preload_memory->memory_free(NULL, (uintptr_t)block);
}

PZ_INTERPOSER void *malloc(size_t bytes)
{
    void *(*next)(size_t) = PZ_NEXT(malloc);
    return next ? allocated(next(bytes), bytes) : allocate_early(bytes);
}

PZ_INTERPOSER void *calloc(size_t count, size_t each)
{
    void *(*next)(size_t, size_t) = PZ_NEXT(calloc);
    return next ? allocated(next(count, each), count * each) : allocate_early(count * each);
}

PZ_INTERPOSER void free(void *block)
{
    if (!block || is_early(block))
        return;
    void (*next)(void *) = PZ_NEXT(free);
    freeing(block);
    if (next)
        next(block);
}

PZ_INTERPOSER void *realloc(void *block, size_t bytes)
{
    if (is_early(block)) {
        size_t most = (size_t)(early_memory + sizeof early_memory - (char *)block);
        void *moved = malloc(bytes);
        return moved ? memcpy(moved, block, bytes < most ? bytes : most) : NULL;
    }
    void *(*next)(void *, size_t) = PZ_NEXT(realloc);
    if (!next)
        return block ? NULL : allocate_early(bytes);
    /* Told first, since another thread may get the old address before the call returns. */
    freeing(block);
    void *moved = next(block, bytes);
    if (!moved && block && bytes > 0 && pz_preload_memory)
        allocated(block, malloc_usable_size(block));
    return allocated(moved, bytes);
}

PZ_INTERPOSER int posix_memalign(void **block, size_t alignment, size_t bytes)
{
    int result = PZ_NEXT(posix_memalign)(block, alignment, bytes);
    if (result == 0)
        allocated(*block, bytes);
    return result;
}

PZ_INTERPOSER void *aligned_alloc(size_t alignment, size_t bytes)
{
    return allocated(PZ_NEXT(aligned_alloc)(alignment, bytes), bytes);
}

PZ_INTERPOSER void *memalign(size_t alignment, size_t bytes)
{
    return allocated(PZ_NEXT(memalign)(alignment, bytes), bytes);
}

PZ_INTERPOSER void *valloc(size_t bytes)
{
    return allocated(PZ_NEXT(valloc)(bytes), bytes);
}

PZ_INTERPOSER void *pvalloc(size_t bytes)
{
    return allocated(PZ_NEXT(pvalloc)(bytes), bytes);
}

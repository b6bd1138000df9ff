/* SPDX-License-Identifier: MIT */
/* What an interposer does if it has no function to pass the call to. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload/memory/allocator.h"

_Alignas(max_align_t) char pz_early_memory[];
static size_t early_bytes;

static void *allocate_early(size_t bytes)
{
    if (bytes >= sizeof pz_early_memory)
        return NULL;
    size_t taken = (bytes | (_Alignof(max_align_t) - 1)) + 1;
    size_t start = __atomic_fetch_add(&early_bytes, taken, __ATOMIC_RELAXED);
    return start + taken <= sizeof pz_early_memory ? pz_early_memory + start : NULL;
}

void *pz_fallback_allocate(size_t bytes, size_t alignment)
{
    if (pz_next_is_searching())
        return allocate_early(bytes);
    if (alignment <= _Alignof(max_align_t))
        return calloc(1, bytes);
    void *block = memalign(alignment == PZ_PAGE_ALIGNED ? (size_t)getpagesize() : alignment, bytes);
    return block ? memset(block, 0, bytes) : NULL;
}

void *pz_fallback_resize(void *block, size_t bytes, size_t alignment)
{
    void *moved = pz_fallback_allocate(bytes, alignment);
    if (!moved || !block)
        return moved;
    size_t old_bytes = pz_is_early(block)
                           ? (size_t)(pz_early_memory + sizeof pz_early_memory - (char *)block)
                           : malloc_usable_size(block);
    memmove(moved, block, bytes < old_bytes ? bytes : old_bytes);
    pz_fallback_free(block);
    return moved;
}

char *pz_fallback_copy(const char *text, size_t most_bytes)
{
    if (!text)
        return NULL;
    size_t length = strnlen(text, most_bytes);
    char *copy = pz_fallback_allocate(length + 1, 0);
    return copy ? memcpy(copy, text, length) : NULL;
}

void pz_fallback_free(void *block)
{
    if (!pz_next_is_searching())
        free(block);
}

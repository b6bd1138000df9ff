/* SPDX-License-Identifier: MIT */
/* mimalloc's own functions, and those of other systems that it brings to Linux. */
#include <stdlib.h>
#include <string.h>

#include "preload/memory/allocator.h"

typedef bool block_visitor(const void *heap, const void *area, void *block, size_t bytes,
                           void *context);

size_t mi_usable_size(const void *block);
bool mi_heap_visit_blocks(const void *heap, bool all, block_visitor *visitor, void *context);

#define USABLE_BYTES PZ_NEXT(mi_usable_size)
#define ARRAY_BYTES pz_array_bytes(count, each)
#define UNWRAP(...) __VA_ARGS__

/* Most functions have a twin, mi_heap_NAME, that takes a heap first. */
#define AND_IN_HEAP(shape, name, parameters, arguments, ...)                                       \
    shape(mi_##name, parameters, arguments, __VA_ARGS__) shape(                                    \
        mi_heap_##name, (void *heap, UNWRAP parameters), (heap, UNWRAP arguments), __VA_ARGS__)

/* Many also have forms that take an alignment, and then an offset. */
/* clang-format off */
#define AND_ALIGNED(shape, name, parameters, arguments, bytes)                                     \
    AND_IN_HEAP(shape, name, parameters, arguments, bytes, 0)                                      \
    AND_IN_HEAP(shape, name##_aligned, (UNWRAP parameters, size_t alignment),                      \
                (UNWRAP arguments, alignment), bytes, alignment)                                   \
    AND_IN_HEAP(shape, name##_aligned_at, (UNWRAP parameters, size_t alignment, size_t offset),    \
                (UNWRAP arguments, alignment, offset), bytes, alignment)

/* NOLINTBEGIN(bugprone-reserved-identifier) */
AND_ALIGNED(ALLOCATES, malloc, (size_t bytes), (bytes), bytes)
AND_ALIGNED(ALLOCATES, zalloc, (size_t bytes), (bytes), bytes)
AND_ALIGNED(ALLOCATES, calloc, (size_t count, size_t each), (count, each), ARRAY_BYTES)
AND_IN_HEAP(ALLOCATES, mallocn, (size_t count, size_t each), (count, each), ARRAY_BYTES, 0)
AND_IN_HEAP(ALLOCATES, malloc_small, (size_t bytes), (bytes), bytes, 0)
LIKE_MALLOC(mi_zalloc_small)
ALLOCATES_INTO(mi_posix_memalign)
LIKE_MEMALIGN(mi_memalign)
LIKE_MEMALIGN(mi_aligned_alloc)
LIKE_MEMALIGN(_aligned_malloc)
LIKE_VALLOC(mi_valloc)
LIKE_VALLOC(mi_pvalloc)

AND_IN_HEAP(COPIES, strdup, (const char *text), (text), SIZE_MAX)
AND_IN_HEAP(COPIES, strndup, (const char *text, size_t most), (text, most), most)
COPIES(mi_mbsdup, (const char *text), (text), SIZE_MAX)

NEW(mi_new, (size_t bytes), (bytes), bytes, 0)
NEW(mi_new_nothrow, (size_t bytes), (bytes), bytes, 0)
NEW(mi_new_aligned, (size_t bytes, size_t alignment), (bytes, alignment), bytes, alignment)
NEW(mi_new_aligned_nothrow, (size_t bytes, size_t alignment), (bytes, alignment), bytes, alignment)
NEW(mi_new_n, (size_t count, size_t each), (count, each), ARRAY_BYTES, 0)
NEW(mi_heap_alloc_new, (void *heap, size_t bytes), (heap, bytes), bytes, 0)
NEW(mi_heap_alloc_new_n, (void *heap, size_t count, size_t each), (heap, count, each),
    ARRAY_BYTES, 0)

AND_ALIGNED(RESIZES, realloc, (void *block, size_t bytes), (block, bytes), bytes)
AND_ALIGNED(RESIZES, rezalloc, (void *block, size_t bytes), (block, bytes), bytes)
AND_ALIGNED(RESIZES, recalloc, (void *block, size_t count, size_t each), (block, count, each),
            ARRAY_BYTES)
AND_IN_HEAP(RESIZES, reallocn, (void *block, size_t count, size_t each), (block, count, each),
            ARRAY_BYTES, 0)
AND_IN_HEAP(RESIZES_OR_FREES, reallocf, (void *block, size_t bytes), (block, bytes), bytes, 0)
RESIZES_OR_FREES(reallocf, (void *block, size_t bytes), (block, bytes), bytes, 0)
LIKE_REALLOCARRAY(mi_reallocarray)
RESIZES(mi_aligned_recalloc, (void *block, size_t count, size_t each, size_t alignment),
        (block, count, each, alignment), ARRAY_BYTES, alignment)
RESIZES(mi_aligned_offset_recalloc,
        (void *block, size_t count, size_t each, size_t alignment, size_t offset),
        (block, count, each, alignment, offset), ARRAY_BYTES, alignment)
RESIZES_OR_THROWS(mi_new_realloc, (void *block, size_t bytes), (block, bytes), bytes, 0)
RESIZES_OR_THROWS(mi_new_reallocn, (void *block, size_t count, size_t each), (block, count, each),
                  ARRAY_BYTES, 0)

LIKE_FREE(mi_free)
LIKE_FREE(mi_cfree)
LIKE_FREE(vfree)
FREES_WITH_SIZE(mi_free_size)
FREES_WITH_SIZE(mi_free_aligned)
FREES_WITH_SIZES(mi_free_size_aligned)
/* NOLINTEND(bugprone-reserved-identifier) */
/* clang-format on */

static size_t wide_text_bytes(const unsigned short *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return (length + 1) * sizeof *text;
}

PZ_GIVES(void *, PZ_INNER_ALL, mi_wcsdup, (const void *text), (text), wide_text_bytes(made), NULL)

/* NOLINTBEGIN(bugprone-macro-parentheses): these paste lists of parameters and arguments. */

/* It allocates only if it is given no buffer. */
#define RESOLVES_PATH(name, parameters, arguments, ...)                                            \
    PZ_INTERPOSER(char *, name, parameters)                                                        \
    {                                                                                              \
        __typeof__(&name) next = PZ_NEXT(name);                                                    \
        if (!next)                                                                                 \
            return realpath(path, buffer);                                                         \
        pz_inner_calls outer = pz_allocation_begin(PZ_INNER_ALL);                                  \
        char *made = next arguments;                                                               \
        pz_allocation_end(outer, buffer ? NULL : made, made ? strlen(made) + 1 : 0);               \
        return made;                                                                               \
    }

#define RESIZES_IN_PLACE(name)                                                                     \
    PZ_INTERPOSER(void *, name, (void *block, size_t bytes))                                       \
    {                                                                                              \
        __typeof__(&name) next = PZ_NEXT(name);                                                    \
        pz_inner_calls outer = pz_allocation_begin(PZ_INNER_ALL);                                  \
        void *same = next ? next(block, bytes) : NULL;                                             \
        pz_allocation_end(outer, NULL, 0);                                                         \
        pz_report_new_size(same, bytes);                                                           \
        return same;                                                                               \
    }

/* NetBSD's form of reallocarray(), which replaces the pointer at `place` and gives an errno. */
#define RESIZES_AT(name)                                                                           \
    PZ_INTERPOSER(int, name, (void **place, size_t count, size_t each))                            \
    {                                                                                              \
        __typeof__(&name) next = PZ_NEXT(name);                                                    \
        if (!place)                                                                                \
            return errno = EINVAL;                                                                 \
        if (!next) {                                                                               \
            void *moved = pz_fallback_resize(*place, ARRAY_BYTES, 0);                              \
            *place = moved ? moved : *place;                                                       \
            return moved ? 0 : ENOMEM;                                                             \
        }                                                                                          \
        bool reported = ARRAY_BYTES < PZ_HOPELESS_BYTES && pz_free_begin(*place);                  \
        pz_inner_calls outer = pz_allocation_begin(PZ_INNER_ALL);                                  \
        int error = next(place, count, each);                                                      \
        pz_free_end();                                                                             \
        if (error && reported)                                                                     \
            pz_allocation_end(outer, *place, USABLE_BYTES(*place));                                \
        else                                                                                       \
            pz_allocation_end(outer, error ? NULL : *place, ARRAY_BYTES);                          \
        return error;                                                                              \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
AND_IN_HEAP(RESOLVES_PATH, realpath, (const char *path, char *buffer), (path, buffer), 0)
RESIZES_IN_PLACE(mi_expand)
RESIZES_IN_PLACE(mi__expand)
RESIZES_AT(mi_reallocarr)
RESIZES_AT(reallocarr)
/* clang-format on */

PZ_INTERPOSER(int, mi_dupenv_s, (char **value, size_t *length, const char *name))
{
    __typeof__(&mi_dupenv_s) next = PZ_NEXT(mi_dupenv_s);
    if (!next)
        return ENOSYS;
    pz_inner_calls outer = pz_allocation_begin(PZ_INNER_ALL);
    int error = next(value, length, name);
    char *made = error ? NULL : *value;
    pz_allocation_end(outer, made, made ? strlen(made) + 1 : 0);
    return error;
}

/*
 * An aligned allocation may start inside its block, so each address that the block's start rounds
 * up to is reported. The free of an address that was never allocated is ignored.
 */
static bool report_block(const void *heap, const void *area, void *block, size_t bytes,
                         void *context)
{
    (void)heap, (void)area, (void)context;
    uintptr_t start = (uintptr_t)block;
    for (uintptr_t at = start; at && at - start < bytes; at += at & -at)
        pz_report_free((char *)block + (at - start));
    return true;
}

/* Frees all the heap's blocks at once. */
PZ_INTERPOSER(void, mi_heap_destroy, (void *heap))
{
    __typeof__(&mi_heap_destroy) next = PZ_NEXT(mi_heap_destroy);
    if (!next)
        return;
    if (heap)
        PZ_NEXT(mi_heap_visit_blocks)(heap, true, report_block, NULL);
    next(heap);
}

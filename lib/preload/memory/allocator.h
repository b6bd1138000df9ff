/* SPDX-License-Identifier: MIT */
/*
 * The shapes of an allocator's functions. The files beside this one list each allocator's.
 *
 * These functions call each other, as operator new calls malloc, and each such call comes through
 * here again. Only the outermost reports, since it has the size and address that the program sees.
 *
 * We define functions whether or not their allocator is loaded, and some libraries use sdallocx()
 * or the like if they find it defined. So a function that hides none falls back on the C library.
 */
#ifndef PZ_PRELOAD_MEMORY_ALLOCATOR_H
#define PZ_PRELOAD_MEMORY_ALLOCATOR_H

#include <errno.h>

#include "preload/preload.h"

/** Which of the allocations that a function makes are its own work, and so are not reported. */
typedef enum pz_inner_calls {
    PZ_INNER_NONE,
    PZ_INNER_FIRST, /* for a function that may throw, and so gets no chance to end the silence */
    PZ_INNER_ALL
} pz_inner_calls;

/* Addresses are kept inverted, or a leak checker would take them for references. */
typedef struct pz_allocator_thread {
    pz_inner_calls silent;
    uintptr_t last_allocated, being_freed;
} pz_allocator_thread;

extern __thread pz_allocator_thread pz_allocator __attribute__((tls_model("initial-exec")));

/** NULL until the library's constructor has run, and for good if memory cannot be recorded. */
extern const pz_runtime_calls *pz_heap_runtime;

/** Serves what dlsym() allocates while it looks for the allocator. It is never reused. */
extern char pz_early_memory[4096];

PZ_PRELOAD_INLINE bool pz_is_early(const void *block)
{
    return (uintptr_t)block - (uintptr_t)pz_early_memory < sizeof pz_early_memory;
}

/* The fallbacks. New memory is zero, as some callers need. An alignment of 0 is malloc()'s. */
void *pz_fallback_allocate(size_t bytes, size_t alignment);
void *pz_fallback_resize(void *block, size_t bytes, size_t alignment);
char *pz_fallback_copy(const char *text, size_t most_bytes);
void pz_fallback_free(void *block);

#define PZ_PAGE_ALIGNED SIZE_MAX

/** SIZE_MAX if it overflows. */
PZ_PRELOAD_INLINE size_t pz_array_bytes(size_t count, size_t each)
{
    size_t bytes;
    return __builtin_mul_overflow(count, each, &bytes) ? SIZE_MAX : bytes;
}

PZ_PRELOAD_INLINE void pz_report_allocation(void *block, size_t bytes)
{
    if (pz_heap_runtime && block) {
        pz_heap_runtime->heap_allocated((uintptr_t)block, bytes);
        pz_allocator.last_allocated = ~(uintptr_t)block;
    }
}

PZ_PRELOAD_INLINE void pz_report_free(void *block)
{
    if (pz_heap_runtime && block)
        pz_heap_runtime->heap_freeing((uintptr_t)block);
}

/** For a block that has grown or shrunk where it lies. */
PZ_PRELOAD_INLINE void pz_report_new_size(void *block, size_t bytes)
{
    if (pz_allocator.silent == PZ_INNER_NONE) {
        pz_report_free(block);
        pz_report_allocation(block, bytes);
    }
}

/** Gives what to pass to pz_allocation_end(). */
PZ_PRELOAD_INLINE pz_inner_calls pz_allocation_begin(pz_inner_calls own)
{
    pz_inner_calls outer = pz_allocator.silent;
    pz_allocator.silent = outer == PZ_INNER_ALL ? PZ_INNER_ALL : own;
    pz_allocator.last_allocated = 0;
    return outer;
}

PZ_PRELOAD_INLINE void pz_allocation_end(pz_inner_calls outer, void *block, size_t bytes)
{
    pz_allocator.silent = outer == PZ_INNER_ALL ? PZ_INNER_ALL : PZ_INNER_NONE;
    /* After a new handler has made room, an inner call reports the second attempt. */
    if (outer == PZ_INNER_NONE && pz_allocator.last_allocated != ~(uintptr_t)block)
        pz_report_allocation(block, bytes);
}

/** Reports first, as another thread may get the address before the call returns. */
PZ_PRELOAD_INLINE bool pz_free_begin(void *block)
{
    if (!block || pz_allocator.being_freed == ~(uintptr_t)block)
        return false;
    pz_report_free(block);
    pz_allocator.being_freed = ~(uintptr_t)block;
    return true;
}

PZ_PRELOAD_INLINE void pz_free_end(void)
{
    pz_allocator.being_freed = 0;
}

/** No process gets this much, so such a resize will fail and leave its block as it is. */
#define PZ_HOPELESS_BYTES (UINT64_C(1) << 47)

/* NOLINTBEGIN(bugprone-macro-parentheses): these paste lists of parameters and arguments. */

/* `bytes` may use the result, `made`, which is not NULL then. */
#define PZ_GIVES(type, own, name, parameters, arguments, bytes, fallback)                          \
    PZ_INTERPOSER(type, name, parameters)                                                          \
    {                                                                                              \
        __typeof__(&name) next = PZ_NEXT(name);                                                    \
        if (!next)                                                                                 \
            return fallback;                                                                       \
        pz_inner_calls outer = pz_allocation_begin(own);                                           \
        type made = next arguments;                                                                \
        pz_allocation_end(outer, made, made ? (bytes) : 0);                                        \
        return made;                                                                               \
    }

#define ALLOCATES(name, parameters, arguments, bytes, alignment)                                   \
    PZ_GIVES(void *, PZ_INNER_ALL, name, parameters, arguments, bytes,                             \
             pz_fallback_allocate(bytes, alignment))

/* As ALLOCATES, for what may call C++'s new handler or throw. */
#define NEW(name, parameters, arguments, bytes, alignment)                                         \
    PZ_GIVES(void *, PZ_INNER_FIRST, name, parameters, arguments, bytes,                           \
             pz_fallback_allocate(bytes, alignment))

/* It has the parameter `text`, and copies no more than `most_bytes` of it. */
#define COPIES(name, parameters, arguments, most_bytes)                                            \
    PZ_GIVES(char *, PZ_INNER_ALL, name, parameters, arguments, __builtin_strlen(made) + 1,        \
             pz_fallback_copy(text, most_bytes))

/* As posix_memalign(). */
#define ALLOCATES_INTO(name)                                                                       \
    PZ_INTERPOSER(int, name, (void **block, size_t alignment, size_t bytes))                       \
    {                                                                                              \
        __typeof__(&name) next = PZ_NEXT(name);                                                    \
        if (!next)                                                                                 \
            return (*block = pz_fallback_allocate(bytes, alignment)) ? 0 : ENOMEM;                 \
        pz_inner_calls outer = pz_allocation_begin(PZ_INNER_ALL);                                  \
        int result = next(block, alignment, bytes);                                                \
        pz_allocation_end(outer, result == 0 ? *block : NULL, bytes);                              \
        return result;                                                                             \
    }

/*
 * The rest have the parameter `block`. If a resize fails and `keeps` the block, its free has been
 * reported by then, so it is reported anew with the size that the file's USABLE_BYTES gives.
 */
#define PZ_MOVES(own, keeps, name, parameters, arguments, bytes, alignment)                        \
    PZ_INTERPOSER(void *, name, parameters)                                                        \
    {                                                                                              \
        __typeof__(&name) next = PZ_NEXT(name);                                                    \
        size_t asked = bytes;                                                                      \
        if (!next || pz_is_early(block))                                                           \
            return pz_fallback_resize(block, asked, alignment);                                    \
        bool reported = (asked < PZ_HOPELESS_BYTES || !keeps) && pz_free_begin(block);             \
        pz_inner_calls outer = pz_allocation_begin(own);                                           \
        void *moved = next arguments;                                                              \
        pz_free_end();                                                                             \
        if (keeps && reported && !moved && asked > 0)                                              \
            pz_allocation_end(outer, block, USABLE_BYTES(block));                                  \
        else                                                                                       \
            pz_allocation_end(outer, moved, asked);                                                \
        return moved;                                                                              \
    }

#define RESIZES(...) PZ_MOVES(PZ_INNER_ALL, true, __VA_ARGS__)
#define RESIZES_OR_THROWS(...) PZ_MOVES(PZ_INNER_FIRST, true, __VA_ARGS__)
#define RESIZES_OR_FREES(...) PZ_MOVES(PZ_INNER_ALL, false, __VA_ARGS__)

#define FREES(name, parameters, arguments)                                                         \
    PZ_INTERPOSER(void, name, parameters)                                                          \
    {                                                                                              \
        if (!block || pz_is_early(block))                                                          \
            return;                                                                                \
        __typeof__(&name) next = PZ_NEXT(name);                                                    \
        if (!next) {                                                                               \
            pz_fallback_free(block);                                                               \
            return;                                                                                \
        }                                                                                          \
        pz_free_begin(block);                                                                      \
        next arguments;                                                                            \
        pz_free_end();                                                                             \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

/* The commonest lists of parameters. */
#define LIKE_MALLOC(name) ALLOCATES(name, (size_t bytes), (bytes), bytes, 0)
#define LIKE_VALLOC(name) ALLOCATES(name, (size_t bytes), (bytes), bytes, PZ_PAGE_ALIGNED)
#define LIKE_CALLOC(name)                                                                          \
    ALLOCATES(name, (size_t count, size_t each), (count, each), pz_array_bytes(count, each), 0)
#define LIKE_MEMALIGN(name)                                                                        \
    ALLOCATES(name, (size_t alignment, size_t bytes), (alignment, bytes), bytes, alignment)
#define LIKE_REALLOC(name) RESIZES(name, (void *block, size_t bytes), (block, bytes), bytes, 0)
#define LIKE_REALLOCARRAY(name)                                                                    \
    RESIZES(name, (void *block, size_t count, size_t each), (block, count, each),                  \
            pz_array_bytes(count, each), 0)
#define LIKE_FREE(name) FREES(name, (void *block), (block))
#define FREES_WITH_SIZE(name) FREES(name, (void *block, size_t size), (block, size))
#define FREES_WITH_SIZES(name)                                                                     \
    FREES(name, (void *block, size_t first, size_t second), (block, first, second))

/*
 * The forms of operator new and delete, by the names that they have in one library. In C,
 * std::align_val_t is a size_t and a reference to std::nothrow is a pointer.
 */
#define NEW_FORMS(plain, nothrow, aligned, aligned_nothrow)                                        \
    NEW(plain, (size_t bytes), (bytes), bytes, 0)                                                  \
    NEW(nothrow, (size_t bytes, const void *tag), (bytes, tag), bytes, 0)                          \
    NEW(aligned, (size_t bytes, size_t alignment), (bytes, alignment), bytes, alignment)           \
    NEW(aligned_nothrow, (size_t bytes, size_t alignment, const void *tag),                        \
        (bytes, alignment, tag), bytes, alignment)

#define DELETE_FORMS(plain, nothrow, sized, aligned, aligned_nothrow, sized_aligned)               \
    LIKE_FREE(plain)                                                                               \
    FREES(nothrow, (void *block, const void *tag), (block, tag))                                   \
    FREES_WITH_SIZE(sized)                                                                         \
    FREES_WITH_SIZE(aligned)                                                                       \
    FREES(aligned_nothrow, (void *block, size_t alignment, const void *tag),                       \
          (block, alignment, tag))                                                                 \
    FREES_WITH_SIZES(sized_aligned)

#endif

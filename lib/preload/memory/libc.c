/* SPDX-License-Identifier: MIT */
/* The C library's allocator, and the other names that those who replace it define. */
#include <malloc.h>

#include "preload/memory/allocator.h"

#define USABLE_BYTES malloc_usable_size

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-redundant-declaration) */
/* clang-format off */
LIKE_MALLOC(malloc)
LIKE_CALLOC(calloc)
LIKE_REALLOC(realloc)
LIKE_REALLOCARRAY(reallocarray)
ALLOCATES_INTO(posix_memalign)
LIKE_MEMALIGN(aligned_alloc)
LIKE_MEMALIGN(memalign)
LIKE_VALLOC(valloc)
LIKE_VALLOC(pvalloc)
COPIES(strdup, (const char *text), (text), SIZE_MAX)
COPIES(strndup, (const char *text, size_t most), (text, most), most)
LIKE_FREE(free)
LIKE_FREE(cfree)
FREES_WITH_SIZE(free_sized)
FREES_WITH_SIZES(free_aligned_sized)

LIKE_MALLOC(__libc_malloc)
LIKE_CALLOC(__libc_calloc)
LIKE_REALLOC(__libc_realloc)
ALLOCATES_INTO(__posix_memalign)
LIKE_MEMALIGN(__libc_memalign)
LIKE_VALLOC(__libc_valloc)
LIKE_VALLOC(__libc_pvalloc)
LIKE_FREE(__libc_free)
LIKE_FREE(__libc_cfree)
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier, readability-redundant-declaration) */

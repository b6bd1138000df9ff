/* SPDX-License-Identifier: MIT */
/* The own functions of gperftools' tcmalloc. */
#include "preload/memory/allocator.h"

size_t tc_malloc_size(void *block);

#define USABLE_BYTES PZ_NEXT(tc_malloc_size)

/* clang-format off */
LIKE_MALLOC(tc_malloc)
LIKE_MALLOC(tc_malloc_skip_new_handler)
LIKE_CALLOC(tc_calloc)
LIKE_REALLOC(tc_realloc)
ALLOCATES_INTO(tc_posix_memalign)
LIKE_MEMALIGN(tc_memalign)
LIKE_VALLOC(tc_valloc)
LIKE_VALLOC(tc_pvalloc)
LIKE_FREE(tc_free)
LIKE_FREE(tc_cfree)
FREES_WITH_SIZE(tc_free_sized)

NEW_FORMS(tc_new, tc_new_nothrow, tc_new_aligned, tc_new_aligned_nothrow)
NEW_FORMS(tc_newarray, tc_newarray_nothrow, tc_newarray_aligned, tc_newarray_aligned_nothrow)
DELETE_FORMS(tc_delete, tc_delete_nothrow, tc_delete_sized, tc_delete_aligned,
             tc_delete_aligned_nothrow, tc_delete_sized_aligned)
DELETE_FORMS(tc_deletearray, tc_deletearray_nothrow, tc_deletearray_sized, tc_deletearray_aligned,
             tc_deletearray_aligned_nothrow, tc_deletearray_sized_aligned)
/* clang-format on */

/* SPDX-License-Identifier: MIT */
/* C++'s operator new and delete, by their mangled names. Most allocators define their own. */
#include "preload/memory/allocator.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
/* clang-format off */
NEW_FORMS(_Znwm, _ZnwmRKSt9nothrow_t, _ZnwmSt11align_val_t, _ZnwmSt11align_val_tRKSt9nothrow_t)
NEW_FORMS(_Znam, _ZnamRKSt9nothrow_t, _ZnamSt11align_val_t, _ZnamSt11align_val_tRKSt9nothrow_t)
DELETE_FORMS(_ZdlPv, _ZdlPvRKSt9nothrow_t, _ZdlPvm, _ZdlPvSt11align_val_t,
             _ZdlPvSt11align_val_tRKSt9nothrow_t, _ZdlPvmSt11align_val_t)
DELETE_FORMS(_ZdaPv, _ZdaPvRKSt9nothrow_t, _ZdaPvm, _ZdaPvSt11align_val_t,
             _ZdaPvSt11align_val_tRKSt9nothrow_t, _ZdaPvmSt11align_val_t)
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier) */

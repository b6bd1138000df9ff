/* SPDX-License-Identifier: MIT */
/* Thread names. Programs call these whether or not TRACY_ENABLE is defined. */
#ifndef PERFZONE_TRACY_SYSTEM_HPP
#define PERFZONE_TRACY_SYSTEM_HPP

#include <stdio.h>

#include "perfzone_tracy.h"

namespace tracy
{

#ifdef PZ_TRACY_ON_

/* So that files which differ in TRACY_ENABLE do not share these functions. */
inline namespace recording
{

inline void SetThreadName(const char *name)
{
    pz_thread_name("%s", name);
}

/** Threads with the same hint form a group, and groups are listed in the order of their hints. */
inline void SetThreadNameWithHint(const char *name, int32_t hint)
{
    char group[32];

    SetThreadName(name);
    if (hint == 0)
        return;
    snprintf(group, sizeof group, "group %d", static_cast<int>(hint));
    pz_thread_group(group);
    pz_thread_group_order(group, hint);
}

inline uint32_t GetThreadHandle()
{
    return static_cast<uint32_t>(pz_thread_id());
}

} // namespace recording

#else

inline void SetThreadName(const char *)
{
}

inline void SetThreadNameWithHint(const char *, int32_t)
{
}

#endif

} // namespace tracy

#endif

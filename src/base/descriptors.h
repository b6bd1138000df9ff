/* SPDX-License-Identifier: MIT */
/* Collectors keep a few descriptors for each process, session and open trace. */
#ifndef PZ_BASE_DESCRIPTORS_H
#define PZ_BASE_DESCRIPTORS_H

#include <sys/resource.h>

static inline void pz_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

#endif

/* SPDX-License-Identifier: MIT */
/* Where a thread was when it was sampled. Streams hold these numbers, and traces the names. */
#ifndef PZ_WIRE_SAMPLE_MODES_H
#define PZ_WIRE_SAMPLE_MODES_H

#include <stdint.h>

typedef enum pz_sample_mode {
    PZ_SAMPLE_USER,
    PZ_SAMPLE_SYSTEM_CALL,
    PZ_SAMPLE_PAGE_FAULT,
    PZ_SAMPLE_KERNEL, /* for a reason that is not known */
    PZ_SAMPLE_MODE_COUNT
} pz_sample_mode;

/** The outermost frame of a stack that does not reach the start of its thread. */
#define PZ_TRUNCATED_FRAME "[truncated]"

/** The module of a frame that is a Python function. */
#define PZ_PYTHON_MODULE "[python]"

static inline const char *pz_sample_mode_name(uint64_t mode)
{
    static const char *const names[PZ_SAMPLE_MODE_COUNT] = {"user", "system call", "page fault",
                                                            "kernel"};
    return names[mode < PZ_SAMPLE_MODE_COUNT ? mode : PZ_SAMPLE_KERNEL];
}

#endif

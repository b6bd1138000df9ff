/* SPDX-License-Identifier: MIT */
/* Functions in assembly, whose first bytes are each awkward in another way. */
#ifndef PZ_TESTS_PATCH_SHAPES_H
#define PZ_TESTS_PATCH_SHAPES_H

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

/** Calls each once. Gives the name of one whose result is wrong, or NULL. */
const char *check_shapes(void);

#endif

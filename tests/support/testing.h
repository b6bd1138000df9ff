/* SPDX-License-Identifier: MIT */
/* What every C test includes: cmocka, a scratch folder and a seeded generator. */
#ifndef PZ_TESTS_TESTING_H
#define PZ_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

/** A path that nothing uses yet, inside a folder that is removed at exit. Never freed by you. */
const char *scratch_path(const char *name);

/** The next number of the sequence that `*state` seeds (SplitMix64). */
uint64_t random_next(uint64_t *state);
uint64_t random_below(uint64_t *state, uint64_t bound);

/** Fails with the error's own words. `call` must report into a pz_error named `err`. */
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != PZ_OK)                                                                       \
            fail_msg("%s: %s", #call, err.message);                                                \
    } while (0)

#endif

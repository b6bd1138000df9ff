/* SPDX-License-Identifier: MIT */
/* Assertions for the tests that run on Windows, where cmocka is not at hand. */
#ifndef PZ_TESTS_WINE_CHECK_H
#define PZ_TESTS_WINE_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(...)                                                                                  \
    (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), putchar('\n'), exit(1))

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s", #condition))

#define CHECK_EQUAL(actual, expected)                                                              \
    do {                                                                                           \
        long long actual_ = (long long)(actual), expected_ = (long long)(expected);                \
        if (actual_ != expected_)                                                                  \
            FAIL("%s is %lld, not %lld", #actual, actual_, expected_);                             \
    } while (0)

#define CHECK_HOLDS(text, words)                                                                   \
    (strstr(text, words) ? (void)0 : FAIL("'%s' is not in '%s'", words, text))

#endif

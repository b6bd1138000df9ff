/* SPDX-License-Identifier: MIT */
/* Edit distance, for suggestions. */
#include "counters/names/spelling.h"

#include <string.h>

enum {
    COMPARED_MAX = 96 /* longer names are compared by their start */
};

static int folded(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static unsigned least(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

unsigned pz_spelling_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, COMPARED_MAX), b_length = strnlen(b, COMPARED_MAX);
    unsigned rows[3][COMPARED_MAX + 1] = {{0}};

    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = (unsigned)j;
    for (size_t i = 1; i <= a_length; i++) {
        unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = (unsigned)i;
        for (size_t j = 1; j <= b_length; j++) {
            unsigned replaced = above[j - 1] + (folded(a[i - 1]) != folded(b[j - 1]));
            row[j] = least(replaced, least(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && folded(a[i - 1]) == folded(b[j - 2]) &&
                folded(a[i - 2]) == folded(b[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void pz_nearest_offer(pz_nearest *nearest, const char *candidate)
{
    size_t length = strnlen(nearest->typed, COMPARED_MAX);
    unsigned allowed = (unsigned)length / 3 + 1;
    unsigned distance = pz_spelling_distance(nearest->typed, candidate);

    if (length > 1 && strstr(candidate, nearest->typed))
        distance = least(distance, allowed);
    if (distance <= allowed && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

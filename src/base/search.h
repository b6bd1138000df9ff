/* SPDX-License-Identifier: MIT */
/* The binary search that neither libc nor GLib has: for a place between items, not for an item. */
#ifndef PZ_BASE_SEARCH_H
#define PZ_BASE_SEARCH_H

#include <stdbool.h>
#include <stddef.h>

/** How many items at the front `precede` the key. None that does may follow one that does not. */
static inline size_t pz_count_preceding(const void *key, const void *items, size_t count,
                                        size_t item_bytes,
                                        bool (*precedes)(const void *item, const void *key))
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (precedes((const char *)items + middle * item_bytes, key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif

/* SPDX-License-Identifier: MIT */
/*
 * Code for make_trace.c to walk through; it is never run. Three layers of functions with loops,
 * fast and slow paths, tail calls and calls through a pointer. It calls no library.
 */
#include <stddef.h>
#include <stdint.h>

#define OWN_FUNCTION __attribute__((noinline))

typedef struct table {
    uint64_t keys[64], hits, misses;
    size_t size;
    const char *text;
    uint64_t (*visit)(struct table *, uint64_t);
} table;

#define FAMILY(n, next)                                                                            \
    OWN_FUNCTION uint64_t hash_##n(table *t, uint64_t key)                                         \
    {                                                                                              \
        for (const char *c = t->text; *c; c++)                                                     \
            key = (key ^ (uint64_t)*c) * (0x100000001b3 + (n));                                    \
        return key ^ key >> 29;                                                                    \
    }                                                                                              \
    OWN_FUNCTION uint64_t probe_##n(table *t, uint64_t key)                                        \
    {                                                                                              \
        size_t at = key * (2 * (n) + 3) % 64;                                                      \
        while (t->keys[at] != key) {                                                               \
            if (!t->keys[at])                                                                      \
                return t->misses++;                                                                \
            at = (at + (n) + 1) % 64;                                                              \
        }                                                                                          \
        if (t->hits++ % 16 == (n))                                                                 \
            t->keys[at] = t->keys[(at + 1) % 64] + t->misses;                                      \
        return at;                                                                                 \
    }                                                                                              \
    OWN_FUNCTION uint64_t insert_##n(table *t, uint64_t key)                                       \
    {                                                                                              \
        uint64_t at = probe_##n(t, hash_##next(t, key));                                           \
        if (at > t->size) {                                                                        \
            for (size_t i = t->size; i > at / 2; i--)                                              \
                t->keys[i % 64] = t->keys[(i - 1) % 64] + (n);                                     \
            t->size++;                                                                             \
        }                                                                                          \
        if (t->misses > t->hits)                                                                   \
            return probe_##next(t, at);                                                            \
        return at + t->visit(t, at);                                                               \
    }                                                                                              \
    OWN_FUNCTION uint64_t request_##n(table *t, uint64_t key)                                      \
    {                                                                                              \
        do {                                                                                       \
            if (key & 1)                                                                           \
                key = insert_##n(t, key);                                                          \
            if (t->size > key)                                                                     \
                key += insert_##next(t, key >> 1);                                                 \
            else                                                                                   \
                t->hits += hash_##n(t, key);                                                       \
        } while (t->size < key);                                                                   \
        return key;                                                                                \
    }

#define DECLARE(n, next)                                                                           \
    uint64_t hash_##n(table *, uint64_t), probe_##n(table *, uint64_t),                            \
        insert_##n(table *, uint64_t), request_##n(table *, uint64_t);
#define CALL(n, next) key = request_##n(&shared, key);
/* clang-format off */
#define EACH(X) \
    X(0, 1) X(1, 2) X(2, 3) X(3, 4) X(4, 5) X(5, 6) X(6, 7) X(7, 8) \
    X(8, 9) X(9, 10) X(10, 11) X(11, 12) X(12, 13) X(13, 14) X(14, 15) X(15, 0)
/* clang-format on */

EACH(DECLARE)
EACH(FAMILY)

table shared;

int main(void)
{
    for (uint64_t key = 1;;) {
        EACH(CALL)
    }
}

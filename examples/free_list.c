/* SPDX-License-Identifier: MIT */
/*
 * An allocator that shuffles its free list, so that an attacker cannot guess which slot comes
 * next. It is built twice, plain and with -fstack-protector-all: see docs/paths.md.
 */
#include <stdint.h>
#include <stdio.h>

#define OWN_FUNCTION __attribute__((noinline))

enum {
    SLOTS = 32,
    ROUNDS = 100
};

typedef struct free_list {
    uint32_t seed;
    uint32_t count;
    uint16_t slots[SLOTS];
} free_list;

void shuffle(free_list *list);

static OWN_FUNCTION uint32_t random_below(free_list *list, uint32_t bound)
{
    list->seed = list->seed * 1664525 + 1013904223;
    return (uint32_t)((uint64_t)list->seed * bound >> 32);
}

OWN_FUNCTION void shuffle(free_list *list)
{
    if (list->count < 2)
        return;
    for (uint32_t i = list->count - 1; i > 0; i--) {
        uint32_t other = random_below(list, i + 1);
        uint16_t slot = list->slots[i];
        list->slots[i] = list->slots[other];
        list->slots[other] = slot;
    }
}

int main(void)
{
    free_list list = {.seed = 1};

    for (int slot = 0; slot < SLOTS; slot++)
        list.slots[slot] = slot;
    for (int round = 0; round < ROUNDS; round++) {
        list.count = round % 10 == 0 ? 1 : SLOTS - round % 16;
        shuffle(&list);
    }
    printf("the first free slot is %d\n", list.slots[0]);
    return 0;
}

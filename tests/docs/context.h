/* SPDX-License-Identifier: MIT */
/* The reader's own code, as the manual's fragments of C assume it. */
#include <perfzone/perfzone.h>

#include <stdbool.h>

typedef struct spin spin;
bool spin_try(spin *lock);
void spin_release(spin *lock);

extern struct arena meshes;
void *arena_take(struct arena *arena, size_t bytes);
void arena_give(struct arena *arena, void *block);

void update(void);
void draw(void);

extern struct queue {
    int count;
} queue;
extern struct request {
    uint64_t id;
} * request;
extern size_t bytes;
extern int player;
extern const char *item, *url;

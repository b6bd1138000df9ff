/* SPDX-License-Identifier: MIT */
/*
 * The buffer: all of a recording's memory, and all that its writers and its drain share.
 *
 *   block: FREE --writer--> OPEN --writer--> SEALED --drain--> FREE
 *
 * A thread holds a slot and a chain of blocks. The drain may read the open block up to the slot's
 * cursor, but must not take it back, because the writer may be pre-empted in mid-event.
 *
 * Under `perfzone record` the drain runs in another process. It refuses a buffer of another
 * PZ_BUFFER_VERSION, so a release that changes anything here must raise that.
 */
#ifndef PZ_RUNTIME_BUFFER_BUFFER_H
#define PZ_RUNTIME_BUFFER_BUFFER_H

#include <perfzone/perfzone.h>

#include "wire/varint.h"

#define PZ_BUFFER_VERSION 2
#define PZ_BUFFER_MAX_BYTES ((size_t)4 << 30)
#define PZ_CACHE_LINE 64

/*
 * An event is a pz_word and, if its tag has PZ_TAG_DATA, that op's data padded to whole words.
 * An untimed event takes the time of the one before. PZ_TAG_TICKS_HIGH has the upper half of all
 * later times in `ticks_low`. A gap's counts are the thread's totals, not yet differences.
 */
#define PZ_TAG_DATA 0x80000000U
#define PZ_TAG_UNTIMED 0x40000000U
#define PZ_TAG_TICKS_HIGH 0xffff0000U
#define PZ_TAG(op, bytes) (PZ_TAG_DATA | (uint32_t)(op) << 16 | (uint32_t)(bytes))
#define PZ_TAG_OP(tag) ((tag) >> 16 & 0xff)
#define PZ_TAG_BYTES(tag) (0xffff & (tag))
#define PZ_WORDS(bytes) (((size_t)(bytes) + sizeof(pz_word) - 1) / sizeof(pz_word))

/** Blocks are numbered from 1. Their events follow this head. */
typedef struct pz_block_head {
    uint32_t next;  /* in a chain or in the free list; setting it seals the block */
    uint32_t words; /* once sealed */
} pz_block_head;

enum {
    PZ_SLOT_FREE,
    PZ_SLOT_CLAIMED,
    PZ_SLOT_LIVE,
    PZ_SLOT_EXITED
};

typedef struct pz_slot {
    _Alignas(PZ_CACHE_LINE) pz_window window;
    uint32_t state;
    uint32_t thread;
    uint32_t first_block;
    uint64_t exit_ticks;
    uint64_t costly_ticks; /* spent on call stacks, counters and long strings */
    /* Kept here so that loss is reported even if the thread never writes again. */
    uint64_t lost_zones;
    uint64_t lost_others;
    uint64_t lost_from_ticks;
    uint64_t lost_to_ticks;
} pz_slot;

/** What writers may have to wait for. */
enum {
    PZ_SPACE_BLOCKS,
    PZ_SPACE_SLOTS,
    PZ_SPACE_DEFINITIONS,
    PZ_SPACE_KINDS
};

typedef struct pz_buffer_header {
    /* Fixed at the start. */
    uint32_t version;
    uint32_t steady_ticks;
    uint64_t session;
    uint64_t address; /* of this header in the recorded process, where cursors point */
    uint32_t first_site_id;
    uint32_t event_cost_ps; /* but this is refined in the first moments */

    /* The first free block, how many there are, and a tag that defeats ABA. */
    _Alignas(PZ_CACHE_LINE) uint64_t free_list;

    /* Written by the program. */
    _Alignas(PZ_CACHE_LINE) uint64_t definitions_head;
    uint64_t wait_ns;
    uint64_t sender_cpu_ns;
    uint64_t lost_zones; /* by threads that have no slot */
    uint64_t lost_others;
    uint32_t slots_used; /* no slot past these has been claimed */
    uint32_t stopped;

    /* Written by the drain. */
    _Alignas(PZ_CACHE_LINE) uint64_t freed[PZ_SPACE_KINDS]; /* for definitions, the ring's tail */
    uint64_t steps;
    uint64_t still_working; /* moves while the collector is at work on something that takes long */
    uint32_t abandoned;     /* nothing will be drained again */
} pz_buffer_header;

/** A view of the buffer. It follows from the size alone, so a collector need trust no offset. */
typedef struct pz_buffer {
    pz_buffer_header *header;
    pz_slot *slots;
    uint8_t *definitions; /* a ring of 4-byte lengths, each with a record; 0 skips to the start */
    uint8_t *blocks;
    uint32_t slot_count;
    uint32_t block_count;
    size_t block_bytes; /* a power of two */
    size_t definitions_bytes;
    size_t payload_bytes; /* of the frames made from it */

    /* Only the recorded process uses these. */
    void *keyed_sites;
    uint32_t keyed_site_count; /* a power of two */
    void *modules;
    uint8_t *sender; /* empty if the buffer is shared */
    size_t sender_bytes;
} pz_buffer;

#define PZ_BUFFER_MODULES_BYTES ((size_t)32 * 1024)
#define PZ_KEYED_SITE_BYTES 16
#define PZ_DEFINITION_SPAN(bytes) (((size_t)(bytes) + 2 * sizeof(uint32_t) - 1) & ~(size_t)3)

/** Take a piece from `*at`, which moves on by whole cache lines. */
static inline void *pz_carve(uint8_t **at, size_t bytes)
{
    uint8_t *piece = *at;
    *at += (bytes + PZ_CACHE_LINE - 1) & ~(size_t)(PZ_CACHE_LINE - 1);
    return piece;
}

typedef enum pz_buffer_use {
    PZ_BUFFER_TO_SEND,
    PZ_BUFFER_TO_SHARE, /* with `record`, so there is no sender's part */
    PZ_BUFFER_TO_KEEP   /* a ring: the sender's part, where events are compressed, is the largest */
} pz_buffer_use;

/** Divide `memory`, which is aligned to a cache line and of a size within the limits. */
pz_buffer pz_buffer_view(void *memory, size_t bytes, pz_buffer_use use);

/** Make every block and slot free. */
void pz_buffer_format(const pz_buffer *buffer);

static inline pz_block_head *pz_pool_block(const pz_buffer *buffer, uint32_t number)
{
    return (pz_block_head *)(buffer->blocks + (number - 1) * buffer->block_bytes);
}

/** A block with `next` 0, or 0 if none is free. Lock-free, as is giving back. */
uint32_t pz_pool_take(const pz_buffer *buffer);

/** Give back `count` blocks that are linked from `first` to `last`. */
void pz_pool_give(const pz_buffer *buffer, uint32_t first, uint32_t last, uint32_t count);

uint32_t pz_pool_free_blocks(const pz_buffer *buffer);

/** A slot in state CLAIMED, or NULL. */
pz_slot *pz_slot_take(const pz_buffer *buffer);

#endif

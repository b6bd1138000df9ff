/* SPDX-License-Identifier: MIT */
/*
 * A program that was linked statically with an earlier release shares its buffer with today's
 * `perfzone record`. So the layout of version 1 is a stored format, and these numbers never change.
 */
#include <stdlib.h>

#include "runtime/buffer.h"
#include "support/testing.h"

#define PINNED(type, member, offset) assert_int_equal(offsetof(type, member), offset)

static void its_parts_stay_where_they_were(void **state)
{
    (void)state;
    static const struct {
        size_t bytes, slots, definitions, blocks, slot_count, block_count, block_bytes, ring_bytes;
    } layouts[] = {
        {524288, 256, 111616, 144384, 102, 185, 2048, 32768},
        {5000000, 256, 682240, 944384, 976, 1980, 2048, 262144},
        {8388608, 256, 1291264, 1815552, 1400, 1604, 4096, 524288},
        {67108864, 256, 10099328, 14293632, 2814, 3223, 16384, 4194304},
    };
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        uint8_t *memory = aligned_alloc(PZ_CACHE_LINE, layouts[i].bytes);
        pz_buffer view = pz_buffer_view(memory, layouts[i].bytes, true);
        assert_int_equal((uint8_t *)view.slots - memory, layouts[i].slots);
        assert_int_equal(view.definitions - memory, layouts[i].definitions);
        assert_int_equal(view.blocks - memory, layouts[i].blocks);
        assert_int_equal(view.slot_count, layouts[i].slot_count);
        assert_int_equal(view.block_count, layouts[i].block_count);
        assert_int_equal(view.block_bytes, layouts[i].block_bytes);
        assert_int_equal(view.definitions_bytes, layouts[i].ring_bytes);
        free(memory);
    }
}

static void its_fields_and_tags_stay_as_they_were(void **state)
{
    (void)state;
    PINNED(pz_buffer_header, session, 8);
    PINNED(pz_buffer_header, address, 16);
    PINNED(pz_buffer_header, first_site_id, 24);
    PINNED(pz_buffer_header, free_list, 64);
    PINNED(pz_buffer_header, definitions_head, 128);
    PINNED(pz_buffer_header, lost_zones, 152);
    PINNED(pz_buffer_header, slots_used, 168);
    PINNED(pz_buffer_header, stopped, 172);
    PINNED(pz_buffer_header, freed, 192);
    PINNED(pz_buffer_header, steps, 216);
    PINNED(pz_buffer_header, still_working, 224);
    PINNED(pz_buffer_header, abandoned, 232);
    PINNED(pz_slot, state, 24);
    PINNED(pz_slot, thread, 28);
    PINNED(pz_slot, first_block, 32);
    PINNED(pz_slot, exit_ticks, 40);
    PINNED(pz_slot, lost_zones, 48);
    PINNED(pz_slot, lost_to_ticks, 72);
    PINNED(pz_block_head, words, 4);
    assert_int_equal(PZ_TAG(3, 40) | PZ_TAG_UNTIMED, 0xc0030028);
    assert_int_equal(PZ_TAG_TICKS_HIGH, 0xffff0000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(its_parts_stay_where_they_were),
        cmocka_unit_test(its_fields_and_tags_stay_as_they_were),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

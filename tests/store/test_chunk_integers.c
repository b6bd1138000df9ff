/* SPDX-License-Identifier: MIT */
/* Integers of every width come back from a chunk, in a loop of one zone and outside one. */
#include "support/testing.h"

#include "store/format/chunk.h"

static void add_zone(pz_events *events, uint32_t site, uint64_t shape, const pz_value *values)
{
    pz_events_reserve(events, 2);
    events->ops[events->count] = site << PZ_RUN_SHIFT | PZ_RUN_BEGIN | PZ_RUN_HAS_ARGUMENTS;
    events->ops[events->count + 1] = PZ_RUN_END;
    events->times[events->count] = events->times[events->count + 1] = events->count;
    events->count += 2;
    pz_events_put_arguments(events, shape, values);
}

static void integers_of_every_width_come_back(G_GNUC_UNUSED void **state)
{
    pz_events in = {0}, out = {0};
    pz_packer packer = {0};
    uint64_t seed = 1, value = 0;

    for (uint32_t i = 0; i < PZ_CHUNK_EVENTS / 2; i++) {
        uint64_t step = (UINT64_C(1) << i % 64) + random_below(&seed, 3) - 1;
        value += random_below(&seed, 2) ? step : -step;
        add_zone(&in, i % 1000 < 900 ? 1 : 2 + i % 3,
                 i % 700 < 600 ? PZ_SHAPE_INTEGER
                               : PZ_SHAPE_INTEGER << PZ_SHAPE_BITS | PZ_SHAPE_INTEGER,
                 (pz_value[]){{.uint = value}, {.uint = step}});
    }
    g_autoptr(GByteArray) stored = g_byte_array_new();
    pz_chunk_encode(&in, 0, 0, &packer, stored);
    g_autoptr(pz_columns) columns = pz_unpack(&packer, pz_input_of(stored->data, stored->len));
    assert_true(columns && pz_chunk_decode(columns, &out));
    assert_true(out.count == in.count && out.word_count == in.word_count);
    assert_memory_equal(out.ops, in.ops, in.count * sizeof *in.ops);
    assert_memory_equal(out.words, in.words, in.word_count * sizeof *in.words);

    pz_events_clear(&out);
    columns->column[PZ_CHUNK_INTEGER_BYTES].end--;
    assert_false(pz_chunk_decode(columns, &out));
    pz_events_clear(&out);
    pz_events_clear(&in);
    pz_packer_clear(&packer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(integers_of_every_width_come_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: MIT */
/* The external sort gives every record once and in order, however little memory it has. */
#include "formats/sorter.h"
#include "support/testing.h"

static size_t size_for(int64_t number)
{
    return number % 1000 == 0 ? 100000 : (size_t)number % 40;
}

static void records_come_in_order_with_their_bytes(void **state)
{
    (void)state;
    enum {
        COUNT = 20000
    };
    static uint8_t bytes[100000];
    for (size_t memory = 1 << 14; memory <= 1 << 26; memory <<= 4) {
        uint64_t seed = memory;
        g_autoptr(pz_sorter) sorter = pz_sorter_new(g_get_tmp_dir(), memory);
        for (int64_t i = 0; i < COUNT; i++) {
            memset(bytes, (uint8_t)i, size_for(i));
            pz_sorter_add(sorter,
                          (pz_sort_key){random_below(&seed, 3),
                                        (int64_t)random_below(&seed, 500) - 250, 0, i},
                          bytes, size_for(i));
        }
        int64_t count = 0, previous = INT64_MIN;
        for (const pz_sort_record *record; (record = pz_sorter_next(sorter)); count++) {
            int64_t rank =
                ((int64_t)record->key.group * 1000 + record->key.first) * COUNT + record->key.third;
            assert_true(rank > previous);
            previous = rank;
            assert_int_equal(record->size, size_for(record->key.third));
            memset(bytes, (uint8_t)record->key.third, record->size);
            assert_memory_equal(record->bytes, bytes, record->size);
        }
        assert_int_equal(count, COUNT);
        assert_int_equal(pz_sorter_status(sorter, NULL), PZ_OK);
    }
}

static void a_folder_that_cannot_be_written_is_named(void **state)
{
    (void)state;
    pz_error err;
    g_autoptr(pz_sorter) sorter = pz_sorter_new(scratch_path("absent"), 1);
    pz_sorter_add(sorter, (pz_sort_key){0}, "x", 1);
    assert_null(pz_sorter_next(sorter));
    assert_int_not_equal(pz_sorter_status(sorter, &err), PZ_OK);
    assert_non_null(strstr(err.message, "absent"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_in_order_with_their_bytes),
        cmocka_unit_test(a_folder_that_cannot_be_written_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

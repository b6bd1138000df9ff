/* SPDX-License-Identifier: MIT */
/*
 * Version 1 saved structs as they lay in memory on 64-bit Linux, a varint for each 8 bytes. These
 * frozen layouts say where each member was: {its number, offset, bytes, bytes of an element}.
 */
#include "ingest/state/journal_v1.h"

static const pz_layout totals =
    PZ_LAYOUT(40, {1, 0, 8, 8}, {2, 8, 8, 8}, {3, 16, 8, 8}, {4, 24, 8, 8}, {5, 32, 8, 8});
static const pz_layout facts = PZ_LAYOUT(80, {1, 0, 40, 0, &totals}, {2, 40, 8, 8}, {3, 48, 8, 8},
                                         {4, 56, 16, 4}, {5, 72, 1, 1});
static const pz_layout clock_sample = PZ_LAYOUT(16, {1, 0, 8, 8}, {2, 8, 8, 8});
static const pz_layout clock_state =
    PZ_LAYOUT(400, {1, 0, 8, 8}, {2, 8, 4, 4}, {3, 12, 1, 1}, {4, 16, 384, 0, &clock_sample});
static const pz_layout stream =
    PZ_LAYOUT(592, {1, 0, 8, 8}, {2, 8, 400, 0, &clock_state}, {3, 408, 8, 8}, {4, 416, 8, 8},
              {5, 424, 8, 8}, {6, 432, 8, 8}, {7, 440, 8, 8}, {8, 448, 8, 8}, {9, 456, 8, 8},
              {10, 464, 8, 8}, {11, 472, 4, 4}, {12, 476, 4, 4}, {13, 480, 4, 4}, {14, 484, 4, 4},
              {15, 488, 4, 4}, {16, 492, 12, 4}, {17, 504, 32, 1}, {18, 536, 8, 8}, {19, 544, 8, 8},
              {20, 552, 32, 8}, {21, 584, 1, 1}, {22, 585, 1, 1}, {23, 586, 1, 1});
static const pz_layout build_id = PZ_LAYOUT(68, {1, 0, 4, 4}, {2, 4, 64, 1});
static const pz_layout module_file = PZ_LAYOUT(68, {1, 0, 68, 0, &build_id}, {2, 68, 0, 1});
static const pz_layout module =
    PZ_LAYOUT(40, {1, 0, 8, 8}, {2, 8, 8, 8}, {3, 16, 8, 8}, {4, 24, 8, 8}, {5, 32, 8, 8});
static const pz_layout spot = PZ_LAYOUT(24, {1, 0, 8, 8}, {2, 8, 8, 8}, {3, 16, 1, 1});
static const pz_layout counts = PZ_LAYOUT(264, {1, 0, 4, 4}, {2, 4, 4, 4}, {3, 8, 256, 8});
static const pz_layout thread =
    PZ_LAYOUT(416, {1, 0, 8, 8}, {2, 8, 4, 4}, {3, 12, 40, 4}, {4, 56, 8, 8}, {5, 64, 1, 1},
              {6, 65, 1, 1}, {7, 68, 4, 4}, {8, 72, 264, 0, &counts}, {9, 336, 4, 4},
              {10, 340, 4, 4}, {11, 344, 8, 8}, {12, 352, 8, 8}, {13, 360, 8, 8}, {14, 368, 8, 8},
              {15, 376, 8, 8}, {16, 384, 8, 8}, {17, 392, 8, 8}, {18, 400, 8, 8}, {19, 408, 1, 1});
static const pz_layout early_name = PZ_LAYOUT(512, {1, 0, 256, 1}, {2, 256, 256, 1});
static const pz_layout site =
    PZ_LAYOUT(120, {1, 0, 56, 4}, {2, 56, 8, 8}, {3, 64, 8, 8}, {4, 72, 4, 4}, {5, 76, 4, 4},
              {6, 84, 1, 1}, {7, 85, 1, 1}, {8, 86, 16, 1}, {9, 102, 16, 1}, {10, 118, 0, 1});
static const pz_layout held_record =
    PZ_LAYOUT(32, {1, 0, 8, 8}, {2, 8, 12, 4}, {3, 20, 12, 4}, {4, 32, 0, 1});
static const pz_layout merged_event = PZ_LAYOUT(
    64, {1, 0, 8, 8}, {2, 8, 8, 8}, {3, 16, 8, 8}, {4, 24, 8, 8}, {5, 32, 8, 8}, {6, 40, 4, 4},
    {7, 44, 4, 4}, {8, 48, 4, 4}, {9, 52, 4, 4}, {10, 56, 4, 4}, {11, 60, 1, 1}, {12, 61, 1, 1});
static const pz_layout lock_sites =
    PZ_LAYOUT(16, {1, 0, 4, 4}, {2, 4, 4, 4}, {3, 8, 4, 4}, {4, 12, 1, 1});
static const pz_layout holder = PZ_LAYOUT(16, {1, 0, 8, 8}, {2, 8, 4, 4}, {3, 12, 4, 4});
static const pz_layout claim =
    PZ_LAYOUT(72, {1, 0, 8, 8}, {2, 8, 16, 0, &holder}, {3, 24, 4, 4}, {4, 28, 1, 1}, {5, 29, 1, 1},
              {6, 30, 1, 1}, {7, 32, 2, 2}, {8, 36, 4, 4}, {9, 40, 4, 4}, {10, 48, 16, 0, &holder},
              {11, 64, 8, 8});
static const pz_layout lock = PZ_LAYOUT(48, {1, 0, 16, 0, &lock_sites}, {2, 16, 16, 0, &holder},
                                        {3, 32, 8, 8}, {4, 40, 4, 4}, {5, 48, 0, 0, &claim});
static const pz_layout allocation = PZ_LAYOUT(40, {1, 0, 8, 8}, {2, 8, 8, 8}, {3, 16, 8, 8},
                                              {4, 24, 4, 4}, {5, 28, 4, 4}, {6, 32, 4, 4});
static const pz_layout async_span = PZ_LAYOUT(72, {1, 0, 64, 0, &merged_event}, {2, 64, 2, 2});
static const pz_layout series =
    PZ_LAYOUT(32, {1, 0, 4, 4}, {2, 4, 4, 4}, {3, 8, 8, 8}, {4, 16, 8, 8}, {5, 24, 8, 8});
static const pz_layout unnamed = PZ_LAYOUT_OF_ARRAY(spot);
static const pz_layout unmerged = PZ_LAYOUT_OF_ARRAY(merged_event);

/* In the order of their numbers. */
static const pz_layout *const trace_maps[] = {
    &facts, &stream, &pz_uint64_layout, &pz_uint32_layout, &module_file, &unnamed, NULL};
static const pz_layout *const stream_maps[] = {
    &thread,           &pz_uint32_layout, &early_name,      &site,     &module,
    &pz_uint32_layout, &held_record,      &pz_bytes_layout, &unmerged, &lock,
    &allocation,       &async_span,       &pz_bytes_layout, &series,   NULL};

static uint64_t copy_number(pz_input *in, GByteArray *out)
{
    uint64_t number = pz_get_number(in);
    pz_put_number(out, number);
    return number;
}

static void convert_value(const pz_layout *layout, pz_input *in, GByteArray *out)
{
    size_t size = pz_get_at_most(in, pz_input_left(in) * sizeof(uint64_t));
    size_t word_count = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    g_autofree uint64_t *words = g_new(uint64_t, word_count + 1);
    for (size_t i = 0; i < word_count; i++)
        words[i] = pz_get_number(in);
    if (size < layout->bytes)
        pz_input_fail(in);
    else
        pz_layout_encode(layout, words, size, out);
}

static void convert_maps(const pz_layout *const *layouts, pz_input *in, GByteArray *out)
{
    for (size_t i = 0; layouts[i]; i++) {
        g_autoptr(GByteArray) map = g_byte_array_new();
        /* First the keys that were removed, then keys with values. */
        for (int has_values = 0; has_values < 2; has_values++) {
            for (uint64_t count = copy_number(in, map); count > 0 && !in->failed; count--) {
                copy_number(in, map);
                copy_number(in, map);
                if (has_values)
                    convert_value(layouts[i], in, map);
            }
        }
        pz_put_number(out, i + 1);
        pz_put_blob(out, map->data, map->len);
    }
    pz_put_number(out, 0);
}

void pz_journal_convert_v1(pz_input *in, GByteArray *out)
{
    convert_maps(trace_maps, in, out);
    for (uint64_t streams = copy_number(in, out); streams > 0 && !in->failed; streams--) {
        copy_number(in, out);
        convert_maps(stream_maps, in, out);
    }
}

/* SPDX-License-Identifier: MIT */
/* Dense frames give back the same bytes, are smaller, and keep within their buffers if damaged. */
#include "support/testing.h"

#include <glib.h>

#include "wire/dense.h"
#include "wire/events.h"
#include "wire/frame.h"
#include "wire/huffman.h"

enum {
    EVENTS_MAX = 3000,
    RECORDS_MAX = 4
};

static uint64_t compressor[4096];
static uint8_t payload[RECORDS_MAX * EVENTS_MAX * 32];

/* Zones that call a few others each, or any op at all; and times of up to `time_bits`. */
static uint8_t *put_events(uint8_t *out, uint64_t *seed, size_t count, uint64_t unit,
                           unsigned time_bits, bool is_wild)
{
    static uint8_t columns[3][EVENTS_MAX * PZ_VARINT_MAX_BYTES];
    pz_event_encoder start = {columns[0], columns[1], columns[2], 5}, end = start;
    uint32_t parents[EVENTS_MAX + 1] = {0}, depth = 0;

    for (size_t i = 0; i < count; i++) {
        uint64_t noise = random_below(seed, UINT32_MAX) << 32 | random_below(seed, UINT32_MAX);
        uint64_t ticks = end.ticks + unit * (noise >> (63 - random_below(seed, time_bits)));
        uint32_t callee = (parents[depth] * 3 + (uint32_t)random_below(seed, 3)) % 50;
        if (is_wild && noise % 7 == 0)
            *pz_event_put_data(&end, (pz_op)(1 + noise % 31), ticks, 1) = 42;
        else if (is_wild && noise % 5 < 3)
            pz_event_put(&end, PZ_OP_BEGIN + ((uint32_t)noise >> (1 + noise % 31)), ticks);
        else if (depth == 0 || random_below(seed, 2))
            pz_event_put(&end, PZ_OP_BEGIN + (parents[++depth] = callee), ticks);
        else if (depth-- > 0)
            pz_event_put(&end, PZ_OP_END, ticks);
    }
    pz_record record = pz_event_record(1, &start, &end);
    out = pz_record_encode(&record, out);
    return pz_record_encode(&(pz_record){PZ_RECORD_NOTICE, .notice = {count, "between"}}, out);
}

/* Gives the frame's header. The buffers are of the exact size, for the sanitizers. */
static pz_frame_header round_trip(size_t bytes)
{
    g_autofree uint8_t *frame = g_malloc(PZ_FRAME_HEADER_BYTES + bytes);
    g_autofree uint8_t *scratch = g_malloc(bytes);
    size_t size = pz_frame_encode_densely(7, 9, (pz_bytes){payload, bytes}, compressor, frame);
    pz_frame_header header;
    pz_bytes out = {0};

    assert_int_equal(pz_frame_read_header(frame, &header), PZ_OK);
    assert_int_equal(size, PZ_FRAME_HEADER_BYTES + header.stored_bytes);
    assert_int_equal(pz_frame_read_payload(&header, frame + PZ_FRAME_HEADER_BYTES, scratch, &out),
                     PZ_OK);
    assert_int_equal(out.bytes, bytes);
    assert_memory_equal(out.data, payload, bytes);
    return header;
}

static void any_events_come_back(G_GNUC_UNUSED void **state)
{
    static const uint64_t units[] = {0, 1, 2, 20, 41, UINT64_C(1) << 40};
    int dense = 0;

    for (uint64_t round = 1; round <= 300; round++) {
        uint64_t seed = round, unit = units[random_below(&seed, G_N_ELEMENTS(units))];
        unsigned time_bits = 1 + (unsigned)random_below(&seed, 64);
        uint8_t *end = payload;
        for (uint64_t left = 1 + random_below(&seed, RECORDS_MAX); left > 0; left--)
            end = put_events(end, &seed, random_below(&seed, EVENTS_MAX) >> 4 * (left % 3 == 0),
                             unit, time_bits, round % 2);
        dense += round_trip((size_t)(end - payload)).flags == PZ_FRAME_DENSE;
    }
    assert_in_range(dense, 250, 299);
}

static void a_coarse_counter_costs_no_more_than_a_fine_one(G_GNUC_UNUSED void **state)
{
    static uint8_t plain[sizeof payload];
    size_t fine = (size_t)(put_events(payload, &(uint64_t){1}, EVENTS_MAX, 1, 10, false) - payload);
    size_t dense_bytes = round_trip(fine).stored_bytes;
    size_t plain_bytes =
        pz_frame_encode(PZ_FRAME_RECORDS, 7, 9, (pz_bytes){payload, fine}, compressor, plain);
    assert_true(dense_bytes < plain_bytes * 2 / 3);

    uint8_t *end = put_events(payload, &(uint64_t){1}, EVENTS_MAX, 20, 10, false);
    assert_true(round_trip((size_t)(end - payload)).stored_bytes < dense_bytes * 102 / 100);
}

static void columns_that_disagree_are_sent_as_they_are(G_GNUC_UNUSED void **state)
{
    static const uint8_t zeros[1000];
    pz_record record = {PZ_RECORD_EVENTS, .events = {1, 0, {zeros, 1000}, {zeros, 999}}};
    assert_int_equal(round_trip((size_t)(pz_record_encode(&record, payload) - payload)).flags,
                     PZ_FRAME_LZ4);
}

static void damage_stays_within_the_buffers_and_a_cut_is_noticed(G_GNUC_UNUSED void **state)
{
    uint64_t seed = 1;
    size_t bytes = (size_t)(put_events(payload, &seed, 400, 2, 20, true) - payload);
    g_autofree uint8_t *whole = g_malloc(bytes);
    g_autofree uint8_t *out = g_malloc(bytes);
    size_t size = pz_dense_encode((pz_bytes){payload, bytes}, compressor, whole);

    assert_true(size > 0);
    for (size_t at = 0; at < size; at++) {
        g_autofree uint8_t *stored = g_memdup2(whole, size);
        assert_false(pz_dense_decode((pz_bytes){stored, at}, out, bytes));
        stored[at] ^= 1 << random_below(&seed, 8);
        pz_dense_decode((pz_bytes){stored, size}, out, bytes);
    }
}

static void the_most_uneven_counts_still_get_short_codes(G_GNUC_UNUSED void **state)
{
    static pz_huffman_encoder encoder;
    static pz_huffman_decoder decoder;
    uint8_t bytes[1000];
    pz_bit_writer out = {bytes, bytes + sizeof bytes};

    for (unsigned symbol = 0; symbol < PZ_HUFFMAN_SYMBOLS; symbol++)
        encoder.counts[symbol] = symbol < 20 ? 1U << symbol : 1;
    pz_huffman_put_code(&encoder, &out);
    for (unsigned symbol = 0; symbol < PZ_HUFFMAN_SYMBOLS; symbol++)
        pz_huffman_put(&encoder, symbol, &out);

    pz_bit_reader in = {{bytes, (size_t)(pz_bits_end(&out) - bytes)}};
    assert_true(pz_huffman_get_code(&in, &decoder));
    for (unsigned symbol = 0; symbol < PZ_HUFFMAN_SYMBOLS; symbol++)
        assert_int_equal(pz_huffman_get(&decoder, &in), symbol);
    assert_false(pz_bits_overran(&in));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_events_come_back),
        cmocka_unit_test(a_coarse_counter_costs_no_more_than_a_fine_one),
        cmocka_unit_test(columns_that_disagree_are_sent_as_they_are),
        cmocka_unit_test(damage_stays_within_the_buffers_and_a_cut_is_noticed),
        cmocka_unit_test(the_most_uneven_counts_still_get_short_codes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

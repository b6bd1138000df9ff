/* SPDX-License-Identifier: MIT */
/* Frames, records and events come back as they went in, and damage never passes for data. */
#include "support/testing.h"

#include <xxhash.h>

#include "wire/events.h"
#include "wire/frame.h"

static uint8_t payload[4096];
static uint8_t frame[PZ_FRAME_HEADER_BYTES + sizeof payload];
static uint8_t scratch[sizeof payload];

static size_t make_frame(size_t bytes, uint64_t alphabet)
{
    static uint64_t compressor[4096];
    uint64_t seed = bytes;

    assert_true(pz_frame_compressor_bytes() <= sizeof compressor);
    for (size_t i = 0; i < bytes; i++)
        payload[i] = (uint8_t)random_below(&seed, alphabet);
    return pz_frame_encode(PZ_FRAME_RECORDS, 7, 9, (pz_bytes){payload, bytes}, compressor, frame);
}

static pz_status read_frame(pz_frame_header *header, pz_bytes *out)
{
    PZ_TRY(pz_frame_read_header(frame, header));
    return pz_frame_read_payload(header, frame + PZ_FRAME_HEADER_BYTES, scratch, out);
}

static void the_checksum_is_xxh32(void **state)
{
    (void)state;
    make_frame(300, 256);
    for (size_t bytes = 0; bytes <= 300; bytes++)
        assert_int_equal(pz_frame_checksum(payload, bytes), XXH32(payload, bytes, 0));
}

static void a_frame_is_compressed_only_if_that_helps(void **state)
{
    (void)state;
    for (uint64_t alphabet = 2; alphabet <= 256; alphabet *= 128) {
        pz_frame_header header;
        pz_bytes out = {0};
        size_t size = make_frame(sizeof payload, alphabet);

        assert_int_equal(size < sizeof frame, alphabet == 2);
        assert_int_equal(read_frame(&header, &out), PZ_OK);
        assert_true(header.stream == 7 && header.sequence == 9 && out.bytes == sizeof payload);
        assert_memory_equal(out.data, payload, sizeof payload);
    }
}

static void every_flipped_bit_is_noticed(void **state)
{
    size_t size = make_frame(200, 2);

    (void)state;
    for (size_t bit = 0; bit < size * 8; bit++) {
        pz_frame_header header;
        pz_bytes out;

        frame[bit / 8] ^= 1 << bit % 8;
        bool newer = frame[offsetof(pz_frame_header, version)] > PZ_STREAM_VERSION;
        assert_int_equal(read_frame(&header, &out), newer ? PZ_ERR_VERSION : PZ_ERR_FORMAT);
        frame[bit / 8] ^= 1 << bit % 8;
    }
}

static void a_reader_finds_the_next_frame(void **state)
{
    uint8_t file[400] = "junk" PZ_STREAM_MAGIC;

    (void)state;
    assert_int_equal(pz_frame_find((pz_bytes){file, 200}), 200 - PZ_FRAME_HEADER_BYTES + 1);
    memcpy(file + 123, frame, make_frame(10, 256));
    assert_int_equal(pz_frame_find((pz_bytes){file, sizeof file}), 123);
}

static void records_come_back_and_a_cut_one_does_not(void **state)
{
    pz_record in = {
        PZ_RECORD_MODULE,
        .module = {1, UINT64_MAX, 0, 300, 400, 5, {(const uint8_t *)"\0id", 3}, "path"}};
    size_t size = (size_t)(pz_record_encode(&in, payload) - payload);
    pz_bytes rest = {payload, size};
    pz_record out;

    (void)state;
    assert_int_equal(size, pz_record_bytes(&in));
    assert_true(pz_record_next(&rest, &out) && rest.bytes == 0);
    assert_memory_equal(&out.module, &in.module, offsetof(pz_module_record, build_id));
    assert_int_equal(out.module.build_id.bytes, 3);
    assert_memory_equal(out.module.build_id.data, "\0id", 3);
    assert_string_equal(out.module.path, "path");
    assert_string_equal(out.module.debug_path, "");
    for (size_t cut = 1; cut < size; cut++) {
        rest = (pz_bytes){payload, cut};
        assert_true(!pz_record_next(&rest, &out) && rest.bytes == cut);
    }
}

static void other_releases_records_are_readable(void **state)
{
    const uint8_t newer_kind[] = {99, 2, 0xff, 0xff};
    const uint8_t more_fields[] = {PZ_RECORD_WATERMARK, 3, 42, 1, 2};
    const uint8_t fewer_fields[] = {PZ_RECORD_NOTICE, 1, 42};
    const uint8_t no_terminator[] = {PZ_RECORD_NOTICE, 3, 42, 1, 'x'};
    pz_record out;

    (void)state;
    assert_true(pz_record_next(&(pz_bytes){newer_kind, 4}, &out) && out.kind == 99);
    assert_true(pz_record_next(&(pz_bytes){more_fields, 5}, &out) && out.watermark.ticks == 42);
    assert_true(pz_record_next(&(pz_bytes){fewer_fields, 3}, &out));
    assert_string_equal(out.notice.text, "");
    assert_false(pz_record_next(&(pz_bytes){no_terminator, 5}, &out));
}

static void events_come_back_and_time_never_goes_back(void **state)
{
    uint8_t columns[3][64];
    pz_event_encoder start = {columns[0], columns[1], columns[2], 100};
    pz_event_encoder end = start;
    pz_wire_event event = {0};

    (void)state;
    pz_event_put(&end, PZ_OP_BEGIN + 100000, UINT64_C(1) << 50);
    memcpy(pz_event_put_data(&end, (pz_op)31, (UINT64_C(1) << 50) - 5, 3), "new", 3);
    pz_event_put(&end, PZ_OP_END, (UINT64_C(1) << 50) + 1);

    pz_record record = pz_event_record(1, &start, &end);
    pz_event_decoder in = pz_event_decoder_of(&record.events);
    assert_true(pz_event_next(&in, &event) && event.op == PZ_OP_BEGIN && event.site == 100000);
    assert_true(pz_event_next(&in, &event) && event.op == 31 && event.ticks == UINT64_C(1) << 50);
    assert_memory_equal(event.data.data, "new", 3);
    assert_true(pz_event_next(&in, &event) && event.op == PZ_OP_END);
    assert_true(!pz_event_next(&in, &event) && !in.damaged);

    record.events.data.bytes--;
    in = pz_event_decoder_of(&record.events);
    assert_true(pz_event_next(&in, &event) && !pz_event_next(&in, &event) && in.damaged);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checksum_is_xxh32),
        cmocka_unit_test(a_frame_is_compressed_only_if_that_helps),
        cmocka_unit_test(every_flipped_bit_is_noticed),
        cmocka_unit_test(a_reader_finds_the_next_frame),
        cmocka_unit_test(records_come_back_and_a_cut_one_does_not),
        cmocka_unit_test(other_releases_records_are_readable),
        cmocka_unit_test(events_come_back_and_time_never_goes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

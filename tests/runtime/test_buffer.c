/* SPDX-License-Identifier: MIT */
/* The pieces of the buffer against naive models: the ring, the drain, and loss under pressure. */
#include "runtime/stream_reader.h"

#include "runtime/buffer/event_cost.h"
#include "runtime/buffer/writer.h"
#include "runtime/send/drain.h"
#include "runtime/send/resend_ring.h"
#include "runtime/send/sender.h"

static void the_ring_delivers_each_frame_once_across_reconnections(void **state)
{
    static uint8_t memory[1000];
    static const uint8_t payload[200];
    g_autoptr(GByteArray) received = g_byte_array_new();
    pz_ring ring = {.memory = memory, .capacity = sizeof memory};
    uint64_t seed = 1;
    uint64_t delivered = 0;

    (void)state;
    for (int step = 0; step < 200000; step++) {
        uint64_t choice = random_below(&seed, 100);
        pz_bytes frame = {payload, random_below(&seed, 5) * 40};
        uint8_t *out = choice < 45 ? pz_ring_reserve(&ring, 40 + frame.bytes + choice % 2) : NULL;
        pz_frame_header header;

        if (out) {
            pz_ring_commit(&ring, pz_frame_encode(1, 1, ring.next_sequence, frame, NULL, out));
        } else if (choice < 85) {
            pz_bytes unsent = pz_ring_unsent(&ring);
            size_t bytes = choice % 2 ? unsent.bytes : random_below(&seed, unsent.bytes + 1);
            g_byte_array_append(received, unsent.data, (guint)bytes);
            pz_ring_mark_sent(&ring, bytes);
        } else if (choice < 97) {
            pz_ring_acknowledge(&ring, delivered - (delivered > 0 && choice % 2));
        } else {
            assert_false(pz_ring_resume(&ring, ring.next_sequence + 1));
            assert_true(pz_ring_resume(&ring, delivered));
            g_byte_array_set_size(received, 0);
        }
        while (received->len >= sizeof header) {
            assert_int_equal(pz_frame_read_header(received->data, &header), PZ_OK);
            if (received->len < sizeof header + header.stored_bytes)
                break;
            assert_int_equal(header.sequence, delivered++);
            g_byte_array_remove_range(received, 0, sizeof header + header.stored_bytes);
        }
    }
    assert_true(delivered > 10000);
    assert_false(pz_ring_resume(&ring, 0));
}

static void every_size_of_buffer_has_room_for_all_its_parts(void **state)
{
    (void)state;
    for (size_t bytes = PZ_BUFFER_MIN_BYTES - 63; bytes <= PZ_BUFFER_MAX_BYTES;
         bytes += bytes / 9) {
        uint8_t *memory = (uint8_t *)4096;
        pz_buffer buffer = pz_buffer_view(memory, bytes, PZ_BUFFER_TO_SEND);
        size_t sender =
            48 * 1024 + pz_frame_compressor_bytes() + pz_drain_work_bytes(&buffer) + 128;

        assert_true(buffer.blocks + buffer.block_count * buffer.block_bytes <= memory + bytes);
        assert_true(buffer.block_count >= 32 && buffer.block_count < 1 << 20);
        assert_true(buffer.payload_bytes >= 4 * buffer.block_bytes);
        assert_true(buffer.sender_bytes >=
                    sender + 2 * (PZ_FRAME_HEADER_BYTES + buffer.payload_bytes));
    }
}

/* Fills four threads' chains with sound events, as a program would have. */
static void fill(const pz_buffer *buffer)
{
    pz_buffer_format(buffer);
    buffer->header->first_site_id = 1;
    for (uint32_t thread = 1; thread <= 4; thread++) {
        pz_slot *slot = pz_slot_take(buffer);
        uint32_t number = pz_pool_take(buffer);

        *slot =
            (pz_slot){.state = PZ_SLOT_LIVE + thread % 2, .thread = thread, .first_block = number};
        for (int blocks = 0; blocks < 20; blocks++) {
            pz_block_head *block = pz_pool_block(buffer, number);
            pz_word *words = (pz_word *)(block + 1);

            for (block->words = 0; block->words < 200; block->words++)
                words[block->words] = (pz_word){block->words, block->words % 2};
            slot->window.cursor = words + block->words;
            if (blocks < 19)
                number = block->next = pz_pool_take(buffer);
        }
    }
}

static void a_scribbled_buffer_cannot_hurt_the_collector(void **state)
{
    uint8_t *memory = aligned_alloc(PZ_CACHE_LINE, PZ_BUFFER_MIN_BYTES);
    pz_buffer buffer = pz_buffer_view(memory, PZ_BUFFER_MIN_BYTES, PZ_BUFFER_TO_SHARE);
    g_autofree void *work = g_malloc(pz_drain_work_bytes(&buffer));
    int damaged = 0;

    (void)state;
    memset(memory, 0, PZ_BUFFER_MIN_BYTES);
    for (uint64_t round = 0, seed = 2; round < 400; round++) {
        pz_drain drain;
        int payloads = 0;

        fill(&buffer);
        pz_drain_init(&drain, &buffer, work);
        for (uint64_t i = 0; i < round % 40; i++) {
            uint8_t *block = (uint8_t *)pz_pool_block(&buffer, 1 + random_below(&seed, 80));
            uint32_t *at = i % 2 ? (uint32_t *)block + random_below(&seed, 6)
                                 : (uint32_t *)memory + random_below(&seed, 128);
            *at = (uint32_t)(random_next(&seed) >> (32 + random_below(&seed, 2) * 25));
        }
        pz_drain_end(&drain, PZ_END_VANISHED);
        while (!drain.finished) {
            assert_true(pz_drain_next(&drain).bytes <= buffer.payload_bytes);
            assert_true(++payloads < 2000);
        }
        if (round % 40 == 0)
            assert_true(!drain.damaged && drain.events == 4 * 20 * 200);
        damaged += drain.damaged;
    }
    assert_true(damaged > 100);
    free(memory);
}

static uint64_t overhead_in_pass(pz_drain *drain)
{
    uint64_t overhead_ns = 0;
    pz_record record;

    do {
        for (pz_bytes payload = pz_drain_next(drain); pz_record_next(&payload, &record);)
            overhead_ns = record.kind == PZ_RECORD_SELF ? record.self.overhead_ns : overhead_ns;
    } while (drain->in_pass);
    return overhead_ns;
}

static void a_better_cost_of_events_never_lowers_the_overhead_told(void **state)
{
    uint8_t *memory = aligned_alloc(PZ_CACHE_LINE, PZ_BUFFER_MIN_BYTES);
    pz_buffer buffer = pz_buffer_view(memory, PZ_BUFFER_MIN_BYTES, PZ_BUFFER_TO_SHARE);
    g_autofree void *work = g_malloc(pz_drain_work_bytes(&buffer));
    pz_drain drain;

    (void)state;
    fill(&buffer);
    buffer.header->event_cost_ps = 60000;
    pz_drain_init(&drain, &buffer, work);
    drain.self_clock.monotonic_ns = 0;
    assert_int_equal(overhead_in_pass(&drain), 60 * 4 * 20 * 200);
    buffer.header->event_cost_ps = 15000;
    pz_drain_end(&drain, PZ_END_STOPPED);
    assert_int_equal(overhead_in_pass(&drain), 60 * 4 * 20 * 200);
    free(memory);
}

static void a_disturbed_first_measurement_of_the_cost_is_put_right(void **state)
{
    static _Alignas(pz_buffer_header) uint8_t memory[PZ_BUFFER_MIN_BYTES];
    const uint32_t disturbed_ps = 1000000000;
    pz_options options = {sizeof options, .output = "/dev/null", .buffer = memory,
                          .buffer_bytes = sizeof memory};

    (void)state;
    assert_int_equal(pz_start(&options), PZ_OK);
    uint32_t *cost_ps = &pz_now.buffer.header->event_cost_ps;
    /* With the sender quiet, no measurement comes between these steps. */
    assert_true(pz_sender_quiet());
    pz_event_cost_measure();
    pz_poke(cost_ps, disturbed_ps);
    assert_int_equal(pz_stop(), PZ_OK);
    assert_in_range(*cost_ps, 1, disturbed_ps - 1);
}

static struct {
    uint64_t made, kept, lost, cut;
    uint32_t depth;
    uint64_t ticks, clock_ticks;
} tally;

/* Each zone carries its true depth, which the stream's own reckoning must match after any loss. */
static void follow_depth(const pz_record *record)
{
    if (record->kind == PZ_RECORD_CLOCK)
        tally.clock_ticks = record->clock.ticks;
    if (record->kind != PZ_RECORD_EVENTS)
        return;

    pz_event_decoder decoder = pz_event_decoder_of(&record->events);
    for (pz_wire_event event = {0}; pz_event_next(&decoder, &event);) {
        uint32_t words[2];
        pz_gap_data gap;

        assert_in_range(event.ticks, tally.ticks, tally.clock_ticks);
        tally.ticks = event.ticks;
        if (event.op == PZ_OP_BEGIN_VALUES && pz_bytes_take(&event.data, words, sizeof words)) {
            assert_int_equal(words[1], tally.depth++);
        } else if (event.op == PZ_OP_GAP && pz_bytes_take(&event.data, &gap, sizeof gap)) {
            tally.lost += gap.zones;
            for (; tally.depth > gap.lowest_depth; tally.depth--)
                tally.cut++;
        } else {
            assert_true(event.op == PZ_OP_END && tally.depth-- > 0);
            tally.kept++;
        }
    }
}

static void walk_at_random(uint64_t *seed, pz_zone *open, uint32_t *depth, uint32_t *recorded)
{
    bool rising = random_below(seed, 2);

    for (uint64_t steps = random_below(seed, 400); steps > 0; steps--) {
        if (rising && *depth < 1000) {
            PZ_BEGINF(zone, "zone", "depth=%u", *recorded);
            *recorded += (open[(*depth)++] = zone) != 0;
            tally.made++;
        } else if (*depth > 0) {
            *recorded -= open[--*depth] != 0;
            pz_zone_end(open[*depth]);
        }
    }
}

static void nesting_and_counts_stay_whole_when_the_pool_runs_dry(void **state)
{
    const char *path = scratch_path("dry.pzs");
    const pz_buffer *buffer = &pz_now.buffer;
    pz_zone open[1000];
    uint32_t depth = 0;
    uint32_t recorded = 0;
    uint64_t seed = 3;

    (void)state;
    start_recording(path, PZ_BUFFER_MIN_BYTES, PZ_OVERFLOW_DROP);
    pz_lease_drop(pz_lease_take(PZ_LOSS_NONE));
    for (int round = 0; round < 100; round++) {
        g_autoptr(GArray) hoard = g_array_new(FALSE, FALSE, sizeof(uint32_t));

        for (uint32_t block; round % 2 && (block = pz_pool_take(buffer)) != 0;)
            g_array_append_val(hoard, block);
        for (int i = 0; i < 6; i++)
            walk_at_random(&seed, open, &depth, &recorded);
        for (guint i = 0; i < hoard->len; i++) {
            uint32_t block = g_array_index(hoard, uint32_t, i);
            pz_pool_give(buffer, block, block, 1);
        }
        assert_int_equal(pz_flush(60000), PZ_OK);
    }
    stop_and_read(path, follow_depth);
    assert_true(tally.kept > 0 && tally.lost > 0 && tally.cut > 0);
    assert_int_equal(tally.kept + tally.lost + tally.cut + tally.depth, tally.made);
}

static int resident_samples;

static void count_resident(const pz_record *record)
{
    resident_samples += record->kind == PZ_RECORD_RESIDENT;
}

static void the_shortest_recording_has_a_resident_size(void **state)
{
    const char *path = scratch_path("short.pzs");

    (void)state;
    for (int round = 0; round < 10; round++) {
        resident_samples = 0;
        start_recording(path, PZ_BUFFER_MIN_BYTES, PZ_OVERFLOW_DROP);
        stop_and_read(path, count_resident);
        assert_true(resident_samples > 0);
    }
}

static void the_environment_sizes_the_buffer(void **state)
{
    static const struct {
        const char *text;
        size_t bytes;
    } sizes[] = {{"16777216", 16 << 20},
                 {"2 MB", 2 << 20},
                 {"1.5G", 3 << 29},
                 {"1", PZ_BUFFER_MIN_BYTES},
                 {"1e30", PZ_BUFFER_MAX_BYTES},
                 {"-1", PZ_BUFFER_DEFAULT_BYTES},
                 {"nan", PZ_BUFFER_DEFAULT_BYTES}};
    static pz_settings settings;
    const char *reason;

    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        setenv("PERFZONE_BUFFER", sizes[i].text, 1);
        assert_int_equal(pz_settings_read(&(pz_options){0}, true, &settings, &reason), PZ_OK);
        assert_int_equal(settings.buffer_bytes, sizes[i].bytes);
    }
    unsetenv("PERFZONE_BUFFER");
}

static void bad_options_are_refused_with_a_reason(void **state)
{
    pz_options options = {.struct_bytes = sizeof options, .buffer_bytes = PZ_BUFFER_MIN_BYTES - 1};
    char reason[512];

    (void)state;
    assert_int_equal(pz_start(&options), PZ_ERR_ARGUMENT);
    assert_non_null(strstr(pz_last_error(reason, sizeof reason), "PZ_BUFFER_MIN_BYTES"));
    assert_int_equal(pz_start(&(pz_options){.app = "no size"}), PZ_ERR_ARGUMENT);
    assert_int_equal(pz_start(&(pz_options){sizeof options, .output = "udp://x"}), PZ_ERR_ARGUMENT);
    options = (pz_options){sizeof options, .output = scratch_path("no/such/folder.pzs")};
    assert_int_equal(pz_start(&options), PZ_ERR_IO);
    assert_non_null(strstr(pz_last_error(reason, sizeof reason), "folder.pzs: No such file"));
    assert_int_equal(pz_connection_state(), PZ_CONNECTION_NONE);
    assert_int_equal(pz_flush(0), PZ_ERR_STATE);
    assert_int_equal(pz_stop(), PZ_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ring_delivers_each_frame_once_across_reconnections),
        cmocka_unit_test(every_size_of_buffer_has_room_for_all_its_parts),
        cmocka_unit_test(a_scribbled_buffer_cannot_hurt_the_collector),
        cmocka_unit_test(a_better_cost_of_events_never_lowers_the_overhead_told),
        cmocka_unit_test(a_disturbed_first_measurement_of_the_cost_is_put_right),
        cmocka_unit_test(nesting_and_counts_stay_whole_when_the_pool_runs_dry),
        cmocka_unit_test(the_shortest_recording_has_a_resident_size),
        cmocka_unit_test(the_environment_sizes_the_buffer),
        cmocka_unit_test(bad_options_are_refused_with_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: MIT */
/* The form in which ingest saves its state, and what must hold across a resume. */
#include "support/testing.h"

#include "ingest/state/state.h"
#include "ingest/threads.h"
#include "support/made_stream.h"

static pz_error err;

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

/* Fails if the members leave a hole that padding does not explain. Gives the struct's alignment. */
static size_t check_covers(const pz_layout *layout, size_t from)
{
    size_t alignment = 1;
    for (const pz_saved_member *member = layout->members; member->number; member++) {
        size_t own = member->layout ? check_covers(member->layout, 0) : member->number_bytes;
        assert_true(own == 1 || own == 2 || own == 4 || own == 8);
        alignment = MAX(alignment, own);
        size_t covered = from;
        for (const pz_saved_member *other = layout->members; other->number; other++) {
            assert_true(other == member || other->number != member->number);
            if (other->offset < member->offset)
                covered = MAX(covered, other->offset + other->bytes);
        }
        assert_in_range(member->offset, covered, covered + own - 1);
        assert_true(member->bytes || !member[1].number);
    }
    size_t end = from;
    for (const pz_saved_member *member = layout->members; member->number; member++)
        end = MAX(end, member->offset + member->bytes);
    assert_in_range(layout->bytes, end, end + alignment - 1);
    return alignment;
}

TEST(no_layout_leaves_a_member_out)
{
    for (int i = 0; i < PZ_TRACE_MAPS; i++)
        check_covers(pz_trace_layouts[i], i == PZ_MAP_STREAMS ? sizeof(pz_stream_parts) : 0);
    for (int i = 0; i < PZ_STREAM_MAPS; i++)
        check_covers(pz_stream_layouts[i], i == PZ_MAP_THREADS ? sizeof(pz_thread_parts) : 0);
}

typedef struct point {
    int64_t time;
} point;

typedef struct older {
    uint16_t count;
    uint32_t tracks[2];
    point dropped[2];
    int64_t since;
    char name[];
} older;

typedef struct newer {
    int64_t since;
    uint64_t count, added;
    uint32_t tracks[3];
    char name[];
} newer;

static const pz_layout point_layout = PZ_LAYOUT(sizeof(point), PZ_SAVED(1, point, time));
static const pz_layout older_layout =
    PZ_LAYOUT(sizeof(older), PZ_SAVED(1, older, count), PZ_SAVED_ARRAY(2, older, tracks, uint32_t),
              PZ_SAVED_STRUCT(3, older, dropped, point_layout), PZ_SAVED(4, older, since),
              PZ_SAVED_TAIL_BYTES(5, older, name));
static const pz_layout newer_layout = PZ_LAYOUT(
    sizeof(newer), PZ_SAVED(4, newer, since), PZ_SAVED(1, newer, count), PZ_SAVED(6, newer, added),
    PZ_SAVED_ARRAY(2, newer, tracks, uint32_t), PZ_SAVED_TAIL_BYTES(5, newer, name));

/* As docs/internals/trace-format.md has it. */
static const uint8_t saved_older[] = {3, 4, 7,  10,   2, 8,  9, 15,  2,   4, 1,
                                      0, 0, 16, 0xac, 2, 21, 3, 'h', 'i', 0, 0};

/* NULL if it is refused. */
static void *decode(const pz_layout *layout, const uint8_t *bytes, size_t length)
{
    pz_input in = pz_input_of(bytes, length);
    size_t size = pz_layout_decode_size(layout, &in);
    g_autofree void *value = g_malloc0(size);
    pz_layout_decode(layout, value, size, &in);
    return in.failed ? NULL : g_steal_pointer(&value);
}

TEST(members_may_move_widen_come_and_go)
{
    g_autofree older *old = g_malloc(sizeof *old + 3);
    *old = (older){7, {8, 9}, {{1}, {0}}, 300};
    memcpy(old->name, "hi", 3);
    g_autoptr(GByteArray) saved = g_byte_array_new();
    pz_layout_encode(&older_layout, old, sizeof *old + 3, saved);
    assert_int_equal(saved->len, sizeof saved_older);
    assert_memory_equal(saved->data, saved_older, sizeof saved_older);

    g_autofree newer *loaded = decode(&newer_layout, saved->data, saved->len);
    assert_int_equal(loaded->since, 300);
    assert_int_equal(loaded->count, 7);
    assert_int_equal(loaded->added, 0);
    assert_memory_equal(loaded->tracks, ((uint32_t[]){8, 9, 0}), sizeof loaded->tracks);
    assert_string_equal(loaded->name, "hi");
}

TEST(what_is_cut_short_or_cannot_fit_is_refused)
{
    for (size_t length = 0; length < sizeof saved_older; length++)
        assert_null(decode(&older_layout, saved_older, length));
    const newer too_much[] = {{.count = 1 << 16}, {.tracks = {0, 0, 1}}};
    for (size_t i = 0; i < G_N_ELEMENTS(too_much); i++) {
        g_autoptr(GByteArray) saved = g_byte_array_new();
        pz_layout_encode(&newer_layout, &too_much[i], sizeof(newer), saved);
        assert_null(decode(&older_layout, saved->data, saved->len));
    }
}

static void save_version_3(G_GNUC_UNUSED void *context, G_GNUC_UNUSED bool whole, GByteArray *out)
{
    pz_put_number(out, 3);
}

TEST(state_of_a_newer_version_is_refused)
{
    const char *path = scratch_path("newer.pz");
    pz_writer *first;
    assert_ok(pz_writer_create(path, NULL, &first, &err));
    pz_writer_set_journal(first, save_version_3, NULL);
    assert_ok(pz_writer_commit(first, &err));
    pz_writer_free(first);

    g_autoptr(pz_writer) second = NULL;
    pz_ingest *ingest;
    assert_ok(pz_writer_resume(path, NULL, &second, &err));
    assert_int_equal(pz_ingest_open(second, NULL, &ingest, &err), PZ_ERR_VERSION);
}

/* The names have the same low 32 bits of XXH3. Each frame is fed to a server of its own. */
TEST(async_spans_are_joined_by_their_whole_names)
{
    g_autoptr(made_stream) s = made_stream_new(1);
    uint32_t thread = put_thread(s, "a");
    const uint64_t id = 1;
    put_words(s, thread, 10, PZ_OP_ASYNC_BEGIN, put_site(s, "job 28086", ""), &id, 1);
    put_words(s, thread, 20, PZ_OP_ASYNC_BEGIN, put_site(s, "job 136058", ""), &id, 1);
    put_watermark(s, 25);
    put_words(s, thread, 30, PZ_OP_ASYNC_END, put_site(s, "job 28086", ""), &id, 1);
    put_watermark(s, 35);
    put_words(s, thread, 70, PZ_OP_ASYNC_END, put_site(s, "job 136058", ""), &id, 1);
    put_stop(s, 80);

    const char *path = scratch_path("async.pz");
    for (guint frame = 0; frame < s->frames->len; frame++) {
        g_autoptr(pz_writer) writer = NULL;
        g_autoptr(pz_ingest) ingest = NULL;
        assert_ok((frame ? pz_writer_resume : pz_writer_create)(path, NULL, &writer, &err));
        assert_ok(pz_ingest_open(writer, &(pz_ingest_options){.resumable = true}, &ingest, &err));
        assert_int_equal(feed_frame(ingest, s, frame), PZ_OK);
        assert_ok(pz_writer_commit(writer, &err));
    }
    g_autoptr(pz_trace) trace = NULL;
    assert_ok(pz_trace_open(path, &trace, &err));
    assert_spans(trace, PZ_KIND_ASYNC,
                 "job 28086 10..30 async_id=1 begin_thread=a end_thread=a\n"
                 "job 136058 20..70 lane=1 async_id=1 begin_thread=a end_thread=a\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_layout_leaves_a_member_out),
        cmocka_unit_test(members_may_move_widen_come_and_go),
        cmocka_unit_test(what_is_cut_short_or_cannot_fit_is_refused),
        cmocka_unit_test(state_of_a_newer_version_is_refused),
        cmocka_unit_test(async_spans_are_joined_by_their_whole_names)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

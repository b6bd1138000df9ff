/* SPDX-License-Identifier: MIT */
/* How the descriptions of kinds are stored, and which are refused. */
#include <fcntl.h>
#include <unistd.h>

#include "store/format/definitions.h"
#include "store/read/scan.h"
#include "store/span.h"
#include "store/write/excerpt.h"
#include "store/write/writer.h"
#include "support/testing.h"

static const pz_kind_column id_column = {"id", PZ_FROM_ID, PZ_VALUE_SPAN};

static pz_writer *create(const char *name)
{
    pz_writer *writer;
    pz_error err;
    assert_ok(pz_writer_create(scratch_path(name), NULL, &writer, &err));
    return writer;
}

static pz_trace *finish(pz_writer *writer)
{
    pz_trace *trace;
    pz_error err;
    assert_ok(pz_writer_finish(writer, &err));
    assert_ok(pz_trace_open(pz_writer_path(writer), &trace, &err));
    return trace;
}

static void a_trace_describes_the_kinds_that_it_has_tracks_of(void **state)
{
    (void)state;
    g_autoptr(pz_writer) writer = create("stored.pz");
    pz_writer_define_track(writer, &(pz_track_info){.kind = PZ_KIND_FRAME});
    g_autoptr(pz_trace) trace = finish(writer);
    for (pz_kind kind = 0; kind < PZ_KIND_COUNT; kind++)
        assert_int_equal(pz_catalog_stores_kind(pz_trace_catalog(trace), kind),
                         kind == PZ_KIND_FRAME);
}

static void a_description_that_would_break_sql_is_refused(void **state)
{
    (void)state;
    const pz_kind_column twice[] = {id_column, id_column}, quoted = {"a\"b", PZ_FROM_ID};
    const pz_kind_info refused[] = {
        {100, "a|b", "t", .column_count = 1, &id_column},
        {100, "k", "t\"; DROP TABLE zones", .column_count = 1, &id_column},
        {100, "k", "", .column_count = 1, &id_column},
        {100, "k", "t", .column_count = 0},
        {100, "k", "t", .column_count = 2, twice},
        {100, "k", "t", .column_count = 1, &quoted},
        {100, "k", "t", .column_count = 1, &id_column, .arguments = {"items", "name"}},
        {PZ_KINDS_MAX, "k", "t", .column_count = 1, &id_column},
    };
    g_autoptr(pz_writer) writer = create("refused.pz");
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        assert_int_equal(pz_writer_define_kind(writer, &refused[i])->id, PZ_KIND_NONE);
    pz_kind_info sound = {100, "k", "t", .column_count = 1, &id_column};
    assert_string_equal(pz_writer_define_kind(writer, &sound)->name, "k");
}

static int64_t add_call(pz_writer *writer, pz_kind kind)
{
    pz_track *track =
        pz_writer_track(writer, pz_writer_define_track(writer, &(pz_track_info){.kind = kind}));
    int64_t id = pz_track_begin(track, pz_writer_define_site(writer, &(pz_site_info){.kind = kind}),
                                10, NULL);
    pz_track_end(track, 20, 0, NULL);
    return id;
}

static void a_copy_keeps_references_to_every_kind_that_nests(void **state)
{
    (void)state;
    const pz_kind_column target = {"to_id", PZ_FROM_ARGUMENT, PZ_VALUE_SPAN, "", "to"};
    pz_kind_info pointing = {100, "link", "links", .shape = PZ_POINTS, 1, &target};
    pz_kind_info nesting = {101, "step", "steps", .shape = PZ_NESTED_SPANS, 1, &id_column};
    g_autoptr(pz_writer) writer = create("whole.pz");
    pz_site_info site = pz_kind_site(pz_writer_define_kind(writer, &pointing), "link");
    pz_writer_define_kind(writer, &nesting);
    pz_track *links =
        pz_writer_track(writer, pz_writer_define_track(writer, &(pz_track_info){.kind = 100}));
    int64_t calls[2];
    for (int i = 0; i < 2; i++) {
        calls[i] = add_call(writer, i ? PZ_KIND_ZONE : nesting.id);
        pz_track_add(links, pz_writer_define_site(writer, &site), 15 + i, 15 + i, 0, 0,
                     &(pz_value){.integer = calls[i]}, NULL);
    }
    g_autoptr(pz_trace) whole = finish(writer), copy = NULL;

    pz_error err;
    const char *path = scratch_path("copy.pz");
    pz_scan_filter all = pz_scan_all(pz_select_all(pointing.id));
    assert_ok(pz_trace_excerpt(whole, &all.selection, path, &err));
    assert_ok(pz_trace_open(path, &copy, &err));
    g_autoptr(pz_scan) scan = pz_scan_open(copy, &all);
    for (int i = 0; i < 2; i++) {
        const pz_span *span = pz_scan_next(scan);
        assert_non_null(span);
        assert_int_equal(
            pz_span_number(span, pz_catalog_site(pz_trace_catalog(copy), span->site), "to"),
            calls[i]);
    }
}

static void a_resumed_trace_takes_the_version_of_its_writer(void **state)
{
    (void)state;
    pz_error err;
    g_autoptr(pz_writer) writer = create("resumed.pz");
    g_autofree char *path = g_strdup(pz_writer_path(writer));
    g_autofree char *catalog = g_build_filename(path, PZ_CATALOG_FILE, NULL);
    assert_ok(pz_writer_commit(writer, &err));
    g_clear_pointer(&writer, pz_writer_free);

    uint32_t version[2] = {1, ~1u};
    int fd = open(catalog, O_RDWR | O_CLOEXEC);
    assert_int_equal(pwrite(fd, version, sizeof version, 8), sizeof version);
    assert_ok(pz_writer_resume(path, NULL, &writer, &err));
    assert_int_equal(pread(fd, version, sizeof version, 8), sizeof version);
    close(fd);
    assert_int_equal(version[0], 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trace_describes_the_kinds_that_it_has_tracks_of),
        cmocka_unit_test(a_description_that_would_break_sql_is_refused),
        cmocka_unit_test(a_copy_keeps_references_to_every_kind_that_nests),
        cmocka_unit_test(a_resumed_trace_takes_the_version_of_its_writer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

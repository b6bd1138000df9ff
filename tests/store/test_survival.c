/* SPDX-License-Identifier: MIT */
/* What is left of a trace after a crash, retention, damage or a full disk. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "store/read/totals.h"
#include "store/summary/slowest.h"
#include "support/trace_model.h"

static uint64_t counted(pz_trace *trace)
{
    pz_error err;
    uint64_t count = 0;
    g_auto(pz_site_totals) table = {0};
    for (pz_kind kind = 0; kind < PZ_KIND_COUNT; kind++) {
        pz_selection all = pz_select_all(kind);
        assert_ok(pz_trace_totals(trace, &all, &table, NULL, &err));
    }
    for (uint32_t i = 0; i < table.count; i++)
        count += table.rows[i].count + table.rows[i].incomplete;
    return count;
}

/* Checks that each span is right and comes once, and gives how many there are. */
static guint scanned(const trace_model *model, pz_trace *trace)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (pz_kind kind = 0; kind < PZ_KIND_COUNT; kind++) {
        pz_scan_filter all = pz_scan_all(pz_select_all(kind));
        g_autoptr(pz_scan) scan = pz_scan_open(trace, &all);
        for (const pz_span *span; (span = pz_scan_next(scan));) {
            model_assert_span(model, trace, span);
            assert_true(g_hash_table_add(seen, GSIZE_TO_POINTER(span->id)));
        }
    }
    return g_hash_table_size(seen);
}

static void assert_problem(const pz_trace *trace, const char *words)
{
    g_autofree char *all = g_strjoinv("\n", (char **)pz_trace_problems(trace));
    if (!strstr(all, words))
        fail_msg("'%s' is not among the problems: %s", words, all);
}

static void make_finished(trace_model *model, uint64_t seed)
{
    model_create(model, seed);
    model_add_events(model, 3000);
    model_finish(model);
}

static char *file_of(const trace_model *model, const char *name, off_t *size)
{
    char *path = g_build_filename(model->path, name, NULL);
    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    *size = info.st_size;
    return path;
}

static void flip_byte(const char *path, uint64_t offset)
{
    int fd = open(path, O_RDWR);
    uint8_t byte;
    assert_true(pz_read_at(fd, &byte, 1, offset));
    byte ^= 0x10;
    assert_true(pz_write_at(fd, &byte, 1, offset));
    close(fd);
}

static void save_number(void *context, bool whole, GByteArray *out)
{
    uint8_t bytes[] = {whole, (*(uint8_t *)context)++};
    g_byte_array_append(out, bytes, sizeof bytes);
}

static void a_crash_goes_back_to_the_last_commit(void **state)
{
    (void)state;
    g_auto(trace_model) model;
    model_create(&model, 1);
    uint8_t next = 7;
    pz_writer_set_journal(model.writer, save_number, &next);
    model_add_events(&model, 1000);
    model_commit(&model);

    pz_track *track = pz_writer_track(model.writer, 2);
    const pz_site_info *site = pz_writer_define_site(model.writer, &(pz_site_info){.name = "late"});
    for (int i = 0; i < 5000; i++)
        pz_track_begin(track, site, model.now + i, NULL);
    pz_writer *second = NULL;
    assert_int_equal(pz_writer_resume(model.path, NULL, &second, NULL), PZ_ERR_BUSY);
    g_clear_pointer(&model.writer, pz_writer_free);

    g_autoptr(pz_trace) trace = model_open(&model);
    assert_int_equal(pz_trace_describe(trace)->state, PZ_TRACE_LOST);
    assert_int_equal(scanned(&model, trace), model.spans->len);

    model_resume(&model);
    assert_int_equal(pz_writer_journal(model.writer)->len, 2);
    assert_int_equal(pz_writer_journal(model.writer)->data[1], 7);
    model_add_events(&model, 1000);
    model_finish(&model);
    assert_int_equal(pz_trace_refresh(trace, NULL), PZ_OK);
    assert_int_equal(scanned(&model, trace), model.spans->len);
    assert_int_equal(pz_catalog_site_count(pz_trace_catalog(trace)), MODEL_SITES);
    assert_null(*pz_trace_problems(trace));
}

static void add_provisional_spans(const trace_model *model, unsigned count)
{
    pz_track *track = pz_writer_track(model->writer, MODEL_ASYNC_TRACK);
    const pz_site_info *site = pz_writer_define_site(
        model->writer, &(pz_site_info){.kind = PZ_KIND_ASYNC, .name = "open"});
    while (count-- > 0)
        pz_track_add(track, site, 0, model->now, 0, PZ_SPAN_UNFINISHED, NULL, NULL);
}

static uint64_t bytes_in_folder(const trace_model *model)
{
    g_autoptr(GDir) folder = g_dir_open(model->path, 0, NULL);
    uint64_t bytes = 0;
    off_t size;
    for (const char *name; (name = g_dir_read_name(folder)); bytes += (uint64_t)size)
        g_free(file_of(model, name, &size));
    return bytes;
}

static void a_resume_drops_what_follows_the_resume_point(void **state)
{
    (void)state;
    pz_error err;
    g_auto(trace_model) model;
    model_create(&model, 2);
    g_autoptr(pz_trace) trace = model_open(&model);
    for (uint8_t round = 0, next; round < 6; round++) {
        bool crashes_first = round % 2;
        pz_writer_set_journal(model.writer, save_number, &next);
        next = 0;
        model_add_events(&model, 1500);
        assert_ok(pz_writer_set_resume_point(model.writer, &err));
        uint8_t last_saved = next - 1 - crashes_first;
        add_provisional_spans(&model, 700);
        assert_int_equal(pz_writer_retain(model.writer, 0, INT64_MAX, NULL), PZ_ERR_STATE);
        if (!crashes_first)
            assert_ok(pz_writer_finish(model.writer, &err));
        g_clear_pointer(&model.writer, pz_writer_free);
        assert_ok(pz_trace_refresh(trace, &err));
        assert_int_equal(pz_trace_describe(trace)->state, PZ_TRACE_LOST);
        assert_int_equal(pz_trace_describe(trace)->is_concluded, !crashes_first);
        assert_int_equal(counted(trace), model.spans->len + (crashes_first ? 0 : 700));

        model_resume(&model);
        const GByteArray *journal = pz_writer_journal(model.writer);
        assert_int_equal(journal->data[journal->len - 1], last_saved);
        assert_int_equal(bytes_in_folder(&model), pz_writer_disk_bytes(model.writer));
        if (round >= 3)
            assert_ok(pz_writer_retain(model.writer, 300000, INT64_MIN, &err));
        assert_ok(pz_trace_refresh(trace, &err));
        assert_false(pz_trace_describe(trace)->is_concluded);
        assert_int_equal(counted(trace), model.spans->len);
        assert_int_equal(scanned(&model, trace) < model.spans->len, round >= 3);
    }
    assert_null(*pz_trace_problems(trace));
}

static void assert_slowest_are_kept(const trace_model *model, pz_trace *trace, uint32_t site)
{
    pz_error err;
    pz_scan_filter filter = pz_scan_all(pz_select_all(PZ_KIND_ZONE));
    filter.sites = &site;
    filter.site_count = 1;
    g_autoptr(GPtrArray) slowest = g_ptr_array_new_with_free_func(g_free);
    assert_ok(pz_trace_slowest(trace, &filter, NULL, NULL, PZ_SLOWEST_KEPT, slowest, &err));
    assert_int_equal(slowest->len, PZ_SLOWEST_KEPT);

    unsigned slower = 0;
    const pz_span *last = slowest->pdata[PZ_SLOWEST_KEPT - 1];
    MODEL_FOR_EACH (made, model)
        slower += *made->path && made->span.site == site && !made->is_open && !made->span.flags &&
                  made->span.duration > last->duration;
    assert_true(slower < PZ_SLOWEST_KEPT);
}

static void retention_keeps_totals_and_the_slowest_calls(void **state)
{
    (void)state;
    pz_error err;
    for (uint64_t seed = 1; seed <= 4; seed++) {
        g_auto(trace_model) model;
        model_create(&model, seed);
        g_autoptr(pz_trace) trace = model_open(&model);
        for (int round = 0; round < 12; round++) {
            model_add_events(&model, 1500);
            assert_ok(pz_writer_retain(model.writer, 300000, INT64_MIN, &err));
            assert_in_range(pz_writer_disk_bytes(model.writer), 1, 300000);
            assert_ok(pz_trace_refresh(trace, &err));
            assert_int_equal(counted(trace), model.spans->len);
        }
        assert_true(pz_trace_describe(trace)->detail_from > 0);
        assert_in_range(scanned(&model, trace), 1, model.spans->len - 1);
        for (uint32_t site = 1; site <= MODEL_SITES; site++)
            assert_slowest_are_kept(&model, trace, site);

        pz_coverage coverage;
        g_auto(pz_site_totals) table = {0};
        pz_selection start = {PZ_KIND_ZONE, .from = 0, .to = model.now / 100};
        assert_ok(pz_trace_totals(trace, &start, &table, &coverage, &err));
        assert_true(coverage.widened && coverage.to > start.to);
        assert_null(*pz_trace_problems(trace));
    }
}

static void retention_by_age_spares_newer_detail(void **state)
{
    (void)state;
    pz_error err;
    g_auto(trace_model) model;
    model_create(&model, 5);
    model.options.segment_bytes = 2048;
    model_commit(&model);
    model_resume(&model);
    model_add_events(&model, 2000);
    int64_t age_limit = model.now;
    model_add_events(&model, 1000);
    model_finish(&model);
    model_resume(&model);
    assert_ok(pz_writer_retain(model.writer, UINT64_MAX, age_limit, &err));

    g_autoptr(pz_trace) trace = model_open(&model);
    assert_int_equal(pz_trace_describe(trace)->state, PZ_TRACE_ENDED);
    assert_in_range(pz_trace_describe(trace)->detail_from, 1, age_limit);
    assert_true(scanned(&model, trace) < model.spans->len);
    MODEL_FOR_EACH (made, &model) {
        g_autofree pz_span *found = pz_trace_find_span(trace, made->span.id);
        assert_true(found || pz_span_end(&made->span) < age_limit);
    }
}

typedef struct ambush {
    trace_model *model;
    int steps_left;
} ambush;

static bool retain_at_a_step(void *context, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    pz_error err;
    ambush *lying = context;
    if (lying->steps_left-- == 0)
        assert_ok(pz_writer_retain(lying->model->writer, UINT64_MAX, lying->model->now, &err));
    return true;
}

static pz_status count_range(pz_trace *trace, const pz_selection *range, uint64_t *count,
                             pz_coverage *coverage)
{
    pz_error err;
    g_auto(pz_site_totals) table = {0};
    pz_status status = pz_trace_totals(trace, range, &table, coverage, &err);
    *count = 0;
    for (uint32_t i = 0; i < table.count; i++)
        *count += table.rows[i].count;
    return status;
}

static void create_in_small_pieces(trace_model *model)
{
    model_create(model, 5);
    model->options = (pz_writer_options){.segment_bytes = 512, .chunk_events = 16};
    model_commit(model);
    model_resume(model);
}

static uint64_t made_between(const trace_model *model, int64_t from, int64_t to)
{
    uint64_t count = 0;
    MODEL_FOR_EACH (made, model)
        count += !made->span.flags && pz_span_track(made->span.id) != MODEL_ASYNC_TRACK &&
                 pz_span_end(&made->span) >= from && pz_span_end(&made->span) < to;
    return count;
}

static void a_widened_range_is_exact_or_says_that_it_is_ragged(void **state)
{
    (void)state;
    pz_error err;
    g_auto(trace_model) model;
    create_in_small_pieces(&model);
    model_add_events(&model, 12000);
    assert_ok(pz_writer_retain(model.writer, UINT64_MAX, model.now, &err));
    model_finish(&model);
    g_autoptr(pz_trace) trace = model_open(&model);

    int seen[2] = {0};
    const model_span *made = (const void *)model.spans->data;
    for (guint first = 0; first + 500 < model.spans->len; first += 150) {
        pz_selection range = pz_select_all(PZ_KIND_ZONE);
        range.from = made[first].span.start;
        range.to = MAX(made[first + first % 499].span.start, range.from + 1);
        if (first % 300)
            pz_trace_widen(trace, &range);
        uint64_t count;
        pz_coverage coverage;
        assert_int_equal(count_range(trace, &range, &count, &coverage), PZ_OK);
        assert_false(first % 300 && coverage.widened);
        uint64_t most = made_between(&model, coverage.from, coverage.to);
        assert_in_range(
            count, coverage.is_ragged ? made_between(&model, range.from, range.to) : most, most);
        seen[coverage.is_ragged] += coverage.widened;
    }
    assert_true(seen[false] > 0 && seen[true] > 0);
}

/* Has retention strike at each step of a query in turn. Returns how often that was refused. */
static int overtake_at_each_step(bool whole, bool held)
{
    pz_error err;
    int refused = 0;
    for (int step = 0, unused_steps = -1; unused_steps < 0; step++) {
        g_auto(trace_model) model;
        /* A reader keeps a few segments open, and those outlive their deletion. */
        create_in_small_pieces(&model);
        model_add_events(&model, 1500);
        model_commit(&model);
        const model_span *made = (const void *)model.spans->data;
        pz_selection range = pz_select_all(PZ_KIND_ZONE);
        if (!whole) {
            range.from = made[model.spans->len / 3].span.start;
            range.to = made[model.spans->len / 2].span.start;
        }
        uint64_t expected, count;
        pz_coverage coverage;
        g_autoptr(pz_trace) undisturbed = model_open(&model);
        assert_int_equal(count_range(undisturbed, &range, &expected, &coverage), PZ_OK);
        assert_true(expected > 0);

        g_autoptr(pz_trace) trace = model_open(&model);
        if (held)
            assert_ok(pz_trace_hold(trace, &err));
        ambush lying = {&model, step};
        range.progress = &(pz_progress){retain_at_a_step, &lying};
        pz_status status = count_range(trace, &range, &count, &coverage);
        unused_steps = lying.steps_left;
        if (status == PZ_ERR_BUSY) {
            refused++;
            assert_ok(pz_trace_refresh(trace, &err));
            status = count_range(trace, &range, &count, &coverage);
        }
        assert_int_equal(status, PZ_OK);
        if (coverage.widened ? count < expected : count != expected)
            fail_msg("at step %d: %" PRIu64 " calls, not %" PRIu64, step, count, expected);
    }
    return refused;
}

static void a_query_that_retention_overtakes_never_comes_up_short(void **state)
{
    (void)state;
    for (int whole = 0; whole < 2; whole++) {
        assert_true(overtake_at_each_step(whole, false) > 0);
        assert_int_equal(overtake_at_each_step(whole, true), 0);
    }
}

static void a_damaged_chunk_is_skipped_and_named(void **state)
{
    (void)state;
    g_auto(trace_model) model;
    make_finished(&model, 6);
    off_t size;
    g_autofree char *path = file_of(&model, "00000001.seg", &size);
    flip_byte(path, 40);

    g_autoptr(pz_trace) trace = model_open(&model);
    assert_in_range(model.spans->len - scanned(&model, trace), 1, model.options.chunk_events);
    assert_problem(trace, "00000001.seg: the chunk at byte 16 is damaged");
    assert_int_equal(counted(trace), model.spans->len);
}

static void any_flipped_bit_is_noticed_and_falsifies_nothing(void **state)
{
    (void)state;
    g_auto(trace_model) model;
    model_create(&model, 7);
    model_add_events(&model, 600);
    model_finish(&model);

    g_autoptr(GDir) folder = g_dir_open(model.path, 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        off_t size;
        g_autofree char *path = file_of(&model, name, &size);
        for (int round = 0; round < 6 && strcmp(name, "catalog") != 0; round++) {
            uint64_t offset = 16 + random_below(&model.random, (uint64_t)size - 16);
            flip_byte(path, offset);
            g_autoptr(pz_trace) trace = model_open(&model);
            assert_int_equal(pz_trace_verify(trace, NULL, NULL), PZ_OK);
            assert_problem(trace, name);
            assert_in_range(model.spans->len - scanned(&model, trace), 0,
                            model.options.chunk_events);
            assert_in_range(model.spans->len - counted(trace), 0, model.options.chunk_events);
            flip_byte(path, offset);
        }
    }
}

static void a_cut_file_gives_what_is_before_the_cut(void **state)
{
    (void)state;
    const char *names[] = {"log", "00000001.seg", "00000002.seg"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_auto(trace_model) model;
        make_finished(&model, 8);
        off_t size;
        g_autofree char *path = file_of(&model, names[i], &size);
        assert_int_equal(truncate(path, size / 2), 0);

        g_autoptr(pz_trace) trace = model_open(&model);
        assert_problem(trace, "is truncated");
        guint found = scanned(&model, trace);
        /* Only the first segment is sure to hold events; the log's loss costs none. */
        assert_in_range(found, i == 0 ? model.spans->len : 1, model.spans->len - (i == 1));
    }
}

static void a_missing_file_is_not_taken_for_retention(void **state)
{
    (void)state;
    g_auto(trace_model) model;
    make_finished(&model, 6);
    g_autoptr(GDir) folder = g_dir_open(model.path, 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(model.path, name, NULL);
        if (g_str_has_suffix(name, ".seg"))
            assert_int_equal(unlink(path), 0);
    }
    g_autoptr(pz_trace) trace = model_open(&model);
    assert_true(counted(trace) < model.spans->len);
    assert_problem(trace, "is missing");
}

static void foreign_and_newer_files_are_refused(void **state)
{
    (void)state;
    g_auto(trace_model) model;
    make_finished(&model, 9);
    pz_trace *trace = NULL;
    pz_error err;
    off_t size;
    g_autofree char *path = file_of(&model, "catalog", &size);

    assert_int_equal(pz_trace_open(path, &trace, &err), PZ_ERR_FORMAT);
    assert_int_equal(pz_trace_open(scratch_path("absent"), &trace, &err), PZ_ERR_NOT_FOUND);
    flip_byte(path, 8);
    assert_int_equal(pz_trace_open(model.path, &trace, &err), PZ_ERR_VERSION);
    assert_non_null(strstr(err.message, "version 18"));
    flip_byte(path, 0);
    assert_int_equal(pz_trace_open(model.path, &trace, &err), PZ_ERR_FORMAT);
}

static void a_full_disk_leaves_the_last_commit(void **state)
{
    (void)state;
    g_auto(trace_model) model;
    model_create(&model, 10);
    model_add_events(&model, 500);
    model_commit(&model);
    guint committed = model.spans->len;

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){2000, usual.rlim_max});
    model_add_events(&model, 5000);
    pz_status status = pz_writer_finish(model.writer, NULL);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(status, PZ_ERR_DISK_FULL);

    g_autoptr(pz_trace) trace = model_open(&model);
    assert_int_equal(counted(trace), committed);
    assert_null(*pz_trace_problems(trace));
}

static void zones_past_the_depth_limit_are_counted_as_lost(void **state)
{
    (void)state;
    pz_error err;
    const char *path = scratch_path("deep.pz");
    g_autoptr(pz_writer) writer = NULL;
    assert_ok(pz_writer_create(path, NULL, &writer, &err));
    const pz_site_info *site = pz_writer_define_site(writer, &(pz_site_info){.name = "again"});
    pz_track *track = pz_writer_track(writer, pz_writer_define_track(writer, &(pz_track_info){0}));
    int64_t now = 0;
    while (now < PZ_DEPTH_MAX + 10)
        pz_track_begin(track, site, now++, NULL);
    while (track->depth)
        pz_track_end(track, now++, 0, NULL);
    assert_ok(pz_writer_finish(writer, &err));

    g_autoptr(pz_trace) trace = NULL;
    assert_ok(pz_trace_open(path, &trace, &err));
    assert_int_equal(pz_trace_describe(trace)->lost_events, 10);
    assert_int_equal(counted(trace), PZ_DEPTH_MAX);
    g_autofree pz_span *outermost = pz_trace_find_span(trace, pz_span_id(1, 0));
    assert_int_equal(outermost->duration, now - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_goes_back_to_the_last_commit),
        cmocka_unit_test(a_resume_drops_what_follows_the_resume_point),
        cmocka_unit_test(retention_keeps_totals_and_the_slowest_calls),
        cmocka_unit_test(a_widened_range_is_exact_or_says_that_it_is_ragged),
        cmocka_unit_test(retention_by_age_spares_newer_detail),
        cmocka_unit_test(a_query_that_retention_overtakes_never_comes_up_short),
        cmocka_unit_test(a_damaged_chunk_is_skipped_and_named),
        cmocka_unit_test(any_flipped_bit_is_noticed_and_falsifies_nothing),
        cmocka_unit_test(a_cut_file_gives_what_is_before_the_cut),
        cmocka_unit_test(a_missing_file_is_not_taken_for_retention),
        cmocka_unit_test(foreign_and_newer_files_are_refused),
        cmocka_unit_test(a_full_disk_leaves_the_last_commit),
        cmocka_unit_test(zones_past_the_depth_limit_are_counted_as_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

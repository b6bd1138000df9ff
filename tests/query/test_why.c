/* SPDX-License-Identifier: MIT */
/* `why` on traces with a planted cause of each kind, and on traces with none. */
#include <math.h>
#include <stdio.h>

#include "base/files.h"
#include "query/why/why.h"
#include "store/span.h"
#include "store/write/writer.h"
#include "support/testing.h"

enum {
    CALLS = 2000,
    US = 1000,
    MS = 1000000
};

/* A server whose requests a test writes one at a time. */
typedef struct scene {
    const char *path;
    pz_writer *writer;
    uint32_t threads[2];
    uint64_t seed;
    int64_t now;
    pz_trace *trace;
    pz_result *why;
} scene;

typedef struct request {
    int64_t id, size;
    const char *url;
    int64_t own;       /* time in its own code; 0 for the usual */
    const char *child; /* called inside "store", for `child_time` */
    int64_t child_time;
    int thread;
    const pz_counts *counts;
} request;

static scene begin_scene(uint64_t seed, pz_unit unit)
{
    pz_error err;
    scene s = {.path = scratch_path("why.pz"), .seed = seed};
    assert_ok(pz_writer_create(s.path, &(pz_writer_options){.unit = unit}, &s.writer, &err));
    uint32_t process = pz_writer_define_process(s.writer, &(pz_process_info){.pid = 1});
    for (int i = 0; i < 2; i++)
        s.threads[i] =
            pz_writer_define_track(s.writer, &(pz_track_info){.kind = PZ_KIND_ZONE,
                                                              .process = process,
                                                              .tid = i + 1,
                                                              .name = i ? "second" : "first"});
    return s;
}

static const pz_site_info *site(scene *s, pz_kind kind, const char *name, uint32_t count,
                                const pz_parameter *parameters)
{
    return pz_writer_define_site(s->writer, &(pz_site_info){.kind = kind,
                                                            .name = name,
                                                            .parameter_count = count,
                                                            .parameters = parameters});
}

static int64_t below(scene *s, int64_t bound)
{
    return (int64_t)random_below(&s->seed, (uint64_t)bound);
}

static void add_request(scene *s, request r)
{
    static const pz_parameter parameters[] = {
        {"id", PZ_VALUE_INT}, {"size", PZ_VALUE_INT}, {"url", PZ_VALUE_STRING}};
    char url[32];
    snprintf(url, sizeof url, "/item/%d", (int)below(s, 100000));
    r.url = r.url ? r.url : url;
    pz_value values[] = {{.integer = r.id},
                         {.integer = r.size ? r.size : 16 + below(s, 240)},
                         {.string = {r.url, strlen(r.url)}}};
    pz_track *track = pz_writer_track(s->writer, s->threads[r.thread]);
    pz_track_begin(track, site(s, PZ_KIND_ZONE, "request", 3, parameters), s->now, values);
    pz_track_begin(track, site(s, PZ_KIND_ZONE, "store", 0, NULL), s->now, NULL);
    if (r.child) {
        pz_track_begin(track, site(s, PZ_KIND_ZONE, r.child, 0, NULL), s->now, NULL);
        pz_track_end(track, s->now += r.child_time, 0, NULL);
    }
    pz_track_end(track, s->now += 5 * US, 0, NULL);
    pz_track_end(track, s->now += r.own ? r.own : 10 * US + below(s, 5 * US), 0, r.counts);
    s->now += US;
}

/* A wait is for the other thread. */
static void add_aside(scene *s, int thread, pz_kind kind, const char *name, int64_t start,
                      int64_t end)
{
    static const pz_parameter lock[] = {{"lock", PZ_VALUE_POINTER},
                                        {"holder_thread", PZ_VALUE_TRACK}};
    uint32_t count = kind == PZ_KIND_LOCK_WAIT ? 2 : kind == PZ_KIND_LOCK_HOLD;
    uint32_t id = pz_catalog_thread_track(pz_writer_catalog(s->writer), s->threads[thread], kind);
    if (!id)
        id = pz_writer_define_track(
            s->writer, &(pz_track_info){.kind = kind, .process = 1, .thread = s->threads[thread]});
    pz_track_add(pz_writer_track(s->writer, id), site(s, kind, name, count, lock), start, end, 0, 0,
                 (pz_value[]){{.uint = 0x1000}, {.uint = s->threads[!thread]}}, NULL);
}

static void ask(scene *s, int64_t over)
{
    pz_error err;
    assert_ok(pz_writer_finish(s->writer, &err));
    pz_writer_free(s->writer);
    assert_ok(pz_trace_open(s->path, &s->trace, &err));
    pz_selection all = pz_select_all(PZ_KIND_ZONE);
    s->why = pz_result_new(&pz_why_answer, s->trace);
    assert_ok(pz_why_query(&all, "request", over, s->why, &err));
}

static void end_scene(scene *s)
{
    pz_result_free(s->why);
    pz_trace_close(s->trace);
    pz_remove_tree(s->path);
}

static const pz_cell *member(const scene *s, const char *name)
{
    return pz_result_cell(s->why, 0, name);
}

static size_t count_of(const scene *s, const char *table)
{
    return pz_result_count(member(s, table)->nested);
}

static const pz_cell *cell_of(const scene *s, const char *table, size_t row, const char *column)
{
    assert_true(row < count_of(s, table));
    return pz_result_cell(member(s, table)->nested, row, column);
}

/* The findings as "kind:name kind:name", strongest first. */
static void assert_findings(const scene *s, const char *expected)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < count_of(s, "findings"); i++)
        g_string_append_printf(all, "%s%s:%s", i ? " " : "",
                               cell_of(s, "findings", i, "kind")->text,
                               cell_of(s, "findings", i, "name")->text);
    assert_string_equal(all->str, expected);
}

static void assert_has(const char *text, const char *words)
{
    if (!strstr(text, words))
        fail_msg("'%s' is not in: %s", words, text);
}

static void assert_says(const scene *s, size_t index, const char *words)
{
    assert_has(cell_of(s, "findings", index, "summary")->text, words);
}

static void finds_a_bound_on_a_number(void **state)
{
    (void)state;
    scene s = begin_scene(1, PZ_UNIT_NANOSECONDS);
    uint64_t planted = 0;
    for (int id = 0; id < CALLS; id++) {
        int64_t size = 1 + below(&s, 100);
        planted += size >= 95;
        add_request(&s, (request){id, size, .own = size >= 95 ? MS : 0});
    }
    ask(&s, PZ_WHY_OWN_OUTLIERS);
    assert_int_equal(member(&s, "slow_calls")->integer, planted);
    assert_findings(&s, "argument:size");
    assert_says(&s, 0, "at least 95");
    end_scene(&s);
}

static void finds_a_range_in_the_middle(void **state)
{
    (void)state;
    scene s = begin_scene(2, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < CALLS; id++) {
        int64_t size = 1 + below(&s, 100);
        add_request(&s, (request){id, size, .own = size >= 40 && size <= 44 ? MS : 0});
    }
    ask(&s, PZ_WHY_OWN_OUTLIERS);
    assert_findings(&s, "argument:size");
    assert_says(&s, 0, "from 40 to 44");
    end_scene(&s);
}

static void finds_the_form_of_a_text(void **state)
{
    (void)state;
    scene s = begin_scene(3, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < CALLS; id++) {
        g_autofree char *url = g_strdup_printf("/find?q=%x", (unsigned)below(&s, 1000));
        add_request(&s, below(&s, 50) ? (request){id} : (request){id, .url = url, .own = MS});
    }
    ask(&s, PZ_WHY_OWN_OUTLIERS);
    assert_findings(&s, "argument:url");
    assert_says(&s, 0, "\"/find?\"");
    end_scene(&s);
}

static void finds_one_value_of_a_count_that_wraps(void **state)
{
    (void)state;
    scene s = begin_scene(4, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < CALLS; id++)
        add_request(&s, (request){id, 1 + id % 100, .own = id % 100 == 41 ? MS : 0});
    ask(&s, PZ_WHY_OWN_OUTLIERS);
    assert_findings(&s, "argument:size");
    assert_says(&s, 0, "is 42 in all 20 slow calls");
    end_scene(&s);
}

static void finds_the_innermost_child(void **state)
{
    (void)state;
    scene s = begin_scene(5, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < CALLS; id++)
        add_request(&s,
                    (request){id, .child = "flush", .child_time = below(&s, 100) ? US : 2 * MS});
    ask(&s, PZ_WHY_OWN_OUTLIERS);
    assert_findings(&s, "child:flush");
    assert_says(&s, 0, "(in store) took 2.00 ms");
    end_scene(&s);
}

static void a_named_zone_also_counts_the_calls_that_its_child_explains(void **state)
{
    (void)state;
    scene s = begin_scene(5, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < CALLS; id++)
        add_request(&s, (request){id, .child = id % 400 == 7 ? "store" : "flush",
                                  .child_time = id % 400 == 7   ? 20 * MS
                                                : id % 200 == 9 ? 6 * MS
                                                                : US});
    ask(&s, MS);
    assert_says(&s, 0, "in 5 of 15 slow calls");
    assert_says(&s, 0, "In 10 more it was slow because of a zone inside it.");
    end_scene(&s);
}

static void one_stall_has_a_culprit_and_a_slower_victim(void **state)
{
    (void)state;
    scene s = begin_scene(6, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < CALLS; id++) {
        int64_t start = s.now;
        if (id != 777) {
            add_request(&s, (request){id, .thread = id % 2, .own = id % 300 == 5 ? 90 * US : 0});
            continue;
        }
        add_request(&s,
                    (request){id, 65536, .child = "rehash", .child_time = 20 * MS, .thread = 1});
        add_aside(&s, 1, PZ_KIND_LOCK_HOLD, "cache", start, start + 20 * MS);
        s.now = start + US;
        add_request(&s, (request){++id, .own = 21 * MS});
        add_aside(&s, 0, PZ_KIND_LOCK_WAIT, "cache", start + 7 * US, start + 21 * MS);
    }
    ask(&s, PZ_WHY_OWN_OUTLIERS);
    assert_int_equal(member(&s, "slow_calls")->integer, 2);
    assert_findings(&s, "argument:size child:rehash lock:cache");
    assert_says(&s, 2, "second held it in request (id=777");
    assert_says(&s, 2, "doing rehash");
    assert_int_equal(count_of(&s, "culprits"), 1);
    assert_has(cell_of(&s, "culprits", 0, "text")->text, "id=777 ");
    assert_has(cell_of(&s, "victims", 0, "text")->text, "id=778 ");
    end_scene(&s);
}

static void a_holder_in_another_zone_is_the_culprit(void **state)
{
    (void)state;
    scene s = begin_scene(7, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < CALLS; id++) {
        if (id % 200 == 100) {
            pz_track *other = pz_writer_track(s.writer, s.threads[1]);
            pz_track_begin(other, site(&s, PZ_KIND_ZONE, "compact", 0, NULL), s.now, NULL);
            pz_track_end(other, s.now + 5 * MS, 0, NULL);
            add_aside(&s, 1, PZ_KIND_LOCK_HOLD, "index", s.now, s.now + 5 * MS);
            add_aside(&s, 0, PZ_KIND_LOCK_WAIT, "index", s.now + 6 * US, s.now + 5 * MS);
            add_aside(&s, 0, PZ_KIND_THREAD_STATE, PZ_STATE_BLOCKED, s.now + 7 * US,
                      s.now + 5 * MS);
        }
        add_request(&s, (request){id, .own = id % 200 == 100 ? 5 * MS : 0});
    }
    ask(&s, MS);
    assert_findings(&s, "lock:index");
    assert_says(&s, 0, "held it in compact");
    assert_int_equal(count_of(&s, "victims"), 10);
    assert_int_equal(count_of(&s, "culprits"), 10);
    assert_int_equal(cell_of(&s, "culprits", 0, "thread_id")->integer, s.threads[1]);
    end_scene(&s);
}

static void a_failed_try_keeps_no_call_waiting(void **state)
{
    (void)state;
    scene s = begin_scene(17, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < 200; id++) {
        if (id % 100 == 50)
            add_aside(&s, 0, PZ_KIND_LOCK_WAIT, "index", s.now + 6 * US,
                      s.now + (id == 50 ? 5 * MS : 6 * US));
        add_request(&s, (request){id, 16, "/", .own = id % 100 == 50 ? 5 * MS : 0});
    }
    ask(&s, MS);
    assert_says(&s, 0, "kept 1 of 2 slow calls waiting");
    end_scene(&s);
}

static void sleepers_are_culprits_and_the_pre_empted_are_victims(void **state)
{
    (void)state;
    scene s = begin_scene(8, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < CALLS; id++) {
        bool slow = id % 250 == 9;
        if (slow)
            add_aside(&s, 0, PZ_KIND_THREAD_STATE,
                      id < 1500 ? PZ_STATE_BLOCKED : PZ_STATE_PREEMPTED, s.now + 6 * US,
                      s.now + 3 * MS);
        add_request(&s, (request){id, .own = slow ? 3 * MS : 0});
    }
    ask(&s, MS);
    assert_findings(&s, "off_cpu:blocked off_cpu:preempted");
    assert_int_equal(count_of(&s, "culprits"), 6);
    assert_int_equal(count_of(&s, "victims"), 2);
    end_scene(&s);
}

static void a_mean_above_the_median_is_called_a_mean(void **state)
{
    (void)state;
    scene s = begin_scene(13, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id <= 100; id++) {
        int64_t sleep = id == 100 ? 500 * MS : id % 4 ? 0 : 10 * MS;
        if (sleep)
            add_aside(&s, 0, PZ_KIND_THREAD_STATE, PZ_STATE_BLOCKED, s.now + 6 * US,
                      s.now + 6 * US + sleep);
        add_request(&s, (request){id, 16, "/", .own = sleep + 276 * US});
    }
    ask(&s, 100 * MS);
    assert_non_null(strstr(member(&s, "headline")->text, "A normal call takes 281 µs (median)."));
    assert_findings(&s, "off_cpu:blocked");
    assert_says(&s, 0, "The mean for normal calls is 2.50 ms.");
    end_scene(&s);
}

static void time_off_the_cpu_is_not_called_own_code(void **state)
{
    (void)state;
    scene s = begin_scene(14, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < 100; id++)
        add_request(&s, (request){id});
    add_aside(&s, 0, PZ_KIND_THREAD_STATE, PZ_STATE_BLOCKED, s.now + 6 * US, s.now + 30 * MS);
    add_request(&s, (request){100, .own = 30 * MS});
    add_aside(&s, 0, PZ_KIND_THREAD_STATE, PZ_STATE_PREEMPTED, s.now + 6 * US, s.now + 8 * MS);
    add_request(&s, (request){101, .own = 20 * MS});
    add_request(&s, (request){102, .own = 10 * MS});
    ask(&s, MS);
    const char *const expected[] = {"was blocked for 30.0 ms",
                                    "was pre-empted for 7.99 ms, and ran for 12.0 ms",
                                    "spent 10.0 ms in its own code"};
    assert_int_equal(count_of(&s, "culprits"), G_N_ELEMENTS(expected));
    for (guint i = 0; i < count_of(&s, "culprits"); i++)
        assert_string_equal(cell_of(&s, "culprits", i, "summary")->text, expected[i]);
    end_scene(&s);
}

static void finds_a_counter_but_not_a_clock_or_an_unrelated_one(void **state)
{
    (void)state;
    scene s = begin_scene(9, PZ_UNIT_NANOSECONDS);
    const char *const names[] = {"page-faults", "task-clock", "branches", "cache-misses"};
    for (int i = 0; i < 4; i++)
        pz_writer_define_counter(
            s.writer, &(pz_counter_info){.name = names[i], .problem = i == 3 ? "no PMU" : NULL});
    for (int id = 0; id < CALLS; id++) {
        bool slow = below(&s, 100) == 0;
        pz_counts counts = {
            7, 0, {slow ? 500 : below(&s, 3), slow ? MS : 10 * US, below(&s, 1000)}};
        add_request(&s, (request){id, .own = slow ? MS : 0, .counts = &counts});
    }
    ask(&s, PZ_WHY_OWN_OUTLIERS);
    assert_findings(&s, "counter:page-faults");
    bool is_told = false;
    for (size_t i = 0; i < count_of(&s, "not_measured"); i++)
        is_told |= strcmp(pz_result_row(member(&s, "not_measured")->nested, i)->text,
                          "Counter cache-misses was not measured: no PMU") == 0;
    assert_true(is_told);
    end_scene(&s);
}

static void finds_a_path_in_a_trace_of_instructions(void **state)
{
    (void)state;
    scene s = begin_scene(10, PZ_UNIT_INSTRUCTIONS);
    const pz_site_info *function =
        site(&s, PZ_KIND_ZONE, "request", 1, &(pz_parameter){"path", PZ_VALUE_PATH});
    pz_track *track = pz_writer_track(s.writer, s.threads[0]);
    for (int id = 0; id < 40; id++) {
        pz_track_begin(track, function, s.now, &(pz_value){.uint = id % 20 == 7 ? 2 : 1});
        pz_track_end(track, s.now += id % 20 == 7 ? 35 : 20, 0, NULL);
    }
    ask(&s, PZ_WHY_OWN_OUTLIERS);
    assert_findings(&s, "path:path");
    assert_says(&s, 0, "path 2");
    assert_non_null(strstr(member(&s, "headline")->text, "35 instructions"));
    end_scene(&s);
}

static void a_serial_number_is_no_cause_of_a_slow_spell(void **state)
{
    (void)state;
    for (int spell = 0; spell < CALLS; spell += 950) {
        scene s = begin_scene(11, PZ_UNIT_NANOSECONDS);
        for (int id = 0; id < CALLS; id++) {
            g_autofree char *url = g_strdup_printf("/item/%d", id);
            add_request(&s, (request){id, 1 + id / 50, url,
                                      id >= spell && id < spell + 100 ? MS : 0, .thread = id % 2});
        }
        ask(&s, PZ_WHY_OWN_OUTLIERS);
        assert_int_equal(member(&s, "slow_calls")->integer, 100);
        assert_findings(&s, "");
        assert_int_equal(count_of(&s, "trends"), 0);
        end_scene(&s);
    }
}

static void a_single_cliff_in_a_sweep_is_a_trend(void **state)
{
    (void)state;
    for (int cliff = 200; cliff <= 800; cliff += 300) {
        scene s = begin_scene(18, PZ_UNIT_NANOSECONDS);
        for (int size = 1; size <= 1000; size++)
            add_request(&s, (request){below(&s, 1000), size, .own = size >= cliff ? 90 * US : 0});
        ask(&s, PZ_WHY_OWN_OUTLIERS);
        assert_int_equal(count_of(&s, "trends"), 1);
        g_autofree char *place = g_strdup_printf("once argument size reaches %d:", cliff);
        assert_has(cell_of(&s, "trends", 0, "summary")->text, place);
        end_scene(&s);
    }
}

static void rare_values_are_named_by_the_time_that_they_lose(void **state)
{
    (void)state;
    scene s = begin_scene(19, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < 20000; id++) {
        const char *url = id == 5000 ? "keys" : id == 9000 ? "del" : id % 50 == 1 ? "mget" : "set";
        int64_t own = id == 5000 ? 100 * MS : id == 9000 ? 120 * MS : id % 50 == 1 ? 70 * US : 0;
        add_request(&s, (request){id, .url = url, .own = own});
    }
    ask(&s, 50 * US);
    assert_findings(&s, "argument:url");
    assert_says(&s, 0, "url is \"del\" or \"keys\" in 2 of 402 slow calls");
    end_scene(&s);
}

static void finds_an_argument_that_is_not_a_number(void **state)
{
    (void)state;
    scene s = begin_scene(20, PZ_UNIT_NANOSECONDS);
    const pz_site_info *zone =
        site(&s, PZ_KIND_ZONE, "request", 1, &(pz_parameter){"x", PZ_VALUE_DOUBLE});
    pz_track *track = pz_writer_track(s.writer, s.threads[0]);
    for (int id = 0; id < CALLS; id++) {
        pz_track_begin(track, zone, s.now, &(pz_value){.real = id % 300 == 7 ? NAN : 1.5});
        pz_track_end(track, s.now += id % 300 == 7 ? MS : US, 0, NULL);
    }
    ask(&s, PZ_WHY_OWN_OUTLIERS);
    assert_says(&s, 0, "x is NaN in all 7 slow calls, and in none of");
    end_scene(&s);
}

static void the_worst_culprit_is_listed_behind_many_victims(void **state)
{
    (void)state;
    scene s = begin_scene(21, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < 30000; id++) {
        if (id % 300 == 1)
            add_aside(&s, 0, PZ_KIND_LOCK_WAIT, "index", s.now + 6 * US, s.now + 6 * MS);
        add_request(&s, (request){id, .own = id % 300 == 1 ? 6 * MS
                                             : id == 12345 ? 2 * MS
                                             : id % 3 == 2 ? 100 * US
                                                           : 0});
    }
    ask(&s, 50 * US);
    assert_has(cell_of(&s, "culprits", 0, "text")->text, "id=12345 ");
    end_scene(&s);
}

static void the_parts_of_a_call_add_up(void **state)
{
    (void)state;
    scene s = begin_scene(22, PZ_UNIT_NANOSECONDS);
    for (int id = 0; id < 100; id++)
        add_request(&s, (request){id});
    add_request(&s, (request){100, .own = 100 * MS, .child = "load", .child_time = 120 * MS});
    ask(&s, MS);
    assert_string_equal(cell_of(&s, "culprits", 0, "summary")->text,
                        "spent 120 ms in load and 100 ms in its own code");
    const char *const lists[] = {"parts", "critical_path"};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        const pz_result *rows = cell_of(&s, "culprits", 0, lists[i])->nested;
        int64_t sum = 0;
        for (size_t row = 0; row < pz_result_count(rows); row++)
            sum += pz_result_cell(rows, row, "duration_ns")->integer;
        assert_int_equal(sum, 220 * MS + 5 * US);
    }
    end_scene(&s);
}

static void a_few_time_slices_are_jitter_unless_asked_about(void **state)
{
    (void)state;
    for (int asked = 0; asked < 2; asked++) {
        scene s = begin_scene(23, PZ_UNIT_NANOSECONDS);
        for (int id = 0; id < 10000; id++) {
            if (id % 2000 == 9)
                add_aside(&s, 0, PZ_KIND_THREAD_STATE, PZ_STATE_PREEMPTED, s.now + 6 * US,
                          s.now + 3 * MS);
            add_request(&s, (request){id, .own = id % 2000 == 9 ? 3 * MS : 0});
        }
        ask(&s, asked ? MS : PZ_WHY_OWN_OUTLIERS);
        assert_findings(&s, asked ? "off_cpu:preempted" : "");
        assert_int_equal(count_of(&s, "victims"), 5);
        end_scene(&s);
    }
}

static void an_ordered_sweep_is_a_trend_and_no_finding(void **state)
{
    (void)state;
    /* Work that grows evenly has no outliers, while a cube has many. Sweeps run either way. */
    for (int way = 0; way < 4; way++) {
        scene s = begin_scene(15, PZ_UNIT_NANOSECONDS);
        for (int i = 0; i < 800; i++) {
            int64_t size = way % 2 ? 80 - i / 10 : 1 + i / 10;
            int64_t work = way < 2 ? size * US : size * size * size;
            add_request(&s,
                        (request){below(&s, 1000), size, .own = work + below(&s, work / 5 + 1)});
        }
        ask(&s, PZ_WHY_OWN_OUTLIERS);
        assert_int_equal(member(&s, "slow_calls")->integer > 0, way >= 2);
        assert_findings(&s, "");
        assert_int_equal(count_of(&s, "trends"), 1);
        assert_true(
            g_pattern_match_simple("Calls get steadily slower as argument size rises: * is 1 "
                                   "to 10, and * is 71 to 80. * as time passed *",
                                   cell_of(&s, "trends", 0, "summary")->text));
        end_scene(&s);
    }
}

static void spells_and_scatter_rarely_make_a_trend(void **state)
{
    (void)state;
    enum {
        RUNS = 100
    };
    int trends = 0;
    for (int run = 0; run < RUNS; run++) {
        scene s = begin_scene(500 + (uint64_t)run, PZ_UNIT_NANOSECONDS);
        int calls = (int[]){10, 30, 100, 300}[run % 4];
        for (int64_t id = 0, pace = 20 * US; id < calls; id++) {
            if (below(&s, calls) < 4) /* the machine changes speed a few times a run */
                pace = 20 * US + below(&s, 60 * US);
            add_request(&s, (request){id, .own = pace + below(&s, run % 3 ? pace / 10 : pace)});
        }
        ask(&s, PZ_WHY_OWN_OUTLIERS);
        trends += count_of(&s, "trends") > 0;
        end_scene(&s);
    }
    print_message("%d of %d runs with spells gave a trend\n", trends, RUNS);
    assert_in_range(trends, 0, RUNS / 50);
}

static void a_clock_is_known_by_any_spelling(void **state)
{
    (void)state;
    scene s = begin_scene(16, PZ_UNIT_NANOSECONDS);
    const char *const names[] = {"task-clock:u", "cpu-cycles:u", "instructions:u"};
    for (int i = 0; i < 3; i++)
        pz_writer_define_counter(s.writer, &(pz_counter_info){.name = names[i]});
    for (int id = 0; id < 500; id++) {
        int64_t own = id % 50 == 7 ? MS : 10 * US;
        add_request(&s,
                    (request){id, 16, "/", own, .counts = &(pz_counts){7, 0, {own, 3 * own, own}}});
    }
    ask(&s, PZ_WHY_OWN_OUTLIERS);
    assert_findings(&s, "counter:instructions:u");
    end_scene(&s);
}

static void noise_rarely_gives_an_argument_finding(void **state)
{
    (void)state;
    enum {
        RUNS = 200
    };
    int false_findings = 0;
    for (int run = 0; run < RUNS; run++) {
        scene s = begin_scene(100 + (uint64_t)run, PZ_UNIT_NANOSECONDS);
        int64_t one_in = (int64_t[]){500, 100, 20, 5}[run % 4];
        for (int id = 0; id < 500; id++) {
            /* Sizes that are few, many and long-tailed. */
            int64_t size = run % 3 == 0   ? 1 + below(&s, 8)
                           : run % 3 == 1 ? 0
                                          : 1000000 / (1 + below(&s, 100000));
            bool slow = id == run || below(&s, one_in) == 0;
            add_request(&s, (request){id, size, .own = slow ? 100 * US + below(&s, MS) : 0});
        }
        ask(&s, PZ_WHY_OWN_OUTLIERS);
        assert_true(member(&s, "slow_calls")->integer > 0);
        false_findings += count_of(&s, "findings") + count_of(&s, "trends") > 0;
        end_scene(&s);
    }
    print_message("%d of %d noise runs gave a finding\n", false_findings, RUNS);
    assert_in_range(false_findings, 0, RUNS / 20);
}

static void a_large_trace_is_sampled_but_counted_exactly(void **state)
{
    (void)state;
    scene s = begin_scene(12, PZ_UNIT_NANOSECONDS);
    const pz_site_info *filler = site(&s, PZ_KIND_ZONE, "filler", 0, NULL);
    pz_track *other = pz_writer_track(s.writer, s.threads[1]);
    uint64_t planted = 0;
    for (int id = 0; id < 50000; id++) {
        int64_t own = below(&s, 20) ? 0 : MS - 5 * US + below(&s, 10 * US);
        planted += own + 5 * US > MS + 4321;
        add_request(&s, (request){id, own ? 4096 : 0, .own = own});
        for (int i = 0; i < 90; i++) {
            pz_track_begin(other, filler, s.now, NULL);
            pz_track_end(other, s.now, 0, NULL);
        }
    }
    ask(&s, MS + 4321);
    assert_int_equal(member(&s, "slow_calls")->integer, planted);
    assert_true((uint64_t)member(&s, "examined_calls")->integer < planted);
    assert_findings(&s, "argument:size");
    end_scene(&s);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_a_bound_on_a_number),
        cmocka_unit_test(finds_a_range_in_the_middle),
        cmocka_unit_test(finds_the_form_of_a_text),
        cmocka_unit_test(finds_one_value_of_a_count_that_wraps),
        cmocka_unit_test(finds_the_innermost_child),
        cmocka_unit_test(a_named_zone_also_counts_the_calls_that_its_child_explains),
        cmocka_unit_test(one_stall_has_a_culprit_and_a_slower_victim),
        cmocka_unit_test(a_holder_in_another_zone_is_the_culprit),
        cmocka_unit_test(a_failed_try_keeps_no_call_waiting),
        cmocka_unit_test(sleepers_are_culprits_and_the_pre_empted_are_victims),
        cmocka_unit_test(a_mean_above_the_median_is_called_a_mean),
        cmocka_unit_test(time_off_the_cpu_is_not_called_own_code),
        cmocka_unit_test(finds_a_counter_but_not_a_clock_or_an_unrelated_one),
        cmocka_unit_test(finds_a_path_in_a_trace_of_instructions),
        cmocka_unit_test(a_serial_number_is_no_cause_of_a_slow_spell),
        cmocka_unit_test(a_single_cliff_in_a_sweep_is_a_trend),
        cmocka_unit_test(rare_values_are_named_by_the_time_that_they_lose),
        cmocka_unit_test(finds_an_argument_that_is_not_a_number),
        cmocka_unit_test(the_worst_culprit_is_listed_behind_many_victims),
        cmocka_unit_test(the_parts_of_a_call_add_up),
        cmocka_unit_test(a_few_time_slices_are_jitter_unless_asked_about),
        cmocka_unit_test(an_ordered_sweep_is_a_trend_and_no_finding),
        cmocka_unit_test(spells_and_scatter_rarely_make_a_trend),
        cmocka_unit_test(a_clock_is_known_by_any_spelling),
        cmocka_unit_test(noise_rarely_gives_an_argument_finding),
        cmocka_unit_test(a_large_trace_is_sampled_but_counted_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

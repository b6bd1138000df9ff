/* SPDX-License-Identifier: MIT */
/* The root causes that `why` names, on traces whose every sample and wait a test has written. */
#include "base/files.h"
#include "query/calls/frames.h"
#include "query/why/why.h"
#include "store/write/writer.h"
#include "support/testing.h"
#include "wire/sample_modes.h"

enum {
    US = 1000,
    MS = 1000000,
    PERIOD = 5 * MS,
    CALLS = 400
};

enum {
    CALLER,
    WORKER,
    OTHER,
    THREAD_COUNT
};

typedef struct scene {
    const char *path;
    pz_writer *writer;
    uint32_t threads[THREAD_COUNT];
    int64_t now, next_sample[THREAD_COUNT];
    pz_trace *trace;
    pz_result *why;
} scene;

static scene begin_scene(void)
{
    static const char *const names[] = {"caller", "worker", "other"};
    pz_error err;
    scene s = {.path = scratch_path("roots.pz")};
    assert_ok(pz_writer_create(s.path, &(pz_writer_options){0}, &s.writer, &err));
    uint32_t process = pz_writer_define_process(s.writer, &(pz_process_info){.pid = 1});
    for (int i = 0; i < THREAD_COUNT; i++)
        s.threads[i] = pz_writer_define_track(s.writer, &(pz_track_info){.kind = PZ_KIND_ZONE,
                                                                         .process = process,
                                                                         .tid = i + 1,
                                                                         .name = names[i]});
    return s;
}

/* From "memcpy@ copy main", innermost first. An @ marks a function of the C library. */
static uint32_t stack_of(scene *s, const char *names)
{
    g_auto(GStrv) functions = g_strsplit(names, " ", -1);
    pz_stack_frame frames[8];
    uint32_t count = 0;
    for (char *name; (name = functions[count]); count++) {
        bool is_own = !strchr(name, '@');
        name[strcspn(name, "@")] = '\0';
        frames[count] = (pz_stack_frame){g_str_hash(name), is_own ? "/srv/app" : "/lib/libc.so.6",
                                         name, is_own ? "src/app.c" : "", is_own ? 7 : 0};
    }
    return pz_writer_define_stack(s->writer, &(pz_stack_info){0, count, frames});
}

static void add_span(scene *s, int thread, pz_site_info site, int64_t start, int64_t end,
                     const pz_value *values)
{
    uint32_t id =
        pz_catalog_thread_track(pz_writer_catalog(s->writer), s->threads[thread], site.kind);
    if (!id)
        id = pz_writer_define_track(
            s->writer,
            &(pz_track_info){.kind = site.kind, .process = 1, .thread = s->threads[thread]});
    pz_track_add(pz_writer_track(s->writer, id), pz_writer_define_site(s->writer, &site), start,
                 end, 0, 0, values, NULL);
}

/* These two begin now, and give their end. */
static int64_t run(scene *s, int thread, const char *stack, int64_t time)
{
    static const pz_parameter columns[] = {{"weight_ns", PZ_VALUE_UINT}, {"stack", PZ_VALUE_STACK}};
    pz_site_info sample = {.kind = PZ_KIND_SAMPLE,
                           .name = pz_sample_mode_name(PZ_SAMPLE_USER),
                           .parameter_count = 2,
                           .parameters = columns};
    add_span(s, thread, (pz_site_info){.kind = PZ_KIND_THREAD_STATE, .name = PZ_STATE_RUNNING},
             s->now, s->now + time, NULL);
    int64_t *next = &s->next_sample[thread];
    for (; *next < time; *next += PERIOD + 7 * US)
        add_span(s, thread, sample, s->now + *next, s->now + *next,
                 (pz_value[]){{.uint = PERIOD}, {.uint = stack_of(s, stack)}});
    *next -= time;
    return s->now + time;
}

typedef struct wait {
    const char *kind, *call, *object, *stack;
    int waker; /* 0, which is the caller, for none */
} wait;

static int64_t wait_on(scene *s, int thread, wait w, int64_t time)
{
    static const pz_parameter columns[] = {{"object", PZ_VALUE_STRING},
                                           {"stack", PZ_VALUE_STACK},
                                           {"waker_thread", PZ_VALUE_TRACK},
                                           {"kind", PZ_VALUE_STRING}};
    const char *state = strcmp(w.kind, "cpu") == 0 ? PZ_STATE_PREEMPTED : PZ_STATE_BLOCKED;
    add_span(s, thread, (pz_site_info){.kind = PZ_KIND_THREAD_STATE, .name = state}, s->now,
             s->now + time, NULL);
    if (w.call)
        add_span(
            s, thread,
            (pz_site_info){
                .kind = PZ_KIND_WAIT, .name = w.call, .parameter_count = 4, .parameters = columns},
            s->now, s->now + time,
            (pz_value[]){{.string = {w.object, strlen(w.object)}},
                         {.uint = stack_of(s, w.stack)},
                         {.uint = w.waker ? s->threads[w.waker] : 0},
                         {.string = {w.kind, strlen(w.kind)}}});
    return s->now + time;
}

/* Every call hashes for a while. One in `period` also stalls, and is told which stall it is. */
static scene explain(int period, void (*stall)(scene *s, int which))
{
    scene s = begin_scene();
    pz_track *track = pz_writer_track(s.writer, s.threads[CALLER]);
    for (int id = 0; id < CALLS; id++) {
        pz_track_begin(track,
                       pz_writer_define_site(
                           s.writer, &(pz_site_info){.kind = PZ_KIND_ZONE, .name = "request"}),
                       s.now, NULL);
        s.now = run(&s, CALLER, "hash parse serve main", 300 * US);
        if (id % period == period / 2)
            stall(&s, id / period);
        pz_track_end(track, s.now, 0, NULL);
    }
    pz_error err;
    assert_ok(pz_writer_finish(s.writer, &err));
    pz_writer_free(s.writer);
    assert_ok(pz_trace_open(s.path, &s.trace, &err));
    pz_selection all = pz_select_all(PZ_KIND_ZONE);
    s.why = pz_result_new(&pz_why_answer, s.trace);
    assert_ok(pz_why_query(&all, NULL, PZ_WHY_OWN_OUTLIERS, s.why, &err));
    return s;
}

/* `findings` is "kind:name kind:name", and `first` a pattern for the first one's summary. */
static void check_every(int period, void (*stall)(scene *s, int which), const char *findings,
                        const char *first)
{
    scene s = explain(period, stall);
    const pz_result *rows = pz_result_cell(s.why, 0, "findings")->nested;
    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < pz_result_count(rows); i++)
        g_string_append_printf(all, "%s%s:%s", i ? " " : "", pz_result_cell(rows, i, "kind")->text,
                               pz_result_cell(rows, i, "name")->text);
    assert_string_equal(all->str, findings);
    if (first && !g_pattern_match_simple(first, pz_result_cell(rows, 0, "summary")->text))
        fail_msg("'%s' does not match: %s", first, pz_result_cell(rows, 0, "summary")->text);
    pz_result_free(s.why);
    pz_trace_close(s.trace);
    pz_remove_tree(s.path);
}

static void check(void (*stall)(scene *s, int which), const char *findings, const char *first)
{
    check_every(100, stall, findings, first);
}

static void rebuild(scene *s, G_GNUC_UNUSED int which)
{
    s->now = run(s, CALLER, "hash rebuild serve main", 30 * MS);
}

static void copy(scene *s, G_GNUC_UNUSED int which)
{
    s->now = run(s, CALLER, "merge@ malloc@ copy serve main", 30 * MS);
}

static void parse_more(scene *s, G_GNUC_UNUSED int which)
{
    s->now = run(s, CALLER, "hash parse serve main", 30 * MS);
}

static void names_the_function_that_sets_slow_calls_apart(G_GNUC_UNUSED void **state)
{
    check(rebuild, "function:rebuild",
          "In all 4 slow calls, *ms of 30.3 ms on average was spent running rebuild (app.c:7): *"
          "Stack: main > serve > rebuild > hash.");
    check(copy, "function:copy", "* 100% was in merge under malloc.*");
    check(parse_more, "function:hash", "*Normal calls spend a mean of about 300 µs there.*");
}

static void either_of_two(scene *s, int which)
{
    s->now = run(s, CALLER, which ? "spin keys serve main" : "spin del serve main", 30 * MS);
}

static void both_of_two(scene *s, G_GNUC_UNUSED int which)
{
    s->now = run(s, CALLER, "load serve main", 120 * MS);
    s->now = run(s, CALLER, "store serve main", 100 * MS);
}

static void two_phases(scene *s, int which)
{
    s->now =
        run(s, CALLER, which ? "sweep collect serve main" : "mark collect serve main", 30 * MS);
}

static void many_small(scene *s, G_GNUC_UNUSED int which)
{
    static const char *const stacks[] = {"a reload serve main", "b reload serve main",
                                         "c reload serve main", "d reload serve main"};
    for (size_t i = 0; i < G_N_ELEMENTS(stacks); i++)
        s->now = run(s, CALLER, stacks[i], 20 * MS);
}

static void neither_merges_causes_nor_scatters_one(G_GNUC_UNUSED void **state)
{
    check(either_of_two, "function:keys function:del", "In 3 of 4 slow calls*");
    check(both_of_two, "function:load function:store", NULL);
    check(two_phases, "function:sweep function:mark", "*part of collect, which took *");
    check(many_small, "function:reload", NULL);
}

static const wait syncing = {"file", "fsync", "/db/log", "fsync@ commit serve main"};

static void sync_once(scene *s, G_GNUC_UNUSED int which)
{
    s->now = wait_on(s, CALLER, syncing, 30 * MS);
}

static void sync_often(scene *s, G_GNUC_UNUSED int which)
{
    for (int i = 0; i < 100; i++) {
        s->now = wait_on(s, CALLER, i == 50 ? syncing : (wait){"file"}, 300 * US);
        s->now = run(s, CALLER, "commit serve main", US);
    }
}

static void rebuild_briefly(scene *s, G_GNUC_UNUSED int which)
{
    s->now = run(s, CALLER, "hash rebuild serve main", 1500 * US);
}

static void sync_briefly(scene *s, int which)
{
    s->now = wait_on(s, CALLER, which % 10 ? (wait){"file"} : syncing, MS);
}

static void names_what_was_waited_on(G_GNUC_UNUSED void **state)
{
    check(sync_once, "wait:/db/log off_cpu:blocked",
          "*30.0 ms of 30.3 ms * on /db/log in fsync, called by commit (app.c:7)*");
    check(sync_often, "wait:/db/log off_cpu:blocked", "*30.0 ms of *about 100 times a call*");
}

static void each_call_is_too_short_to_be_seen(G_GNUC_UNUSED void **state)
{
    check_every(4, rebuild_briefly, "function:rebuild", "*an estimated 15? ms was spent running*");
    check_every(4, sync_briefly, "wait:/db/log off_cpu:blocked",
                "*an estimated 100 ms was spent waiting*");
}

static const wait result = {"condition", "pthread_cond_wait", "", "get serve main", WORKER};

static void wait_for_worker(scene *s, G_GNUC_UNUSED int which)
{
    run(s, OTHER, "mine other_main", 30 * MS);
    run(s, WORKER, "hash compress work", 30 * MS);
    s->now = wait_on(s, CALLER, result, 30 * MS);
}

static void wait_through_worker(scene *s, G_GNUC_UNUSED int which)
{
    wait_on(s, OTHER, (wait){"file", "fsync", "/db/log", "fsync@ flush other_main"}, 30 * MS);
    wait_on(s, WORKER, (wait){"pipe", "read", "", "read@ ask work", OTHER}, 30 * MS);
    s->now = wait_on(s, CALLER, result, 30 * MS);
}

static void follows_wakers_and_blames_no_bystander(G_GNUC_UNUSED void **state)
{
    check(wait_for_worker, "chain:compress off_cpu:blocked",
          "*waiting on a condition in pthread_cond_wait, called by get (app.c:7), for thread "
          "worker, which was running compress (app.c:7)*");
    check(wait_through_worker, "chain:/db/log off_cpu:blocked",
          "*for thread worker, which waited for thread other, which was waiting on /db/log*");
}

static void lose_cpu(scene *s, int64_t time)
{
    run(s, OTHER, "encode other_main", time);
    s->now = wait_on(s, CALLER, (wait){"cpu", "preempted", "", "serve main", OTHER}, time);
}

static void lose_cpu_for_long(scene *s, G_GNUC_UNUSED int which)
{
    lose_cpu(s, 30 * MS);
}

static void lose_a_time_slice(scene *s, G_GNUC_UNUSED int which)
{
    lose_cpu(s, 3 * MS);
}

static void rebuild_in_a_crowd(scene *s, int which)
{
    rebuild(s, which);
    lose_cpu(s, 60 * MS);
}

static void run_briefly_in_a_crowd(scene *s, int which)
{
    if (which != 1)
        return;
    s->next_sample[CALLER] = MS;
    s->now = run(s, CALLER, "hash rebuild serve main", 9500 * US);
    lose_cpu(s, 17 * MS);
}

static void blames_who_had_the_cpu_only_if_that_is_the_stall(G_GNUC_UNUSED void **state)
{
    check(lose_cpu_for_long, "chain:encode off_cpu:preempted", "*pre-empted by thread other*");
    check(lose_a_time_slice, "", NULL);
    check(run_briefly_in_a_crowd, "function:rebuild off_cpu:preempted", "*rests on *sample*");
    check(rebuild_in_a_crowd, "function:rebuild off_cpu:preempted", NULL);
}

static void long_names_lose_their_parameters(G_GNUC_UNUSED void **state)
{
    static const char *const names[][2] = {
        {"db::Index::add(std::vector<int, std::allocator<int> > const&) const", "db::Index::add"},
        {"std::map<int, void (*)(int)>::operator[](int&&)", "std::map::operator[]"},
        {"(anonymous namespace)::Job::operator()(int)", "Job::operator()"},
        {"operator<<(Out&, int)", "operator<<"},
        {"<alloc::string::String as core::fmt::Write>::write_str",
         "alloc::string::String::write_str"},
        {"main.(*Server).handle", "main.(*Server).handle"}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *name = pz_function_short_name(names[i][0]);
        assert_string_equal(name, names[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_the_function_that_sets_slow_calls_apart),
        cmocka_unit_test(neither_merges_causes_nor_scatters_one),
        cmocka_unit_test(names_what_was_waited_on),
        cmocka_unit_test(each_call_is_too_short_to_be_seen),
        cmocka_unit_test(long_names_lose_their_parameters),
        cmocka_unit_test(follows_wakers_and_blames_no_bystander),
        cmocka_unit_test(blames_who_had_the_cpu_only_if_that_is_the_stall),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

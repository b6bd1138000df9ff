/* SPDX-License-Identifier: MIT */
/* Every query of the store agrees with a naive pass over a plain list, live and finished. */
#include <math.h>

#include "store/read/recursion.h"
#include "support/trace_model.h"

enum {
    SEEDS = 16
};

static int64_t random_time(trace_model *model)
{
    const model_span *near =
        &g_array_index(model->spans, model_span, random_below(&model->random, model->spans->len));
    return near->span.start + (int64_t)random_below(&model->random, 3) - 1;
}

static pz_selection random_selection(trace_model *model)
{
    static const uint32_t two_threads[] = {1, 3};
    pz_selection selection =
        pz_select_all(random_below(&model->random, 4) ? PZ_KIND_ZONE : PZ_KIND_ASYNC);
    if (random_below(&model->random, 4)) {
        int64_t a = random_time(model), b = random_time(model);
        selection.from = MIN(a, b);
        selection.to = MAX(a, b) + 1;
    }
    if (selection.kind == PZ_KIND_ZONE && random_below(&model->random, 3) == 0) {
        selection.tracks = two_threads;
        selection.track_count = 2;
    }
    return selection;
}

static bool on_selected_track(const pz_selection *selection, const pz_span *span)
{
    uint32_t track = pz_span_track(span->id);
    return selection->tracks ? track == 1 || track == 3
                             : (track == MODEL_ASYNC_TRACK) == (selection->kind == PZ_KIND_ASYNC);
}

static bool is_selected(const pz_selection *selection, const pz_span *span)
{
    return on_selected_track(selection, span) && pz_span_end(span) >= selection->from &&
           pz_span_end(span) < selection->to;
}

static int ascending(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void check_quantiles(const pz_totals *totals, GArray *durations)
{
    g_array_sort(durations, ascending);
    assert_int_equal(totals->min, g_array_index(durations, int64_t, 0));
    assert_int_equal(totals->max, g_array_index(durations, int64_t, durations->len - 1));
    for (guint percent = 1; percent < 100; percent += 7) {
        int64_t exact =
            g_array_index(durations, int64_t, (durations->len * percent + 99) / 100 - 1);
        assert_true(llabs(pz_totals_quantile(totals, percent / 100.0) - exact) <= exact / 100);
    }
}

/* Sites 1 and 2 are one zone, as if they had one name. */
static uint32_t family_of(uint32_t site)
{
    return MAX(site, 2);
}

static void add_if_nested(const trace_model *model, const pz_selection *selection,
                          const model_span *inner, pz_totals *naive, pz_counter_totals *counter)
{
    bool is_nested = false, is_count_nested = false;
    for (const model_span *outer = inner; outer->span.parent;) {
        outer = model_find(model, outer->span.parent);
        pz_span span = model_view(model, outer);
        if (family_of(span.site) == family_of(inner->span.site) && !span.flags &&
            is_selected(selection, &span)) {
            is_nested = true;
            is_count_nested |= outer->has_count && inner->has_count;
        }
    }
    naive->nested += is_nested ? (uint64_t)inner->span.duration : 0;
    counter->nested += is_count_nested ? inner->count : 0;
}

static void find_recursion(pz_trace *trace, const pz_selection *selection,
                           const pz_coverage *coverage, pz_site_totals *table)
{
    pz_error err;
    uint32_t families[MODEL_SITES];
    for (uint32_t site = 1; site <= MODEL_SITES; site++)
        pz_site_totals_row(table, site);
    assert_int_equal(table->count, MODEL_SITES);
    for (uint32_t i = 0; i < MODEL_SITES; i++)
        families[i] = family_of(table->rows[i].site);
    assert_ok(pz_trace_find_recursion(trace, selection, coverage, families, table, &err));
}

static void check_totals(trace_model *model, pz_trace *trace)
{
    pz_error err;
    pz_selection selection = random_selection(model);
    g_auto(pz_site_totals) table = {0};
    pz_coverage coverage;
    assert_ok(pz_trace_totals(trace, &selection, &table, &coverage, &err));
    /* Counters are found from events alone, and time without them from call paths too. */
    bool has_counters = random_below(&model->random, 2);
    for (uint32_t i = 0; i < table.count && !has_counters; i++)
        table.rows[i].counter_count = 0;
    find_recursion(trace, &selection, &coverage, &table);

    for (uint32_t site = 1; site <= MODEL_SITES; site++) {
        g_autoptr(GArray) durations = g_array_new(FALSE, FALSE, sizeof(int64_t));
        pz_totals naive = {0};
        pz_counter_totals counter = {0};
        MODEL_FOR_EACH (made, model) {
            pz_span span = model_view(model, made);
            if (span.site != site || !is_selected(&selection, &span))
                continue;
            naive.incomplete += span.flags != 0;
            if (span.flags)
                continue;
            g_array_append_val(durations, span.duration);
            naive.total += (uint64_t)span.duration;
            naive.self += (uint64_t)span.self;
            add_if_nested(model, &selection, made, &naive, &counter);
            counter.calls += made->has_count;
            counter.total += made->has_count ? made->count : 0;
            if (made->has_count && made->children_counted) {
                counter.self_calls++;
                counter.self += made->count - made->children_count;
            }
        }
        pz_totals *row = pz_site_totals_row(&table, site);
        assert_int_equal(row->count, durations->len);
        assert_int_equal(row->incomplete, naive.incomplete);
        assert_int_equal(row->total, naive.total);
        assert_int_equal(row->self, naive.self);
        pz_totals_reserve_counters(row, 1);
        assert_int_equal(row->nested, naive.nested);
        assert_false(row->is_nested_estimated);
        if (has_counters)
            assert_memory_equal(&row->counters[0], &counter,
                                offsetof(pz_counter_totals, is_nested_unknown));
        if (durations->len)
            check_quantiles(row, durations);
    }
}

static void check_paths(trace_model *model, pz_trace *trace)
{
    pz_error err;
    pz_selection selection = random_selection(model);
    g_auto(pz_call_paths) table = {0};
    assert_ok(pz_trace_call_paths(trace, &selection, &table, NULL, &err));

    /* Taking every call away again must leave nothing. */
    MODEL_FOR_EACH (made, model) {
        if (made->is_open || made->span.flags || !*made->path ||
            !is_selected(&selection, &made->span))
            continue;
        uint32_t path = 0;
        for (const char *site = made->path; *site; site++)
            path = pz_call_paths_child(&table, path, (uint32_t)(*site - '0'));
        table.paths[path].count--;
        table.paths[path].total -= (uint64_t)made->span.duration;
        table.paths[path].self -= (uint64_t)made->span.self;
    }
    for (uint32_t i = 0; i < table.count; i++)
        assert_int_equal(table.paths[i].count | table.paths[i].total | table.paths[i].self, 0);
}

static pz_scan_filter random_filter(trace_model *model)
{
    static const uint32_t some_sites[] = {2, 5};
    pz_scan_filter filter = pz_scan_all(random_selection(model));
    uint64_t choices = random_next(&model->random);
    if (choices & 1) {
        filter.sites = some_sites;
        filter.site_count = 2;
    }
    filter.complete_only = choices & 2;
    filter.min_duration = choices & 4 ? 1 << random_below(&model->random, 24) : 0;
    filter.max_duration = (choices & 24) == 0 ? 1 << random_below(&model->random, 30) : INT64_MAX;
    filter.start_from = (choices & 96) == 0 ? random_time(model) : INT64_MIN;
    filter.start_to = choices & 128 ? random_time(model) : INT64_MAX;
    filter.min_id = (choices & 768) == 0 ? pz_span_id(1, random_below(&model->random, 300)) : 0;
    filter.max_id =
        (choices & 3072) == 0 ? pz_span_id(3, random_below(&model->random, 300)) : INT64_MAX;
    return filter;
}

static GArray *durations_passing(const trace_model *model, const pz_scan_filter *filter)
{
    GArray *durations = g_array_new(FALSE, FALSE, sizeof(int64_t));
    MODEL_FOR_EACH (made, model) {
        pz_span span = model_view(model, made);
        if (is_selected(&filter->selection, &span) &&
            (!filter->sites || span.site == 2 || span.site == 5) &&
            !(filter->complete_only && span.flags) && span.duration >= filter->min_duration &&
            span.duration <= filter->max_duration && span.start >= filter->start_from &&
            span.start < filter->start_to && span.id >= filter->min_id && span.id <= filter->max_id)
            g_array_append_val(durations, span.duration);
    }
    g_array_sort(durations, ascending);
    return durations;
}

static void check_scan(trace_model *model, pz_trace *trace)
{
    pz_scan_filter filter = random_filter(model);
    g_autoptr(GArray) expected = durations_passing(model, &filter);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);

    for (const pz_span *span; (span = pz_scan_next(scan));) {
        model_assert_span(model, trace, span);
        g_array_append_val(found, span->duration);
    }
    g_array_sort(found, ascending);
    assert_int_equal(found->len, expected->len);
    assert_memory_equal(found->data, expected->data, found->len * sizeof(int64_t));
}

static void check_slowest(trace_model *model, pz_trace *trace)
{
    pz_error err;
    pz_scan_filter filter = random_filter(model);
    filter.complete_only = true;
    g_autoptr(GArray) expected = durations_passing(model, &filter);
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);

    assert_ok(pz_trace_slowest(trace, &filter, NULL, NULL, 10, found, &err));
    assert_int_equal(found->len, MIN(expected->len, 10));
    for (guint i = 0; i < found->len; i++) {
        model_assert_span(model, trace, found->pdata[i]);
        assert_int_equal(((pz_span *)found->pdata[i])->duration,
                         g_array_index(expected, int64_t, expected->len - 1 - i));
    }
}

static void check_find(trace_model *model, pz_trace *trace)
{
    guint at = (guint)random_below(&model->random, model->spans->len);
    g_autofree pz_span *span =
        pz_trace_find_span(trace, g_array_index(model->spans, model_span, at).span.id);
    assert_non_null(span);
    model_assert_span(model, trace, span);
    assert_null(pz_trace_find_span(trace, pz_span_id(1, model->spans->len)));
}

static void check_boxes(trace_model *model, pz_trace *trace)
{
    pz_error err;
    pz_selection selection = random_selection(model);
    g_autoptr(GArray) boxes = g_array_new(FALSE, FALSE, sizeof(pz_box));
    assert_ok(pz_trace_boxes(trace, &selection, 100, boxes, &err));

    uint64_t boxed = 0, in_view = 0;
    for (guint i = 0; i < boxes->len; i++) {
        const pz_box *box = &g_array_index(boxes, pz_box, i);
        pz_span longest = model_view(model, model_find(model, box->id));
        assert_int_equal(box->longest_start, longest.start);
        assert_int_equal(box->longest_duration, longest.duration);
        assert_int_equal(box->site, longest.site);
        assert_int_equal(box->depth, longest.depth);
        assert_true(box->end >= selection.from && box->start < selection.to);
        boxed += box->count;
    }
    MODEL_FOR_EACH (made, model) {
        pz_span span = model_view(model, made);
        if (!on_selected_track(&selection, &span) || pz_span_end(&span) < selection.from ||
            span.start >= selection.to)
            continue;
        bool is_covered = false;
        for (guint i = 0; i < boxes->len && !is_covered; i++) {
            const pz_box *box = &g_array_index(boxes, pz_box, i);
            is_covered = pz_span_track(box->id) == pz_span_track(span.id) &&
                         box->depth == span.depth && box->start <= span.start &&
                         box->end >= pz_span_end(&span) && box->longest_duration >= span.duration;
        }
        assert_true(is_covered);
        in_view++;
    }
    /* A box at the edge may reach out of the view. */
    assert_true(selection.from == INT64_MIN ? boxed == in_view : boxed >= in_view);
}

static void check_event_order(trace_model *model, pz_trace *trace)
{
    uint32_t track = 1 + (uint32_t)random_below(&model->random, MODEL_THREADS), depth = 0;
    pz_scan_filter filter = pz_scan_all(pz_select_all(PZ_KIND_ZONE));
    filter.selection.tracks = &track;
    filter.selection.track_count = 1;
    filter.beginnings = true;
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);

    int64_t time = 0, next_id = pz_span_id(track, 0);
    for (const pz_span *span; (span = pz_scan_next(scan)); time = pz_span_end(span)) {
        assert_true(pz_span_end(span) >= time);
        assert_int_equal(span->depth, span->flags & PZ_SPAN_BEGINNING ? depth++ : --depth);
        if (span->flags & PZ_SPAN_BEGINNING)
            assert_int_equal(span->id, next_id++);
    }
    assert_int_equal(depth, 0);
    assert_int_equal(next_id - pz_span_id(track, 0),
                     pz_trace_track_extent(trace, track).span_count);
}

static void check_all(trace_model *model, pz_trace *trace)
{
    pz_error err;
    assert_ok(pz_trace_refresh(trace, &err));
    assert_int_equal(pz_trace_describe(trace)->end, model->now);
    for (int round = 0; round < 3; round++) {
        check_totals(model, trace);
        check_paths(model, trace);
        check_scan(model, trace);
        check_slowest(model, trace);
        check_find(model, trace);
    }
    check_boxes(model, trace);
    check_event_order(model, trace);
    assert_null(*pz_trace_problems(trace));
}

static void queries_agree_with_the_model(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        g_auto(trace_model) model;
        model_create(&model, seed);
        g_autoptr(pz_trace) trace = model_open(&model);
        pz_trace_set_cache(trace, seed % 2 ? 1 << 24 : 1 << 12);

        for (int round = 0; round < 5; round++) {
            for (int commit = 0; commit < 6; commit++) {
                model_add_events(&model, 1 + (unsigned)random_below(&model.random, 250));
                model_commit(&model);
            }
            check_all(&model, trace);
            assert_int_equal(pz_trace_describe(trace)->state, PZ_TRACE_LIVE);
            if (random_below(&model.random, 2))
                model_resume(&model);
        }
        model_finish(&model);
        check_all(&model, trace);
        assert_int_equal(pz_trace_describe(trace)->state, PZ_TRACE_ENDED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(queries_agree_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

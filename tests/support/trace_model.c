/* SPDX-License-Identifier: MIT */
/* Making the random trace. */
#include "support/trace_model.h"

#include <inttypes.h>

#include "store/span.h"

static const pz_parameter parameters[] = {
    {"n", PZ_VALUE_INT}, {"x", PZ_VALUE_DOUBLE}, {"s", PZ_VALUE_STRING}};

void model_create(trace_model *model, uint64_t seed)
{
    pz_error err;
    *model = (trace_model){scratch_path("model.pz"), seed};
    model->options.chunk_events = 4 << random_below(&model->random, 6);
    model->options.segment_bytes = 8192 << random_below(&model->random, 3);
    model->options.memory_bytes = random_below(&model->random, 3) ? 0 : 6000;
    model->spans = g_array_new(FALSE, FALSE, sizeof(model_span));
    assert_ok(pz_writer_create(model->path, &model->options, &model->writer, &err));

    for (int site = 1; site <= MODEL_SITES; site++) {
        char name[] = {(char)('0' + site), '\0'};
        pz_writer_define_site(model->writer,
                              &(pz_site_info){.name = name,
                                              .format = site == 2 ? "n=%ld x=%g s=%s" : NULL,
                                              .parameter_count = site == 2 ? 3 : site == 4,
                                              .parameters = parameters});
    }
    for (int thread = 1; thread <= MODEL_THREADS; thread++) {
        pz_writer_define_track(model->writer, &(pz_track_info){.tid = thread});
        model->open[thread] = g_array_new(FALSE, FALSE, sizeof(guint));
    }
    pz_writer_define_track(model->writer, &(pz_track_info){.kind = PZ_KIND_ASYNC});
    pz_writer_define_counter(model->writer, &(pz_counter_info){.name = "faults"});
}

void model_clear(trace_model *model)
{
    pz_writer_free(model->writer);
    g_array_unref(model->spans);
    for (int thread = 1; thread <= MODEL_THREADS; thread++)
        g_array_unref(model->open[thread]);
}

static model_span *innermost(const trace_model *model, uint32_t thread)
{
    const GArray *open = model->open[thread];
    return open->len
               ? &g_array_index(model->spans, model_span, g_array_index(open, guint, open->len - 1))
               : NULL;
}

static const pz_site_info *choose_site(trace_model *model, model_span *made, pz_value *values)
{
    static const char *const words[] = {"", "short", "exactly8", "a rather longer one", NULL};
    const pz_site_info *site = pz_catalog_site(
        pz_writer_catalog(model->writer),
        model->looping_site ? model->looping_site : 1 + random_below(&model->random, MODEL_SITES));
    const char *word = words[random_below(&model->random, G_N_ELEMENTS(words))];
    values[0].integer = (int64_t)random_next(&model->random) >> random_below(&model->random, 64);
    values[1].real = (double)random_below(&model->random, 1000) / 8;
    values[2].string.text = word;
    values[2].string.length = word ? strlen(word) : 0;
    made->span.site = site->id;
    if (site->parameter_count == 1)
        g_snprintf(made->text, sizeof made->text, "n=%" PRId64, values[0].integer);
    if (site->parameter_count == 3)
        g_snprintf(made->text, sizeof made->text, "n=%" PRId64 " x=%g s=%s", values[0].integer,
                   values[1].real, word ? word : "(null)");
    return site;
}

static void begin(trace_model *model, uint32_t thread)
{
    const model_span *parent = innermost(model, thread);
    model_span made = {.is_open = true, .children_counted = true};
    pz_value values[3];
    const pz_site_info *site = choose_site(model, &made, values);

    made.span.start = model->now;
    made.span.depth = (uint16_t)model->open[thread]->len;
    made.span.parent = parent ? parent->span.id : 0;
    made.span.id = pz_track_begin(pz_writer_track(model->writer, thread), site, model->now, values);
    g_snprintf(made.path, sizeof made.path, "%s%u", parent ? parent->path : "", site->id);
    g_array_append_val(model->open[thread], model->spans->len);
    g_array_append_val(model->spans, made);
}

/* Until a span ends, its `self` is its ended children's time, negated. */
static model_span *pop(trace_model *model, uint32_t thread, uint16_t flags)
{
    model_span *ended = innermost(model, thread);
    g_array_set_size(model->open[thread], model->open[thread]->len - 1);
    ended->is_open = false;
    ended->span.flags = flags;
    ended->span.duration = model->now - ended->span.start;
    ended->span.self += ended->span.duration;
    if (innermost(model, thread))
        innermost(model, thread)->span.self -= ended->span.duration;
    return ended;
}

static void end(trace_model *model, uint32_t thread)
{
    model_span *ended =
        pop(model, thread, random_below(&model->random, 20) ? 0 : PZ_SPAN_INCOMPLETE);
    /* On one thread and only later on, so that counters start while zones are open. */
    ended->has_count = thread == 2 && model->spans->len > 100 && random_below(&model->random, 4);
    ended->count = ended->children_count + random_below(&model->random, 1000);
    model_span *parent = innermost(model, thread);
    if (parent) {
        parent->children_counted &= ended->has_count;
        parent->children_count += ended->count;
    }
    pz_track_end(pz_writer_track(model->writer, thread), model->now, ended->span.flags,
                 &(pz_counts){.measured = ended->has_count, .values = {ended->count}});
}

static void add_async(trace_model *model)
{
    model_span made = {.children_counted = true};
    pz_value values[3];
    const pz_site_info *site = choose_site(model, &made, values);
    int64_t end = model->now - (int64_t)random_below(&model->random, 3000);

    made.span.self = made.span.duration = (int64_t)random_below(&model->random, 100000);
    made.span.start = end - made.span.duration;
    made.span.depth = (uint16_t)random_below(&model->random, 3);
    made.span.id = pz_track_add(pz_writer_track(model->writer, MODEL_ASYNC_TRACK), site,
                                made.span.start, end, made.span.depth, 0, values, NULL);
    g_array_append_val(model->spans, made);
}

static void add_loop(trace_model *model, uint32_t thread)
{
    model->looping_site = 1 + (uint32_t)random_below(&model->random, MODEL_SITES);
    for (uint64_t left = 1 + random_below(&model->random, 60); left > 0; left--) {
        begin(model, thread);
        model->now += (int64_t)random_below(&model->random, 150);
        end(model, thread);
    }
    model->looping_site = 0;
}

void model_add_events(trace_model *model, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        /* Steps of every size, 0 among them. The last event is a zone's, so the end is `now`. */
        uint64_t most = UINT64_C(1) << random_below(&model->random, i % 500 ? 19 : 36);
        model->now += (int64_t)random_below(&model->random, most);
        if (random_below(&model->random, 8) == 0)
            add_async(model);
        uint32_t thread = 1 + (uint32_t)random_below(&model->random, MODEL_THREADS);
        /* The first thread's outermost zone stays open throughout. */
        uint32_t depth = model->open[thread]->len, kept = thread == 1;
        if (depth > 0 && random_below(&model->random, 100) == 0)
            add_loop(model, thread);
        else if (depth <= kept || random_below(&model->random, 16) > depth + 3)
            begin(model, thread);
        else
            end(model, thread);
    }
}

void model_commit(trace_model *model)
{
    pz_error err;
    assert_ok(pz_writer_commit(model->writer, &err));
}

void model_finish(trace_model *model)
{
    pz_error err;
    for (uint32_t thread = 1; thread <= MODEL_THREADS; thread++)
        while (model->open[thread]->len)
            pop(model, thread, PZ_SPAN_INCOMPLETE | PZ_SPAN_UNFINISHED);
    assert_ok(pz_writer_finish(model->writer, &err));
    g_clear_pointer(&model->writer, pz_writer_free);
}

void model_resume(trace_model *model)
{
    pz_error err;
    pz_writer_free(model->writer);
    assert_ok(pz_writer_resume(model->path, &model->options, &model->writer, &err));
}

pz_trace *model_open(const trace_model *model)
{
    pz_error err;
    pz_trace *trace = NULL;
    assert_ok(pz_trace_open(model->path, &trace, &err));
    return trace;
}

pz_span model_view(const trace_model *model, const model_span *span)
{
    pz_span view = span->span;
    if (!span->is_open)
        return view;
    const GArray *open = model->open[pz_span_track(view.id)];
    int64_t own_until = model->now;
    if (view.depth + 1u < open->len)
        own_until =
            g_array_index(model->spans, model_span, g_array_index(open, guint, view.depth + 1))
                .span.start;
    view.flags = PZ_SPAN_INCOMPLETE | PZ_SPAN_UNFINISHED;
    view.duration = model->now - view.start;
    view.self += own_until - view.start;
    return view;
}

const model_span *model_find(const trace_model *model, int64_t id)
{
    /* A span is never earlier in the list than its ordinal. */
    for (guint i = (guint)(id - pz_span_id(pz_span_track(id), 0)); i < model->spans->len; i++)
        if (g_array_index(model->spans, model_span, i).span.id == id)
            return &g_array_index(model->spans, model_span, i);
    fail_msg("the store gave span %" PRId64 ", which was never made", id);
    abort();
}

void model_assert_span(const trace_model *model, const pz_trace *trace, const pz_span *span)
{
    const model_span *made = model_find(model, span->id);
    pz_span expected = model_view(model, made);
    assert_int_equal(span->start, expected.start);
    assert_int_equal(span->duration, expected.duration);
    assert_int_equal(span->self, expected.self);
    assert_int_equal(span->parent, expected.parent);
    assert_int_equal(span->site, expected.site);
    assert_int_equal(span->depth, expected.depth);
    assert_int_equal(span->flags, expected.flags);

    g_autoptr(GString) text = g_string_new(NULL);
    pz_span_text(span, pz_catalog_site(pz_trace_catalog(trace), span->site), text);
    assert_string_equal(text->str, made->text);
    pz_counts counts;
    pz_span_counts(span, &counts);
    assert_int_equal(counts.measured, made->has_count);
    assert_int_equal(counts.values[0], made->has_count ? made->count : 0);
}

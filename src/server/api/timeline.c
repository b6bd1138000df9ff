/* SPDX-License-Identifier: MIT */
/* The routes that the timeline is drawn from. */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "query/calls/fiber_chart.h"
#include "query/calls/field.h"
#include "query/calls/flame_chart.h"
#include "query/sections/plots.h"
#include "server/api/api.h"
#include "store/span.h"

enum {
    CELLS_MAX = 4096,
    TILE_TRACKS_MAX = 256,
    TRACKS_AT_ONCE = 32,
    TILE_BOXES_MAX = 200000,
    TILE_TEXT_MAX_BYTES = 200,
    /* Details come from the spans themselves, each of which may be in a chunk of its own. */
    DETAILS_ALWAYS = 8,
    DETAILS_US = 12000,
    COUNTER_DETAILS_US = 60000
};

/* Keeps differences of times within 64 bits. */
#define TIME_MAX (INT64_MAX / 4)

typedef struct detail {
    char *text;
    double counter;
} detail;

typedef struct tile {
    const pz_request *request;
    int64_t from;
    double text_length; /* the least that a span with text lasts */
    const pz_call_field *counter;
    const pz_flame_charts *charts;
    const pz_box *boxes;
    detail *details;
    guint count;
} tile;

static pz_status read_viewport(pz_request *request, pz_selection *selection, int64_t *cells,
                               pz_error *err)
{
    PZ_TRY(pz_request_selection(request, PZ_KIND_ZONE, selection, err));
    if (selection->from == INT64_MIN)
        selection->from = 0;
    if (selection->to == INT64_MAX)
        selection->to = MAX(pz_trace_describe(request->trace)->end, selection->from) + 1;
    if (selection->from >= selection->to || selection->from < -TIME_MAX || selection->to > TIME_MAX)
        return pz_fail(err, PZ_ERR_ARGUMENT, "from must be before to, and both within 70 years");
    pz_json_id(request->json, "from", selection->from);
    pz_json_id(request->json, "to", selection->to);
    return pz_request_int(request, "cells", 2, CELLS_MAX, cells, err);
}

static bool wants_text(const tile *drawn, const pz_box *box)
{
    const pz_site_info *site = pz_catalog_site(drawn->request->catalog, box->site);
    const pz_kind_info *kind = pz_catalog_kind(drawn->request->catalog, site->kind);
    bool has_room = box->count == 1 && (double)box->longest_duration >= drawn->text_length;
    return (has_room || kind->shape == PZ_POINTS) && (site->parameter_count > 0 || site->format[0]);
}

/* Of the arguments that perfzone adds itself, one text says most, such as the file of a wait. */
static void append_label(const pz_catalog *catalog, const pz_span *span, GString *out)
{
    const pz_site_info *site = pz_catalog_site(catalog, span->site);
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    bool is_marked = pz_kind_is_marked(pz_catalog_kind(catalog, site->kind));
    uint32_t count = is_marked ? 0 : pz_span_arguments(span, site, values);

    for (uint32_t i = 0; i < count && out->len == 0; i++)
        if (site->parameters[i].type == PZ_VALUE_STRING && values[i].string.length)
            pz_value_text(PZ_VALUE_STRING, &values[i], out);
    if (out->len == 0)
        pz_span_text(span, site, out);
}

static void fetch_detail(const tile *drawn, const pz_box *box)
{
    const pz_catalog *catalog = drawn->request->catalog;
    detail *found = &drawn->details[box - drawn->boxes];
    g_autofree pz_span *span = pz_trace_find_span(drawn->request->trace, box->id);
    if (!span)
        return;

    if (wants_text(drawn, box)) {
        g_autoptr(GString) text = g_string_new(NULL);
        append_label(catalog, span, text);
        if (text->len > TILE_TEXT_MAX_BYTES) {
            const char *cut = g_utf8_find_prev_char(text->str, text->str + TILE_TEXT_MAX_BYTES);
            g_string_append(g_string_truncate(text, cut ? cut - text->str : 0), "…");
        }
        found->text = text->len ? pz_bytes_printable(text->str, text->len) : NULL;
    }
    if (drawn->counter) {
        pz_reading reading = pz_call_field_read(drawn->counter, catalog, span);
        found->counter = reading.present ? (double)reading.number : NAN;
    }
}

static int widest_first(const void *left, const void *right)
{
    const pz_box *a = *(const pz_box *const *)left, *b = *(const pz_box *const *)right;
    return (a->longest_duration < b->longest_duration) -
           (a->longest_duration > b->longest_duration);
}

/* Not the wall clock, so that a busy machine gives the same tile as an idle one. */
static int64_t thread_cpu_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * G_USEC_PER_SEC + used.tv_nsec / 1000;
}

/* False if time ran out. */
static bool fetch_details(const tile *drawn)
{
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    for (guint i = 0; i < drawn->count; i++) {
        drawn->details[i].counter = NAN;
        if (drawn->boxes[i].site < drawn->charts->first_function &&
            (drawn->counter || wants_text(drawn, &drawn->boxes[i])))
            g_ptr_array_add(wanted, (void *)&drawn->boxes[i]);
    }
    g_ptr_array_sort(wanted, widest_first);

    int64_t stop_us = thread_cpu_us() + (drawn->counter ? COUNTER_DETAILS_US : DETAILS_US);
    for (guint i = 0; i < wanted->len; i++) {
        if (i >= DETAILS_ALWAYS && thread_cpu_us() > stop_us)
            return false;
        fetch_detail(drawn, wanted->pdata[i]);
    }
    return true;
}

#define WRITE_COLUMN(name, write, value)                                                           \
    do {                                                                                           \
        pz_json_array(json, name);                                                                 \
        for (const pz_box *box = first; box < end; box++)                                          \
            write(json, NULL, value);                                                              \
        pz_json_end_array(json);                                                                   \
    } while (0)

/* Where a plot's line comes in from. */
static double value_before(const tile *drawn, uint32_t track)
{
    pz_selection instant = {PZ_KIND_PLOT, .from = drawn->from, .to = drawn->from};
    pz_plot_summary plot;
    return pz_plot_summarise(drawn->request->trace, &instant, track, &plot, NULL) == PZ_OK
               ? plot.before
               : NAN;
}

#define WRITE_INTEGERS(name, value)                                                                \
    do {                                                                                           \
        for (const pz_box *box = first; box < end; box++)                                          \
            column[box - first] = (int64_t)(value);                                                \
        pz_json_ints(json, name, column, (size_t)(end - first));                                   \
    } while (0)

static void write_track(const tile *drawn, uint32_t track, const pz_box *first, const pz_box *end)
{
    pz_json *json = drawn->request->json;
    const pz_kind_info *kind = pz_catalog_track_kind(drawn->request->catalog, track);
    int64_t id_base = pz_span_id(track, 0);
    bool has_text = false;

    if (first == end && kind->shape != PZ_SERIES)
        return;
    pz_json_object(json, NULL);
    pz_json_id(json, "id", track);
    if (kind->shape == PZ_SERIES)
        pz_json_double(json, "before", value_before(drawn, track));
    pz_json_id(json, "id_base", id_base);
    int64_t *column = g_new(int64_t, end - first);
    WRITE_INTEGERS("start", box->start - drawn->from);
    WRITE_INTEGERS("length", box->end - box->start);
    WRITE_INTEGERS("depth", box->depth);
    WRITE_INTEGERS("count", box->count);
    WRITE_INTEGERS("busy", box->busy);
    WRITE_INTEGERS("site_id", box->site);
    WRITE_INTEGERS("flags", box->flags & ~PZ_BOX_BORROWED);
    WRITE_INTEGERS("longest_id", pz_span_ordinal(box->id));
    if (first < end && (end[-1].flags & PZ_BOX_BORROWED))
        WRITE_INTEGERS("longest_track", pz_span_track(box->id));
    WRITE_INTEGERS("longest_offset", box->longest_start - box->start);
    WRITE_INTEGERS("longest", box->longest_duration);
    g_free(column);
    for (const pz_box *box = first; box < end; box++)
        has_text |= drawn->details[box - drawn->boxes].text != NULL;
    if (has_text)
        WRITE_COLUMN("text", pz_json_text, drawn->details[box - drawn->boxes].text);
    if (drawn->counter)
        WRITE_COLUMN("counter", pz_json_double, drawn->details[box - drawn->boxes].counter);
    if ((kind->traits & PZ_TRAIT_SUMMED) && !pz_kind_is_sampled(kind)) {
        WRITE_COLUMN("low", pz_json_double, box->low);
        WRITE_COLUMN("high", pz_json_double, box->high);
        WRITE_COLUMN("last", pz_json_double, box->last);
    }
    pz_json_end_object(json);
}

/* Borrowed boxes follow their track's own. */
static bool is_drawn_on(const pz_box *box, uint32_t track, bool follows_another)
{
    return box->flags & PZ_BOX_BORROWED ? follows_another : pz_span_track(box->id) == track;
}

static void write_tile(const tile *drawn, const GArray *tracks)
{
    pz_json *json = drawn->request->json;
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);

    pz_json_array(json, "sites");
    for (guint i = 0; i < drawn->count; i++) {
        uint32_t id = drawn->boxes[i].site;
        if (!g_hash_table_add(sites, GUINT_TO_POINTER(id)))
            continue;
        const pz_site_info *site = pz_catalog_site(drawn->request->catalog, id);
        pz_json_object(json, NULL);
        pz_json_int(json, "id", id);
        pz_json_text(json, "name",
                     id < drawn->charts->first_function ? site->name
                                                        : pz_flame_function(drawn->charts, id));
        pz_json_text(json, "group_name", site->group);
        if (site->colour)
            pz_json_int(json, "colour", site->colour);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);

    pz_json_array(json, "tracks");
    for (guint i = 0, first = 0, end = 0; i < tracks->len; i++, first = end) {
        uint32_t track = g_array_index(tracks, uint32_t, i);
        while (end < drawn->count && is_drawn_on(&drawn->boxes[end], track, end > first))
            end++;
        write_track(drawn, track, &drawn->boxes[first], &drawn->boxes[end]);
    }
    pz_json_end_array(json);
}

/* The selection's tracks, as uint32_t. */
static GArray *list_tracks(const pz_catalog *catalog, const pz_selection *selection, bool any_kind)
{
    GArray *tracks = g_array_sized_new(false, false, sizeof(uint32_t), 1);

    g_array_append_vals(tracks, selection->tracks, (guint)selection->track_count);
    for (uint32_t id = 1; !selection->tracks && id <= pz_catalog_track_count(catalog); id++) {
        if (any_kind || pz_catalog_track(catalog, id)->kind == selection->kind)
            g_array_append_val(tracks, id);
    }
    return tracks;
}

/* Whether its boxes are more than those of its own spans. */
static bool is_charted(const pz_request *request, uint32_t track)
{
    const pz_kind_info *kind = pz_catalog_track_kind(request->catalog, track);
    return pz_kind_is_sampled(kind) ||
           (kind->id == PZ_KIND_FIBER_RUN &&
            strcmp(pz_request_text(request, "fibers", ""), "thread") == 0);
}

/* Moves `*index` past a few tracks: a caller can stop before very deep ones take much memory. */
static pz_status add_boxes(const pz_request *request, pz_selection selection, const GArray *tracks,
                           guint *index, int64_t cells, pz_flame_charts *charts, GArray *boxes,
                           pz_error *err)
{
    const uint32_t *first = &g_array_index(tracks, uint32_t, *index);
    guint most = MIN(tracks->len - *index, TRACKS_AT_ONCE), plain = 0;

    while (plain < most && !(charts && is_charted(request, first[plain])))
        plain++;
    selection.tracks = first;
    selection.track_count = MAX(plain, 1);
    *index += MAX(plain, 1);
    if (!plain && pz_catalog_track(request->catalog, *first)->kind == PZ_KIND_FIBER_RUN)
        return pz_fiber_chart(request->trace, &selection, (uint32_t)cells, boxes, err);
    return plain ? pz_trace_boxes(request->trace, &selection, (uint32_t)cells, boxes, err)
                 : pz_flame_chart(charts, selection, (uint32_t)cells, boxes, err);
}

pz_status pz_api_timeline(pz_request *request, pz_error *err)
{
    const char *counter_name = pz_request_text(request, "counter", NULL);
    g_autoptr(GArray) boxes = g_array_sized_new(false, false, sizeof(pz_box), 1);
    int64_t cells = 512, text_cells = 12;
    pz_selection selection;
    pz_call_field counter;

    PZ_TRY(read_viewport(request, &selection, &cells, err));
    PZ_TRY(pz_request_int(request, "text_cells", 0, CELLS_MAX, &text_cells, err));
    if (counter_name)
        PZ_TRY(pz_call_field_of_counter(request->catalog, counter_name, &counter, err));
    if (selection.track_count > TILE_TRACKS_MAX)
        return pz_fail(err, PZ_ERR_LIMIT, "a tile has at most %d tracks", TILE_TRACKS_MAX);
    g_autoptr(GArray) tracks =
        list_tracks(request->catalog, &selection, !pz_request_text(request, "kind", NULL));
    g_array_set_size(tracks, MIN(tracks->len, TILE_TRACKS_MAX));
    g_auto(pz_flame_charts) charts =
        pz_flame_charts_begin(request->trace, TILE_BOXES_MAX / (2 * tracks->len + 1));
    for (guint i = 0; i < tracks->len;) {
        PZ_TRY(add_boxes(request, selection, tracks, &i, cells, &charts, boxes, err));
        if (boxes->len > TILE_BOXES_MAX)
            return pz_fail(err, PZ_ERR_LIMIT,
                           "a tile has at most %d boxes; ask for fewer tracks or cells",
                           TILE_BOXES_MAX);
    }

    double cell = (double)(selection.to - selection.from) / (double)cells;
    g_autofree detail *details = g_new0(detail, boxes->len);
    tile drawn = {.request = request,
                  .from = selection.from,
                  .text_length = text_cells ? (double)text_cells * cell : INFINITY,
                  .counter = counter_name ? &counter : NULL,
                  .charts = &charts,
                  .boxes = (const pz_box *)boxes->data,
                  .details = details,
                  .count = boxes->len};
    pz_json_bool(request->json, "details_complete", fetch_details(&drawn));
    write_tile(&drawn, tracks);
    for (guint i = 0; i < boxes->len; i++)
        g_free(details[i].text);
    return PZ_OK;
}

typedef struct step {
    double calls, busy;
    int64_t longest;
} step;

/* A box's spans are taken to lie evenly within it. Positions count in steps. */
static void add_to_overview(const pz_box *box, int64_t from, double step_length, step *steps,
                            int64_t step_count)
{
    double start = (double)(box->start - from) / step_length;
    double end = (double)(box->end - from) / step_length;
    bool is_spread = box->count > 1 && end > start;

    for (int64_t i = (int64_t)MAX(start, 0); i < step_count && (double)i < end && end > start;
         i++) {
        double share = (MIN(end, (double)i + 1) - MAX(start, (double)i)) / (end - start);
        steps[i].calls += is_spread ? share * (double)box->count : 0;
        steps[i].busy += box->depth == 0 ? share * (double)box->busy / step_length : 0;
    }
    if (!is_spread && end >= 0 && end < (double)step_count && !(box->flags & PZ_SPAN_UNFINISHED))
        steps[(int64_t)end].calls += (double)box->count;

    double longest_end = (double)(box->longest_start + box->longest_duration - from) / step_length;
    if (longest_end >= 0 && longest_end < (double)step_count && !box->flags &&
        (double)box->longest_duration <= step_length) {
        step *home = &steps[(int64_t)longest_end];
        home->longest = MAX(home->longest, box->longest_duration);
    }
}

pz_status pz_api_overview(pz_request *request, pz_error *err)
{
    g_autoptr(GArray) boxes = g_array_new(false, false, sizeof(pz_box));
    pz_json *json = request->json;
    pz_selection selection;
    int64_t cells = 256;

    PZ_TRY(read_viewport(request, &selection, &cells, err));
    double step_length = (double)(selection.to - selection.from) / (double)cells;
    /* A sample lasts no time, but stands for its weight. */
    bool is_sampled = pz_kind_is_sampled(pz_catalog_kind(request->catalog, selection.kind));
    step steps[CELLS_MAX] = {0};
    g_autoptr(GArray) tracks = list_tracks(request->catalog, &selection, false);
    for (guint i = 0; i < tracks->len;) {
        PZ_TRY(add_boxes(request, selection, tracks, &i, cells * 2, NULL, boxes, err));
        for (guint j = 0; j < boxes->len; j++) {
            pz_box box = g_array_index(boxes, pz_box, j);
            if (is_sampled && box.high > 0 && box.high < 1e9) {
                box.start -= (int64_t)box.high;
                box.busy = box.count * (uint64_t)box.high;
            }
            add_to_overview(&box, selection.from, step_length, steps, cells);
        }
        g_array_set_size(boxes, 0);
    }

    pz_json_array(json, "calls");
    for (int64_t i = 0; i < cells; i++)
        pz_json_int(json, NULL, llround(steps[i].calls));
    pz_json_end_array(json);
    pz_json_array(json, "busy");
    for (int64_t i = 0; i < cells; i++)
        pz_json_double(json, NULL, round(steps[i].busy * 1000) / 1000);
    pz_json_end_array(json);
    pz_json_array(json, "longest");
    for (int64_t i = 0; i < cells; i++)
        pz_json_int(json, NULL, steps[i].longest);
    pz_json_end_array(json);
    return PZ_OK;
}

/* SPDX-License-Identifier: MIT */
/*
 * Chrome Trace Event JSON. Zones are X events, series are counters, and points are instants.
 *
 * Perfetto gives a thread only its X events and instants, and they must nest. So a thread's waits
 * are X events too, cut where they cross what is around them. What cannot nest, such as the hold
 * of a lock, becomes async events, which belong to the process and name their thread in arguments.
 */
#include <inttypes.h>
#include <math.h>

#include "base/json.h"
#include "formats/chrome/chrome.h"
#include "formats/export/export.h"
#include "formats/export/span_edges.h"
#include "store/read/scan.h"
#include "store/span.h"

/* Viewers would merge two threads of one number, so a repeat gets one that no system gives. */
#define SPARE_NUMBERS 1000000000

typedef struct exporter {
    pz_trace *trace;
    const pz_catalog *catalog;
    FILE *file;
    pz_json *json;
    int64_t *pids, *tids; /* by process and by track */
    bool *described;      /* by site */
    GString *text;
    GPtrArray *nested; /* zones with the same times, innermost first, that wait for their parent */

    /* For the track of waits or states that is being written. */
    uint32_t cut_track;
    int64_t cut_until;
    GArray *edges; /* of pz_span_edges: the tracks that it has to nest in */
} exporter;

static void put_time(exporter *e, const char *key, int64_t ns)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%" PRId64 ".%03d", ns / 1000, (int)(ns % 1000));
    pz_json_number(e->json, key, digits);
}

static void begin_event(exporter *e, const char *phase, const char *name,
                        const pz_track_info *track, int64_t time)
{
    putc_unlocked('\n', e->file);
    pz_json_object(e->json, NULL);
    pz_json_text(e->json, "ph", phase);
    pz_json_text(e->json, "name", name);
    pz_json_int(e->json, "pid", e->pids[track->process]);
    pz_json_int(e->json, "tid", track->thread ? e->tids[track->thread] : e->pids[track->process]);
    put_time(e, "ts", time);
}

static void end_event(exporter *e)
{
    pz_json_end_object(e->json); /* args */
    pz_json_end_object(e->json);
}

static void put_name(exporter *e, const char *what, const pz_track_info *track, const char *name)
{
    bool has_group = track->group && *track->group;
    if (!*name && !has_group)
        return;
    begin_event(e, "M", what, track, 0);
    pz_json_object(e->json, "args");
    pz_json_text(e->json, "name", name);
    if (has_group)
        pz_json_text(e->json, "group", track->group);
    end_event(e);
}

static int64_t unique_number(GHashTable *taken, uint32_t scope, int64_t wanted, uint32_t id)
{
    bool is_new = g_hash_table_add(taken, g_strdup_printf("%u %" PRId64, scope, wanted));
    return is_new ? wanted : SPARE_NUMBERS + (int64_t)id;
}

static void put_names(exporter *e)
{
    g_autoptr(GHashTable) pids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) tids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t id = 1; id <= pz_catalog_process_count(e->catalog); id++) {
        const pz_process_info *process = pz_catalog_process(e->catalog, id);
        e->pids[id] = unique_number(pids, 0, process->pid, id);
        put_name(e, "process_name", &(pz_track_info){.process = id}, process->name);
    }
    for (uint32_t id = 1; id <= pz_catalog_track_count(e->catalog); id++) {
        const pz_track_info *track = pz_catalog_track(e->catalog, id);
        if (track->kind == PZ_KIND_ZONE) {
            e->tids[id] = unique_number(tids, track->process, track->tid, id);
            put_name(e, "thread_name", track, track->name);
        }
    }
}

static void put_trace_facts(exporter *e, const pz_selection *selection)
{
    static const char *const keys[] = {"app", "build", "host", "command"};
    const pz_trace_info *info = pz_trace_describe(e->trace);
    begin_event(e, "M", PZ_CHROME_TRACE_EVENT, &(pz_track_info){0}, 0);
    pz_json_object(e->json, "args");
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        pz_json_text(e->json, keys[i], pz_catalog_property(e->catalog, keys[i]));
    pz_json_uint(e->json, "lost_events", info->lost_events);
    int64_t lacks_before = pz_trace_lacks_detail(e->trace, selection) ? info->detail_from : 0;
    if (lacks_before || info->copied_from)
        pz_json_id(e->json, PZ_PROPERTY_COPIED_FROM, MAX(lacks_before, info->copied_from));
    if (info->unit == PZ_UNIT_INSTRUCTIONS)
        pz_json_text(e->json, "unit", "instructions");
    end_event(e);
}

static void describe_site(exporter *e, const pz_site_info *site, const pz_track_info *track)
{
    if (e->described[site->id])
        return;
    e->described[site->id] = true;
    char types[PZ_SPAN_ARGUMENTS_MAX + 1] = "", line[16];
    for (uint32_t i = 0, count = 0; i < site->parameter_count; i++)
        if (site->parameters[i].type <= PZ_VALUE_PATH)
            types[count++] = PZ_CHROME_TYPE_LETTERS[site->parameters[i].type];
    snprintf(line, sizeof line, "%u", site->line);
    begin_event(e, "M", PZ_CHROME_SITE_EVENT, track, 0);
    pz_json_uint(e->json, "site", site->id);
    pz_json_object(e->json, "args");
    if (site->kind == PZ_KIND_MESSAGE)
        pz_json_text(e->json, "name", site->name);
    pz_json_text(e->json, "function", site->function);
    pz_json_text(e->json, "file", site->file);
    pz_json_text(e->json, "line", line);
    pz_json_text(e->json, "format", site->format);
    pz_json_text(e->json, "types", types);
    end_event(e);
}

static void put_value(pz_json *json, const pz_parameter *parameter, const pz_value *value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (parameter->type == PZ_VALUE_INT) {
        pz_json_int(json, parameter->name, value->integer);
    } else if (parameter->type == PZ_VALUE_UINT || parameter->type == PZ_VALUE_PATH) {
        pz_json_uint(json, parameter->name, value->uint);
    } else if (parameter->type == PZ_VALUE_POINTER) {
        snprintf(text, sizeof text, "0x%" PRIx64, value->uint);
        pz_json_text(json, parameter->name, text);
    } else if (parameter->type == PZ_VALUE_STRING && value->string.text) {
        pz_json_bytes(json, parameter->name, value->string.text, value->string.length);
    } else if (parameter->type == PZ_VALUE_STRING) {
        pz_json_null(json, parameter->name);
    } else if (parameter->type == PZ_VALUE_DOUBLE && isfinite(value->real)) {
        pz_json_double(json, parameter->name, value->real);
    } else if (parameter->type == PZ_VALUE_DOUBLE) {
        pz_json_text(json, parameter->name, g_ascii_dtostr(text, sizeof text, value->real));
    }
}

static void put_arguments(exporter *e, const pz_kind_info *kind, const pz_span *span,
                          const pz_site_info *site)
{
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    uint32_t count = pz_span_arguments(span, site, values);
    if (kind->shape == PZ_SERIES) /* any other argument would be drawn as a counter too */
        count = MIN(count, 1);
    pz_json_object(e->json, "args");
    for (uint32_t i = 0; i < count; i++)
        put_value(e->json, &site->parameters[i], &values[i]);
    if (span->flags & PZ_SPAN_INCOMPLETE)
        pz_json_uint(e->json, PZ_CHROME_FLAGS_ARGUMENT, span->flags);

    pz_counts counts;
    pz_span_counts(span, &counts);
    for (uint32_t slot = 0; slot < PZ_TRACE_COUNTERS_MAX && counts.measured >> slot; slot++) {
        if (!(counts.measured >> slot & 1))
            continue;
        g_autofree char *key = g_strconcat(counts.estimated >> slot & 1 ? PZ_CHROME_ESTIMATE_PREFIX
                                                                        : PZ_CHROME_COUNTER_PREFIX,
                                           pz_catalog_counter(e->catalog, slot + 1)->name, NULL);
        pz_json_uint(e->json, key, counts.values[slot]);
    }
}

static const char *name_of(exporter *e, const pz_kind_info *kind, const pz_span *span,
                           const pz_site_info *site)
{
    g_string_truncate(e->text, 0);
    if (kind->id == PZ_KIND_MESSAGE && *site->format)
        pz_span_text(span, site, e->text);
    return e->text->len                             ? e->text->str
           : *site->name || pz_kind_is_marked(kind) ? site->name
                                                    : kind->name;
}

static const char *phase_of(const pz_kind_info *kind)
{
    return kind->id == PZ_KIND_ZONE   ? "X"
           : kind->shape == PZ_POINTS ? "i"
           : kind->shape == PZ_SERIES ? "C"
                                      : "b";
}

/* The format has a phase for each of these four kinds. The category names any other kind. */
static const char *category_of(const pz_kind_info *kind, const pz_site_info *site)
{
    /* The format matches async events by category, so they need one. */
    bool is_native = kind->id == PZ_KIND_ZONE || kind->id == PZ_KIND_MESSAGE ||
                     kind->id == PZ_KIND_PLOT || (kind->id == PZ_KIND_ASYNC && *site->group);
    return is_native ? site->group : kind->name;
}

static void put_span(exporter *e, const pz_kind_info *kind, const pz_span *span)
{
    const pz_site_info *site = pz_catalog_site(e->catalog, span->site);
    const pz_track_info *track = pz_catalog_track(e->catalog, pz_span_track(span->id));
    const char *phase = phase_of(kind), *category = category_of(kind, site);
    const char *name = name_of(e, kind, span, site);
    if (pz_kind_is_marked(kind))
        describe_site(e, site, track);

    begin_event(e, phase, name, track, span->start);
    if (*category)
        pz_json_text(e->json, "cat", category);
    if (pz_kind_is_marked(kind))
        pz_json_uint(e->json, "site", site->id);
    if (*phase == 'X') {
        put_time(e, "dur", span->duration);
        pz_json_int(e->json, "depth", span->depth);
        pz_json_int(e->json, "ordinal", span->id - pz_span_id(track->id, 0));
    } else if (*phase == 'b') {
        pz_json_id(e->json, "id", span->id);
    } else if (*phase == 'C' && track->thread) {
        pz_json_id(e->json, "id", e->tids[track->thread]); /* a counter belongs to the process */
    } else if (*phase == 'i' && !track->thread) {
        pz_json_text(e->json, "s", "p");
    }
    put_arguments(e, kind, span, site);
    if (*phase == 'b' && track->thread) {
        pz_json_text(e->json, "thread", pz_catalog_track(e->catalog, track->thread)->name);
        pz_json_int(e->json, "tid", e->tids[track->thread]);
    }
    end_event(e);

    if (*phase == 'b') {
        begin_event(e, "e", name, track, pz_span_end(span));
        pz_json_text(e->json, "cat", category);
        pz_json_id(e->json, "id", span->id);
        pz_json_end_object(e->json);
    }
}

static void put_nested(exporter *e)
{
    for (guint i = e->nested->len; i-- > 0;)
        put_span(e, pz_catalog_kind(e->catalog, PZ_KIND_ZONE), e->nested->pdata[i]);
    g_ptr_array_set_size(e->nested, 0);
}

/* Children end first, but of two zones with the same times Perfetto makes the first the parent. */
static void put_zone(exporter *e, const pz_span *zone)
{
    const pz_span *last = e->nested->len ? e->nested->pdata[e->nested->len - 1] : NULL;
    if (last && (last->parent != zone->id || last->start != zone->start ||
                 last->duration != zone->duration))
        put_nested(e);
    g_ptr_array_add(e->nested, pz_span_copy(zone));
}

/* What the kernel says of a thread lies inside all that the thread says of itself. */
static uint32_t nesting_rank(const pz_kind_info *kind)
{
    return kind->id == PZ_KIND_THREAD_STATE ? PZ_KINDS_MAX : kind->id;
}

static void cut_for(exporter *e, const pz_kind_info *kind, const pz_track_info *track)
{
    e->cut_track = track->id;
    e->cut_until = INT64_MIN;
    g_array_set_size(e->edges, 0);
    for (const pz_kind_info *outer = NULL; (outer = pz_catalog_next_kind(e->catalog, outer));) {
        pz_span_edges edges = {e->trace,
                               pz_catalog_thread_track(e->catalog, track->thread, outer->id)};
        if ((outer->id == PZ_KIND_ZONE || outer->traits & PZ_TRAIT_THREAD_TIME) &&
            nesting_rank(outer) < nesting_rank(kind))
            g_array_append_val(e->edges, edges);
    }
}

static int64_t next_edge(exporter *e, int64_t from, int64_t end)
{
    for (guint i = 0; i < e->edges->len; i++) {
        int64_t edge = pz_span_edges_after(&g_array_index(e->edges, pz_span_edges, i), from);
        end = MIN(end, edge);
    }
    return end;
}

/* The kernel's clock and the program's differ a little, so a wait may seem to cross a zone's end.
 */
static void put_wait(exporter *e, const pz_kind_info *kind, const pz_span *span)
{
    const pz_site_info *site = pz_catalog_site(e->catalog, span->site);
    const pz_track_info *track = pz_catalog_track(e->catalog, pz_span_track(span->id));
    if (kind->id == PZ_KIND_THREAD_STATE && strcmp(site->name, PZ_STATE_RUNNING) == 0)
        return;
    if (track->id != e->cut_track)
        cut_for(e, kind, track);
    /* Only a signal handler, or an end that was lost, puts a thread in two waits at once. */
    if (!track->thread || span->start < e->cut_until) {
        put_span(e, kind, span);
        return;
    }
    int64_t from = span->start;
    do {
        e->cut_until = next_edge(e, from, pz_span_end(span));
        begin_event(e, "X", name_of(e, kind, span, site), track, from);
        pz_json_text(e->json, "cat", kind->name);
        put_time(e, "dur", e->cut_until - from);
        put_arguments(e, kind, span, site);
        end_event(e);
        from = e->cut_until;
    } while (from < pz_span_end(span));
}

static pz_status put_kind(exporter *e, const pz_kind_info *kind, const pz_selection *selection,
                          pz_error *err)
{
    pz_scan_filter filter = pz_scan_all(*selection);
    filter.selection.kind = kind->id;
    g_autoptr(pz_scan) scan = pz_scan_open(e->trace, &filter);
    for (const pz_span *span; !ferror_unlocked(e->file) && (span = pz_scan_next(scan));) {
        if (kind->id == PZ_KIND_ZONE)
            put_zone(e, span);
        else if (kind->traits & PZ_TRAIT_THREAD_TIME)
            put_wait(e, kind, span);
        else
            put_span(e, kind, span);
    }
    put_nested(e);
    return pz_scan_status(scan, err);
}

pz_status pz_export_chrome(pz_trace *trace, const pz_selection *selection, FILE *file,
                           pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    g_autoptr(pz_json) json = pz_json_to_file(file, false);
    g_autofree int64_t *pids = g_new0(int64_t, pz_catalog_process_count(catalog) + 1);
    g_autofree int64_t *tids = g_new0(int64_t, pz_catalog_track_count(catalog) + 1);
    g_autofree bool *described = g_new0(bool, pz_catalog_site_count(catalog) + 1);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GPtrArray) nested = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) edges = g_array_new(false, false, sizeof(pz_span_edges));
    g_array_set_clear_func(edges, (GDestroyNotify)pz_span_edges_clear);
    exporter e = {trace, catalog, file, json, pids, tids, described, text, nested, .edges = edges};

    pz_json_object(json, NULL);
    pz_json_array(json, "traceEvents");
    put_trace_facts(&e, selection);
    put_names(&e);
    for (const pz_kind_info *kind = NULL; (kind = pz_catalog_next_kind(catalog, kind));) {
        if (!(kind->traits & PZ_TRAIT_UNDRAWN))
            PZ_TRY(put_kind(&e, kind, selection, err));
    }
    pz_json_end_array(json);
    pz_json_text(json, "displayTimeUnit", "ns");
    pz_json_end_object(json);
    putc('\n', file);
    return PZ_OK;
}

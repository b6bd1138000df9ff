/* SPDX-License-Identifier: MIT */
/* Replays a range into a new writer. Calls go first, so that references to them can be mended. */
#include "store/write/excerpt.h"

#include "store/read/scan.h"
#include "store/span.h"
#include "store/write/writer.h"

enum {
    COMMIT_STEP = 1 << 18
};

/* Zones whose ids all moved by the same amount. */
typedef struct id_run {
    int64_t first, last, shift;
} id_run;

typedef struct copier {
    pz_trace *trace;
    const pz_catalog *catalog;
    pz_writer *writer;
    GArray *id_runs; /* in order */
    GArray *open;    /* of pz_zone_reference: the copy's open zones */
    uint64_t copied;
} copier;

static void copy_definitions(const pz_catalog *from, pz_writer *to)
{
    for (const pz_kind_info *kind = NULL; (kind = pz_catalog_next_kind(from, kind));)
        pz_writer_define_kind(to, kind);
    for (uint32_t id = 1; id <= pz_catalog_site_count(from); id++)
        pz_writer_define_site(to, pz_catalog_site(from, id));
    for (uint32_t id = 1; id <= pz_catalog_process_count(from); id++)
        pz_writer_define_process(to, pz_catalog_process(from, id));
    for (uint32_t id = 1; id <= pz_catalog_track_count(from); id++)
        pz_writer_define_track(to, pz_catalog_track(from, id));
    for (uint32_t id = 1; id <= pz_catalog_stack_count(from); id++)
        pz_writer_define_stack(to, pz_catalog_stack(from, id));
    for (uint32_t id = 1; id <= pz_catalog_counter_count(from); id++)
        pz_writer_define_counter(to, pz_catalog_counter(from, id));
    for (uint32_t id = 1; id <= pz_catalog_notice_count(from); id++)
        pz_writer_add_notice(to, pz_catalog_notice(from, id));
    const char *key;
    for (uint32_t id = 1; (key = pz_catalog_property_key(from, id)); id++)
        pz_writer_set_property(to, key, pz_catalog_property(from, key));
}

static pz_status copy_attachments(copier *c, pz_error *err)
{
    g_autoptr(GDir) folder = g_dir_open(pz_trace_describe(c->trace)->path, 0, NULL);
    for (const char *file; folder && (file = g_dir_read_name(folder));) {
        if (!g_str_has_suffix(file, ".blob"))
            continue;
        g_autofree char *name = g_strndup(file, strlen(file) - strlen(".blob"));
        g_autoptr(GBytes) blob = NULL;
        PZ_TRY(pz_trace_attachment(c->trace, name, &blob, err));
        PZ_TRY(pz_writer_attach(c->writer, name, g_bytes_get_data(blob, NULL),
                                g_bytes_get_size(blob), err));
    }
    return PZ_OK;
}

static int find_run(const void *key, const void *item)
{
    const id_run *run = item;
    return (*(const int64_t *)key > run->last) - (*(const int64_t *)key < run->first);
}

/* A reference to a zone that was left out becomes none. */
static const pz_site_info *read_values(copier *c, const pz_span *span, pz_value *values)
{
    const pz_site_info *site = pz_catalog_site(c->catalog, span->site);
    memset(values, 0, site->parameter_count * sizeof *values);
    for (uint32_t i = pz_span_arguments(span, site, values); i-- > 0;) {
        if (site->parameters[i].type != PZ_VALUE_SPAN)
            continue;
        const id_run *run = c->id_runs->len ? bsearch(&values[i].integer, c->id_runs->data,
                                                      c->id_runs->len, sizeof *run, find_run)
                                            : NULL;
        values[i].integer = run ? values[i].integer + run->shift : 0;
    }
    return site;
}

static void begin_zone(copier *c, pz_track *track, const pz_span *span)
{
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    const pz_site_info *site = read_values(c, span, values);
    pz_zone_reference zone = {.site = site->id, .words_at = pz_track_next_words_at(track)};
    zone.id = pz_track_begin(track, site, span->start, values);
    g_array_append_val(c->open, zone);

    id_run added = {span->id, span->id, zone.id - span->id};
    id_run *last = c->id_runs->len ? &g_array_index(c->id_runs, id_run, c->id_runs->len - 1) : NULL;
    if (last && last->last + 1 == span->id && last->shift == added.shift)
        last->last++;
    else
        g_array_append_val(c->id_runs, added);
}

/* Values that came late are seen only at the end. They may have replaced others at the same site.
 */
static void end_zone(copier *c, pz_track *track, const pz_span *span, const pz_counts *counts)
{
    if (c->open->len == 0)
        return;
    uint32_t depth = c->open->len - 1;
    pz_zone_reference *zone = &g_array_index(c->open, pz_zone_reference, depth);
    g_autofree pz_span *begun =
        span->argument_words ? pz_track_open_zone(track, depth, zone) : NULL;
    if (zone->site != span->site || (begun && !pz_span_has_same_arguments(begun, span))) {
        pz_value values[PZ_SPAN_ARGUMENTS_MAX];
        const pz_site_info *site = read_values(c, span, values);
        pz_track_amend(track, depth, zone, site, values);
    }
    g_array_set_size(c->open, depth);
    pz_track_end(track, pz_span_end(span), span->flags, counts);
}

/* Those that began before the range and end in it, outermost first. */
static void begin_open_zones(copier *c, pz_track *track, pz_scan_filter filter)
{
    g_autoptr(GPtrArray) open = g_ptr_array_new_with_free_func(g_free);
    filter.start_to = filter.selection.from;
    g_autoptr(pz_scan) scan = pz_scan_open(c->trace, &filter);
    for (const pz_span *span; (span = pz_scan_next(scan));)
        g_ptr_array_add(open, pz_span_copy(span));
    for (guint i = open->len; i-- > 0;)
        begin_zone(c, track, open->pdata[i]);
}

static void list_late_zones(copier *c, pz_scan_filter filter, GHashTable *ids)
{
    filter.start_to = filter.selection.from = filter.selection.to;
    filter.selection.to = INT64_MAX;
    g_autoptr(pz_scan) scan = pz_scan_open(c->trace, &filter);
    for (const pz_span *span; (span = pz_scan_next(scan));)
        g_hash_table_add(ids, (void *)(intptr_t)span->id);
}

static pz_status copy_track(copier *c, pz_selection selection, const pz_track_info *info,
                            pz_error *err)
{
    selection.tracks = &info->id;
    selection.track_count = 1;
    pz_scan_filter filter = pz_scan_all(selection);
    pz_track *track = pz_writer_track(c->writer, info->id);
    g_autoptr(GHashTable) late = g_hash_table_new(NULL, NULL);
    bool nests = pz_catalog_kind(c->catalog, info->kind)->shape == PZ_NESTED_SPANS;
    if (nests) {
        begin_open_zones(c, track, filter);
        list_late_zones(c, filter, late);
        filter.beginnings = true;
    }

    g_autoptr(pz_scan) scan = pz_scan_open(c->trace, &filter);
    for (const pz_span *span; (span = pz_scan_next(scan));) {
        pz_counts counts;
        pz_span_counts(span, &counts);
        if (!nests) {
            pz_value values[PZ_SPAN_ARGUMENTS_MAX];
            const pz_site_info *site = read_values(c, span, values);
            pz_track_add(track, site, span->start, pz_span_end(span), span->depth, span->flags,
                         values, &counts);
        } else if (!(span->flags & PZ_SPAN_BEGINNING)) {
            end_zone(c, track, span, &counts);
        } else if (!g_hash_table_contains(late, (void *)(intptr_t)span->id)) {
            begin_zone(c, track, span);
        }
        if (++c->copied % COMMIT_STEP == 0)
            PZ_TRY(pz_writer_commit(c->writer, err));
    }
    pz_track_close(track, track->last_time);
    g_array_set_size(c->open, 0);
    return pz_scan_status(scan, err);
}

pz_status pz_trace_excerpt(pz_trace *trace, const pz_selection *selection, const char *path,
                           pz_error *err)
{
    const pz_trace_info *info = pz_trace_describe(trace);
    g_autoptr(pz_writer) writer = NULL;
    g_autoptr(GArray) id_runs = g_array_new(false, false, sizeof(id_run));
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(pz_zone_reference));
    PZ_TRY(pz_writer_create(path, &(pz_writer_options){.unit = info->unit}, &writer, err));
    copier c = {trace, pz_trace_catalog(trace), writer, id_runs, open};
    pz_writer_set_wall_start(writer, info->wall_start_ns);
    pz_writer_add_lost(writer, info->lost_events);
    copy_definitions(c.catalog, writer);
    PZ_TRY(copy_attachments(&c, err));

    pz_selection kept = *selection;
    pz_trace_keep_to_detail(trace, &kept);
    if (pz_trace_lacks_detail(trace, selection)) {
        g_autofree char *time = g_strdup_printf("%" G_GINT64_FORMAT, info->detail_from);
        pz_writer_set_property(writer, PZ_PROPERTY_COPIED_FROM, time);
        pz_writer_add_notice(writer, "this copy lacks the early calls that retention had dropped");
    }
    kept.from = MAX(kept.from, 0);
    for (int nests = true; nests >= false; nests--)
        for (uint32_t id = 1; id <= pz_catalog_track_count(c.catalog); id++)
            if (pz_catalog_track(c.catalog, id)->id &&
                (pz_catalog_track_kind(c.catalog, id)->shape == PZ_NESTED_SPANS) == nests)
                PZ_TRY(copy_track(&c, kept, pz_catalog_track(c.catalog, id), err));
    return pz_writer_finish(writer, err);
}

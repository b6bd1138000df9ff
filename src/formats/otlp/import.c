/* SPDX-License-Identifier: MIT */
/* Sorts spans into traces, cuts those into strands, and gives each strand a row that is free. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "formats/chrome/chrome.h"
#include "formats/notices.h"
#include "formats/otlp/arguments.h"
#include "formats/otlp/batches.h"
#include "formats/otlp/fields.h"
#include "formats/otlp/otlp.h"
#include "formats/otlp/strands.h"

enum {
    SCOPE_MAX_BYTES = 1024
};

typedef struct row {
    int64_t free_from;
    guint number;
} row;

typedef struct importer {
    const pz_import_task *task;
    pz_chrome_visit *visit;
    void *context;
    pz_chrome_event event;
    pz_sorter *spans;
    GByteArray *packed;
    GHashTable *processes; /* from a hash of what tells them apart to an index from 1 */
    GPtrArray *pids;       /* by that index, as text */
    GHashTable *used_pids;
    int64_t origin;

    /* For the process being written. */
    GTree *busy_rows, *free_rows;
    guint row_count;
    char tid[24];

    uint64_t untimed, links, cut, repeated, split_traces;
} importer;

static uint64_t hash_bytes(pz_proto bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.at, pz_proto_size(bytes), seed);
}

static pz_proto attribute_of(pz_proto resource, const char *name)
{
    for (pz_proto_field field; pz_proto_next(&resource, &field);) {
        pz_proto key = pz_proto_find(field.bytes, PZ_OTLP_PAIR_KEY).bytes;
        if (field.number == PZ_OTLP_RESOURCE_ATTRIBUTE && pz_proto_size(key) == strlen(name) &&
            memcmp(key.at, name, strlen(name)) == 0)
            return pz_proto_find(field.bytes, PZ_OTLP_PAIR_VALUE).bytes;
    }
    return resource;
}

static pz_status find_process(importer *im, pz_proto resource, uint32_t *process, pz_error *err)
{
    static const char *const identity[] = {"service.name", "service.namespace",
                                           "service.instance.id", "host.name", "process.pid"};
    uint64_t hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(identity); i++)
        hash = hash_bytes(attribute_of(resource, identity[i]), hash + 1);
    if ((*process = GPOINTER_TO_UINT(g_hash_table_lookup(im->processes, GSIZE_TO_POINTER(hash)))))
        return PZ_OK;

    /* Services in containers often share a pid. */
    uint64_t pid = pz_proto_find(attribute_of(resource, "process.pid"), PZ_OTLP_VALUE_INT).value;
    bool is_own = pid && g_hash_table_add(im->used_pids, GSIZE_TO_POINTER(pid));
    char *text = is_own ? g_strdup_printf("%" PRIu64, pid)
                        : g_strdup_printf("service %u", im->pids->len + 1);
    g_ptr_array_add(im->pids, text);
    *process = im->pids->len;
    g_hash_table_insert(im->processes, GSIZE_TO_POINTER(hash), GUINT_TO_POINTER(*process));
    g_autofree char *name = pz_proto_text(
        pz_proto_find(attribute_of(resource, "service.name"), PZ_OTLP_VALUE_STRING).bytes);
    pz_chrome_event_set_naming(&im->event, text, NULL, name);
    return im->visit(im->context, &im->event, err);
}

static uint64_t span_key(pz_proto span, uint64_t field, uint64_t trace)
{
    pz_proto id = pz_proto_find(span, field).bytes;
    return pz_proto_size(id) ? hash_bytes(id, trace) : 0;
}

static void take_span(importer *im, uint32_t process, pz_proto scope, pz_proto span)
{
    uint64_t trace = hash_bytes(pz_proto_find(span, PZ_OTLP_SPAN_TRACE_ID).bytes, 0);
    pz_otlp_record record;
    memset(&record, 0, sizeof record); /* records are compared, padding and all */
    record.start = (int64_t)pz_proto_find(span, PZ_OTLP_SPAN_START).value;
    record.end = (int64_t)pz_proto_find(span, PZ_OTLP_SPAN_END).value;
    record.key = span_key(span, PZ_OTLP_SPAN_ID, trace);
    record.parent_key = span_key(span, PZ_OTLP_SPAN_PARENT_ID, trace);
    record.process = process;
    record.scope_bytes = (uint32_t)MIN(pz_proto_size(scope), SCOPE_MAX_BYTES);
    if (record.start <= 0 || record.end < record.start || record.end > PZ_TIME_MAX) {
        im->untimed++;
        return;
    }
    im->origin = MIN(im->origin, record.start);
    g_byte_array_append(g_byte_array_set_size(im->packed, 0), (const void *)&record, sizeof record);
    g_byte_array_append(im->packed, scope.at, record.scope_bytes);
    g_byte_array_append(im->packed, span.at, (guint)pz_proto_size(span));
    pz_sort_key key = {trace, record.start, record.end, (int64_t)pz_sorter_count(im->spans)};
    pz_sorter_add(im->spans, key, im->packed->data, im->packed->len);
}

static pz_status take_batch(void *context, pz_proto batch, pz_error *err)
{
    importer *im = context;
    uint32_t process;
    PZ_TRY(find_process(im, pz_proto_find(batch, PZ_OTLP_BATCH_RESOURCE).bytes, &process, err));
    for (pz_proto_field group, span; pz_proto_next(&batch, &group);) {
        if (group.number != PZ_OTLP_BATCH_GROUP)
            continue;
        pz_proto scope = pz_proto_find(group.bytes, PZ_OTLP_GROUP_SCOPE).bytes;
        pz_proto name = pz_proto_find(scope, PZ_OTLP_SCOPE_NAME).bytes;
        while (pz_proto_next(&group.bytes, &span))
            if (span.number == PZ_OTLP_GROUP_SPAN)
                take_span(im, process, name, span.bytes);
    }
    return pz_sorter_status(im->spans, err);
}

static int compare_rows(gconstpointer left, gconstpointer right, G_GNUC_UNUSED gpointer unused)
{
    const row *a = left, *b = right;
    if (a->free_from != b->free_from)
        return a->free_from < b->free_from ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static row *first_row(GTree *rows)
{
    GTreeNode *first = g_tree_node_first(rows);
    return first ? g_tree_node_key(first) : NULL;
}

/* Takes the lowest row that is free. */
static void choose_row(importer *im, const pz_otlp_record *strand)
{
    row *chosen;
    while ((chosen = first_row(im->busy_rows)) && chosen->free_from <= strand->start) {
        g_tree_steal(im->busy_rows, chosen);
        chosen->free_from = 0;
        g_tree_insert(im->free_rows, chosen, NULL);
    }
    if (!(chosen = first_row(im->free_rows)))
        (chosen = g_new0(row, 1))->number = ++im->row_count;
    else
        g_tree_steal(im->free_rows, chosen);
    chosen->free_from = strand->end;
    g_tree_insert(im->busy_rows, chosen, NULL);
    snprintf(im->tid, sizeof im->tid, "row %u", chosen->number);
}

static void begin_event(importer *im, const pz_otlp_record *record, const char *phase, int64_t time,
                        pz_proto name)
{
    pz_chrome_event *event = &im->event;
    pz_chrome_event_reset(event);
    g_string_assign(event->fields[PZ_CHROME_PHASE], phase);
    g_string_assign(event->fields[PZ_CHROME_PID], im->pids->pdata[record->process - 1]);
    g_string_assign(event->fields[PZ_CHROME_TID], im->tid);
    g_string_append_len(event->fields[PZ_CHROME_NAME], (const char *)name.at,
                        (gssize)MIN(pz_proto_size(name), PZ_SPAN_STRING_MAX_BYTES));
    event->has_time = true;
    event->time_ns = time;
}

static void add_flow(importer *im, uint64_t parent_key, pz_flow_role role)
{
    g_array_append_vals(im->event.flows, &(pz_chrome_flow){parent_key, parent_key >> 1, role}, 1);
}

static pz_status write_edge(importer *im, const pz_sort_record *edge, pz_error *err)
{
    pz_otlp_record record;
    memcpy(&record, edge->bytes, sizeof record);
    if (record.is_end) {
        begin_event(im, &record, "E", record.end, (pz_proto){0});
        return im->visit(im->context, &im->event, err);
    }
    if (record.starts_strand)
        choose_row(im, &record);
    bool is_broken = false;
    const uint8_t *scope = edge->bytes + sizeof record;
    pz_proto span = {scope + record.scope_bytes, edge->bytes + edge->size, &is_broken};
    begin_event(im, &record, "B", record.start, pz_proto_find(span, PZ_OTLP_SPAN_NAME).bytes);
    g_string_append_len(im->event.fields[PZ_CHROME_CATEGORY], (const char *)scope,
                        record.scope_bytes);
    im->cut += pz_otlp_put_span_arguments(im->event.arguments, span);
    if (record.has_followers)
        add_flow(im, record.key, PZ_FLOW_PARENT);
    if (record.follows_parent)
        add_flow(im, record.parent_key, PZ_FLOW_TAKE);
    PZ_TRY(im->visit(im->context, &im->event, err));

    for (pz_proto_field field; pz_proto_next(&span, &field);) {
        im->links += field.number == PZ_OTLP_SPAN_LINK;
        if (field.number != PZ_OTLP_SPAN_EVENT)
            continue;
        int64_t time = (int64_t)pz_proto_find(field.bytes, PZ_OTLP_EVENT_TIME).value;
        if (time <= 0 || time > PZ_TIME_MAX) {
            im->untimed++;
            continue;
        }
        im->origin = MIN(im->origin, time);
        begin_event(im, &record, "i", time, pz_proto_find(field.bytes, PZ_OTLP_EVENT_NAME).bytes);
        im->cut += pz_otlp_put_attributes(im->event.arguments, field.bytes, PZ_OTLP_EVENT_ATTRIBUTE,
                                          PZ_SPAN_ARGUMENTS_MAX);
        PZ_TRY(im->visit(im->context, &im->event, err));
    }
    return is_broken ? pz_fail(err, PZ_ERR_FORMAT, "%s is damaged inside a span", im->task->path)
                     : PZ_OK;
}

static pz_status run_steps(importer *im, pz_error *err)
{
    const pz_import_task *task = im->task;
    PZ_TRY(pz_otlp_read_batches(task, take_batch, im, err));
    if (pz_sorter_count(im->spans) == 0)
        return pz_fail(err, PZ_ERR_FORMAT, "%s holds no spans with a start and an end", task->path);
    g_autoptr(pz_sorter) edges = pz_sorter_new(pz_writer_path(task->writer), task->sort_bytes);
    PZ_TRY(pz_otlp_find_strands(im->spans, edges, &im->repeated, &im->split_traces, err));
    g_clear_pointer(&im->spans, pz_sorter_free);

    uint64_t process = 0;
    for (const pz_sort_record *edge; (edge = pz_sorter_next(edges)); process = edge->key.group) {
        if (edge->key.group != process) {
            g_tree_remove_all(im->busy_rows);
            g_tree_remove_all(im->free_rows);
            im->row_count = 0;
        }
        PZ_TRY(write_edge(im, edge, err));
    }
    pz_writer_set_wall_start(task->writer, im->origin);
    pz_notice_count(task->writer, "skipped spans and events with no usable times", im->untimed);
    pz_notice_count(task->writer, "skipped spans that the file has twice", im->repeated);
    pz_notice_count(task->writer, "skipped links between spans", im->links);
    pz_notice_count(task->writer, "skipped attributes past the 27th of a span", im->cut);
    pz_notice_count(task->writer,
                    "cuts in traces of over 128 MiB, across which spans lose their parents",
                    im->split_traces);
    return pz_sorter_status(edges, err);
}

static pz_status read_events(const pz_import_task *task, pz_chrome_visit *visit, void *context,
                             pz_error *err)
{
    importer im = {task, visit, context, .origin = PZ_TIME_MAX};
    g_autoptr(GByteArray) packed = im.packed = g_byte_array_new();
    g_autoptr(GHashTable) processes = im.processes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) used_pids = im.used_pids = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) pids = im.pids = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GTree) busy_rows = im.busy_rows = g_tree_new_full(compare_rows, NULL, g_free, NULL);
    g_autoptr(GTree) free_rows = im.free_rows = g_tree_new_full(compare_rows, NULL, g_free, NULL);
    im.spans = pz_sorter_new(pz_writer_path(task->writer), task->sort_bytes);
    pz_chrome_event_init(&im.event);
    pz_status status = run_steps(&im, err);
    pz_chrome_event_clear(&im.event);
    g_clear_pointer(&im.spans, pz_sorter_free);
    return status;
}

pz_status pz_otlp_import(const pz_import_task *task, pz_error *err)
{
    return pz_chrome_import_with(read_events, task, err);
}

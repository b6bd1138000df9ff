/* SPDX-License-Identifier: MIT */
/* One trace at a time is in memory. */
#include "formats/otlp/strands.h"

#include <string.h>

enum {
    TRACE_MAX_BYTES = 128 << 20
};

typedef struct node {
    pz_otlp_record record;
    struct node *parent; /* if it nests there */
    struct node *first_child, *last_child, *next;
    bool is_written;
    size_t size;
    uint8_t bytes[];
} node;

static void link_to_parent(node *child, node *parent)
{
    const pz_otlp_record *own = &child->record, *outer = &parent->record;
    int64_t free_from = parent->last_child ? parent->last_child->record.end : outer->start;
    if (own->process != outer->process || own->start < free_from || own->end > outer->end) {
        child->record.follows_parent = parent->record.has_followers = true;
        return;
    }
    child->parent = parent;
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = child;
    parent->last_child = child;
}

static void add_edge(pz_sorter *edges, pz_sort_key *key, node *span, bool is_end)
{
    span->record.is_end = is_end;
    span->is_written = true;
    memcpy(span->bytes, &span->record, sizeof span->record);
    key->third++;
    pz_sorter_add(edges, *key, span->bytes, is_end ? sizeof span->record : span->size);
}

static node *unwritten(node *span)
{
    while (span && span->is_written)
        span = span->next;
    return span;
}

static void write_strand(pz_sorter *edges, node *root)
{
    pz_sort_key key = {root->record.process, root->record.start, (int64_t)pz_sorter_count(edges)};
    root->record.starts_strand = true;
    for (node *span = root, *next; span;) {
        if (!span->is_written)
            add_edge(edges, &key, span, false);
        if ((next = span->first_child = unwritten(span->first_child))) {
            span = next;
        } else {
            add_edge(edges, &key, span, true);
            span = span == root ? NULL : span->parent;
        }
    }
}

static void write_trace(GPtrArray *nodes, GHashTable *by_key, pz_sorter *edges)
{
    for (guint i = 0; i < nodes->len; i++) {
        node *span = nodes->pdata[i];
        node *parent = g_hash_table_lookup(by_key, GSIZE_TO_POINTER(span->record.parent_key));
        if (parent && parent != span)
            link_to_parent(span, parent);
    }
    /* The second round is for spans that are their own ancestors. */
    for (int round = 0; round < 2; round++) {
        for (guint i = 0; i < nodes->len; i++) {
            node *span = nodes->pdata[i];
            if (!span->is_written && (round || !span->parent))
                write_strand(edges, span);
        }
    }
    g_hash_table_remove_all(by_key);
    g_ptr_array_set_size(nodes, 0);
}

pz_status pz_otlp_find_strands(pz_sorter *spans, pz_sorter *edges, uint64_t *repeated,
                               uint64_t *split_traces, pz_error *err)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
    uint64_t trace = 0;
    size_t held = 0;
    for (const pz_sort_record *record; (record = pz_sorter_next(spans));) {
        if (record->key.group != trace || held > TRACE_MAX_BYTES) {
            *split_traces += record->key.group == trace;
            write_trace(nodes, by_key, edges);
            held = 0;
        }
        trace = record->key.group;
        node *span = g_malloc0(sizeof *span + record->size);
        span->size = record->size;
        memcpy(span->bytes, record->bytes, record->size);
        memcpy(&span->record, record->bytes, sizeof span->record);
        const node *twin = g_hash_table_lookup(by_key, GSIZE_TO_POINTER(span->record.key));
        if (twin && twin->size == span->size && memcmp(twin->bytes, span->bytes, span->size) == 0) {
            ++*repeated;
            g_free(span);
            continue;
        }
        if (span->record.key)
            g_hash_table_insert(by_key, GSIZE_TO_POINTER(span->record.key), span);
        g_ptr_array_add(nodes, span);
        held += sizeof *span + record->size;
    }
    write_trace(nodes, by_key, edges);
    PZ_TRY(pz_sorter_status(spans, err));
    return pz_sorter_status(edges, err);
}

/* SPDX-License-Identifier: MIT */
/*
 * Pairs begins with ends. An end with a name closes the latest open begin of that name, or
 * nothing; an end with none closes the latest begin.
 */
#include "formats/chrome/import.h"

enum {
    NAME_BUCKETS = 4096,
    PROGRESS_STEP = 1 << 16
};

typedef struct open_begin {
    pz_sort_key key;
    uint8_t *bytes;
    size_t size;
    guint name_hash;
    uint32_t level;
    int64_t parent_end; /* when the begin around it was closed, while this one stayed open */
} open_begin;

typedef struct pairing {
    pz_chrome_importer *importer;
    GArray *open;
    GByteArray *merged;
    uint32_t open_by_name[NAME_BUCKETS]; /* spares a stray end the walk down a deep stack */
} pairing;

static bool has_argument(pz_input in, const char *name)
{
    for (pz_chrome_argument argument; pz_chrome_get_argument(&in, &argument);)
        if (strcmp(argument.name, name) == 0)
            return true;
    return false;
}

/* Where both have an argument of one name, the format lets the end's win. */
static pz_input merge_arguments(GByteArray *out, pz_input of_begin, pz_input of_end)
{
    g_byte_array_set_size(out, 0);
    for (pz_chrome_argument argument; pz_chrome_get_argument(&of_begin, &argument);)
        if (!has_argument(of_end, argument.name))
            pz_chrome_put_argument(out, &argument);
    g_byte_array_append(out, of_end.at, (guint)pz_input_left(&of_end));
    return pz_input_of(out->data, out->len);
}

static bool is_inside_namesake(const pairing *p, guint index, const char *name)
{
    const open_begin *open = (const open_begin *)p->open->data;
    if (p->open_by_name[open[index].name_hash % NAME_BUCKETS] < 2)
        return false;
    for (guint outer = index; outer-- > 0;)
        if (open[outer].name_hash == open[index].name_hash &&
            strcmp(pz_chrome_item_of(open[outer].bytes, open[outer].size).name, name) == 0)
            return true;
    return false;
}

/* `end` is NULL for a begin that has none. */
static void close_begin(pairing *p, guint index, const pz_chrome_item *end)
{
    open_begin *begin = &g_array_index(p->open, open_begin, index);
    pz_chrome_item span = pz_chrome_item_of(begin->bytes, begin->size);
    span.record.end = end ? end->record.end : begin->parent_end;
    if (!end)
        span.record.flags = PZ_SPAN_INCOMPLETE | PZ_SPAN_UNFINISHED;
    else if (pz_input_left(&end->arguments))
        span.arguments = merge_arguments(p->merged, span.arguments, end->arguments);
    span.record.is_nested =
        span.record.kind == PZ_KIND_ASYNC && is_inside_namesake(p, index, span.name);
    if (index + 1 < p->open->len)
        begin[1].parent_end = MIN(begin[1].parent_end, span.record.end);

    /* Begins and ends alone say exactly how zones nest; among whole spans only times can. */
    const pz_chrome_owner *thread = p->importer->owners->pdata[span.record.thread];
    pz_sort_key key = begin->key;
    key.group = pz_chrome_group(span.record.kind, thread);
    if (thread->has_whole_spans || span.record.kind != PZ_KIND_ZONE)
        key.second = -span.record.end;
    else
        span.record.level = begin->level;
    pz_chrome_add_item(p->importer, p->importer->spans, key, &span);

    p->open_by_name[begin->name_hash % NAME_BUCKETS]--;
    g_free(begin->bytes);
    g_array_remove_index(p->open, index);
}

static void close_all(pairing *p)
{
    open_begin *open = (open_begin *)p->open->data;
    for (guint i = 1; i < p->open->len; i++)
        if (open[i - 1].parent_end >= open[i].key.first)
            open[i].parent_end = MIN(open[i].parent_end, open[i - 1].parent_end);
    while (p->open->len)
        close_begin(p, p->open->len - 1, NULL);
}

static void take_end(pairing *p, const pz_chrome_item *end)
{
    guint hash = g_str_hash(end->name);
    bool nameless = !*end->name;
    guint count = nameless || p->open_by_name[hash % NAME_BUCKETS] ? p->open->len : 0;
    for (guint index = count; index-- > 0;) {
        const open_begin *begin = &g_array_index(p->open, open_begin, index);
        if (nameless ||
            (begin->name_hash == hash &&
             strcmp(pz_chrome_item_of(begin->bytes, begin->size).name, end->name) == 0)) {
            close_begin(p, index, end);
            return;
        }
    }
    p->importer->stray_ends++;
}

static void take_begin(pairing *p, const pz_sort_record *record, const pz_chrome_item *item)
{
    GArray *open = p->open;
    if (open->len == PZ_DEPTH_MAX) {
        p->importer->too_deep++;
        return;
    }
    open_begin begin = {.key = record->key,
                        .bytes = g_memdup2(record->bytes, record->size),
                        .size = record->size,
                        .name_hash = g_str_hash(item->name),
                        .level = 1,
                        .parent_end = PZ_CHROME_OPEN_END};
    if (open->len)
        begin.level += g_array_index(open, open_begin, open->len - 1).level;
    p->open_by_name[begin.name_hash % NAME_BUCKETS]++;
    g_array_append_val(open, begin);
}

pz_status pz_chrome_pair_edges(pz_chrome_importer *importer, const pz_progress *progress,
                               pz_error *err)
{
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(open_begin));
    g_autoptr(GByteArray) merged = g_byte_array_new();
    pairing p = {importer, open, merged};
    uint64_t group = 0, done = 0;
    bool wanted = true;
    for (const pz_sort_record *record; wanted && (record = pz_sorter_next(importer->edges));) {
        if (record->key.group != group)
            close_all(&p);
        group = record->key.group;
        pz_chrome_item item = pz_chrome_item_of(record->bytes, record->size);
        if (item.record.is_end)
            take_end(&p, &item);
        else
            take_begin(&p, record, &item);
        if (++done % PROGRESS_STEP == 0)
            wanted = pz_progress_step(progress, done, pz_sorter_count(importer->edges));
    }
    close_all(&p);
    if (!wanted)
        return pz_fail_cancelled(err);
    return pz_sorter_status(importer->edges, err);
}

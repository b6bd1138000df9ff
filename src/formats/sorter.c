/* SPDX-License-Identifier: MIT */
/* An external merge sort, with a single merge. */
#include "formats/sorter.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"

enum {
    TRANSFER_BYTES = 64 << 10,
    PREFETCH_ENTRIES = 12
};

typedef struct entry {
    pz_sort_key key;
    uint32_t offset, size; /* in the arena; in the file the bytes follow the entry */
} entry;

typedef struct run {
    uint64_t at, end; /* what is still in the file */
    GByteArray *buffer;
    size_t used;
    pz_sort_record record;
} run;

struct pz_sorter {
    char *folder;
    size_t memory_bytes;
    uint64_t count;
    GArray *entries;
    GByteArray *arena;
    bool out_of_order, reading;
    size_t next_entry;
    pz_sort_record record;

    int fd;
    uint64_t file_bytes;
    GArray *runs; /* while reading, a heap of those that have a record */
    pz_error error;
};

static inline int compare_keys(const void *left, const void *right)
{
    const pz_sort_key *a = left, *b = right;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    if (a->second != b->second)
        return a->second < b->second ? -1 : 1;
    return (a->third > b->third) - (a->third < b->third);
}

static void clear_run(void *item)
{
    g_byte_array_unref(((run *)item)->buffer);
}

pz_sorter *pz_sorter_new(const char *folder, size_t memory_bytes)
{
    pz_sorter *sorter = g_new0(pz_sorter, 1);
    sorter->folder = g_strdup(folder);
    sorter->memory_bytes = memory_bytes;
    sorter->entries = g_array_new(false, false, sizeof(entry));
    sorter->arena = g_byte_array_sized_new(1);
    sorter->runs = g_array_new(false, false, sizeof(run));
    g_array_set_clear_func(sorter->runs, clear_run);
    sorter->fd = -1;
    return sorter;
}

void pz_sorter_free(pz_sorter *sorter)
{
    if (sorter->fd >= 0)
        close(sorter->fd);
    g_clear_pointer(&sorter->entries, g_array_unref);
    g_clear_pointer(&sorter->arena, g_byte_array_unref);
    g_array_unref(sorter->runs);
    g_free(sorter->folder);
    g_free(sorter);
}

static void fail(pz_sorter *sorter)
{
    if (sorter->error.status == PZ_OK)
        sorter->error.status =
            pz_fail_errno(&sorter->error, "cannot sort events in %s", sorter->folder);
}

/* Events come nearly in order, or as a few such rows in turn, so halves often need no merging. */
static void merge_sort(entry *entries, size_t count, entry *spare)
{
    size_t half = count / 2;
    if (half == 0)
        return;
    merge_sort(entries, half, spare);
    merge_sort(entries + half, count - half, spare);
    entry *out = entries, *right = entries + half;
    if (compare_keys(right - 1, right) <= 0)
        return;
    while (compare_keys(out, right) <= 0)
        out++;
    const entry *left = spare, *left_end = mempcpy(spare, out, (size_t)(right - out) * sizeof *out);
    while (left < left_end)
        *out++ = right < entries + count && compare_keys(right, left) < 0 ? *right++ : *left++;
}

static void sort_entries(pz_sorter *sorter)
{
    if (sorter->out_of_order) {
        g_autofree entry *spare = g_new(entry, sorter->entries->len / 2);
        merge_sort((entry *)sorter->entries->data, sorter->entries->len, spare);
    }
    sorter->out_of_order = false;
}

/* Sorted entries lead all over the arena. */
static const entry *entry_at(const pz_sorter *sorter, size_t index)
{
    const entry *item = &g_array_index(sorter->entries, entry, index);
    if (index + PREFETCH_ENTRIES < sorter->entries->len) {
        const uint8_t *later = sorter->arena->data + item[PREFETCH_ENTRIES].offset;
        __builtin_prefetch(later);
        __builtin_prefetch(later + item[PREFETCH_ENTRIES].size);
    }
    return item;
}

static void spill(pz_sorter *sorter)
{
    if (sorter->fd < 0) {
        g_autofree char *path = g_build_filename(sorter->folder, "sort-XXXXXX", NULL);
        if ((sorter->fd = g_mkstemp(path)) < 0 || unlink(path) != 0)
            fail(sorter);
    }
    sort_entries(sorter);
    run added = {.at = sorter->file_bytes, .buffer = g_byte_array_new()};
    g_autoptr(GByteArray) out = g_byte_array_new();
    for (guint i = 0; i < sorter->entries->len && sorter->error.status == PZ_OK; i++) {
        const entry *item = entry_at(sorter, i);
        g_byte_array_append(out, (const guint8 *)item, sizeof *item);
        g_byte_array_append(out, sorter->arena->data + item->offset, item->size);
        if (out->len < TRANSFER_BYTES && i + 1 < sorter->entries->len)
            continue;
        if (!pz_write_at(sorter->fd, out->data, out->len, sorter->file_bytes))
            fail(sorter);
        sorter->file_bytes += out->len;
        g_byte_array_set_size(out, 0);
    }
    added.end = sorter->file_bytes;
    g_array_append_val(sorter->runs, added);
    g_array_set_size(sorter->entries, 0);
    g_byte_array_set_size(sorter->arena, 0);
}

void pz_sorter_add(pz_sorter *sorter, pz_sort_key key, const void *bytes, size_t size)
{
    GArray *entries = sorter->entries;
    if (entries->len && compare_keys(&g_array_index(entries, entry, entries->len - 1), &key) > 0)
        sorter->out_of_order = true;
    entry added = {key, sorter->arena->len, (uint32_t)size};
    g_array_append_val(entries, added);
    g_byte_array_append(sorter->arena, bytes, (guint)size);
    sorter->count++;
    if (sorter->arena->len + entries->len * sizeof(entry) >= sorter->memory_bytes)
        spill(sorter);
}

uint64_t pz_sorter_count(const pz_sorter *sorter)
{
    return sorter->count;
}

/* Makes the run's buffer hold `size` bytes that have not been used. */
static bool fill(pz_sorter *sorter, run *source, size_t size)
{
    size_t held = source->buffer->len - source->used;
    if (held >= size)
        return true;
    size_t more = MIN(MAX(size, (size_t)TRANSFER_BYTES) - held, source->end - source->at);
    if (held + more < size)
        return false;
    g_byte_array_remove_range(source->buffer, 0, (guint)source->used);
    g_byte_array_set_size(source->buffer, (guint)(held + more));
    source->used = 0;
    if (!pz_read_at(sorter->fd, source->buffer->data + held, more, source->at)) {
        fail(sorter);
        return false;
    }
    source->at += more;
    return true;
}

static bool advance(pz_sorter *sorter, run *source)
{
    entry item;
    if (!fill(sorter, source, sizeof item))
        return false;
    memcpy(&item, source->buffer->data + source->used, sizeof item);
    source->used += sizeof item;
    if (!fill(sorter, source, item.size))
        return false;
    source->record = (pz_sort_record){item.key, source->buffer->data + source->used, item.size};
    source->used += item.size;
    return true;
}

static void sift_down(GArray *heap, guint at)
{
    run *runs = (run *)heap->data;
    for (guint child; (child = 2 * at + 1) < heap->len; at = child) {
        if (child + 1 < heap->len && compare_keys(&runs[child + 1].record, &runs[child].record) < 0)
            child++;
        if (compare_keys(&runs[at].record, &runs[child].record) <= 0)
            return;
        run moved = runs[at];
        runs[at] = runs[child];
        runs[child] = moved;
    }
}

/* Moves a run of the heap on by one record. */
static void step(pz_sorter *sorter, guint at)
{
    if (!advance(sorter, &g_array_index(sorter->runs, run, at)))
        g_array_remove_index_fast(sorter->runs, at);
    sift_down(sorter->runs, at);
}

static void begin_reading(pz_sorter *sorter)
{
    sorter->reading = true;
    if (sorter->runs->len == 0) {
        sort_entries(sorter);
        return;
    }
    if (sorter->entries->len)
        spill(sorter);
    g_clear_pointer(&sorter->entries, g_array_unref);
    g_clear_pointer(&sorter->arena, g_byte_array_unref);
    for (guint at = sorter->runs->len; at-- > 0;)
        step(sorter, at);
}

const pz_sort_record *pz_sorter_next(pz_sorter *sorter)
{
    if (!sorter->reading)
        begin_reading(sorter);
    else if (sorter->runs->len)
        step(sorter, 0);

    if (sorter->error.status != PZ_OK)
        return NULL;
    if (sorter->runs->len)
        return &g_array_index(sorter->runs, run, 0).record;
    if (!sorter->entries || sorter->next_entry == sorter->entries->len)
        return NULL;
    const entry *item = entry_at(sorter, sorter->next_entry++);
    sorter->record = (pz_sort_record){item->key, sorter->arena->data + item->offset, item->size};
    return &sorter->record;
}

pz_status pz_sorter_status(const pz_sorter *sorter, pz_error *err)
{
    if (sorter->error.status != PZ_OK && err)
        *err = sorter->error;
    return sorter->error.status;
}

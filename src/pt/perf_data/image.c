/* SPDX-License-Identifier: MIT */
/* Replays the side records into address spaces, threads and the turns they took on each CPU. */
#include "pt/perf_data/image.h"

#include <string.h>

#include "pt/code/finder.h"

typedef struct filter {
    uint64_t offset, size; /* an address, if there is no path */
    const char *path;
} filter;

struct pz_pt_image {
    pz_pt_code_finder *finder;
    GPtrArray *spaces;        /* owns them */
    GHashTable *latest_space; /* by pid */
    GHashTable *threads;      /* by tid */
    GHashTable *turns;        /* by CPU */
    pz_pt_space *everywhere;  /* the kernel and --image files */
    GArray *filters;
};

static void free_space(void *pointer)
{
    g_ptr_array_unref(((pz_pt_space *)pointer)->mappings);
    g_free(pointer);
}

static pz_pt_space *new_space(pz_pt_image *image, uint64_t from)
{
    pz_pt_space *space = g_new(pz_pt_space, 1);

    *space = (pz_pt_space){from, g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(image->spaces, space);
    return space;
}

static pz_pt_space *latest_space(const pz_pt_image *image, int32_t pid)
{
    return g_hash_table_lookup(image->latest_space, GINT_TO_POINTER(pid));
}

static pz_pt_space *start_space(pz_pt_image *image, int32_t pid, uint64_t from)
{
    pz_pt_space *space = new_space(image, from);

    space->earlier = latest_space(image, pid);
    g_hash_table_insert(image->latest_space, GINT_TO_POINTER(pid), space);
    return space;
}

pz_pt_thread *pz_pt_image_thread(pz_pt_image *image, int32_t tid)
{
    pz_pt_thread *thread = g_hash_table_lookup(image->threads, GINT_TO_POINTER(tid));

    if (!thread) {
        thread = g_new(pz_pt_thread, 1);
        *thread = (pz_pt_thread){.pid = tid, .tid = tid};
        g_hash_table_insert(image->threads, GINT_TO_POINTER(tid), thread);
    }
    return thread;
}

static void add_turn(pz_pt_image *image, const pz_pt_side *side, pz_pt_thread *thread)
{
    GArray *turns = g_hash_table_lookup(image->turns, GINT_TO_POINTER(side->cpu));

    if (!turns) {
        turns = g_array_new(false, false, sizeof(pz_pt_turn));
        g_hash_table_insert(image->turns, GINT_TO_POINTER(side->cpu), turns);
    }
    if (!turns->len || g_array_index(turns, pz_pt_turn, turns->len - 1).thread != thread)
        g_array_append_vals(turns, &(pz_pt_turn){side->when, thread}, 1);
}

static void add_mapping(pz_pt_image *image, const pz_pt_side *side)
{
    pz_pt_space *space =
        side->pid == PZ_PT_NOBODY ? image->everywhere : latest_space(image, side->pid);
    pz_pt_mapping mapping = {side->address, side->size, side->file_offset,
                             side->when,    side->text, side->build_id};

    if (!space)
        space = start_space(image, side->pid, side->when);
    g_ptr_array_add(space->mappings, g_memdup2(&mapping, sizeof mapping));
}

static void replay(pz_pt_image *image, const pz_pt_side *side)
{
    pz_pt_thread *thread = side->tid == PZ_PT_NOBODY ? NULL : pz_pt_image_thread(image, side->tid);

    if (thread && side->pid != PZ_PT_NOBODY)
        thread->pid = side->pid;
    if (thread && (side->kind == PZ_PT_SIDE_NAME || side->kind == PZ_PT_SIDE_EXEC))
        thread->name = side->text;

    if (side->kind == PZ_PT_SIDE_MAP) {
        add_mapping(image, side);
    } else if (side->kind == PZ_PT_SIDE_EXEC) {
        start_space(image, side->pid, side->when);
    } else if (side->kind == PZ_PT_SIDE_RUN) {
        add_turn(image, side, thread);
    } else if (side->kind == PZ_PT_SIDE_FORK && thread) {
        pz_pt_space *parent = latest_space(image, side->parent_pid);
        thread->name = pz_pt_image_thread(image, side->parent_tid)->name;
        if (side->pid != side->parent_pid)
            start_space(image, side->pid, side->when)->forked_from = parent;
    }
}

/* perf keeps them as it gave them to the kernel: "filter 0x1139/0x42@/bin/app,stop 0x..". */
static void read_filters(pz_pt_image *image, pz_pt_recording *recording)
{
    g_auto(GStrv) words = g_strsplit_set(recording->filters, " ,", 64);

    for (char **word = words; word[0] && word[1]; word++) {
        char *rest;
        filter range = {.offset = g_ascii_strtoull(word[1], &rest, 16)};
        if (!g_str_equal(word[0], "filter") || *rest != '/')
            continue;
        range.size = g_ascii_strtoull(rest + 1, &rest, 16);
        if (*rest == '@')
            range.path = g_string_chunk_insert(recording->texts, rest + 1);
        g_array_append_val(image->filters, range);
    }
}

pz_status pz_pt_image_new(pz_pt_recording *recording, const pz_pt_code_options *options,
                          pz_pt_image **out, pz_error *err)
{
    pz_pt_image *image = g_new(pz_pt_image, 1);

    *image = (pz_pt_image){
        .finder = pz_pt_code_finder_new(recording, options->symfs),
        .spaces = g_ptr_array_new_with_free_func(free_space),
        .latest_space = g_hash_table_new(NULL, NULL),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .turns = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .filters = g_array_new(false, false, sizeof(filter))};
    image->everywhere = new_space(image, 0);
    for (guint i = 0; i < recording->sides->len; i++)
        replay(image, &g_array_index(recording->sides, pz_pt_side, i));
    if (recording->filters)
        read_filters(image, recording);

    pz_status status =
        pz_pt_code_finder_add_given(image->finder, options, image->everywhere->mappings, err);
    if (status == PZ_OK)
        *out = image;
    else
        pz_pt_image_free(image);
    return status;
}

void pz_pt_image_free(pz_pt_image *image)
{
    if (!image)
        return;
    pz_pt_code_finder_free(image->finder);
    g_ptr_array_unref(image->spaces);
    g_hash_table_unref(image->latest_space);
    g_hash_table_unref(image->threads);
    g_hash_table_unref(image->turns);
    g_array_unref(image->filters);
    g_free(image);
}

const GArray *pz_pt_image_turns(const pz_pt_image *image, int32_t cpu)
{
    return g_hash_table_lookup(image->turns, GINT_TO_POINTER(cpu));
}

const pz_pt_space *pz_pt_image_space(const pz_pt_image *image, int32_t pid, uint64_t when)
{
    const pz_pt_space *space = latest_space(image, pid);

    while (space && space->from > when && space->earlier)
        space = space->earlier;
    return space;
}

/* The last mapping made by `when`. Failing that the first made after: time is an estimate. */
static pz_pt_mapping *find_in(const pz_pt_space *space, uint64_t ip, uint64_t when)
{
    pz_pt_mapping *later = NULL;

    for (; space; when = MIN(when, space->from), space = space->forked_from) {
        for (guint i = space->mappings->len; i--;) {
            pz_pt_mapping *mapping = space->mappings->pdata[i];
            if (ip - mapping->start >= mapping->size)
                continue;
            if (mapping->when <= when)
                return mapping;
            later = mapping;
        }
    }
    return later;
}

const pz_pt_mapping *pz_pt_image_find(pz_pt_image *image, const pz_pt_space *space, uint64_t ip,
                                      uint64_t when)
{
    pz_pt_mapping *mapping = find_in(image->everywhere, ip, UINT64_MAX);

    if (!mapping)
        mapping = find_in(space, ip, when);
    if (mapping && !mapping->looked_for) {
        mapping->looked_for = true;
        mapping->module = pz_pt_code_finder_find(image->finder, mapping->path, mapping->build_id);
    }
    return mapping && mapping->module ? mapping : NULL;
}

bool pz_pt_image_filters_out(pz_pt_image *image, const pz_pt_space *space, uint64_t ip,
                             uint64_t when)
{
    const pz_pt_mapping *mapping = image->filters->len ? find_in(space, ip, when) : NULL;

    for (guint i = 0; i < image->filters->len; i++) {
        const filter *range = &g_array_index(image->filters, filter, i);
        if (range->path && !(mapping && g_str_equal(range->path, mapping->path)))
            continue;
        uint64_t place = range->path ? ip - mapping->start + mapping->offset : ip;
        if (place - range->offset < range->size)
            return false;
    }
    return image->filters->len > 0;
}

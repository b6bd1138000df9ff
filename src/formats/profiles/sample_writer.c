/* SPDX-License-Identifier: MIT */
/* A sample has only the arguments that its file gave, so SQL shows the others as NULL. */
#include "formats/profiles/sample_writer.h"

#include <string.h>
#include <xxhash.h>

#include "formats/notices.h"
#include "store/properties.h"

enum {
    /* The catalog holds every stack in memory. Past these, only the innermost frame is kept. */
    STACKS_MAX = 1 << 19,
    FRAMES_MAX = 1 << 24,
    NAMED_THREADS_MAX = 1 << 14,
    COMMIT_STEP = 1 << 18
};

/* So that no sum of weights overflows. */
#define TOTAL_MAX (UINT64_C(1) << 62)

struct pz_sample_writer {
    pz_writer *writer;
    const pz_site_info *sites[PZ_SAMPLE_MODE_COUNT];
    bool weighs_time;
    GHashTable *stacks;  /* by a hash of their frames */
    GHashTable *tracks;  /* by thread */
    GHashTable *by_name; /* processes, and threads after their process's name and a line feed */
    uint64_t frames, added, total, too_deep, too_many;
};

pz_sample_writer *pz_sample_writer_new(pz_writer *writer, const char *unit, bool has_times)
{
    pz_sample_writer *samples = g_new(pz_sample_writer, 1);
    *samples =
        (pz_sample_writer){.writer = writer,
                           .weighs_time = !unit,
                           .stacks = g_hash_table_new(NULL, NULL),
                           .tracks = g_hash_table_new(NULL, NULL),
                           .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (unit) {
        g_autofree char *notice =
            g_strdup_printf("the samples' weights are in %s, not in time: see their shares", unit);
        pz_writer_add_notice(writer, notice);
        pz_writer_set_property(writer, PZ_PROPERTY_SAMPLE_UNIT, unit);
    }
    if (!has_times) {
        pz_writer_add_notice(writer, "the file does not say when its samples were taken, so the "
                                     "trace has no timeline and no range of time");
        pz_writer_set_property(writer, PZ_PROPERTY_UNTIMED, "yes");
    }
    return samples;
}

void pz_sample_writer_free(pz_sample_writer *samples)
{
    g_hash_table_unref(samples->stacks);
    g_hash_table_unref(samples->tracks);
    g_hash_table_unref(samples->by_name);
    g_free(samples);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, seed);
}

static uint32_t find_stack(pz_sample_writer *samples, const pz_stack_frame *frames, size_t count,
                           bool is_cut, bool may_add)
{
    uint64_t hash = is_cut;
    for (const pz_stack_frame *frame = frames; frame < frames + count; frame++) {
        hash = hash_text(frame->module, hash + frame->address);
        hash = hash_text(frame->file, hash_text(frame->function, hash + frame->line));
    }
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(samples->stacks, GSIZE_TO_POINTER(hash)));
    if (id || !may_add)
        return id;

    g_autofree pz_stack_frame *all = g_new(pz_stack_frame, count + 1);
    memcpy(all, frames, count * sizeof *all);
    all[count] = (pz_stack_frame){.function = PZ_TRUNCATED_FRAME};
    id =
        pz_writer_define_stack(samples->writer, &(pz_stack_info){0, (uint32_t)count + is_cut, all});
    g_hash_table_insert(samples->stacks, GSIZE_TO_POINTER(hash), GUINT_TO_POINTER(id));
    samples->frames += count;
    return id;
}

uint32_t pz_sample_writer_stack(pz_sample_writer *samples, const pz_stack_frame *frames,
                                size_t count)
{
    if (count == 0)
        return 0;
    guint known = g_hash_table_size(samples->stacks);
    bool is_cut = count > PZ_IMPORTED_FRAMES_MAX;
    samples->too_deep += is_cut;
    uint32_t id = find_stack(samples, frames, MIN(count, PZ_IMPORTED_FRAMES_MAX), is_cut,
                             known < STACKS_MAX && samples->frames < FRAMES_MAX);
    if (id)
        return id;
    samples->too_many++;
    return find_stack(samples, frames, 1, true, known < 2 * STACKS_MAX);
}

static uint32_t named(pz_sample_writer *samples, const char *key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(samples->by_name, key));
}

uint32_t pz_sample_writer_thread(pz_sample_writer *samples, const char *process, const char *thread)
{
    g_autofree char *key = g_strconcat("t", process, "\n", thread, NULL);
    uint32_t id = named(samples, key);
    if (id)
        return id;
    if (g_hash_table_size(samples->by_name) >= NAMED_THREADS_MAX && (*process || *thread))
        return pz_sample_writer_thread(samples, "", "");

    char *process_key = g_strconcat("p", process, NULL);
    uint32_t owner = named(samples, process_key);
    if (!owner)
        owner = pz_writer_define_process(samples->writer, &(pz_process_info){.name = process});
    g_hash_table_insert(samples->by_name, process_key, GUINT_TO_POINTER(owner));
    id = pz_writer_define_track(samples->writer,
                                &(pz_track_info){.kind = PZ_KIND_ZONE,
                                                 .process = owner,
                                                 .name = *thread ? thread : "all threads"});
    g_hash_table_insert(samples->by_name, g_steal_pointer(&key), GUINT_TO_POINTER(id));
    return id;
}

static pz_track *track_of(pz_sample_writer *samples, uint32_t thread)
{
    pz_track *track = g_hash_table_lookup(samples->tracks, GUINT_TO_POINTER(thread));
    if (!track) {
        const pz_track_info *owner = pz_catalog_track(pz_writer_catalog(samples->writer), thread);
        pz_track_info info = {
            .kind = PZ_KIND_SAMPLE, .process = owner->process, .thread = thread, .tid = owner->tid};
        track = pz_writer_track(samples->writer, pz_writer_define_track(samples->writer, &info));
        g_hash_table_insert(samples->tracks, GUINT_TO_POINTER(thread), track);
    }
    return track;
}

static const pz_site_info *site_of(pz_sample_writer *samples, pz_sample_mode mode)
{
    /* Totals add up the first argument as time, so another weight does not go there. */
    static const pz_parameter timed[] = {
        {"weight_ns", PZ_VALUE_UINT}, {"stack", PZ_VALUE_STACK}, {"count", PZ_VALUE_UINT}};
    static const pz_parameter counted[] = {
        {"count", PZ_VALUE_UINT}, {"stack", PZ_VALUE_STACK}, {"weight", PZ_VALUE_UINT}};
    if (!samples->sites[mode])
        samples->sites[mode] = pz_writer_define_site(
            samples->writer, &(pz_site_info){.kind = PZ_KIND_SAMPLE,
                                             .name = pz_sample_mode_name(mode),
                                             .parameter_count = G_N_ELEMENTS(timed),
                                             .parameters = samples->weighs_time ? timed : counted});
    return samples->sites[mode];
}

pz_status pz_sample_writer_add(pz_sample_writer *samples, const pz_imported_sample *sample,
                               pz_error *err)
{
    uint64_t larger = MAX(sample->weight, sample->count);
    if (larger > TOTAL_MAX - samples->total)
        return pz_fail(err, PZ_ERR_LIMIT, "the samples' weights add up to more than 2^62");
    samples->total += larger;

    const pz_value values[] = {{.uint = samples->weighs_time ? sample->weight : sample->count},
                               {.uint = sample->stack},
                               {.uint = samples->weighs_time ? sample->count : sample->weight}};
    pz_track_add(track_of(samples, sample->thread), site_of(samples, sample->mode), sample->time,
                 sample->time, 0, 0, values, NULL);
    return ++samples->added % COMMIT_STEP ? PZ_OK : pz_writer_commit(samples->writer, err);
}

uint64_t pz_sample_writer_finish(pz_sample_writer *samples)
{
    pz_notice_count(samples->writer, "stacks over 1,024 deep, kept without their outer frames",
                    samples->too_deep);
    pz_notice_count(samples->writer,
                    "stacks past the limit of different ones, kept without their callers",
                    samples->too_many);
    return samples->added;
}

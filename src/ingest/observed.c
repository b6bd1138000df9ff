/* SPDX-License-Identifier: MIT */
/* The latest process for each pid, and the latest few threads for each tid. */
#include "ingest/observed.h"

#include <string.h>

#include "ingest/threads.h"

enum {
    PAUSES_KEPT = 16,
    NAMESAKES_KEPT = 8
};

/* One program in one process. Its times are monotonic, but those of its pauses are the trace's. */
typedef struct image {
    uint64_t start_ns, end_ns;
    uint64_t observer_stream; /* 0 until an observer has spoken of it */
    uint64_t runtime_stream;
    int64_t paused_from[PAUSES_KEPT], paused_until[PAUSES_KEPT]; /* the latest first */
    uint32_t process;
    bool has_runtime, declines_states;
} image;

/* A tid has an array of these, the latest last. */
typedef struct known_thread {
    int64_t start;
    uint32_t process, thread;
    bool is_marked, is_observed;
    bool goes_on; /* it is the one before it, whose runtime has started again */
} known_thread;

const pz_layout pz_image_layout =
    PZ_LAYOUT(sizeof(image), PZ_SAVED(1, image, start_ns), PZ_SAVED(2, image, end_ns),
              PZ_SAVED(3, image, observer_stream), PZ_SAVED_ARRAY(4, image, paused_from, int64_t),
              PZ_SAVED_ARRAY(5, image, paused_until, int64_t), PZ_SAVED(6, image, process),
              PZ_SAVED(7, image, has_runtime), PZ_SAVED(8, image, declines_states),
              PZ_SAVED(9, image, runtime_stream));

static const pz_layout namesake_layout = PZ_LAYOUT(
    sizeof(known_thread), PZ_SAVED(1, known_thread, process), PZ_SAVED(2, known_thread, thread),
    PZ_SAVED(3, known_thread, is_marked), PZ_SAVED(4, known_thread, is_observed),
    PZ_SAVED(5, known_thread, start), PZ_SAVED(6, known_thread, goes_on));

const pz_layout pz_known_thread_layout = PZ_LAYOUT_OF_ARRAY(namesake_layout);

static image *find_image(const pz_ingest *ingest, uint64_t pid)
{
    return pz_saved_map_find(&ingest->maps[PZ_MAP_IMAGES], PZ_KEY(0, pid));
}

static image *image_of(const pz_stream *stream)
{
    const pz_process_info *process = pz_catalog_process(pz_stream_catalog(stream), stream->process);
    image *found = find_image(stream->parts.ingest, (uint64_t)process->pid);
    return found && found->process == stream->process ? found : NULL;
}

static bool is_watching(const image *known, uint64_t ns)
{
    return known && known->observer_stream && known->start_ns <= ns && ns <= known->end_ns;
}

uint32_t pz_observed_find_process(const pz_ingest *ingest, const pz_process_record *record)
{
    const image *known = find_image(ingest, record->pid);
    uint64_t ns = record->start_monotonic_ns;
    /* An observer's process begins at the fork or the exec, and its runtime starts after that. */
    bool joins = record->is_observed ? known && !known->observer_stream && known->start_ns >= ns
                                     : is_watching(known, ns) && !known->has_runtime;
    return joins ? known->process : 0;
}

void pz_observed_note_process(pz_stream *stream, const pz_process_record *record)
{
    pz_ingest *ingest = stream->parts.ingest;
    image *known =
        pz_saved_map_put(&ingest->maps[PZ_MAP_IMAGES], PZ_KEY(0, record->pid), sizeof *known);
    if (known->process != stream->process) {
        /* A runtime that starts again is a new process of the trace, and its samples follow it. */
        bool restarts = !record->is_observed && is_watching(known, record->start_monotonic_ns);
        pz_stream *observer = restarts ? pz_saved_map_find(&ingest->maps[PZ_MAP_STREAMS],
                                                           PZ_KEY(0, known->observer_stream))
                                       : NULL;
        if (!observer)
            *known = (image){0};
        known->start_ns = record->start_monotonic_ns;
        known->end_ns = observer ? known->end_ns : UINT64_MAX;
        known->process = stream->process;
        known->declines_states = false;
        if (observer) {
            int64_t time = pz_clock_from_monotonic(&observer->clock, known->start_ns);
            known->paused_until[0] = MIN(known->paused_until[0], time);
            observer->parts.unsaved = true;
            pz_saved_map_touch(&ingest->maps[PZ_MAP_STREAMS], observer);
            pz_threads_move(observer, stream->process, time);
        }
    }
    if (record->is_observed)
        known->observer_stream = pz_saved_map_key_of(stream).id;
    else
        known->runtime_stream = pz_saved_map_key_of(stream).id;
    known->has_runtime |= !record->is_observed;
}

static image *edit_image(pz_stream *stream)
{
    image *known = image_of(stream);
    if (known)
        pz_saved_map_touch(&stream->parts.ingest->maps[PZ_MAP_IMAGES], known);
    return known;
}

void pz_observed_end_process(pz_stream *stream, uint64_t monotonic_ns)
{
    image *known = edit_image(stream);
    if (known)
        known->end_ns = monotonic_ns;
}

void pz_ingest_foresee_end(pz_ingest *ingest, uint64_t id, uint64_t monotonic_ns)
{
    pz_stream *stream = pz_saved_map_find(&ingest->maps[PZ_MAP_STREAMS], PZ_KEY(0, id));
    if (stream)
        pz_observed_end_process(stream, monotonic_ns);
}

pz_stream *pz_observed_runtime_of(const pz_stream *stream)
{
    const image *known = image_of(stream);
    return known && known->has_runtime
               ? pz_saved_map_find(&stream->parts.ingest->maps[PZ_MAP_STREAMS],
                                   PZ_KEY(0, known->runtime_stream))
               : NULL;
}

void pz_observed_note_pause(pz_stream *stream, int64_t time, bool paused)
{
    image *known = edit_image(stream);
    if (!known || paused == (known->paused_until[0] == INT64_MAX))
        return;
    if (paused) {
        size_t bytes = sizeof known->paused_from - sizeof *known->paused_from;
        memmove(known->paused_from + 1, known->paused_from, bytes);
        memmove(known->paused_until + 1, known->paused_until, bytes);
        known->paused_from[0] = time;
    }
    known->paused_until[0] = paused ? INT64_MAX : time;
}

static bool is_within_pause(const image *known, int64_t from, int64_t to)
{
    for (size_t i = 0; i < PAUSES_KEPT && to < known->paused_until[i]; i++)
        if (known->paused_from[i] <= from)
            return true;
    return false;
}

bool pz_observed_is_paused(const pz_stream *stream, int64_t time)
{
    const image *known = image_of(stream);
    return known && is_within_pause(known, time, time);
}

void pz_observed_decline_states(pz_stream *stream)
{
    image *known = edit_image(stream);
    if (known)
        known->declines_states = true;
}

bool pz_observed_wants_states(const pz_stream *stream, int64_t from, int64_t to)
{
    const image *known = image_of(stream);
    return !known || !(known->declines_states || is_within_pause(known, from, to));
}

typedef struct namesakes {
    known_thread *items;
    size_t count;
} namesakes;

static namesakes find_threads(const pz_ingest *ingest, uint64_t tid)
{
    known_thread *items = pz_saved_map_find(&ingest->maps[PZ_MAP_KNOWN_THREADS], PZ_KEY(0, tid));
    return (namesakes){items, items ? pz_saved_map_size_of(items) / sizeof *items : 0};
}

/*
 * An observer gives a thread's birth, and a runtime its first event. So the match is the nearest
 * on that side; but the clocks are not exact, and an observer may have come late.
 */
static uint64_t misfit(const known_thread *known, int64_t start, bool is_observed)
{
    int64_t birth = is_observed ? start : known->start, first = is_observed ? known->start : start;
    return birth <= first ? (uint64_t)(first - birth) : (uint64_t)(birth - first) + INT64_MAX;
}

uint32_t pz_observed_join_thread(pz_stream *stream, uint64_t tid, int64_t start, bool is_observed)
{
    namesakes all = find_threads(stream->parts.ingest, tid);
    known_thread *best = NULL;
    for (size_t i = 0; i < all.count; i++) {
        known_thread *known = &all.items[i];
        if (known->process == stream->process &&
            !(is_observed ? known->is_observed : known->is_marked) &&
            (!best || misfit(known, start, is_observed) < misfit(best, start, is_observed)))
            best = known;
    }
    if (!best)
        return 0;
    best->is_marked = best->is_observed = true;
    best->start = is_observed ? MIN(best->start, start) : best->start;
    pz_saved_map_touch(&stream->parts.ingest->maps[PZ_MAP_KNOWN_THREADS], all.items);
    return best->thread;
}

static void add_namesake(pz_ingest *ingest, uint64_t tid, known_thread added)
{
    size_t had = find_threads(ingest, tid).count, count = MIN(had + 1, NAMESAKES_KEPT);
    known_thread *items =
        pz_saved_map_put(&ingest->maps[PZ_MAP_KNOWN_THREADS], PZ_KEY(0, tid), count * sizeof added);
    if (count == had)
        memmove(items, items + 1, (count - 1) * sizeof added);
    items[count - 1] = added;
}

void pz_observed_note_thread(pz_stream *stream, uint64_t tid, int64_t start, uint32_t thread,
                             bool is_observed)
{
    add_namesake(stream->parts.ingest, tid,
                 (known_thread){start, stream->process, thread, !is_observed, is_observed});
}

void pz_observed_note_sequel(pz_stream *stream, uint64_t tid, int64_t start, uint32_t thread)
{
    add_namesake(stream->parts.ingest, tid,
                 (known_thread){start, stream->process, thread, false, true, true});
}

uint32_t pz_observed_thread_then(const pz_ingest *ingest, uint64_t tid, uint32_t thread,
                                 int64_t time, int64_t *until)
{
    namesakes all = find_threads(ingest, tid);
    *until = INT64_MAX;
    for (size_t i = all.count; i-- > 1;) {
        if (all.items[i].thread == thread && all.items[i].goes_on && time < all.items[i].start) {
            thread = all.items[i - 1].thread;
            *until = all.items[i].start;
        }
    }
    return thread;
}

bool pz_observed_thread_is_marked(const pz_stream *stream, uint64_t tid)
{
    namesakes all = find_threads(stream->parts.ingest, tid);
    const known_thread *latest = all.count ? &all.items[all.count - 1] : NULL;
    return latest && latest->process == stream->process && latest->is_marked;
}

uint32_t pz_observed_thread_of(const pz_ingest *ingest, uint64_t tid, int64_t time)
{
    namesakes all = find_threads(ingest, tid);
    while (all.count > 1 && all.items[all.count - 1].start > time)
        all.count--;
    return all.count ? all.items[all.count - 1].thread : 0;
}

/* SPDX-License-Identifier: MIT */
/* The latest process for each pid, and the latest thread for each tid. */
#include "ingest/observed.h"

#include "ingest/threads.h"

/* One program in one process. Its times are monotonic, but those of the pause are the trace's. */
typedef struct image {
    uint64_t start_ns, end_ns;
    uint64_t observer_stream; /* 0 until an observer has spoken of it */
    uint64_t runtime_stream;
    int64_t paused_from, paused_until;
    uint32_t process;
    bool has_runtime, declines_states;
} image;

typedef struct known_thread {
    uint32_t process, thread;
    bool is_marked, is_observed;
} known_thread;

const pz_layout pz_image_layout = PZ_LAYOUT(
    sizeof(image), PZ_SAVED(1, image, start_ns), PZ_SAVED(2, image, end_ns),
    PZ_SAVED(3, image, observer_stream), PZ_SAVED(4, image, paused_from),
    PZ_SAVED(5, image, paused_until), PZ_SAVED(6, image, process), PZ_SAVED(7, image, has_runtime),
    PZ_SAVED(8, image, declines_states), PZ_SAVED(9, image, runtime_stream));

const pz_layout pz_known_thread_layout = PZ_LAYOUT(
    sizeof(known_thread), PZ_SAVED(1, known_thread, process), PZ_SAVED(2, known_thread, thread),
    PZ_SAVED(3, known_thread, is_marked), PZ_SAVED(4, known_thread, is_observed));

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
        *known = (image){record->start_monotonic_ns, UINT64_MAX,
                         observer ? known->observer_stream : 0, .process = stream->process};
        if (observer) {
            observer->parts.unsaved = true;
            pz_saved_map_touch(&ingest->maps[PZ_MAP_STREAMS], observer);
            pz_threads_move(observer, stream->process);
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
    bool was_paused = known && known->paused_until == INT64_MAX;
    if (known && paused != was_paused) {
        known->paused_from = paused ? time : known->paused_from;
        known->paused_until = paused ? INT64_MAX : time;
    }
}

bool pz_observed_is_paused(const pz_stream *stream, int64_t time)
{
    const image *known = image_of(stream);
    return known && known->paused_from <= time && time < known->paused_until;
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
    return !known ||
           !(known->declines_states || (known->paused_from <= from && to < known->paused_until));
}

static known_thread *find_thread(const pz_ingest *ingest, uint64_t tid)
{
    return pz_saved_map_find(&ingest->maps[PZ_MAP_KNOWN_THREADS], PZ_KEY(0, tid));
}

uint32_t pz_observed_join_thread(pz_stream *stream, uint64_t tid, bool is_observed)
{
    known_thread *known = find_thread(stream->parts.ingest, tid);
    if (!known || known->process != stream->process ||
        (is_observed ? known->is_observed : known->is_marked))
        return 0;
    known->is_marked = known->is_observed = true;
    pz_saved_map_touch(&stream->parts.ingest->maps[PZ_MAP_KNOWN_THREADS], known);
    return known->thread;
}

void pz_observed_note_thread(pz_stream *stream, uint64_t tid, uint32_t thread, bool is_observed)
{
    known_thread *known = pz_saved_map_put(&stream->parts.ingest->maps[PZ_MAP_KNOWN_THREADS],
                                           PZ_KEY(0, tid), sizeof *known);
    *known = (known_thread){stream->process, thread, !is_observed, is_observed};
}

bool pz_observed_thread_is_marked(const pz_stream *stream, uint64_t tid)
{
    const known_thread *known = find_thread(stream->parts.ingest, tid);
    return known && known->process == stream->process && known->is_marked;
}

uint32_t pz_observed_thread_of(const pz_ingest *ingest, uint64_t tid)
{
    const known_thread *known = find_thread(ingest, tid);
    return known ? known->thread : 0;
}

/* SPDX-License-Identifier: MIT */
/* A wait is a span on its thread's track, at a site that is named for the blocking call. */
#include "ingest/kinds/waits.h"

#include <inttypes.h>
#include <string.h>

#include "ingest/names/naming.h"
#include "ingest/observed.h"
#include "ingest/threads.h"
#include "wire/events.h"
#include "wire/wait_kinds.h"

/*
 * An observer tells only of a module's code. Its variables lie at a fixed distance from that, and
 * the code that waits on one is on the stack.
 */
static char *name_variable(pz_stream *stream, const pz_wait_record *record, int64_t time)
{
    pz_bytes frames = record->frames;
    pz_place tried = {0};
    char *name = NULL;
    for (uint64_t code; !name && pz_bytes_take(&frames, &code, sizeof code);) {
        if (record->variable - code > UINT32_MAX)
            continue;
        pz_place place = pz_modules_place_frame(stream, code, time);
        place.address += record->variable - code;
        if (place.file && place.file != tried.file)
            name = pz_naming_variable(stream->parts.ingest, place);
        tried = place;
    }
    return name;
}

/* The observer knows a lock only by its address, and a thread only by its tid. */
static char *name_object(pz_stream *stream, const pz_wait_record *record, uint32_t waker,
                         int64_t time)
{
    const pz_catalog *catalog = pz_stream_catalog(stream);
    const pz_track_info *awaited = pz_catalog_track(catalog, waker);
    const char *kind = pz_wait_kind_name(record->kind);

    if (record->variable) {
        g_autofree char *name = name_variable(stream, record, time);
        return name ? g_strdup_printf("%s %s", kind, name)
                    : g_strdup_printf("%s 0x%" PRIx64, kind, record->variable);
    }
    if (record->kind == PZ_WAIT_THREAD && waker)
        return g_strdup_printf("%s %s", kind, awaited->name);
    if (record->kind == PZ_WAIT_PROCESS && waker)
        return g_strdup_printf("%s %s", kind, pz_catalog_process(catalog, awaited->process)->name);
    bool is_plain =
        !*record->object && record->kind != PZ_WAIT_OTHER && record->kind != PZ_WAIT_CPU;
    return g_strdup(is_plain ? kind : record->object);
}

static pz_value text_value(const char *text)
{
    return (pz_value){.string = {text, strlen(text)}};
}

void pz_waits_add(pz_stream *stream, const pz_wait_record *record)
{
    pz_thread *thread = stream->clock.count ? pz_threads_edit(stream, record->thread) : NULL;
    int64_t start = pz_clock_from_monotonic(&stream->clock, record->start_ns);
    int64_t end = pz_clock_from_monotonic(&stream->clock, record->start_ns + record->duration_ns);
    if (!thread || end < start || !pz_observed_wants_states(stream, start, end) ||
        !pz_ingest_has_room(stream->parts.ingest))
        return;

    uint32_t waker =
        record->waker_tid ? pz_observed_thread_of(stream->parts.ingest, record->waker_tid, end) : 0;
    g_autofree char *object = name_object(stream, record, waker, start);
    const pz_value values[] = {
        text_value(object),
        {.uint = pz_naming_observed_stack(stream, record->frames, start)},
        {.uint = waker},
        {.uint = record->flags & PZ_WAIT_INFERRED && (waker || !record->waker_tid)},
        text_value(pz_wait_kind_name(record->kind))};
    pz_track_add(pz_thread_track_at(stream, thread, PZ_KIND_WAIT, start, &(int64_t){0}),
                 pz_stream_kind_site(stream, PZ_KIND_WAIT, record->call, ""), start, end, 0,
                 record->flags & PZ_WAIT_UNFINISHED ? PZ_ADD_STILL_OPEN : 0, values, NULL);
    uint64_t *total_ns = &stream->parts.ingest->facts->totals.waited_ns;
    uint64_t ns = record->kind == PZ_WAIT_CPU ? 0 : (uint64_t)(end - start);
    *total_ns = record->flags & PZ_WAIT_UNFINISHED ? MAX(*total_ns, ns) : *total_ns + ns;
    stream->latest = MAX(stream->latest, end);
}

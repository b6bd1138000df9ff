/* SPDX-License-Identifier: MIT */
/* The queue holds, for each record, its stream's number and then the record as it is sent. */
#include "record/watcher.h"

#include <pthread.h>

#include "base/short_turns.h"
#include "observe/libdw.h"
#include "runtime/os/atomic.h"
#include "runtime/os/os.h"
#include "wire/events.h"

#define POLL_PERIOD_MS 4
#define QUEUE_MAX_BYTES (256U << 20)
/* Sets an observer's streams apart from those of the link, which also counts from 1. */
#define OBSERVED_STREAM (UINT64_C(1) << 62)

struct pz_watcher {
    pz_os_thread thread;
    uint32_t stopping;
    pthread_mutex_t observer_lock, queue_lock;
    pz_observer *observer;
    GByteArray *queue;
    /* The collector's own. */
    GByteArray *taken; /* from the queue */
    guint ripe_bytes;  /* of those, that were taken before the last look for new runtimes */
};

static bool enqueue(void *context, uint64_t stream, pz_record *record)
{
    pz_watcher *watcher = context;

    pthread_mutex_lock(&watcher->queue_lock);
    guint at = watcher->queue->len;
    bool fits = at <= QUEUE_MAX_BYTES || record->kind != PZ_RECORD_SAMPLE;
    if (fits) {
        g_byte_array_set_size(watcher->queue,
                              at + (guint)(sizeof stream + pz_record_bytes(record)));
        memcpy(watcher->queue->data + at, &stream, sizeof stream);
        pz_record_encode(record, watcher->queue->data + at + sizeof stream);
    }
    pthread_mutex_unlock(&watcher->queue_lock);
    return fits;
}

static void poll_observer(pz_watcher *watcher)
{
    pthread_mutex_lock(&watcher->observer_lock);
    if (watcher->observer)
        pz_observer_poll(watcher->observer);
    pthread_mutex_unlock(&watcher->observer_lock);
}

static void watch(void *argument)
{
    pz_watcher *watcher = argument;

    pz_ask_for_short_turns();
    while (!pz_load(&watcher->stopping)) {
        poll_observer(watcher);
        pz_os_wait(&watcher->stopping, 0, POLL_PERIOD_MS);
    }
}

pz_watcher *pz_watcher_start(const pz_observer_options *options)
{
    pz_watcher *watcher = g_new0(pz_watcher, 1);
    pz_observer_options own = *options;

    own.send = enqueue;
    own.context = watcher;
    watcher->queue = g_byte_array_new();
    watcher->taken = g_byte_array_new();
    pthread_mutex_init(&watcher->observer_lock, NULL);
    pthread_mutex_init(&watcher->queue_lock, NULL);
    pz_libdw_load();
    watcher->observer = pz_observer_open(&own);
    watcher->thread = (pz_os_thread){watch, watcher};
    if (watcher->observer)
        pz_os_thread_start(&watcher->thread);
    return watcher;
}

bool pz_watcher_is_observing(const pz_watcher *watcher)
{
    return watcher && watcher->observer;
}

static void stop(pz_watcher *watcher)
{
    pz_store(&watcher->stopping, 1U);
    pz_os_wake(&watcher->stopping);
    if (watcher->thread.handle)
        pz_os_thread_finish(&watcher->thread, true);
    watcher->thread.handle = 0;
    g_clear_pointer(&watcher->observer, pz_observer_close);
}

static void take_queue(pz_watcher *watcher)
{
    pthread_mutex_lock(&watcher->queue_lock);
    g_byte_array_append(watcher->taken, watcher->queue->data, watcher->queue->len);
    g_byte_array_set_size(watcher->queue, 0);
    pthread_mutex_unlock(&watcher->queue_lock);
}

typedef struct entry {
    uint64_t stream;
    pz_bytes encoded;
    pz_record record;
} entry;

static bool next_entry(pz_bytes *rest, entry *out)
{
    if (!pz_bytes_take(rest, &out->stream, sizeof out->stream))
        return false;
    out->encoded = *rest;
    pz_record_next(rest, &out->record);
    out->encoded.bytes -= rest->bytes;
    return true;
}

static pz_status feed(const entry *e, pz_writer *writer, pz_ingest *ingest, pz_error *err)
{
    uint64_t stream = OBSERVED_STREAM | e->stream;

    if (e->stream == 0) {
        pz_writer_add_notice(writer, e->record.notice.text);
        return PZ_OK;
    }
    pz_status status = pz_ingest_feed(
        ingest, stream, pz_ingest_stream(ingest, stream).next_sequence, e->encoded, err);
    /* Ingest has a notice for a stream that it refuses or has ended. */
    return status == PZ_ERR_LIMIT || status == PZ_ERR_STATE ? PZ_OK : status;
}

/* A new stream must find its process and threads at once, and a file may soon be deleted. */
static bool goes_ahead(uint64_t kind)
{
    return kind == PZ_RECORD_PROCESS || kind == PZ_RECORD_THREAD || kind == PZ_RECORD_MODULE ||
           kind == PZ_RECORD_MODULE_END;
}

static pz_status feed_ahead(pz_bytes rest, pz_writer *writer, pz_ingest *ingest, pz_error *err)
{
    for (entry next; next_entry(&rest, &next);) {
        if (goes_ahead(next.record.kind))
            PZ_TRY(feed(&next, writer, ingest, err));
        else if (next.record.kind == PZ_RECORD_END)
            pz_ingest_foresee_end(ingest, OBSERVED_STREAM | next.stream, next.record.end.ticks);
    }
    return PZ_OK;
}

pz_status pz_watcher_take(pz_watcher *watcher, pz_watcher_reach reach, pz_writer *writer,
                          pz_ingest *ingest, pz_error *err)
{
    if (!watcher)
        return PZ_OK;
    if (reach == PZ_WATCHER_LAST)
        stop(watcher);
    else if (reach == PZ_WATCHER_NOW || !watcher->thread.handle)
        poll_observer(watcher);

    guint held = watcher->taken->len;
    take_queue(watcher);
    if (reach != PZ_WATCHER_NOW)
        watcher->ripe_bytes = watcher->taken->len;
    if (watcher->taken->len == held)
        return PZ_OK;
    return feed_ahead((pz_bytes){watcher->taken->data + held, watcher->taken->len - held}, writer,
                      ingest, err);
}

pz_status pz_watcher_feed(pz_watcher *watcher, pz_writer *writer, pz_ingest *ingest, size_t *bytes,
                          pz_error *err)
{
    if (!watcher || watcher->ripe_bytes == 0)
        return PZ_OK;

    pz_bytes rest = {watcher->taken->data, watcher->ripe_bytes};
    for (entry next; next_entry(&rest, &next);) {
        if (!goes_ahead(next.record.kind))
            PZ_TRY(feed(&next, writer, ingest, err));
    }
    g_byte_array_remove_range(watcher->taken, 0, watcher->ripe_bytes);
    *bytes += watcher->ripe_bytes;
    watcher->ripe_bytes = 0;
    return PZ_OK;
}

void pz_watcher_free(pz_watcher *watcher)
{
    if (!watcher)
        return;
    stop(watcher);
    g_byte_array_unref(watcher->taken);
    g_byte_array_unref(watcher->queue);
    pthread_mutex_destroy(&watcher->observer_lock);
    pthread_mutex_destroy(&watcher->queue_lock);
    g_free(watcher);
}

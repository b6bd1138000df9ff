/* SPDX-License-Identifier: MIT */
/* Streams written by hand, fed to ingest, and read back as text. */
#ifndef PZ_TESTS_MADE_STREAM_H
#define PZ_TESTS_MADE_STREAM_H

#include <perfzone/perfzone.h>

#include "ingest/ingest.h"
#include "store/read/trace.h"
#include "wire/events.h"

typedef struct made_stream {
    uint64_t id;
    GPtrArray *frames; /* payloads, as GByteArray; the last is being written */
    uint64_t thread;   /* whose events are in the columns */
    uint8_t columns[3][4096];
    pz_event_encoder start, encoder;
    uint64_t site_count, thread_count;
} made_stream;

/** Starts at tick 0. A tick is a nanosecond unless clock records say otherwise. */
made_stream *made_stream_new(uint64_t id);
void made_stream_free(made_stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(made_stream, made_stream_free)

void put_record(made_stream *stream, pz_record record);
uint32_t put_site(made_stream *stream, const char *name, const char *format);
uint32_t put_thread(made_stream *stream, const char *name);
void put_event(made_stream *stream, uint32_t thread, uint64_t ticks, pz_op op, const void *data,
               size_t bytes);
void put_begin(made_stream *stream, uint32_t thread, uint64_t ticks, uint32_t site);
void put_end(made_stream *stream, uint32_t thread, uint64_t ticks);
void put_lock(made_stream *stream, uint32_t thread, uint64_t ticks, pz_op op, uint64_t lock,
              uint32_t mode);
void put_memory(made_stream *stream, uint32_t thread, uint64_t ticks, pz_op op, uint64_t address,
                uint64_t bytes);

/** An event whose data is a site and then `count` words. */
void put_words(made_stream *stream, uint32_t thread, uint64_t ticks, pz_op op, uint32_t site,
               const uint64_t *words, size_t count);

/** A watermark, which also ends the frame. */
void put_watermark(made_stream *stream, uint64_t ticks);
void put_stop(made_stream *stream, uint64_t ticks);
void end_frame(made_stream *stream);

pz_status feed_frame(pz_ingest *ingest, const made_stream *stream, guint frame);

/** Ingests all frames but `skipped` (-1 for none) into a new trace. `options` may be NULL. */
pz_trace *ingest_stream(made_stream *stream, int skipped, const pz_ingest_options *options);

/**
 * A line for each span of the kind, sorted: "THREAD NAME START..END", "incomplete" or
 * "unfinished", a lane other than 0, then arguments other than 0 and counters. For g_free().
 */
char *spans_as_text(pz_trace *trace, pz_kind kind);

#define assert_spans(trace, kind, expected)                                                        \
    do {                                                                                           \
        g_autofree char *text_ = spans_as_text(trace, kind);                                       \
        assert_string_equal(text_, expected);                                                      \
    } while (0)

#endif

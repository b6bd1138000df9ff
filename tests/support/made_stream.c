/* SPDX-License-Identifier: MIT */
/* Streams written by hand. */
#include "support/made_stream.h"

#include <inttypes.h>

#include "store/read/scan.h"
#include "store/span.h"
#include "support/testing.h"

static void append(made_stream *stream, const pz_record *record)
{
    GByteArray *frame = stream->frames->pdata[stream->frames->len - 1];
    guint at = frame->len;
    g_byte_array_set_size(frame, at + (guint)pz_record_bytes(record));
    pz_record_encode(record, frame->data + at);
}

static void flush_events(made_stream *stream)
{
    if (stream->thread) {
        pz_record record = pz_event_record(stream->thread, &stream->start, &stream->encoder);
        append(stream, &record);
    }
    stream->thread = 0;
}

void end_frame(made_stream *stream)
{
    flush_events(stream);
    g_ptr_array_add(stream->frames, g_byte_array_new());
}

made_stream *made_stream_new(uint64_t id)
{
    made_stream *stream = g_new0(made_stream, 1);
    stream->id = id;
    stream->frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    end_frame(stream);
    put_record(stream, (pz_record){PZ_RECORD_PROCESS, .process = {.pid = id, .app = "made"}});
    return stream;
}

void made_stream_free(made_stream *stream)
{
    g_ptr_array_unref(stream->frames);
    g_free(stream);
}

void put_record(made_stream *stream, pz_record record)
{
    flush_events(stream);
    append(stream, &record);
}

uint32_t put_site(made_stream *stream, const char *name, const char *format)
{
    put_record(stream, (pz_record){PZ_RECORD_SITE,
                                   .site = {++stream->site_count, .name = name, .format = format}});
    return (uint32_t)stream->site_count;
}

uint32_t put_thread(made_stream *stream, const char *name)
{
    uint64_t id = ++stream->thread_count;
    put_record(stream, (pz_record){PZ_RECORD_THREAD, .thread = {id, 100 + id, .name = name}});
    return (uint32_t)id;
}

void put_event(made_stream *stream, uint32_t thread, uint64_t ticks, pz_op op, const void *data,
               size_t bytes)
{
    if (thread != stream->thread || stream->encoder.times - stream->start.times > 2048 ||
        stream->encoder.data - stream->start.data > 2048) {
        flush_events(stream);
        stream->thread = thread;
        stream->encoder = stream->start =
            (pz_event_encoder){stream->columns[0], stream->columns[1], stream->columns[2], ticks};
    }
    if (data)
        memcpy(pz_event_put_data(&stream->encoder, op, ticks, bytes), data, bytes);
    else
        pz_event_put(&stream->encoder, op, ticks);
}

void put_begin(made_stream *stream, uint32_t thread, uint64_t ticks, uint32_t site)
{
    put_event(stream, thread, ticks, PZ_OP_BEGIN + site, NULL, 0);
}

void put_end(made_stream *stream, uint32_t thread, uint64_t ticks)
{
    put_event(stream, thread, ticks, PZ_OP_END, NULL, 0);
}

void put_lock(made_stream *stream, uint32_t thread, uint64_t ticks, pz_op op, uint64_t lock,
              uint32_t mode)
{
    put_event(stream, thread, ticks, op, &(pz_lock_data){lock, mode}, sizeof(pz_lock_data));
}

void put_memory(made_stream *stream, uint32_t thread, uint64_t ticks, pz_op op, uint64_t address,
                uint64_t bytes)
{
    put_event(stream, thread, ticks, op, &(pz_memory_data){0, 0, address, bytes},
              sizeof(pz_memory_data));
}

void put_words(made_stream *stream, uint32_t thread, uint64_t ticks, pz_op op, uint32_t site,
               const uint64_t *words, size_t count)
{
    uint8_t data[256];
    memcpy(data, &site, sizeof site);
    if (count)
        memcpy(data + sizeof site, words, count * sizeof *words);
    put_event(stream, thread, ticks, op, data, sizeof site + count * sizeof *words);
}

void put_watermark(made_stream *stream, uint64_t ticks)
{
    put_record(stream, (pz_record){PZ_RECORD_WATERMARK, .watermark = {ticks}});
    end_frame(stream);
}

void put_stop(made_stream *stream, uint64_t ticks)
{
    put_record(stream, (pz_record){PZ_RECORD_END, .end = {ticks, PZ_END_STOPPED}});
}

pz_status feed_frame(pz_ingest *ingest, const made_stream *stream, guint frame)
{
    const GByteArray *payload = stream->frames->pdata[frame];
    return pz_ingest_feed(ingest, stream->id, frame, (pz_bytes){payload->data, payload->len}, NULL);
}

pz_trace *ingest_stream(made_stream *stream, int skipped, const pz_ingest_options *options)
{
    static unsigned made;
    g_autofree char *name = g_strdup_printf("made-%u.pz", made++);
    const char *path = scratch_path(name);
    pz_error err;
    g_autoptr(pz_writer) writer = NULL;
    g_autoptr(pz_ingest) ingest = NULL;
    assert_ok(pz_writer_create(path, NULL, &writer, &err));
    assert_ok(pz_ingest_open(writer, options, &ingest, &err));
    flush_events(stream);
    for (guint i = 0; i < stream->frames->len; i++) {
        if ((int)i != skipped)
            assert_int_equal(feed_frame(ingest, stream, i), PZ_OK);
    }
    assert_ok(pz_ingest_finish(ingest, &err));
    pz_trace *trace = NULL;
    assert_ok(pz_trace_open(path, &trace, &err));
    return trace;
}

/* References are shown by what they refer to, as ids depend on the order of arrival. */
static void append_value(GString *line, pz_trace *trace, pz_value_type type, const pz_value *value)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    if (type == PZ_VALUE_TRACK) {
        g_string_append(line, pz_catalog_track(catalog, (uint32_t)value->uint)->name);
    } else if (type == PZ_VALUE_SITE) {
        g_string_append(line, pz_catalog_site(catalog, (uint32_t)value->uint)->name);
    } else if (type == PZ_VALUE_SPAN) {
        g_autofree pz_span *span = pz_trace_find_span(trace, value->integer);
        g_string_append_printf(line, "@%" PRId64, span ? span->start : -1);
    } else if (type == PZ_VALUE_STACK) {
        const pz_stack_info *stack = pz_catalog_stack(catalog, (uint32_t)value->uint);
        for (uint32_t i = 0; i < stack->frame_count; i++)
            g_string_append_printf(line, "<%s", stack->frames[i].function);
    } else {
        pz_value_text(type, value, line);
    }
}

static char *span_as_text(pz_trace *trace, const pz_span *span)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    const pz_site_info *site = pz_catalog_site(catalog, span->site);
    uint32_t thread = pz_catalog_track(catalog, pz_span_track(span->id))->thread;
    GString *line = g_string_new(pz_catalog_track(catalog, thread)->name);
    g_string_append_printf(line, "%s%s %" PRId64 "..%" PRId64, line->len ? " " : "", site->name,
                           span->start, pz_span_end(span));
    if (span->flags & PZ_SPAN_INCOMPLETE)
        g_string_append(line, span->flags & PZ_SPAN_UNFINISHED ? " unfinished" : " incomplete");
    if (span->depth && site->kind != PZ_KIND_ZONE)
        g_string_append_printf(line, " lane=%u", span->depth);

    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    uint32_t count = pz_span_arguments(span, site, values);
    for (uint32_t i = 0; i < count; i++) {
        if (values[i].uint == 0 && site->parameters[i].type != PZ_VALUE_STRING)
            continue;
        g_string_append_printf(line, " %s=", site->parameters[i].name);
        append_value(line, trace, site->parameters[i].type, &values[i]);
    }
    pz_counts counts;
    pz_span_counts(span, &counts);
    for (uint32_t slot = 0; slot < PZ_TRACE_COUNTERS_MAX; slot++) {
        if (counts.measured >> slot & 1)
            g_string_append_printf(line, " %s%c%" PRIu64,
                                   pz_catalog_counter(catalog, slot + 1)->name,
                                   counts.estimated >> slot & 1 ? '~' : ':', counts.values[slot]);
    }
    return g_string_free(g_string_append_c(line, '\n'), false);
}

static int compare_lines(gconstpointer left, gconstpointer right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

char *spans_as_text(pz_trace *trace, pz_kind kind)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    pz_scan_filter all = pz_scan_all(pz_select_all(kind));
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &all);
    for (const pz_span *span; (span = pz_scan_next(scan));)
        g_ptr_array_add(lines, span_as_text(trace, span));
    g_ptr_array_sort(lines, compare_lines);
    g_ptr_array_add(lines, NULL);
    return g_strjoinv("", (char **)lines->pdata);
}

/* SPDX-License-Identifier: MIT */
/* Reads a Perfetto trace's packets, and keeps what they define for later ones. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <zstd.h>

#include "formats/notices.h"
#include "formats/perfetto/perfetto.h"
#include "formats/perfetto/reader.h"

/* Of a TracePacket. */
enum {
    FTRACE_EVENTS = 1,
    CLOCK_SNAPSHOT = 6,
    TIMESTAMP = 8,
    SEQUENCE_ID = 10,
    TRACK_EVENT = 11,
    INTERNED_DATA = 12,
    SEQUENCE_FLAGS = 13,
    HEAP_PROFILE = 37,
    STATE_CLEARED = 41,
    PREVIOUS_DROPPED = 42,
    PROCESS_DESCRIPTOR = 43,
    THREAD_DESCRIPTOR = 44,
    DEFLATED_PACKETS = 50,
    STREAMING_PROFILE = 54,
    CLOCK_ID = 58,
    DEFAULTS = 59,
    TRACK_DESCRIPTOR = 60,
    PERF_SAMPLE = 66,
    ZSTD_PACKETS = 133,
    STACK_SAMPLE = 135
};

enum {
    FLAG_CLEARED = 1,
    FLAG_NEEDS_STATE = 2,
    UNPACKED_MAX_BYTES = 64 << 20,
    HELD_MAX_BYTES = 512 << 20,
    ENTRY_BYTES = 128, /* what a definition costs besides its content */
    SEQUENCE_BYTES = 1024
};

typedef pz_status packet_visit(pz_perfetto_reader *r, pz_proto packet, pz_error *err);

bool pz_perfetto_recognises(const uint8_t *head, size_t size)
{
    bool is_broken = false, has_sign = false;
    pz_proto trace = {head, head + size, &is_broken};
    pz_proto_field packet, field;
    for (int i = 0; i < 8 && !has_sign && !is_broken && pz_proto_next_of_head(&trace, &packet);
         i++) {
        if (packet.number != 1 || packet.type != PZ_PROTO_BYTES)
            return false;
        while (pz_proto_next_of_head(&packet.bytes, &field))
            has_sign |= field.type == PZ_PROTO_BYTES || field.number == SEQUENCE_ID;
    }
    /* Text that starts with a line feed can parse so by chance, but has no control characters. */
    for (size_t i = 0; i < size && has_sign && !is_broken; i++)
        if (head[i] < '\t')
            return true;
    return false;
}

static pz_status name_owner(pz_perfetto_reader *r, pz_proto descriptor, bool is_thread,
                            pz_perfetto_track *track, pz_error *err)
{
    enum {
        PID = 1,
        TID = 2,
        THREAD_NAME = 5,
        PROCESS_NAME = 6
    };
    track->has_pid = true;
    track->has_tid = is_thread;
    track->pid = (int32_t)pz_proto_find(descriptor, PID).value;
    track->tid = (int64_t)pz_proto_find(descriptor, TID).value;
    g_autofree char *name =
        pz_proto_text(pz_proto_find(descriptor, is_thread ? THREAD_NAME : PROCESS_NAME).bytes);
    const char *shown = *name || !track->name ? name : track->name;
    if (!*shown)
        return PZ_OK;
    char pid[24], tid[24];
    snprintf(pid, sizeof pid, "%" PRId64, track->pid);
    snprintf(tid, sizeof tid, "%" PRId64, track->tid);
    pz_chrome_event_set_naming(&r->event, pid, is_thread ? tid : NULL, shown);
    return r->visit(r->context, &r->event, err);
}

static pz_status describe_track(pz_perfetto_reader *r, pz_proto descriptor, pz_error *err)
{
    enum {
        UUID = 1,
        NAME = 2,
        PROCESS = 3,
        THREAD = 4,
        PARENT = 5,
        COUNTER = 8,
        STATIC_NAME = 10,
        ATRACE_NAME = 13
    };
    enum {
        BUILT_IN_TYPE = 1,
        MULTIPLIER = 4,
        IS_INCREMENTAL = 5
    }; /* of a counter */
    void *id = GSIZE_TO_POINTER(pz_proto_find(descriptor, UUID).value);
    pz_perfetto_track *track = g_hash_table_lookup(r->tracks, id);
    if (!track) {
        g_hash_table_insert(r->tracks, id, track = g_new0(pz_perfetto_track, 1));
        track->name = g_strdup("");
        r->held_bytes += ENTRY_BYTES;
    }
    for (pz_proto_field field; pz_proto_next(&descriptor, &field);) {
        if ((field.number == NAME || field.number == STATIC_NAME || field.number == ATRACE_NAME) &&
            !*track->name) {
            g_free(track->name);
            track->name =
                g_strdup(pz_append_proto_text(g_string_truncate(r->text, 0), field.bytes)->str);
            r->held_bytes += r->text->len;
        } else if (field.number == PARENT) {
            track->parent = field.value;
        } else if (field.number == PROCESS || field.number == THREAD) {
            PZ_TRY(name_owner(r, field.bytes, field.number == THREAD, track, err));
        } else if (field.number == COUNTER) {
            track->is_built_in = pz_proto_find(field.bytes, BUILT_IN_TYPE).value;
            track->multiplier = (int64_t)pz_proto_find(field.bytes, MULTIPLIER).value;
            track->is_incremental = pz_proto_find(field.bytes, IS_INCREMENTAL).value;
        }
    }
    return PZ_OK;
}

static pz_status take_descriptions(pz_perfetto_reader *r, pz_proto packet, pz_error *err)
{
    for (pz_proto_field field; pz_proto_next(&packet, &field);) {
        if (field.number == TRACK_DESCRIPTOR)
            PZ_TRY(describe_track(r, field.bytes, err));
        else if (field.number == PROCESS_DESCRIPTOR || field.number == THREAD_DESCRIPTOR)
            PZ_TRY(name_owner(r, field.bytes, field.number == THREAD_DESCRIPTOR,
                              &(pz_perfetto_track){0}, err));
        else if (field.number == CLOCK_SNAPSHOT)
            pz_perfetto_clocks_add(&r->clocks, field.bytes);
    }
    return PZ_OK;
}

static void *interned_key(uint64_t table, uint64_t id)
{
    /* An odd factor keeps ids apart, also those that use all 64 bits. */
    return GSIZE_TO_POINTER(id * UINT64_C(0x9e3779b97f4a7c15) + table);
}

pz_proto pz_perfetto_interned(pz_perfetto_reader *r, const pz_perfetto_sequence *sequence,
                              pz_interned_table table, uint64_t id)
{
    GBytes *entry = g_hash_table_lookup(sequence->interned, interned_key(table, id));
    size_t size = 0;
    const uint8_t *bytes = entry ? g_bytes_get_data(entry, &size) : NULL;
    return (pz_proto){bytes, bytes ? bytes + size : NULL, &r->is_broken};
}

static void intern(pz_perfetto_reader *r, pz_perfetto_sequence *sequence, pz_proto data)
{
    for (pz_proto_field entry; pz_proto_next(&data, &entry);) {
        if (entry.number > PZ_INTERNED_LOCATIONS && entry.number != PZ_INTERNED_LOG_TEXTS &&
            entry.number != PZ_INTERNED_STRINGS)
            continue;
        size_t size = pz_proto_size(entry.bytes);
        g_hash_table_insert(sequence->interned,
                            interned_key(entry.number, pz_proto_find(entry.bytes, 1).value),
                            g_bytes_new(entry.bytes.at, size));
        sequence->interned_bytes += size + ENTRY_BYTES;
        r->held_bytes += size + ENTRY_BYTES;
    }
}

static void free_sequence(void *item)
{
    pz_perfetto_sequence *sequence = item;
    g_hash_table_unref(sequence->interned);
    g_hash_table_unref(sequence->counters);
    g_clear_pointer(&sequence->clocks, g_array_unref);
    g_clear_pointer(&sequence->event_defaults, g_bytes_unref);
    g_free(sequence);
}

static pz_perfetto_sequence *sequence_of(pz_perfetto_reader *r, uint64_t id, bool is_cleared,
                                         bool follows_loss)
{
    pz_perfetto_sequence *sequence = g_hash_table_lookup(r->sequences, GSIZE_TO_POINTER(id));
    r->losses += sequence && follows_loss;
    if (!sequence) {
        sequence = g_new0(pz_perfetto_sequence, 1);
        sequence->interned = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
        sequence->counters = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(r->sequences, GSIZE_TO_POINTER(id), sequence);
        r->held_bytes += SEQUENCE_BYTES;
    }
    sequence->is_spoilt = !is_cleared && (sequence->is_spoilt || follows_loss);
    if (is_cleared) {
        g_hash_table_remove_all(sequence->interned);
        g_hash_table_remove_all(sequence->counters);
        g_clear_pointer(&sequence->event_defaults, g_bytes_unref);
        r->held_bytes -= sequence->interned_bytes;
        sequence->interned_bytes = sequence->default_clock = 0;
    }
    return sequence;
}

static void take_definition(pz_perfetto_reader *r, pz_perfetto_sequence *sequence,
                            const pz_proto_field *field)
{
    if (field->number == INTERNED_DATA) {
        intern(r, sequence, field->bytes);
    } else if (field->number == CLOCK_SNAPSHOT) {
        pz_perfetto_own_clocks_add(&sequence->clocks, field->bytes);
    } else if (field->number == DEFAULTS) {
        pz_proto of_events = pz_proto_find(field->bytes, TRACK_EVENT).bytes;
        sequence->default_clock = pz_proto_find(field->bytes, CLOCK_ID).value;
        g_clear_pointer(&sequence->event_defaults, g_bytes_unref);
        sequence->event_defaults = g_bytes_new(of_events.at, pz_proto_size(of_events));
        sequence->interned_bytes += pz_proto_size(of_events);
        r->held_bytes += pz_proto_size(of_events);
    } else if (field->number == THREAD_DESCRIPTOR) {
        sequence->has_thread = true;
        sequence->pid = (int32_t)pz_proto_find(field->bytes, 1).value;
        sequence->tid = (int64_t)pz_proto_find(field->bytes, 2).value;
        sequence->last_us = pz_proto_find(field->bytes, 6).value;
    } else if (field->number == FTRACE_EVENTS || field->number == HEAP_PROFILE ||
               field->number == STREAMING_PROFILE || field->number == PERF_SAMPLE ||
               field->number == STACK_SAMPLE) {
        r->other_packets++;
    }
}

static bool find_time(pz_perfetto_reader *r, pz_perfetto_sequence *sequence,
                      const pz_proto_field *fields, int64_t *time)
{
    enum {
        DELTA_US = 1,
        ABSOLUTE_US = 16
    }; /* of a TrackEvent */
    uint64_t clock = fields[CLOCK_ID].number ? fields[CLOCK_ID].value : sequence->default_clock;
    bool is_known =
        fields[TIMESTAMP].number && pz_perfetto_clocks_convert(&r->clocks, sequence->clocks, clock,
                                                               fields[TIMESTAMP].value, time);
    pz_proto_field delta = pz_proto_find(fields[TRACK_EVENT].bytes, DELTA_US);
    pz_proto_field absolute = pz_proto_find(fields[TRACK_EVENT].bytes, ABSOLUTE_US);
    if (!delta.number && !absolute.number)
        return is_known;
    sequence->last_us += delta.value;
    return pz_perfetto_clocks_convert(&r->clocks, NULL, PZ_CLOCK_MONOTONIC,
                                      (delta.number ? sequence->last_us : absolute.value) * 1000,
                                      time);
}

static pz_status take_events(pz_perfetto_reader *r, pz_proto packet, pz_error *err)
{
    pz_proto_field fields[CLOCK_ID + 1] = {0}, field;
    for (pz_proto rest = packet; pz_proto_next(&rest, &field);)
        if (field.number < G_N_ELEMENTS(fields))
            fields[field.number] = field;
    uint64_t flags = fields[SEQUENCE_FLAGS].value;
    pz_perfetto_sequence *sequence = sequence_of(
        r, fields[SEQUENCE_ID].value, flags & FLAG_CLEARED || fields[STATE_CLEARED].value,
        fields[PREVIOUS_DROPPED].value);
    while (pz_proto_next(&packet, &field))
        take_definition(r, sequence, &field);

    /* Any packet's time may move on a clock that counts in steps. */
    int64_t time = 0;
    bool is_event = fields[TRACK_EVENT].number;
    bool has_time = (is_event || sequence->clocks) && find_time(r, sequence, fields, &time);
    if (!is_event)
        return PZ_OK;
    if (sequence->is_spoilt && (flags & FLAG_NEEDS_STATE || sequence->has_thread))
        r->spoilt++;
    else if (!has_time)
        r->unclocked++;
    else
        return pz_perfetto_take_event(r, sequence, fields[TRACK_EVENT].bytes, time, err);
    return PZ_OK;
}

/* Pages of `room` that are never written cost nothing. */
static pz_proto unpack(const pz_proto_field *packed, uint8_t *room)
{
    size_t size = UNPACKED_MAX_BYTES, packed_size = pz_proto_size(packed->bytes);
    bool is_whole =
        packed->number == ZSTD_PACKETS
            ? !ZSTD_isError(size = ZSTD_decompress(room, size, packed->bytes.at, packed_size))
            : uncompress(room, &size, packed->bytes.at, packed_size) == Z_OK;
    *packed->bytes.is_broken |= !is_whole;
    return (pz_proto){room, room + (is_whole ? size : 0), packed->bytes.is_broken};
}

static pz_status take_packet(pz_perfetto_reader *r, pz_proto packet, packet_visit *visit,
                             uint8_t *room, pz_error *err)
{
    pz_proto_field field;
    for (pz_proto rest = packet; room && pz_proto_next(&rest, &field);) {
        if (field.number != DEFLATED_PACKETS && field.number != ZSTD_PACKETS)
            continue;
        for (pz_proto inner = unpack(&field, room); pz_proto_next(&inner, &field);)
            PZ_TRY(take_packet(r, field.bytes, visit, NULL, err));
        return PZ_OK;
    }
    PZ_TRY(visit(r, packet, err));
    if (r->held_bytes > HELD_MAX_BYTES)
        return pz_fail(err, PZ_ERR_LIMIT, "%s defines over %d MiB of tracks and names",
                       r->task->path, HELD_MAX_BYTES >> 20);
    return PZ_OK;
}

static pz_status read_packets(pz_perfetto_reader *r, packet_visit *visit, pz_error *err)
{
    g_auto(pz_source) source = {0};
    PZ_TRY(pz_source_open(&source, r->task, err));
    g_autofree uint8_t *room = g_malloc(UNPACKED_MAX_BYTES);
    for (pz_proto_field packet; pz_source_next_field(&source, &packet);) {
        PZ_TRY(take_packet(r, packet.bytes, visit, room, err));
        source.is_broken |= r->is_broken || packet.number != 1;
    }
    /* A trace is written as it goes, so one whose writer was killed is still of use. */
    if (!source.is_cut || source.is_cancelled || (visit == take_events && !r->events))
        return pz_source_status(&source, err);
    g_autofree char *notice = g_strdup_printf("the file was cut short at byte %" PRIu64
                                              "; the events before that were kept",
                                              source.field_offset);
    pz_writer_add_notice(r->task->writer, notice);
    return PZ_OK;
}

static pz_status read_trace(pz_perfetto_reader *r, pz_error *err)
{
    pz_writer *writer = r->task->writer;
    PZ_TRY(read_packets(r, take_descriptions, err));
    PZ_TRY(read_packets(r, take_events, err));
    if (!r->events)
        return pz_fail(err, PZ_ERR_FORMAT,
                       "%s is a Perfetto trace with no track events that can be read; kernel "
                       "events and profiles are not imported",
                       r->task->path);
    pz_notice_count(writer, "places where Perfetto lost packets", r->losses);
    pz_notice_count(writer, "skipped events that need what a lost packet defined", r->spoilt);
    pz_notice_count(writer, "skipped events with no time on the trace's clock", r->unclocked);
    pz_notice_count(writer, "skipped packets of kernel events and profiles", r->other_packets);
    pz_notice_count(writer, "skipped readings of threads' CPU time and instructions",
                    r->thread_counters);
    return PZ_OK;
}

static void free_track(void *track)
{
    g_free(((pz_perfetto_track *)track)->name);
    g_free(track);
}

static pz_status read_events(const pz_import_task *task, pz_chrome_visit *visit, void *context,
                             pz_error *err)
{
    pz_perfetto_reader r = {task, visit, context};
    g_autoptr(GHashTable) tracks = r.tracks = g_hash_table_new_full(NULL, NULL, NULL, free_track);
    g_autoptr(GHashTable) sequences = r.sequences =
        g_hash_table_new_full(NULL, NULL, NULL, free_sequence);
    g_autoptr(GArray) numbers = r.numbers = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) more_numbers = r.more_numbers = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GString) key = r.key = g_string_new(NULL);
    g_autoptr(GString) text = r.text = g_string_new(NULL);
    pz_chrome_event_init(&r.event);
    pz_perfetto_clocks_init(&r.clocks);
    pz_status status = read_trace(&r, err);
    pz_perfetto_clocks_clear(&r.clocks);
    pz_chrome_event_clear(&r.event);
    return status;
}

pz_status pz_perfetto_import(const pz_import_task *task, pz_error *err)
{
    return pz_chrome_import_with(read_events, task, err);
}

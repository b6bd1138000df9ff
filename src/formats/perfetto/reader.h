/* SPDX-License-Identifier: MIT */
/*
 * What the files that read a Perfetto trace share. A trace is a row of packets. Those of one writer
 * form a sequence, which gives texts numbers ("interns" them) and sets defaults for later packets.
 * An event lies on a track, which may be described anywhere, so the file is read twice.
 */
#ifndef PZ_FORMATS_PERFETTO_READER_H
#define PZ_FORMATS_PERFETTO_READER_H

#include "formats/chrome/chrome.h"
#include "formats/perfetto/clocks.h"

/* The fields of InternedData. */
typedef enum pz_interned_table {
    PZ_INTERNED_CATEGORIES = 1,
    PZ_INTERNED_NAMES = 2,
    PZ_INTERNED_ARGUMENT_NAMES = 3,
    PZ_INTERNED_LOCATIONS = 4,
    PZ_INTERNED_LOG_TEXTS = 20,
    PZ_INTERNED_STRINGS = 29
} pz_interned_table;

typedef struct pz_perfetto_sequence {
    bool is_spoilt;       /* packets were lost, so what it has defined cannot be trusted */
    GHashTable *interned; /* messages, as GBytes */
    size_t interned_bytes;
    GArray *clocks;
    uint64_t default_clock;
    GBytes *event_defaults;
    GHashTable *counters; /* by track: the sum so far of one that counts in steps, as a double */

    /* Older writers describe their thread in the sequence, and count microseconds in each event. */
    bool has_thread;
    int64_t pid, tid;
    uint64_t last_us;
} pz_perfetto_sequence;

typedef struct pz_perfetto_track {
    uint64_t parent;
    char *name;
    bool has_pid, has_tid, has_row;
    int64_t pid, tid;
    bool is_built_in, is_incremental;
    int64_t multiplier;
} pz_perfetto_track;

typedef struct pz_perfetto_reader {
    const pz_import_task *task;
    pz_chrome_visit *visit;
    void *context;
    pz_chrome_event event;
    pz_perfetto_clocks clocks;
    GHashTable *tracks, *sequences;
    GArray *numbers, *more_numbers;
    GString *key, *text;
    size_t held_bytes;
    uint32_t row_count;
    bool is_broken;
    uint64_t events, spoilt, unclocked, losses, other_packets, thread_counters;
} pz_perfetto_reader;

/** The message that has that id; empty if there is none. */
pz_proto pz_perfetto_interned(pz_perfetto_reader *reader, const pz_perfetto_sequence *sequence,
                              pz_interned_table table, uint64_t id);

/** Visits the events that a TrackEvent stands for. */
pz_status pz_perfetto_take_event(pz_perfetto_reader *reader, pz_perfetto_sequence *sequence,
                                 pz_proto message, int64_t time, pz_error *err);

/** Adds the arguments that a field of a TrackEvent holds, if any, to the reader's event. */
void pz_perfetto_add_arguments(pz_perfetto_reader *reader, const pz_perfetto_sequence *sequence,
                               const pz_proto_field *field);

static inline GString *pz_append_proto_text(GString *to, pz_proto text)
{
    size_t size = MIN(pz_proto_size(text), PZ_SPAN_STRING_MAX_BYTES);
    return size && to->len < PZ_SPAN_STRING_MAX_BYTES
               ? g_string_append_len(to, (const char *)text.at, (gssize)size)
               : to;
}

#endif

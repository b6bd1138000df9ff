/* SPDX-License-Identifier: MIT */
/* What the files that read perf.data share: the container, its records, and the streams. */
#ifndef PZ_PT_PERF_DATA_READ_H
#define PZ_PT_PERF_DATA_READ_H

#include <string.h>
#include <zstd.h>

#include "pt/perf_data/format.h"
#include "pt/perf_data/recording.h"

/** Reads past the end give zeros and set `overrun`, so that a parser checks only once. */
typedef struct pz_perf_cursor {
    const uint8_t *at;
    uint64_t left;
    bool overrun;
} pz_perf_cursor;

static inline const uint8_t *pz_perf_skip(pz_perf_cursor *cursor, uint64_t count, uint64_t each)
{
    const uint8_t *start = cursor->at;

    if (count > cursor->left / each) {
        cursor->left = 0;
        cursor->overrun = true;
        return NULL;
    }
    cursor->at += count * each;
    cursor->left -= count * each;
    return start;
}

static inline uint64_t pz_perf_take(pz_perf_cursor *cursor, size_t bytes)
{
    uint64_t value = 0;
    const uint8_t *start = pz_perf_skip(cursor, 1, bytes);

    if (start)
        memcpy(&value, start, bytes);
    return GUINT64_FROM_LE(value);
}

/** A record of the kernel's, for pz_perf_walk(). */
typedef struct pz_perf_record {
    uint32_t type;
    uint16_t misc;
    int32_t pid, tid, cpu; /* -1 if the file does not say */
    uint64_t time;         /* 0 if it does not */
    const struct perf_event_attr *attr;
    pz_perf_cursor body; /* of any record but a sample */

    /* Of a sample. The registers and the stack are the program's. */
    uint64_t ip, period;
    pz_perf_cursor chain, registers, stack;
} pz_perf_record;

typedef struct pz_perf_reader {
    pz_pt_recording *recording;
    GPtrArray *attrs;       /* struct perf_event_attr */
    GHashTable *attr_by_id; /* these three are keyed by integers */
    GHashTable *cpu_by_id;
    GHashTable *stream_by_owner;
    pz_perf_pt_info info;
    bool has_info, has_samples, is_stopped;
    bool in_file; /* the records at hand are in a mapped file */
    uint64_t order;
    uint64_t lost_records, damaged_records;
    ZSTD_DStream *zstd;
    GByteArray *unpacked;
} pz_perf_reader;

/** Reads the `main` file, then the `others` of a directory, which hold only records. */
pz_status pz_perf_read(pz_pt_recording *recording, GBytes *main, GPtrArray *others, bool in_file,
                       pz_error *err);

/** Takes in a record of the kernel's. `body` is what follows its header. */
void pz_perf_read_kernel_record(pz_perf_reader *reader, const struct perf_event_header *header,
                                pz_perf_cursor body);

/** Lower-case hexadecimal that the recording owns. */
const char *pz_perf_build_id_text(pz_perf_reader *reader, const uint8_t *id, size_t size);

pz_pt_stream *pz_pt_recording_add_stream(pz_pt_recording *recording, int32_t cpu, int32_t tid);

/** The stream of `cpu`, or of `tid` if that is -1. It is made on first use. */
pz_pt_stream *pz_perf_stream(pz_perf_reader *reader, int32_t cpu, int32_t tid);

/** Cuts off perf's padding and what overlaps, and marks where packets are missing. */
void pz_pt_stream_join(pz_pt_stream *stream, bool overlaps);

#endif

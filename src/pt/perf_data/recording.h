/* SPDX-License-Identifier: MIT */
/* An Intel PT recording: its packet streams, its settings, and the side records that explain it. */
#ifndef PZ_PT_PERF_DATA_RECORDING_H
#define PZ_PT_PERF_DATA_RECORDING_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define PZ_PT_NOBODY (-1)

/** How the packets were made, and how to turn them into time. */
typedef struct pz_pt_settings {
    bool has_time; /* TSC packets, and a way to turn ticks into nanoseconds */
    bool has_cyc, has_mtc, has_branches;
    bool compresses_returns;
    bool per_cpu;
    bool overlaps; /* snapshots or samples: one piece may repeat the end of the one before */
    uint8_t mtc_period, nominal_ratio;
    uint32_t tsc_ctc_numerator, tsc_ctc_denominator;
    uint64_t time_zero;
    uint32_t time_mult;
    uint16_t time_shift;
} pz_pt_settings;

typedef enum pz_pt_joint {
    PZ_PT_JOINT_SEAMLESS, /* goes on from the piece before, perhaps in mid-packet */
    PZ_PT_JOINT_FRESH,    /* the first piece, or a new snapshot or sample */
    PZ_PT_JOINT_LOST      /* the kernel's buffer was full before it */
} pz_pt_joint;

typedef struct pz_pt_piece {
    const uint8_t *bytes;
    uint64_t size;
    uint64_t offset;    /* in the stream */
    uint64_t reference; /* a TSC reading from about then, or 0 */
    uint64_t order;     /* place among the file's records */
    int32_t tid;
    pz_pt_joint joint;
    bool in_file; /* its pages can be dropped and read again */
} pz_pt_piece;

/** The packets of one CPU, or of one thread. */
typedef struct pz_pt_stream {
    int32_t cpu, tid;
    GArray *pieces; /* pz_pt_piece */
    GArray *losses; /* uint64_t: stream offsets at which the buffer was full */
} pz_pt_stream;

typedef enum pz_pt_side_kind {
    PZ_PT_SIDE_MAP,
    PZ_PT_SIDE_NAME,
    PZ_PT_SIDE_EXEC,
    PZ_PT_SIDE_FORK,
    PZ_PT_SIDE_RUN /* from now on `cpu` runs `tid`, which may be PZ_PT_NOBODY */
} pz_pt_side_kind;

typedef struct pz_pt_side {
    pz_pt_side_kind kind;
    int32_t pid, tid, cpu, parent_pid, parent_tid;
    uint64_t when; /* nanoseconds if the recording has time, else the same as `order` */
    uint64_t order;
    uint64_t address, size, file_offset;
    const char *text;     /* the path or the name */
    const char *build_id; /* hexadecimal, or NULL */
} pz_pt_side;

struct pz_perf_record;

/** Gives false to stop. */
typedef bool pz_perf_visit(void *context, const struct pz_perf_record *record);

typedef struct pz_pt_recording {
    char *path;
    pz_pt_settings settings;
    GPtrArray *streams;    /* pz_pt_stream */
    GArray *sides;         /* pz_pt_side, by `when` */
    GHashTable *build_ids; /* path to hexadecimal id */
    const char *filters;   /* perf's address filters, or NULL */
    GPtrArray *warnings;   /* sentences */
    GStringChunk *texts;
    GPtrArray *storage; /* GBytes that the pieces point into */
    uint64_t trace_bytes;

    /* For pz_perf_walk(). */
    pz_perf_visit *visit;
    void *context;
    bool has_pt;
} pz_pt_recording;

/** What a raw stream cannot say about itself. Zero means not known. */
typedef struct pz_pt_raw_clock {
    uint8_t nominal_ratio, mtc_period;
    uint32_t tsc_ctc_numerator, tsc_ctc_denominator;
} pz_pt_raw_clock;

/** Reads "nominal=37,mtc=3,ctc=308/2", of which any part may be left out. */
pz_status pz_pt_raw_clock_parse(const char *text, pz_pt_raw_clock *out, pz_error *err);

/** Whether a file that starts with these bytes is a perf.data. */
bool pz_pt_is_perf_data(const void *head, size_t size);

/** Where the first PSB packet starts, or NULL. */
const uint8_t *pz_pt_find_psb(const uint8_t *bytes, size_t size);

/**
 * Opens a perf.data in any of its forms, or raw packets. "-" is standard input. A file that is
 * cut short or damaged opens as far as it can be read, with a warning. `clock` may be NULL.
 */
pz_status pz_pt_recording_open(const char *path, const pz_pt_raw_clock *clock,
                               pz_pt_recording **out, pz_error *err);

/**
 * Visits the kernel's records in a perf.data, in the file's order, unless it turns out to hold
 * Intel PT. The recording then has only the file's build ids and warnings, and `has_pt`.
 */
pz_status pz_perf_walk(const char *path, pz_perf_visit *visit, void *context, pz_pt_recording **out,
                       pz_error *err);

/** As pz_pt_recording_open(), for a file's contents. */
pz_status pz_pt_recording_parse(GBytes *contents, pz_pt_recording **out, pz_error *err);

void pz_pt_recording_free(pz_pt_recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_pt_recording, pz_pt_recording_free)

void pz_pt_recording_warn(pz_pt_recording *recording, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/** Lets the kernel take back the pages of a part of `piece` that has been read. */
void pz_pt_piece_release(const pz_pt_piece *piece, uint64_t from, uint64_t to);

#endif

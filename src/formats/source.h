/* SPDX-License-Identifier: MIT */
/* The file that an importer reads from start to end, plain or gzipped. */
#ifndef PZ_FORMATS_SOURCE_H
#define PZ_FORMATS_SOURCE_H

#include <zlib.h>

#include "base/progress.h"
#include "base/protobuf.h"
#include "store/write/writer.h"

/** What an importer is given. It adds to the writer, which the caller finishes. */
typedef struct pz_import_task {
    const char *path;
    pz_writer *writer;
    const pz_progress *progress; /* may be NULL */
    size_t sort_bytes;           /* the memory for each sort */
} pz_import_task;

typedef pz_status pz_importer(const pz_import_task *task, pz_error *err);

enum {
    PZ_MESSAGE_MAX_BYTES = 256 << 20
};

typedef struct pz_source {
    const pz_import_task *task;
    gzFile file;
    uint64_t file_bytes, offset, reported_offset;
    bool is_cancelled;

    /* For protobuf. */
    GByteArray *field;
    uint64_t field_offset;
    bool is_cut, is_broken, is_too_large;
} pz_source;

pz_status pz_source_open(pz_source *source, const pz_import_task *task, pz_error *err);
void pz_source_close(pz_source *source);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_source, pz_source_close)

/** Gives less than `size` only at the end, or after a failure. */
size_t pz_source_read(pz_source *source, void *out, size_t size);

/** Takes the file as one protobuf message, and gives its next field, until the next call. */
bool pz_source_next_field(pz_source *source, pz_proto_field *field);

/** Why reading stopped, unless it was at the file's proper end. */
pz_status pz_source_status(const pz_source *source, pz_error *err);

/** The first bytes of a text file without its byte-order mark and leading white space. */
const uint8_t *pz_text_start(const uint8_t *head, size_t size);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * A trace in one .pzs file. It holds the trace's own files, since what a program sends cannot say
 * all that a trace knows: symbols, Intel PT paths, the summaries that outlive retention.
 *
 * Every frame is PZ_FRAME_PACKED. Its payload is a file's name as a blob, an offset, then bytes.
 */
#ifndef PZ_INGEST_FILES_PACKED_H
#define PZ_INGEST_FILES_PACKED_H

#include <stdio.h>

#include "store/read/trace.h"

/** Stops early if the file fails; the caller checks that. */
pz_status pz_packed_write(pz_trace *trace, const pz_selection *selection, FILE *file,
                          pz_error *err);

bool pz_packed_recognises(const char *path);

/** As pz_stream_file_convert_as(). What is cut or damaged in the file is so in the trace. */
pz_status pz_packed_read(const char *path, const char *trace_path, const char *stamp,
                         const pz_progress *progress, pz_error *err);

#endif

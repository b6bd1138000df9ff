/* SPDX-License-Identifier: MIT */
/* Streams in .pzs files, and the traces that are made from them on first use. */
#ifndef PZ_INGEST_FILES_STREAM_FILE_H
#define PZ_INGEST_FILES_STREAM_FILE_H

#include "base/error.h"
#include "base/progress.h"

/**
 * Makes the new trace `trace_path` from a stream file. Cuts and damage are listed in a property.
 * On failure no trace is left.
 *
 * @retval PZ_ERR_FORMAT  The file is not a stream.
 * @retval PZ_ERR_VERSION It is from a newer perfzone.
 */
pz_status pz_stream_file_convert(const char *path, const char *trace_path,
                                 const pz_progress *progress, pz_error *err);

/**
 * Gives the path, for g_free(), of a trace of the stream file as it is now: PATH.pz, or one in
 * the user's cache folder if that cannot be written. It is made if it is missing or out of date.
 * Fails as pz_stream_file_convert() does.
 */
pz_status pz_stream_file_index(const char *path, const pz_progress *progress, char **trace_path,
                               pz_error *err);

/** The likely cause, to follow "is empty" in a message; "" unless the name is a stream's. */
const char *pz_stream_file_why_empty(const char *path);

/** Marks a trace as the index of one state of a stream file, which may be made again. */
#define PZ_PROPERTY_STREAM_STAMP "stream_stamp"

/** pz_stream_file_convert(), giving the trace that stamp unless it is NULL. */
pz_status pz_stream_file_convert_as(const char *path, const char *trace_path, const char *stamp,
                                    const pz_progress *progress, pz_error *err);

#endif

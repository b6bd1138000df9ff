/* SPDX-License-Identifier: MIT */
/* Reads Chrome Trace Event JSON, plain or gzipped, in any order and in bounded memory. */
#ifndef PZ_FORMATS_CHROME_CHROME_H
#define PZ_FORMATS_CHROME_CHROME_H

#include "base/error.h"
#include "base/progress.h"
#include "store/write/writer.h"

/* What an export adds to the format, so that importing it gives the same zones. */
#define PZ_CHROME_TRACE_EVENT "perfzone_trace"
#define PZ_CHROME_SITE_EVENT "perfzone_site"
#define PZ_CHROME_FLAGS_ARGUMENT "perfzone.incomplete"
#define PZ_CHROME_COUNTER_PREFIX "perfzone.counter."
#define PZ_CHROME_ESTIMATE_PREFIX "perfzone.estimate."
#define PZ_CHROME_TYPE_LETTERS "iudspP" /* by pz_value_type; other references are left out */

/** Whether a file that starts so, once unpacked, may be such JSON. */
bool pz_chrome_recognises(const uint8_t *head, size_t size);

/**
 * Adds the file's events to a new trace, with a notice for each kind that was skipped. The caller
 * finishes the writer. `sort_bytes` bounds each of the two sorts; 0 means the default.
 */
pz_status pz_chrome_import(const char *path, pz_writer *writer, size_t sort_bytes,
                           const pz_progress *progress, pz_error *err);

#endif

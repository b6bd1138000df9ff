/* SPDX-License-Identifier: MIT */
/* Reads Chrome Trace Event JSON, plain or gzipped, in any order and in bounded memory. */
#ifndef PZ_FORMATS_CHROME_CHROME_H
#define PZ_FORMATS_CHROME_CHROME_H

#include "formats/chrome/parser.h"

/* What an export adds to the format, so that importing it gives the same zones. */
#define PZ_CHROME_TRACE_EVENT "perfzone_trace"
#define PZ_CHROME_SITE_EVENT "perfzone_site"
#define PZ_CHROME_FLAGS_ARGUMENT "perfzone.incomplete"
#define PZ_CHROME_COUNTER_PREFIX "perfzone.counter."
#define PZ_CHROME_ESTIMATE_PREFIX "perfzone.estimate."
#define PZ_CHROME_TYPE_LETTERS "iudspP" /* by pz_value_type; other references are left out */

/** Whether a file that starts so, once unpacked, may be such JSON. */
bool pz_chrome_recognises(const uint8_t *head, size_t size);

pz_importer pz_chrome_import;

/** V8's .cpuprofile, which is what a trace's "ProfileChunk" events hold, in one piece. */
bool pz_cpuprofile_recognises(const uint8_t *head, size_t size);
pz_importer pz_cpuprofile_import;

/** Visits the events of a file in another format, which must leave them as the JSON would. */
typedef pz_status pz_chrome_reader(const pz_import_task *task, pz_chrome_visit *visit,
                                   void *context, pz_error *err);

/** Sorts, pairs and nests the events that `read` finds, as for JSON. */
pz_status pz_chrome_import_with(pz_chrome_reader *read, const pz_import_task *task, pz_error *err);

#endif

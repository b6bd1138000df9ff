/* SPDX-License-Identifier: MIT */
/* Imports the CSV that `xperf -i` makes of a recording with context switches and counters. */
#ifndef PZ_FORMATS_XPERF_XPERF_H
#define PZ_FORMATS_XPERF_XPERF_H

#include "base/progress.h"
#include "store/write/writer.h"

/** Whether a file's first bytes look like it. */
bool pz_xperf_recognises(const uint8_t *head, size_t size);

/** Each run of a thread on a CPU becomes a zone named for its program. Leaves `writer` open. */
pz_status pz_xperf_import(const char *path, pz_writer *writer, const pz_progress *progress,
                          pz_error *err);

#endif

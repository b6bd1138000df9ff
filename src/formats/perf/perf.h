/* SPDX-License-Identifier: MIT */
/* Reads the samples and context switches of a perf.data, in any of its forms. */
#ifndef PZ_FORMATS_PERF_PERF_H
#define PZ_FORMATS_PERF_PERF_H

#include "formats/source.h"

/** Whether the file or folder is a recording of perf's that holds no Intel PT. */
bool pz_perf_samples_recognises(const char *path);

pz_importer pz_perf_samples_import;

#endif

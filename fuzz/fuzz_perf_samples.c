/* SPDX-License-Identifier: MIT */
/* Imports any bytes as a sampling perf.data. */
#include "formats/perf/perf.h"
#include "import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_importer(pz_perf_samples_import, data, size);
}

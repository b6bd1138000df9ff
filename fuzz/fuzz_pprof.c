/* SPDX-License-Identifier: MIT */
/* Imports any bytes as a pprof profile. */
#include "formats/profiles/profiles.h"
#include "import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    (void)pz_pprof_recognises(data, size);
    return fuzz_importer(pz_pprof_import, data, size);
}

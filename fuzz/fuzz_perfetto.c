/* SPDX-License-Identifier: MIT */
/* Imports any bytes as a Perfetto trace. */
#include "formats/perfetto/perfetto.h"
#include "import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    (void)pz_perfetto_recognises(data, size);
    return fuzz_importer(pz_perfetto_import, data, size);
}

/* SPDX-License-Identifier: MIT */
/* Imports any bytes as OTLP spans. */
#include "formats/otlp/otlp.h"
#include "import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    (void)pz_otlp_recognises(data, size);
    return fuzz_importer(pz_otlp_import, data, size);
}

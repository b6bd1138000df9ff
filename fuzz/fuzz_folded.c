/* SPDX-License-Identifier: MIT */
/* Imports any bytes as folded stacks. */
#include "formats/profiles/profiles.h"
#include "import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    (void)pz_folded_recognises(data, size);
    return fuzz_importer(pz_folded_import, data, size);
}

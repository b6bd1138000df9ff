/* SPDX-License-Identifier: MIT */
/* Imports any bytes as a .cpuprofile. */
#include "formats/chrome/chrome.h"
#include "import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    (void)pz_cpuprofile_recognises(data, size);
    return fuzz_importer(pz_cpuprofile_import, data, size);
}

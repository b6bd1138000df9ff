/* SPDX-License-Identifier: MIT */
/* Imports any bytes as Chrome JSON. */
#include "formats/chrome/chrome.h"
#include "import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    (void)pz_chrome_recognises(data, size);
    return fuzz_importer(pz_chrome_import, data, size);
}

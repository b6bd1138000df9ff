/* SPDX-License-Identifier: MIT */
/* Imports any bytes as Chrome JSON. What comes of it must be a trace that can be read and exported.
 */
#include <stdlib.h>

#include "base/files.h"
#include "formats/chrome/chrome.h"
#include "formats/export/export.h"
#include "fuzz.h"
#include "support/testing.h"

enum {
    SORT_BYTES = 2048 /* so that small inputs reach the merge */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *input, *output;
    static FILE *sink;
    if (!input) {
        input = scratch_path("input.json");
        output = scratch_path("output.pz");
        sink = fopen("/dev/null", "we");
    }
    pz_writer *writer;
    if (!g_file_set_contents_full(input, (const char *)data, (gssize)size, G_FILE_SET_CONTENTS_NONE,
                                  0600, NULL) ||
        pz_writer_create(output, NULL, &writer, NULL) != PZ_OK)
        abort();
    if (pz_chrome_import(input, writer, SORT_BYTES, NULL, NULL) == PZ_OK) {
        g_autoptr(pz_trace) trace = NULL;
        pz_selection all = pz_select_all(PZ_KIND_ZONE);
        if (pz_writer_finish(writer, NULL) != PZ_OK ||
            pz_trace_open(output, &trace, NULL) != PZ_OK ||
            pz_export_chrome(trace, &all, sink, NULL) != PZ_OK ||
            pz_export_csv(trace, &all, sink, NULL) != PZ_OK || pz_trace_problems(trace)[0])
            abort();
    }
    pz_writer_free(writer);
    pz_remove_tree(output);
    return 0;
}

/* SPDX-License-Identifier: MIT */
/* Gives any bytes to an importer. What comes of it must be a trace that can be read and exported.
 */
#ifndef PZ_FUZZ_IMPORT_H
#define PZ_FUZZ_IMPORT_H

#include <stdlib.h>

#include "base/files.h"
#include "formats/export/export.h"
#include "formats/source.h"
#include "fuzz.h"
#include "query/samples/export.h"
#include "support/testing.h"

static inline int fuzz_importer(pz_importer *import, const uint8_t *data, size_t size)
{
    const size_t sort_bytes = 2048; /* so that small inputs reach the merge */
    static const char *input, *output;
    static FILE *sink;
    if (!input) {
        input = scratch_path("input");
        output = scratch_path("output.pz");
        sink = fopen("/dev/null", "we");
    }
    pz_writer *writer;
    if (!g_file_set_contents_full(input, (const char *)data, (gssize)size, G_FILE_SET_CONTENTS_NONE,
                                  0600, NULL) ||
        pz_writer_create(output, NULL, &writer, NULL) != PZ_OK)
        abort();
    if (import(&(pz_import_task){input, writer, NULL, sort_bytes}, NULL) == PZ_OK) {
        g_autoptr(pz_trace) trace = NULL;
        pz_selection all = pz_select_all(PZ_KIND_ZONE);
        if (pz_writer_finish(writer, NULL) != PZ_OK ||
            pz_trace_open(output, &trace, NULL) != PZ_OK ||
            pz_export_chrome(trace, &all, sink, NULL) != PZ_OK ||
            pz_export_csv(trace, &all, sink, NULL) != PZ_OK ||
            pz_export_folded_samples(trace, &all, sink, NULL) != PZ_OK ||
            pz_trace_problems(trace)[0])
            abort();
    }
    pz_writer_free(writer);
    pz_remove_tree(output);
    return 0;
}

#endif

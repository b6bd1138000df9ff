/* SPDX-License-Identifier: MIT */
/* Prints the files of a small random trace end to end, as a seed for the trace fuzzer. */
#include <stdio.h>
#include <stdlib.h>

#include "store/format/segments.h"
#include "support/trace_model.h"

static bool print_file(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *bytes = NULL;
    size_t size;
    return g_file_get_contents(path, &bytes, &size, NULL) && fwrite(bytes, 1, size, stdout) == size;
}

int main(int argc, char **argv)
{
    uint64_t seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    g_auto(trace_model) model;
    model_create(&model, seed);
    for (int i = 0; i < 3; i++) {
        model_add_events(&model, 50);
        model_commit(&model);
    }
    if (seed % 2)
        model_finish(&model);

    bool printed = print_file(model.path, "catalog") && print_file(model.path, "log");
    for (uint32_t number = 1; print_file(model.path, pz_segment_name_of(number).text);)
        number++;
    return !printed;
}

/* SPDX-License-Identifier: MIT */
/* Joins a stream's problems with those of its trace. */
#include "query/problems.h"

#include "store/missing.h"
#include "store/properties.h"

char **pz_problems_list(const pz_trace *trace)
{
    const pz_trace_info *info = pz_trace_describe(trace);
    g_auto(GStrv) of_stream = g_strsplit(
        pz_catalog_property(pz_trace_catalog(trace), PZ_PROPERTY_STREAM_PROBLEMS), "\n", -1);
    GPtrArray *lines = g_ptr_array_new();
    for (char **line = of_stream; *line; line++)
        if (**line)
            g_ptr_array_add(lines, g_strdup(*line));
    for (const char *const *line = pz_trace_problems(trace); *line; line++)
        g_ptr_array_add(lines, g_strdup(*line));
    if (info->state == PZ_TRACE_LOST && lines->len == 0) {
        g_autofree char *name = g_path_get_basename(info->path);
        g_ptr_array_add(lines, g_strdup_printf("%s is truncated: its recording was cut off, and "
                                               "all before that is shown",
                                               name));
    }
    pz_missing_list(pz_trace_catalog(trace), lines);
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, false);
}

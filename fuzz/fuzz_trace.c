/* SPDX-License-Identifier: MIT */
/*
 * Runs every query of the store on a trace's files. The input is the catalog, the log and the
 * segments end to end, told apart by the magic number that each file starts with.
 */
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "fuzz.h"
#include "query/calls/call.h"
#include "query/result/render.h"
#include "query/sections/sections.h"
#include "query/stats.h"
#include "store/format/segments.h"
#include "store/write/writer.h"
#include "support/testing.h"

static void write_files(const char *folder, const uint8_t *data, size_t size)
{
    pz_remove_tree(folder);
    mkdir(folder, 0700);
    for (uint32_t index = 0; size > 0 && index < 12; index++) {
        const uint8_t *next = memmem(data + 1, size - 1, "\x89PZTRACE", 8);
        size_t length = next ? (size_t)(next - data) : size;
        pz_segment_name segment = pz_segment_name_of(index - 1);
        g_autofree char *path = g_build_filename(folder,
                                                 index == 0   ? "catalog"
                                                 : index == 1 ? "log"
                                                              : segment.text,
                                                 NULL);
        g_file_set_contents_full(path, (const char *)data, (gssize)length, 0, 0600, NULL);
        data += length;
        size -= length;
    }
}

/* With no checksums to stop it, a fuzzer can make a tree whose nodes share their children. */
static bool within_patience(void *steps, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    return ++*(int *)steps < 2000;
}

static void query(pz_trace *trace, pz_selection selection, pz_json *json)
{
    g_auto(pz_stats) stats = {0};
    pz_stats_query(trace, &selection, false, &stats, NULL);
    g_autoptr(GPtrArray) patterns = g_ptr_array_new();
    pz_report report = {trace, pz_trace_catalog(trace), selection, 5, &stats, patterns};
    for (const pz_section *const *section =
             (const pz_section *const[]){&pz_zones_section, &pz_call_tree_section, NULL};
         *section; section++) {
        g_autoptr(pz_result) answer = pz_result_new(&(*section)->type, trace);
        if ((*section)->query(&report, answer, NULL) == PZ_OK)
            pz_result_members_json(json, answer);
    }
    g_autoptr(GArray) boxes = g_array_new(FALSE, FALSE, sizeof(pz_box));
    pz_trace_boxes(trace, &selection, 50, boxes, NULL);

    pz_scan_filter filter = pz_scan_all(selection);
    g_autoptr(GPtrArray) slowest = g_ptr_array_new_with_free_func(g_free);
    pz_trace_slowest(trace, &filter, NULL, NULL, 3, slowest, NULL);
    for (guint i = 0; i < slowest->len; i++)
        g_free(pz_trace_find_span(trace, ((pz_span *)slowest->pdata[i])->id));
    filter.beginnings = selection.from != INT64_MIN;
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    for (const pz_span *span; (span = pz_scan_next(scan));) {
        g_autoptr(pz_result) call = pz_result_new(&pz_call_row, trace);
        pz_call_put(call, span);
        pz_result_members_json(json, call);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *folder;
    folder = folder ? folder : scratch_path("fuzzed.pz");
    write_files(folder, data, size);
    g_autoptr(pz_trace) trace = NULL;
    if (pz_trace_open(folder, &trace, NULL) != PZ_OK)
        return 0;

    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(pz_json) json = pz_json_to_string(text);
    int steps = 0;
    pz_progress progress = {within_patience, &steps};
    int64_t end = pz_trace_describe(trace)->end;
    pz_json_document(json);
    for (pz_kind kind = 0; kind < PZ_KINDS_MAX; kind++) {
        g_autoptr(GArray) tracks = pz_section_tracks(trace, &(pz_selection){0}, kind);
        if (tracks->len == 0)
            continue;
        query(trace, (pz_selection){kind, NULL, 0, INT64_MIN, INT64_MAX, &progress}, json);
        query(trace, (pz_selection){kind, NULL, 0, end / 3, end / 2, &progress}, json);
    }
    pz_trace_verify(trace, &progress, NULL);

    g_autoptr(pz_writer) writer = NULL;
    if (pz_writer_resume(folder, NULL, &writer, NULL) == PZ_OK)
        pz_writer_finish(writer, NULL);
    return 0;
}

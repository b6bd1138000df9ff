/* SPDX-License-Identifier: MIT */
/* A row for each zone: the columns of the SQL table, then its thread and its counters. */
#include "formats/csv.h"
#include "formats/export/export.h"
#include "store/read/column.h"
#include "store/read/scan.h"
#include "store/span.h"

pz_status pz_export_csv(pz_trace *trace, const pz_selection *selection, FILE *file, pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    const pz_kind_info *kind = pz_catalog_kind(catalog, PZ_KIND_ZONE);
    uint32_t counter_count = MIN(pz_catalog_counter_count(catalog), PZ_TRACE_COUNTERS_MAX);
    pz_csv csv = pz_csv_to_file(file);
    for (uint32_t i = 0; i < kind->column_count; i++)
        pz_csv_text(&csv, kind->columns[i].name);
    fputs(",pid,tid,thread", file);
    for (uint32_t id = 1; id <= counter_count; id++)
        pz_csv_text(&csv, pz_catalog_counter(catalog, id)->name);
    pz_csv_end_row(&csv);

    g_autoptr(GString) text = g_string_new(NULL);
    pz_scan_filter filter = pz_scan_all(*selection);
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    for (const pz_span *span; !ferror_unlocked(file) && (span = pz_scan_next(scan));) {
        const pz_track_info *thread = pz_catalog_track(catalog, pz_span_track(span->id));
        for (uint32_t i = 0; i < kind->column_count; i++) {
            pz_typed_value cell = {0};
            bool known = pz_span_column(trace, span, &kind->columns[i], text, &cell);
            if (cell.type == PZ_VALUE_STRING)
                pz_csv_text(&csv, cell.value.string.text);
            else
                pz_csv_integer(&csv, known, cell.value.integer);
        }
        pz_csv_integer(&csv, thread->process, pz_catalog_process(catalog, thread->process)->pid);
        pz_csv_integer(&csv, true, thread->tid);
        pz_csv_text(&csv, thread->name);
        pz_counts counts;
        pz_span_counts(span, &counts);
        for (uint32_t slot = 0; slot < counter_count; slot++)
            pz_csv_integer(&csv, counts.measured >> slot & 1,
                           counts.measured >> slot & 1 ? (int64_t)counts.values[slot] : 0);
        pz_csv_end_row(&csv);
    }
    return pz_scan_status(scan, err);
}

/* SPDX-License-Identifier: MIT */
/* Runs the steps of an import, and tells what they left out. */
#include "formats/chrome/import.h"

#include <stdio.h>

#include "formats/chrome/flows.h"
#include "formats/chrome/samples.h"
#include "formats/json_walk.h"
#include "formats/notices.h"

void pz_chrome_add_item(pz_chrome_importer *importer, pz_sorter *sorter, pz_sort_key key,
                        const pz_chrome_item *item)
{
    size_t name_bytes = strlen(item->name) + 1, category_bytes = strlen(item->category) + 1;
    size_t argument_bytes = pz_input_left(&item->arguments);
    GByteArray *packed = g_byte_array_set_size(
        importer->packed, sizeof item->record + name_bytes + category_bytes + argument_bytes);
    uint8_t *at = mempcpy(packed->data, &item->record, sizeof item->record);
    at = mempcpy(mempcpy(at, item->name, name_bytes), item->category, category_bytes);
    if (argument_bytes)
        memcpy(at, item->arguments.at, argument_bytes);
    pz_sorter_add(sorter, key, packed->data, packed->len);
}

pz_chrome_item pz_chrome_item_of(const uint8_t *bytes, size_t size)
{
    pz_chrome_item item;
    memcpy(&item.record, bytes, sizeof item.record);
    item.name = (const char *)bytes + sizeof item.record;
    item.category = item.name + strlen(item.name) + 1;
    const uint8_t *arguments = (const uint8_t *)item.category + strlen(item.category) + 1;
    item.arguments = pz_input_of(arguments, (size_t)(bytes + size - arguments));
    return item;
}

static void add_notices(const pz_chrome_importer *importer)
{
    const pz_chrome_remarks *remarks = &importer->remarks;
    pz_writer *writer = importer->writer;
    if (remarks->cut_short[0]) {
        g_autofree char *text = g_strdup_printf(
            "the JSON was cut short at %s; the events before that were kept", remarks->cut_short);
        pz_writer_add_notice(writer, text);
    }
    pz_notice_count(writer, "skipped end events that match no open begin", importer->stray_ends);
    pz_notice_count(writer, "skipped events with no usable \"ts\"", importer->untimed);
    pz_notice_count(writer, "skipped events with no \"ph\"", importer->by_phase[0]);
    for (int phase = 1; phase < 256; phase++) {
        char what[64];
        snprintf(what, sizeof what, "skipped events of phase \"%c\"", phase);
        pz_notice_count(writer, what, importer->by_phase[phase]);
    }
    pz_notice_count(writer, "skipped items that are not events", remarks->not_events);
    pz_notice_count(writer, "skipped counter values that are not numbers", importer->not_numbers);
    pz_notice_count(writer, "skipped arguments past the 32nd of an event",
                    remarks->cut_arguments + importer->cut_arguments);
    pz_notice_count(writer, "skipped begin events more than 65,535 deep", importer->too_deep);
    pz_notice_count(writer, "skipped zones that overlap 256 others without nesting",
                    importer->crowded);
    pz_notice_count(
        writer, "events of names past the 250,000th, kept as \"(other names)\" without arguments",
        importer->unnamed);
    pz_notice_count(writer, "spans that never end, kept as incomplete", importer->unfinished);
    pz_notice_count(writer,
                    "overlaps within the rounding of the file's times, mended by moving an end",
                    importer->rounded);
    pz_notice_count(writer, "zones that overlap without nesting, kept on extra tracks",
                    importer->overlapping);
}

static pz_status run_steps(pz_chrome_importer *importer, pz_chrome_reader *read, bool has_events,
                           pz_error *err)
{
    const pz_progress *progress = importer->task->progress;
    g_autoptr(pz_chrome_samples) samples = pz_chrome_samples_new(importer);
    if (has_events)
        PZ_TRY(pz_chrome_read_events(importer, read, err));
    PZ_TRY(pz_chrome_pair_edges(importer, progress, err));
    g_clear_pointer(&importer->edges, pz_sorter_free);
    if (importer->remarks.has_samples || !has_events)
        PZ_TRY(pz_chrome_samples_read(samples, !has_events, err));
    PZ_TRY(pz_chrome_write_tracks(importer, progress, err));
    PZ_TRY(pz_chrome_write_flows(importer->flow_points, importer->writer, err));
    PZ_TRY(pz_chrome_samples_write(samples, err));
    add_notices(importer);
    return PZ_OK;
}

static void free_owner(void *item)
{
    g_free(((pz_chrome_owner *)item)->name);
    g_free(((pz_chrome_owner *)item)->group);
    g_free(item);
}

static pz_status import(const pz_import_task *task, pz_chrome_reader *read, bool has_events,
                        pz_error *err)
{
    const char *folder = pz_writer_path(task->writer);
    pz_chrome_importer importer = {
        .task = task,
        .writer = task->writer,
        .edges = pz_sorter_new(folder, task->sort_bytes),
        .spans = pz_sorter_new(folder, task->sort_bytes),
        .flow_points = pz_sorter_new(folder, task->sort_bytes),
        .flows = g_array_new(false, false, sizeof(pz_chrome_flow)),
        .origin = PZ_CHROME_TIME_MAX_NS,
        .end = PZ_CHROME_TIME_MIN_NS,
        .owner_key = g_string_new(NULL),
        .owners = g_ptr_array_new_with_free_func(free_owner),
        .owner_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .site_notes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref),
        .sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .signature = g_string_new(NULL),
        .packed = g_byte_array_new(),
        .split = g_byte_array_new()};

    pz_status status = run_steps(&importer, read, has_events, err);
    g_clear_pointer(&importer.edges, pz_sorter_free);
    pz_sorter_free(importer.spans);
    pz_sorter_free(importer.flow_points);
    g_array_unref(importer.flows);
    g_string_free(importer.owner_key, true);
    g_ptr_array_unref(importer.owners);
    g_hash_table_unref(importer.owner_by_key);
    g_hash_table_unref(importer.site_notes);
    g_hash_table_unref(importer.sites);
    g_string_free(importer.signature, true);
    g_byte_array_unref(importer.packed);
    g_byte_array_unref(importer.split);
    return status;
}

pz_status pz_chrome_import(const pz_import_task *task, pz_error *err)
{
    return import(task, NULL, true, err);
}

pz_status pz_chrome_import_with(pz_chrome_reader *read, const pz_import_task *task, pz_error *err)
{
    return import(task, read, true, err);
}

bool pz_cpuprofile_recognises(const uint8_t *head, size_t size)
{
    static const char *const keys[] = {"nodes", "startTime", "endTime", "timeDeltas", NULL};
    const char *events = "\"traceEvents\"";
    return pz_json_starts_with_key(head, size, keys) && !memmem(head, size, events, strlen(events));
}

pz_status pz_cpuprofile_import(const pz_import_task *task, pz_error *err)
{
    return import(task, NULL, false, err);
}

/* SPDX-License-Identifier: MIT */
/* Runs the steps of an import, and tells what they left out. */
#include "formats/chrome/import.h"

#include <stdio.h>

#include "formats/notices.h"

enum {
    DEFAULT_SORT_BYTES = 48 << 20
};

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
        snprintf(what, sizeof what, "skipped %s of phase \"%c\"",
                 strchr("stf", phase) ? "flow events" : "events", phase);
        pz_notice_count(writer, what, importer->by_phase[phase]);
    }
    pz_notice_count(writer, "skipped items that are not events", remarks->not_events);
    pz_notice_count(writer, "skipped stack samples", remarks->samples);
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

static pz_status run_steps(pz_chrome_importer *importer, const char *path,
                           const pz_progress *progress, pz_error *err)
{
    PZ_TRY(pz_chrome_read_events(importer, path, progress, err));
    PZ_TRY(pz_chrome_pair_edges(importer, progress, err));
    g_clear_pointer(&importer->edges, pz_sorter_free);
    PZ_TRY(pz_chrome_write_tracks(importer, progress, err));
    add_notices(importer);
    return PZ_OK;
}

static void free_owner(void *item)
{
    g_free(((pz_chrome_owner *)item)->name);
    g_free(((pz_chrome_owner *)item)->group);
    g_free(item);
}

pz_status pz_chrome_import(const char *path, pz_writer *writer, size_t sort_bytes,
                           const pz_progress *progress, pz_error *err)
{
    sort_bytes = sort_bytes ? sort_bytes : DEFAULT_SORT_BYTES;
    pz_chrome_importer importer = {
        .writer = writer,
        .edges = pz_sorter_new(pz_writer_path(writer), sort_bytes),
        .spans = pz_sorter_new(pz_writer_path(writer), sort_bytes),
        .owners = g_ptr_array_new_with_free_func(free_owner),
        .owner_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .site_notes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref),
        .sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .signature = g_string_new(NULL),
        .packed = g_byte_array_new(),
        .split = g_byte_array_new()};
    pz_writer_set_property(writer, "source", "Chrome JSON");

    pz_status status = run_steps(&importer, path, progress, err);
    g_clear_pointer(&importer.edges, pz_sorter_free);
    pz_sorter_free(importer.spans);
    g_ptr_array_unref(importer.owners);
    g_hash_table_unref(importer.owner_by_key);
    g_hash_table_unref(importer.site_notes);
    g_hash_table_unref(importer.sites);
    g_string_free(importer.signature, true);
    g_byte_array_unref(importer.packed);
    g_byte_array_unref(importer.split);
    return status;
}

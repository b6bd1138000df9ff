/* SPDX-License-Identifier: MIT */
/* What the sections share. */
#include "query/sections/sections.h"
#include "store/properties.h"

#include <inttypes.h>
#include <stdio.h>

GArray *pz_section_tracks(const pz_trace *trace, const pz_selection *zones, pz_kind kind)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; zones->tracks && i < zones->track_count; i++) {
        const pz_track_info *thread = pz_catalog_track(catalog, zones->tracks[i]);
        g_hash_table_add(threads, GUINT_TO_POINTER(thread->id));
        g_hash_table_add(processes, GUINT_TO_POINTER(thread->process));
    }
    /* Room for one, so that an empty list is not taken for "every track". */
    GArray *tracks = g_array_sized_new(false, false, sizeof(uint32_t), 1);
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++) {
        const pz_track_info *track = pz_catalog_track(catalog, id);
        uint32_t owner = track->thread ? track->thread : track->process;
        if (track->kind == kind &&
            (!zones->tracks ||
             g_hash_table_contains(track->thread ? threads : processes, GUINT_TO_POINTER(owner))))
            g_array_append_val(tracks, id);
    }
    return tracks;
}

pz_selection pz_section_on(const pz_selection *zones, const GArray *tracks)
{
    pz_selection selection = pz_section_on_track(zones, (const void *)tracks->data);
    selection.track_count = tracks->len;
    return selection;
}

pz_selection pz_section_on_track(const pz_selection *zones, const uint32_t *track)
{
    pz_selection selection = *zones;
    selection.tracks = track;
    selection.track_count = 1;
    return selection;
}

bool pz_section_was_interposed(pz_trace *trace, const char *kind)
{
    g_autoptr(GBytes) list = NULL;
    return pz_trace_attachment(trace, PZ_INTERPOSED_ATTACHMENT, &list, NULL) == PZ_OK &&
           g_strstr_len(g_bytes_get_data(list, NULL), (gssize)g_bytes_get_size(list), kind);
}

void pz_section_stack(pz_json *json, const char *key, const pz_stack_info *stack)
{
    pz_json_array(json, key);
    for (uint32_t i = 0; i < stack->frame_count; i++) {
        const pz_stack_frame *frame = &stack->frames[i];
        char address[24];
        snprintf(address, sizeof address, "0x%" PRIx64, frame->address);
        pz_json_object(json, NULL);
        pz_json_text(json, "function", frame->function);
        pz_json_text(json, "file", frame->file);
        pz_json_uint(json, "line", frame->line);
        pz_json_text(json, "module", frame->module);
        pz_json_text(json, "address", address);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
}

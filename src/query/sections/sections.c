/* SPDX-License-Identifier: MIT */
/* Running the sections, and what they share. */
#include "query/sections/sections.h"

#include <inttypes.h>

#include "query/names.h"
#include "store/properties.h"

const pz_named_section pz_sections[] = {
#define PZ_SECTION(name) {#name, &pz_##name##_section},
#include "query/sections/sections.def"
    {0}};

pz_status pz_section_query(const pz_section *section, pz_trace *trace, const pz_selection *zones,
                           pz_result **out, pz_error *err)
{
    g_autoptr(pz_result) answer = pz_result_new(&section->type, trace);
    PZ_TRY(section->query(&(pz_report){trace, pz_trace_catalog(trace), *zones}, answer, err));
    *out = g_steal_pointer(&answer);
    return PZ_OK;
}

static const pz_row_type *report_type(void)
{
    static pz_row_type type = {"Report"};
    if (g_once_init_enter(&type.columns)) {
        GArray *columns = g_array_new(true, false, sizeof(pz_result_column));
        for (const pz_named_section *at = pz_sections; at->name; at++)
            for (const pz_result_column *column = at->section->type.columns; column->type; column++)
                g_array_append_vals(columns, column, 1);
        g_once_init_leave(&type.columns, (void *)g_array_free(columns, false));
    }
    return &type;
}

pz_status pz_report_query(const pz_report *report, pz_result **out, pz_error *err)
{
    g_autoptr(pz_result) answer = pz_result_new(report_type(), report->trace);
    for (const pz_named_section *at = pz_sections; at->name; at++)
        PZ_TRY(at->section->query(report, answer, err));
    *out = g_steal_pointer(&answer);
    return PZ_OK;
}

bool pz_report_shows_zone(const pz_report *report, const char *name)
{
    const GPtrArray *patterns = report->zone_patterns;
    if (!patterns)
        return true;
    for (guint i = 0; i < patterns->len; i++)
        if (pz_name_matches(patterns->pdata[i], name))
            return true;
    return patterns->len == 0;
}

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

void pz_section_put_name(pz_result *rows, const char *name, uint32_t process)
{
    const pz_catalog *catalog = pz_trace_catalog(rows->trace);
    const pz_process_info *owner = pz_catalog_process(catalog, process);
    PZ_PUT(rows, name);
    if (owner->id && pz_catalog_process_count(catalog) > 1)
        pz_result_label(rows, "%s (%s %" PRId64 ")", name ? name : "(all)", owner->name,
                        owner->pid);
}

const pz_row_type pz_stack_frame_row =
    PZ_ROW_TYPE("StackFrame", {"function", PZ_CELL_TEXT, .title = "function"},
                {"file", PZ_CELL_TEXT, .title = "at", .refers = PZ_TO_FILE}, {"line", PZ_CELL_INT},
                {"module", PZ_CELL_TEXT}, {"address", PZ_CELL_TEXT});

void pz_section_put_stack(pz_result *rows, uint32_t id)
{
    const pz_stack_info *info = pz_catalog_stack(pz_trace_catalog(rows->trace), id);
    pz_result *frames = pz_result_nest(rows);

    for (uint32_t i = 0; i < info->frame_count; i++) {
        const pz_stack_frame *frame = &info->frames[i];
        g_autofree char *address = g_strdup_printf("0x%" PRIx64, frame->address);
        PZ_PUT(frames, frame->function);
        if (!*frame->function)
            pz_result_label(frames, "?");
        PZ_PUT(frames, frame->file);
        if (*frame->file)
            pz_result_label(frames, "%s:%u", frame->file, frame->line);
        else
            pz_result_label(frames, "%s+%s", frame->module, address);
        PZ_PUT(frames, frame->line, frame->module, address);
    }
}

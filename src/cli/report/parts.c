/* SPDX-License-Identifier: MIT */
/* Cells and stacks for the report's sections. */
#include "cli/report/parts.h"

#include <inttypes.h>

enum {
    FRAMES_SHOWN = 8
};

char *pz_report_zone_label(const pz_report *report, const pz_site_info *site, const char *name)
{
    if (!report->by_site || !*site->file)
        return g_strdup(name);
    g_autofree char *file = g_path_get_basename(site->file);
    return g_strdup_printf("%s (%s:%u)", name, file, site->line);
}

void pz_report_name_cell(const pz_report *report, pz_table *table, const char *name,
                         uint32_t process)
{
    const pz_process_info *owner = pz_catalog_process(report->catalog, process);
    if (owner->id && pz_catalog_process_count(report->catalog) > 1)
        pz_table_cell(table, "%s (%s %" PRId64 ")", name, owner->name, owner->pid);
    else
        pz_table_text(table, name);
}

void pz_report_figure_cell(pz_table *table, bool known, pz_figure figure)
{
    pz_table_text(table, known ? figure.text : "-");
}

void pz_report_stack(const pz_report *report, uint32_t stack)
{
    const pz_stack_info *info = pz_catalog_stack(report->catalog, stack);
    for (uint32_t i = 0; i < MIN(info->frame_count, FRAMES_SHOWN); i++) {
        const pz_stack_frame *frame = &info->frames[i];
        const char *function = *frame->function ? frame->function : "?";
        if (*frame->file)
            pz_print_line("    %s  %s:%u", function, frame->file, frame->line);
        else
            pz_print_line("    %s  %s+0x%" PRIx64, function, frame->module, frame->address);
    }
}

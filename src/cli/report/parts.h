/* SPDX-License-Identifier: MIT */
/* What the report's sections share. */
#ifndef PZ_CLI_REPORT_PARTS_H
#define PZ_CLI_REPORT_PARTS_H

#include "base/units.h"
#include "cli/report/report.h"
#include "cli/term/table.h"
#include "cli/traces.h"

/** `name`, and with --by-site the site's place in the source. For g_free(). */
char *pz_report_zone_label(const pz_report *report, const pz_site_info *site, const char *name);

/** Adds a cell with `name`, and with the process's too if the trace has several. */
void pz_report_name_cell(const pz_report *report, pz_table *table, const char *name,
                         uint32_t process);

/** Adds a cell with the figure, or a dash unless it is `known`. */
void pz_report_figure_cell(pz_table *table, bool known, pz_figure figure);

/** Prints the innermost frames, a line each. */
void pz_report_stack(const pz_report *report, uint32_t stack);

#endif

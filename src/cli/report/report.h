/* SPDX-License-Identifier: MIT */
/* The parts of `perfzone report`. Each is a file, report_NAME.c, listed in report_sections.def. */
#ifndef PZ_CLI_REPORT_REPORT_H
#define PZ_CLI_REPORT_REPORT_H

#include "cli/command.h"
#include "query/calls/tree.h"
#include "query/stats.h"

typedef struct pz_report {
    const pz_args *args;
    pz_trace *trace;
    const pz_catalog *catalog;
    pz_selection selection;   /* of zones, by --thread, --from and --to */
    const pz_stats *zones;    /* chosen by --zone, in the order of --sort */
    size_t limit;             /* rows that a table may show; JSON has them all */
    pz_json *json;            /* NULL when printing text */
    const pz_call_tree *tree; /* of the whole selection */
    const GPtrArray *zone_patterns;
    bool by_site;
} pz_report;

/** Whether --zone lets a zone of that name through. */
bool pz_report_shows_zone(const pz_report *report, const char *name);

/** Prints a heading and a table, or nothing if the trace has no such data; or adds JSON members. */
#define PZ_REPORT_SECTION(name) pz_status name(const pz_report *report, pz_error *err);
#include "cli/report/sections.def"
#undef PZ_REPORT_SECTION

#endif

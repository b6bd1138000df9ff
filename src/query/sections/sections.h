/* SPDX-License-Identifier: MIT */
/*
 * The sections of a report. Each describes some members of the answer, has one function that fills
 * them in, and has a line in sections.def. `perfzone report` gives them all, and the server each.
 */
#ifndef PZ_QUERY_SECTIONS_SECTIONS_H
#define PZ_QUERY_SECTIONS_SECTIONS_H

#include "query/stats.h"

/** What a report is asked for. */
typedef struct pz_report {
    pz_trace *trace;
    const pz_catalog *catalog;
    /* Of zones. Its range applies to all; its threads choose their own and their processes' tracks.
     */
    pz_selection selection;
    size_t limit; /* rows that the terminal will show of a table; 0 if programs read the answer */
    /* These are set only for a whole report. */
    const pz_stats *zones;          /* the chosen ones, in order */
    const GPtrArray *zone_patterns; /* of GPatternSpec; empty for all zones */
    bool by_site;
} pz_report;

typedef struct pz_section {
    pz_row_type type;
    /** Puts a cell in `out` for each column of the type. */
    pz_status (*query)(const pz_report *report, pz_result *out, pz_error *err);
    bool needs_whole_report;
} pz_section;

#define PZ_SECTION(name) extern const pz_section pz_##name##_section;
#include "query/sections/sections.def"
#undef PZ_SECTION

typedef struct pz_named_section {
    const char *name; /* NULL ends the list */
    const pz_section *section;
} pz_named_section;

extern const pz_named_section pz_sections[];

/** Gives one section as a record, for pz_result_free(). */
pz_status pz_section_query(const pz_section *section, pz_trace *trace, const pz_selection *zones,
                           pz_result **out, pz_error *err);

/** Gives a record with the members of every section. */
pz_status pz_report_query(const pz_report *report, pz_result **out, pz_error *err);

/** Whether the patterns let a zone of that name through. */
bool pz_report_shows_zone(const pz_report *report, const char *name);

/** The tracks of a kind that go with a selection of zones, as uint32_t; for g_array_unref(). */
GArray *pz_section_tracks(const pz_trace *trace, const pz_selection *zones, pz_kind kind);

/** The same range on those tracks, which must outlast it. */
pz_selection pz_section_on(const pz_selection *zones, const GArray *tracks);
pz_selection pz_section_on_track(const pz_selection *zones, const uint32_t *track);

/** Whether the trace was recorded with --locks, or with --memory: `kind` is the option's name. */
bool pz_section_was_interposed(pz_trace *trace, const char *kind);

/** Puts a name. If the trace has several processes, people are shown whose it is. */
void pz_section_put_name(pz_result *rows, const char *name, uint32_t process);

/* clang-format off */
#define PZ_PROCESS_COLUMN {"process_id", PZ_CELL_ID, .nullable = true, .refers = PZ_TO_PROCESS}
/* clang-format on */

/** A row's last column for a call stack, which pz_section_put_stack() fills, innermost first. */
/* clang-format off */
#define PZ_STACK_COLUMN {"frames", PZ_CELL_TABLE, 0, "", &pz_stack_frame_row, .most_shown = 8}
/* clang-format on */
extern const pz_row_type pz_stack_frame_row;
void pz_section_put_stack(pz_result *rows, uint32_t id);

/* How many call stacks the terminal shows of a section. */
#define PZ_STACKS_SHOWN 3

#endif

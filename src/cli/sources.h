/* SPDX-License-Identifier: MIT */
/* What report, why and diff share to ask about many processes: their sources and their options. */
#ifndef PZ_CLI_SOURCES_H
#define PZ_CLI_SOURCES_H

#include "cli/command.h"
#include "fleet/survey.h"

/* clang-format off */
#define PZ_FLEET_OPTIONS                                                                           \
    {"where", 0, PZ_OPTION_TEXT, "NAME=VALUE",                                                     \
     "Only calls with this label or argument. May be repeated; values of one name are "            \
     "alternatives."},                                                                             \
    {"since", 0, PZ_OPTION_TEXT, "TIME",                                                           \
     "Only calls that end at or after this time of day: 1h (ago), 14:30 or 2025-03-01T14:30Z."},   \
    {"until", 0, PZ_OPTION_TEXT, "TIME", "Only calls that end before this time of day."}
/* clang-format on */

#define PZ_SOURCE_HELP                                                                             \
    "A SOURCE is a .pz trace, which may still be growing, a .pzs stream, a server's folder or a "  \
    "server's URL."

typedef struct pz_cli_question {
    pz_question question;
    pz_condition *where;
    pz_plan plan; /* these two are for pz_cli_narrow() */
    GArray *threads;
} pz_cli_question;

/** Reads PZ_FLEET_OPTIONS and --by. Gives an exit status. */
int pz_cli_read_question(const pz_args *args, pz_cli_question *asked);
void pz_cli_question_clear(pz_cli_question *asked);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_cli_question, pz_cli_question_clear)

/** Whether the word names a server, or a folder that is not itself a trace. */
bool pz_cli_names_many_traces(const char *word);

/** Whether any of the trace's processes has a label of that name. */
bool pz_cli_is_label(const pz_trace *trace, const char *name);

/**
 * Narrows a selection of one trace to the question's time, processes and arguments. False if it
 * cannot be: the processes differ in which names are their labels, or the trace has no time of day.
 */
bool pz_cli_narrow(pz_cli_question *asked, pz_trace *trace, pz_selection *selection);

/**
 * Opens the sources, for g_ptr_array_unref(). Refuses the options that only make sense for one
 * trace. Gives an exit status.
 */
int pz_cli_open_sources(const pz_args *args, char *const *words, const char *const *unfit_options,
                        GPtrArray **sources);

/** Whether a name in the question's `by` is a label in those sources. Gives an exit status. */
int pz_cli_find_label(const pz_args *args, char *const *words, const pz_question *question,
                      bool *found);

#endif

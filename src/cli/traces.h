/* SPDX-License-Identifier: MIT */
/* What the commands that read a trace share: opening it, choosing from it, and its warnings. */
#ifndef PZ_CLI_TRACES_H
#define PZ_CLI_TRACES_H

#include "base/json.h"
#include "base/output.h"
#include "base/units.h"
#include "cli/command.h"
#include "store/read/trace.h"

/** Opens a trace, or a stream after indexing it. Says why and gives NULL if it cannot. */
pz_trace *pz_cli_open_trace(const char *path);

/** Warns of what the answer lacks, and closes the trace. Accepts NULL. */
void pz_cli_close_trace(pz_trace *trace);

/** A trace as a command's output. */
extern const pz_output_type pz_cli_trace_kind;

/** Closing leaves lost events to the command. This is for one whose output has no place for them.
 */
void pz_cli_warn_of_loss(pz_trace *trace);

/* For a command's table of options. */
/* clang-format off */
#define PZ_RANGE_OPTIONS                                                                           \
    {"from", 0, PZ_OPTION_AMOUNT, "TIME", "Only what ends at or after this time from the start."}, \
    {"to", 0, PZ_OPTION_AMOUNT, "TIME", "Only what ends before this time from the start."}
#define PZ_THREAD_OPTION                                                                           \
    {"thread", 0, PZ_OPTION_TEXT, "PATTERN",                                                       \
     "Only threads of this name, group or tid; * and ? are wild. May be repeated."}
/* clang-format on */

/** Sets `*amount` if that PZ_OPTION_AMOUNT was given. Gives an exit status. */
int pz_cli_read_amount(const pz_args *args, const char *option, pz_unit unit, int64_t *amount);

/** Sets the selection's range from PZ_RANGE_OPTIONS. Gives an exit status. */
int pz_cli_read_range(const pz_args *args, const pz_trace *trace, pz_selection *selection);

/** Sets the selection's tracks from PZ_THREAD_OPTION. They are kept in `threads`, of uint32_t. */
pz_status pz_cli_read_threads(const pz_args *args, const pz_trace *trace, GArray *threads,
                              pz_selection *selection, pz_error *err);

/** The rows that --limit allows, where 0 means all. */
size_t pz_cli_read_limit(const pz_args *args, int64_t usual);

/** A duration, or a number of instructions if that is the trace's unit. */
pz_figure pz_format_amount(const pz_trace *trace, double amount);

#endif

/* SPDX-License-Identifier: MIT */
/* Answers about traces from Intel PT: paths, annotated disassembly, and two builds compared. */
#ifndef PZ_QUERY_PT_PT_H
#define PZ_QUERY_PT_PT_H

#include "pt/calls/paths.h"
#include "query/result/result.h"

/**
 * Counts the paths anew from the calls in the selection, and drops those that have none. Their
 * loops stay as in the whole trace, since trips are not kept for each call.
 */
pz_status pz_pt_paths_narrow(pz_pt_paths *paths, pz_trace *trace, const pz_selection *selection,
                             pz_error *err);

extern const pz_row_type pz_pt_paths_answer;
void pz_pt_paths_put(pz_result *answer, const pz_pt_paths *paths, size_t limit);

/** The whole function, with what a call on that path does at each instruction. */
extern const pz_row_type pz_pt_disassembly_answer;
void pz_pt_disassembly_put(pz_result *answer, const pz_pt_paths *paths,
                           const pz_pt_path_view *view);

/** The member that `diff` gains. */
/* clang-format off */
#define PZ_PT_DIFF_COLUMN {"intel_pt", PZ_CELL_RECORD, 0, "", &pz_pt_diff_row, .nullable = true}
/* clang-format on */
extern const pz_row_type pz_pt_diff_row;

/** Puts it, with the functions that changed most; or a null unless both traces are from Intel PT.
 */
pz_status pz_pt_diff_put(pz_result *answer, pz_trace *before, pz_trace *after,
                         size_t function_limit, pz_error *err);

/* The columns that pz_pt_place_put() fills. The arguments are titles, or NULL. */
/* clang-format off */
#define PZ_PT_PLACE_COLUMNS(text, source)                                                          \
    {"address", PZ_CELL_TEXT, 0, "address"}, {"text", PZ_CELL_TEXT, 0, text},                      \
    {"file", PZ_CELL_TEXT, 0, "line", .nullable = true, .if_null = "", .refers = PZ_TO_FILE},      \
    {"line", PZ_CELL_INT, .nullable = true},                                                       \
    {"source", PZ_CELL_TEXT, 0, source, .nullable = true, .if_null = ""}
/* clang-format on */

/** People are shown the line of source only if `shows_line`. */
void pz_pt_place_put(pz_result *rows, const pz_pt_insn *insn, pz_tone tone, bool shows_line);

#endif

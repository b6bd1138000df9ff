/* SPDX-License-Identifier: MIT */
/* Any result as JSON or CSV. Every value can be read back exactly; docs/report.md says how. */
#ifndef PZ_QUERY_RESULT_RENDER_H
#define PZ_QUERY_RESULT_RENDER_H

#include "base/json.h"
#include "base/units.h"
#include "query/result/result.h"

/** Writes the rows as an array. */
void pz_result_json(pz_json *json, const char *key, pz_result *table);

/** Writes the cells of a record as members of the open object. */
void pz_result_members_json(pz_json *json, const pz_result *record);

/** Writes {type, columns, rows, notes}, with all that the terminal would show. In described.c. */
void pz_result_described_json(pz_json *json, const char *key, pz_result *result);

/** Writes a header and the rows, less nested results. */
void pz_result_csv(FILE *file, pz_result *table);

/** Every digit of a number; or NaN, Infinity, -Infinity, true or false. */
pz_figure pz_cell_digits(const pz_cell *cell);

static inline bool pz_result_counts_instructions(const pz_result *result)
{
    return result->trace && pz_trace_describe(result->trace)->unit == PZ_UNIT_INSTRUCTIONS;
}

#endif

/* SPDX-License-Identifier: MIT */
/* The renderer for the page: a result with its columns, so that the page need not know it. */
#include <string.h>

#include "query/result/render.h"

/* In the order of their enums. viewer/src/result/described.ts reads these. */
static const char *const types[] = {"null", "text", "bool",  "int",    "real",
                                    "id",   "any",  "table", "record", "list"};
static const char *const units[] = {NULL,    "count",    "ns",      "instructions",
                                    "bytes", "fraction", "percent", "user"};
static const char *const targets[] = {NULL, "call", "zone", "thread", "process", "session", "file"};
static const char *const tones[] = {NULL, "muted", "good", "bad", "accent"};

static void write_if_any(pz_json *json, const char *key, const char *text)
{
    if (text)
        pz_json_exact_bytes(json, key, text, strlen(text));
}

static void write_column(pz_json *json, const pz_result *result, const pz_result_column *column)
{
    bool is_time = column->unit == PZ_IN_TRACE_UNIT && !pz_result_counts_instructions(result);
    pz_json_object(json, NULL);
    pz_json_text(json, "type", types[column->type]);
    write_if_any(json, "name", column->name);
    write_if_any(json, "title", column->title);
    write_if_any(json, "unit", units[is_time ? PZ_IN_NS : column->unit]);
    write_if_any(json, "refers", targets[column->refers]);
    write_if_any(json, "help", column->help);
    write_if_any(json, "if_null", column->if_null);
    pz_json_end_object(json);
}

static void write_cell(pz_json *json, const pz_cell *cell)
{
    pz_json_object(json, NULL);
    if (cell->type >= PZ_CELL_TABLE)
        pz_result_described_json(json, "nested", cell->nested);
    else if (cell->type == PZ_CELL_TEXT)
        pz_json_exact_bytes(json, "text", cell->text, cell->length);
    else if (cell->type != PZ_CELL_NULL) /* as text, which a browser's parser cannot round */
        pz_json_text(json, cell->type == PZ_CELL_BOOL ? "text" : "number",
                     pz_cell_digits(cell).text);
    write_if_any(json, "label", cell->label);
    write_if_any(json, "tone", tones[cell->tone]);
    if (cell->is_estimate)
        pz_json_bool(json, "is_estimate", true);
    pz_json_end_object(json);
}

static void write_row(pz_json *json, const pz_cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cells[i].hides_row)
            return;
    pz_json_array(json, NULL);
    for (size_t i = 0; i < count; i++)
        write_cell(json, &cells[i]);
    pz_json_end_array(json);
}

void pz_result_described_json(pz_json *json, const char *key, pz_result *result)
{
    pz_json_object(json, key);
    write_if_any(json, "type", result->type->name);
    pz_json_array(json, "columns");
    for (const pz_result_column *column = result->type->columns; column->type; column++)
        write_column(json, result, column);
    pz_json_end_array(json);
    pz_json_array(json, "rows");
    do {
        for (size_t row = 0; row < pz_result_count(result); row++)
            write_row(json, pz_result_row(result, row), result->column_count);
    } while (pz_result_advance(result));
    pz_json_end_array(json);
    pz_json_array(json, "notes");
    for (guint i = 0; result->notes && i < result->notes->len; i++)
        write_if_any(json, NULL, result->notes->pdata[i]);
    g_autofree char *cut =
        result->rows_cut
            ? g_strdup_printf("%s more are not shown.", pz_format_count(result->rows_cut).text)
            : NULL;
    write_if_any(json, NULL, cut);
    pz_json_end_array(json);
    pz_json_end_object(json);
}

/* SPDX-License-Identifier: MIT */
/* The renderers for programs: JSON and CSV. */
#include "query/result/render.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/csv.h"

#define EXACT_IN_A_DOUBLE (INT64_C(1) << 53)

pz_figure pz_cell_digits(const pz_cell *cell)
{
    pz_figure digits;
    if (cell->type == PZ_CELL_BOOL)
        return cell->integer ? (pz_figure){"true"} : (pz_figure){"false"};
    if (cell->type != PZ_CELL_REAL) {
        snprintf(digits.text, sizeof digits.text, cell->is_unsigned ? "%" PRIu64 : "%" PRId64,
                 cell->integer);
        return digits;
    }
    digits = pz_format_exactly(cell->real);
    if (digits.text[strspn(digits.text, "-0123456789")] == '\0')
        g_strlcat(digits.text, ".0", sizeof digits.text);
    return digits;
}

/* The column's name, or STEM_instructions for STEM_ns, which is then written to `room`. */
static const char *name_in_unit(const pz_result *result, const pz_result_column *column,
                                char room[static 64])
{
    if (column->unit != PZ_IN_TRACE_UNIT || !pz_result_counts_instructions(result) ||
        !g_str_has_suffix(column->name, "_ns"))
        return column->name;
    g_snprintf(room, 64, "%.*s_instructions", (int)strlen(column->name) - 3, column->name);
    return room;
}

static void write_cell(pz_json *json, const char *key, const pz_result_column *column,
                       const pz_cell *cell)
{
    switch (cell->type) {
    case PZ_CELL_TEXT:
        pz_json_exact_bytes(json, key, cell->text, cell->length);
        break;
    case PZ_CELL_BOOL:
        pz_json_bool(json, key, cell->integer);
        break;
    case PZ_CELL_INT:
    case PZ_CELL_ID: {
        /* In SQL, nothing tells a reader beforehand that a column needs all 64 bits. */
        bool quoted = cell->type == PZ_CELL_ID ||
                      (column->type == PZ_CELL_ANY &&
                       (cell->integer > EXACT_IN_A_DOUBLE ||
                        cell->integer < (cell->is_unsigned ? 0 : -EXACT_IN_A_DOUBLE)));
        (quoted && !column->has_bare_numbers ? pz_json_text : pz_json_number)(
            json, key, pz_cell_digits(cell).text);
        break;
    }
    case PZ_CELL_REAL:
        if (isinf(cell->real) && column->has_bare_numbers)
            pz_json_number(json, key, cell->real > 0 ? "9e999" : "-9e999");
        else
            (isfinite(cell->real) ? pz_json_number
                                  : pz_json_text)(json, key, pz_format_exactly(cell->real).text);
        break;
    case PZ_CELL_TABLE:
        pz_result_json(json, key, cell->nested);
        break;
    case PZ_CELL_RECORD:
        pz_json_object(json, key);
        pz_result_members_json(json, cell->nested);
        pz_json_end_object(json);
        break;
    case PZ_CELL_LIST:
        pz_json_array(json, key);
        for (size_t row = 0; row < pz_result_count(cell->nested); row++)
            write_cell(json, NULL, column->of->columns, pz_result_row(cell->nested, row));
        pz_json_end_array(json);
        break;
    default:
        pz_json_null(json, key);
    }
}

static void write_row(pz_json *json, const pz_result *result, size_t row)
{
    const pz_cell *cell = pz_result_row(result, row);
    for (const pz_result_column *column = result->type->columns; column->type; column++, cell++) {
        char room[64];
        if (!column->name)
            continue;
        const char *name = name_in_unit(result, column, room);
        if (name != column->name)
            pz_json_null(json, column->name);
        write_cell(json, result->type->is_tuple ? NULL : name, column, cell);
    }
}

void pz_result_members_json(pz_json *json, const pz_result *record)
{
    g_assert(record->cells->len == record->column_count);
    write_row(json, record, 0);
}

void pz_result_json(pz_json *json, const char *key, pz_result *table)
{
    pz_json_array(json, key);
    do {
        g_assert(table->cells->len % table->column_count == 0);
        for (size_t row = 0; row < pz_result_count(table); row++) {
            (table->type->is_tuple ? pz_json_array : pz_json_object)(json, NULL);
            write_row(json, table, row);
            (table->type->is_tuple ? pz_json_end_array : pz_json_end_object)(json);
        }
    } while (pz_result_advance(table));
    pz_json_end_array(json);
}

static bool is_in_csv(const pz_result_column *column)
{
    return column->name && !column->of;
}

static void write_field(pz_csv *csv, const pz_cell *cell)
{
    if (cell->type == PZ_CELL_TEXT)
        pz_csv_exact_bytes(csv, cell->text, cell->length);
    else
        pz_csv_number(csv, cell->type == PZ_CELL_NULL ? "" : pz_cell_digits(cell).text);
}

void pz_result_csv(FILE *file, pz_result *table)
{
    const pz_result_column *columns = table->type->columns;
    pz_csv csv = pz_csv_to_file(file);
    char room[64];
    for (size_t i = 0; i < table->column_count; i++)
        if (is_in_csv(&columns[i]))
            pz_csv_text(&csv, name_in_unit(table, &columns[i], room));
    pz_csv_end_row(&csv);
    do {
        for (size_t row = 0; row < pz_result_count(table); row++) {
            for (size_t i = 0; i < table->column_count; i++)
                if (is_in_csv(&columns[i]))
                    write_field(&csv, pz_result_row(table, row) + i);
            pz_csv_end_row(&csv);
        }
    } while (!ferror(file) && pz_result_advance(table));
}

/* SPDX-License-Identifier: MIT */
/* The renderer for the terminal. */
#include "cli/term/result.h"

#include <math.h>

#include "base/text.h"
#include "cli/term/table.h"
#include "query/lacks.h"
#include "query/result/render.h"

static pz_figure format_number(const pz_result *result, pz_cell_unit unit, const pz_cell *cell)
{
    double value = pz_cell_number(cell);
    pz_figure figure;
    if (unit == PZ_IN_TRACE_UNIT)
        unit = pz_result_counts_instructions(result) ? PZ_IN_COUNT : PZ_IN_NS;
    if (unit == PZ_IN_NOTHING || !isfinite(value))
        return pz_cell_digits(cell);
    if (unit == PZ_IN_NS || unit == PZ_IN_BYTES)
        return unit == PZ_IN_NS ? pz_format_duration(value) : pz_format_size(value);

    if (unit == PZ_IN_FRACTION || unit == PZ_IN_PERCENT)
        g_snprintf(figure.text, sizeof figure.text, "%.1f%%",
                   unit == PZ_IN_FRACTION ? 100 * value : value);
    else if (unit == PZ_IN_COUNT && cell->type != PZ_CELL_REAL)
        g_snprintf(
            figure.text, sizeof figure.text, "%s%s", value < 0 ? "-" : "",
            pz_format_count(value < 0 ? -(uint64_t)cell->integer : (uint64_t)cell->integer).text);
    else if (unit == PZ_IN_USER_UNIT || value < 0 || value >= 0x1p63)
        g_snprintf(figure.text, sizeof figure.text, "%.*g", fabs(value) < 1e6 ? 6 : 12, value);
    else if (value < 100 && value != floor(value))
        g_snprintf(figure.text, sizeof figure.text, "%.2f", value);
    else
        figure = pz_format_count((uint64_t)llround(value));
    return figure;
}

/* For g_free(). */
static char *format_cell(const pz_result *result, const pz_result_column *column,
                         const pz_cell *cell)
{
    if (cell->type == PZ_CELL_TEXT && !cell->label)
        return pz_bytes_printable(cell->text, cell->length);
    if (cell->type == PZ_CELL_NULL && !cell->label)
        return g_strdup(column->if_null               ? column->if_null
                        : column->type == PZ_CELL_ANY ? "NULL"
                                                      : "-");
    return g_strconcat(cell->is_estimate && cell->type ? "~" : "",
                       cell->label ? cell->label : format_number(result, column->unit, cell).text,
                       NULL);
}

static void add_cell(pz_table *out, const pz_result *result, size_t row, size_t place)
{
    static const pz_style styles[] = {PZ_STYLE_PLAIN, PZ_STYLE_DIM, PZ_STYLE_GREEN, PZ_STYLE_RED,
                                      PZ_STYLE_YELLOW};
    const pz_cell *cell = pz_result_row(result, row) + place;
    g_autofree char *text = format_cell(result, &result->type->columns[place], cell);
    pz_table_text(out, text);
    pz_table_style(out, styles[cell->type == PZ_CELL_NULL ? PZ_TONE_FAINT : cell->tone]);
}

static bool is_beside(const pz_result_column *column)
{
    return column->title && (!column->of || !*column->title);
}

/* Gives how many columns the type takes, and adds their titles unless `out` is NULL. */
static size_t add_titles(pz_table *out, const pz_row_type *type, const pz_cell *first_row)
{
    size_t count = 0;
    for (const pz_result_column *column = type->columns; column->type; column++) {
        if (!is_beside(column))
            continue;
        pz_cell_type held = column->type == PZ_CELL_ANY && first_row
                                ? first_row[column - type->columns].type
                                : column->type;
        count += column->of ? add_titles(out, column->of, NULL) : 1;
        if (out && !column->of)
            pz_table_column(out, column->title, held >= PZ_CELL_INT && held <= PZ_CELL_ID);
        if (out && !column->of && g_strcmp0(column->if_null, "") == 0)
            pz_table_hide_if_empty(out);
    }
    return count;
}

static bool is_shown(const pz_result *result, size_t row)
{
    for (size_t place = 0; place < result->column_count; place++)
        if (pz_result_row(result, row)[place].hides_row)
            return false;
    return true;
}

static size_t count_shown(const pz_cell *holder)
{
    size_t count = 0;
    for (size_t row = 0; holder->type && row < pz_result_count(holder->nested); row++)
        count += is_shown(holder->nested, row);
    return count;
}

static void add_blanks(pz_table *out, size_t count)
{
    while (count--)
        pz_table_text(out, "");
}

/* Adds rows, each after the first on a new line from column `indent`. Gives how many there are. */
static size_t add_rows(pz_table *out, const pz_result *result, size_t indent, size_t limit)
{
    size_t count = 0;
    for (size_t row = 0, rows = pz_result_count(result); row < rows; row++) {
        if (!is_shown(result, row) || count++ >= limit)
            continue;
        add_blanks(out, count > 1 ? indent : 0);
        for (size_t place = 0, at = indent; place < result->column_count; place++) {
            const pz_result_column *column = &result->type->columns[place];
            const pz_cell *cell = pz_result_row(result, row) + place;
            if (!is_beside(column))
                continue;
            size_t width = column->of ? add_titles(NULL, column->of, NULL) : 1;
            if (!column->of)
                add_cell(out, result, row, place);
            else if (count_shown(cell))
                add_rows(out, cell->nested, at, column->most_shown ? column->most_shown : SIZE_MAX);
            else
                add_blanks(out, width);
            at += width;
        }
    }
    return count;
}

static void print_notes(const pz_result *result)
{
    for (guint i = 0; result->notes && i < result->notes->len; i++)
        pz_print_line("%s", (char *)result->notes->pdata[i]);
}

/* One table for the results in a column, each led by the first cell of the row that holds it. */
static void print_nested(const pz_result *table, size_t place, size_t limit)
{
    const pz_result_column *column = &table->type->columns[place];
    g_autoptr(pz_table) out = pz_table_new(NULL);
    g_autoptr(GPtrArray) notes = g_ptr_array_new();
    pz_table_column(out, table->type->columns->title, false);
    add_titles(out, column->of, NULL);
    size_t count = 0;
    for (size_t row = 0; row < pz_result_count(table) && count < limit; row++) {
        const pz_cell *cell = pz_result_row(table, row) + place;
        if (!is_shown(table, row) || !count_shown(cell))
            continue;
        count++;
        add_cell(out, table, row, 0);
        add_rows(out, cell->nested, 1, column->most_shown ? column->most_shown : SIZE_MAX);
        for (guint i = 0; cell->nested->notes && i < cell->nested->notes->len; i++)
            if (!g_ptr_array_find_with_equal_func(notes, cell->nested->notes->pdata[i], g_str_equal,
                                                  NULL))
                g_ptr_array_add(notes, cell->nested->notes->pdata[i]);
    }
    if (count == 0)
        return;
    pz_print_heading("%s", column->title);
    pz_table_print(out);
    print_notes(&(pz_result){.notes = notes});
}

static bool shows_instructions(const pz_result *table)
{
    for (const pz_result_column *column = table->type->columns; column->type; column++)
        if (column->title && column->unit == PZ_IN_TRACE_UNIT)
            return pz_result_counts_instructions(table);
    return false;
}

void pz_print_table(const char *heading, pz_result *table, size_t limit)
{
    g_autoptr(pz_table) out = pz_table_new(NULL);
    add_titles(out, table->type, table->cells->len ? pz_result_row(table, 0) : NULL);
    size_t count = add_rows(out, table, 0, limit);
    if (heading && (count || table->notes))
        pz_print_heading("%s%s", heading, shows_instructions(table) ? ", in instructions" : "");
    if (count || !heading)
        pz_table_print(out);
    while (!ferror(stdout) && pz_result_advance(table)) {
        count += add_rows(out, table, 0, limit - MIN(count, limit));
        pz_table_print(out);
    }
    size_t cut = count - MIN(count, limit) + table->rows_cut;
    if (cut)
        pz_print_line("... and %s more; --limit 0 shows all.", pz_format_count(cut).text);
    print_notes(table);
    for (size_t place = 0; place < table->column_count; place++)
        if (table->type->columns[place].title && !is_beside(&table->type->columns[place]))
            print_nested(table, place, limit);
}

void pz_print_record(const pz_result *record, size_t limit)
{
    const pz_cell *cell = pz_result_row(record, 0);
    print_notes(record);
    for (const pz_result_column *column = record->type->columns; column->type; column++, cell++) {
        if (!column->title || cell->type == PZ_CELL_NULL)
            continue;
        if (cell->type == PZ_CELL_RECORD) {
            pz_print_record(cell->nested, limit);
        } else if (cell->type == PZ_CELL_TABLE) {
            pz_print_table(*column->title ? column->title : NULL, cell->nested, limit);
        } else {
            const pz_result *values = cell->type == PZ_CELL_LIST ? cell->nested : NULL;
            for (size_t i = 0; i < (values ? pz_result_count(values) : 1); i++) {
                g_autofree char *text =
                    values ? format_cell(values, column->of->columns, pz_result_row(values, i))
                           : format_cell(record, column, cell);
                pz_print_line("%s: %s", column->title, text);
            }
        }
    }
}

void pz_print_answer(const pz_result *answer, bool as_json, size_t limit)
{
    if (as_json) {
        g_autoptr(pz_json) json = pz_json_to_file(stdout, true);
        pz_json_document(json);
        pz_result_members_json(json, answer);
        if (answer->trace || answer->lacks)
            pz_lacks_json(json, answer, &answer->trace, answer->trace != NULL);
        pz_json_end_object(json);
    } else {
        pz_print_record(answer, limit);
    }
    for (guint i = 0; answer->lacks && i < answer->lacks->len; i++)
        pz_say("warning: %s", g_array_index(answer->lacks, pz_lack, i).message);
}

/* SPDX-License-Identifier: MIT */
/* Filling a result, with each cell checked against its column. */
#include "query/result/result.h"

#include <math.h>
#include <string.h>

const pz_row_type pz_text_row = PZ_ROW_TYPE("Text", {"text", PZ_CELL_TEXT, .title = ""});

static void clear_cell(void *cleared)
{
    pz_cell *cell = cleared;
    g_free((char *)cell->label);
    if (cell->type == PZ_CELL_TEXT)
        g_free((char *)cell->text);
    else if (cell->type >= PZ_CELL_TABLE)
        pz_result_free(cell->nested);
}

pz_result *pz_result_new(const pz_row_type *type, pz_trace *trace)
{
    pz_result *result = g_new(pz_result, 1);
    *result = (pz_result){type, 0, trace, g_array_new(false, false, sizeof(pz_cell)),
                          .outermost = result};
    g_array_set_clear_func(result->cells, clear_cell);
    do
        result->column_count++;
    while (type->columns[result->column_count].type);
    return result;
}

void pz_result_free(pz_result *result)
{
    g_array_unref(result->cells);
    g_clear_pointer(&result->notes, g_ptr_array_unref);
    g_clear_pointer(&result->lacks, g_array_unref);
    g_free(result->own_type);
    g_free(result);
}

static const pz_result_column *next_column(const pz_result *result)
{
    return &result->type->columns[result->cells->len % result->column_count];
}

pz_cell *pz_result_put(pz_result *result, pz_cell cell)
{
    const pz_result_column *column = next_column(result);
    if (cell.type == PZ_CELL_INT && column->type == PZ_CELL_REAL)
        cell = pz_cell_real(pz_cell_number(&cell));
    else if (cell.type == PZ_CELL_INT &&
             (column->type == PZ_CELL_BOOL || column->type == PZ_CELL_ID))
        cell.type = column->type;
    if (cell.type != column->type && column->type != PZ_CELL_ANY &&
        (cell.type != PZ_CELL_NULL || !column->nullable))
        g_critical("%s.%s got a cell of the wrong type", result->type->name,
                   column->name ? column->name : column->title);
    if (cell.type == PZ_CELL_TEXT) {
        char *copy = memcpy(g_malloc(cell.length + 1), cell.text, cell.length);
        copy[cell.length] = '\0';
        cell.text = copy;
    }
    cell.label = g_strdup(cell.label);
    g_array_append_val(result->cells, cell);
    return pz_result_last(result);
}

pz_cell *pz_result_put_all(pz_result *result, size_t count, const pz_cell *cells)
{
    for (size_t i = 0; i < count; i++)
        pz_result_put(result, cells[i]);
    return pz_result_last(result);
}

pz_result *pz_result_nest(pz_result *result)
{
    const pz_result_column *column = next_column(result);
    pz_cell cell = {column->type, .nested = pz_result_new(column->of, result->trace)};
    cell.nested->outermost = result->outermost;
    return pz_result_put(result, cell)->nested;
}

void pz_result_put_texts(pz_result *result, char *const *texts)
{
    for (pz_result *list = pz_result_nest(result); *texts; texts++)
        PZ_PUT(list, *texts);
}

void pz_result_label(pz_result *result, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *earlier = (char *)pz_result_last(result)->label;
    pz_result_last(result)->label = g_strdup_vprintf(format, values);
    va_end(values);
}

void pz_result_note(pz_result *result, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    if (!result->notes)
        result->notes = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(result->notes, g_strdup_vprintf(format, values));
    va_end(values);
}

static size_t place_of(const pz_result *result, const char *column)
{
    size_t place = 0;
    while (g_strcmp0(result->type->columns[place].name, column) != 0)
        if (++place == result->column_count)
            g_error("%s has no column %s", result->type->name, column);
    return place;
}

pz_cell *pz_result_cell(const pz_result *result, size_t row, const char *column)
{
    return pz_result_row(result, row) + place_of(result, column);
}

static int descending(const void *left, const void *right, void *place)
{
    double a = pz_cell_number((const pz_cell *)left + *(size_t *)place);
    double b = pz_cell_number((const pz_cell *)right + *(size_t *)place);
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a < b) - (a > b);
}

void pz_result_sort(pz_result *result, const char *column)
{
    size_t place = place_of(result, column);
    if (result->cells->len)
        g_qsort_with_data(result->cells->data, (gint)pz_result_count(result),
                          result->column_count * sizeof(pz_cell), descending, &place);
}

bool pz_result_advance(pz_result *result)
{
    if (!result->fetch)
        return false;
    g_array_set_size(result->cells, 0);
    result->fetch(result, result->source);
    return result->cells->len > 0;
}

pz_cell pz_cell_bytes(const char *bytes, size_t length)
{
    return (pz_cell){PZ_CELL_TEXT, .text = length ? bytes : "", .length = length};
}

pz_cell pz_cell_text(const char *text)
{
    return text ? pz_cell_bytes(text, strlen(text)) : PZ_NULL;
}

pz_cell pz_cell_int(int64_t value)
{
    return (pz_cell){PZ_CELL_INT, .integer = value};
}

pz_cell pz_cell_uint(uint64_t value)
{
    return (pz_cell){PZ_CELL_INT, .is_unsigned = true, .integer = (int64_t)value};
}

pz_cell pz_cell_real(double value)
{
    return (pz_cell){PZ_CELL_REAL, .real = value};
}

pz_cell pz_cell_measured(double value)
{
    return PZ_KNOWN(!isnan(value), value);
}

pz_cell pz_cell_reference(int64_t id)
{
    return PZ_KNOWN(id, id);
}

pz_cell pz_cell_itself(pz_cell cell)
{
    return cell;
}

double pz_cell_number(const pz_cell *cell)
{
    if (cell->type == PZ_CELL_NULL || cell->type == PZ_CELL_REAL)
        return cell->type == PZ_CELL_REAL ? cell->real : NAN;
    return cell->is_unsigned ? (double)(uint64_t)cell->integer : (double)cell->integer;
}

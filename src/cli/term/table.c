/* SPDX-License-Identifier: MIT */
/* Column layout. */
#include "cli/term/table.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

enum {
    PADDED_WIDTH_MAX = 72 /* a longer cell pushes its own row out, not every row */
};

typedef struct column {
    size_t width;
    bool align_right;
    bool is_hidden; /* until it has some text */
} column;

typedef struct cell {
    char *text;
    pz_style style;
} cell;

struct pz_table {
    GArray *columns;
    GArray *cells;
};

static void clear_cell(void *element)
{
    g_free(((cell *)element)->text);
}

pz_table *pz_table_new(const char *columns)
{
    pz_table *table = g_new(pz_table, 1);
    table->columns = g_array_new(FALSE, FALSE, sizeof(column));
    table->cells = g_array_new(FALSE, FALSE, sizeof(cell));
    g_array_set_clear_func(table->cells, clear_cell);

    g_auto(GStrv) titles = g_strsplit(columns ? columns : "", ",", -1);
    for (char **title = titles; *title; title++)
        pz_table_column(table, *title + (**title == '>'), **title == '>');
    return table;
}

void pz_table_column(pz_table *table, const char *title, bool align_right)
{
    column added = {0, align_right};
    g_array_append_val(table->columns, added);
    pz_table_text(table, title);
    pz_table_style(table, PZ_STYLE_DIM);
}

void pz_table_hide_if_empty(pz_table *table)
{
    g_array_index(table->columns, column, table->columns->len - 1).is_hidden = true;
}

void pz_table_free(pz_table *table)
{
    g_array_unref(table->columns);
    g_array_unref(table->cells);
    g_free(table);
}

void pz_table_text(pz_table *table, const char *text)
{
    cell added = {pz_text_printable(text), PZ_STYLE_PLAIN};
    column *under = &g_array_index(table->columns, column, table->cells->len % table->columns->len);
    under->width = MAX(under->width, MIN(pz_text_width(added.text), PADDED_WIDTH_MAX));
    under->is_hidden &= !*text;
    g_array_append_val(table->cells, added);
}

void pz_table_cell(pz_table *table, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    pz_table_text(table, text);
}

void pz_table_style(pz_table *table, pz_style style)
{
    g_array_index(table->cells, cell, table->cells->len - 1).style = style;
}

void pz_table_print(pz_table *table)
{
    g_autoptr(GString) line = g_string_new(NULL);
    int owed = 0; /* spaces are written only when something follows them */

    pz_progress_end();
    for (unsigned i = 0; i < table->cells->len; i++) {
        const cell *shown = &g_array_index(table->cells, cell, i);
        const column *under = &g_array_index(table->columns, column, i % table->columns->len);
        int padding = MAX((int)under->width - (int)pz_text_width(shown->text), 0);

        owed += under->align_right && !under->is_hidden ? padding : 0;
        if (*shown->text && !under->is_hidden) {
            g_string_append_printf(line, "%*s%s%s%s", owed, "",
                                   shown->style ? pz_style_code(shown->style) : "", shown->text,
                                   shown->style ? pz_style_code(PZ_STYLE_PLAIN) : "");
            owed = 0;
        }
        owed += under->is_hidden ? 0 : 2 + (under->align_right ? 0 : padding);
        if ((i + 1) % table->columns->len == 0) {
            puts(line->str);
            g_string_truncate(line, 0);
            owed = 0;
        }
    }
    g_array_set_size(table->cells, 0);
}

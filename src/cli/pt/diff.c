/* SPDX-License-Identifier: MIT */
/* Prints a comparison of two Intel PT traces in three levels: build, function, instruction. */
#include "cli/pt/diff.h"

#include <inttypes.h>
#include <math.h>

#include "base/units.h"
#include "cli/pt/input.h"
#include "cli/term/table.h"
#include "cli/traces.h"
#include "pt/compare/compare.h"

enum {
    ROWS_PER_FUNCTION = 4 /* times the number of functions asked for */
};

static void add_difference(pz_table *table, uint64_t before, uint64_t after)
{
    pz_table_cell(table, "%c%s", after < before ? '-' : '+',
                  pz_format_count(MAX(before, after) - MIN(before, after)).text);
}

static void add_total(pz_table *table, const char *name, uint64_t before, uint64_t after)
{
    pz_table_text(table, name);
    pz_table_text(table, pz_format_count(before).text);
    pz_table_text(table, pz_format_count(after).text);
    add_difference(table, before, after);
    if (before)
        pz_table_cell(table, "%+.1f%%", 100 * ((double)after / (double)before - 1));
    else
        pz_table_text(table, "");
}

static void print_build(const pz_pt_comparison *comparison)
{
    const pz_pt_profile *before = comparison->profiles[0], *after = comparison->profiles[1];
    g_autoptr(pz_table) table = pz_table_new("figure,>before,>after,>change,>");

    add_total(table, "instructions", before->instructions, after->instructions);
    if (comparison->has_cycles)
        add_total(table, "cycles", before->cycles, after->cycles);
    pz_print_heading("Build (all that was traced, in the first run of each side)");
    pz_table_print(table);
}

static uint64_t own_total(const pz_pt_summary *function, bool in_cycles)
{
    return !function ? 0 : in_cycles ? function->own_cycles : function->own_instructions;
}

static void add_per_call(pz_table *table, const pz_pt_summary *const *sides, bool in_cycles)
{
    pz_figure figures[2] = {{"-"}, {"-"}};

    for (int side = 0; side < 2; side++) {
        if (sides[side])
            g_snprintf(figures[side].text, sizeof figures[side].text, "%.1f",
                       (double)own_total(sides[side], in_cycles) / (double)sides[side]->calls);
    }
    pz_table_cell(table, "%s -> %s", figures[0].text, figures[1].text);
}

static void print_functions(const pz_pt_comparison *comparison)
{
    bool has_cycles = comparison->has_cycles;
    g_autoptr(pz_table) table = pz_table_new(has_cycles ? ">cycles" : ">instructions");

    pz_table_column(table, "calls", true);
    pz_table_column(table, "instructions a call", true);
    if (has_cycles)
        pz_table_column(table, "cycles a call", true);
    pz_table_column(table, "function", false);
    for (guint i = 0; i < comparison->functions->len; i++) {
        const pz_pt_summary *const *sides =
            g_array_index(comparison->functions, pz_pt_function_change, i).sides;
        add_difference(table, own_total(sides[0], has_cycles), own_total(sides[1], has_cycles));
        pz_table_cell(table, "%s -> %s", pz_format_count(sides[0] ? sides[0]->calls : 0).text,
                      pz_format_count(sides[1] ? sides[1]->calls : 0).text);
        add_per_call(table, sides, false);
        if (has_cycles)
            add_per_call(table, sides, true);
        pz_table_text(table, sides[sides[1] != NULL]->name);
    }
    pz_print_heading("Functions (their own code, callees left out)");
    if (comparison->changed_functions)
        pz_table_print(table);
    else
        pz_print_line("None changed.");
    pz_cli_print_rest(comparison->changed_functions, comparison->functions->len);
}

static void add_change(pz_table *table, const pz_pt_change *change, bool has_cycles)
{
    static const char *const signs[] = {"-", "+", "="};
    static const pz_style styles[] = {PZ_STYLE_GREEN, PZ_STYLE_RED, PZ_STYLE_YELLOW};
    g_autofree char *place = pz_cli_pt_place(change->insn, false);

    pz_table_text(table, signs[change->kind]);
    pz_table_style(table, styles[change->kind]);
    pz_table_cell(table, "%" PRIx64, change->insn->address);
    pz_table_text(table, change->insn->text);
    pz_table_text(table, place);
    if (change->usage.runs > 1 && change->usage.calls < change->function_calls)
        pz_table_cell(table, "%s of %s calls", pz_format_count(change->usage.calls).text,
                      pz_format_count(change->function_calls).text);
    else
        pz_table_text(table, pz_pt_change_frequency(change));
    pz_table_cell(table, "%+.2f", change->instructions);
    if (has_cycles)
        pz_table_cell(table, "%+.2f", change->cycles);
    pz_table_text(table, pz_pt_change_label(change));
}

static int compare_costs(const void *left, const void *right, void *has_cycles)
{
    const pz_pt_change *a = *(pz_pt_change *const *)left, *b = *(pz_pt_change *const *)right;
    bool by_cycles = *(bool *)has_cycles && fabs(a->cycles) != fabs(b->cycles);
    double first = fabs(by_cycles ? a->cycles : a->instructions);
    double second = fabs(by_cycles ? b->cycles : b->instructions);

    return (first < second) - (first > second);
}

static int compare_places(const void *left, const void *right)
{
    const pz_pt_change *a = *(pz_pt_change *const *)left, *b = *(pz_pt_change *const *)right;

    return (a > b) - (a < b);
}

/* The `limit` that matter most, in the order of the code. */
static GPtrArray *choose_changes(const GArray *changes, bool has_cycles, size_t limit)
{
    GPtrArray *chosen = g_ptr_array_new();

    for (guint i = 0; i < changes->len; i++)
        g_ptr_array_add(chosen, &g_array_index(changes, pz_pt_change, i));
    g_ptr_array_sort_with_data(chosen, compare_costs, &has_cycles);
    g_ptr_array_set_size(chosen, (gint)MIN(chosen->len, limit));
    g_ptr_array_sort(chosen, compare_places);
    return chosen;
}

static void print_instructions(const pz_pt_function_change *function, bool has_cycles, size_t limit)
{
    const GArray *changes = function->changes;
    g_autoptr(pz_table) table = pz_table_new(" ,>address,instruction,line,ran,>runs a call");
    g_autoptr(GPtrArray) shown = choose_changes(changes, has_cycles, limit);

    if (has_cycles)
        pz_table_column(table, "cycles a call", true);
    pz_table_column(table, "why", false);
    for (guint i = 0; i < shown->len; i++)
        add_change(table, shown->pdata[i], has_cycles);
    pz_print_heading("Instructions of %s", function->sides[PZ_PT_AFTER]->name);
    pz_table_print(table);
    pz_cli_print_rest(changes->len, limit);
    if (function->lacks_source)
        pz_print_line("The source of one build was missing or newer at import, so the reasons rest "
                      "on line numbers alone.");
}

void pz_cli_pt_diff(pz_trace *before, pz_trace *after, size_t function_limit, pz_json *json)
{
    g_autoptr(pz_pt_comparison) comparison = NULL;
    pz_error err;

    if (pz_pt_compare(before, after, function_limit, &comparison, &err) != PZ_OK) {
        if (err.status != PZ_ERR_NOT_FOUND)
            pz_say_failure(&err);
        return;
    }
    if (json) {
        pz_pt_comparison_write_json(comparison, json);
        return;
    }
    print_build(comparison);
    print_functions(comparison);
    for (guint i = 0; i < comparison->functions->len; i++) {
        const pz_pt_function_change *function =
            &g_array_index(comparison->functions, pz_pt_function_change, i);
        if (function->changes && function->changes->len)
            print_instructions(function, comparison->has_cycles,
                               MIN(function_limit, INT32_MAX) * ROWS_PER_FUNCTION);
    }
    if (comparison->has_cycles)
        pz_print_line(
            "Cycles are read only at some branches, so an instruction's are an estimate.");
}

/* SPDX-License-Identifier: MIT */
/* Two builds compared at three levels: the whole, each function, and each instruction. */
#include <math.h>

#include "base/units.h"
#include "pt/compare/compare.h"
#include "query/pt/pt.h"

enum {
    ROWS_PER_FUNCTION = 4 /* times the number of functions asked for */
};

static void put_difference(pz_result *rows, uint64_t before, uint64_t after)
{
    PZ_PUT(rows, (int64_t)(after - before));
    pz_result_label(rows, "%c%s", after < before ? '-' : '+',
                    pz_format_count(MAX(before, after) - MIN(before, after)).text);
}

static const pz_row_type total_row = PZ_ROW_TYPE(
    "PtTotal", {"figure", PZ_CELL_TEXT, .title = "figure"},
    {"before", PZ_CELL_INT, PZ_IN_COUNT, "before"}, {"after", PZ_CELL_INT, PZ_IN_COUNT, "after"},
    {"change", PZ_CELL_INT, PZ_IN_COUNT, "change"},
    {"percent", PZ_CELL_REAL, PZ_IN_PERCENT, "by", .nullable = true});

static void put_total(pz_result *rows, const char *name, uint64_t before, uint64_t after)
{
    PZ_PUT(rows, name, before, after);
    put_difference(rows, before, after);
    if (PZ_PUT(rows, PZ_KNOWN(before, 100 * ((double)after / (double)before - 1)))->type)
        pz_result_label(rows, "%+.1f%%", pz_result_last(rows)->real);
}

static const pz_row_type change_row = PZ_ROW_TYPE(
    "PtChange", {"change", PZ_CELL_TEXT, .title = " ", .choices = "removed|added|kept"},
    PZ_PT_PLACE_COLUMNS("instruction", NULL), {"ran", PZ_CELL_TEXT, .title = "ran"},
    {"runs", PZ_CELL_INT}, {"calls", PZ_CELL_INT},
    {"instructions_per_call", PZ_CELL_REAL, .title = "runs a call"},
    {"cycles_per_call", PZ_CELL_REAL, .title = "cycles a call", .nullable = true, .if_null = ""},
    {"label", PZ_CELL_TEXT, .title = "why"});

static void put_change(pz_result *rows, const pz_pt_change *change, bool has_cycles)
{
    static const char *const kinds[] = {"removed", "added", "kept"};
    static const pz_tone tones[] = {PZ_TONE_GOOD, PZ_TONE_BAD, PZ_TONE_NOTABLE};

    PZ_PUT(rows, kinds[change->kind])->tone = tones[change->kind];
    pz_result_label(rows, "%c", "-+="[change->kind]);
    pz_pt_place_put(rows, change->insn, PZ_TONE_PLAIN, true);
    PZ_PUT(rows, pz_pt_change_frequency(change));
    if (change->usage.runs > 1 && change->usage.calls < change->function_calls)
        pz_result_label(rows, "%s of %s calls", pz_format_count(change->usage.calls).text,
                        pz_format_count(change->function_calls).text);
    PZ_PUT(rows, change->usage.runs, change->usage.calls, change->instructions);
    pz_result_label(rows, "%+.2f", change->instructions);
    if (PZ_PUT(rows, PZ_KNOWN(has_cycles, change->cycles))->type)
        pz_result_label(rows, "%+.2f", change->cycles);
    PZ_PUT(rows, pz_pt_change_label(change));
}

static int compare_costs(const void *left, const void *right, void *has_cycles)
{
    const pz_pt_change *a = *(pz_pt_change *const *)left, *b = *(pz_pt_change *const *)right;
    bool by_cycles = *(bool *)has_cycles && fabs(a->cycles) != fabs(b->cycles);
    double first = fabs(by_cycles ? a->cycles : a->instructions);
    double second = fabs(by_cycles ? b->cycles : b->instructions);

    return (first < second) - (first > second);
}

/* In the order of the code. People are shown the `limit` that matter most. */
static void put_changes(pz_result *rows, const pz_pt_function_change *function, bool has_cycles,
                        size_t limit)
{
    if (!function->changes)
        return;
    g_autoptr(GPtrArray) by_cost = g_ptr_array_new();
    for (guint i = 0; i < function->changes->len; i++) {
        g_ptr_array_add(by_cost, &g_array_index(function->changes, pz_pt_change, i));
        put_change(rows, by_cost->pdata[i], has_cycles);
    }
    g_ptr_array_sort_with_data(by_cost, compare_costs, &has_cycles);
    for (size_t i = limit; i < by_cost->len; i++)
        pz_result_row(rows, (size_t)((pz_pt_change *)by_cost->pdata[i] -
                                     (pz_pt_change *)function->changes->data))
            ->hides_row = true;
    if (by_cost->len > limit)
        pz_result_note(rows, "... and %s more in %s; --limit 0 shows all.",
                       pz_format_count(by_cost->len - limit).text,
                       function->sides[PZ_PT_AFTER]->name);
    if (function->lacks_source)
        pz_result_note(rows, "The source of one build was missing or newer at import, so the "
                             "reasons rest on line numbers alone.");
}

static uint64_t own_total(const pz_pt_summary *function, bool in_cycles)
{
    return !function ? 0 : in_cycles ? function->own_cycles : function->own_instructions;
}

static void put_pair(pz_result *rows, const pz_figure figures[2])
{
    g_autofree char *text = g_strdup_printf("%s -> %s", figures[0].text, figures[1].text);
    PZ_PUT(rows, text);
}

static pz_figure per_call(const pz_pt_summary *function, bool in_cycles)
{
    pz_figure figure = {"-"};
    if (function)
        g_snprintf(figure.text, sizeof figure.text, "%.1f",
                   (double)own_total(function, in_cycles) / (double)function->calls);
    return figure;
}

static const pz_row_type side_row =
    PZ_ROW_TYPE("PtFunctionSide", {"calls", PZ_CELL_INT}, {"self_instructions", PZ_CELL_INT},
                {"self_cycles", PZ_CELL_INT, .nullable = true}, {"instructions", PZ_CELL_INT},
                {"cycles", PZ_CELL_INT, .nullable = true});

static const pz_row_type function_row = PZ_ROW_TYPE(
    "PtFunction", {"name", PZ_CELL_TEXT, .title = "function"},
    {NULL, PZ_CELL_INT, PZ_IN_COUNT, "instructions"},
    {NULL, PZ_CELL_INT, PZ_IN_COUNT, "cycles", .nullable = true, .if_null = ""},
    {NULL, PZ_CELL_TEXT, .title = "calls"}, {NULL, PZ_CELL_TEXT, .title = "instructions a call"},
    {NULL, PZ_CELL_TEXT, .title = "cycles a call", .nullable = true, .if_null = ""},
    {"before", PZ_CELL_RECORD, .of = &side_row, .nullable = true},
    {"after", PZ_CELL_RECORD, .of = &side_row, .nullable = true},
    {"instructions", PZ_CELL_TABLE, 0, "Instructions", &change_row});

static void put_function(pz_result *rows, const pz_pt_function_change *function, bool has_cycles,
                         size_t change_limit)
{
    const pz_pt_summary *before = function->sides[PZ_PT_BEFORE],
                        *after = function->sides[PZ_PT_AFTER];
    PZ_PUT(rows, function->sides[after != NULL]->name);
    put_difference(rows, own_total(before, false), own_total(after, false));
    if (has_cycles)
        put_difference(rows, own_total(before, true), own_total(after, true));
    else
        PZ_PUT(rows, PZ_NULL);
    put_pair(rows, (pz_figure[]){pz_format_count(before ? before->calls : 0),
                                 pz_format_count(after ? after->calls : 0)});
    put_pair(rows, (pz_figure[]){per_call(before, false), per_call(after, false)});
    if (has_cycles)
        put_pair(rows, (pz_figure[]){per_call(before, true), per_call(after, true)});
    else
        PZ_PUT(rows, PZ_NULL);
    for (int i = 0; i < 2; i++) {
        const pz_pt_summary *side = function->sides[i];
        if (side)
            PZ_PUT(pz_result_nest(rows), side->calls, side->own_instructions,
                   PZ_KNOWN(has_cycles, side->own_cycles), side->instructions,
                   PZ_KNOWN(has_cycles, side->cycles));
        else
            PZ_PUT(rows, PZ_NULL);
    }
    put_changes(pz_result_nest(rows), function, has_cycles, change_limit);
}

static const pz_row_type build_row = PZ_ROW_TYPE("PtBuild", {"instructions", PZ_CELL_INT},
                                                 {"cycles", PZ_CELL_INT, .nullable = true});

const pz_row_type pz_pt_diff_row = PZ_ROW_TYPE(
    "PtDiff", {"before", PZ_CELL_RECORD, .of = &build_row},
    {"after", PZ_CELL_RECORD, .of = &build_row},
    {NULL, PZ_CELL_TABLE, 0, "Build (all that was traced, in the first run of each side)",
     &total_row},
    {"changed_functions", PZ_CELL_INT},
    {"functions", PZ_CELL_TABLE, 0, "Functions (their own code, callees left out)", &function_row});

static void put_comparison(pz_result *out, const pz_pt_comparison *comparison, size_t change_limit)
{
    const pz_pt_profile *before = comparison->profiles[0], *after = comparison->profiles[1];
    bool has_cycles = comparison->has_cycles;
    PZ_PUT(pz_result_nest(out), before->instructions, PZ_KNOWN(has_cycles, before->cycles));
    PZ_PUT(pz_result_nest(out), after->instructions, PZ_KNOWN(has_cycles, after->cycles));
    pz_result *totals = pz_result_nest(out);
    put_total(totals, "instructions", before->instructions, after->instructions);
    if (has_cycles)
        put_total(totals, "cycles", before->cycles, after->cycles);

    PZ_PUT(out, comparison->changed_functions);
    pz_result *rows = pz_result_nest(out);
    for (guint i = 0; i < comparison->functions->len; i++)
        put_function(rows, &g_array_index(comparison->functions, pz_pt_function_change, i),
                     has_cycles, change_limit);
    rows->rows_cut = comparison->changed_functions - comparison->functions->len;
    if (comparison->changed_functions == 0)
        pz_result_note(rows, "None changed.");
    else if (has_cycles)
        pz_result_note(
            rows, "Cycles are read only at some branches, so an instruction's are an estimate.");
}

pz_status pz_pt_diff_put(pz_result *answer, pz_trace *before, pz_trace *after,
                         size_t function_limit, pz_error *err)
{
    g_autoptr(pz_pt_comparison) comparison = NULL;
    pz_status status = pz_pt_compare(before, after, function_limit, &comparison, err);
    if (status == PZ_OK)
        put_comparison(pz_result_nest(answer), comparison,
                       MIN(function_limit, INT32_MAX) * ROWS_PER_FUNCTION);
    else
        PZ_PUT(answer, PZ_NULL);
    return status == PZ_ERR_NOT_FOUND ? PZ_OK : status;
}

/* SPDX-License-Identifier: MIT */
/* `perfzone pt paths`: a function's calls, grouped by the way they took through it. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/pt/input.h"
#include "cli/term/table.h"
#include "cli/traces.h"
#include "pt/calls/paths.h"

enum {
    DEFAULT_LIMIT = 10,
    CALLERS_SHOWN = 5
};

static void print_spread(const char *title, const pz_pt_spread *spread, const char *rest)
{
    if (spread->min == spread->max)
        pz_print_line("  %-13s%s%s", title, pz_format_count(spread->min).text, rest);
    else
        pz_print_line("  %-13s%.1f on average (%s to %s)%s", title, pz_pt_spread_mean(spread),
                      pz_format_count(spread->min).text, pz_format_count(spread->max).text, rest);
}

static void print_callers(const GArray *callers)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; i < MIN(callers->len, CALLERS_SHOWN); i++) {
        const pz_pt_caller *caller = &g_array_index(callers, pz_pt_caller, i);
        g_string_append_printf(text, "%s%s (%s)", i ? ", " : "",
                               caller->name ? caller->name : "not traced",
                               pz_format_count(caller->calls).text);
    }
    if (callers->len > CALLERS_SHOWN)
        g_string_append_printf(text, " and %u more", callers->len - CALLERS_SHOWN);
    pz_print_line("  %-13s%s", "callers", text->str);
}

static void print_path(const pz_pt_paths *paths, const pz_pt_path_view *view)
{
    const pz_pt_path *path = view->path;
    uint64_t calls = path->instructions.count;

    pz_print_heading("Path %u: %s %s (%.1f%%)", path->number, pz_format_count(calls).text,
                     calls == 1 ? "call" : "calls", 100.0 * (double)calls / (double)paths->calls);
    if (view->parts_at) {
        g_autofree char *place = pz_cli_pt_place(view->parts_at, true);
        const char *way = view->parts_by_taking ? ", taken" : ", not taken";
        pz_print_line("  %-13s0x%" PRIx64 "  %s%s", "parts at", view->parts_at->address,
                      view->parts_at->text,
                      view->parts_at->branch == PZ_X86_CONDITIONAL ? way : "");
        if (*place)
            pz_print_line("%15s%s", "", place);
    }
    print_spread("instructions", &path->instructions, "");
    if (paths->profile->cycles_source)
        print_spread("cycles", &path->cycles, ", estimated");
    for (guint i = 0; i < view->loops->len; i++) {
        const pz_pt_loop *loop = &g_array_index(view->loops, pz_pt_loop, i);
        int head = pz_pt_listing_find(view->listing, loop->address);
        g_autofree char *place =
            pz_cli_pt_place(&g_array_index(view->listing->insns, pz_pt_insn, head), false);
        g_autofree char *rest = g_strdup_printf(" at 0x%" PRIx64 "  %s", loop->address, place);
        print_spread("loop trips", &loop->trips, g_strchomp(rest));
    }
    print_callers(path->callers);
}

static void print_paths(const pz_pt_paths *paths, size_t limit)
{
    pz_print_line("%s: %s %s on %u %s; figures include traced callees", paths->name,
                  pz_format_count(paths->calls).text, paths->calls == 1 ? "call" : "calls",
                  paths->views->len, paths->views->len == 1 ? "path" : "paths");
    if (paths->incomplete_calls)
        pz_print_line("Further calls that were not seen whole, and have no path: %s",
                      pz_format_count(paths->incomplete_calls).text);
    if (paths->other_calls)
        pz_print_line("Calls on yet other paths, too many to keep: %s",
                      pz_format_count(paths->other_calls).text);
    for (guint i = 0; i < MIN(paths->views->len, limit); i++)
        print_path(paths, &g_array_index(paths->views, pz_pt_path_view, i));
    if (paths->views->len > limit)
        putchar('\n');
    pz_cli_print_rest(paths->views->len, limit);
}

static void print_disassembly(const pz_pt_paths *paths, const pz_pt_path_view *view)
{
    const GArray *insns = view->listing->insns;
    g_autofree pz_pt_usage *usage = pz_pt_listing_usage(view->listing, view->path);
    bool has_cycles = paths->profile->cycles_source;
    g_autoptr(pz_table) table =
        pz_table_new(has_cycles ? ">runs,>cycles,>address,instruction,source"
                                : ">runs,>address,instruction,source");
    double calls = (double)view->path->instructions.count;

    for (guint i = 0; i < insns->len; i++) {
        const pz_pt_insn *insn = &g_array_index(insns, pz_pt_insn, i);
        bool starts_line = !i || insn[-1].line != insn->line || insn[-1].file != insn->file;
        g_autofree char *place = pz_cli_pt_place(insn, true);
        for (int column = 0; column <= has_cycles; column++) {
            if (usage[i].runs)
                pz_table_cell(table, "%.1f",
                              (column ? usage[i].cycles : (double)usage[i].runs) / calls);
            else
                pz_table_text(table, "");
        }
        pz_table_cell(table, "%" PRIx64, insn->address);
        pz_table_text(table, insn->text);
        if (insn == view->parts_at || !usage[i].runs)
            pz_table_style(table, usage[i].runs ? PZ_STYLE_YELLOW : PZ_STYLE_DIM);
        pz_table_text(table, starts_line ? place : "");
    }
    print_path(paths, view);
    pz_print_heading("The average call on this path");
    pz_table_print(table);
}

static pz_status show(const pz_args *args, pz_trace *trace, pz_error *err)
{
    g_autoptr(pz_pt_profile) profile = NULL;
    g_autoptr(pz_pt_paths) paths = NULL;

    PZ_TRY(pz_pt_profile_read(trace, &profile, err));
    PZ_TRY(pz_pt_paths_find(profile, pz_args_text(args, "function", NULL), &paths, err));
    const pz_pt_path_view *chosen = pz_pt_paths_view(paths, pz_args_int(args, "path", 0));
    if (pz_args_has(args, "path") && !chosen)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "%s has no such path; it has %u", paths->name,
                       paths->views->len);

    if (!pz_args_has(args, "json")) {
        if (chosen)
            print_disassembly(paths, chosen);
        else
            print_paths(paths, pz_cli_read_limit(args, DEFAULT_LIMIT));
        return PZ_OK;
    }
    g_autoptr(pz_json) json = pz_json_to_file(stdout, true);
    pz_json_document(json);
    if (chosen)
        pz_pt_disassembly_write_json(paths, chosen, json);
    else
        pz_pt_paths_write_json(paths, pz_cli_read_limit(args, 0), json);
    pz_cli_end_json(json, trace);
    return PZ_OK;
}

static int run(const pz_args *args)
{
    pz_error err;

    if (!pz_args_has(args, "function"))
        return pz_args_misuse(args, "name a --function");
    pz_trace *trace = pz_cli_open_trace(pz_args_operands(args)[0]);
    if (!trace)
        return PZ_EXIT_FAILURE;
    int status = show(args, trace, &err) == PZ_OK ? PZ_EXIT_OK : pz_say_failure(&err);
    pz_cli_close_trace(trace);
    return status;
}

static const pz_option options[] = {
    {"function", 0, PZ_OPTION_TEXT, "NAME", "The function whose calls to group."},
    {"path", 0, PZ_OPTION_INTEGER, "N", "Show the disassembly, with what path N runs of it."},
    {"limit", 'n', PZ_OPTION_INTEGER, "N",
     "Show N paths, or all for 0. The default is 10, or all in JSON."},
    PZ_JSON_OPTION,
    {0},
};

const pz_command pz_pt_paths_command = {
    .name = "pt paths",
    .summary = "group a function's calls by control-flow path",
    .operands = "TRACE",
    .description = "TRACE was imported from Intel PT. Two calls share a path if they ran the same "
                   "instructions of the function, however often. Path 1 is the commonest; each of "
                   "the others shows the branch where it parts from that one.",
    .example = "perfzone pt paths parse.pz --function parse\n"
               "perfzone pt paths parse.pz --function parse --path 2",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};

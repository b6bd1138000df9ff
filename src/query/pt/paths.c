/* SPDX-License-Identifier: MIT */
/* A function's paths, and its disassembly with what one path runs of it. */
#include <inttypes.h>

#include "query/lacks.h"
#include "query/pt/pt.h"
#include "query/wording.h"

void pz_pt_place_put(pz_result *rows, const pz_pt_insn *insn, pz_tone tone, bool shows_line)
{
    g_autofree char *address = g_strdup_printf("0x%" PRIx64, insn->address);
    PZ_PUT(rows, address, insn->text)->tone = tone;
    if (!insn->file) {
        PZ_PUT(rows, PZ_NULL, PZ_NULL, PZ_NULL);
        return;
    }
    g_autofree char *file = g_path_get_basename(insn->file->path);
    g_autofree char *line = g_strdup_printf("%s:%u", file, insn->line);
    PZ_PUT(rows, insn->file->path);
    pz_result_label(rows, "%s", shows_line ? line : "");
    const char *source = pz_pt_insn_source(insn);
    PZ_PUT(rows, insn->line, source);
    g_autofree char *untabbed =
        g_strdelimit(g_strdup(source && shows_line ? source : ""), "\t", ' ');
    pz_result_label(rows, "%s", untabbed);
}

static const pz_row_type spread_row =
    PZ_ROW_TYPE("PtSpread", {"min", PZ_CELL_INT}, {"mean", PZ_CELL_REAL}, {"max", PZ_CELL_INT});

/* A record for programs, and one cell for people. */
/* clang-format off */
#define SPREAD_COLUMNS(name, title, may_lack)                                                      \
    {name, PZ_CELL_RECORD, .of = &spread_row, .nullable = (may_lack)},                             \
    {NULL, PZ_CELL_REAL, PZ_IN_COUNT, title, .nullable = (may_lack), .if_null = ""}
/* clang-format on */

static void put_spread(pz_result *rows, const pz_pt_spread *spread)
{
    double mean = pz_pt_spread_mean(spread);
    PZ_PUT(pz_result_nest(rows), spread->min, mean, spread->max);
    PZ_PUT(rows, mean);
    if (spread->min < spread->max)
        pz_result_label(rows, "%.1f (%s to %s)", mean, pz_format_count(spread->min).text,
                        pz_format_count(spread->max).text);
}

static const pz_row_type caller_row = PZ_ROW_TYPE(
    "PtCaller",
    {"name", PZ_CELL_TEXT, .title = "caller", .nullable = true, .if_null = "not traced"},
    {"calls", PZ_CELL_INT, PZ_IN_COUNT, "its calls"});

static const pz_row_type parting_row =
    PZ_ROW_TYPE("PtParting", {"taken", PZ_CELL_BOOL, .title = "branch", .nullable = true},
                PZ_PT_PLACE_COLUMNS("instruction", "source"));

static const pz_row_type loop_row = PZ_ROW_TYPE("PtLoop", SPREAD_COLUMNS("trips", "trips", false),
                                                PZ_PT_PLACE_COLUMNS(NULL, "source"));

static const pz_row_type path_row = PZ_ROW_TYPE(
    "PtPath", {"path", PZ_CELL_INT, .title = "path"}, {"calls", PZ_CELL_INT, PZ_IN_COUNT, "calls"},
    {NULL, PZ_CELL_REAL, PZ_IN_FRACTION, "share"},
    SPREAD_COLUMNS("instructions", "instructions", false),
    SPREAD_COLUMNS("cycles", "cycles (estimate)", true),
    {"slowest_call_id", PZ_CELL_ID, .refers = PZ_TO_CALL},
    {"callers", PZ_CELL_TABLE, 0, "", &caller_row, .most_shown = 5},
    {"parts_at", PZ_CELL_RECORD, 0, "Where each parts from the commonest", &parting_row,
     .nullable = true},
    {"loops", PZ_CELL_TABLE, 0, "Loops", &loop_row});

static void put_parting(pz_result *record, const pz_pt_path_view *view)
{
    if (PZ_PUT(record,
               PZ_KNOWN(view->parts_at->branch == PZ_X86_CONDITIONAL, view->parts_by_taking))
            ->type)
        pz_result_label(record, view->parts_by_taking ? "taken" : "not taken");
    pz_pt_place_put(record, view->parts_at, PZ_TONE_PLAIN, true);
}

static void put_path(pz_result *rows, const pz_pt_paths *paths, const pz_pt_path_view *view)
{
    const pz_pt_path *path = view->path;
    PZ_PUT(rows, path->number, path->instructions.count,
           (double)path->instructions.count / (double)paths->calls);
    put_spread(rows, &path->instructions);
    if (paths->profile->cycles_source)
        put_spread(rows, &path->cycles);
    else
        PZ_PUT(rows, PZ_NULL, PZ_NULL);
    PZ_PUT(rows, path->slowest_call);

    pz_result *callers = pz_result_nest(rows);
    for (guint i = 0; i < path->callers->len; i++) {
        const pz_pt_caller *caller = &g_array_index(path->callers, pz_pt_caller, i);
        PZ_PUT(callers, caller->name, caller->calls);
    }
    if (view->parts_at)
        put_parting(pz_result_nest(rows), view);
    else
        PZ_PUT(rows, PZ_NULL);
    pz_result *loops = pz_result_nest(rows);
    for (guint i = 0; i < view->loops->len; i++) {
        const pz_pt_loop *loop = &g_array_index(view->loops, pz_pt_loop, i);
        int head = pz_pt_listing_find(view->listing, loop->address);
        put_spread(loops, &loop->trips);
        pz_pt_place_put(loops, &g_array_index(view->listing->insns, pz_pt_insn, head),
                        PZ_TONE_PLAIN, true);
    }
}

/* clang-format off */
#define CYCLES_FROM_COLUMN {"cycles_from", PZ_CELL_TEXT, .nullable = true, .choices = "cyc|mtc"}
/* clang-format on */

const pz_row_type pz_pt_paths_answer =
    PZ_ROW_TYPE("PtPaths", {"function", PZ_CELL_TEXT}, CYCLES_FROM_COLUMN, {"calls", PZ_CELL_INT},
                {"incomplete_calls", PZ_CELL_INT}, {"other_calls", PZ_CELL_INT},
                {"path_count", PZ_CELL_INT}, {"paths", PZ_CELL_TABLE, 0, "Paths", &path_row});

void pz_pt_paths_put(pz_result *answer, const pz_pt_paths *paths, size_t limit)
{
    guint count = paths->views->len;
    PZ_PUT(answer, paths->name, pz_pt_cycles_source_name(paths->profile->cycles_source),
           paths->calls, paths->incomplete_calls, paths->other_calls, count);
    pz_result *rows = pz_result_nest(answer);
    for (guint i = 0; i < MIN(count, limit); i++)
        put_path(rows, paths, &g_array_index(paths->views, pz_pt_path_view, i));
    if (count > limit)
        pz_result_lack(rows, PZ_LACK_ROW_LIMIT, "only the first %zu of %u paths are shown", limit,
                       count);

    pz_result_note(answer, "%s: %s call%s on %u path%s; figures include traced callees",
                   paths->name, pz_format_count(paths->calls).text, pz_plural(paths->calls), count,
                   pz_plural(count));
    if (paths->incomplete_calls)
        pz_result_note(answer, "Further calls that were not seen whole, and have no path: %s",
                       pz_format_count(paths->incomplete_calls).text);
    if (paths->other_calls)
        pz_result_note(answer, "Calls on yet other paths, too many to keep: %s",
                       pz_format_count(paths->other_calls).text);
}

static const pz_row_type insn_row =
    PZ_ROW_TYPE("PtInstruction", {"runs", PZ_CELL_REAL, .title = "runs"},
                {"cycles", PZ_CELL_REAL, .title = "cycles", .nullable = true, .if_null = ""},
                PZ_PT_PLACE_COLUMNS("instruction", "source"),
                {"branch", PZ_CELL_TEXT, .nullable = true}, {"is_parting", PZ_CELL_BOOL});

const pz_row_type pz_pt_disassembly_answer = PZ_ROW_TYPE(
    "PtDisassembly", {"function", PZ_CELL_TEXT}, {"module", PZ_CELL_TEXT, .nullable = true},
    {"path", PZ_CELL_INT}, {"path_calls", PZ_CELL_INT}, CYCLES_FROM_COLUMN,
    {"instructions", PZ_CELL_TABLE, 0, "The average call on this path", &insn_row});

static void put_average(pz_result *rows, double average, bool ran)
{
    PZ_PUT(rows, average);
    if (ran)
        pz_result_label(rows, "%.1f", average);
    else
        pz_result_label(rows, "%s", "");
}

void pz_pt_disassembly_put(pz_result *answer, const pz_pt_paths *paths, const pz_pt_path_view *view)
{
    const pz_pt_listing *listing = view->listing;
    g_autofree pz_pt_usage *usage = pz_pt_listing_usage(listing, view->path);
    uint64_t calls = view->path->instructions.count;

    PZ_PUT(answer, paths->name, listing->function->module, view->path->number, calls,
           pz_pt_cycles_source_name(paths->profile->cycles_source));
    pz_result_note(answer, "%s, path %u: %s of %s call%s", paths->name, view->path->number,
                   pz_format_count(calls).text, pz_format_count(paths->calls).text,
                   pz_plural(paths->calls));
    if (view->parts_at)
        pz_result_note(answer, "It parts from the commonest path at 0x%" PRIx64 ".",
                       view->parts_at->address);
    pz_result *rows = pz_result_nest(answer);
    for (guint i = 0; i < listing->insns->len; i++) {
        const pz_pt_insn *insn = &g_array_index(listing->insns, pz_pt_insn, i);
        bool is_parting = view->parts_at && insn == view->parts_at, ran = usage[i].runs;
        put_average(rows, (double)usage[i].runs / (double)calls, ran);
        if (paths->profile->cycles_source)
            put_average(rows, usage[i].cycles / (double)calls, ran);
        else
            PZ_PUT(rows, PZ_NULL);
        pz_pt_place_put(rows, insn,
                        !ran         ? PZ_TONE_FAINT
                        : is_parting ? PZ_TONE_NOTABLE
                                     : PZ_TONE_PLAIN,
                        !i || insn[-1].line != insn->line || insn[-1].file != insn->file);
        PZ_PUT(rows, pz_x86_branch_name(insn->branch), is_parting);
    }
}

/* SPDX-License-Identifier: MIT */
/* Paths and annotated disassembly as JSON, for the command and for the viewer. */
#include <inttypes.h>

#include "pt/calls/paths.h"

void pz_pt_insn_write_json(const pz_pt_insn *insn, pz_json *json)
{
    char address[24];

    g_snprintf(address, sizeof address, "0x%" PRIx64, insn->address);
    pz_json_text(json, "address", address);
    pz_json_text(json, "text", insn->text);
    pz_json_text(json, "file", insn->file ? insn->file->path : NULL);
    if (insn->file)
        pz_json_uint(json, "line", insn->line);
    else
        pz_json_null(json, "line");
    pz_json_text(json, "source", pz_pt_insn_source(insn));
}

static void write_spread(pz_json *json, const char *key, const pz_pt_spread *spread)
{
    pz_json_object(json, key);
    pz_json_uint(json, "min", spread->min);
    pz_json_double(json, "mean", pz_pt_spread_mean(spread));
    pz_json_uint(json, "max", spread->max);
    pz_json_end_object(json);
}

static void write_parting(const pz_pt_path_view *view, pz_json *json)
{
    if (!view->parts_at) {
        pz_json_null(json, "parts_at");
        return;
    }
    pz_json_object(json, "parts_at");
    pz_pt_insn_write_json(view->parts_at, json);
    if (view->parts_at->branch == PZ_X86_CONDITIONAL)
        pz_json_bool(json, "taken", view->parts_by_taking);
    else
        pz_json_null(json, "taken");
    pz_json_end_object(json);
}

static void write_path(const pz_pt_profile *profile, const pz_pt_path_view *view, pz_json *json)
{
    const pz_pt_path *path = view->path;

    pz_json_object(json, NULL);
    pz_json_uint(json, "path", path->number);
    pz_json_uint(json, "calls", path->instructions.count);
    write_spread(json, "instructions", &path->instructions);
    if (profile->cycles_source)
        write_spread(json, "cycles", &path->cycles);
    else
        pz_json_null(json, "cycles");
    pz_json_id(json, "slowest_call_id", path->slowest_call);

    pz_json_array(json, "callers");
    for (guint i = 0; i < path->callers->len; i++) {
        pz_json_object(json, NULL);
        pz_json_text(json, "name", g_array_index(path->callers, pz_pt_caller, i).name);
        pz_json_uint(json, "calls", g_array_index(path->callers, pz_pt_caller, i).calls);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);

    pz_json_array(json, "loops");
    for (guint i = 0; i < view->loops->len; i++) {
        const pz_pt_loop *loop = &g_array_index(view->loops, pz_pt_loop, i);
        int head = pz_pt_listing_find(view->listing, loop->address);
        pz_json_object(json, NULL);
        pz_pt_insn_write_json(&g_array_index(view->listing->insns, pz_pt_insn, head), json);
        write_spread(json, "trips", &loop->trips);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    write_parting(view, json);
    pz_json_end_object(json);
}

void pz_pt_paths_write_json(const pz_pt_paths *paths, size_t limit, pz_json *json)
{
    pz_json_text(json, "function", paths->name);
    pz_json_text(json, "cycles_from", pz_pt_cycles_source_name(paths->profile->cycles_source));
    pz_json_uint(json, "calls", paths->calls);
    pz_json_uint(json, "incomplete_calls", paths->incomplete_calls);
    pz_json_uint(json, "other_calls", paths->other_calls);
    pz_json_uint(json, "path_count", paths->views->len);
    pz_json_array(json, "paths");
    for (guint i = 0; i < MIN(paths->views->len, limit); i++)
        write_path(paths->profile, &g_array_index(paths->views, pz_pt_path_view, i), json);
    pz_json_end_array(json);
}

void pz_pt_disassembly_write_json(const pz_pt_paths *paths, const pz_pt_path_view *view,
                                  pz_json *json)
{
    const pz_pt_listing *listing = view->listing;
    g_autofree pz_pt_usage *usage = pz_pt_listing_usage(listing, view->path);
    double calls = (double)view->path->instructions.count;

    pz_json_text(json, "function", paths->name);
    pz_json_text(json, "module", listing->function->module);
    pz_json_uint(json, "path", view->path->number);
    pz_json_uint(json, "path_calls", view->path->instructions.count);
    pz_json_text(json, "cycles_from", pz_pt_cycles_source_name(paths->profile->cycles_source));
    pz_json_array(json, "instructions");
    for (guint i = 0; i < listing->insns->len; i++) {
        const pz_pt_insn *insn = &g_array_index(listing->insns, pz_pt_insn, i);
        pz_json_object(json, NULL);
        pz_pt_insn_write_json(insn, json);
        pz_json_text(json, "branch", pz_x86_branch_name(insn->branch));
        pz_json_double(json, "runs", (double)usage[i].runs / calls);
        if (paths->profile->cycles_source)
            pz_json_double(json, "cycles", usage[i].cycles / calls);
        else
            pz_json_null(json, "cycles");
        pz_json_bool(json, "is_parting", insn == view->parts_at);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
}

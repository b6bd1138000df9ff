/* SPDX-License-Identifier: MIT */
/* Compares each path of a function with the commonest. */
#include "pt/calls/paths.h"

#include "counters/names/spelling.h"
#include "symbols/symbols.h"

static const pz_pt_insn *insn_at(const pz_pt_listing *listing, int index)
{
    return &g_array_index(listing->insns, pz_pt_insn, index);
}

static bool has_run(const pz_pt_listing *listing, const pz_pt_usage *usage, uint64_t address)
{
    int index = pz_pt_listing_find(listing, address);

    return index >= 0 && usage[index].runs;
}

static int last_insn(const pz_pt_listing *listing, const pz_pt_stretch *stretch)
{
    int index = pz_pt_listing_find(listing, stretch->address);

    for (uint64_t n = 1; n < stretch->count && index >= 0; n++)
        index = pz_pt_listing_find(listing, insn_at(listing, index)->address +
                                                insn_at(listing, index)->size);
    return index;
}

/* Whether only `one` goes that way from the branch, and to code that `other` never runs. */
static bool turns_off(const pz_pt_listing *listing, int branch, bool taken, const pz_pt_usage *one,
                      const pz_pt_usage *other)
{
    const pz_pt_insn *insn = insn_at(listing, branch);
    uint64_t times = taken ? one[branch].taken : one[branch].runs - one[branch].taken;
    uint64_t other_times = taken ? other[branch].taken : other[branch].runs - other[branch].taken;

    return times && !other_times &&
           !has_run(listing, other, taken ? insn->target : insn->address + insn->size);
}

static void find_parting(pz_pt_path_view *view, const pz_pt_usage *own, const pz_pt_usage *common)
{
    const pz_pt_listing *listing = view->listing;
    const GArray *stretches = view->path->stretches;
    const pz_pt_insn *last_indirect = NULL;

    for (guint s = 0; s < stretches->len && !view->parts_at; s++) {
        const pz_pt_stretch *stretch = &g_array_index(stretches, pz_pt_stretch, s);
        int branch = last_insn(listing, stretch);
        if (!has_run(listing, common, stretch->address))
            break;
        if (branch < 0)
            continue;
        if (insn_at(listing, branch)->branch == PZ_X86_JUMP_INDIRECT)
            last_indirect = insn_at(listing, branch);
        for (int taken = 0; taken < 2 && insn_at(listing, branch)->branch == PZ_X86_CONDITIONAL;
             taken++) {
            if (turns_off(listing, branch, taken, own, common) ||
                turns_off(listing, branch, !taken, common, own)) {
                view->parts_at = insn_at(listing, branch);
                view->parts_by_taking = taken;
            }
        }
    }
    if (!view->parts_at) /* then it was a jump table */
        view->parts_at = last_indirect;
}

/*
 * A backward branch may only come back from a block that was laid out of line. It closes a loop
 * if the head can be reached again without going below it. Where a jump table leads is not known,
 * so there the head must have run twice in a call.
 */
static bool is_loop(const pz_pt_listing *listing, const pz_pt_usage *usage, int head, bool repeats)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) waiting = g_array_new(false, false, sizeof(int));

    g_array_append_val(waiting, head);
    for (guint next = 0; next < waiting->len; next++) {
        const pz_pt_insn *insn = insn_at(listing, g_array_index(waiting, int, next));
        bool jumps = insn->branch == PZ_X86_JUMP || insn->branch == PZ_X86_CONDITIONAL;
        bool goes_on = insn->branch != PZ_X86_JUMP && insn->branch != PZ_X86_JUMP_INDIRECT &&
                       insn->branch != PZ_X86_RETURN;
        int ways[] = {jumps ? pz_pt_listing_find(listing, insn->target) : -1,
                      goes_on ? pz_pt_listing_find(listing, insn->address + insn->size) : -1};

        if ((insn->branch == PZ_X86_JUMP_INDIRECT && repeats) || ways[0] == head)
            return true;
        for (int w = 0; w < 2; w++) {
            if (ways[w] > head && usage[ways[w]].runs &&
                g_hash_table_add(seen, GINT_TO_POINTER(ways[w])))
                g_array_append_val(waiting, ways[w]);
        }
    }
    return false;
}

static int compare_loops(const void *left, const void *right)
{
    const pz_pt_loop *a = left, *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

static void add_views(pz_pt_paths *paths, const pz_pt_listing *listing)
{
    g_autofree pz_pt_usage *common = NULL;

    for (guint p = 0; p < listing->paths->len; p++) {
        pz_pt_path_view view = {listing, &g_array_index(listing->paths, pz_pt_path, p)};
        if (!view.path->number) {
            paths->other_calls += view.path->instructions.count;
            continue;
        }

        g_autofree pz_pt_usage *own = pz_pt_listing_usage(listing, view.path);
        view.loops = g_array_new(false, false, sizeof(pz_pt_loop));
        for (guint i = 0; i < view.path->loops->len; i++) {
            const pz_pt_loop *loop = &g_array_index(view.path->loops, pz_pt_loop, i);
            int head = pz_pt_listing_find(listing, loop->address);
            if (head >= 0 && loop->trips.max && is_loop(listing, own, head, loop->trips.max > 1))
                g_array_append_vals(view.loops, loop, 1);
        }
        g_array_sort(view.loops, compare_loops);
        if (common)
            find_parting(&view, own, common);
        else
            common = g_steal_pointer(&own);
        g_array_append_val(paths->views, view);
    }
}

/* "parse" for a variant such as parse(int), and "puts" for its other name _IO_puts. */
static bool is_short_for(const char *typed, const char *known)
{
    size_t prefix = strlen(known) - strlen(typed);

    return pz_symbol_has_stem(known, typed) || (known[0] == '_' && g_str_has_suffix(known, typed) &&
                                                prefix && known[prefix - 1] == '_');
}

static pz_status resolve_name(const pz_pt_profile *profile, const char *typed, const char **name,
                              pz_error *err)
{
    const char *found = NULL, *rival = NULL;
    pz_nearest nearest = {.typed = typed};

    for (guint i = 0; i < profile->functions->len; i++) {
        const char *known = g_array_index(profile->functions, pz_pt_summary, i).name;
        if (g_str_equal(known, typed)) {
            *name = known;
            return PZ_OK;
        }
        if (is_short_for(typed, known))
            *(found && !g_str_equal(found, known) ? &rival : &found) = known;
        pz_nearest_offer(&nearest, known);
    }
    if (rival)
        return pz_fail(err, PZ_ERR_ARGUMENT, "'%s' could be '%s' or '%s'", typed, found, rival);
    if (!found && nearest.best)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "no function '%s' ran; did you mean '%s'?", typed,
                       nearest.best);
    if (!found)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "no function '%s' ran; it may be inlined", typed);
    *name = found;
    return PZ_OK;
}

static int compare_views(const void *left, const void *right)
{
    const pz_pt_path_view *a = left, *b = right;

    return (a->path->number > b->path->number) - (a->path->number < b->path->number);
}

pz_status pz_pt_paths_find(const pz_pt_profile *profile, const char *name, pz_pt_paths **out,
                           pz_error *err)
{
    PZ_TRY(resolve_name(profile, name, &name, err));

    pz_pt_paths *paths = g_new(pz_pt_paths, 1);
    *paths = (pz_pt_paths){profile, name,
                           .listings =
                               g_ptr_array_new_with_free_func((GDestroyNotify)pz_pt_listing_free),
                           .views = g_array_new(false, false, sizeof(pz_pt_path_view))};
    for (guint i = 0; i < profile->functions->len; i++) {
        const pz_pt_summary *function = &g_array_index(profile->functions, pz_pt_summary, i);
        pz_pt_listing *listing = NULL;
        if (!g_str_equal(function->name, name))
            continue;
        if (pz_pt_listing_read(profile, function, &listing, err) != PZ_OK) {
            pz_pt_paths_free(paths);
            return PZ_ERR_FORMAT;
        }
        g_ptr_array_add(paths->listings, listing);
        paths->calls += function->calls;
        paths->incomplete_calls += function->incomplete_calls;
        add_views(paths, listing);
    }
    g_array_sort(paths->views, compare_views);
    *out = paths;
    return PZ_OK;
}

void pz_pt_paths_free(pz_pt_paths *paths)
{
    if (!paths)
        return;
    for (guint i = 0; i < paths->views->len; i++)
        g_array_unref(g_array_index(paths->views, pz_pt_path_view, i).loops);
    g_array_unref(paths->views);
    g_ptr_array_unref(paths->listings);
    g_free(paths);
}

const pz_pt_path_view *pz_pt_paths_view(const pz_pt_paths *paths, uint64_t number)
{
    return number - 1 < paths->views->len
               ? &g_array_index(paths->views, pz_pt_path_view, number - 1)
               : NULL;
}

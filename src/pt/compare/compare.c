/* SPDX-License-Identifier: MIT */
/* Pairs the functions of two builds, ranks them by how much they changed, and words the result. */
#include "pt/compare/compare.h"

#include <math.h>

static double own_cost(const pz_pt_comparison *comparison, const pz_pt_summary *function)
{
    if (!function)
        return 0;
    return (double)(comparison->has_cycles ? function->own_cycles : function->own_instructions);
}

/* Functions of one name pair up in the order in which they first ran. */
static void pair_functions(pz_pt_comparison *comparison)
{
    g_autoptr(GHashTable) unpaired =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_queue_free);

    for (int side = 0; side < 2; side++) {
        const GArray *functions = comparison->profiles[side]->functions;
        for (guint i = 0; i < functions->len; i++) {
            const pz_pt_summary *function = &g_array_index(functions, pz_pt_summary, i);
            GQueue *namesakes = g_hash_table_lookup(unpaired, function->name);
            guint index = comparison->functions->len;
            if (!function->calls)
                continue;
            if (!namesakes)
                g_hash_table_insert(unpaired, (char *)function->name, namesakes = g_queue_new());

            if (side == PZ_PT_BEFORE)
                g_queue_push_tail(namesakes, GUINT_TO_POINTER(index));
            else if (namesakes->length)
                index = GPOINTER_TO_UINT(g_queue_pop_head(namesakes));
            if (index == comparison->functions->len)
                g_array_set_size(comparison->functions, index + 1);
            g_array_index(comparison->functions, pz_pt_function_change, index).sides[side] =
                function;
        }
    }
}

static int compare_costs(const void *left, const void *right)
{
    double a = fabs(((const pz_pt_function_change *)left)->cost);
    double b = fabs(((const pz_pt_function_change *)right)->cost);

    return (a < b) - (a > b);
}

static void rank_functions(pz_pt_comparison *comparison, size_t limit)
{
    GArray *functions = comparison->functions;

    for (guint i = functions->len; i--;) {
        pz_pt_function_change *function = &g_array_index(functions, pz_pt_function_change, i);
        const pz_pt_summary *before = function->sides[0], *after = function->sides[1];
        function->cost = own_cost(comparison, after) - own_cost(comparison, before);
        if (before && after && function->cost == 0 && before->calls == after->calls &&
            before->own_instructions == after->own_instructions)
            g_array_remove_index_fast(functions, i);
    }
    g_array_sort(functions, compare_costs);
    comparison->changed_functions = functions->len;
    g_array_set_size(functions, MIN(functions->len, limit));
}

pz_status pz_pt_compare(pz_trace *before, pz_trace *after, size_t function_limit,
                        pz_pt_comparison **out, pz_error *err)
{
    g_autoptr(pz_pt_comparison) comparison = g_new0(pz_pt_comparison, 1);
    pz_pt_profile **profiles = comparison->profiles;

    comparison->functions = g_array_new(false, true, sizeof(pz_pt_function_change));
    PZ_TRY(pz_pt_profile_read(before, &profiles[PZ_PT_BEFORE], err));
    PZ_TRY(pz_pt_profile_read(after, &profiles[PZ_PT_AFTER], err));
    comparison->has_cycles = profiles[0]->cycles_source && profiles[1]->cycles_source;
    pair_functions(comparison);
    rank_functions(comparison, function_limit);

    for (guint i = 0; i < comparison->functions->len; i++) {
        pz_pt_function_change *function =
            &g_array_index(comparison->functions, pz_pt_function_change, i);
        if (!function->sides[0] || !function->sides[1])
            continue;
        for (int side = 0; side < 2; side++)
            PZ_TRY(pz_pt_listing_read(profiles[side], function->sides[side],
                                      &function->listings[side], err));
        pz_pt_compare_code(comparison, function);
    }
    *out = g_steal_pointer(&comparison);
    return PZ_OK;
}

void pz_pt_comparison_free(pz_pt_comparison *comparison)
{
    if (!comparison)
        return;
    for (guint i = 0; i < comparison->functions->len; i++) {
        pz_pt_function_change *function =
            &g_array_index(comparison->functions, pz_pt_function_change, i);
        pz_pt_listing_free(function->listings[0]);
        pz_pt_listing_free(function->listings[1]);
        g_clear_pointer(&function->changes, g_array_unref);
    }
    g_array_unref(comparison->functions);
    pz_pt_profile_free(comparison->profiles[0]);
    pz_pt_profile_free(comparison->profiles[1]);
    g_free(comparison);
}

const char *pz_pt_change_label(const pz_pt_change *change)
{
    bool is_added = change->kind == PZ_PT_CHANGE_ADDED;

    switch (change->label) {
    case PZ_PT_LABEL_SOURCE:
        return is_added ? "new source" : "removed source";
    case PZ_PT_LABEL_COMPILER:
        return is_added ? "inserted by the compiler" : "dropped by the compiler";
    case PZ_PT_LABEL_CYCLES:
        return change->cycles > 0 ? "more cycles (cache or layout)"
                                  : "fewer cycles (cache or layout)";
    case PZ_PT_LABEL_RUNS:
        return change->instructions > 0 ? "runs more often" : "runs less often";
    default:
        return "no line information";
    }
}

const char *pz_pt_change_frequency(const pz_pt_change *change)
{
    if (change->usage.runs <= 1)
        return change->usage.runs ? "once" : "never";
    return change->usage.calls >= change->function_calls ? "every call" : "some calls";
}

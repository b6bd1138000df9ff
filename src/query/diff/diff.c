/* SPDX-License-Identifier: MIT */
/* Gathers the runs of a comparison. */
#include "query/diff/steps.h"
#include "query/names.h"
#include "query/stats.h"
#include "query/wording.h"

enum {
    /* Values are looked for unasked only among so many zones, since each must be read. */
    SPANS_TO_SPLIT = 10000000
};

#define VALUES_ERROR_SHARE 0.2

const char *pz_verdict_name(pz_verdict verdict)
{
    static const char *const names[] = {"regression", "improvement",         "changed",  "added",
                                        "gone",       "not_enough_evidence", "unchanged"};
    return names[verdict];
}

static void free_zone(void *item)
{
    pz_diff_zone *zone = item;
    for (size_t run = 0; run < zone->run_count; run++)
        pz_totals_clear(&zone->runs[run]);
    g_free(zone->runs);
    g_array_unref(zone->metrics);
    g_free(zone->summary);
    g_free(zone->by);
    g_free(zone);
}

static void clear_origin(void *item)
{
    g_ptr_array_unref(((pz_origin *)item)->path);
}

pz_diff *pz_diff_new(const pz_diff_options *options)
{
    pz_diff *diff = g_new(pz_diff, 1);
    *diff = (pz_diff){.options = *options,
                      .sides = g_array_new(false, false, sizeof(pz_side)),
                      .names = g_string_chunk_new(4096),
                      .counter_names = g_ptr_array_new(),
                      .zones = g_ptr_array_new_with_free_func(free_zone),
                      .values = g_ptr_array_new_with_free_func(free_zone),
                      .traces = g_ptr_array_new(),
                      .functions = g_array_new(false, false, sizeof(pz_changed_function)),
                      .zone_by_name = g_hash_table_new(g_str_hash, g_str_equal),
                      .tree = pz_diff_tree_new(),
                      .origins = g_array_new(false, false, sizeof(pz_origin)),
                      .notes = g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(diff->origins, clear_origin);
    return diff;
}

void pz_diff_free(pz_diff *diff)
{
    g_array_unref(diff->sides);
    g_string_chunk_free(diff->names);
    g_ptr_array_unref(diff->counter_names);
    g_ptr_array_unref(diff->zones);
    g_ptr_array_unref(diff->values);
    g_ptr_array_unref(diff->traces);
    g_array_unref(diff->functions);
    g_hash_table_unref(diff->zone_by_name);
    pz_diff_tree_free(diff->tree);
    g_free(diff->headline);
    g_array_unref(diff->origins);
    g_ptr_array_unref(diff->notes);
    g_free(diff);
}

void pz_diff_begin_run(pz_diff *diff, pz_side side)
{
    g_array_append_val(diff->sides, side);
    diff->run_counts[side]++;
}

static void cover_all_runs(const pz_diff *diff, pz_diff_zone *zone)
{
    zone->runs = g_renew(pz_totals, zone->runs, diff->sides->len);
    while (zone->run_count < diff->sides->len)
        zone->runs[zone->run_count++] = (pz_totals){0};
}

pz_totals *pz_diff_value_totals(pz_diff *diff, const char *name, const pz_by *by)
{
    g_autofree char *label = g_strjoin(" ", name, by && *by->label ? by->label : NULL, NULL);
    pz_diff_zone *zone = g_hash_table_lookup(diff->zone_by_name, label);
    if (!zone) {
        zone = g_new0(pz_diff_zone, 1);
        zone->name = g_string_chunk_insert_const(diff->names, name);
        zone->label = g_string_chunk_insert_const(diff->names, label);
        zone->by = pz_by_copy(by);
        zone->metrics = g_array_new(false, false, sizeof(pz_metric));
        g_ptr_array_add(by && !diff->options.by ? diff->values : diff->zones, zone);
        g_hash_table_insert(diff->zone_by_name, (void *)zone->label, zone);
    }
    cover_all_runs(diff, zone);
    return &zone->runs[zone->run_count - 1];
}

pz_totals *pz_diff_zone_totals(pz_diff *diff, const char *name)
{
    return pz_diff_value_totals(diff, name, NULL);
}

static bool matches(const char *pattern, const char *name)
{
    g_autoptr(GPatternSpec) wild = g_pattern_spec_new(pattern);
    return strcmp(pattern, name) == 0 || pz_name_matches(wild, name);
}

static bool is_chosen(const pz_diff *diff, const char *name)
{
    char *const *pattern = diff->options.zones;
    if (!pattern || !*pattern)
        return true;
    while (*pattern && !matches(*pattern, name))
        pattern++;
    return *pattern;
}

/* Two traces may number the same counter differently. */
static void add_row(pz_diff *diff, const pz_catalog *catalog, const pz_stats_row *row)
{
    pz_totals renumbered = row->totals;
    pz_counter_totals counters[PZ_TRACE_COUNTERS_MAX] = {0};
    renumbered.counters = counters;
    renumbered.counter_count = 0;
    for (uint32_t slot = 0; slot < row->totals.counter_count; slot++) {
        char *name =
            g_string_chunk_insert_const(diff->names, pz_catalog_counter(catalog, slot + 1)->name);
        guint own = diff->counter_names->len;
        if (!g_ptr_array_find(diff->counter_names, name, &own)) {
            if (own == PZ_TRACE_COUNTERS_MAX)
                continue;
            g_ptr_array_add(diff->counter_names, name);
        }
        counters[own] = row->totals.counters[slot];
        renumbered.counter_count = MAX(renumbered.counter_count, own + 1);
    }
    pz_totals_merge(pz_diff_value_totals(diff, row->site->name, row->by), &renumbered);
}

static pz_status add_rows(pz_diff *diff, pz_trace *trace, const pz_stats *all, pz_error *err)
{
    g_autofree pz_stats_row *rows = g_new(pz_stats_row, all->count + 1);
    pz_stats chosen = {rows};
    uint64_t spans = 0;
    bool has_arguments = false;
    for (size_t i = 0; i < all->count; i++) {
        spans += all->rows[i].totals.count;
        has_arguments |= all->rows[i].site->parameter_count > 0;
        if (is_chosen(diff, all->rows[i].site->name))
            rows[chosen.count++] = all->rows[i];
    }
    g_auto(pz_stats) values = {0};
    static char too_large[] = "A run is too large to look for single values of arguments that "
                              "changed. --by NAME compares them.";
    if (diff->options.by ||
        (spans <= SPANS_TO_SPLIT && !pz_trace_lacks_detail(trace, &diff->selection)))
        PZ_TRY(pz_stats_split(trace, &diff->selection, &chosen, false, diff->options.by, &values,
                              err));
    else if (spans > SPANS_TO_SPLIT && has_arguments &&
             !g_ptr_array_find_with_equal_func(diff->notes, too_large, g_str_equal, NULL))
        g_ptr_array_add(diff->notes, g_strdup(too_large));

    for (size_t i = 0; i < chosen.count && !diff->options.by; i++)
        add_row(diff, pz_trace_catalog(trace), &rows[i]);
    for (size_t i = 0; i < values.count; i++)
        if (diff->options.by || values.rows[i].by->value.present)
            add_row(diff, pz_trace_catalog(trace), &values.rows[i]);
    return PZ_OK;
}

void pz_diff_agree_on_range(pz_diff *diff, pz_trace *const *traces, size_t count,
                            pz_selection *selection)
{
    pz_coverage agreed = {selection->from, selection->to};
    for (size_t turn = 0, content = 0; content < count; turn++, content++) {
        pz_trace_widen(traces[turn % count], selection);
        if (selection->from != agreed.from || selection->to != agreed.to) {
            agreed = (pz_coverage){selection->from, selection->to, .widened = true};
            content = 0;
        }
    }
    if (!agreed.widened)
        return;
    pz_trace *longest = traces[0];
    for (size_t i = 1; i < count; i++)
        if (pz_trace_describe(traces[i])->end > pz_trace_describe(longest)->end)
            longest = traces[i];
    pz_trace_shortfall(longest)->coverage = agreed;
    g_autofree char *widening = pz_coverage_sentence(longest, &agreed);
    g_ptr_array_add(diff->notes, g_strconcat(widening, " That holds for every run.", NULL));
}

pz_status pz_diff_add_trace(pz_diff *diff, pz_side side, pz_trace *trace,
                            const pz_selection *selection, pz_error *err)
{
    const pz_trace_info *info = pz_trace_describe(trace);
    if (diff->sides->len && info->unit != diff->unit)
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "%s counts %s and the traces before it do not: units cannot be mixed",
                       info->path, info->unit == PZ_UNIT_INSTRUCTIONS ? "instructions" : "time");
    g_auto(pz_stats) stats = {0};
    g_auto(pz_call_tree) calls = {0};
    PZ_TRY(pz_stats_query(trace, selection, false, &stats, err));
    PZ_TRY(pz_call_tree_query(trace, selection, false, &calls, err));

    diff->unit = info->unit;
    pz_diff_begin_run(diff, side);
    g_ptr_array_add(diff->traces, trace);
    diff->selection = *selection;
    PZ_TRY(add_rows(diff, trace, &stats, err));
    pz_diff_add_tree(diff, side, &calls);

    g_autofree char *name = g_path_get_basename(info->path);
    if (stats.count == 0)
        g_ptr_array_add(
            diff->notes,
            g_strdup_printf("%s has no zones%s.", name,
                            pz_selection_is_narrowed(selection) ? " in that range" : ""));
    if (info->lost_events)
        g_ptr_array_add(diff->notes,
                        g_strdup_printf("%s lost %s events, so its counts are too low.", name,
                                        pz_format_count(info->lost_events).text));
    return PZ_OK;
}

pz_status pz_diff_finish(pz_diff *diff, pz_error *err)
{
    /* A gate on a misspelt zone would pass for ever. */
    for (char *const *pattern = diff->options.zones; pattern && *pattern; pattern++) {
        bool found = false;
        for (guint i = 0; i < diff->zones->len && !found; i++)
            found = matches(*pattern, ((pz_diff_zone *)diff->zones->pdata[i])->name);
        if (!found)
            return pz_fail(err, PZ_ERR_NOT_FOUND, "no zone of these traces matches '%s'", *pattern);
    }
    for (guint i = 0; i < diff->zones->len; i++)
        cover_all_runs(diff, diff->zones->pdata[i]);
    for (guint i = 0; i < diff->values->len; i++)
        cover_all_runs(diff, diff->values->pdata[i]);
    if (diff->options.by && diff->traces->len)
        PZ_TRY(pz_check_argument((pz_trace **)diff->traces->pdata, diff->traces->len,
                                 diff->options.by, err));
    pz_diff_measure(diff, diff->zones, diff->values->len ? 1 - VALUES_ERROR_SHARE : 1);
    pz_diff_measure(diff, diff->values, VALUES_ERROR_SHARE);
    pz_diff_conclude(diff);
    pz_diff_find_origins(diff);
    return pz_diff_find_functions(diff, err);
}

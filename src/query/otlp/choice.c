/* SPDX-License-Identifier: MIT */
/* A threshold for each site. */
#include "query/otlp/choice.h"

#include "query/calls/outliers.h"
#include "query/names.h"
#include "query/stats.h"

enum {
    /* Any interrupt makes an outlier of a short zone. This also bounds a thread's rate of spans. */
    SLOW_MIN_NS = 1000000
};

static bool is_wanted(const GPtrArray *patterns, const char *zone)
{
    for (guint i = 0; i < patterns->len; i++)
        if (pz_name_matches(patterns->pdata[i], zone))
            return true;
    return patterns->len == 0;
}

/* One long stall raises why's threshold above lesser outliers, which should still go out. */
static int64_t slow_threshold(const pz_stats_row *row)
{
    if (!row || row->totals.count == 0)
        return INT64_MAX;
    int64_t threshold = MIN(pz_outlier_fence(&row->totals), pz_outlier_threshold(&row->totals));
    return MAX(threshold, SLOW_MIN_NS);
}

pz_status pz_otlp_choose(pz_trace *trace, const pz_otlp_options *options, pz_otlp_choice *choice,
                         pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    bool wants_slow = options->over == PZ_OTLP_SLOW_CALLS;
    pz_selection all = pz_select_all(PZ_KIND_ZONE);
    g_auto(pz_stats) stats = {0};
    if (wants_slow)
        PZ_TRY(pz_stats_query(trace, &all, false, &stats, err));
    g_autoptr(GHashTable) rows = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < stats.count; i++)
        g_hash_table_insert(rows, (char *)stats.rows[i].site->name, &stats.rows[i]);
    g_autoptr(GPtrArray) patterns =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    for (char *const *zone = options->zones; *zone; zone++)
        g_ptr_array_add(patterns, g_pattern_spec_new(*zone));

    uint32_t site_count = pz_catalog_site_count(catalog);
    *choice = (pz_otlp_choice){trace, options, g_new(int64_t, site_count + 1),
                               wants_slow ? SLOW_MIN_NS : options->over};
    for (uint32_t id = 0; id <= site_count; id++) {
        const pz_site_info *site = pz_catalog_site(catalog, id);
        if (!site->id || site->kind != PZ_KIND_ZONE || !is_wanted(patterns, site->name))
            choice->thresholds[id] = INT64_MAX;
        else if (wants_slow)
            choice->thresholds[id] = slow_threshold(g_hash_table_lookup(rows, site->name));
        else /* over 0 means every call, also one that was too short for the clock */
            choice->thresholds[id] = options->over ? options->over : -1;
    }
    return PZ_OK;
}

void pz_otlp_choice_clear(pz_otlp_choice *choice)
{
    g_clear_pointer(&choice->thresholds, g_free);
}

bool pz_otlp_is_chosen(const pz_otlp_choice *choice, const pz_span *span)
{
    uint32_t site = pz_catalog_site(pz_trace_catalog(choice->trace), span->site)->id;
    return span->duration > choice->thresholds[site];
}

pz_scan *pz_otlp_scan(const pz_otlp_choice *choice, uint32_t thread, int64_t from, int64_t to,
                      const pz_progress *progress)
{
    pz_scan_filter filter =
        pz_scan_all((pz_selection){PZ_KIND_ZONE, &thread, 1, from, to, progress});
    filter.min_duration = choice->least;
    filter.complete_only = true;
    return pz_scan_open(choice->trace, &filter);
}

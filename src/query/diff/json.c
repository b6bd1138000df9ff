/* SPDX-License-Identifier: MIT */
/* The result of a comparison, as JSON. */
#include "query/diff/steps.h"

static void zone_json(pz_json *json, const pz_diff *diff, const pz_diff_zone *zone)
{
    pz_json_object(json, NULL);
    pz_json_text(json, "name", zone->name);
    pz_json_text(json, "verdict", pz_verdict_name(zone->verdict));
    pz_json_text(json, "stall",
                 zone->stalls[PZ_BEFORE]  ? "gone"
                 : zone->stalls[PZ_AFTER] ? "new"
                                          : NULL);
    pz_json_text(json, "summary", zone->summary);
    if (diff->unit == PZ_UNIT_INSTRUCTIONS)
        pz_json_null(json, "threshold_ns");
    pz_json_int(json,
                diff->unit == PZ_UNIT_INSTRUCTIONS ? "threshold_instructions" : "threshold_ns",
                zone->threshold);
    pz_json_array(json, "metrics");
    for (guint i = 0; i < zone->metrics->len; i++) {
        const pz_metric *metric = pz_diff_metric(zone, i);
        pz_json_object(json, NULL);
        pz_json_text(json, "name", metric->name);
        pz_json_text(json, "kind",
                     i == PZ_METRIC_COUNT       ? "count"
                     : i == PZ_METRIC_RATE_OVER ? "rate"
                     : i < PZ_METRIC_COUNTERS   ? "time"
                                                : "counter");
        pz_json_double(json, "before", metric->values[PZ_BEFORE]);
        pz_json_double(json, "after", metric->values[PZ_AFTER]);
        pz_json_double(json, "change", metric->change);
        pz_json_double(json, "low", metric->low);
        pz_json_double(json, "high", metric->high);
        pz_json_text(json, "verdict", pz_verdict_name(metric->verdict));
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    pz_json_end_object(json);
}

static void texts_json(pz_json *json, const char *key, const GPtrArray *texts)
{
    pz_json_array(json, key);
    for (guint i = 0; i < texts->len; i++)
        pz_json_text(json, NULL, texts->pdata[i]);
    pz_json_end_array(json);
}

void pz_diff_json(pz_json *json, const pz_diff *diff)
{
    pz_json_text(json, "headline", diff->headline);
    pz_json_uint(json, "before_runs", diff->run_counts[PZ_BEFORE]);
    pz_json_uint(json, "after_runs", diff->run_counts[PZ_AFTER]);
    pz_json_text(json, "unit", diff->unit == PZ_UNIT_INSTRUCTIONS ? "instructions" : "ns");
    pz_json_double(json, "confidence", PZ_DIFF_CONFIDENCE);
    pz_json_double(json, "min_effect", diff->options.min_effect);
    pz_json_uint(json, "regressions", diff->regressions);
    pz_json_uint(json, "improvements", diff->improvements);
    pz_json_array(json, "zones");
    for (guint i = 0; i < diff->zones->len; i++)
        zone_json(json, diff, diff->zones->pdata[i]);
    pz_json_end_array(json);

    pz_json_array(json, "origins");
    for (guint i = 0; i < diff->origins->len; i++) {
        const pz_origin *origin = &g_array_index(diff->origins, pz_origin, i);
        pz_json_object(json, NULL);
        texts_json(json, "path", origin->path);
        pz_json_double(json, "before_self", origin->self[PZ_BEFORE]);
        pz_json_double(json, "after_self", origin->self[PZ_AFTER]);
        pz_json_double(json, "change_self", origin->self[PZ_AFTER] - origin->self[PZ_BEFORE]);
        pz_json_double(json, "before_count", origin->count[PZ_BEFORE]);
        pz_json_double(json, "after_count", origin->count[PZ_AFTER]);
        pz_json_double(json, "share", origin->share);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    texts_json(json, "notes", diff->notes);
}

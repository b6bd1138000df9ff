/* SPDX-License-Identifier: MIT */
/* The answer of `why`, as JSON. */
#include "query/stats.h"
#include "query/why/why.h"
#include "store/span.h"

static void calls_json(pz_json *json, const char *key, const pz_trace *trace, const GArray *calls)
{
    g_autoptr(GString) text = g_string_new(NULL);
    pz_json_array(json, key);
    for (guint i = 0; i < calls->len; i++) {
        const pz_blamed_call *call = &g_array_index(calls, pz_blamed_call, i);
        const pz_site_info *site = pz_catalog_site(pz_trace_catalog(trace), call->span->site);
        pz_span_text(call->span, site, g_string_truncate(text, 0));
        pz_json_object(json, NULL);
        pz_json_id(json, "id", call->span->id);
        pz_json_text(json, "name", site->name);
        pz_json_id(json, "thread_id", pz_span_track(call->span->id));
        pz_json_id(json, "start", call->span->start);
        pz_json_amount(json, trace, "duration", true, call->span->duration);
        pz_json_bytes(json, "text", text->str, text->len);
        pz_json_text(json, "summary", call->summary);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
}

void pz_why_json(pz_json *json, const pz_trace *trace, const pz_why *why)
{
    pz_json_text(json, "zone", why->zone);
    pz_json_text(json, "headline", why->headline);
    pz_json_uint(json, "calls", why->calls);
    pz_json_uint(json, "slow_calls", why->slow_calls);
    pz_json_uint(json, "normal_calls", why->calls - why->slow_calls);
    pz_json_uint(json, "examined_calls", why->examined_calls);
    pz_json_amount(json, trace, "threshold", why->calls, why->threshold);
    pz_json_amount(json, trace, "slow_median", why->slow_calls, why->slow_median);
    pz_json_amount(json, trace, "normal_median", why->calls > why->slow_calls, why->normal_median);
    pz_json_array(json, "findings");
    for (guint i = 0; i < why->findings->len; i++) {
        const pz_finding *finding = &g_array_index(why->findings, pz_finding, i);
        pz_json_object(json, NULL);
        pz_json_text(json, "kind", finding->kind);
        pz_json_text(json, "name", finding->name);
        pz_json_text(json, "summary", finding->summary);
        pz_json_double(json, "strength", finding->strength);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    pz_json_array(json, "trends");
    for (guint i = 0; i < why->trends->len; i++) {
        pz_json_object(json, NULL);
        pz_json_text(json, "name", g_array_index(why->trends, pz_trend, i).name);
        pz_json_text(json, "summary", g_array_index(why->trends, pz_trend, i).summary);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    pz_json_uint(json, "culprit_calls", why->culprits->len);
    pz_json_uint(json, "victim_calls", why->victims->len);
    calls_json(json, "culprits", trace, why->culprits);
    calls_json(json, "victims", trace, why->victims);
    pz_json_array(json, "not_measured");
    for (guint i = 0; i < why->not_measured->len; i++)
        pz_json_text(json, NULL, why->not_measured->pdata[i]);
    pz_json_end_array(json);
}

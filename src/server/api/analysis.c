/* SPDX-License-Identifier: MIT */
/* The routes for `why`, `diff` and `sql`. */
#include "query/diff/diff.h"
#include "query/sql/sql.h"
#include "query/why/why.h"
#include "server/api/api.h"

enum {
    DIFF_RUNS_MAX = 64,
    DIFF_PT_FUNCTIONS = 10,
    SQL_MEMORY_BYTES = 64 << 20
};

/* A threshold may come from a drag on a histogram, so it need not be whole. */
static pz_status read_amount(const pz_request *request, const char *name, long double *value,
                             pz_error *err)
{
    PZ_TRY(pz_request_real(request, name, value, err));
    if (pz_request_text(request, name, NULL) && !(*value >= 0 && *value <= 0x1p62))
        return pz_fail(err, PZ_ERR_ARGUMENT, "%s must be from 0 to 2^62", name);
    return PZ_OK;
}

pz_status pz_api_why(pz_request *request, pz_error *err)
{
    const char *zone = pz_request_text(request, "name", NULL);
    long double over = PZ_WHY_OWN_OUTLIERS;
    pz_selection selection;
    int64_t id = 0;
    PZ_TRY(pz_request_int(request, "call", 1, INT64_MAX, &id, err));
    if (id) {
        g_autofree pz_span *call = pz_trace_find_span(request->trace, id);
        return call ? pz_why_query_call(call, request->progress, request->answer, err)
                    : pz_fail(err, PZ_ERR_NOT_FOUND, "there is no such call");
    }
    PZ_TRY(read_amount(request, "over", &over, err));
    PZ_TRY(pz_request_selection(request, PZ_KIND_ZONE, &selection, err));
    PZ_TRY(pz_why_query(&selection, zone, (int64_t)over, request->answer, err));
    return pz_api_follow_why(request, err);
}

static pz_status add_side(pz_request *request, pz_diff *diff, pz_side side, pz_error *err)
{
    const char *name = side == PZ_BEFORE ? "before" : "after";
    g_auto(GStrv) sessions = pz_request_texts(request, name);
    if (!*sessions || g_strv_length(sessions) > DIFF_RUNS_MAX)
        return pz_fail(err, PZ_ERR_ARGUMENT, "give %s=SESSION from 1 to %d times", name,
                       DIFF_RUNS_MAX);
    pz_selection selection = pz_select_all(PZ_KIND_ZONE);
    selection.progress = request->progress;
    for (char **id = sessions; *id; id++) {
        pz_trace *trace;
        PZ_TRY(pz_request_open_session(request, *id, &trace, err));
        PZ_TRY(pz_diff_add_trace(diff, side, trace, &selection, err));
    }
    return PZ_OK;
}

pz_status pz_request_diff_options(const pz_request *request, pz_diff_options *out, pz_error *err)
{
    pz_diff_options options = PZ_DIFF_DEFAULTS;
    long double over = options.over, min_effect = options.min_effect * 100,
                noise = options.noise * 100;
    PZ_TRY(read_amount(request, "over", &over, err));
    PZ_TRY(read_amount(request, "min_effect", &min_effect, err));
    PZ_TRY(read_amount(request, "noise", &noise, err));
    *out = (pz_diff_options){(double)min_effect / 100, (double)noise / 100, (int64_t)over};
    return PZ_OK;
}

pz_status pz_api_diff(pz_request *request, pz_error *err)
{
    pz_diff_options options;
    PZ_TRY(pz_request_diff_options(request, &options, err));
    g_auto(GStrv) zones = pz_request_texts(request, "name");
    options.zones = zones;
    options.by = pz_request_text(request, "by", NULL);

    g_autoptr(pz_diff) diff = pz_diff_new(&options);
    for (pz_side side = 0; side < PZ_SIDES; side++)
        PZ_TRY(add_side(request, diff, side, err));
    PZ_TRY(pz_diff_finish(diff, err));
    request->answer->trace = diff->traces->pdata[0]; /* for its unit */
    return pz_diff_put(diff, DIFF_PT_FUNCTIONS, request->answer, err);
}

pz_status pz_api_sql(pz_request *request, pz_error *err)
{
    g_autoptr(pz_sql) sql = NULL;
    PZ_TRY(pz_request_limit_time(request, err));
    PZ_TRY(pz_sql_open(request->trace, pz_request_text(request, "q", request->body),
                       SQL_MEMORY_BYTES, request->progress, &sql, err));
    pz_sql_run(sql, false, request->answer);
    return pz_sql_status(sql, err);
}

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
    PZ_TRY(read_amount(request, "over", &over, err));
    PZ_TRY(pz_request_selection(request, PZ_KIND_ZONE, &selection, err));
    return pz_why_query(&selection, zone, (int64_t)over, request->answer, err);
}

/* The request's table of parameters keeps only the last of each name. */
static GPtrArray *repeated_parameter(const pz_request *request, const char *wanted)
{
    GPtrArray *values = g_ptr_array_new_with_free_func(g_free);
    GUriParamsIter parameters;
    g_uri_params_iter_init(&parameters, request->query, -1, "&", G_URI_PARAMS_WWW_FORM);
    for (char *name, *value; g_uri_params_iter_next(&parameters, &name, &value, NULL);
         g_free(name)) {
        if (strcmp(name, wanted) == 0)
            g_ptr_array_add(values, value);
        else
            g_free(value);
    }
    return values;
}

static pz_status add_side(pz_request *request, pz_diff *diff, pz_side side, pz_error *err)
{
    const char *name = side == PZ_BEFORE ? "before" : "after";
    g_autoptr(GPtrArray) sessions = repeated_parameter(request, name);
    if (sessions->len == 0 || sessions->len > DIFF_RUNS_MAX)
        return pz_fail(err, PZ_ERR_ARGUMENT, "give %s=SESSION from 1 to %d times", name,
                       DIFF_RUNS_MAX);
    pz_selection selection = pz_select_all(PZ_KIND_ZONE);
    selection.progress = request->progress;
    for (guint i = 0; i < sessions->len; i++) {
        pz_trace *trace;
        PZ_TRY(pz_request_open_session(request, sessions->pdata[i], &trace, err));
        PZ_TRY(pz_diff_add_trace(diff, side, trace, &selection, err));
    }
    return PZ_OK;
}

pz_status pz_api_diff(pz_request *request, pz_error *err)
{
    pz_diff_options options = PZ_DIFF_DEFAULTS;
    long double over = options.over, min_effect = options.min_effect * 100,
                noise = options.noise * 100;
    PZ_TRY(read_amount(request, "over", &over, err));
    PZ_TRY(read_amount(request, "min_effect", &min_effect, err));
    PZ_TRY(read_amount(request, "noise", &noise, err));
    g_autoptr(GPtrArray) zones = repeated_parameter(request, "name");
    g_ptr_array_add(zones, NULL);
    options = (pz_diff_options){(double)min_effect / 100, (double)noise / 100, (int64_t)over,
                                (char **)zones->pdata, pz_request_text(request, "by", NULL)};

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

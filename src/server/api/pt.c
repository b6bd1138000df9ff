/* SPDX-License-Identifier: MIT */
/* Routes for traces from Intel PT: paths, annotated disassembly, and two builds compared. */
#include "query/pt/pt.h"
#include "query/stats.h"
#include "server/api/api.h"
#include "store/read/scan.h"
#include "store/span.h"

enum {
    DEFAULT_PATH_LIMIT = 100,
    DIFF_FUNCTIONS = 100
};

pz_status pz_api_pt_paths(pz_request *request, pz_error *err)
{
    const char *function = pz_request_text(request, "name", NULL);
    g_autoptr(pz_pt_profile) profile = NULL;
    g_autoptr(pz_pt_paths) paths = NULL;
    int64_t limit = DEFAULT_PATH_LIMIT;

    if (!function)
        return pz_fail(err, PZ_ERR_ARGUMENT, "say which function, with name");
    PZ_TRY(pz_request_int(request, "limit", 1, INT32_MAX, &limit, err));
    PZ_TRY(pz_pt_profile_read(request->trace, &profile, err));
    PZ_TRY(pz_pt_paths_find(profile, function, &paths, err));
    pz_selection selection;
    PZ_TRY(pz_request_selection(request, PZ_KIND_ZONE, &selection, err));
    if (pz_selection_is_narrowed(&selection))
        PZ_TRY(pz_pt_paths_narrow(paths, request->trace, &selection, err));
    pz_pt_paths_put(request->answer, paths, (size_t)limit);
    return PZ_OK;
}

pz_status pz_api_pt_disassembly(pz_request *request, pz_error *err)
{
    g_autoptr(pz_pt_profile) profile = NULL;
    g_autoptr(pz_pt_paths) paths = NULL;
    int64_t id = 0;

    PZ_TRY(pz_request_int(request, "call", 1, INT64_MAX, &id, err));
    if (!id)
        return pz_fail(err, PZ_ERR_ARGUMENT, "say which call, with call");
    g_autofree pz_span *call = pz_trace_find_span(request->trace, id);
    if (!call)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "there is no such call");

    const pz_site_info *site = pz_catalog_site(request->catalog, call->site);
    PZ_TRY(pz_pt_profile_read(request->trace, &profile, err));
    PZ_TRY(pz_pt_paths_find(profile, site->name, &paths, err));
    const pz_pt_path_view *view = pz_pt_paths_view(paths, pz_span_number(call, site, "path"));
    if (!view)
        return pz_fail(err, PZ_ERR_NOT_FOUND,
                       "this call has no path: it is incomplete, or its function has too many");
    pz_pt_disassembly_put(request->answer, paths, view);
    return PZ_OK;
}

const pz_row_type pz_pt_diff_answer = PZ_ROW_TYPE("PtDiffAnswer", PZ_PT_DIFF_COLUMN);

pz_status pz_api_pt_diff(pz_request *request, pz_error *err)
{
    pz_trace *before, *after;
    PZ_TRY(pz_request_open_session(request, pz_request_text(request, "before", ""), &before, err));
    PZ_TRY(pz_request_open_session(request, pz_request_text(request, "after", ""), &after, err));
    return pz_pt_diff_put(request->answer, before, after, DIFF_FUNCTIONS, err);
}

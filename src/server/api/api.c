/* SPDX-License-Identifier: MIT */
/* Reading a request's parameters, and the members that several routes write. */
#include "server/api/api.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "query/calls/call.h"
#include "query/names.h"
#include "query/result/render.h"

enum {
    DEFAULT_TIME_LIMIT_MS = 3000,
    TIME_LIMIT_MAX_MS = 60000
};

const char *pz_request_text(const pz_request *request, const char *name, const char *fallback)
{
    const char *text = g_hash_table_lookup(request->parameters, name);
    return text && text[0] ? text : fallback;
}

/* The request's table of parameters keeps only the last of each name. */
char **pz_request_texts(const pz_request *request, const char *wanted)
{
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    GUriParamsIter parameters;
    g_uri_params_iter_init(&parameters, request->query, -1, "&", G_URI_PARAMS_WWW_FORM);
    for (char *name, *value; g_uri_params_iter_next(&parameters, &name, &value, NULL);) {
        if (strcmp(name, wanted) == 0)
            g_strv_builder_add(values, value);
        g_free(name);
        g_free(value);
    }
    return g_strv_builder_end(values);
}

pz_status pz_request_int(const pz_request *request, const char *name, int64_t least, int64_t most,
                         int64_t *value, pz_error *err)
{
    const char *text = pz_request_text(request, name, NULL);
    if (text && !g_ascii_string_to_signed(text, 10, least, most, value, NULL))
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "%s: '%.60s' is not a whole number from %" PRId64 " to %" PRId64, name, text,
                       least, most);
    return PZ_OK;
}

pz_status pz_request_real(const pz_request *request, const char *name, long double *value,
                          pz_error *err)
{
    const char *text = pz_request_text(request, name, NULL);
    if (!text)
        return PZ_OK;
    char *end;
    double number = g_ascii_strtod(text, &end);
    if (*end || isnan(number))
        return pz_fail(err, PZ_ERR_ARGUMENT, "%s: '%.60s' is not a number", name, text);
    /* A fraction has to equal the double that it was printed from; a whole number may be wider. */
    *value = text[strspn(text, "-0123456789")] ? number : strtold(text, NULL);
    return PZ_OK;
}

pz_status pz_request_choice(const pz_request *request, const char *name, const char *words,
                            int *index, pz_error *err)
{
    const char *text = pz_request_text(request, name, NULL);
    if (!text)
        return PZ_OK;
    g_auto(GStrv) choices = g_strsplit(words, "|", -1);
    for (int i = 0; choices[i]; i++) {
        if (strcmp(choices[i], text) == 0) {
            *index = i;
            return PZ_OK;
        }
    }
    return pz_fail(err, PZ_ERR_ARGUMENT, "%s: '%.60s' is not one of %s", name, text, words);
}

static GArray *own_ids(pz_request *request, GArray *ids)
{
    g_ptr_array_add(request->id_lists, ids);
    return ids;
}

/* It has room from the start, because a selection reads a NULL list as "all". */
static GArray *new_ids(pz_request *request)
{
    return own_ids(request, g_array_sized_new(false, false, sizeof(uint32_t), 1));
}

static int compare_ids(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* Ids from 1 to `most`, as uint32_t, in order and without repeats. The request owns the array. */
static pz_status read_ids(pz_request *request, const char *name, uint32_t most, GArray **value,
                          pz_error *err)
{
    const char *text = pz_request_text(request, name, NULL);
    if (!text)
        return PZ_OK;

    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    GArray *ids = new_ids(request);
    for (char **word = words; *word; word++) {
        guint64 id;
        if (!g_ascii_string_to_unsigned(*word, 10, 1, UINT32_MAX, &id, NULL))
            return pz_fail(err, PZ_ERR_ARGUMENT, "%s: '%.60s' is not an id", name, *word);
        if (id > most)
            return pz_fail(err, PZ_ERR_NOT_FOUND, "%s: there is no id %s", name, *word);
        g_array_append_vals(ids, &(uint32_t){(uint32_t)id}, 1);
    }
    g_array_sort(ids, compare_ids);

    uint32_t *sorted = (uint32_t *)ids->data;
    guint kept = 1;
    for (guint i = 1; i < ids->len; i++) {
        if (sorted[i] != sorted[kept - 1])
            sorted[kept++] = sorted[i];
    }
    *value = g_array_set_size(ids, kept);
    return PZ_OK;
}

static pz_status read_kind(const pz_request *request, pz_kind *kind, pz_error *err)
{
    g_autoptr(GString) words = g_string_new(NULL);
    pz_kind listed[PZ_KINDS_MAX];
    int count = 0, index = -1;
    for (const pz_kind_info *next = NULL; (next = pz_catalog_next_kind(request->catalog, next));) {
        g_string_append_printf(words, "%s%s", count ? "|" : "", next->name);
        listed[count++] = next->id;
    }
    PZ_TRY(pz_request_choice(request, "kind", words->str, &index, err));
    *kind = index < 0 ? *kind : listed[index];
    return PZ_OK;
}

pz_status pz_request_selection(pz_request *request, pz_kind kind, pz_selection *selection,
                               pz_error *err)
{
    uint32_t track_count = pz_catalog_track_count(request->catalog);
    GArray *threads = NULL, *tracks = NULL;

    *selection = pz_select_all(kind);
    selection->progress = request->progress;
    PZ_TRY(pz_request_int(request, "from", INT64_MIN, INT64_MAX, &selection->from, err));
    PZ_TRY(pz_request_int(request, "to", INT64_MIN, INT64_MAX, &selection->to, err));
    if (selection->to < selection->from)
        return pz_fail(err, PZ_ERR_ARGUMENT, "to is before from");
    PZ_TRY(read_ids(request, "threads", track_count, &threads, err));
    PZ_TRY(read_ids(request, "tracks", track_count, &tracks, err));
    if (tracks)
        selection->kind = pz_catalog_track(request->catalog, *(uint32_t *)tracks->data)->kind;
    PZ_TRY(read_kind(request, &selection->kind, err));

    if (threads && !tracks) {
        g_autoptr(GArray) found = pz_tracks_of_threads(request->catalog, threads, selection->kind);
        tracks = g_array_append_vals(new_ids(request), found->data, found->len);
    }
    if (tracks) {
        selection->tracks = (const uint32_t *)tracks->data;
        selection->track_count = tracks->len;
    }
    return PZ_OK;
}

pz_status pz_request_filter(pz_request *request, pz_scan_filter *filter, pz_error *err)
{
    const char *name = pz_request_text(request, "name", NULL);
    pz_selection selection;
    GArray *sites = NULL;

    PZ_TRY(pz_request_selection(request, PZ_KIND_ZONE, &selection, err));
    PZ_TRY(read_ids(request, "sites", pz_catalog_site_count(request->catalog), &sites, err));
    if (name && !sites) {
        sites = new_ids(request);
        PZ_TRY(pz_sites_named(request->catalog, selection.kind, name, sites, err));
    }
    *filter = pz_scan_all(selection);
    if (sites) {
        filter->sites = (const uint32_t *)sites->data;
        filter->site_count = sites->len;
    }
    return PZ_OK;
}

pz_status pz_request_limit_time(pz_request *request, pz_error *err)
{
    int64_t limit_ms = DEFAULT_TIME_LIMIT_MS;
    PZ_TRY(pz_request_int(request, "time_limit", 1, TIME_LIMIT_MAX_MS, &limit_ms, err));
    request->deadline_us = g_get_monotonic_time() + limit_ms * 1000;
    return PZ_OK;
}

pz_status pz_request_open_session(pz_request *request, const char *id, pz_trace **trace,
                                  pz_error *err)
{
    g_autofree char *path = pz_sessions_path(request->sessions, id);
    if (!path)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "there is no session '%.200s'", id);
    PZ_TRY(pz_trace_pool_borrow(request->pool, path, trace, err));
    g_ptr_array_add(request->borrowed, *trace);
    return pz_trace_hold(*trace, err);
}

pz_status pz_api_put_partial(const pz_request *request, pz_status status)
{
    pz_shortfall *shortfall = pz_trace_shortfall(request->trace);
    shortfall->ran_out_of_time = status == PZ_ERR_CANCELLED;
    PZ_PUT(request->answer, shortfall->ran_out_of_time || shortfall->dropped_before);
    return status == PZ_ERR_CANCELLED ? PZ_OK : status;
}

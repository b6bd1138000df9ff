/* SPDX-License-Identifier: MIT */
/* Finds the route for a request, runs it, and turns its status into HTTP's. */
#include "server/api/router.h"

#include <stdlib.h>
#include <string.h>

#include "query/lacks.h"
#include "query/result/render.h"
#include "server/api/api.h"

enum {
    QUERY_MAX_US = 60 * G_USEC_PER_SEC,
    PATH_PARTS_MAX = 8,
    BUSY_RETRIES = 20
};

enum {
    AS_JSON,
    AS_DESCRIBED,
    AS_CSV
};

typedef struct route {
    const char *method, *path;
    pz_status (*run)(pz_request *request, pz_error *err);
    const pz_row_type *answer;
} route;

static const route routes[] = {
#define PZ_ROUTE(method, path, function, answer) {method, path, function, &(answer)},
#define PZ_UNTYPED_ROUTE(method, path, function) {method, path, function},
#include "server/api/routes.def"
};

static int code_of_status(pz_status status)
{
    switch (status) {
    case PZ_OK:
    case PZ_PARTIAL:
        return 200;
    case PZ_ERR_ARGUMENT:
    case PZ_ERR_LIMIT:
    case PZ_ERR_UNSUPPORTED:
        return 400;
    case PZ_ERR_PERMISSION:
        return 403;
    case PZ_ERR_NOT_FOUND:
        return 404;
    case PZ_ERR_STATE:
        return 409;
    case PZ_ERR_FORMAT:
    case PZ_ERR_VERSION:
        return 422;
    case PZ_ERR_BUSY:
        return 503;
    case PZ_ERR_TIMEOUT:
    case PZ_ERR_CANCELLED:
        return 504;
    default:
        return 500;
    }
}

void pz_router_write_error(GString *answer, int code, const char *message)
{
    static const struct {
        int code;
        const char *name;
    } names[] = {{400, "bad_request"}, {401, "unauthorized"}, {403, "forbidden"},
                 {404, "not_found"},   {405, "bad_method"},   {409, "conflict"},
                 {422, "unreadable"},  {503, "busy"},         {504, "timeout"}};
    const char *name = "internal";
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (names[i].code == code)
            name = names[i].name;
    }

    g_autoptr(pz_json) json = pz_json_to_string(g_string_truncate(answer, 0));
    pz_json_document(json);
    pz_json_object(json, "error");
    pz_json_text(json, "code", name);
    pz_json_text(json, "message", message);
    pz_json_end_object(json);
    pz_json_end_object(json);
}

static bool path_fits(const char *pattern, char *const *parts)
{
    for (; *parts; parts++) {
        size_t length = strcspn(pattern, "/");
        bool fits = pattern[0] == '*'
                        ? (*parts)[0] != '\0'
                        : strlen(*parts) == length && !strncmp(pattern, *parts, length);
        if (!fits)
            return false;
        if (!pattern[length])
            return !parts[1];
        pattern += length + 1;
    }
    return false;
}

/* NULL if an escape is malformed or stands for NUL. */
static char **split_path(const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", PATH_PARTS_MAX);
    for (char **part = parts; *part; part++) {
        char *plain = g_uri_unescape_string(*part, NULL);
        if (!plain)
            return NULL;
        g_free(*part);
        *part = plain;
    }
    return g_steal_pointer(&parts);
}

typedef struct watch {
    const pz_exchange *exchange;
    const pz_request *request;
} watch;

static bool is_wanted(void *context, G_GNUC_UNUSED uint64_t done, G_GNUC_UNUSED uint64_t total)
{
    const watch *watched = context;
    return !atomic_load(&watched->exchange->abandoned) &&
           g_get_monotonic_time() < watched->request->deadline_us;
}

static pz_status write_first_table(const pz_result *answer, pz_exchange *exchange, pz_error *err)
{
    for (size_t i = 0; answer && i < answer->column_count; i++) {
        const pz_cell *cell = pz_result_row(answer, 0) + i;
        if (cell->type != PZ_CELL_TABLE)
            continue;
        char *text;
        size_t length;
        FILE *file = open_memstream(&text, &length);
        if (!file)
            return pz_fail(err, PZ_ERR_MEMORY, "out of memory");
        pz_result_csv(file, cell->nested);
        fclose(file);
        g_string_append_len(g_string_truncate(exchange->answer, 0), text, (gssize)length);
        free(text);
        exchange->is_csv = true;
        return PZ_OK;
    }
    return pz_fail(err, PZ_ERR_ARGUMENT, "this route has no table to give as CSV");
}

static pz_status run_route(const route *found, char *const *parts, pz_request *request,
                           pz_exchange *exchange, pz_error *err)
{
    if (g_str_has_prefix(found->path, "sessions/*/")) {
        request->session = parts[1];
        PZ_TRY(pz_request_open_session(request, parts[1], &request->trace, err));
        request->catalog = pz_trace_catalog(request->trace);
    }
    if (g_str_has_suffix(found->path, "*"))
        request->item = parts[g_strv_length((char **)parts) - 1];

    int format = AS_JSON;
    PZ_TRY(pz_request_choice(request, "format", "json|described|csv", &format, err));
    if (found->answer)
        request->answer = pz_result_new(found->answer, request->trace);
    pz_json_document(request->json);
    pz_status status = found->run(request, err);
    if (status < PZ_OK)
        return status;

    if (format == AS_CSV)
        return write_first_table(request->answer, exchange, err);
    if (request->answer && format == AS_DESCRIBED)
        pz_result_described_json(request->json, "result", request->answer);
    else if (request->answer)
        pz_result_members_json(request->json, request->answer);
    if (request->borrowed->len || (request->answer && request->answer->lacks))
        pz_lacks_json(request->json, request->answer, (pz_trace **)request->borrowed->pdata,
                      request->borrowed->len);
    pz_json_end_object(request->json);
    return status;
}

/* Gives the HTTP status. */
static int dispatch(pz_sessions *sessions, pz_trace_pool *pool, pz_exchange *exchange,
                    pz_error *err)
{
    g_auto(GStrv) parts = split_path(exchange->path);
    g_autoptr(GHashTable) parameters =
        g_uri_parse_params(exchange->query, -1, "&", G_URI_PARAMS_WWW_FORM, NULL);
    if (!parts || !parameters)
        return code_of_status(
            pz_fail(err, PZ_ERR_ARGUMENT, "the URL is not NAME=VALUE pairs of escaped UTF-8"));

    const route *found = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (path_fits(routes[i].path, parts) &&
            (!found || (strcmp(routes[i].path, found->path) == 0 &&
                        strcmp(routes[i].method, exchange->method) == 0)))
            found = &routes[i];
    }
    if (!found)
        return code_of_status(
            pz_fail(err, PZ_ERR_NOT_FOUND, "there is no route '%.200s'", exchange->path));
    if (strcmp(found->method, exchange->method) != 0) {
        pz_error_set(err, PZ_ERR_ARGUMENT, "this route takes %s", found->method);
        return 405;
    }

    g_autoptr(pz_json) json = pz_json_to_string(g_string_truncate(exchange->answer, 0));
    g_autoptr(GPtrArray) borrowed = g_ptr_array_new();
    g_autoptr(GPtrArray) id_lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    pz_request request = {.json = json,
                          .body = exchange->body,
                          .attempt = exchange->attempt,
                          .arrived_us = exchange->arrived_us,
                          .sessions = sessions,
                          .pool = pool,
                          .query = exchange->query,
                          .parameters = parameters,
                          .borrowed = borrowed,
                          .id_lists = id_lists,
                          .deadline_us = g_get_monotonic_time() + QUERY_MAX_US};
    request.progress = &(pz_progress){is_wanted, &(watch){exchange, &request}};

    pz_status status = run_route(found, parts, &request, exchange, err);
    g_clear_pointer(&request.answer, pz_result_free);
    for (guint i = 0; i < borrowed->len; i++) {
        pz_trace_release(borrowed->pdata[i]);
        pz_trace_pool_give_back(pool, borrowed->pdata[i]);
    }
    if (status == PZ_ERR_CANCELLED)
        pz_error_set(err, status, "the query ran out of time; narrow it, or raise time_limit");
    /* Retention took a file that was not held, and the next commit has its summaries. */
    bool again =
        status == PZ_ERR_BUSY ? exchange->attempt < BUSY_RETRIES : status == PZ_OK && request.again;
    return again ? 0 : code_of_status(status);
}

bool pz_router_is_status(const pz_exchange *exchange)
{
    const char *path = exchange->path;
    if (g_str_has_prefix(path, "sessions/"))
        return !strchr(path + strlen("sessions/"), '/') || g_str_has_suffix(path, "/pause") ||
               g_str_has_suffix(path, "/resume");
    return strcmp(path, "sessions") == 0 || strcmp(path, "server") == 0 ||
           strcmp(path, "fleet/state") == 0;
}

void pz_router_answer(pz_sessions *sessions, pz_trace_pool *pool, pz_exchange *exchange)
{
    pz_error err = {.message = ""};

    exchange->code = dispatch(sessions, pool, exchange, &err);
    exchange->attempt++;
    if (exchange->code >= 400)
        pz_router_write_error(exchange->answer, exchange->code, err.message);
}

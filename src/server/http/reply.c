/* SPDX-License-Identifier: MIT */
/* Access checks, the token's cookie, the viewer's files and the headers that protect them. */
#include "server/http/reply.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <string.h>

#include "assets.h"
#include "server/api/router.h"
#include "server/log.h"

static const char *const standing_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
     "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

static const char *header(struct evhttp_request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request), name);
}

static int socket_of(struct evhttp_request *request)
{
    return bufferevent_getfd(
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)));
}

static void add_header(struct evhttp_request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

static void reply(struct evhttp_request *request, int code, const char *type, const void *bytes,
                  size_t size)
{
    for (size_t i = 0; i < G_N_ELEMENTS(standing_headers); i++)
        add_header(request, standing_headers[i][0], standing_headers[i][1]);
    add_header(request, "Content-Type", type);
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), bytes, size);
    evhttp_send_reply(request, code, NULL, NULL);
}

void pz_http_reply_answer(struct evhttp_request *request, int code, const char *type,
                          const GString *answer)
{
    reply(request, code, type, answer->str, answer->len);
}

bool pz_http_reply_health(struct evhttp_request *request, pz_sessions *sessions)
{
    if (g_strcmp0(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)), "/healthz") != 0)
        return false;
    g_autofree char *problem = pz_sessions_intake_problem(sessions);
    const char *text = problem ? "not collecting; the server's log says why\n" : "ok\n";
    reply(request, problem ? 503 : 200, "text/plain", text, strlen(text));
    return true;
}

static void reply_error(struct evhttp_request *request, int code, const char *message)
{
    g_autoptr(GString) answer = g_string_new(NULL);
    pz_router_write_error(answer, code, message);
    if (code == 401)
        add_header(request, "WWW-Authenticate", "Bearer");
    pz_http_reply_answer(request, code, "application/json", answer);
}

/* Browsers share cookies between the ports of a host, so the name tells servers apart. */
static char *cookie_name(const pz_listener *listener)
{
    return g_strconcat("perfzone-", strrchr(listener->endpoint.text, ':') + 1, NULL);
}

static char *offered_token(struct evhttp_request *request, const pz_listener *listener)
{
    static const char scheme[] = "Bearer ";
    const char *authorization = header(request, "Authorization");
    if (authorization && g_ascii_strncasecmp(authorization, scheme, strlen(scheme)) == 0)
        return g_strdup(authorization + strlen(scheme));

    const char *line = header(request, "Cookie");
    g_auto(GStrv) cookies = g_strsplit(line ? line : "", ";", -1);
    g_autofree char *name = cookie_name(listener);
    for (char **cookie = cookies; *cookie; cookie++) {
        if (g_str_has_prefix(g_strstrip(*cookie), name) && (*cookie)[strlen(name)] == '=')
            return g_uri_unescape_string(*cookie + strlen(name) + 1, NULL);
    }
    return NULL;
}

static char *token_in_query(struct evhttp_request *request)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    /* A + stays a +, as base64 tokens are pasted with no escaping. */
    g_autoptr(GHashTable) parameters =
        g_uri_parse_params(query ? query : "", -1, "&", G_URI_PARAMS_NONE, NULL);
    return parameters ? g_strdup(g_hash_table_lookup(parameters, "token")) : NULL;
}

/* The redirect takes the token out of the address bar, from where links are copied. */
static void sign_in(struct evhttp_request *request, const pz_listener *listener, bool is_tls,
                    const char *token)
{
    g_autofree char *name = cookie_name(listener);
    g_autofree char *value = g_uri_escape_string(token, NULL, false);
    g_autofree char *cookie = g_strdup_printf("%s=%s; HttpOnly; SameSite=Strict%s", name, value,
                                              is_tls ? "; Secure" : "");

    add_header(request, "Set-Cookie", cookie);
    add_header(request, "Location", "./");
    reply(request, 303, "text/plain", "", 0);
}

/* The files are the same for everyone and hold no data, so they need no token. */
static void reply_file(struct evhttp_request *request, const char *path)
{
    if (strcmp(path, "/") == 0)
        path = "/index.html";
    const pz_viewer_asset *asset = pz_viewer_assets;
    while (asset->path && strcmp(asset->path, path) != 0)
        asset++;

    if (!asset->path)
        reply_error(request, 404, "there is no such page; the API is under " PZ_API_PREFIX);
    else if (evhttp_request_get_command(request) == EVHTTP_REQ_POST)
        reply_error(request, 405, "this page takes GET");
    else
        reply(request, 200, asset->type, asset->bytes, (size_t)(asset->end - asset->bytes));
}

static const char *refuse(struct evhttp_request *request, const char *peer, int code,
                          const char *reason)
{
    pz_log_refusal("%s: refused: %s", peer, reason);
    reply_error(request, code, reason);
    return NULL;
}

const char *pz_http_screen(struct evhttp_request *request, const pz_access *access,
                           const pz_listener *listener, const char *peer)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const char *host = header(request, "Host");
    bool for_api =
        path && (g_str_has_prefix(path, PZ_API_PREFIX) || !strcmp(path, PZ_METRICS_PATH));
    pz_error err;

    /* A link to the page may be followed from anywhere. */
    if (pz_access_check_user(access, socket_of(request), &err) != PZ_OK ||
        pz_access_check_host(access, listener->host, host, &err) != PZ_OK ||
        pz_access_check_origin(host, header(request, "Origin"),
                               for_api ? header(request, "Sec-Fetch-Site") : NULL, &err) != PZ_OK)
        return refuse(request, peer, 403, err.message);

    g_autofree char *token = for_api ? offered_token(request, listener) : token_in_query(request);
    if (pz_access_is_sending_token(access, token))
        return refuse(request, peer, 401,
                      "that token only lets programs send; to read, use the server's read token, "
                      "from its --read-token-file or PERFZONE_READ_TOKEN");
    if ((for_api || token) && !pz_access_admits(access, token))
        return refuse(request, peer, 401,
                      token
                          ? "the token is wrong"
                          : "this server needs its read token: open /?token=TOKEN in a browser, or "
                            "send 'Authorization: Bearer TOKEN'");
    if (for_api)
        return path;

    if (token && access->token)
        sign_in(request, listener, access->certificate != NULL, token);
    else
        reply_file(request, path ? path : "/");
    return NULL;
}

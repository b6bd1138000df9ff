/* SPDX-License-Identifier: MIT */
/* One libcurl handle for each thread. */
#include "base/http_client.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>

enum {
    CONNECT_SECONDS = 5,
    ANSWER_MAX_BYTES = 1 << 30
};

static size_t take_bytes(char *bytes, G_GNUC_UNUSED size_t one, size_t count, void *context)
{
    GString *answer = context;
    if (answer->len + count > ANSWER_MAX_BYTES)
        return 0;
    g_string_append_len(answer, bytes, (gssize)count);
    return count;
}

static int is_cancelled(void *progress, G_GNUC_UNUSED curl_off_t to_get,
                        G_GNUC_UNUSED curl_off_t got, G_GNUC_UNUSED curl_off_t to_send,
                        G_GNUC_UNUSED curl_off_t sent)
{
    return !pz_progress_step(progress, 0, 0);
}

static void start_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static CURL *own_handle(void)
{
    static GPrivate handles = G_PRIVATE_INIT((GDestroyNotify)curl_easy_cleanup);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    if (!g_private_get(&handles))
        g_private_set(&handles, curl_easy_init());
    return g_private_get(&handles);
}

static struct curl_slist *list_headers(const pz_http_request *request)
{
    /* Without this, libcurl waits for the server's leave before it sends a large body. */
    struct curl_slist *list = curl_slist_append(NULL, "Expect:");
    g_autofree char *bearer = g_strconcat("Authorization: Bearer ", request->token, NULL);
    if (request->token)
        list = curl_slist_append(list, bearer);
    for (const char *const *header = request->headers; header && *header; header++)
        list = curl_slist_append(list, *header);
    return list;
}

pz_status pz_http_send(const pz_http_request *request, int *code, GString *answer, pz_error *err)
{
    CURL *curl = own_handle();
    if (!curl)
        return pz_fail(err, PZ_ERR_MEMORY, "cannot start libcurl");
    struct curl_slist *headers = list_headers(request);
    const char *authorities = g_getenv("SSL_CERT_FILE");
    char cause[CURL_ERROR_SIZE] = "";

    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_NOPROXY,
                     g_getenv("no_proxy") || g_getenv("NO_PROXY") ? NULL
                                                                  : "localhost,127.0.0.1,::1");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)request->timeout_seconds);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, answer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, request->progress);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (authorities && *authorities)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_bytes);
    }

    CURLcode result = pz_is_url(request->url) ? curl_easy_perform(curl) : CURLE_URL_MALFORMAT;
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_reset(curl);
    curl_slist_free_all(headers);
    *code = (int)status;
    if (result == CURLE_OK)
        return PZ_OK;
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return pz_fail_cancelled(err);
    g_autofree char *server = pz_url_base(request->url);
    return pz_fail(err, PZ_ERR_IO, "%s: %s", server ? server : "the URL",
                   *cause ? cause : curl_easy_strerror(result));
}

char *pz_url_base(const char *url)
{
    g_autoptr(GUri) parts = pz_is_url(url) ? g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL) : NULL;
    if (!parts || !g_uri_get_host(parts) || !*g_uri_get_host(parts))
        return NULL;
    char *base = g_uri_to_string_partial(parts, G_URI_HIDE_USERINFO | G_URI_HIDE_QUERY |
                                                    G_URI_HIDE_FRAGMENT);
    if (g_str_has_suffix(base, "/"))
        base[strlen(base) - 1] = '\0';
    return base;
}

char *pz_url_parameter(const char *url, const char *name)
{
    g_autoptr(GUri) parts = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *query = parts ? g_uri_get_query(parts) : NULL;
    g_autoptr(GHashTable) parameters =
        query ? g_uri_parse_params(query, -1, "&", G_URI_PARAMS_NONE, NULL) : NULL;
    return parameters ? g_strdup(g_hash_table_lookup(parameters, name)) : NULL;
}

void pz_url_add(GString *url, const char *name, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *value = g_strdup_vprintf(format, values);
    va_end(values);
    g_string_append_printf(url, "%c%s=", strchr(url->str, '?') ? '&' : '?', name);
    g_string_append_uri_escaped(url, value, NULL, false);
}

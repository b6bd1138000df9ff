/* SPDX-License-Identifier: MIT */
/* Sends statements, and moves on to the next node when one does not answer. */
#include "fleet/clickhouse/client.h"

#include <string.h>

#include "base/http_client.h"

enum {
    STATEMENT_SECONDS = 50
};

void pz_clickhouse_free(pz_clickhouse *clickhouse)
{
    g_ptr_array_unref(clickhouse->nodes);
    g_free(clickhouse->database);
    g_free(clickhouse->cluster);
    g_free(clickhouse->authorization);
    g_free(clickhouse);
}

static pz_status read_name(const char *url, const char *parameter, char **name, pz_error *err)
{
    *name = pz_url_parameter(url, parameter);
    *name = *name ? *name : g_strdup("perfzone");
    if (!g_regex_match_simple("^[A-Za-z_]\\w*\\z", *name, G_REGEX_RAW, 0) || !g_str_is_ascii(*name))
        return pz_fail(err, PZ_ERR_ARGUMENT, "the %s's name may have only letters, digits and _",
                       parameter);
    return PZ_OK;
}

static pz_status read_account(const char *url, pz_clickhouse *clickhouse, pz_error *err)
{
    g_autoptr(GUri) parts = g_uri_parse(url, G_URI_FLAGS_HAS_PASSWORD, NULL);
    const char *user = parts ? g_uri_get_user(parts) : NULL;
    const char *password = parts ? g_uri_get_password(parts) : NULL;
    password = password ? password : g_getenv("PERFZONE_CLICKHOUSE_PASSWORD");
    if (!user && !password)
        return PZ_OK;
    g_autofree char *pair = g_strjoin(":", user ? user : "default", password ? password : "", NULL);
    g_autofree char *encoded = g_base64_encode((guchar *)pair, strlen(pair));
    clickhouse->authorization = g_strconcat("Authorization: Basic ", encoded, NULL);
    return user && strchr(user, ':') ? pz_fail(err, PZ_ERR_ARGUMENT, "a user's name has no colon")
                                     : PZ_OK;
}

pz_status pz_clickhouse_new(char *const *urls, pz_clickhouse **out, pz_error *err)
{
    g_autoptr(pz_clickhouse) clickhouse = g_new0(pz_clickhouse, 1);
    clickhouse->nodes = g_ptr_array_new_with_free_func(g_free);
    for (char *const *url = urls; *url; url++) {
        char *base = pz_url_base(*url);
        if (!base)
            return pz_fail(err, PZ_ERR_ARGUMENT, "give a URL such as http://HOST:8123");
        g_ptr_array_add(clickhouse->nodes, base);
    }
    PZ_TRY(read_name(*urls, "database", &clickhouse->database, err));
    PZ_TRY(read_name(*urls, "cluster", &clickhouse->cluster, err));
    PZ_TRY(read_account(*urls, clickhouse, err));
    clickhouse->usual_node = g_random_int_range(0, (int)clickhouse->nodes->len);
    *out = g_steal_pointer(&clickhouse);
    return PZ_OK;
}

pz_status pz_clickhouse_run_on(const pz_clickhouse *clickhouse, guint node,
                               const pz_statement *statement, GString *answer, pz_error *err)
{
    const char *base = clickhouse->nodes->pdata[node];
    g_autoptr(GString) url = g_string_append_c(g_string_new(base), '/');
    /* Otherwise a failure could follow a status of 200, and an insert could wait in a queue. */
    pz_url_add(url, "wait_end_of_query", "1");
    pz_url_add(url, "insert_distributed_sync", "1");
    pz_url_add(url, "skip_unavailable_shards", "%d", statement->skips_shards);
    if (!statement->needs_no_database)
        pz_url_add(url, "database", "%s", clickhouse->database);
    const char *headers[] = {"Content-Encoding: deflate", clickhouse->authorization, NULL};
    pz_http_request request = {NULL,
                               NULL,
                               statement->rows ? headers : headers + 1,
                               statement->sql,
                               strlen(statement->sql),
                               STATEMENT_SECONDS,
                               statement->progress};
    if (statement->rows) {
        pz_url_add(url, "query", "%s", statement->sql);
        request.body = statement->rows->data;
        request.body_bytes = statement->rows->len;
    }
    request.url = url->str;

    g_autoptr(GString) unwanted = g_string_new(NULL);
    answer = g_string_truncate(answer ? answer : unwanted, 0);
    int code;
    PZ_TRY(pz_http_send(&request, &code, answer, err));
    if (code != 200)
        return pz_fail(err, PZ_ERR_STATE, "%s answered %d: %.*s", base, code,
                       (int)MIN(strcspn(answer->str, "\n"), 400), answer->str);
    return PZ_OK;
}

pz_status pz_clickhouse_run(pz_clickhouse *clickhouse, const pz_statement *statement,
                            GString *answer, pz_error *err)
{
    guint count = clickhouse->nodes->len, first = (guint)g_atomic_int_get(&clickhouse->usual_node);
    pz_status status = PZ_ERR_IO;
    for (guint i = 0; i < count && status == PZ_ERR_IO; i++) {
        status = pz_clickhouse_run_on(clickhouse, (first + i) % count, statement, answer, err);
        if (status == PZ_OK)
            g_atomic_int_set(&clickhouse->usual_node, (int)((first + i) % count));
    }
    return status;
}

void pz_sql_add_text(GString *sql, const char *text)
{
    if (!*text) {
        g_string_append(sql, "''");
        return;
    }
    g_string_append(sql, "unhex('");
    for (; *text; text++)
        g_string_append_printf(sql, "%02x", (guchar)*text);
    g_string_append(sql, "')");
}

void pz_put_fixed(GByteArray *out, uint64_t value, size_t bytes)
{
    uint64_t little = GUINT64_TO_LE(value);
    g_byte_array_append(out, (guint8 *)&little, (guint)bytes);
}

uint64_t pz_get_fixed(pz_input *in, size_t bytes)
{
    uint64_t little = 0;
    pz_input own = pz_get_bytes(in, bytes);
    if (!in->failed)
        memcpy(&little, own.at, bytes);
    return GUINT64_FROM_LE(little);
}

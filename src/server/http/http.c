/* SPDX-License-Identifier: MIT */
/*
 * HTTP connections. One thread runs them all and never reads a trace; queries go to the workers.
 *
 *   IDLE --request--> QUEUED or RUNNING --answer--> IDLE
 *                       ^      |
 *                       +-- WAITING   (the route asked to be run again)
 *
 * libevent neither reads from a connection nor closes it while its request is unanswered.
 */
#include "server/http/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/thread.h>
#include <openssl/err.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "server/api/router.h"
#include "server/http/reply.h"
#include "server/http/workers.h"
#include "server/log.h"
#include "server/telemetry/metrics.h"

enum {
    QUERY_WORKERS = 6,
    QUERY_NICENESS = 2,
    STATUS_WORKERS = 3,
    CLIENTS_MAX = 512,
    HEADERS_MAX_BYTES = 64 << 10,
    BODY_MAX_BYTES = 256 << 10
};

/* For a client to take its answer and send the whole of its next request. */
static const struct timeval client_patience = {30, 0};
static const struct timeval retry_interval = {0, 20000};
static const struct timeval sweep_interval = {10, 0};

struct pz_http {
    pz_listener listener;
    const pz_access *access;
    pz_sessions *sessions;
    const pz_metrics *metrics; /* or NULL */
    pz_trace_pool *pool;
    /* Queries yield to ingest, and slow ones cannot hold up those who follow a session. */
    pz_workers *query_workers, *status_workers;
    struct event_base *base;
    struct evhttp *server;
    struct event *interrupt, *terminate, *sweep;
    GHashTable *clients; /* by evhttp_connection */
};

typedef struct client {
    pz_http *http;
    pz_endpoint peer;
    struct evhttp_connection *connection;
    bool has_sent_bytes; /* since its last whole request */
    struct event *stall, *leave, *look_again, *retry, *answered;
    struct evhttp_request *request; /* NULL while idle */
    pz_exchange exchange;
    pz_exposition scrape; /* has the answer's text if the request is for the metrics */
} client;

static void run_scrape(client *asker)
{
    asker->exchange.code = asker->http->metrics ? 200 : 404;
    if (asker->http->metrics)
        pz_metrics_write(asker->http->metrics, &asker->scrape);
    else
        g_string_append(asker->scrape.text, "only `perfzone serve` has metrics\n");
}

static const char *content_type(const client *asker)
{
    if (asker->scrape.text)
        return pz_exposition_content_type(&asker->scrape);
    return asker->exchange.is_csv ? "text/csv" : "application/json";
}

static void run_query(void *job)
{
    client *asker = job;
    if (atomic_load(&asker->exchange.abandoned))
        asker->exchange.code = 504;
    else if (asker->scrape.text)
        run_scrape(asker);
    else
        pz_router_answer(asker->http->sessions, asker->http->pool, &asker->exchange);
    event_active(asker->answered, 0, 0);
}

static void enqueue(client *asker)
{
    const pz_http *http = asker->http;
    pz_workers_add(asker->scrape.text || pz_router_is_status(&asker->exchange)
                       ? http->status_workers
                       : http->query_workers,
                   asker);
}

static void clear_exchange(pz_exchange *exchange)
{
    g_clear_pointer(&exchange->path, g_free);
    g_clear_pointer(&exchange->query, g_free);
    g_clear_pointer(&exchange->body, g_free);
    if (exchange->answer)
        g_string_free(g_steal_pointer(&exchange->answer), true);
}

static void on_answered(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *context)
{
    client *asker = context;
    if (asker->exchange.code == 0) {
        evtimer_add(asker->retry, &retry_interval);
        return;
    }
    g_autoptr(GString) answer = g_steal_pointer(&asker->exchange.answer);
    clear_exchange(&asker->exchange);
    event_del(asker->leave);
    event_del(asker->look_again);
    evtimer_add(asker->stall, &client_patience);
    pz_http_reply_answer(g_steal_pointer(&asker->request), asker->exchange.code,
                         content_type(asker), answer);
}

static void on_retry(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *context)
{
    enqueue(context);
}

/* Under TLS a goodbye comes before the end of the connection, so bytes prove nothing. */
static void on_readable_during_query(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what,
                                     void *context)
{
    client *asker = context;
    if (poll(&(struct pollfd){event_get_fd(asker->leave), POLLRDHUP}, 1, 0) > 0)
        atomic_store(&asker->exchange.abandoned, true);
    else
        evtimer_add(asker->look_again, &retry_interval);
}

static void on_request(struct evhttp_request *request, void *context)
{
    pz_http *http = context;
    client *asker = g_hash_table_lookup(http->clients, evhttp_request_get_connection(request));

    asker->has_sent_bytes = false;
    evtimer_add(asker->stall, &client_patience);
    if (pz_http_reply_health(request, http->sessions))
        return;
    const char *path = pz_http_screen(request, http->access, &http->listener, asker->peer.text);
    if (!path)
        return;

    bool is_scrape = strcmp(path, PZ_METRICS_PATH) == 0;
    const char *accept = evhttp_find_header(evhttp_request_get_input_headers(request), "Accept");
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    evbuffer_add(body, "", 1);
    asker->request = request;
    asker->exchange = (pz_exchange){
        .method = evhttp_request_get_command(request) == EVHTTP_REQ_POST ? "POST" : "GET",
        .path = g_strdup(is_scrape ? "" : path + strlen(PZ_API_PREFIX)),
        .query = g_strdup(query ? query : ""),
        .body = g_strdup((const char *)evbuffer_pullup(body, -1)),
        .arrived_us = g_get_monotonic_time(),
        .answer = g_string_new(NULL)};
    asker->scrape = (pz_exposition){is_scrape ? asker->exchange.answer : NULL,
                                    accept && strstr(accept, PZ_OPENMETRICS_TYPE)};
    event_del(asker->stall);
    event_add(asker->leave, NULL);
    enqueue(asker);
}

static void on_stall(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *context)
{
    evhttp_connection_free(((client *)context)->connection);
}

static void on_input(G_GNUC_UNUSED struct evbuffer *input, const struct evbuffer_cb_info *change,
                     void *context)
{
    ((client *)context)->has_sent_bytes |= change->n_added > 0;
}

/* libevent keeps codes of its own among OpenSSL's. */
static unsigned long tls_error_of(struct bufferevent *socket)
{
    unsigned long code = bufferevent_get_openssl_error(socket);
    while (code && ERR_GET_LIB(code) != ERR_LIB_SSL)
        code = bufferevent_get_openssl_error(socket);
    return code;
}

static void on_close(struct evhttp_connection *connection, void *context)
{
    client *leaver = context;
    unsigned long tls_error = tls_error_of(evhttp_connection_get_bufferevent(connection));

    if (tls_error)
        pz_log_refusal("%s: closed: TLS failed: %s", leaver->peer.text,
                       pz_tls_error_text(tls_error));
    else if (leaver->has_sent_bytes)
        pz_log_refusal("%s: closed: it sent no valid HTTP request", leaver->peer.text);
    evbuffer_remove_cb(bufferevent_get_input(evhttp_connection_get_bufferevent(connection)),
                       on_input, leaver);
    g_hash_table_remove(leaver->http->clients, connection);
    event_free(leaver->stall);
    event_free(leaver->leave);
    event_free(leaver->look_again);
    event_free(leaver->retry);
    event_free(leaver->answered);
    clear_exchange(&leaver->exchange);
    g_free(leaver);
}

typedef struct arrival {
    pz_http *http;
    struct bufferevent *socket;
} arrival;

static void admit(pz_http *http, struct evhttp_connection *connection, struct bufferevent *socket)
{
    int fd = bufferevent_getfd(socket);
    if (g_hash_table_size(http->clients) >= CLIENTS_MAX) {
        pz_log_refusal("%s: closed: there are already %d HTTP connections",
                       pz_endpoint_of_peer(fd).text, CLIENTS_MAX);
        evhttp_connection_free(connection);
        return;
    }
    client *joiner = g_new0(client, 1);
    joiner->http = http;
    joiner->peer = pz_endpoint_of_peer(fd);
    joiner->connection = connection;
    joiner->stall = evtimer_new(http->base, on_stall, joiner);
    joiner->leave = event_new(http->base, fd, EV_READ, on_readable_during_query, joiner);
    joiner->look_again = evtimer_new(http->base, on_readable_during_query, joiner);
    joiner->retry = evtimer_new(http->base, on_retry, joiner);
    joiner->answered = event_new(http->base, -1, 0, on_answered, joiner);
    evtimer_add(joiner->stall, &client_patience);
    evbuffer_add_cb(bufferevent_get_input(socket), on_input, joiner);
    evhttp_connection_set_closecb(connection, on_close, joiner);
    g_hash_table_insert(http->clients, connection, joiner);
}

/*
 * libevent 2.1 does not announce connections, so it could not limit them. But it asks for each
 * one's bufferevent, and has made the connection that object's context by the time this runs,
 * which is before any reading.
 */
static void on_arrival(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *context)
{
    g_autofree arrival *arrived = context;
    void *connection;

    bufferevent_getcb(arrived->socket, NULL, NULL, NULL, &connection);
    if (connection)
        admit(arrived->http, connection, arrived->socket);
    bufferevent_decref(arrived->socket);
}

static struct bufferevent *make_socket(struct event_base *base, void *context)
{
    pz_certificate *certificate = ((pz_http *)context)->access->certificate;
    arrival arrived = {context, certificate ? bufferevent_openssl_socket_new(
                                                  base, -1, pz_certificate_accept(certificate),
                                                  BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
                                            : bufferevent_socket_new(base, -1, 0)};
    /* libevent would serve in the clear instead. */
    if (!arrived.socket)
        g_error("out of memory");
    bufferevent_incref(arrived.socket);
    event_base_once(base, -1, EV_TIMEOUT, on_arrival, g_memdup2(&arrived, sizeof arrived), NULL);
    return arrived.socket;
}

static void on_signal(G_GNUC_UNUSED evutil_socket_t number, G_GNUC_UNUSED short what, void *base)
{
    event_base_loopexit(base, NULL);
}

static void on_sweep(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *pool)
{
    pz_trace_pool_sweep(pool);
}

pz_status pz_http_new(pz_listener *listener, const pz_access *access, pz_sessions *sessions,
                      pz_http **out, pz_error *err)
{
    signal(SIGPIPE, SIG_IGN);
    evthread_use_pthreads();
    struct event_base *base = event_base_new();
    if (!base)
        return pz_fail_errno(err, "cannot make an event loop");

    g_autoptr(pz_http) http = g_new0(pz_http, 1);
    http->access = access;
    http->sessions = sessions;
    http->pool = pz_trace_pool_new();
    http->clients = g_hash_table_new(NULL, NULL);
    http->base = base;
    http->interrupt = evsignal_new(base, SIGINT, on_signal, base);
    http->terminate = evsignal_new(base, SIGTERM, on_signal, base);
    http->sweep = event_new(base, -1, EV_PERSIST, on_sweep, http->pool);
    evsignal_add(http->interrupt, NULL);
    evsignal_add(http->terminate, NULL);
    evtimer_add(http->sweep, &sweep_interval);

    http->server = evhttp_new(base);
    evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST);
    evhttp_set_max_headers_size(http->server, HEADERS_MAX_BYTES);
    evhttp_set_max_body_size(http->server, BODY_MAX_BYTES);
    evhttp_set_bevcb(http->server, make_socket, http);
    evhttp_set_gencb(http->server, on_request, http);
    evhttp_bind_listener(http->server, pz_listener_attach(listener, base));
    http->listener = *listener;

    PZ_TRY(pz_workers_start(QUERY_WORKERS, QUERY_NICENESS, run_query, &http->query_workers, err));
    PZ_TRY(pz_workers_start(STATUS_WORKERS, 0, run_query, &http->status_workers, err));
    *out = g_steal_pointer(&http);
    return PZ_OK;
}

void pz_http_offer_metrics(pz_http *http, const pz_metrics *metrics)
{
    http->metrics = metrics;
}

struct event_base *pz_http_loop(pz_http *http)
{
    return http->base;
}

void pz_http_run(pz_http *http)
{
    event_base_dispatch(http->base);
}

static void abandon(G_GNUC_UNUSED void *connection, void *value, G_GNUC_UNUSED void *context)
{
    client *asker = value;
    asker->has_sent_bytes = false;
    atomic_store(&asker->exchange.abandoned, true);
}

void pz_http_free(pz_http *http)
{
    g_hash_table_foreach(http->clients, abandon, NULL);
    pz_workers_stop(http->query_workers);
    pz_workers_stop(http->status_workers);
    evhttp_free(http->server);
    event_free(http->interrupt);
    event_free(http->terminate);
    event_free(http->sweep);
    event_base_free(http->base);
    g_hash_table_unref(http->clients);
    pz_trace_pool_free(http->pool);
    g_free(http);
}

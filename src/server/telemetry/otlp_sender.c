/* SPDX-License-Identifier: MIT */
/*
 * The traces are the queue. A thread's calls are stored in the order in which they end, so a time
 * for each thread says how far sending has come. It moves on only when the receiver has answered.
 */
#include "server/telemetry/otlp_sender.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/http_client.h"
#include "base/protobuf.h"
#include "query/otlp/spans.h"
#include "server/log.h"
#include "server/telemetry/followed.h"

enum {
    BATCH_SPANS = 512,
    BATCH_BYTES = 1 << 20,
    REQUEST_SECONDS = 10,
    ROUND_US = G_USEC_PER_SEC,
    LAST_RETRY_US = 16 * G_USEC_PER_SEC,
    FAREWELL_US = 3 * G_USEC_PER_SEC,
    REST_FACTOR = 10, /* a round is followed by this many times its CPU time in rest */
    RESPONSE_PARTIAL_SUCCESS = 1,
    PARTIAL_SUCCESS_REJECTED = 1
};

struct pz_otlp_sender {
    pz_otlp_sender_setting setting;
    char *url, *shown_url;
    GPtrArray *headers;
    pz_follower *follower;
    pthread_t thread;
    pz_progress progress;
    _Atomic int64_t deadline_us; /* of the last round; 0 while running */
    pthread_mutex_t lock;
    pthread_cond_t woken;
    _Atomic uint64_t sent, rejected, failures;
    bool is_failing;
};

static bool may_go_on(void *context, G_GNUC_UNUSED uint64_t done, G_GNUC_UNUSED uint64_t total)
{
    int64_t deadline_us = atomic_load(&((pz_otlp_sender *)context)->deadline_us);
    return !deadline_us || g_get_monotonic_time() < deadline_us;
}

static uint64_t count_rejected(const GString *answer)
{
    bool is_broken = false;
    pz_proto response = {(uint8_t *)answer->str, (uint8_t *)answer->str + answer->len, &is_broken};
    pz_proto partial = pz_proto_find(response, RESPONSE_PARTIAL_SUCCESS).bytes;
    uint64_t rejected = pz_proto_find(partial, PARTIAL_SUCCESS_REJECTED).value;
    return is_broken ? 0 : rejected;
}

/* Only an answer that blames the spans drops them. A wrong path or key may be mended. */
static pz_status post(pz_otlp_sender *self, const GByteArray *body, uint64_t spans)
{
    g_autoptr(GString) answer = g_string_new(NULL);
    pz_error why;
    int code = 0;
    pz_status status =
        pz_http_send(&(pz_http_request){self->url, NULL, (const char *const *)self->headers->pdata,
                                        body->data, body->len, REQUEST_SECONDS, &self->progress},
                     &code, answer, &why);
    bool is_refused = code == 400 || code == 413 || code == 415 || code == 422;
    if (status == PZ_OK && code / 100 != 2 && !is_refused)
        status = pz_fail(&why, PZ_ERR_IO, "%s answered with status %d", self->shown_url, code);
    if (status != PZ_OK && status != PZ_ERR_CANCELLED && !self->is_failing)
        pz_log("cannot send spans, and will keep trying: %s", why.message);
    else if (status == PZ_OK && self->is_failing)
        pz_log("sending spans goes on");
    self->is_failing = status != PZ_OK;
    if (status != PZ_OK) {
        self->failures++;
        return PZ_ERR_CANCELLED; /* which ends the round */
    }

    uint64_t rejected = is_refused ? spans : MIN(count_rejected(answer), spans);
    if (rejected)
        pz_log_refusal("%s rejected %" G_GUINT64_FORMAT " spans, with status %d", self->shown_url,
                       rejected, code);
    self->rejected += rejected;
    self->sent += spans - rejected;
    return PZ_OK;
}

typedef struct batch {
    pz_otlp_sender *sender;
    pz_otlp_choice choice;
    pz_otlp_request request;
    GArray *sent, *added; /* by thread: the calls that ended before this time */
} batch;

static bool is_full(const batch *b)
{
    size_t bytes = 0;
    for (int i = 0; i < b->request.out.depth; i++)
        bytes += b->request.out.open[i]->len;
    return b->request.spans >= BATCH_SPANS || bytes >= BATCH_BYTES;
}

static pz_status send_batch(batch *b)
{
    g_autoptr(GByteArray) body = pz_otlp_request_finish(&b->request);
    pz_status status = b->request.spans ? post(b->sender, body, b->request.spans) : PZ_OK;
    if (status == PZ_OK)
        memcpy(b->sent->data, b->added->data, b->sent->len * sizeof(int64_t));
    pz_otlp_request_begin(&b->request, &b->choice);
    return status;
}

static pz_status add_thread(batch *b, uint32_t thread, pz_error *err)
{
    int64_t *added = &g_array_index(b->added, int64_t, thread);
    g_autoptr(pz_scan) scan =
        pz_otlp_scan(&b->choice, thread, *added, INT64_MAX, &b->sender->progress);

    for (const pz_span *call; (call = pz_scan_next(scan));) {
        /* Calls that end together stay in one batch, as one time stands for all of them. */
        if (pz_span_end(call) >= *added && is_full(b))
            PZ_TRY(send_batch(b));
        if (pz_otlp_is_chosen(&b->choice, call))
            pz_otlp_request_add(&b->request, call);
        *added = MAX(*added, pz_span_end(call) + 1);
    }
    return pz_scan_status(scan, err);
}

static pz_status send_trace(void *context, pz_followed *followed, pz_trace *trace, pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    if (!followed->state)
        followed->state = g_array_new(false, false, sizeof(int64_t));
    batch b = {context, .sent = followed->state};
    while (b.sent->len <= pz_catalog_track_count(catalog))
        g_array_append_val(b.sent, followed->from);
    PZ_TRY(pz_otlp_choose(trace, &b.sender->setting.options, &b.choice, err));
    b.added = g_array_copy(b.sent);

    pz_status status = PZ_OK;
    pz_otlp_request_begin(&b.request, &b.choice);
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog) && status == PZ_OK; id++)
        if (pz_catalog_track(catalog, id)->kind == PZ_KIND_ZONE)
            status = add_thread(&b, id, err);
    if (status == PZ_OK)
        status = send_batch(&b);
    g_byte_array_unref(pz_otlp_request_finish(&b.request));
    g_array_unref(b.added);
    pz_otlp_choice_clear(&b.choice);
    return status;
}

static int64_t own_cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
}

/* False if it is time to stop. */
static bool rest(pz_otlp_sender *self, int64_t us)
{
    int64_t until_us = g_get_monotonic_time() + us;
    struct timespec until = {until_us / G_USEC_PER_SEC, until_us % G_USEC_PER_SEC * 1000};
    pthread_mutex_lock(&self->lock);
    while (!self->deadline_us &&
           pthread_cond_clockwait(&self->woken, &self->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    pthread_mutex_unlock(&self->lock);
    return !self->deadline_us;
}

static void *keep_sending(void *context)
{
    pz_otlp_sender *self = context;
    pthread_setname_np(pthread_self(), "pz-otlp");
    for (int64_t rest_us = ROUND_US; rest(self, rest_us);) {
        int64_t began_us = own_cpu_us();
        pz_follower_visit(self->follower, &self->progress, send_trace, self);
        int64_t wanted_us =
            self->is_failing ? 2 * rest_us : REST_FACTOR * (own_cpu_us() - began_us);
        rest_us = CLAMP(wanted_us, ROUND_US, LAST_RETRY_US);
    }
    unsigned left = pz_follower_visit(self->follower, &self->progress, send_trace, self);
    if (left)
        pz_log("the last spans of %u sessions were not sent; `perfzone export` has them", left);
    return NULL;
}

/* The values may be secrets, so no message shows them. */
static pz_status read_headers(const char *text, GPtrArray *headers, pz_error *err)
{
    g_auto(GStrv) pairs = g_strsplit(text ? text : "", ",", -1);
    g_ptr_array_add(headers, g_strdup("Content-Type: application/x-protobuf"));
    for (char **pair = pairs; *pair; pair++) {
        if (!*g_strstrip(*pair))
            continue;
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
        g_autofree char *value = parts[1] ? g_uri_unescape_string(parts[1], NULL) : NULL;
        if (!value || !*g_strstrip(parts[0]) || strpbrk(parts[0], ": \r\n") ||
            strpbrk(value, "\r\n"))
            return pz_fail(
                err, PZ_ERR_ARGUMENT,
                "OTEL_EXPORTER_OTLP_HEADERS must be NAME=VALUE pairs, with commas between");
        g_ptr_array_add(headers, g_strconcat(parts[0], ": ", g_strstrip(value), NULL));
    }
    g_ptr_array_add(headers, NULL);
    return PZ_OK;
}

static void free_sender(pz_otlp_sender *self)
{
    g_clear_pointer(&self->follower, pz_follower_free);
    g_ptr_array_unref(self->headers);
    pthread_mutex_destroy(&self->lock);
    pthread_cond_destroy(&self->woken);
    g_free(self->shown_url);
    g_free(self->url);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_otlp_sender, free_sender)

pz_status pz_otlp_sender_start(const pz_otlp_sender_setting *setting, pz_otlp_sender **out,
                               pz_error *err)
{
    g_autoptr(pz_otlp_sender) self = g_new0(pz_otlp_sender, 1);
    self->setting = *setting;
    self->headers = g_ptr_array_new_with_free_func(g_free);
    self->progress = (pz_progress){may_go_on, self};
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->woken, NULL);

    g_autoptr(GUri) uri = g_uri_parse(setting->receiver, G_URI_FLAGS_ENCODED, NULL);
    if (!uri || !pz_is_url(setting->receiver) ||
        !(self->shown_url = pz_url_base(setting->receiver)))
        return pz_fail(err, PZ_ERR_ARGUMENT, "--otlp: give a URL such as http://HOST:4318");
    const char *path = g_uri_get_path(uri);
    self->url = g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(uri), g_uri_get_userinfo(uri),
                           g_uri_get_host(uri), g_uri_get_port(uri),
                           strlen(path) > 1 ? path : "/v1/traces", g_uri_get_query(uri), NULL);
    PZ_TRY(read_headers(setting->headers, self->headers, err));

    self->follower = pz_follower_new(setting->dir, (GDestroyNotify)g_array_unref);
    if ((errno = pthread_create(&self->thread, NULL, keep_sending, self)))
        return pz_fail_errno(err, "cannot start a thread");
    *out = g_steal_pointer(&self);
    return PZ_OK;
}

void pz_otlp_sender_stop(pz_otlp_sender *sender)
{
    pthread_mutex_lock(&sender->lock);
    sender->deadline_us = g_get_monotonic_time() + FAREWELL_US;
    pthread_cond_signal(&sender->woken);
    pthread_mutex_unlock(&sender->lock);
    pthread_join(sender->thread, NULL);
    free_sender(sender);
}

pz_otlp_counts pz_otlp_sender_count(pz_otlp_sender *sender)
{
    return (pz_otlp_counts){sender->sent, sender->rejected, sender->failures};
}

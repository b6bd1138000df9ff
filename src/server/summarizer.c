/* SPDX-License-Identifier: MIT */
/*
 * A trace is summarized when it has gone quiet, and when a minute has passed. In between, live ones
 * are summarized as often as a small share of a processor allows.
 */
#include "server/summarizer.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "base/files.h"
#include "fleet/clickhouse/cluster.h"
#include "fleet/sources/sources.h"
#include "fleet/summaries/summarize.h"
#include "server/log.h"

enum {
    NICENESS = 2,
    BUSY_BYTES = 16 << 10, /* shipped in one round */
    REST_FACTOR = 100      /* work that may wait is followed by this many times its cost in rest */
};

#define ROUND_NS (PZ_SECOND_NS / 2)
#define QUIET_NS PZ_SECOND_NS
#define LIVE_PERIOD_NS (5 * PZ_SECOND_NS)
#define MINUTE_GRACE_NS (2 * PZ_SECOND_NS) /* for a minute's last calls to arrive */
#define RETRY_NS (30 * PZ_SECOND_NS)
#define FAREWELL_NS (3 * PZ_SECOND_NS)
#define ID_FILE "collector-id"

/* What earlier rounds learned of a trace. */
typedef struct memo {
    int64_t stamp, summarized_at;
    int64_t cost_ns; /* of the last time */
    bool has_failed;
    bool is_pending; /* it failed though it can be read, so its calls are missing */
    uint64_t round;  /* in which it was last listed */
} memo;

struct pz_summarizer {
    pz_summarizer_setting setting;
    char *id;
    pz_source *folder, *cluster;
    pthread_t threads[2];
    int thread_count;
    _Atomic int64_t deadline_us; /* of the last work; 0 while running */
    pz_progress progress;

    pthread_mutex_t lock; /* for these three */
    pthread_cond_t woken;
    bool is_stopping;
    pz_summarizer_state state;

    _Atomic int64_t shipped_version;
    atomic_bool has_database;

    /* The summarizing thread's own, and then the shipping thread's. */
    pz_database *db;
    GHashTable *memos; /* by session */
    uint64_t round;
    int64_t next_trim_us;
    bool has_complained;
    pz_database *shipping_db;
    pz_shipper shipper;
};

static int64_t own_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * PZ_SECOND_NS + now.tv_nsec;
}

static bool may_go_on(void *context, G_GNUC_UNUSED uint64_t done, G_GNUC_UNUSED uint64_t total)
{
    int64_t deadline_us = atomic_load(&((pz_summarizer *)context)->deadline_us);
    return !deadline_us || g_get_monotonic_time() < deadline_us;
}

/* False if it is time to stop. */
static bool rest(pz_summarizer *self, int64_t ns)
{
    int64_t until_ns = g_get_monotonic_time() * 1000 + ns;
    struct timespec until = {until_ns / PZ_SECOND_NS, until_ns % PZ_SECOND_NS};
    pthread_mutex_lock(&self->lock);
    while (!self->is_stopping &&
           pthread_cond_clockwait(&self->woken, &self->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    bool goes_on = !self->is_stopping;
    pthread_mutex_unlock(&self->lock);
    return goes_on;
}

static memo *memo_of(pz_summarizer *self, const char *session)
{
    memo *known = g_hash_table_lookup(self->memos, session);
    if (!known)
        g_hash_table_insert(self->memos, g_strdup(session), known = g_new0(memo, 1));
    return known;
}

static pz_status open_database(pz_summarizer *self, pz_error *err)
{
    PZ_TRY(pz_database_open(self->setting.dir, true, &self->db, err));
    atomic_store(&self->has_database, true);
    pz_database_begin(self->db);
    sqlite3_stmt *row =
        pz_database_ask(self->db, "SELECT name, stamp, summarized_at FROM sessions", "");
    while (pz_database_next(self->db, row))
        *memo_of(self, pz_column_text(row, 0)) =
            (memo){sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2)};
    return pz_database_end(self->db, PZ_OK, err);
}

static bool is_due(const memo *known, const pz_listed_trace *trace, int64_t now, int64_t period)
{
    int64_t age = now - known->summarized_at;
    if (known->has_failed)
        return age >= (known->is_pending ? LIVE_PERIOD_NS : RETRY_NS) ||
               (known->stamp != trace->stamp && !known->is_pending);
    return known->stamp != trace->stamp &&
           (age < 0 || age >= period || now - trace->changed_at >= QUIET_NS ||
            (now - MINUTE_GRACE_NS) / PZ_MINUTE_NS !=
                (known->summarized_at - MINUTE_GRACE_NS) / PZ_MINUTE_NS);
}

static void summarize(pz_summarizer *self, const pz_listed_trace *trace, memo *known)
{
    int64_t began = own_cpu_ns(), now = pz_wall_now();
    pz_error err;
    pz_status status = pz_summarize(self->db, trace, &self->progress, &err);
    /* Retention overtook it. */
    if (status == PZ_ERR_BUSY || status == PZ_ERR_CANCELLED)
        return;
    /* The list of sessions already says which traces cannot be opened. */
    if (status == PZ_ERR_IO && !known->has_failed)
        pz_log_refusal("cannot summarize %s: %s", trace->session, err.message);
    *known = (memo){trace->stamp,        now,         own_cpu_ns() - began, status != PZ_OK,
                    status == PZ_ERR_IO, known->round};
}

static gboolean forget_if_gone(void *session, void *known, void *context)
{
    pz_summarizer *self = context;
    return ((memo *)known)->round != self->round &&
           pz_summaries_forget(self->db, session, NULL) == PZ_OK;
}

static pz_status trim(pz_summarizer *self, pz_error *err)
{
    if (!self->setting.max_bytes || g_get_monotonic_time() < self->next_trim_us)
        return PZ_OK;
    int64_t began = own_cpu_ns();
    pz_status status =
        pz_summaries_trim(self->db, self->setting.max_bytes,
                          self->cluster ? atomic_load(&self->shipped_version) : INT64_MAX, err);
    self->next_trim_us = g_get_monotonic_time() + REST_FACTOR * (own_cpu_ns() - began) / 1000;
    return status;
}

/* Sets `*listing_ns` to what it cost to find the changes. */
static pz_status summarize_round(pz_summarizer *self, bool is_last, int64_t *listing_ns,
                                 pz_error *err)
{
    if (!self->db)
        PZ_TRY(open_database(self, err));
    int64_t began = own_cpu_ns(), now = pz_wall_now(), complete_until = now, live_cost_ns = 0;
    g_autoptr(GArray) traces = NULL;
    PZ_TRY(pz_list_traces(self->setting.dir, &traces, err));
    self->round++;
    for (guint i = 0; i < traces->len; i++) {
        const pz_listed_trace *trace = &g_array_index(traces, pz_listed_trace, i);
        memo *known = memo_of(self, trace->session);
        known->round = self->round;
        live_cost_ns += known->stamp != trace->stamp ? known->cost_ns : 0;
    }
    *listing_ns = own_cpu_ns() - began;
    g_hash_table_foreach_remove(self->memos, forget_if_gone, self);

    int64_t period = is_last ? 0 : MAX(LIVE_PERIOD_NS, REST_FACTOR * live_cost_ns);
    for (guint i = 0; i < traces->len; i++) {
        const pz_listed_trace *trace = &g_array_index(traces, pz_listed_trace, i);
        memo *known = memo_of(self, trace->session);
        if (is_due(known, trace, now, period) && may_go_on(self, 0, 0))
            summarize(self, trace, known);
        if (known->is_pending)
            complete_until = 0;
        else if (known->stamp != trace->stamp && !known->has_failed)
            complete_until = MIN(complete_until, known->summarized_at);
    }
    pthread_mutex_lock(&self->lock);
    self->state.summarized_until = MAX(self->state.summarized_until, complete_until);
    self->state.summarizing_cpu_ns = own_cpu_ns();
    pthread_mutex_unlock(&self->lock);
    return trim(self, err);
}

static void begin_thread(const char *name)
{
    pthread_setname_np(pthread_self(), name);
    /* On Linux this is the calling thread's own. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
}

static void *keep_summarizing(void *context)
{
    pz_summarizer *self = context;
    begin_thread("pz-summarize");
    for (int64_t listing_ns = 0; rest(self, MAX(ROUND_NS, REST_FACTOR * listing_ns));) {
        pz_error err;
        bool has_failed = summarize_round(self, false, &listing_ns, &err) != PZ_OK;
        if (has_failed && !self->has_complained)
            pz_log("cannot keep summaries: %s", err.message);
        self->has_complained = has_failed;
    }
    return NULL;
}

static pz_status ship_round(pz_summarizer *self, int64_t complete_until, bool is_last,
                            pz_error *err)
{
    if (!self->shipping_db)
        PZ_TRY(pz_database_open(self->setting.dir, false, &self->shipping_db, err));
    return pz_ship(&self->shipper, self->shipping_db, complete_until, is_last, err);
}

static void *keep_shipping(void *context)
{
    pz_summarizer *self = context;
    begin_thread("pz-ship");
    for (int64_t pause_ns = ROUND_NS; rest(self, pause_ns);) {
        pz_summarizer_state before = pz_summarizer_describe(self);
        if (!atomic_load(&self->has_database))
            continue;
        pz_error err = {.message = ""};
        pz_status status = ship_round(self, before.summarized_until, false, &err);
        if (status == PZ_ERR_CANCELLED)
            break;
        if (status != PZ_OK && !*before.problem)
            pz_log("cannot ship to ClickHouse, and will keep trying: %s", err.message);
        else if (status == PZ_OK && *before.problem)
            pz_log("shipping to ClickHouse goes on");
        /* ClickHouse wants few inserts. */
        pause_ns =
            self->shipper.bytes - before.shipped_bytes > BUSY_BYTES ? LIVE_PERIOD_NS : 2 * ROUND_NS;
        atomic_store(&self->shipped_version, self->shipper.version);

        pthread_mutex_lock(&self->lock);
        self->state.shipped_until = self->shipper.complete_until;
        self->state.shipped_bytes = self->shipper.bytes;
        self->state.shipping_failures += status != PZ_OK;
        self->state.shipping_cpu_ns = own_cpu_ns();
        g_strlcpy(self->state.problem, status == PZ_OK ? "" : err.message,
                  sizeof self->state.problem);
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

/* It is kept apart from the summaries, which may be deleted and made again. */
static pz_status read_id(pz_summarizer *self, pz_error *err)
{
    g_autofree char *path = g_build_filename(self->setting.dir, ID_FILE, NULL);
    g_autoptr(GError) error = NULL;
    if (g_file_get_contents(path, &self->id, NULL, &error) && *g_strstrip(self->id))
        return PZ_OK;
    if (error && error->code != G_FILE_ERROR_NOENT)
        return pz_fail(err, PZ_ERR_IO, "%s", error->message);
    g_free(self->id);
    self->id = g_uuid_string_random();
    if (!g_file_set_contents_full(path, self->id, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL) ||
        !pz_sync_name(path))
        return pz_fail_errno(err, "cannot write %s", path);
    return PZ_OK;
}

static pz_status start_threads(pz_summarizer *self, pz_error *err)
{
    const pz_summarizer_setting *setting = &self->setting;
    if (setting->clickhouse) {
        PZ_TRY(read_id(self, err));
        pz_collector_name name = {self->id, setting->url};
        self->shipper = (pz_shipper){setting->clickhouse, name, &self->progress};
        self->cluster =
            pz_cluster_source_new(setting->clickhouse, name, self->folder, setting->token);
    }
    void *(*const bodies[])(void *) = {keep_summarizing, keep_shipping};
    for (; self->thread_count < (self->cluster ? 2 : 1); self->thread_count++)
        if ((errno = pthread_create(&self->threads[self->thread_count], NULL,
                                    bodies[self->thread_count], self)))
            return pz_fail_errno(err, "cannot start a thread");
    return PZ_OK;
}

pz_status pz_summarizer_start(const pz_summarizer_setting *setting, pz_summarizer **out,
                              pz_error *err)
{
    pz_summarizer *self = g_new0(pz_summarizer, 1);
    self->setting = *setting;
    self->folder = pz_folder_source_new(setting->dir, true);
    self->memos = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    self->progress = (pz_progress){may_go_on, self};
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->woken, NULL);
    pz_status status = start_threads(self, err);
    if (status == PZ_OK)
        *out = self;
    else
        pz_summarizer_stop(self);
    return status;
}

static void ship_what_is_left(pz_summarizer *self)
{
    int64_t now = pz_wall_now(), unused;
    pz_error err;
    atomic_store(&self->deadline_us, g_get_monotonic_time() + FAREWELL_NS / 1000);
    bool is_whole =
        summarize_round(self, true, &unused, &err) == PZ_OK && self->state.summarized_until >= now;
    if (ship_round(self, self->state.summarized_until, is_whole, &err) != PZ_OK || !is_whole)
        pz_log("what is not shipped yet will be when this server runs again");
}

void pz_summarizer_stop(pz_summarizer *self)
{
    atomic_store(&self->deadline_us, 1);
    pthread_mutex_lock(&self->lock);
    self->is_stopping = true;
    pthread_cond_broadcast(&self->woken);
    pthread_mutex_unlock(&self->lock);
    for (int i = 0; i < self->thread_count; i++)
        pthread_join(self->threads[i], NULL);
    if (self->thread_count == 2)
        ship_what_is_left(self);

    g_clear_pointer(&self->shipping_db, pz_database_close);
    g_clear_pointer(&self->db, pz_database_close);
    g_clear_pointer(&self->cluster, pz_source_free);
    pz_source_free(self->folder);
    g_hash_table_unref(self->memos);
    pthread_mutex_destroy(&self->lock);
    pthread_cond_destroy(&self->woken);
    g_free(self->id);
    g_free(self);
}

pz_source *pz_summarizer_source(const pz_summarizer *summarizer)
{
    return summarizer->cluster ? summarizer->cluster : summarizer->folder;
}

pz_summarizer_state pz_summarizer_describe(pz_summarizer *summarizer)
{
    pthread_mutex_lock(&summarizer->lock);
    pz_summarizer_state state = summarizer->state;
    pthread_mutex_unlock(&summarizer->lock);
    return state;
}

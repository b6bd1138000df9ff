/* SPDX-License-Identifier: MIT */
/*
 * A session has a thread for as long as it has a connection or a retention job, and only that
 * thread touches its trace. So one session's slow moment, such as reading a large debug file, holds
 * up no other.
 */
#include "server/collect/collector.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/files.h"
#include "server/log.h"

/* A trace's id is its first connection's time in UTC and its session's number. */
#define ID_TIME_FORMAT "%Y%m%d-%H%M%S"
#define ID_PATTERN "???????\?-?????\?-????????????????" /* escaped, or there would be trigraphs */

enum {
    /* Each may map a large debug file, and one file can name any number of sessions. */
    NAMING_AT_ONCE = 4
};

struct pz_collector {
    const char *dir;
    const pz_session_writer_setting *setting;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    GHashTable *session_threads; /* by session */
    GArray *finished;            /* of pthread_t, to be joined */
    char *halt_reason, *disk_failure;
    uint64_t growth, retention_result;
    unsigned naming; /* threads with `is_naming` */
};

typedef struct session_thread {
    uint64_t session;
    pz_collector *collector;
    int wake_fd;
    /* Under the collector's lock. */
    GPtrArray *joiners;
    const pz_retention_job *job;
    GArray *new_symbols; /* of pz_build_id */
    bool is_naming;      /* it has some of those, or is reading them */
    /* The thread's own. */
    pz_session_writer *session_writer;
    uint64_t disk_bytes;
} session_thread;

/* What a session's thread has to do in one turn. */
typedef struct turn {
    GPtrArray *joiners;
    const pz_retention_job *job;
    GArray *new_symbols;
    char *halt_reason;
    unsigned sessions;
} turn;

bool pz_collector_session_of(const char *id, uint64_t *session)
{
    guint64 number;
    if (!g_pattern_match_simple(ID_PATTERN, id) ||
        !g_ascii_string_to_unsigned(strrchr(id, '-') + 1, 16, 0, UINT64_MAX, &number, NULL))
        return false;
    *session = number;
    return true;
}

static char *find_trace(const char *folder, uint64_t session, bool may_be_new)
{
    g_autofree char *ending = g_strdup_printf("-%016" PRIx64 ".pz", session);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);

    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        if (g_str_has_suffix(name, ending) && g_pattern_match_simple(ID_PATTERN ".pz", name))
            return g_build_filename(folder, name, NULL);
    }
    char stamp[32];
    struct tm parts;
    strftime(stamp, sizeof stamp, ID_TIME_FORMAT, gmtime_r(&(time_t){time(NULL)}, &parts));
    return may_be_new ? g_strconcat(folder, "/", stamp, ending, NULL) : NULL;
}

static void note_failure(session_thread *self, const pz_error *err)
{
    pz_collector *collector = self->collector;

    pz_log_refusal("%s", err->message);
    pthread_mutex_lock(&collector->lock);
    if (err->status == PZ_ERR_DISK_FULL && !collector->disk_failure)
        collector->disk_failure = g_strdup(err->message);
    pthread_mutex_unlock(&collector->lock);
}

static pz_status open_trace(session_thread *self, bool for_program, pz_error *err)
{
    g_autofree char *path = find_trace(self->collector->dir, self->session, for_program);
    g_autofree char *kept = NULL;
    if (!path)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "the trace has gone");

    pz_status status =
        pz_session_writer_open(self->collector->setting, path, &self->session_writer, err);
    if (for_program && (status == PZ_ERR_FORMAT || status == PZ_ERR_VERSION) &&
        pz_set_aside(path, &kept, NULL) == PZ_OK) {
        pz_log("%s; it is kept as %s, and the session starts afresh", err->message, kept);
        status = pz_session_writer_open(self->collector->setting, path, &self->session_writer, err);
    }
    if (status == PZ_OK)
        self->disk_bytes = pz_session_writer_disk_bytes(self->session_writer);
    else
        note_failure(self, err);
    return status;
}

static void run_retention(session_thread *self, const pz_retention_job *job)
{
    pz_collector *collector = self->collector;
    uint64_t result = 0;

    if (self->session_writer) {
        /* Opening a lost trace removed its provisional ending, which will need space again. */
        uint64_t ending_bytes =
            job->known_bytes -
            MIN(job->known_bytes, pz_session_writer_disk_bytes(self->session_writer));
        pz_session_writer_retain(self->session_writer,
                                 job->max_bytes - MIN(job->max_bytes, ending_bytes), job->before);
        result = pz_session_writer_disk_bytes(self->session_writer) + ending_bytes;
    }

    pthread_mutex_lock(&collector->lock);
    collector->retention_result = result;
    self->job = NULL;
    pthread_cond_broadcast(&collector->changed);
    pthread_mutex_unlock(&collector->lock);
}

static void take_turn(session_thread *self, const turn *work)
{
    const char *refusal = work->halt_reason;
    bool has_joiners = work->joiners->len > 0 && !refusal;
    pz_error err;

    if (!self->session_writer && (has_joiners || work->job || work->new_symbols->len > 0) &&
        open_trace(self, has_joiners, &err) != PZ_OK)
        refusal = err.message;
    if (self->session_writer)
        pz_session_writer_share(self->session_writer, work->sessions);
    for (guint i = 0; i < work->joiners->len; i++) {
        pz_peer *peer = work->joiners->pdata[i];
        if (!refusal) {
            pz_session_writer_join(self->session_writer, peer);
            continue;
        }
        pz_peer_refuse(peer, PZ_REFUSE_FOR_NOW, refusal);
        pz_peer_free(peer);
    }
    if (work->job)
        run_retention(self, work->job);
    if (!self->session_writer)
        return;

    for (guint i = 0; i < work->new_symbols->len; i++)
        pz_session_writer_symbols_arrived(self->session_writer,
                                          &g_array_index(work->new_symbols, pz_build_id, i));
    if (!work->halt_reason && !pz_session_writer_is_done(self->session_writer))
        pz_session_writer_work(self->session_writer, self->wake_fd);
    if ((work->halt_reason || pz_session_writer_is_done(self->session_writer)) &&
        pz_session_writer_close(g_steal_pointer(&self->session_writer), work->halt_reason, &err) !=
            PZ_OK)
        note_failure(self, &err);
}

static void *keep(void *context)
{
    session_thread *self = context;
    pz_collector *collector = self->collector;

    pthread_setname_np(pthread_self(), "pz-session");
    pthread_mutex_lock(&collector->lock);
    while (self->session_writer || self->job || self->is_naming || self->joiners->len > 0) {
        g_autoptr(GPtrArray) joiners = self->joiners;
        g_autoptr(GArray) new_symbols = self->new_symbols;
        g_autofree char *halt_reason = g_strdup(collector->halt_reason);
        turn work = {joiners, self->job, new_symbols, halt_reason,
                     g_hash_table_size(collector->session_threads)};
        self->joiners = g_ptr_array_new();
        self->new_symbols = g_array_new(false, false, sizeof(pz_build_id));
        pthread_mutex_unlock(&collector->lock);

        if (work.job || joiners->len > 0 || new_symbols->len > 0)
            eventfd_read(self->wake_fd, &(eventfd_t){0});
        take_turn(self, &work);
        uint64_t disk_bytes =
            self->session_writer ? pz_session_writer_disk_bytes(self->session_writer) : 0;

        pthread_mutex_lock(&collector->lock);
        collector->growth += disk_bytes - MIN(disk_bytes, self->disk_bytes);
        self->disk_bytes = disk_bytes;
        if (self->is_naming && self->new_symbols->len == 0) {
            self->is_naming = false;
            collector->naming--;
        }
    }
    g_hash_table_remove(collector->session_threads, &self->session);
    g_array_append_vals(collector->finished, &(pthread_t){pthread_self()}, 1);
    close(self->wake_fd);
    g_ptr_array_unref(self->joiners);
    g_array_unref(self->new_symbols);
    g_free(self);
    pthread_cond_broadcast(&collector->changed);
    pthread_mutex_unlock(&collector->lock);
    return NULL;
}

/* Call with the lock held, as for wake_session(). Finished threads never take it again. */
static void join_finished(pz_collector *collector)
{
    for (guint i = 0; i < collector->finished->len; i++)
        pthread_join(g_array_index(collector->finished, pthread_t, i), NULL);
    g_array_set_size(collector->finished, 0);
}

/* The session's thread, woken or started; NULL if the system has no room for one. */
static session_thread *wake_session(pz_collector *collector, uint64_t session)
{
    session_thread *found = g_hash_table_lookup(collector->session_threads, &session);
    if (found) {
        eventfd_write(found->wake_fd, 1);
        return found;
    }

    join_finished(collector);
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return NULL;
    session_thread *fresh = g_new(session_thread, 1);
    *fresh = (session_thread){session, collector, wake_fd};
    if (pthread_create(&(pthread_t){0}, NULL, keep, fresh) != 0) {
        close(wake_fd);
        g_free(fresh);
        return NULL;
    }
    fresh->joiners = g_ptr_array_new();
    fresh->new_symbols = g_array_new(false, false, sizeof(pz_build_id));
    g_hash_table_insert(collector->session_threads, &fresh->session, fresh);
    return fresh;
}

pz_collector *pz_collector_new(const char *dir, const pz_session_writer_setting *setting)
{
    pz_collector *collector = g_new0(pz_collector, 1);
    collector->dir = dir;
    collector->setting = setting;
    collector->session_threads = g_hash_table_new(g_int64_hash, g_int64_equal);
    collector->finished = g_array_new(false, false, sizeof(pthread_t));
    pthread_mutex_init(&collector->lock, NULL);
    pthread_cond_init(&collector->changed, NULL);
    return collector;
}

void pz_collector_free(pz_collector *collector)
{
    pz_collector_halt(collector, "the server is shutting down");
    pthread_mutex_lock(&collector->lock);
    while (g_hash_table_size(collector->session_threads) > 0)
        pthread_cond_wait(&collector->changed, &collector->lock);
    join_finished(collector);
    pthread_mutex_unlock(&collector->lock);

    pthread_cond_destroy(&collector->changed);
    pthread_mutex_destroy(&collector->lock);
    g_hash_table_unref(collector->session_threads);
    g_array_unref(collector->finished);
    g_free(collector->halt_reason);
    g_free(collector->disk_failure);
    g_free(collector);
}

bool pz_collector_has_session(pz_collector *collector, uint64_t session)
{
    pthread_mutex_lock(&collector->lock);
    bool is_open = g_hash_table_contains(collector->session_threads, &session);
    pthread_mutex_unlock(&collector->lock);
    g_autofree char *stored = is_open ? NULL : find_trace(collector->dir, session, false);
    return is_open || stored;
}

void pz_collector_admit(pz_collector *collector, pz_peer *peer)
{
    pthread_mutex_lock(&collector->lock);
    session_thread *found = wake_session(collector, peer->session);
    if (found)
        g_ptr_array_add(found->joiners, peer);
    pthread_mutex_unlock(&collector->lock);

    if (!found) {
        pz_peer_refuse(peer, PZ_REFUSE_FOR_NOW, "the server is out of threads or descriptors");
        pz_peer_free(peer);
    }
}

void pz_collector_halt(pz_collector *collector, const char *reason)
{
    pthread_mutex_lock(&collector->lock);
    g_free(collector->halt_reason);
    collector->halt_reason = g_strdup(reason);
    pthread_mutex_unlock(&collector->lock);
    pz_sessions_set_intake_problem(collector->setting->sessions, reason);
}

char *pz_collector_take_disk_failure(pz_collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    char *failure = g_steal_pointer(&collector->disk_failure);
    pthread_mutex_unlock(&collector->lock);
    return failure;
}

uint64_t pz_collector_growth(pz_collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    uint64_t growth = collector->growth;
    pthread_mutex_unlock(&collector->lock);
    return growth;
}

bool pz_collector_pass_on_symbols(pz_collector *collector)
{
    uint64_t session;
    pz_build_id id;

    pthread_mutex_lock(&collector->lock);
    while (collector->naming < NAMING_AT_ONCE &&
           pz_uploads_take_arrival(collector->setting->uploads, &session, &id)) {
        session_thread *found = wake_session(collector, session);
        if (found) {
            g_array_append_val(found->new_symbols, id);
            collector->naming += !found->is_naming;
            found->is_naming = true;
        }
    }
    bool is_done = collector->naming < NAMING_AT_ONCE;
    pthread_mutex_unlock(&collector->lock);
    return is_done;
}

uint64_t pz_collector_retain(pz_collector *collector, uint64_t session, const pz_retention_job *job)
{
    pthread_mutex_lock(&collector->lock);
    collector->retention_result = 0;
    session_thread *found = wake_session(collector, session);
    if (found)
        found->job = job;
    while ((found = g_hash_table_lookup(collector->session_threads, &session)) && found->job)
        pthread_cond_wait(&collector->changed, &collector->lock);
    uint64_t result = collector->retention_result;
    pthread_mutex_unlock(&collector->lock);
    return result;
}

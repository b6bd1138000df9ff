/* SPDX-License-Identifier: MIT */
/*
 * When a session commits. A frame is acknowledged only after the commit that holds it is synced,
 * and that commit also holds how far each stream has come. So after a crash or a power cut, a
 * program is told to go on from exactly where the trace ends.
 *
 * Frames are read on while a commit waits for the disk, and all of them go into the next one.
 */
#include "server/collect/session_writer.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/files.h"
#include "server/collect/producer.h"
#include "server/collect/scheduler.h"
#include "server/log.h"

enum {
    /* For events that are not yet sealed, shared out among the sessions. */
    ALL_WRITERS_BYTES = 128 << 20,
    WRITER_MIN_BYTES = 512 << 10,
    WRITER_MAX_BYTES = 24 << 20,
    /* With CROWD sessions or more, commits are further apart, since their fixed costs would
     * outweigh the events'. */
    COMMIT_US = 30000,
    CROWDED_COMMIT_US = 70000,
    CROWD = 24,
    /* Less than the smallest resend ring, so that a busy program never waits for the timer. */
    COMMIT_BYTES = 32 << 10,
    /* With that many, a session that commits this much at a time waits for the scheduler. */
    BUSY_BYTES = 2 << 10,
    IDLE_WAIT_MS = 50,
    NOTE_TIME_US = 600 * G_USEC_PER_SEC,
    INGEST_MEMORY_BYTES = 256 << 20
};

struct pz_session_writer {
    const pz_session_writer_setting *setting;
    pz_writer *writer;
    pz_ingest *ingest;
    pz_session_facts facts;
    GPtrArray *producers;
    pz_error failure; /* once a write has failed, nothing more is written */
    bool is_new, was_joined, wants_pause;
    bool is_crowded, is_busy, may_nap;
    bool has_begun_commit;
    size_t uncommitted_bytes;
    int64_t committed_us, noted_us;
};

static pz_producer *producer_at(const pz_session_writer *session_writer, guint index)
{
    return session_writer->producers->pdata[index];
}

/* NULL if that stream is not connected. */
static pz_producer *producer_of(const pz_session_writer *session_writer, uint64_t stream)
{
    for (guint i = 0; i < session_writer->producers->len; i++) {
        if (producer_at(session_writer, i)->peer->stream == stream)
            return producer_at(session_writer, i);
    }
    return NULL;
}

static void on_module(void *session_writer, uint64_t stream, const pz_module_record *module)
{
    pz_fetcher_add(producer_of(session_writer, stream)->fetcher, module->build_id);
}

pz_status pz_session_writer_open(const pz_session_writer_setting *setting, const char *path,
                                 pz_session_writer **out, pz_error *err)
{
    const pz_writer_options options = {
        .segment_bytes = setting->segment_bytes, .durable = true, .flight = setting->flight};
    bool is_new = !g_file_test(path, G_FILE_TEST_EXISTS);
    g_autoptr(pz_writer) writer = NULL;
    g_autofree char *name = g_path_get_basename(path);

    PZ_TRY((is_new ? pz_writer_create : pz_writer_resume)(path, &options, &writer, err));
    g_autofree pz_session_writer *session_writer = g_new0(pz_session_writer, 1);
    PZ_TRY(pz_ingest_open(writer,
                          &(pz_ingest_options){.resumable = true,
                                               .symbol_store = pz_uploads_store(setting->uploads),
                                               .memory_bytes = INGEST_MEMORY_BYTES,
                                               .on_module = on_module,
                                               .context = session_writer},
                          &session_writer->ingest, err));
    session_writer->setting = setting;
    session_writer->is_new = is_new;
    session_writer->writer = g_steal_pointer(&writer);
    session_writer->producers = g_ptr_array_new_with_free_func((GDestroyNotify)pz_producer_free);
    g_strlcpy(session_writer->facts.id, name, strlen(name) + 1 - strlen(".pz"));
    *out = g_steal_pointer(&session_writer);
    return PZ_OK;
}

static void gather_facts(pz_session_writer *session_writer)
{
    pz_session_facts *facts = &session_writer->facts;
    bool all_paused = true;

    facts->can_pause = false;
    for (guint i = 0; i < session_writer->producers->len; i++) {
        pz_stream_status stream = pz_producer_stream(producer_at(session_writer, i));
        facts->can_pause |= !stream.ended;
        all_paused &= stream.ended || stream.paused;
    }
    facts->paused = facts->can_pause && all_paused;
    facts->info = pz_writer_describe(session_writer->writer);
    facts->info.path = NULL;
    facts->zones = pz_ingest_count(session_writer->ingest).zones;
    pz_session_facts_name(facts, pz_writer_catalog(session_writer->writer));
}

/* Waits for the commit that was begun, if any. Then its frames may be acknowledged. */
static bool end_commit(pz_session_writer *session_writer)
{
    if (session_writer->failure.status != PZ_OK ||
        pz_writer_end_commit(session_writer->writer, &session_writer->failure) != PZ_OK)
        return false;
    for (guint i = 0; i < session_writer->producers->len; i++)
        producer_at(session_writer, i)->committed = producer_at(session_writer, i)->committing;
    if (session_writer->has_begun_commit && session_writer->was_joined)
        pz_sessions_publish(session_writer->setting->sessions, &session_writer->facts);
    session_writer->has_begun_commit = false;
    return true;
}

static void begin_commit(pz_session_writer *session_writer, int wake_fd)
{
    if (!end_commit(session_writer))
        return;
    pz_writer_begin_commit(session_writer->writer, wake_fd);
    session_writer->has_begun_commit = true;
    session_writer->uncommitted_bytes = 0;
    session_writer->committed_us = g_get_monotonic_time();
    for (guint i = 0; i < session_writer->producers->len; i++)
        producer_at(session_writer, i)->committing =
            pz_producer_stream(producer_at(session_writer, i)).next_sequence;
    gather_facts(session_writer);
}

static bool commit(pz_session_writer *session_writer)
{
    begin_commit(session_writer, -1);
    return end_commit(session_writer);
}

static void note_time_heard(pz_session_writer *session_writer)
{
    g_autofree char *now_ns = g_strdup_printf("%" PRId64 "000", g_get_real_time());
    pz_writer_set_property(session_writer->writer, PZ_PROPERTY_LAST_HEARD, now_ns);
    session_writer->noted_us = g_get_monotonic_time();
}

void pz_session_writer_join(pz_session_writer *session_writer, pz_peer *peer)
{
    g_ptr_array_remove(session_writer->producers, producer_of(session_writer, peer->stream));
    pz_stream_status stream = pz_ingest_stream(session_writer->ingest, peer->stream);
    if (peer->oldest_sequence > stream.next_sequence) {
        pz_writer_add_notice(session_writer->writer,
                             "The server lost events that it had acknowledged, so "
                             "a program's recording started over.");
        pz_ingest_end_stream(session_writer->ingest, peer->stream);
        pz_peer_refuse(peer, PZ_REFUSE_THIS_STREAM,
                       "the start of its stream is not on this server");
        pz_peer_free(peer);
        return;
    }

    pz_producer *producer = pz_producer_new(
        peer, session_writer->ingest, session_writer->setting->uploads, session_writer->facts.id);
    g_ptr_array_add(session_writer->producers, producer);
    /* A welcome acknowledges all earlier frames. A new process of a live session has none. */
    bool must_commit = stream.known || !session_writer->was_joined;
    session_writer->was_joined = true;
    session_writer->uncommitted_bytes++;
    note_time_heard(session_writer);
    pz_writer_set_state(session_writer->writer, PZ_TRACE_LIVE);
    if (must_commit && !commit(session_writer))
        return;

    pz_log("%s: %s %s", session_writer->facts.id, peer->address.text,
           stream.known ? "reconnected" : "connected");
    pz_peer_say(peer, &(pz_control){PZ_CONTROL_WELCOME, stream.next_sequence});
    if (session_writer->wants_pause)
        pz_peer_say(peer, &(pz_control){PZ_CONTROL_PAUSE, true});
    pz_peer_flush(peer);
    session_writer->uncommitted_bytes += pz_producer_read(producer);
}

static void pass_on_wish(pz_session_writer *session_writer)
{
    pz_pause_wish wish =
        pz_sessions_take_wish(session_writer->setting->sessions, session_writer->facts.id);
    if (wish == PZ_WISH_NOTHING)
        return;
    session_writer->wants_pause = wish == PZ_WISH_PAUSE;
    for (guint i = 0; i < session_writer->producers->len; i++)
        pz_peer_say(producer_at(session_writer, i)->peer,
                    &(pz_control){PZ_CONTROL_PAUSE, session_writer->wants_pause});
}

static int ms_until_commit(const pz_session_writer *session_writer)
{
    int64_t due_us =
        session_writer->committed_us + (session_writer->is_crowded ? CROWDED_COMMIT_US : COMMIT_US);
    return (int)MAX((due_us - g_get_monotonic_time() + 999) / 1000, 0);
}

/* An entry for each producer, for g_free(). With no `wake_fd`, it does not wait. */
static struct pollfd *wait_for_frames(const pz_session_writer *session_writer, int wake_fd)
{
    guint count = session_writer->producers->len;
    struct pollfd *polled = g_new(struct pollfd, count + 1);

    for (guint i = 0; i < count; i++)
        polled[i] = (struct pollfd){producer_at(session_writer, i)->peer->fd, POLLIN};
    polled[count] = (struct pollfd){wake_fd, POLLIN};
    if (wake_fd < 0 ||
        (session_writer->has_begun_commit && !pz_writer_is_committing(session_writer->writer))) {
        poll(polled, count, 0);
        return polled;
    }
    /* A trickle of frames can gather in the socket until a commit is due. */
    if (session_writer->may_nap)
        poll(&polled[count], 1, ms_until_commit(session_writer));
    bool awaits_timer =
        session_writer->uncommitted_bytes && !pz_writer_is_committing(session_writer->writer);
    poll(polled, count + 1, awaits_timer ? ms_until_commit(session_writer) : IDLE_WAIT_MS);
    if (polled[count].revents)
        eventfd_read(wake_fd, &(eventfd_t){0});
    return polled;
}

/* Time since the poll is not a program's stalling, since this thread spent it on other things. */
static void read_producers(pz_session_writer *session_writer, const struct pollfd *polled,
                           int64_t polled_us)
{
    for (guint i = 0; i < session_writer->producers->len; i++) {
        pz_producer *producer = producer_at(session_writer, i);
        if (polled[i].revents && !producer->is_gone)
            session_writer->uncommitted_bytes += pz_producer_read(producer);
        if (polled_us - producer->heard_us > session_writer->setting->stall_us)
            pz_producer_drop(producer, "it stalled");
    }
}

static void commit_if_due(pz_session_writer *session_writer, int wake_fd)
{
    bool is_due = ms_until_commit(session_writer) == 0 ||
                  session_writer->uncommitted_bytes >= COMMIT_BYTES ||
                  pz_ingest_count(session_writer->ingest).open_streams == 0;

    session_writer->may_nap =
        session_writer->is_crowded && session_writer->uncommitted_bytes < COMMIT_BYTES;
    if (g_get_monotonic_time() - session_writer->noted_us >= NOTE_TIME_US)
        note_time_heard(session_writer);
    if (pz_writer_is_committing(session_writer->writer) || !end_commit(session_writer))
        return;
    if (is_due)
        session_writer->is_busy = session_writer->uncommitted_bytes >= BUSY_BYTES;
    if (is_due && session_writer->uncommitted_bytes)
        begin_commit(session_writer, wake_fd);
    /* There may have been nothing to write. */
    if (!pz_writer_is_committing(session_writer->writer))
        end_commit(session_writer);
}

static void answer_producers(pz_session_writer *session_writer)
{
    int64_t now_us = g_get_monotonic_time();

    for (guint i = session_writer->producers->len; i-- > 0;) {
        pz_producer *producer = producer_at(session_writer, i);
        if (!producer->is_gone && pz_producer_answer(producer, now_us))
            session_writer->may_nap = false;
        if (producer->is_gone)
            g_ptr_array_remove_index(session_writer->producers, i);
    }
}

void pz_session_writer_work(pz_session_writer *session_writer, int wake_fd)
{
    g_autofree struct pollfd *polled = wait_for_frames(session_writer, wake_fd);
    int64_t polled_us = g_get_monotonic_time();
    bool takes_turns = session_writer->is_crowded && session_writer->is_busy;
    pz_ticket ticket;

    if (takes_turns)
        pz_scheduler_enter(&ticket);
    read_producers(session_writer, polled, polled_us);
    commit_if_due(session_writer, wake_fd);
    if (takes_turns) {
        pz_scheduler_leave(&ticket);
        /* Or the acknowledgement would wait for this session's next turn. */
        end_commit(session_writer);
    }
    if (session_writer->failure.status != PZ_OK)
        return;
    pass_on_wish(session_writer);
    answer_producers(session_writer);
}

bool pz_session_writer_is_done(const pz_session_writer *session_writer)
{
    return session_writer->producers->len == 0 || session_writer->failure.status != PZ_OK;
}

void pz_session_writer_share(pz_session_writer *session_writer, unsigned sessions)
{
    pz_writer_set_memory(session_writer->writer,
                         CLAMP(ALL_WRITERS_BYTES / sessions, WRITER_MIN_BYTES, WRITER_MAX_BYTES));
    session_writer->is_crowded = sessions >= CROWD;
}

void pz_session_writer_symbols_arrived(pz_session_writer *session_writer, const pz_build_id *id)
{
    pz_ingest_symbols_arrived(session_writer->ingest, (pz_bytes){id->bytes, id->size});
    session_writer->uncommitted_bytes++;
}

void pz_session_writer_retain(pz_session_writer *session_writer, uint64_t max_bytes, int64_t before)
{
    for (bool more = session_writer->failure.status == PZ_OK; more;) {
        more = pz_writer_retain_some(session_writer->writer, max_bytes, before);
        /* Programs are served at each step, as one that exits will not wait long. What they add
           is left for the next round, or this one might never end. */
        uint64_t disk_bytes = pz_session_writer_disk_bytes(session_writer);
        g_autofree struct pollfd *polled = wait_for_frames(session_writer, -1);
        read_producers(session_writer, polled, g_get_monotonic_time());
        max_bytes +=
            MIN(pz_session_writer_disk_bytes(session_writer) - disk_bytes, UINT64_MAX - max_bytes);
        if (!commit(session_writer))
            return;
        answer_producers(session_writer);
    }
}

uint64_t pz_session_writer_disk_bytes(const pz_session_writer *session_writer)
{
    return pz_writer_disk_bytes(session_writer->writer);
}

static void settle_trace(pz_session_writer *session_writer, bool has_ended)
{
    if (session_writer->was_joined)
        note_time_heard(session_writer);
    (has_ended ? pz_ingest_finish : pz_ingest_finish_for_now)(session_writer->ingest,
                                                              &session_writer->failure);
    if (session_writer->was_joined && session_writer->failure.status == PZ_OK)
        pz_log("%s: %s %s", session_writer->facts.id, session_writer->facts.app,
               has_ended ? "ended" : "is lost");
}

pz_status pz_session_writer_close(pz_session_writer *session_writer, const char *reason,
                                  pz_error *err)
{
    pz_ingest_totals totals = pz_ingest_count(session_writer->ingest);
    g_autofree char *path = g_strdup(pz_writer_path(session_writer->writer));

    if (session_writer->failure.status == PZ_OK && totals.streams > 0)
        settle_trace(session_writer, totals.open_streams == 0);
    pz_status status = session_writer->failure.status;
    for (guint i = 0; i < session_writer->producers->len; i++) {
        const pz_producer *producer = producer_at(session_writer, i);
        if (status == PZ_OK)
            pz_peer_say(producer->peer,
                        &(pz_control){PZ_CONTROL_ACK, pz_producer_stream(producer).next_sequence});
        pz_peer_refuse(producer->peer, PZ_REFUSE_FOR_NOW,
                       status == PZ_OK ? reason : session_writer->failure.message);
    }

    *err = session_writer->failure;
    g_ptr_array_unref(session_writer->producers);
    pz_ingest_free(session_writer->ingest);
    pz_writer_free(session_writer->writer);
    if (totals.streams == 0 && session_writer->is_new)
        pz_remove_tree(path);
    pz_sessions_withdraw(session_writer->setting->sessions, session_writer->facts.id);
    g_free(session_writer);
    return status;
}

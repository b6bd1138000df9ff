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
    /* Commits are further apart in a crowd, where their fixed costs would outweigh the events'. */
    COMMIT_US = 30000,
    CROWDED_COMMIT_US = 70000,
    CROWD = 24,
    /* Less than the smallest resend ring, so that a busy program never waits for the timer. */
    COMMIT_BYTES = 32 << 10,
    /* In a crowd, a session that commits this much at a time waits at the turnstile. */
    BUSY_BYTES = 2 << 10,
    IDLE_WAIT_MS = 50,
    NOTE_TIME_US = 600 * G_USEC_PER_SEC,
    INGEST_MEMORY_BYTES = 256 << 20
};

struct pz_intake {
    const pz_intake_setting *setting;
    pz_writer *writer;
    pz_ingest *ingest;
    pz_session_facts facts;
    GPtrArray *feeders;
    pz_error failure; /* once a write has failed, nothing more is written */
    bool is_new, was_joined, wants_pause;
    bool is_crowded, is_busy, may_nap;
    bool has_begun_commit;
    size_t uncommitted_bytes;
    int64_t committed_us, noted_us;
};

static pz_feeder *feeder_at(const pz_intake *intake, guint index)
{
    return intake->feeders->pdata[index];
}

/* NULL if that stream is not connected. */
static pz_feeder *feeder_of(const pz_intake *intake, uint64_t stream)
{
    for (guint i = 0; i < intake->feeders->len; i++) {
        if (feeder_at(intake, i)->peer->stream == stream)
            return feeder_at(intake, i);
    }
    return NULL;
}

static void on_module(void *intake, uint64_t stream, const pz_module_record *module)
{
    pz_fetcher_add(feeder_of(intake, stream)->fetcher, module->build_id);
}

pz_status pz_intake_open(const pz_intake_setting *setting, const char *path, pz_intake **out,
                         pz_error *err)
{
    const pz_writer_options options = {.segment_bytes = setting->segment_bytes, .durable = true};
    bool is_new = !g_file_test(path, G_FILE_TEST_EXISTS);
    g_autoptr(pz_writer) writer = NULL;
    g_autofree char *name = g_path_get_basename(path);

    PZ_TRY((is_new ? pz_writer_create : pz_writer_resume)(path, &options, &writer, err));
    g_autofree pz_intake *intake = g_new0(pz_intake, 1);
    PZ_TRY(pz_ingest_open(writer,
                          &(pz_ingest_options){.resumable = true,
                                               .symbol_store = pz_uploads_store(setting->uploads),
                                               .memory_bytes = INGEST_MEMORY_BYTES,
                                               .on_module = on_module,
                                               .context = intake},
                          &intake->ingest, err));
    intake->setting = setting;
    intake->is_new = is_new;
    intake->writer = g_steal_pointer(&writer);
    intake->feeders = g_ptr_array_new_with_free_func((GDestroyNotify)pz_feeder_free);
    g_strlcpy(intake->facts.id, name, strlen(name) + 1 - strlen(".pz"));
    *out = g_steal_pointer(&intake);
    return PZ_OK;
}

static void gather_facts(pz_intake *intake)
{
    pz_session_facts *facts = &intake->facts;
    bool all_paused = true;

    facts->can_pause = false;
    for (guint i = 0; i < intake->feeders->len; i++) {
        pz_stream_status stream = pz_feeder_stream(feeder_at(intake, i));
        facts->can_pause |= !stream.ended;
        all_paused &= stream.ended || stream.paused;
    }
    facts->paused = facts->can_pause && all_paused;
    facts->info = pz_writer_describe(intake->writer);
    facts->info.path = NULL;
    facts->zones = pz_ingest_count(intake->ingest).zones;
    pz_session_facts_name(facts, pz_writer_catalog(intake->writer));
}

/* Waits for the commit that was begun, if any. Then its frames may be acknowledged. */
static bool end_commit(pz_intake *intake)
{
    if (intake->failure.status != PZ_OK ||
        pz_writer_end_commit(intake->writer, &intake->failure) != PZ_OK)
        return false;
    for (guint i = 0; i < intake->feeders->len; i++)
        feeder_at(intake, i)->committed = feeder_at(intake, i)->committing;
    if (intake->has_begun_commit && intake->was_joined)
        pz_sessions_publish(intake->setting->sessions, &intake->facts);
    intake->has_begun_commit = false;
    return true;
}

static void begin_commit(pz_intake *intake, int wake_fd)
{
    if (!end_commit(intake))
        return;
    pz_writer_begin_commit(intake->writer, wake_fd);
    intake->has_begun_commit = true;
    intake->uncommitted_bytes = 0;
    intake->committed_us = g_get_monotonic_time();
    for (guint i = 0; i < intake->feeders->len; i++)
        feeder_at(intake, i)->committing = pz_feeder_stream(feeder_at(intake, i)).next_sequence;
    gather_facts(intake);
}

static bool commit(pz_intake *intake)
{
    begin_commit(intake, -1);
    return end_commit(intake);
}

static void note_time_heard(pz_intake *intake)
{
    g_autofree char *now_ns = g_strdup_printf("%" PRId64 "000", g_get_real_time());
    pz_writer_set_property(intake->writer, PZ_PROPERTY_LAST_HEARD, now_ns);
    intake->noted_us = g_get_monotonic_time();
}

void pz_intake_join(pz_intake *intake, pz_peer *peer)
{
    g_ptr_array_remove(intake->feeders, feeder_of(intake, peer->stream));
    pz_stream_status stream = pz_ingest_stream(intake->ingest, peer->stream);
    if (peer->oldest_sequence > stream.next_sequence) {
        pz_writer_add_notice(intake->writer, "The server lost events that it had acknowledged, so "
                                             "a program's recording started over.");
        pz_ingest_end_stream(intake->ingest, peer->stream);
        pz_peer_refuse(peer, PZ_REFUSE_THIS_STREAM,
                       "the start of its stream is not on this server");
        pz_peer_free(peer);
        return;
    }

    pz_feeder *feeder =
        pz_feeder_new(peer, intake->ingest, intake->setting->uploads, intake->facts.id);
    g_ptr_array_add(intake->feeders, feeder);
    /* A welcome acknowledges all earlier frames. A new process of a live session has none. */
    bool must_commit = stream.known || !intake->was_joined;
    intake->was_joined = true;
    intake->uncommitted_bytes++;
    note_time_heard(intake);
    pz_writer_set_state(intake->writer, PZ_TRACE_LIVE);
    if (must_commit && !commit(intake))
        return;

    pz_log("%s: %s %s", intake->facts.id, peer->address.text,
           stream.known ? "reconnected" : "connected");
    pz_peer_say(peer, &(pz_control){PZ_CONTROL_WELCOME, stream.next_sequence});
    if (intake->wants_pause)
        pz_peer_say(peer, &(pz_control){PZ_CONTROL_PAUSE, true});
    pz_peer_flush(peer);
    intake->uncommitted_bytes += pz_feeder_read(feeder);
}

static void pass_on_wish(pz_intake *intake)
{
    pz_pause_wish wish = pz_sessions_take_wish(intake->setting->sessions, intake->facts.id);
    if (wish == PZ_WISH_NOTHING)
        return;
    intake->wants_pause = wish == PZ_WISH_PAUSE;
    for (guint i = 0; i < intake->feeders->len; i++)
        pz_peer_say(feeder_at(intake, i)->peer,
                    &(pz_control){PZ_CONTROL_PAUSE, intake->wants_pause});
}

static int ms_until_commit(const pz_intake *intake)
{
    int64_t due_us = intake->committed_us + (intake->is_crowded ? CROWDED_COMMIT_US : COMMIT_US);
    return (int)MAX((due_us - g_get_monotonic_time() + 999) / 1000, 0);
}

/* An entry for each feeder, for g_free(). With no `wake_fd`, it only looks. */
static struct pollfd *wait_for_frames(const pz_intake *intake, int wake_fd)
{
    guint count = intake->feeders->len;
    struct pollfd *polled = g_new(struct pollfd, count + 1);

    for (guint i = 0; i < count; i++)
        polled[i] = (struct pollfd){feeder_at(intake, i)->peer->fd, POLLIN};
    polled[count] = (struct pollfd){wake_fd, POLLIN};
    if (wake_fd < 0 || (intake->has_begun_commit && !pz_writer_is_committing(intake->writer))) {
        poll(polled, count, 0);
        return polled;
    }
    /* A trickle of frames can gather in the socket until a commit is due. */
    if (intake->may_nap)
        poll(&polled[count], 1, ms_until_commit(intake));
    bool awaits_timer = intake->uncommitted_bytes && !pz_writer_is_committing(intake->writer);
    poll(polled, count + 1, awaits_timer ? ms_until_commit(intake) : IDLE_WAIT_MS);
    if (polled[count].revents)
        eventfd_read(wake_fd, &(eventfd_t){0});
    return polled;
}

/* Time since the poll is not a program's stalling, since this thread spent it on other things. */
static void read_feeders(pz_intake *intake, const struct pollfd *polled, int64_t polled_us)
{
    for (guint i = 0; i < intake->feeders->len; i++) {
        pz_feeder *feeder = feeder_at(intake, i);
        if (polled[i].revents && !feeder->is_gone)
            intake->uncommitted_bytes += pz_feeder_read(feeder);
        if (polled_us - feeder->heard_us > intake->setting->stall_us)
            pz_feeder_drop(feeder, "it stalled");
    }
}

static void commit_if_due(pz_intake *intake, int wake_fd)
{
    bool is_due = ms_until_commit(intake) == 0 || intake->uncommitted_bytes >= COMMIT_BYTES ||
                  pz_ingest_count(intake->ingest).open_streams == 0;

    intake->may_nap = intake->is_crowded && intake->uncommitted_bytes < COMMIT_BYTES;
    if (g_get_monotonic_time() - intake->noted_us >= NOTE_TIME_US)
        note_time_heard(intake);
    if (pz_writer_is_committing(intake->writer) || !end_commit(intake))
        return;
    if (is_due)
        intake->is_busy = intake->uncommitted_bytes >= BUSY_BYTES;
    if (is_due && intake->uncommitted_bytes)
        begin_commit(intake, wake_fd);
    /* There may have been nothing to write. */
    if (!pz_writer_is_committing(intake->writer))
        end_commit(intake);
}

static void answer_feeders(pz_intake *intake)
{
    int64_t now_us = g_get_monotonic_time();

    for (guint i = intake->feeders->len; i-- > 0;) {
        pz_feeder *feeder = feeder_at(intake, i);
        if (!feeder->is_gone && pz_feeder_answer(feeder, now_us))
            intake->may_nap = false;
        if (feeder->is_gone)
            g_ptr_array_remove_index(intake->feeders, i);
    }
}

void pz_intake_work(pz_intake *intake, int wake_fd)
{
    g_autofree struct pollfd *polled = wait_for_frames(intake, wake_fd);
    int64_t polled_us = g_get_monotonic_time();
    bool takes_turns = intake->is_crowded && intake->is_busy;
    pz_ticket ticket;

    if (takes_turns)
        pz_turnstile_enter(&ticket);
    read_feeders(intake, polled, polled_us);
    commit_if_due(intake, wake_fd);
    if (takes_turns) {
        pz_turnstile_leave(&ticket);
        /* Or the acknowledgement would wait for this session's next turn. */
        end_commit(intake);
    }
    if (intake->failure.status != PZ_OK)
        return;
    pass_on_wish(intake);
    answer_feeders(intake);
}

bool pz_intake_is_done(const pz_intake *intake)
{
    return intake->feeders->len == 0 || intake->failure.status != PZ_OK;
}

void pz_intake_share(pz_intake *intake, unsigned sessions)
{
    pz_writer_set_memory(intake->writer,
                         CLAMP(ALL_WRITERS_BYTES / sessions, WRITER_MIN_BYTES, WRITER_MAX_BYTES));
    intake->is_crowded = sessions >= CROWD;
}

void pz_intake_symbols_arrived(pz_intake *intake, const pz_build_id *id)
{
    pz_ingest_symbols_arrived(intake->ingest, (pz_bytes){id->bytes, id->size});
    intake->uncommitted_bytes++;
}

void pz_intake_retain(pz_intake *intake, uint64_t max_bytes, int64_t before)
{
    for (bool more = intake->failure.status == PZ_OK; more;) {
        more = pz_writer_retain_some(intake->writer, max_bytes, before);
        /* Programs are served at each step, as one that exits will not wait long. What they add
           is left for the next round, or this one might never end. */
        uint64_t disk_bytes = pz_intake_disk_bytes(intake);
        g_autofree struct pollfd *polled = wait_for_frames(intake, -1);
        read_feeders(intake, polled, g_get_monotonic_time());
        max_bytes += MIN(pz_intake_disk_bytes(intake) - disk_bytes, UINT64_MAX - max_bytes);
        if (!commit(intake))
            return;
        answer_feeders(intake);
    }
}

uint64_t pz_intake_disk_bytes(const pz_intake *intake)
{
    return pz_writer_disk_bytes(intake->writer);
}

static void settle_trace(pz_intake *intake, bool has_ended)
{
    if (intake->was_joined)
        note_time_heard(intake);
    (has_ended ? pz_ingest_finish : pz_ingest_finish_for_now)(intake->ingest, &intake->failure);
    if (intake->was_joined && intake->failure.status == PZ_OK)
        pz_log("%s: %s %s", intake->facts.id, intake->facts.app, has_ended ? "ended" : "is lost");
}

pz_status pz_intake_close(pz_intake *intake, const char *reason, pz_error *err)
{
    pz_ingest_totals totals = pz_ingest_count(intake->ingest);
    g_autofree char *path = g_strdup(pz_writer_path(intake->writer));

    if (intake->failure.status == PZ_OK && totals.streams > 0)
        settle_trace(intake, totals.open_streams == 0);
    pz_status status = intake->failure.status;
    for (guint i = 0; i < intake->feeders->len; i++) {
        const pz_feeder *feeder = feeder_at(intake, i);
        if (status == PZ_OK)
            pz_peer_say(feeder->peer,
                        &(pz_control){PZ_CONTROL_ACK, pz_feeder_stream(feeder).next_sequence});
        pz_peer_refuse(feeder->peer, PZ_REFUSE_FOR_NOW,
                       status == PZ_OK ? reason : intake->failure.message);
    }

    *err = intake->failure;
    g_ptr_array_unref(intake->feeders);
    pz_ingest_free(intake->ingest);
    pz_writer_free(intake->writer);
    if (totals.streams == 0 && intake->is_new)
        pz_remove_tree(path);
    pz_sessions_withdraw(intake->setting->sessions, intake->facts.id);
    g_free(intake);
    return status;
}

/* SPDX-License-Identifier: MIT */
/*
 * Frames into a trace. A frame is acknowledged only after the commit that holds it, and that
 * commit also holds how far each stream has come. So after any crash, a program is told to go on
 * from exactly where the trace ends.
 */
#include "server/intake.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

#include "base/files.h"
#include "ingest/ingest.h"
#include "server/log.h"

enum {
    RECEIVE_BYTES = 256 << 10,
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
    IDLE_WAIT_MS = 50,
    NOTE_TIME_US = 600 * G_USEC_PER_SEC,
    INGEST_MEMORY_BYTES = 256 << 20
};

typedef struct feeder {
    pz_peer *peer;
    pz_fetcher *fetcher;
    uint64_t committed, acknowledged; /* the next sequence, as of each */
    int64_t heard_us, spoke_us;
    bool is_gone;
} feeder;

struct pz_intake {
    const pz_intake_setting *setting;
    pz_writer *writer;
    pz_ingest *ingest;
    pz_session_facts facts;
    GPtrArray *feeders;
    feeder *feeding;
    pz_error failure; /* once a write has failed, nothing more is written */
    bool is_new, was_joined, wants_pause;
    bool is_crowded, may_nap;
    size_t uncommitted_bytes;
    int64_t committed_us, noted_us;
};

static void on_module(void *context, G_GNUC_UNUSED uint64_t stream, const pz_module_record *module)
{
    const pz_intake *intake = context;
    if (intake->feeding)
        pz_fetcher_add(intake->feeding->fetcher, module->build_id);
}

static void free_feeder(void *pointer)
{
    feeder *source = pointer;
    pz_fetcher_free(source->fetcher);
    pz_peer_free(source->peer);
    g_free(source);
}

pz_status pz_intake_open(const pz_intake_setting *setting, const char *path, pz_intake **out,
                         pz_error *err)
{
    const pz_writer_options options = {.segment_bytes = setting->segment_bytes};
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
    intake->feeders = g_ptr_array_new_with_free_func(free_feeder);
    g_strlcpy(intake->facts.id, name, strlen(name) + 1 - strlen(".pz"));
    *out = g_steal_pointer(&intake);
    return PZ_OK;
}

static pz_stream_status stream_of(const pz_intake *intake, const feeder *source)
{
    return pz_ingest_stream(intake->ingest, source->peer->stream);
}

static void publish(pz_intake *intake)
{
    pz_session_facts *facts = &intake->facts;
    bool all_paused = true;

    facts->can_pause = false;
    for (guint i = 0; i < intake->feeders->len; i++) {
        pz_stream_status stream = stream_of(intake, intake->feeders->pdata[i]);
        facts->can_pause |= !stream.ended;
        all_paused &= stream.ended || stream.paused;
    }
    facts->paused = facts->can_pause && all_paused;
    facts->info = pz_writer_describe(intake->writer);
    facts->info.path = NULL;
    facts->zones = pz_ingest_count(intake->ingest).zones;
    pz_session_facts_name(facts, pz_writer_catalog(intake->writer));
    pz_sessions_publish(intake->setting->sessions, facts);
}

static bool commit(pz_intake *intake)
{
    if (intake->failure.status != PZ_OK ||
        pz_writer_commit(intake->writer, &intake->failure) != PZ_OK)
        return false;
    intake->uncommitted_bytes = 0;
    intake->committed_us = g_get_monotonic_time();
    for (guint i = 0; i < intake->feeders->len; i++) {
        feeder *source = intake->feeders->pdata[i];
        source->committed = stream_of(intake, source).next_sequence;
    }
    publish(intake);
    return true;
}

static void drop(const pz_intake *intake, feeder *source, const char *reason)
{
    if (!source->is_gone && !stream_of(intake, source).ended)
        pz_log_refusal("%s: %s: closed: %s", intake->facts.id, source->peer->address.text, reason);
    source->is_gone = true;
}

static pz_status take_control(feeder *source, const pz_peer_frame *frame, pz_error *err)
{
    pz_control control;

    if (!pz_control_decode(frame->header.kind, frame->payload, &control))
        return pz_fail(err, PZ_ERR_FORMAT, "it sent a malformed control frame");
    if (control.kind == PZ_CONTROL_FILE_PART)
        return pz_fetcher_take(source->fetcher, &control, err);
    for (pz_bytes left = control.data; control.kind == PZ_CONTROL_MODULES && left.bytes > 0;) {
        size_t length = left.data[0];
        if (length >= left.bytes)
            return pz_fail(err, PZ_ERR_FORMAT, "it sent a malformed list of modules");
        pz_fetcher_add(source->fetcher, (pz_bytes){left.data + 1, length});
        left = (pz_bytes){left.data + 1 + length, left.bytes - 1 - length};
    }
    return PZ_OK;
}

static pz_status take_frame(pz_intake *intake, feeder *source, pz_peer_frame *frame, pz_error *err)
{
    const pz_frame_header *header = &frame->header;

    if (header->stream != source->peer->stream)
        return pz_fail(err, PZ_ERR_FORMAT, "it sent a frame of another stream");
    if (header->kind >= PZ_FRAME_FIRST_CONTROL)
        return take_control(source, frame, err);
    uint64_t expected = stream_of(intake, source).next_sequence;
    if (header->sequence > expected)
        return pz_fail(err, PZ_ERR_FORMAT, "it sent frame %" PRIu64 " when %" PRIu64 " was next",
                       header->sequence, expected);

    if (header->kind != PZ_FRAME_RECORDS)
        frame->payload.bytes = 0;
    intake->uncommitted_bytes += PZ_FRAME_HEADER_BYTES + header->stored_bytes;
    intake->feeding = source;
    pz_status status =
        pz_ingest_feed(intake->ingest, header->stream, header->sequence, frame->payload, err);
    intake->feeding = NULL;
    return status;
}

static void take_frames(pz_intake *intake, feeder *source)
{
    pz_peer_frame frame;
    pz_status status;
    pz_error err;

    while ((status = pz_peer_next(source->peer, PZ_FRAME_MAX_BYTES, &frame, &err)) == PZ_OK &&
           (status = take_frame(intake, source, &frame, &err)) == PZ_OK)
        source->heard_us = g_get_monotonic_time();
    if (status < PZ_OK)
        drop(intake, source, err.message);
}

static void note_time_heard(pz_intake *intake)
{
    g_autofree char *now_ns = g_strdup_printf("%" PRId64 "000", g_get_real_time());
    pz_writer_set_property(intake->writer, PZ_PROPERTY_LAST_HEARD, now_ns);
    intake->noted_us = g_get_monotonic_time();
}

void pz_intake_join(pz_intake *intake, pz_peer *peer)
{
    for (guint i = intake->feeders->len; i-- > 0;) {
        if (((feeder *)intake->feeders->pdata[i])->peer->stream == peer->stream)
            g_ptr_array_remove_index(intake->feeders, i);
    }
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

    int64_t now_us = g_get_monotonic_time();
    feeder *source = g_new(feeder, 1);
    *source = (feeder){peer, pz_fetcher_new(intake->setting->uploads, peer), .heard_us = now_us,
                       .spoke_us = now_us, .acknowledged = stream.next_sequence};
    g_ptr_array_add(intake->feeders, source);
    intake->was_joined = true;
    note_time_heard(intake);
    pz_writer_set_state(intake->writer, PZ_TRACE_LIVE);
    if (!commit(intake))
        return;

    pz_log("%s: %s %s", intake->facts.id, peer->address.text,
           stream.known ? "reconnected" : "connected");
    pz_peer_say(peer, &(pz_control){PZ_CONTROL_WELCOME, stream.next_sequence});
    if (intake->wants_pause)
        pz_peer_say(peer, &(pz_control){PZ_CONTROL_PAUSE, true});
    pz_peer_flush(peer);
    take_frames(intake, source);
}

static void answer(pz_intake *intake, feeder *source, int64_t now_us)
{
    uint64_t safe = source->committed;
    bool is_fetching = pz_fetcher_ask(source->fetcher);

    intake->may_nap &= !is_fetching;
    /* A program waits briefly for its last acknowledgement, and can send files meanwhile. */
    if (is_fetching && stream_of(intake, source).ended && safe > source->acknowledged)
        safe--;
    if (safe > source->acknowledged || now_us - source->spoke_us >= PZ_HEARTBEAT_MS * 1000) {
        pz_peer_say(source->peer, &(pz_control){PZ_CONTROL_ACK, safe});
        source->acknowledged = safe;
        source->spoke_us = now_us;
    }
    if (!pz_peer_flush(source->peer))
        drop(intake, source, "it does not read what it is sent");
}

static void pass_on_wish(pz_intake *intake)
{
    pz_pause_wish wish = pz_sessions_take_wish(intake->setting->sessions, intake->facts.id);
    if (wish == PZ_WISH_NOTHING)
        return;
    intake->wants_pause = wish == PZ_WISH_PAUSE;
    for (guint i = 0; i < intake->feeders->len; i++)
        pz_peer_say(((feeder *)intake->feeders->pdata[i])->peer,
                    &(pz_control){PZ_CONTROL_PAUSE, intake->wants_pause});
}

static int ms_until_commit(const pz_intake *intake)
{
    int64_t due_us = intake->committed_us + (intake->is_crowded ? CROWDED_COMMIT_US : COMMIT_US);
    return (int)MAX((due_us - g_get_monotonic_time() + 999) / 1000, 0);
}

static void wait_and_read(pz_intake *intake, int wake_fd)
{
    guint count = intake->feeders->len;
    struct pollfd *polled = g_new(struct pollfd, count + 1);

    for (guint i = 0; i < count; i++)
        polled[i] = (struct pollfd){((feeder *)intake->feeders->pdata[i])->peer->fd, POLLIN};
    polled[count] = (struct pollfd){wake_fd, POLLIN};
    /* A trickle of frames can gather in the socket until a commit is due. */
    if (intake->may_nap)
        poll(&polled[count], 1, ms_until_commit(intake));
    poll(polled, count + 1, intake->uncommitted_bytes ? ms_until_commit(intake) : IDLE_WAIT_MS);

    /* Time that this thread spent on other things is not the program's stalling. */
    int64_t now_us = g_get_monotonic_time();
    for (guint i = 0; i < count; i++) {
        feeder *source = intake->feeders->pdata[i];
        if (polled[i].revents && !source->is_gone) {
            bool is_open = pz_peer_receive(source->peer, RECEIVE_BYTES);
            take_frames(intake, source);
            if (!is_open)
                drop(intake, source, "the program went away without ending its stream");
        }
        if (now_us - source->heard_us > intake->setting->stall_us)
            drop(intake, source, "it stalled");
    }
    g_free(polled);
}

void pz_intake_work(pz_intake *intake, int wake_fd)
{
    wait_and_read(intake, wake_fd);

    int64_t now_us = g_get_monotonic_time();
    bool is_due = ms_until_commit(intake) == 0 || intake->uncommitted_bytes >= COMMIT_BYTES ||
                  pz_ingest_count(intake->ingest).open_streams == 0;
    intake->may_nap = intake->is_crowded && intake->uncommitted_bytes < COMMIT_BYTES;
    if (now_us - intake->noted_us >= NOTE_TIME_US)
        note_time_heard(intake);
    if (intake->uncommitted_bytes && is_due && !commit(intake))
        return;
    pass_on_wish(intake);
    for (guint i = intake->feeders->len; i-- > 0;) {
        feeder *source = intake->feeders->pdata[i];
        if (!source->is_gone)
            answer(intake, source, now_us);
        if (source->is_gone)
            g_ptr_array_remove_index(intake->feeders, i);
    }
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
    if (intake->failure.status == PZ_OK &&
        pz_writer_retain(intake->writer, max_bytes, before, &intake->failure) == PZ_OK &&
        intake->was_joined)
        commit(intake);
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
        const feeder *source = intake->feeders->pdata[i];
        if (status == PZ_OK)
            pz_peer_say(source->peer,
                        &(pz_control){PZ_CONTROL_ACK, stream_of(intake, source).next_sequence});
        pz_peer_refuse(source->peer, PZ_REFUSE_FOR_NOW,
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

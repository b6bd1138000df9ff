/* SPDX-License-Identifier: MIT */
/* The sender thread, and the calls that wait for it. */
#include "runtime/send/sender.h"

#include "runtime/buffer/definitions.h"
#include "runtime/buffer/event_cost.h"
#include "runtime/buffer/threads.h"
#include "runtime/os/lock.h"
#include "runtime/send/drain.h"
#include "runtime/send/namer.h"
#include "runtime/send/session.h"
#include "runtime/send/transport.h"
#include "runtime/sources/modules.h"
#include "runtime/sources/sources.h"
#include "wire/frame.h"

#define MS UINT64_C(1000000)
#define PERIOD_MS 10
#define VITALS_PERIOD_NS (50 * MS)
#define MODULES_PERIOD_NS (500 * MS)
#define GIVE_UP_NS (1000 * MS)
#define OPEN_TIMEOUT_NS (250 * MS)
#define STUCK_NS (1500 * MS)

/* What the controlling thread asks for, and what the sender has got to. */
enum {
    PHASE_RUNNING,
    PHASE_QUIET,
    PHASE_FINISHED
};

static struct {
    const pz_transport *transport; /* NULL under `record` */
    pz_link link;
    pz_drain drain;
    pz_namer namer;
    void *compressor;
    pz_os_thread thread;
    pz_status result;
    bool start_over;
    uint64_t poll_ns, vitals_ns, modules_ns;
    uint64_t resident_bytes;
    uint64_t flush_sequence;
} own;

static struct {
    _Alignas(PZ_CACHE_LINE) uint32_t asleep; /* with no thread: no caller is taking its place */
    uint32_t has_no_thread;
    uint32_t wake_below; /* free blocks */
    uint32_t asked;
    uint32_t reached;
    uint32_t rounds;
    /* A flush is asked for, covered by a pass, waits for that to be delivered, and is done. */
    uint32_t flush_asked;
    uint32_t flush_pending;
    uint32_t flushing;
    uint32_t flush_done;
} signals;

static PZ_THREAD_LOCAL bool is_sender;

bool pz_sender_is_caller(void)
{
    return is_sender;
}

static void stand_in(void);

static void rouse(void)
{
    if (!pz_swap(&signals.asleep, 0U))
        return;

    pz_os_errors errors = pz_os_save_errors();
    if (pz_peek(&signals.has_no_thread)) {
        pz_os_shield(stand_in);
        pz_store(&signals.asleep, 1U);
    } else {
        pz_os_wake(&signals.asleep);
    }
    pz_os_restore_errors(errors);
}

void pz_sender_wake(void)
{
    if (pz_peek(&signals.asleep) && pz_peek(&signals.wake_below) > 0)
        rouse();
}

void pz_sender_note_fill(void)
{
    if (pz_pool_free_blocks(&pz_now.buffer) < pz_peek(&signals.wake_below))
        pz_sender_wake();
}

void pz_link_start_over(void)
{
    own.start_over = true;
}

static const pz_transport *transport_of(pz_output_kind kind)
{
    if (kind == PZ_OUTPUT_TCP)
        return &pz_tcp_transport;
    return kind == PZ_OUTPUT_RECORD ? NULL : &pz_file_transport;
}

pz_status pz_sender_open(const pz_settings *settings)
{
    const pz_buffer *buffer = &pz_now.buffer;
    const pz_transport *transport = transport_of(settings->output_kind);
    uint8_t *at = buffer->sender;

    own.start_over = false;
    own.poll_ns = own.vitals_ns = own.modules_ns = own.resident_bytes = own.flush_sequence = 0;
    pz_link_report(transport ? PZ_CONNECTION_CONNECTING : PZ_CONNECTION_CONNECTED, NULL);
    if (!transport)
        return PZ_OK;

    /* Touching it all now keeps the program's size from growing later. */
    memset(at, 0, buffer->sender_bytes);
    own.link = (pz_link){.target = settings->output,
                         .token = settings->token,
                         .session = settings->session,
                         .stream = pz_os_random() | 1,
                         .continues = settings->continues,
                         .upload_symbols = !(settings->flags & PZ_START_NO_SYMBOL_UPLOAD),
                         .state = pz_carve(&at, PZ_LINK_STATE_BYTES)};
    own.compressor = pz_carve(&at, pz_frame_compressor_bytes());
    pz_drain_init(&own.drain, buffer, pz_carve(&at, pz_drain_work_bytes(buffer)));
    /* A server asks for whole symbol files instead. */
    if (transport == &pz_file_transport)
        pz_namer_init(&own.namer, buffer, &at);
    own.link.ring.memory = at;
    own.link.ring.capacity = buffer->sender_bytes - (size_t)(at - buffer->sender);

    pz_status status = transport->open(&own.link);
    if (status == PZ_OK)
        own.transport = transport;
    return status;
}

void pz_sender_close(void)
{
    if (own.transport)
        own.transport->close(&own.link);
    own.transport = NULL;
    pz_namer_close(&own.namer);
}

void pz_sender_forget(void)
{
    pz_sender_close();
    memset(&signals, 0, sizeof signals);
}

/* False if the rest of the program has ended. */
static bool take_vitals(void)
{
    pz_poke(&pz_now.buffer.header->sender_cpu_ns, pz_os_thread_cpu_ns());
    /* A process that may never deliver its stream must not take the counts with it. */
    if (own.transport && (!own.link.continues || pz_connection_state() == PZ_CONNECTION_CONNECTED))
        pz_session_send_tally();

    pz_os_vitals vitals = pz_os_read_vitals();
    pz_record record = {PZ_RECORD_RESIDENT, .resident = {pz_ticks(), vitals.resident_bytes}};
    if (vitals.resident_bytes != 0 && vitals.resident_bytes != own.resident_bytes &&
        !pz_peek(&pz_now.paused) && !pz_peek(&pz_now.halted) && pz_define(&record))
        own.resident_bytes = vitals.resident_bytes;
    return !vitals.caller_is_alone;
}

/* Likewise. */
static bool take_samples(void)
{
    uint64_t now = pz_os_monotonic_ns();

    if (now - own.poll_ns < PERIOD_MS * MS / 2)
        return true;
    own.poll_ns = now;
    if (pz_peek(&pz_now.buffer.header->abandoned))
        pz_link_report(PZ_CONNECTION_FAILED, "perfzone record has ended");
    if (!pz_peek(&pz_now.halted)) {
        pz_threads_tend();
        pz_recording_tell_pause();
        pz_sources_poll();
        pz_event_cost_refine();
    }
    if (now - own.modules_ns >= MODULES_PERIOD_NS) {
        own.modules_ns = now;
        pz_modules_refresh();
    }
    /* Following the collector now spares a long run the wait at its exit. */
    if (!own.transport)
        (void)pz_modules_await_collector();
    if (now - own.vitals_ns < VITALS_PERIOD_NS)
        return true;
    own.vitals_ns = now;
    return take_vitals();
}

static bool in_pass(void)
{
    return own.drain.in_pass || pz_namer_is_busy(&own.namer);
}

/* Make at most one frame. False if the ring is too full. */
static bool make_frame(void)
{
    pz_link *link = &own.link;
    uint8_t *out =
        pz_ring_reserve(&link->ring, PZ_FRAME_HEADER_BYTES + pz_now.buffer.payload_bytes);

    if (!out)
        return false;
    if (!in_pass())
        signals.flush_pending = pz_load(&signals.flush_asked);
    if (!pz_namer_is_busy(&own.namer))
        pz_namer_take(&own.namer, pz_drain_next(&own.drain));

    pz_bytes payload = pz_namer_next(&own.namer);
    if (payload.bytes > 0) {
        size_t bytes = pz_frame_encode(PZ_FRAME_RECORDS, link->stream, link->ring.next_sequence,
                                       payload, own.compressor, out);
        pz_ring_commit(&link->ring, bytes);
        own.drain.sent_bytes += bytes;
    }
    return true;
}

/* One pass, as far as the ring allows. Returns how long the sender may then sleep, in ms. */
static uint32_t send_pass(void)
{
    pz_ring *ring = &own.link.ring;
    uint64_t sent_before = own.drain.sent_bytes;
    bool fits;
    bool more;

    if (pz_peek(&pz_now.flags) & PZ_START_NO_SYMBOL_UPLOAD)
        own.link.upload_symbols = false;
    do {
        fits = make_frame();
        more = own.transport->pump(&own.link);
    } while (fits && in_pass() && !pz_peek(&pz_now.halted));

    if (fits && !in_pass() && signals.flushing == pz_peek(&signals.flush_done)) {
        signals.flushing = signals.flush_pending;
        own.flush_sequence = ring->next_sequence;
    }
    if (ring->oldest_sequence >= own.flush_sequence)
        pz_store(&signals.flush_done, signals.flushing);

    /* While there is no room, writers that woke the sender would only waste its time. */
    pz_poke(&signals.wake_below, fits ? pz_pool_free_blocks(&pz_now.buffer) / 8 * 7 + 1 : 0);
    if (more || own.drain.sent_bytes - sent_before > pz_now.buffer.payload_bytes)
        return 0;
    bool urgent = !fits || pz_ring_unsent(ring).bytes > 0 ||
                  pz_peek(&signals.flush_asked) != pz_peek(&signals.flush_done);
    return urgent && pz_connection_state() == PZ_CONNECTION_CONNECTED ? 1 : PERIOD_MS;
}

static bool can_send(void)
{
    return own.transport && !pz_peek(&pz_now.halted);
}

static void count_round(void)
{
    pz_poke(&signals.rounds, pz_peek(&signals.rounds) + 1);
}

/* A short program may be deleted or rebuilt as soon as it ends, as by a test script. */
static void let_collector_open_modules(void)
{
    uint64_t deadline = pz_os_monotonic_ns() + OPEN_TIMEOUT_NS;

    while (pz_modules_await_collector() && !pz_peek(&pz_now.halted) &&
           pz_os_monotonic_ns() < deadline)
        pz_os_sleep_us(200);
}

static bool all_is_delivered(void)
{
    return own.drain.finished && !in_pass() && pz_ring_is_empty(&own.link.ring);
}

/*
 * A server may be reading but slow to acknowledge, as when its disk is busy. The program will not
 * be there to resend anything, so sent frames make way for the rest, while the socket takes them.
 */
static void send_rest_unacknowledged(void)
{
    pz_ring *ring = &own.link.ring;
    uint64_t progress_ns = pz_os_monotonic_ns();

    while (can_send() && !own.start_over && pz_connection_state() == PZ_CONNECTION_CONNECTED &&
           pz_os_monotonic_ns() - progress_ns < GIVE_UP_NS / 2) {
        uint64_t oldest = ring->oldest_sequence;

        pz_ring_acknowledge(ring, ring->next_sequence);
        if (all_is_delivered())
            return;
        if (ring->oldest_sequence != oldest)
            progress_ns = pz_os_monotonic_ns();
        if (send_pass() > 0)
            pz_os_sleep_us(500);
        count_round();
    }
}

static pz_status send_rest(void)
{
    pz_ring *ring = &own.link.ring;
    uint64_t delivered = ring->oldest_sequence;
    uint64_t progress_ns = pz_os_monotonic_ns();

    own.link.is_ending = true;
    pz_drain_end(&own.drain, PZ_END_STOPPED);
    while (can_send() && !own.start_over) {
        bool idle = send_pass() > 0;

        if (all_is_delivered())
            return PZ_OK;
        count_round();
        if (ring->oldest_sequence != delivered) {
            delivered = ring->oldest_sequence;
            progress_ns = pz_os_monotonic_ns();
        } else if (own.link.gives_up || pz_os_monotonic_ns() - progress_ns > GIVE_UP_NS) {
            if (pz_ring_unsent(ring).bytes == 0)
                send_rest_unacknowledged();
            return PZ_ERR_TIMEOUT;
        } else if (idle) {
            pz_os_sleep_us(500);
        }
    }
    return PZ_ERR_IO;
}

static void deliver_rest(void)
{
    pz_event_cost_refine();
    if (is_sender)
        pz_poke(&pz_now.buffer.header->sender_cpu_ns, pz_os_thread_cpu_ns());
    if (!own.transport)
        let_collector_open_modules();
    own.result = own.transport ? send_rest() : PZ_OK;
    /* A reader sees that a stream has no end, but not that there was one at all. */
    if (own.result != PZ_OK && !own.link.has_sent)
        pz_session_count_missing(PZ_MISSING_UNREACHABLE);
}

/* One pass on a thread of the host, which has a lease or has control. */
static void stand_in(void)
{
    uint64_t cpu_ns = pz_os_thread_cpu_ns();

    if (!can_send() || own.start_over)
        return;
    is_sender = true;
    pz_inside++;
    send_pass();
    pz_inside--;
    is_sender = false;
    /* Nothing else would try again after a pass that found no room. */
    if (pz_peek(&signals.wake_below) == 0)
        pz_poke(&signals.wake_below, 1U);
    pz_add(&pz_now.buffer.header->sender_cpu_ns, pz_os_thread_cpu_ns() - cpu_ns);
}

static void reach(uint32_t phase)
{
    pz_store(&signals.reached, phase);
    pz_os_wake(&signals.reached);
}

static void run(void *unused)
{
    (void)unused;
    is_sender = true;
    pz_inside = 1;
    for (uint32_t asked; (asked = pz_load(&signals.asked)) != PHASE_FINISHED;) {
        uint32_t sleep_ms = PERIOD_MS;

        if (asked == PHASE_QUIET) {
            /* A short recording may have had no sample yet. */
            if (pz_peek(&signals.reached) != PHASE_QUIET)
                take_vitals();
            reach(PHASE_QUIET);
        } else if (!take_samples()) {
            /* After main's pthread_exit() or ExitThread(), the process ends with this thread. */
            pz_inside = 0;
            pz_os_leave_last();
            return;
        }
        if (own.start_over) {
            if (asked == PHASE_RUNNING && !pz_peek(&pz_now.halted) && pz_recording_start_over())
                sleep_ms = 0;
        } else if (can_send()) {
            sleep_ms = send_pass();
        }
        count_round();
        if (sleep_ms > 0) {
            pz_swap(&signals.asleep, 1U);
            if (pz_load(&signals.asked) == asked)
                pz_os_wait(&signals.asleep, 1, sleep_ms);
            pz_poke(&signals.asleep, 0U);
        }
    }
    deliver_rest();
    reach(PHASE_FINISHED);
}

void pz_sender_start(void)
{
    pz_poke(&signals.asked, (uint32_t)PHASE_RUNNING);
    pz_poke(&signals.reached, (uint32_t)PHASE_RUNNING);
    pz_poke(&signals.wake_below, 0U);
    pz_poke(&signals.asleep, 0U);
    pz_poke(&signals.has_no_thread, 0U);
    /* From here on the process is in the trace, however soon it dies. */
    pz_os_shield(stand_in);

    own.thread = (pz_os_thread){.run = run};
    if (pz_os_thread_start(&own.thread))
        return;
    pz_define_notice("a process could start no thread (see `ulimit -u`), so its own threads sent "
                     "its events, and its resident size was not sampled");
    pz_poke(&signals.has_no_thread, 1U);
    pz_store(&signals.asleep, 1U);
}

/* False if the sender shows no sign of life, as in a write to a dead network drive. */
static bool ask(uint32_t phase)
{
    uint32_t rounds = pz_peek(&signals.rounds);
    uint64_t alive_ns = pz_os_monotonic_ns();

    /* Still stuck since the last request: that wait counts for this one too. */
    if (phase == PHASE_FINISHED && pz_load(&signals.reached) != PHASE_QUIET)
        alive_ns -= STUCK_NS;
    pz_swap(&signals.asked, phase);
    rouse();
    for (uint32_t reached; (reached = pz_load(&signals.reached)) != phase;) {
        pz_os_wait(&signals.reached, reached, PERIOD_MS);
        if (pz_peek(&signals.rounds) != rounds) {
            rounds = pz_peek(&signals.rounds);
            alive_ns = pz_os_monotonic_ns();
        } else if (pz_os_monotonic_ns() - alive_ns > STUCK_NS) {
            return false;
        }
    }
    return true;
}

bool pz_sender_quiet(void)
{
    return is_sender || signals.has_no_thread || ask(PHASE_QUIET);
}

pz_status pz_sender_finish(void)
{
    if (signals.has_no_thread && !pz_swap(&signals.asleep, 0U))
        return PZ_ERR_BUSY;
    if (is_sender || signals.has_no_thread) {
        pz_os_shield(deliver_rest);
        return own.result;
    }

    bool ended = ask(PHASE_FINISHED);
    pz_os_thread_finish(&own.thread, ended);
    return ended ? own.result : PZ_ERR_BUSY;
}

pz_status pz_flush(uint32_t timeout_ms)
{
    pz_os_errors errors = pz_os_save_errors();
    uint64_t deadline = pz_os_monotonic_ns() + timeout_ms * MS;
    uint32_t ticket = pz_add(&signals.flush_asked, 1U) + 1;
    pz_status status = PZ_ERR_TIMEOUT;
    bool has_roused = false;

    pz_recording_wake();
    do {
        pz_lease lease = pz_lease_pin();
        if (!lease.writer) {
            status = PZ_ERR_STATE;
            break;
        }
        /* What is in shared memory is already safe from whatever happens to the program. */
        bool shared = pz_now.buffer.sender_bytes == 0;
        if (!has_roused || pz_peek(&signals.has_no_thread))
            rouse();
        has_roused = true;
        pz_lease_drop(lease);
        if (pz_peek(&pz_now.halted))
            status = PZ_ERR_IO;
        else if (shared || (int32_t)(pz_load(&signals.flush_done) - ticket) >= 0)
            status = PZ_OK;
        else
            pz_os_sleep_us(200);
    } while (status == PZ_ERR_TIMEOUT && pz_os_monotonic_ns() < deadline);
    pz_os_restore_errors(errors);
    return status;
}

/* SPDX-License-Identifier: MIT */
/* The sender thread, and the calls that wait for it. */
#include "runtime/send/sender.h"

#include "runtime/buffer/definitions.h"
#include "runtime/buffer/event_cost.h"
#include "runtime/buffer/threads.h"
#include "runtime/send/delivery.h"
#include "runtime/send/polling.h"
#include "runtime/sources/sampling.h"

#define MS UINT64_C(1000000)
#define STUCK_NS (1500 * MS)

/* What the controlling thread asks for, and what the sender has got to. */
enum {
    PHASE_RUNNING,
    PHASE_QUIET,
    PHASE_FINISHED
};

static struct {
    pz_os_thread thread;
    pz_status result;
} own;

static struct {
    _Alignas(PZ_CACHE_LINE) uint32_t asleep; /* with no thread: no caller is taking its place */
    uint32_t has_no_thread;
    uint32_t asked;
    uint32_t reached;
} signals;

static PZ_THREAD_LOCAL bool is_sender;

bool pz_sender_is_caller(void)
{
    return is_sender;
}

void pz_sender_enlist_caller(void)
{
    is_sender = true;
    pz_inside = 1;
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
    if (pz_peek(&signals.asleep) && pz_peek(&pz_delivery_signals.wake_below) > 0)
        rouse();
}

void pz_sender_note_fill(void)
{
    if (pz_pool_free_blocks(&pz_now.buffer) < pz_peek(&pz_delivery_signals.wake_below))
        pz_sender_wake();
}

pz_status pz_sender_open(const pz_settings *settings)
{
    pz_polling_reset();
    return pz_delivery_open(settings);
}

void pz_sender_close(void)
{
    pz_delivery_close();
}

void pz_sender_forget(void)
{
    pz_delivery_forget();
    memset(&signals, 0, sizeof signals);
}

static void deliver_rest(void)
{
    pz_event_cost_refine();
    if (is_sender)
        pz_poke(&pz_now.buffer.header->sender_cpu_ns, pz_os_thread_cpu_ns() + pz_sampling_cpu_ns());
    own.result = pz_delivery_finish();
}

/* One pass on a thread of the program, which has a lease or is starting the recording. */
static void stand_in(void)
{
    uint64_t cpu_ns = pz_os_thread_cpu_ns();

    if (!pz_delivery_can_send() || pz_delivery_must_start_over())
        return;
    is_sender = true;
    pz_inside++;
    pz_delivery_pass();
    pz_inside--;
    is_sender = false;
    /* Nothing else would try again after a pass that found no space. */
    if (pz_peek(&pz_delivery_signals.wake_below) == 0)
        pz_poke(&pz_delivery_signals.wake_below, 1U);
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
    pz_sender_enlist_caller();
    for (uint32_t asked; (asked = pz_load(&signals.asked)) != PHASE_FINISHED;) {
        uint32_t sleep_ms = PZ_DELIVERY_PERIOD_MS;

        if (asked == PHASE_QUIET) {
            /* A short recording may not have read its resident size yet. */
            if (pz_peek(&signals.reached) != PHASE_QUIET)
                pz_polling_read_vitals();
            reach(PHASE_QUIET);
        } else if (!pz_polling_run()) {
            /* After main's pthread_exit() or ExitThread(), the process ends with this thread. */
            pz_inside = 0;
            pz_os_leave_last();
            return;
        }
        if (pz_delivery_must_start_over()) {
            if (asked == PHASE_RUNNING && !pz_peek(&pz_now.halted) && pz_recording_start_over())
                sleep_ms = 0;
        } else if (pz_delivery_can_send()) {
            sleep_ms = pz_delivery_pass();
        }
        pz_delivery_count_round();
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
    pz_poke(&pz_delivery_signals.wake_below, 0U);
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
    uint32_t rounds = pz_peek(&pz_delivery_signals.rounds);
    uint64_t alive_ns = pz_os_monotonic_ns();

    /* Still stuck since the last request: that wait counts for this one too. */
    if (phase == PHASE_FINISHED && pz_load(&signals.reached) != PHASE_QUIET)
        alive_ns -= STUCK_NS;
    pz_swap(&signals.asked, phase);
    rouse();
    for (uint32_t reached; (reached = pz_load(&signals.reached)) != phase;) {
        pz_os_wait(&signals.reached, reached, PZ_DELIVERY_PERIOD_MS);
        if (pz_peek(&pz_delivery_signals.rounds) != rounds) {
            rounds = pz_peek(&pz_delivery_signals.rounds);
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
    uint32_t ticket = pz_add(&pz_delivery_signals.flush_asked, 1U) + 1;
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
        else if (shared || (int32_t)(pz_load(&pz_delivery_signals.flush_done) - ticket) >= 0)
            status = PZ_OK;
        else
            pz_os_sleep_us(200);
    } while (status == PZ_ERR_TIMEOUT && pz_os_monotonic_ns() < deadline);
    pz_os_restore_errors(errors);
    return status;
}

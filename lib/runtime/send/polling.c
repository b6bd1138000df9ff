/* SPDX-License-Identifier: MIT */
/* What the sender reads at intervals, and how often. */
#include "runtime/send/polling.h"

#include "runtime/buffer/definitions.h"
#include "runtime/buffer/event_cost.h"
#include "runtime/buffer/threads.h"
#include "runtime/ring/ring.h"
#include "runtime/send/delivery.h"
#include "runtime/send/session.h"
#include "runtime/send/transport.h"
#include "runtime/sources/modules.h"
#include "runtime/sources/sampling.h"
#include "runtime/sources/sources.h"

#define MS UINT64_C(1000000)
#define VITALS_PERIOD_NS (50 * MS)
#define MODULES_PERIOD_NS (500 * MS)

static struct {
    uint64_t poll_ns, vitals_ns, modules_ns; /* when each was last done */
    uint64_t resident_bytes;                 /* as last recorded */
} own;

void pz_polling_reset(void)
{
    memset(&own, 0, sizeof own);
}

bool pz_polling_read_vitals(void)
{
    pz_poke(&pz_now.buffer.header->sender_cpu_ns, pz_os_thread_cpu_ns() + pz_sampling_cpu_ns());
    /* A process that may never deliver its stream must leave the counts of missing processes to
     * another. */
    if (pz_delivery_is_likely())
        pz_session_send_tally();

    pz_os_vitals vitals = pz_os_read_vitals();
    pz_record record = {PZ_RECORD_RESIDENT, .resident = {pz_ticks(), vitals.resident_bytes}};
    if (vitals.resident_bytes != 0 && vitals.resident_bytes != own.resident_bytes &&
        !pz_peek(&pz_now.paused) && !pz_peek(&pz_now.halted) && pz_define(&record))
        own.resident_bytes = vitals.resident_bytes;
    return !vitals.caller_is_alone;
}

bool pz_polling_run(void)
{
    uint64_t now = pz_os_monotonic_ns();

    if (now - own.poll_ns < PZ_DELIVERY_PERIOD_MS * MS / 2 && !pz_history_is_wanted())
        return true;
    own.poll_ns = now;
    if (now - own.vitals_ns >= VITALS_PERIOD_NS && !pz_sampling_is_busy()) {
        own.vitals_ns = now;
        if (!pz_polling_read_vitals())
            return false;
    }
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
    /* Seeing now which modules the collector has opened saves a wait at exit. */
    if (!pz_delivery_has_transport())
        (void)pz_modules_await_collector();
    return true;
}

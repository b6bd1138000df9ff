/* SPDX-License-Identifier: MIT */
/* The queue of ended regions: any thread adds to it, and only the sender takes from it. */
#include "runtime/sources/late_counters.h"

#include "runtime/buffer/definitions.h"
#include "runtime/os/lock.h"
#include "runtime/sources/counter_data.h"
#include "runtime/sources/sources.h"

enum {
    QUEUE_LENGTH = 2048,
    LOCK_TIMEOUT_MS = 10,
    ANSWER_TIMEOUT_NS = 2000000000, /* after which it stops holding up the ones behind it */
    FINISH_TIMEOUT_NS = 500000000,
    FINISH_STEP_MS = 20
};

typedef struct awaited {
    uint64_t thread;
    uint64_t since_ns;
    pz_region region;
} awaited;

static struct {
    pz_counters *set;
    awaited *queue;
    uint64_t added, answered; /* the Nth region added has ticket N */
    uint32_t lock;
} own;

void pz_late_counters_start(pz_counters *set)
{
    pz_region trial;

    pz_region_begin(set, &trial);
    pz_region_end(set, &trial);
    own.set = set;
    own.added = own.answered = own.lock = 0;
    own.queue = pz_region_ready(set, &trial) ? NULL : pz_os_map(QUEUE_LENGTH * sizeof *own.queue);
}

uint64_t pz_late_counters_expect(uint32_t thread, const pz_region *region)
{
    uint64_t ticket = 0;

    if (!own.queue || !pz_lock_take(&own.lock, LOCK_TIMEOUT_MS))
        return 0;
    if (own.added - pz_load(&own.answered) < QUEUE_LENGTH) {
        own.queue[own.added % QUEUE_LENGTH] = (awaited){thread, pz_os_monotonic_ns(), *region};
        ticket = own.added + 1;
        pz_store(&own.added, ticket);
    }
    pz_lock_give(&own.lock);
    return ticket;
}

/* False if the oldest region has to stay in the queue. */
static bool answer_oldest(uint32_t timeout_ms, bool give_up)
{
    awaited *oldest = &own.queue[own.answered % QUEUE_LENGTH];
    pz_region_result result;
    uint8_t data[PZ_ZONE_COUNTS_MAX_BYTES];

    /* After a timeout the result says that nothing was measured, which is then the answer. */
    if (pz_region_wait(own.set, &oldest->region, timeout_ms, &result) != PZ_OK && !give_up &&
        pz_os_monotonic_ns() - oldest->since_ns < ANSWER_TIMEOUT_NS)
        return false;
    pz_record record = {PZ_RECORD_LATE_COUNTERS,
                        .late_counters = {oldest->thread,
                                          own.answered + 1,
                                          {data, pz_counters_encode(&result, data)}}};
    if (!pz_define(&record) && !give_up)
        return false;
    pz_store(&own.answered, own.answered + 1);
    return true;
}

void pz_late_counters_poll(void)
{
    while (own.queue && own.answered < pz_load(&own.added) && answer_oldest(0, false)) {
    }
}

void pz_late_counters_finish(void)
{
    uint64_t deadline_ns = pz_os_monotonic_ns() + FINISH_TIMEOUT_NS;

    while (own.queue && own.answered < pz_load(&own.added)) {
        bool too_late = pz_os_monotonic_ns() > deadline_ns;
        answer_oldest(too_late ? 0 : FINISH_STEP_MS, too_late);
    }
}

void pz_late_counters_forget(void)
{
    if (own.queue)
        pz_os_unmap(own.queue, QUEUE_LENGTH * sizeof *own.queue);
    own.queue = NULL;
}

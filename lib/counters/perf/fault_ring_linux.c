/* SPDX-License-Identifier: MIT */
/* Setting up the ring that counts a thread's page faults. */
#include "counters/perf/fault_ring.h"

enum {
    RING_PAGES = 1
};

void pz_fault_ring_open(const pz_perf_code *code, pz_fault_ring *ring)
{
    struct perf_event_attr attr = pz_perf_attr(code);
    attr.sample_period = 1;
    /* Nobody polls the ring, and each wake-up is an interrupt: have as few as the kernel allows. */
    attr.watermark = 1;
    attr.wakeup_watermark = UINT32_MAX;

    int fd = pz_perf_sys_open_ownerless(&attr, -1);
    ring->page = fd >= 0 ? pz_perf_map(fd, RING_PAGES, false) : NULL;
    if (fd >= 0)
        pz_perf_close(fd);

    ring->fallback.count = 0;
    if (!ring->page)
        pz_counter_group_start(&(pz_group_plan){.count = 1, .codes = {*code}}, &ring->fallback);
}

void pz_fault_ring_close(pz_fault_ring *ring, bool unmap)
{
    if (unmap)
        pz_perf_unmap(ring->page, RING_PAGES);
    ring->page = NULL;
    pz_counter_group_close(&ring->fallback, unmap);
}

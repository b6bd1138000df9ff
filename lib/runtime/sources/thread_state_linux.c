/* SPDX-License-Identifier: MIT */
/*
 * Thread state from perf's switch records, which need no privilege. The kernel writes them into a
 * ring for each thread, and the sender passes them on. A ring is only a mapping: it takes no
 * descriptor. Whenever records may be missing, the state is sent as unknown.
 */
#include "runtime/sources/thread_state.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "counters/perf/calls.h"
#include "runtime/buffer/definitions.h"
#include "runtime/os/lock.h"
#include "runtime/recording.h"

enum {
    BATCH_ENTRIES = 256,
    FULL_MARGIN_BYTES = 128, /* with less room than this, the kernel may have dropped a record */
    LOCK_TIMEOUT_MS = 2000
};

/* PERF_RECORD_SWITCH, with the time and the CPU. */
typedef struct switch_record {
    struct perf_event_header header;
    uint64_t ns;
    uint32_t cpu, reserved;
} switch_record;

/* What has been made of a ring's records so far. */
typedef struct progress {
    pz_switch_entry latest; /* the last change of state */
    bool latest_is_unsent;  /* so it has to go ahead of anything newer */
    bool in_pause;          /* what was last sent is "unknown", since recording is paused */
} progress;

typedef struct switch_ring {
    struct perf_event_mmap_page *page; /* NULL if the slot has no ring */
    uint32_t data_pages;
    uint32_t lock;
    uint32_t thread;
    progress sent;
} switch_ring;

typedef struct batch {
    progress after; /* becomes the ring's once the batch is sent */
    bool paused;
    uint32_t count;
    pz_switch_entry entries[BATCH_ENTRIES];
} batch;

static struct {
    switch_ring *rings; /* by slot; NULL while there is no thread state */
    size_t rings_bytes;
    /* Held throughout: the kernel takes milliseconds to get ready for the first such event. */
    struct perf_event_mmap_page *first_event;
    uint32_t live_rings;
    uint32_t has_complained;
    bool was_paused;
} own;

static int open_switch_event(bool enabled)
{
    struct perf_event_attr attr = pz_perf_dummy_attr();

    attr.disabled = !enabled;
    attr.context_switch = attr.sample_id_all = attr.use_clockid = attr.watermark = 1;
    attr.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    attr.clockid = CLOCK_MONOTONIC_RAW;
    attr.wakeup_watermark = UINT32_MAX;
    return enabled ? pz_perf_sys_open_ownerless(&attr, -1) : pz_perf_sys_open(&attr, -1);
}

/* Once for the recording. An `error` of 0 is a mapping that failed. */
static void complain(const char *what, int error)
{
    char text[PZ_EVENT_REASON_BYTES + 64];
    char reason[PZ_EVENT_REASON_BYTES] = "out of locked memory; raise `ulimit -l`";

    if (pz_swap(&own.has_complained, 1U))
        return;
    if (error)
        pz_perf_explain(error, &(pz_perf_code){.type = PERF_TYPE_SOFTWARE}, reason, sizeof reason);
    snprintf(text, sizeof text, "%s: %s", what, reason);
    pz_define_notice(text);
}

void pz_thread_state_start(void)
{
    own.has_complained = own.live_rings = 0;
    own.was_paused = false;

    int fd = open_switch_event(false);
    if (fd < 0) {
        complain("thread state is not recorded", -fd);
        return;
    }
    own.first_event = pz_perf_map(fd, 0, false);
    pz_perf_close(fd);
    own.rings_bytes = pz_now.buffer.slot_count * sizeof *own.rings;
    own.rings = pz_os_map(own.rings_bytes);
    if (!own.rings)
        complain("thread state is not recorded", ENOMEM);
}

/* Locked memory is scarce, and a program with few threads is likelier to switch each one often. */
static uint32_t pages_for_new_ring(void)
{
    uint32_t live = pz_peek(&own.live_rings);
    uint32_t kilobytes = live < 8 ? 128 : live < 64 ? 32 : 8;
    uint32_t pages = kilobytes * 1024 / (uint32_t)getpagesize();
    return pages ? pages : 1;
}

void pz_thread_state_attach(uint32_t thread, uint32_t slot)
{
    if (!own.rings)
        return;
    switch_ring *ring = &own.rings[slot];
    int fd = open_switch_event(true);
    uint32_t pages = pages_for_new_ring();
    struct perf_event_mmap_page *page = NULL;

    while (fd >= 0 && pages > 0 && !(page = pz_perf_map(fd, pages, true)))
        pages /= 4;
    if (fd >= 0)
        pz_perf_close(fd);
    if (!page || !pz_lock_take(&ring->lock, LOCK_TIMEOUT_MS)) {
        pz_perf_unmap(page, pages);
        complain("some threads have no thread state", fd < 0 ? -fd : 0);
        return;
    }

    ring->page = page;
    ring->data_pages = pages;
    ring->thread = thread;
    ring->sent = (progress){{pz_os_monotonic_ns(), PZ_SWITCH_RUNNING, (uint32_t)sched_getcpu()},
                            .latest_is_unsent = true};
    pz_add(&own.live_rings, 1U);
    pz_lock_give(&ring->lock);
}

/* Records are whole words, but may wrap round the ring's end. */
static switch_record record_at(const struct perf_event_mmap_page *page, uint64_t position)
{
    const char *data = (const char *)page + page->data_offset;
    switch_record record;

    for (size_t at = 0; at < sizeof record; at += sizeof(uint64_t))
        memcpy((char *)&record + at, data + ((position + at) & (page->data_size - 1)),
               sizeof(uint64_t));
    return record;
}

static uint32_t state_after(const switch_record *record)
{
    if (!(record->header.misc & PERF_RECORD_MISC_SWITCH_OUT))
        return PZ_SWITCH_RUNNING;
    return record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? PZ_SWITCH_PREEMPTED
                                                                     : PZ_SWITCH_BLOCKED;
}

static void note_change(batch *out, pz_switch_entry entry)
{
    if (!out->paused)
        out->entries[out->count++] = entry;
    else if (!out->after.in_pause)
        out->entries[out->count++] = (pz_switch_entry){entry.monotonic_ns, PZ_SWITCH_UNKNOWN};
    out->after = (progress){entry, out->paused, out->paused};
}

static pz_switch_entry unknown_after(const progress *so_far)
{
    return (pz_switch_entry){so_far->latest.monotonic_ns + 1, PZ_SWITCH_UNKNOWN};
}

static bool owes_latest(const progress *so_far, bool paused)
{
    return so_far->latest_is_unsent && !(paused && so_far->in_pause);
}

/* Takes records from `tail` on until the batch is all but full, and gives where it stopped. */
static uint64_t fill_batch(batch *out, const struct perf_event_mmap_page *page, uint64_t tail,
                           uint64_t head)
{
    if (owes_latest(&out->after, out->paused)) {
        out->entries[out->count++] = out->after.latest;
        out->after.latest_is_unsent = out->after.in_pause = false;
    }
    while (tail < head && out->count < BATCH_ENTRIES - 1) {
        switch_record record = record_at(page, tail);
        if (record.header.type == PERF_RECORD_LOST)
            note_change(out, unknown_after(&out->after));
        else if (record.header.type == PERF_RECORD_SWITCH &&
                 record.ns > out->after.latest.monotonic_ns)
            note_change(out, (pz_switch_entry){record.ns, state_after(&record), record.cpu});
        tail += record.header.size;
    }
    return tail;
}

/* Sites and threads share the ring of definitions, and matter more. */
static bool definitions_are_crowded(void)
{
    const pz_buffer_header *header = pz_now.buffer.header;
    uint64_t freed = pz_load(&header->freed[PZ_SPACE_DEFINITIONS]);
    return pz_peek(&header->definitions_head) - freed > pz_now.buffer.definitions_bytes / 2;
}

static bool send_entries(uint32_t thread, const pz_switch_entry *entries, size_t count)
{
    pz_bytes bytes = {(const uint8_t *)entries, count * sizeof *entries};
    return count == 0 || pz_define(&(pz_record){PZ_RECORD_SWITCHES, .switches = {thread, bytes}});
}

/* With the ring locked. False if some of it had to stay there, for lack of room. */
static bool drain(switch_ring *ring, bool paused, bool last_chance)
{
    uint64_t head = pz_load(&ring->page->data_head), tail = ring->page->data_tail;
    bool was_full = head - tail > ring->page->data_size - FULL_MARGIN_BYTES;

    while (tail < head || owes_latest(&ring->sent, paused)) {
        if (!last_chance && definitions_are_crowded())
            return false;
        batch out = {ring->sent, paused};
        tail = fill_batch(&out, ring->page, tail, head);
        if (tail == head && was_full)
            note_change(&out, unknown_after(&out.after));
        if (!send_entries(ring->thread, out.entries, out.count))
            return false;
        ring->sent = out.after;
        pz_store(&ring->page->data_tail, tail);
    }
    return true;
}

void pz_thread_state_poll(void)
{
    if (!own.rings)
        return;
    /* Only what falls wholly inside a pause is left out. */
    bool is_paused = pz_peek(&pz_now.paused), paused = is_paused && own.was_paused;
    uint32_t slots = pz_peek(&pz_now.buffer.header->slots_used);
    pz_switch_entry horizon = {pz_os_monotonic_ns(), PZ_SWITCH_UNKNOWN};
    bool all_sent = pz_peek(&own.live_rings) > 0;

    own.was_paused = is_paused;
    for (uint32_t slot = 0; slot < slots && slot < pz_now.buffer.slot_count; slot++) {
        switch_ring *ring = &own.rings[slot];
        if (!pz_lock_take(&ring->lock, 0)) {
            all_sent = false;
            continue;
        }
        all_sent &= !ring->page || drain(ring, paused, false);
        pz_lock_give(&ring->lock);
    }
    /* `record` saves a dead program's last zones, but the rings die with the program. */
    if (all_sent && pz_now.buffer.sender_bytes == 0 && !definitions_are_crowded())
        send_entries(0, &horizon, 1);
}

void pz_thread_state_detach(uint32_t slot)
{
    switch_ring *ring = own.rings ? &own.rings[slot] : NULL;
    if (!ring || !pz_lock_take(&ring->lock, LOCK_TIMEOUT_MS))
        return;
    if (ring->page) {
        if (!drain(ring, false, true)) {
            pz_switch_entry unknown = unknown_after(&ring->sent);
            send_entries(ring->thread, &unknown, 1);
        }
        pz_perf_unmap(ring->page, ring->data_pages);
        pz_add(&own.live_rings, UINT32_MAX);
        ring->page = NULL;
    }
    pz_lock_give(&ring->lock);
}

void pz_thread_state_forget(void)
{
    if (own.rings)
        pz_os_unmap(own.rings, own.rings_bytes);
    own.rings = NULL;
    own.first_event = NULL;
}

void pz_thread_state_stop(void)
{
    for (uint32_t slot = 0; own.rings && slot < pz_now.buffer.slot_count; slot++)
        pz_thread_state_detach(slot);
    pz_perf_unmap(own.first_event, 0);
    pz_thread_state_forget();
}

/* SPDX-License-Identifier: MIT */
/*
 * Writers lie outside the buffer and are never freed, because pz_stop() must be able to look at
 * any of them, and any of them at itself, whatever the others are doing.
 */
#include "runtime/buffer/threads.h"

#include "runtime/buffer/definitions.h"
#include "runtime/buffer/space.h"
#include "runtime/markup/fibers.h"
#include "runtime/markup/functions.h"
#include "runtime/markup/thread_names.h"
#include "runtime/markup/zones.h"
#include "runtime/sources/sources.h"

#define MAX_WRITERS PZ_ZONE_OF_FIBER
#define EVICT_TIMEOUT_NS 2000000000

/* A fork child sees zeros here, even before its fork handlers run, or if they never do. */
typedef struct writer_table {
    uint32_t valid;
    uint32_t used;
    uint32_t claimed[MAX_WRITERS];
    pz_thread_writer writers[MAX_WRITERS];
} writer_table;

static pz_thread_writer no_writer;
static pz_thread_writer exited_writer;
static writer_table *table;
static uint32_t writer_capacity;
static uint32_t last_thread;
static uint32_t slots_are_short;
static uint64_t zones_lost_with_no_lease;

pz_window pz_idle_window, pz_detour_window;
/* The inline path names it only in assembly, which link-time optimisation does not read. */
PZ_USED PZ_THREAD_LOCAL pz_writer_head *pz_this_writer = &no_writer.head;

bool pz_threads_prepare(void)
{
    if (!table) {
        /* Under a limit on memory there is space for few threads anyway. */
        writer_capacity = pz_os_can_spare(sizeof *table) ? MAX_WRITERS : 256;
        table = pz_os_map_unforked(offsetof(writer_table, writers) +
                                   writer_capacity * sizeof *table->writers);
    }
    if (!table)
        return false;
    pz_poke(&table->valid, 1U);
    pz_poke(&zones_lost_with_no_lease, UINT64_C(0));
    last_thread = 0;
    pz_zones_reset();
    pz_fiber_table_reset();
    return true;
}

void pz_threads_forget(void)
{
    pz_this_writer = &no_writer.head;
    if (table && table->valid) {
        memset(table->writers, 0, table->used * sizeof *table->writers);
        memset(table->claimed, 0, table->used * sizeof *table->claimed);
        table->used = 0;
    }
}

static pz_thread_writer *claim_writer(void)
{
    for (uint32_t i = 0; i < writer_capacity; i++) {
        pz_thread_writer *writer = &table->writers[i];
        uint32_t used;

        if (pz_peek(&table->claimed[i]) || !pz_swap_if(&table->claimed[i], 0U, 1U))
            continue;
        pz_poke(&writer->head.window, &pz_idle_window);
        pz_poke(&writer->tid, pz_os_thread_id());
        do
            used = pz_peek(&table->used);
        while (used <= i && !pz_swap_if(&table->used, used, i + 1));
        pz_this_writer = &writer->head;
        pz_os_watch_thread();
        return writer;
    }
    return NULL;
}

static void release_writer(pz_thread_writer *writer)
{
    pz_poke(&writer->tid, UINT64_C(0));
    pz_store(&writer->head.top, UINT64_C(0));
    pz_store(&table->claimed[writer - table->writers], 0U);
}

pz_thread_writer *pz_threads_writer(uint32_t number)
{
    return number < pz_load(&table->used) ? &table->writers[number] : NULL;
}

void pz_threads_note_pause(void)
{
    for (uint32_t i = 0; i < pz_load(&table->used); i++) {
        pz_thread_writer *writer = &table->writers[i];

        pz_swap(&writer->saw_pause, 1U);

        pz_window *window = pz_load(&writer->head.window);
        if (window && window != &pz_idle_window)
            pz_swap_if(&writer->head.window, window, &pz_detour_window);
    }
}

pz_lease pz_lease_pin(void)
{
    pz_thread_writer *writer = (pz_thread_writer *)pz_this_writer;

    if (!pz_load(&pz_now.open) || !pz_peek(&table->valid) || writer == &exited_writer)
        return (pz_lease){0};
    if (writer == &no_writer) {
        pz_os_errors errors = pz_os_save_errors();
        pz_inside++;
        pz_compiler_barrier();
        writer =
            pz_this_writer == &no_writer.head ? claim_writer() : (pz_thread_writer *)pz_this_writer;
        pz_compiler_barrier();
        pz_inside--;
        pz_os_restore_errors(errors);
    }
    if (!writer || pz_peek(&writer->head.top) == PZ_BUSY)
        return (pz_lease){0};

    pz_lease lease = {writer, pz_peek(&writer->head.top)};
    pz_poke(&writer->head.top, PZ_BUSY);
    pz_compiler_barrier();
    if (pz_load(&pz_now.open))
        return lease;
    pz_lease_drop(lease);
    return (pz_lease){0};
}

static bool some_slot_will_be_free(const pz_buffer *buffer)
{
    for (uint32_t i = 0; i < buffer->slot_count; i++) {
        if (pz_peek(&buffer->slots[i].state) != PZ_SLOT_LIVE)
            return true;
    }
    return false;
}

static pz_slot *take_slot(void)
{
    const pz_buffer *buffer = &pz_now.buffer;
    pz_space_wait wait = {PZ_SPACE_SLOTS};
    pz_slot *slot;

    while (!(slot = pz_slot_take(buffer))) {
        pz_poke(&slots_are_short, 1U);
        if (!some_slot_will_be_free(buffer) || !pz_space_await(&wait))
            return NULL;
    }
    return slot;
}

static bool define_thread(const pz_thread_writer *writer, pz_slot *slot)
{
    pz_thread_names names = pz_thread_names_read();
    pz_record record = {PZ_RECORD_THREAD,
                        .thread = {UINT32_MAX, writer->tid, pz_ticks(), names.name, names.group}};

    if (!pz_definitions_lock(&record))
        return false;
    record.thread.id = slot->thread = ++last_thread;
    pz_definitions_put(&record);
    pz_definitions_unlock();
    return true;
}

static bool attach(pz_lease *lease)
{
    pz_thread_writer *writer = lease->writer;
    /* The block comes first: when the pool is empty, this is the cheap way to fail. */
    uint32_t block = pz_space_take_block();
    pz_slot *slot = block ? take_slot() : NULL;

    if (!slot || !define_thread(writer, slot)) {
        if (slot)
            pz_store(&slot->state, (uint32_t)PZ_SLOT_FREE);
        if (block)
            pz_pool_give(&pz_now.buffer, block, block, 1);
        return false;
    }
    slot->first_block = block;
    slot->lost_zones = slot->lost_others = slot->lost_from_ticks = slot->lost_to_ticks = 0;
    slot->costly_ticks = 0;
    slot->window.ticks_high = writer->ticks_high = UINT32_MAX;
    writer->slot = slot;
    writer->call = NULL;
    writer->first_call_block = writer->untracked_calls = 0;
    writer->in_gap = false;
    pz_poke(&writer->saw_pause, 0U);
    pz_fibers_attach(writer);
    pz_use_block(writer, block);
    pz_store(&slot->state, (uint32_t)PZ_SLOT_LIVE);
    writer->sources = pz_sources_attach(slot->thread, (uint32_t)(slot - pz_now.buffer.slots));
    pz_store(&writer->head.window, &slot->window);
    lease->top = pz_zones_first_top((uint32_t)(writer - table->writers));
    return true;
}

/* The event interrupted another, whose lease keeps the slot safe to use. */
static void count_interruption(pz_thread_writer *writer, pz_loss loss)
{
    if (pz_peek(&writer->head.window) == &pz_idle_window) {
        pz_add(&zones_lost_with_no_lease, (uint64_t)(loss == PZ_LOSS_ZONE));
        return;
    }

    pz_slot *slot = writer->slot;
    pz_store(&slot->lost_to_ticks, pz_ticks());
    if (!writer->in_gap)
        pz_store(&slot->lost_from_ticks, pz_peek(&slot->lost_to_ticks));
    pz_add(loss == PZ_LOSS_ZONE ? &slot->lost_zones : &slot->lost_others, UINT64_C(1));
}

pz_lease pz_lease_attach(pz_loss loss)
{
    pz_thread_writer *writer = (pz_thread_writer *)pz_this_writer;

    /* The library's own calls to malloc and pthreads come back here if those are interposed. */
    if (pz_inside && loss != PZ_LOSS_ZONE)
        return (pz_lease){0};
    if (pz_peek(&writer->head.top) == PZ_BUSY) {
        if (loss != PZ_LOSS_NONE)
            count_interruption(writer, loss);
        return (pz_lease){0};
    }
    if (!pz_inside)
        pz_recording_wake();

    pz_lease lease = pz_inside ? (pz_lease){0} : pz_lease_pin();
    if (!lease.writer) {
        if (loss == PZ_LOSS_ZONE && pz_peek(&pz_now.open))
            pz_add(&zones_lost_with_no_lease, UINT64_C(1));
        return lease;
    }
    if (pz_peek(&lease.writer->head.window) == &pz_detour_window &&
        pz_swap_if(&lease.writer->head.window, &pz_detour_window, &lease.writer->slot->window)) {
        if (pz_swap(&lease.writer->saw_pause, 0U))
            pz_zones_note_hidden(lease.writer, lease.top);
        pz_zones_drop_moved(&lease);
    }
    if (pz_peek(&lease.writer->head.window) != &pz_idle_window)
        return lease;

    pz_os_errors errors = pz_os_save_errors();
    int cancel = pz_os_block_cancel();
    pz_inside++;
    bool attached = attach(&lease);
    pz_inside--;
    pz_os_restore_cancel(cancel);
    pz_os_restore_errors(errors);
    if (attached)
        return lease;

    pz_buffer_header *header = pz_now.buffer.header;
    if (loss != PZ_LOSS_NONE)
        pz_add(loss == PZ_LOSS_ZONE ? &header->lost_zones : &header->lost_others, UINT64_C(1));
    pz_lease_drop(lease);
    return (pz_lease){0};
}

static void detach(pz_thread_writer *writer)
{
    if (pz_load(&writer->head.window) == &pz_idle_window)
        return;
    pz_sources_detach(writer->sources);
    pz_functions_release(writer->first_call_block);
    pz_fibers_detach(writer);
    pz_store(&writer->head.window, &pz_idle_window);
    writer->slot->exit_ticks = pz_ticks();
    pz_store(&writer->slot->state, (uint32_t)PZ_SLOT_EXITED);
}

void pz_threads_exit(void)
{
    pz_thread_writer *writer = (pz_thread_writer *)pz_this_writer;

    if (writer == &no_writer || writer == &exited_writer || !pz_peek(&table->valid))
        return;
    pz_inside++;
    /* Even if it was busy: a signal handler may have ended the thread in mid-event. */
    pz_poke(&writer->head.top, PZ_BUSY);
    pz_compiler_barrier();
    if (pz_load(&pz_now.open))
        detach(writer);
    pz_this_writer = &exited_writer.head;
    pz_compiler_barrier();
    release_writer(writer);
    pz_inside--;
}

void pz_threads_tend(void)
{
    if (pz_peek(&zones_lost_with_no_lease))
        pz_add(&pz_now.buffer.header->lost_zones, pz_swap(&zones_lost_with_no_lease, UINT64_C(0)));
    if (!pz_peek(&slots_are_short))
        return;

    /* A thread whose first event came after its destructors had run never gave its slot back. */
    pz_lease lease = pz_lease_pin();
    if (!lease.writer)
        return;
    pz_poke(&slots_are_short, 0U);
    for (uint32_t i = 0; i < pz_load(&table->used); i++) {
        pz_thread_writer *writer = &table->writers[i];
        uint64_t tid = pz_peek(&writer->tid);

        if (tid != 0 && !pz_os_thread_exists(tid) && pz_load(&writer->tid) == tid) {
            detach(writer);
            release_writer(writer);
        }
    }
    pz_lease_drop(lease);
}

static bool wait_for_leases(void)
{
    uint64_t deadline = pz_os_monotonic_ns() + EVICT_TIMEOUT_NS;

    /* Stands in for the fence that the hot path leaves out between `top` and `window`. */
    pz_os_barrier();
    for (uint32_t i = 0; i < pz_load(&table->used); i++) {
        pz_writer_head *head = &table->writers[i].head;

        for (int tries = 0; pz_load(&head->top) == PZ_BUSY; tries++) {
            if (head == pz_this_writer || pz_os_monotonic_ns() > deadline)
                return false;
            pz_os_sleep_us(tries < 4 ? 0 : 50);
        }
    }
    return true;
}

bool pz_threads_evict(void)
{
    /* First for threads that are joining, which would undo the loop below. */
    if (!wait_for_leases())
        return false;
    for (uint32_t i = 0; i < pz_load(&table->used); i++)
        pz_store(&table->writers[i].head.window, &pz_idle_window);
    return wait_for_leases();
}

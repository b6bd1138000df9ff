/* SPDX-License-Identifier: MIT */
/* Zones, where the inline path cannot record them: first uses, full blocks, stacks and counters,
 * and ends out of order. */
#include "runtime/markup/zones.h"

#include "runtime/buffer/definitions.h"
#include "runtime/buffer/quick.h"
#include "runtime/buffer/threads.h"
#include "runtime/markup/stacks.h"

/* A zone is "moved" once another thread has ended it. It stays on the stack until the zones above
 * it end; with this many waiting, all are marked incomplete, or they would pile up. */
#define BURIED_MAX 64

#define CHEAPLY_COUNTED (PZ_EXTRA_COUNTERS | PZ_EXTRA_CHEAP)

static uint64_t last_seed;
static uint32_t told_too_deep, told_moved;

void pz_zones_reset(void)
{
    told_too_deep = told_moved = 0;
}

uint64_t pz_zones_first_top(uint32_t writer_number)
{
    /* Scattered, because the writer may have served an earlier thread, recording or process. */
    return pz_zones_top_from(pz_add(&last_seed, PZ_ZONE_SEED_STEP), writer_number);
}

static uint32_t writer_number_of(pz_zone zone)
{
    return (uint32_t)(zone >> PZ_ZONE_WRITER_SHIFT) % PZ_ZONE_WRITERS;
}

bool pz_zones_deepen(pz_thread_writer *writer, uint32_t depth)
{
    if (!writer->deep_zones) {
        pz_os_errors errors = pz_os_save_errors();
        pz_store(&writer->deep_zones,
                 (pz_zone *)pz_os_map_unforked((PZ_ZONE_DEPTH_MAX + 1) * sizeof(pz_zone)));
        pz_os_restore_errors(errors);
    }
    if (writer->deep_zones && depth < PZ_ZONE_DEPTH_MAX)
        return true;
    if (!pz_peek(&told_too_deep) && !pz_swap(&told_too_deep, 1U))
        pz_define_notice(writer->deep_zones
                             ? "a thread had 65,000 zones open at once; deeper ones are counted as "
                               "lost. Is a PZ_END missing?"
                             : "there was no memory for deeply nested zones; they count as lost");
    return false;
}

pz_zone pz_zone_open_fully(pz_lease *lease, uint32_t id, uint32_t extras, uintptr_t caller)
{
    pz_word *at = NULL;

    if (id != 0 && pz_zones_have_space(*lease))
        at = extras & PZ_EXTRA_STACK ? pz_reserve_after_stack(lease->writer, caller, 1)
                                     : pz_reserve(lease->writer, 1, false);
    return pz_zone_open_at(lease, at, id, extras, id, 0);
}

static PZ_APART pz_zone begin(pz_site *site, uintptr_t caller)
{
    if (!pz_peek(&pz_gate) || !site)
        return 0;

    pz_lease lease = pz_lease_take(PZ_LOSS_ZONE);
    if (!lease.writer)
        return 0;

    uint32_t id = pz_site_id(site, NULL);
    pz_zone zone = pz_zone_open_fully(&lease, id, id ? site->extras : 0, caller);
    pz_lease_drop(lease);
    return zone;
}

/* Timing cheap counters would double their cost. So one call in 16, by chance, stands for all. */
PZ_HOT bool is_timed(pz_zone zone)
{
    return zone * PZ_ZONE_SEED_STEP >> 60 == 0;
}

static void count_cost_of_16(pz_thread_writer *writer, uint64_t since)
{
    const uint64_t most = 2048; /* an interruption must not count 16 times */
    uint64_t ticks = pz_ticks() - since;

    pz_count_cost(writer, 0, 16 * (ticks < most ? ticks : most));
}

static PZ_APART pz_zone begin_cheaply_counted(pz_site *site, uintptr_t caller)
{
    uint32_t id = pz_load(&site->id);
    pz_quick quick;

    /* There is a word to spare, in case the upper half of the time has changed. */
    if (id <= pz_peek(&pz_gate) - 1 || pz_peek(&site->extras) != CHEAPLY_COUNTED ||
        !pz_quick_take(&quick, PZ_INLINE_DEPTH_, 2))
        return begin(site, caller);

    pz_thread_writer *writer = quick.writer;
    pz_zone zone = quick.top + PZ_ZONE_STEP_;
    uint64_t before = PZ_UNLIKELY(is_timed(zone)) ? pz_ticks() : 0;

    writer->fiber.has_counted = true;
    bool is_counted = pz_sources_begin_zone(writer->sources, site->number,
                                            pz_zone_source_depth(writer, pz_inline_depth(zone)));
    if (PZ_UNLIKELY(before))
        count_cost_of_16(writer, before);
    pz_publish(writer, pz_put(writer, quick.at, id, 0, pz_ticks()));
    return pz_quick_push(&quick, is_counted ? PZ_ENTRY_COUNTED : 0);
}

pz_zone pz_zone_begin(pz_site *site)
{
    if (site && pz_peek(&site->extras) == CHEAPLY_COUNTED)
        return begin_cheaply_counted(site, PZ_CALLER());
    return begin(site, PZ_CALLER());
}

pz_zone pz_zone_begin_named(const char *name)
{
    return begin(&(pz_site){.name = name, .flags = PZ_SITE_VARIES_}, PZ_CALLER());
}

/* The writer's entry that still has `zone` in it, though that may have ended; or NULL. */
static pz_zone *entry_with(pz_thread_writer *writer, pz_zone zone)
{
    uint32_t depth = pz_inline_depth(zone);

    if (depth - 1 >= (pz_load(&writer->deep_zones) ? PZ_ZONE_DEPTH_MAX : PZ_INLINE_DEPTH_))
        return NULL;

    pz_zone *entry = pz_zone_entry(writer, depth);
    return (pz_peek(entry) & ~PZ_ENTRY_MARKS) == zone ? entry : NULL;
}

const pz_zone *pz_zone_open_entry(const pz_lease *lease, pz_zone zone)
{
    return pz_inline_depth(zone) <= pz_inline_depth(lease->top) ? entry_with(lease->writer, zone)
                                                                : NULL;
}

static void set_depth(pz_lease *lease, uint32_t depth)
{
    lease->top -= pz_inline_depth(lease->top) - depth;
}

static pz_word *put_unwind(pz_thread_writer *writer, pz_word *at, uint32_t depth, uint64_t ticks)
{
    memcpy(at + 1, &depth, sizeof depth);
    return pz_put(writer, at, PZ_TAG(PZ_OP_UNWIND, sizeof depth), 1, ticks);
}

/* Give up the zones deeper than `depth`, and any moved ones that are then on top. */
static void unwind(pz_lease *lease, uint32_t depth)
{
    while (depth > 0 && pz_peek(pz_zone_entry(lease->writer, depth)) & PZ_ENTRY_MOVED)
        depth--;
    if (depth == pz_inline_depth(lease->top))
        return;

    pz_word *at = pz_reserve(lease->writer, 2, true);
    set_depth(lease, depth);
    if (at)
        pz_publish(lease->writer, put_unwind(lease->writer, at, depth, pz_ticks()));
    else
        pz_count_lost_ends(lease->writer, depth);
}

void pz_zone_close_fully(pz_lease *lease, pz_zone zone, uint64_t ticks)
{
    pz_thread_writer *writer = lease->writer;
    const pz_zone *entry = pz_zone_open_entry(lease, zone);
    uint32_t depth = pz_inline_depth(zone);
    uint8_t counters[PZ_ZONE_COUNTS_MAX_BYTES];
    size_t bytes = 0;
    pz_op op = PZ_OP_COUNTERS;

    if (!entry || pz_peek(entry) & PZ_ENTRY_MOVED)
        return;
    if (pz_peek(entry) & PZ_ENTRY_COUNTED) {
        bytes = pz_sources_end_zone(writer->sources, pz_zone_source_depth(writer, depth), &op,
                                    counters);
        pz_count_cost(writer, ticks, pz_ticks());
    }

    bool unwinds = depth != pz_inline_depth(lease->top);
    size_t words = 1 + (unwinds ? 2 : 0) + (bytes ? 1 + PZ_WORDS(bytes) : 0);
    pz_word *at = pz_reserve(writer, words, true);

    set_depth(lease, depth - 1);
    if (at) {
        if (unwinds)
            at = put_unwind(writer, at, depth, ticks);
        if (bytes)
            at = pz_put_untimed(at, op, counters, bytes);
        pz_publish(writer, pz_put(writer, at, 0, 0, ticks));
    } else {
        pz_count_lost_ends(writer, depth - 1);
    }
    if (pz_peek(entry) & PZ_ENTRY_INSIDE_MOVED)
        unwind(lease, depth - 1);
}

void pz_zone_abandon(pz_lease *lease, pz_zone zone)
{
    if (pz_zone_open_entry(lease, zone))
        unwind(lease, pz_inline_depth(zone) - 1);
}

/* False if the entry no longer has `zone`. Its own thread and another may both be marking it. */
static bool mark(pz_zone *entry, pz_zone zone, uint64_t marks)
{
    for (pz_zone old; ((old = pz_peek(entry)) & ~PZ_ENTRY_MARKS) == zone;) {
        if (pz_swap_if(entry, old, old | marks))
            return true;
    }
    return false;
}

void pz_zones_note_hidden(pz_thread_writer *writer, uint64_t top)
{
    pz_zone *entry = pz_inline_depth(top) > 0 ? pz_zone_entry(writer, pz_inline_depth(top)) : NULL;

    if (entry && !(pz_peek(entry) & PZ_ENTRY_HIDES_))
        mark(entry, pz_peek(entry) & ~PZ_ENTRY_MARKS, PZ_ENTRY_HIDES_);
}

void pz_zones_drop_moved(pz_lease *lease)
{
    uint32_t outermost = 0;
    uint32_t buried = 0;

    unwind(lease, pz_inline_depth(lease->top));
    for (uint32_t depth = pz_inline_depth(lease->top); depth > 1; depth--) {
        pz_zone *inside = pz_zone_entry(lease->writer, depth);

        if (pz_peek(pz_zone_entry(lease->writer, depth - 1)) & PZ_ENTRY_MOVED) {
            mark(inside, pz_peek(inside) & ~PZ_ENTRY_MARKS, PZ_ENTRY_INSIDE_MOVED);
            outermost = depth - 1;
            buried++;
        }
    }
    if (buried >= BURIED_MAX)
        unwind(lease, outermost - 1);
}

static void tell_moved(void)
{
    if (!pz_peek(&told_moved) && !pz_swap(&told_moved, 1U))
        pz_define_notice(
            "zones that ended on another thread or fiber than the one that began them "
            "are marked incomplete. Use a fiber or an async span for work that changes threads.");
}

/* Marks the zone if it is on this stack, which no thread is running. */
static bool end_in_saved(pz_saved_stack *stack, pz_zone zone)
{
    uint32_t index = pz_inline_depth(zone) - 1;

    if (index >= PZ_INLINE_DEPTH_ || index >= pz_inline_depth(pz_peek(&stack->top)) ||
        !mark(&stack->open[index], zone, PZ_ENTRY_MOVED))
        return false;
    pz_poke(&stack->is_plain, 0U);
    return true;
}

/* Only a zone's own thread may write its end, so this marks it for that thread's next event. */
static PZ_COLD void end_elsewhere(pz_zone zone)
{
    pz_lease lease = pz_lease_pin();
    if (!lease.writer)
        return;

    pz_thread_writer *owner = pz_threads_writer(writer_number_of(zone));
    pz_zone *entry = owner && !pz_peek(&owner->fiber.runs) ? entry_with(owner, zone) : NULL;
    pz_window *window = entry ? pz_load(&owner->head.window) : &pz_idle_window;

    if (window != &pz_idle_window &&
        pz_inline_depth(zone) <= pz_inline_depth(pz_peek(&owner->head.top)) &&
        mark(entry, zone, PZ_ENTRY_MOVED)) {
        /* Read again: the owner may have come back from a detour before it could see the mark. */
        if ((window = pz_load(&owner->head.window)) != &pz_idle_window)
            pz_swap_if(&owner->head.window, window, &pz_detour_window);
        tell_moved();
    } else if (owner) {
        if (pz_peek(&owner->fiber.runs) && end_in_saved(&owner->own_stack, zone))
            tell_moved();
    } else if (lease.writer->fiber.last_left && end_in_saved(lease.writer->fiber.last_left, zone)) {
        tell_moved();
    }
    pz_lease_drop(lease);
}

/*
 * A handler's own zones are 0 while the writer is busy. So the end of a real zone means that a
 * handler has jumped out of the interrupted event, which will never finish. Its depth is unknown.
 */
static PZ_COLD pz_lease recover_from_jump(pz_thread_writer *writer, pz_zone zone)
{
    if (pz_inside || pz_peek(&writer->head.window) == &pz_idle_window || !entry_with(writer, zone))
        return (pz_lease){0};
    writer->slot->window.ticks_high = writer->ticks_high = UINT32_MAX;
    return (pz_lease){writer,
                      pz_zones_first_top(writer_number_of(zone)) + pz_inline_depth(zone) + 1};
}

static PZ_APART void end(pz_zone zone)
{
    pz_thread_writer *writer = (pz_thread_writer *)pz_inline_writer();
    uint64_t top = pz_peek(&writer->head.top);

    if (zone == 0 || !pz_peek(&pz_now.open))
        return;
    if (top != PZ_BUSY && (top == 0 || writer_number_of(top) != writer_number_of(zone))) {
        end_elsewhere(zone);
        return;
    }

    pz_lease lease = top == PZ_BUSY ? recover_from_jump(writer, zone) : pz_lease_take(PZ_LOSS_NONE);
    if (!lease.writer)
        return;
    pz_zone_close_fully(&lease, zone, pz_ticks());
    pz_lease_drop(lease);
}

/* The innermost zone ends, with counters that are written straight into the block. */
static PZ_APART void end_counted(pz_thread_writer *writer, uint64_t top, pz_word *at, pz_zone zone)
{
    uint32_t depth = pz_inline_depth(top);
    pz_op op;
    uint64_t ticks = pz_ticks();
    size_t bytes = pz_sources_end_zone(writer->sources, pz_zone_source_depth(writer, depth), &op,
                                       (uint8_t *)(at + 1));
    if (PZ_UNLIKELY(is_timed(zone)))
        count_cost_of_16(writer, ticks);
    *at = (pz_word){0, PZ_TAG(op, bytes) | PZ_TAG_UNTIMED};
    pz_publish(writer, pz_put(writer, at + 1 + PZ_WORDS(bytes), 0, 0, ticks));
    pz_lease_drop((pz_lease){writer, top - 1});
}

void pz_zone_end(pz_zone zone)
{
    pz_quick quick;

    if (zone != 0 &&
        pz_quick_take(&quick, PZ_INLINE_DEPTH_ + 1, 3 + PZ_WORDS(PZ_ZONE_COUNTS_MAX_BYTES))) {
        uint32_t depth = pz_inline_depth(quick.top);
        pz_zone innermost = depth > 0 ? pz_peek(&quick.writer->head.open[depth - 1]) : 0;

        if (innermost == zone && pz_quick_put(&quick, 0, 0)) {
            pz_lease_drop((pz_lease){quick.writer, quick.top - 1});
            return;
        }
        if (innermost == (zone | PZ_ENTRY_COUNTED) && pz_sources_are_cheap()) {
            end_counted(quick.writer, quick.top, quick.at, zone);
            return;
        }
        pz_quick_drop(&quick);
    }
    end(zone);
}

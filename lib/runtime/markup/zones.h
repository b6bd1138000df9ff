/* SPDX-License-Identifier: MIT */
/*
 * Beginning and ending zones, for callers that have a lease. Each thread has a stack with an entry
 * for each open zone: the pz_zone itself (see perfzone/detail/inline.h), and any of four marks.
 * A marked entry does not equal its zone, so the inline path leaves that end to the library.
 */
#ifndef PZ_RUNTIME_MARKUP_ZONES_H
#define PZ_RUNTIME_MARKUP_ZONES_H

#include <perfzone/dynamic.h>

#include "runtime/buffer/writer.h"
#include "runtime/markup/sites.h"
#include "runtime/sources/sources.h"

#define PZ_ENTRY_COUNTED (UINT64_C(1) << 16)      /* it has counters */
#define PZ_ENTRY_MOVED (UINT64_C(1) << 17)        /* another thread has ended it */
#define PZ_ENTRY_INSIDE_MOVED (UINT64_C(1) << 18) /* the entry below it is marked as moved */
#define PZ_ENTRY_MARKS (PZ_ENTRY_COUNTED | PZ_ENTRY_MOVED | PZ_ENTRY_INSIDE_MOVED | PZ_ENTRY_HIDES_)

#define PZ_ZONE_WRITER_SHIFT 20
#define PZ_ZONE_WRITERS 32768
#define PZ_ZONE_OF_FIBER (PZ_ZONE_WRITERS - 1) /* in place of a writer's number */
#define PZ_ZONE_DEPTH_MAX 65000
#define PZ_ZONE_SEED_STEP UINT64_C(0x9e3779b97f4a7c15)

/** For a new recording. */
void pz_zones_reset(void);

/** The `top` of a writer with no zone open, whose zones will differ from all earlier ones. */
uint64_t pz_zones_first_top(uint32_t writer_number);

PZ_HOT uint64_t pz_zones_top_from(uint64_t seed, uint32_t writer_number)
{
    return (seed & -(PZ_ZONE_STEP_ - 1)) | (uint64_t)writer_number << PZ_ZONE_WRITER_SHIFT | 1;
}

/** The depth by which the sources know a zone. A fiber's lie above all of its thread's. */
PZ_HOT uint32_t pz_zone_source_depth(const pz_thread_writer *writer, uint32_t depth)
{
    return writer->fiber.runs ? PZ_ZONE_DEPTH_MAX + depth : depth;
}

/** The entry of the zone at `depth`, counted from 1. */
PZ_HOT pz_zone *pz_zone_entry(pz_thread_writer *writer, uint32_t depth)
{
    return PZ_LIKELY(depth <= PZ_INLINE_DEPTH_) ? &writer->head.open[depth - 1]
                                                : &pz_peek(&writer->deep_zones)[depth - 1];
}

/** NULL if the zone has ended, or belongs to another thread, fiber, recording or process. */
const pz_zone *pz_zone_open_entry(const pz_lease *lease, pz_zone zone);

/** A zone that is not recorded may now be open, so the innermost one must not get its values. */
void pz_zones_note_hidden(pz_thread_writer *writer, uint64_t top);

bool pz_zones_deepen(pz_thread_writer *writer, uint32_t depth);

/** Whether the stack can take one more zone. If not, the trace gets a notice. */
PZ_HOT bool pz_zones_have_space(pz_lease lease)
{
    uint32_t depth = pz_inline_depth(lease.top);
    return PZ_LIKELY(depth < PZ_INLINE_DEPTH_) ||
           (lease.writer->deep_zones && depth < PZ_ZONE_DEPTH_MAX) ||
           pz_zones_deepen(lease.writer, depth);
}

/** Whether ending `zone` takes no more than a word in the block and `lease.top` less 1. */
PZ_HOT bool pz_zone_is_plain_and_innermost(pz_lease lease, pz_zone zone)
{
    uint32_t depth = pz_inline_depth(lease.top);
    return depth > 0 && pz_peek(pz_zone_entry(lease.writer, depth)) == zone;
}

/** The event at `at`, or NULL, is ready but for its head. The time is read as late as can be. */
PZ_HOT pz_zone pz_zone_open_at(pz_lease *lease, pz_word *at, uint32_t id, uint32_t extras,
                               uint32_t tag, size_t words)
{
    pz_thread_writer *writer = lease->writer;

    if (PZ_UNLIKELY(!at)) {
        pz_count_loss(writer, PZ_LOSS_ZONE);
        pz_zones_note_hidden(writer, lease->top);
        return 0;
    }

    pz_zone zone = lease->top += PZ_ZONE_STEP_;
    uint32_t depth = pz_inline_depth(zone);
    pz_zone *entry = pz_zone_entry(writer, depth);
    pz_poke(entry, zone);

    uint64_t ticks = pz_ticks();
    if (PZ_UNLIKELY(extras & PZ_EXTRA_COUNTERS)) {
        uint64_t before = ticks;
        writer->fiber.has_counted = true;
        if (pz_sources_begin_zone(writer->sources, pz_site_number(id),
                                  pz_zone_source_depth(writer, depth)))
            pz_poke(entry, zone | PZ_ENTRY_COUNTED);
        ticks = pz_ticks();
        pz_count_cost(writer, before, ticks);
    }
    pz_publish(writer, pz_put(writer, at, tag, words, ticks));
    return zone;
}

/** `id` may be 0, for a site that could not be defined. */
pz_zone pz_zone_open_fully(pz_lease *lease, uint32_t id, uint32_t extras, uintptr_t caller);
void pz_zone_close_fully(pz_lease *lease, pz_zone zone, uint64_t ticks);

/** As pz_zone_begin_with(), with a call stack that starts at `caller`. */
pz_zone pz_zone_begin_from(pz_site *site, const pz_datum *values, uintptr_t caller);

/** `zone` and those inside it were left by a longjmp. */
void pz_zone_abandon(pz_lease *lease, pz_zone zone);

/** Take the zones that other threads have ended off the stack, or see that this happens later. */
void pz_zones_drop_moved(pz_lease *lease);

#endif

/* SPDX-License-Identifier: MIT */
/* Events that are one point in time: plots, messages, frames, async spans and memory. */
#include "runtime/markup/marks.h"

#include "runtime/buffer/definitions.h"
#include "runtime/markup/sites.h"
#include "runtime/markup/stacks.h"
#include "runtime/markup/values.h"

/* Takes a lease and finds the site's number in the stream. On failure the lease is empty. */
PZ_HOT pz_lease lease_for_site(pz_site *site, const char *format, uint32_t *number)
{
    if (!pz_peek(&pz_gate) || !site)
        return (pz_lease){0};

    pz_lease lease = pz_lease_take(PZ_LOSS_OTHER);
    if (PZ_UNLIKELY(!lease.writer))
        return lease;

    uint32_t id = pz_site_id(site, format);
    if (PZ_UNLIKELY(id == 0)) {
        pz_count_loss(lease.writer, PZ_LOSS_OTHER);
        pz_lease_drop(lease);
        return (pz_lease){0};
    }
    *number = pz_site_number(id);
    return lease;
}

PZ_HOT void put_head(pz_word *at, uint32_t number, const void *value, size_t value_bytes)
{
    memcpy(at + 1, &number, sizeof number);
    memcpy((uint8_t *)(at + 1) + sizeof number, value, value_bytes);
}

PZ_HOT void finish(pz_lease lease, pz_op op, pz_draft draft)
{
    if (PZ_LIKELY(draft.at))
        pz_publish(lease.writer, pz_put(lease.writer, draft.at, PZ_TAG(op, draft.bytes),
                                        PZ_WORDS(draft.bytes), pz_ticks()));
    else
        pz_count_loss(lease.writer, PZ_LOSS_OTHER);
    pz_lease_drop(lease);
}

PZ_HOT void mark(pz_site *site, pz_op op, const void *value, size_t value_bytes)
{
    uint32_t number;
    pz_lease lease = lease_for_site(site, NULL, &number);
    if (!lease.writer)
        return;
    if (op == PZ_OP_ASYNC_BEGIN || op == PZ_OP_ASYNC_END)
        pz_ticks_fence();

    size_t bytes = sizeof number + value_bytes;
    pz_draft draft = {pz_reserve(lease.writer, 1 + PZ_WORDS(bytes), false), bytes};
    if (PZ_LIKELY(draft.at))
        put_head(draft.at, number, value, value_bytes);
    finish(lease, op, draft);
}

static void mark_with_values(pz_site *site, pz_op op, uint64_t id, const pz_value_source *source)
{
    uint32_t number;
    size_t id_bytes = op == PZ_OP_MESSAGE ? 0 : sizeof id;
    pz_lease lease = lease_for_site(site, source->format, &number);
    if (!lease.writer)
        return;
    if (op == PZ_OP_ASYNC_BEGIN)
        pz_ticks_fence();

    pz_draft draft =
        pz_values_draft(lease.writer, 0, sizeof number + id_bytes, site->signature, source);
    if (draft.at)
        put_head(draft.at, number, &id, id_bytes);
    finish(lease, op, draft);
}

void pz_plot(pz_site *site, double value)
{
    mark(site, PZ_OP_PLOT, &value, sizeof value);
}

void pz_mark_frame(pz_site *site, pz_op op, pz_frame_data data)
{
    mark(site, op, &data, sizeof data);
}

void pz_async_begin(pz_site *site, uint64_t id)
{
    mark(site, PZ_OP_ASYNC_BEGIN, &id, sizeof id);
}

void pz_async_end(pz_site *site, uint64_t id)
{
    mark(site, PZ_OP_ASYNC_END, &id, sizeof id);
}

void pz_message(pz_site *site, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    mark_with_values(site, PZ_OP_MESSAGE, 0, &(pz_value_source){format, &values});
    va_end(values);
}

void pz_async_beginf(pz_site *site, uint64_t id, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    mark_with_values(site, PZ_OP_ASYNC_BEGIN, id, &(pz_value_source){format, &values});
    va_end(values);
}

void pz_message_with(pz_site *site, const pz_datum *values)
{
    mark_with_values(site, PZ_OP_MESSAGE, 0, &(pz_value_source){.data = values});
}

void pz_async_begin_with(pz_site *site, uint64_t id, const pz_datum *values)
{
    mark_with_values(site, PZ_OP_ASYNC_BEGIN, id, &(pz_value_source){.data = values});
}

void pz_mark_span(pz_site *site, uint64_t start_ticks, const char *format, ...)
{
    va_list values;

    va_start(values, format);
    mark_with_values(site, PZ_OP_SPAN, start_ticks, &(pz_value_source){format, &values});
    va_end(values);
}

PZ_HOT void mark_memory(pz_site *pool, pz_op op, uintptr_t address, size_t bytes, uintptr_t caller)
{
    pz_memory_data data = {.address = address, .bytes = bytes};

    if (address == 0 || !pz_peek(&pz_gate))
        return;
    pz_ticks_fence();

    pz_lease lease = pool ? lease_for_site(pool, NULL, &data.site) : pz_lease_take(PZ_LOSS_OTHER);
    if (!lease.writer)
        return;
    pz_write_from(lease.writer, caller, op, &data, sizeof data);
    pz_lease_drop(lease);
}

static uint32_t heap_is_interposed;

/* The marked heap may lie in malloc's, and in one pool the two would count its bytes twice. */
PZ_HOT pz_site *marked_pool(pz_site *pool)
{
    static pz_site beside_heap = {
        .name = "heap (marked)", .function = "", .file = "", .group = "", .kind = PZ_SITE_POOL};

    if (pz_peek(&heap_is_interposed) && (!pool || (pool->name && strcmp(pool->name, "heap") == 0)))
        return &beside_heap;
    return pool;
}

void pz_memory_alloc(pz_site *pool, uintptr_t address, size_t bytes)
{
    bool stack = (pz_peek(&pz_now.flags) & PZ_START_MEMORY_STACKS) ||
                 (pool && (pool->flags & PZ_SITE_STACK));

    mark_memory(marked_pool(pool), PZ_OP_ALLOC, address, bytes, stack ? PZ_CALLER() : 0);
}

void pz_memory_free(pz_site *pool, uintptr_t address)
{
    mark_memory(marked_pool(pool), PZ_OP_FREE, address, 0, 0);
}

void pz_heap_interpose(bool sees_frees)
{
    pz_poke(&heap_is_interposed, (uint32_t)sees_frees);
    if (sees_frees)
        return;
    pz_lease lease = pz_lease_pin();
    if (lease.writer) {
        pz_define_notice("the heap was not recorded: the executable has an allocator of its own, "
                         "which --memory cannot stand in front of");
        pz_lease_drop(lease);
    }
}

void pz_heap_allocated(uintptr_t address, size_t bytes)
{
    mark_memory(NULL, PZ_OP_ALLOC, address, bytes,
                pz_peek(&pz_now.flags) & PZ_START_MEMORY_STACKS ? PZ_CALLER() : 0);
}

void pz_heap_freeing(uintptr_t address)
{
    mark_memory(NULL, PZ_OP_FREE, address, 0, 0);
}

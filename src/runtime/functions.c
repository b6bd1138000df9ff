/* SPDX-License-Identifier: MIT */
/*
 * The hooks have no variable in which to keep a zone, so each thread keeps a stack of its calls,
 * in blocks from the pool. A longjmp skips exits; the stack pointer shows which calls it left.
 */
#include "runtime/functions.h"

#include "runtime/modules.h"
#include "runtime/room.h"
#include "runtime/sites.h"
#include "runtime/zones.h"

struct pz_call {
    uintptr_t function;
    uintptr_t stack;
    pz_zone zone;   /* 0 if it began in a pause or a gap */
    uint32_t code;  /* where the hook was called from, which differs between inlined copies */
    uint32_t below; /* the caller's offset in the blocks, or 0 */
};

static uint32_t call_blocks;

void pz_functions_reset(void)
{
    call_blocks = 0;
}

void pz_functions_release(pz_thread_writer *writer)
{
    const pz_buffer *buffer = &pz_now.buffer;
    uint32_t last = writer->first_call_block;
    uint32_t count = 1;

    if (last == 0)
        return;
    for (uint32_t next; (next = pz_peek(&pz_pool_block(buffer, last)->next)) != 0; count++)
        last = next;
    pz_pool_give(buffer, writer->first_call_block, last, count);
    pz_add(&call_blocks, 0U - count);
}

#if defined(__GNUC__) || defined(__clang__)

/* A call that is open cannot lie below the stack pointer by more than some pushed arguments. */
#define STACK_SLACK 128
/* Further than this it is more likely on another stack, such as a signal handler's. */
#define STACK_REACH ((uintptr_t)1 << 20)

PZ_HOT pz_call *below(const pz_call *call)
{
    return call->below ? (pz_call *)(pz_now.buffer.blocks + call->below) : NULL;
}

static pz_call *first_call_of_next_block(pz_thread_writer *writer)
{
    const pz_buffer *buffer = &pz_now.buffer;
    uint32_t *link = &writer->first_call_block;

    if (writer->call) {
        size_t offset = (size_t)((uint8_t *)writer->call - buffer->blocks);
        link = &pz_pool_block(buffer, (uint32_t)(offset / buffer->block_bytes) + 1)->next;
    }
    /* Threads keep these blocks, so a runaway recursion must leave some of the pool for events. */
    if (pz_peek(link) == 0 && pz_peek(&call_blocks) < buffer->block_count / 2) {
        pz_poke(link, pz_room_take_block());
        pz_add(&call_blocks, (uint32_t)(pz_peek(link) != 0));
    }
    /* The first place in a block is given up to its head. */
    return pz_peek(link) ? (pz_call *)pz_pool_block(buffer, pz_peek(link)) + 1 : NULL;
}

PZ_HOT pz_call *push(pz_thread_writer *writer)
{
    const pz_buffer *buffer = &pz_now.buffer;
    size_t offset = writer->call ? (size_t)((uint8_t *)writer->call - buffer->blocks) : 0;
    bool fits = offset != 0 && ((offset + sizeof(pz_call)) & (buffer->block_bytes - 1)) != 0;
    pz_call *call = PZ_LIKELY(fits) ? writer->call + 1 : first_call_of_next_block(writer);

    if (PZ_LIKELY(call)) {
        call->below = (uint32_t)offset;
        writer->call = call;
    }
    return call;
}

/* Pop the calls above `keep`, which will get no exit. */
static void abandon_above(pz_hold *hold, pz_call *keep)
{
    pz_zone outermost = 0;

    for (pz_call *call = hold->writer->call; call != keep; call = below(call))
        outermost = call->zone ? call->zone : outermost;
    hold->writer->call = keep;
    pz_zone_abandon(hold, outermost);
}

/* At an entry: which call is the innermost that can still be running? */
PZ_HOT pz_call *innermost_alive(pz_call *top, uintptr_t stack, uint32_t code)
{
    pz_call *alive = top;

    for (pz_call *call = top; call && stack - call->stack < STACK_REACH; call = below(call)) {
        if (stack - call->stack > STACK_SLACK || (call->stack == stack && call->code == code))
            alive = below(call);
    }
    return alive;
}

static pz_keyed_site *look_again(uintptr_t function, uintptr_t call_site)
{
    pz_keyed_site *site = pz_keyed_site_find(function);

    if (pz_load(&site->key) == function && pz_load(&site->id) != 0) {
        /* On the way into a plug-in, make sure that another has not taken its address. */
        uint16_t module = pz_peek(&site->module);
        if (module != 0 && !pz_module_holds(module, call_site))
            pz_modules_refresh();
        if (pz_load(&site->id) != 0)
            return site;
    }
    return pz_keyed_site_register(function, NULL);
}

PZ_HOT pz_zone begin_call(pz_hold *hold, uintptr_t function, uintptr_t call_site, uintptr_t code)
{
    pz_thread_writer *writer = hold->writer;
    pz_keyed_site *site = pz_keyed_site_find(function);
    bool known = pz_load(&site->key) == function;
    uint32_t id = pz_load(&site->id);
    pz_word *at = writer->slot->lane.cursor;

    if (PZ_LIKELY(known && id != 0 && (pz_peek(&site->module) | pz_peek(&site->extras)) == 0 &&
                  writer->slot->lane.limit - at > 1)) {
        pz_publish(writer, pz_put(writer, at, id, 0, pz_ticks()));
        return (pz_zone)++hold->top;
    }

    pz_hold copy = *hold; /* so that the common path can keep the hold in registers */
    site = look_again(function, call_site);
    pz_zone zone = pz_zone_open_fully(&copy, site ? pz_load(&site->id) : 0,
                                      site ? pz_peek(&site->extras) : 0, code);
    hold->top = copy.top;
    return zone;
}

__attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *function,
                                                                      void *call_site)
{
    /* Calls are followed during a pause too, or their exits would end the wrong zones. */
    bool recording = pz_peek(&pz_gate) != 0;
    if (!recording && (!pz_peek(&pz_now.open) || pz_peek(&pz_now.halted)))
        return;

    pz_hold hold = pz_hold_take(recording ? PZ_LOSS_ZONE : PZ_LOSS_NONE);
    pz_thread_writer *writer = hold.writer;
    if (!writer)
        return;

    uintptr_t stack = (uintptr_t)__builtin_frame_address(0);
    uintptr_t code = PZ_CALLER();
    pz_call *alive = innermost_alive(writer->call, stack, (uint32_t)code);
    if (PZ_UNLIKELY(alive != writer->call)) {
        pz_hold copy = hold;
        abandon_above(&copy, alive);
        hold.top = copy.top;
        writer->untracked_calls = 0;
    }

    pz_call *call = PZ_LIKELY(writer->untracked_calls == 0) ? push(writer) : NULL;
    if (PZ_LIKELY(call)) {
        call->function = (uintptr_t)function;
        call->stack = stack;
        call->code = (uint32_t)code;
        call->zone = 0;
        if (recording)
            call->zone = begin_call(&hold, (uintptr_t)function, (uintptr_t)call_site, code);
    } else {
        writer->untracked_calls++;
        if (recording)
            pz_count_loss(writer, PZ_LOSS_ZONE);
    }
    pz_hold_drop(hold);
}

/* Of the open calls of `function`, the one whose frame reaches up to `stack`. */
PZ_HOT pz_call *call_that_exits(pz_call *top, uintptr_t function, uintptr_t stack)
{
    pz_call *found = top;

    while (found && PZ_UNLIKELY(found->function != function))
        found = below(found);
    if (!found || found->stack >= stack)
        return found;
    for (pz_call *call = below(found); call && stack - call->stack < STACK_REACH;
         call = below(call)) {
        if (call->function == function && call->stack > found->stack)
            found = call;
    }
    return found;
}

__attribute__((no_instrument_function)) void __cyg_profile_func_exit(void *function,
                                                                     void *call_site)
{
    if (pz_peek(&pz_this_writer->top) <= 0 || !pz_peek(&pz_now.open))
        return;

    pz_hold hold = pz_hold_take(PZ_LOSS_NONE);
    pz_thread_writer *writer = hold.writer;
    if (!writer)
        return;

    uint64_t ticks = pz_ticks();
    /* If the function jumped here, its frame is gone and the stack is at its caller's level. */
    uintptr_t stack = (uintptr_t)__builtin_frame_address(0) - (PZ_CALLER() == (uintptr_t)call_site);
    pz_call *call = NULL;

    if (PZ_UNLIKELY(writer->untracked_calls > 0))
        writer->untracked_calls--;
    else
        call = call_that_exits(writer->call, (uintptr_t)function, stack);
    if (PZ_LIKELY(call)) {
        pz_word *at = writer->slot->lane.cursor;

        if (PZ_LIKELY(call->zone == (pz_zone)hold.top && writer->slot->lane.limit - at > 1)) {
            pz_publish(writer, pz_put(writer, at, 0, 0, ticks));
            hold.top--;
        } else {
            pz_hold copy = hold;
            abandon_above(&copy, call);
            pz_zone_close_fully(&copy, call->zone, ticks);
            hold.top = copy.top;
        }
        writer->call = below(call);
    }
    pz_hold_drop(hold);
}

#endif

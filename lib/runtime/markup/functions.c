/* SPDX-License-Identifier: MIT */
/*
 * The hooks have no variable in which to keep a zone, so each thread keeps a stack of its calls,
 * in blocks from the pool. A longjmp skips exits; the stack pointer shows which calls it left.
 */
#include "runtime/markup/functions.h"

#include "runtime/buffer/quick.h"
#include "runtime/buffer/space.h"
#include "runtime/markup/sites.h"
#include "runtime/markup/zones.h"
#include "runtime/sources/modules.h"

/* Addresses of code keep their low halves, which is enough to tell them apart. */
struct pz_call {
    uintptr_t stack; /* the function's stack pointer, as its entry hook found it */
    pz_zone zone;    /* 0 if it began in a pause or a gap */
    uint32_t function;
    uint32_t code;       /* where the hook was called from, which differs between inlined copies */
    uint32_t call_site;  /* where its frame returns to; an inlined copy has its host's */
    uint32_t below : 31; /* the caller's offset in the blocks, in calls; or 0 */
    uint32_t direct : 1; /* its return address is just under that caller's `stack` */
};

static uint32_t call_blocks;

void pz_functions_reset(void)
{
    call_blocks = 0;
}

void pz_functions_release(uint32_t first_call_block)
{
    const pz_buffer *buffer = &pz_now.buffer;
    uint32_t last = first_call_block;
    uint32_t count = 1;

    if (last == 0)
        return;
    for (uint32_t next; (next = pz_peek(&pz_pool_block(buffer, last)->next)) != 0; count++)
        last = next;
    pz_pool_give(buffer, first_call_block, last, count);
    pz_add(&call_blocks, 0U - count);
}

#if defined(__GNUC__) || defined(__clang__)

/* Further than this, a frame is more likely on another stack, such as a signal handler's. */
#define STACK_REACH ((uintptr_t)1 << 20)
/* This close above the stack pointer, a frame can be read even if its call was left long ago. */
#define READABLE_BYTES 4096
/* A function calls its own entry hook within this many bytes of its start. */
#define PROLOGUE_BYTES 512
#define PUSHED_BYTES 128
#define CHECKED_CALLS 8

#if defined(__x86_64__) && defined(_WIN32) && defined(__clang__)
/* Here Clang's __builtin_dwarf_cfa() gives some other address. */
void *_AddressOfReturnAddress(void);
#define CALLER_STACK() ((uintptr_t)_AddressOfReturnAddress() + sizeof(void *))
#define GENERAL_FORM static PZ_APART
#elif defined(__x86_64__)
#define CALLER_STACK() ((uintptr_t)__builtin_dwarf_cfa())
#define GENERAL_FORM static PZ_APART
#else
#define GENERAL_FORM PZ_HOT /* it reads the hook's frame, which a tail call would give up */
#define CALLER_STACK() ((uintptr_t)__builtin_frame_address(0))
#endif

PZ_HOT pz_call *below(const pz_call *call)
{
    return call->below ? (pz_call *)pz_now.buffer.blocks + call->below : NULL;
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
        pz_poke(link, pz_space_take_block());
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
        call->below = offset / sizeof *call & INT32_MAX;
        writer->call = call;
    }
    return call;
}

/* Pop the calls above `keep`, which will get no exit. */
static void abandon_above(pz_lease *lease, pz_call *keep)
{
    pz_zone outermost = 0;

    for (pz_call *call = lease->writer->call; call != keep; call = below(call))
        outermost = call->zone ? call->zone : outermost;
    lease->writer->call = keep;
    pz_zone_abandon(lease, outermost);
}

/* An entry hook's arguments, and where it was called from. */
typedef struct entry {
    uintptr_t function, call_site, code, stack;
} entry;

/* The stack is read past the sanitizers' redzones. */
__attribute__((no_sanitize("address", "thread"))) static inline uintptr_t word_at(uintptr_t address)
{
    return *(const volatile uintptr_t *)address;
}

/* On x86, each call that `caller` makes puts its return address in the same place. */
PZ_HOT bool is_calling(const pz_call *caller, uint32_t call_site, uintptr_t stack)
{
#ifdef __x86_64__
    uintptr_t place = caller->stack - sizeof place;
    return place - stack < READABLE_BYTES && (uint32_t)word_at(place) == call_site;
#else
    (void)caller, (void)call_site, (void)stack;
    return false;
#endif
}

/* No other hook returns to between a function's start and its own entry hook. */
PZ_HOT bool is_inlined(const pz_call *top, entry now)
{
    if (now.code - now.function >= PROLOGUE_BYTES)
        return true;
    for (const pz_call *call = top; call; call = call->stack > now.stack ? NULL : below(call)) {
        if (call->code - (uint32_t)now.function < now.code - now.function)
            return true;
    }
    return false;
}

/* No higher than the stack pointer of the function that made the call. */
static uintptr_t stack_of_caller(const pz_call *top, entry now)
{
    for (uintptr_t at = now.stack; at - now.stack < STACK_REACH; at += sizeof at) {
        /* Arm may sign a return address, in its high bits. */
        if ((word_at(at) ^ now.call_site) << 16 != 0)
            continue;
#ifdef __aarch64__
        /* GCC saves it at the foot of a frame, beside the address of the caller's own. */
        for (; top && top->stack <= word_at(at - sizeof at); top = below(top)) {
            if (top->stack == word_at(at - sizeof at))
                return top->stack;
        }
#endif
        return at + sizeof at;
    }
    (void)top;
    return now.stack;
}

/* The innermost call that still runs, when a function gets a frame of its own. */
static __attribute__((noinline)) pz_call *alive_at_call(pz_call *top, entry now)
{
    uintptr_t caller_stack = stack_of_caller(top, now);

    while (top && caller_stack - top->stack - 1 < STACK_REACH)
        top = below(top);

    /* The new frame may seem to lie below those of calls that were left. Such a call shows by its
     * return address: that is overwritten, or it is the new call's too. */
    pz_call *call = top;
    for (int i = 0; call && call->direct && i < CHECKED_CALLS; i++) {
        pz_call *caller = below(call);
        bool is_overwritten = caller->stack - now.stack <= READABLE_BYTES &&
                              !is_calling(caller, call->call_site, now.stack);
        bool is_replaced =
            call->call_site == (uint32_t)now.call_site && top->function != caller->function;
        if (is_overwritten || is_replaced)
            top = caller;
        call = caller;
    }
    return top;
}

/* The same at any entry. An inlined copy takes its host's stack, as arguments may lie pushed. */
PZ_HOT pz_call *innermost_alive(pz_call *top, entry *now)
{
    if (!is_inlined(top, *now))
        return alive_at_call(top, *now);

    pz_call *host = top;
    while (host && now->stack - host->stack - 1 < STACK_REACH)
        host = below(host);
    if (!host || host->call_site != (uint32_t)now->call_site)
        return alive_at_call(top, *now);

    top = host;
    for (pz_call *call = host; call && call->stack == now->stack; call = below(call)) {
        if (call->code == (uint32_t)now->code)
            top = below(call); /* one copy cannot be inside itself */
    }
    if (host->stack - now->stack <= PUSHED_BYTES)
        now->stack = host->stack;
    return top;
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
    return pz_function_register(function);
}

PZ_HOT pz_zone begin_call(pz_lease *lease, uintptr_t function, uintptr_t call_site, uintptr_t code)
{
    pz_thread_writer *writer = lease->writer;
    pz_keyed_site *site = pz_keyed_site_find(function);
    bool known = pz_load(&site->key) == function;
    uint32_t id = pz_load(&site->id);
    pz_word *at = writer->slot->window.cursor;

    if (PZ_LIKELY(known && id != 0 && (pz_peek(&site->module) | pz_peek(&site->extras)) == 0 &&
                  writer->slot->window.limit - at > 1 && pz_zones_have_space(*lease)))
        return pz_zone_open_at(lease, at, id, 0, id, 0);

    pz_lease copy = *lease; /* so that the common path can keep the lease in registers */
    site = look_again(function, call_site);
    pz_zone zone = pz_zone_open_fully(&copy, site ? pz_load(&site->id) : 0,
                                      site ? pz_peek(&site->extras) : 0, code);
    lease->top = copy.top;
    return zone;
}

GENERAL_FORM void enter_fully(uintptr_t function, uintptr_t call_site, uintptr_t code,
                              uintptr_t stack)
{
    /* Calls are followed during a pause too, or their exits would end the wrong zones. */
    bool recording = pz_peek(&pz_gate) != 0;
    if (!recording && (!pz_peek(&pz_now.open) || pz_peek(&pz_now.halted)))
        return;

    pz_lease lease = pz_lease_take(recording ? PZ_LOSS_ZONE : PZ_LOSS_NONE);
    pz_thread_writer *writer = lease.writer;
    if (!writer)
        return;

    entry now = {function, call_site, code, stack};
    pz_call *top = writer->call;
    bool direct = top && is_calling(top, (uint32_t)now.call_site, now.stack);
    if (PZ_UNLIKELY(top && !direct) && (top = innermost_alive(top, &now)) != writer->call) {
        pz_lease copy = lease;
        abandon_above(&copy, top);
        lease.top = copy.top;
        writer->untracked_calls = 0;
        direct = top && is_calling(top, (uint32_t)now.call_site, now.stack);
    }

    pz_call *call = PZ_LIKELY(writer->untracked_calls == 0) ? push(writer) : NULL;
    if (PZ_LIKELY(call)) {
        call->stack = now.stack;
        call->function = (uint32_t)now.function;
        call->code = (uint32_t)now.code;
        call->call_site = (uint32_t)now.call_site;
        call->direct = direct;
        call->zone = recording ? begin_call(&lease, now.function, now.call_site, now.code) : 0;
    } else {
        writer->untracked_calls++;
        if (recording)
            pz_count_loss(writer, PZ_LOSS_ZONE);
    }
    pz_lease_drop(lease);
}

/* A known function is called by the innermost open one, whose block has space for it. */
PZ_HOT bool enter_quickly(entry now)
{
    pz_quick quick;

    if (PZ_UNLIKELY(!pz_peek(&pz_gate)) || !pz_quick_take(&quick, PZ_INLINE_DEPTH_, 1))
        return false;

    pz_call *top = quick.writer->call;
    size_t offset = (uintptr_t)top - (uintptr_t)pz_now.buffer.blocks;
    if (PZ_UNLIKELY(!top || quick.writer->untracked_calls != 0 ||
                    ((offset + sizeof *top) & (pz_now.buffer.block_bytes - 1)) == 0 ||
                    !is_calling(top, (uint32_t)now.call_site, now.stack)))
        return pz_quick_drop(&quick);

    /* That place is free, so it can be filled in before the call is sure to be quick. */
    top[1] = (pz_call){now.stack,
                       quick.top + PZ_ZONE_STEP_,
                       (uint32_t)now.function,
                       (uint32_t)now.code,
                       (uint32_t)now.call_site,
                       offset / sizeof *top & INT32_MAX,
                       true};

    pz_keyed_site *site = pz_keyed_site_find(now.function);
    bool is_known = pz_load(&site->key) == now.function;
    uint32_t id = pz_load(&site->id);
    if (PZ_UNLIKELY(!is_known || id == 0 || pz_peek(&site->module) || pz_peek(&site->extras) ||
                    !pz_quick_put(&quick, id, 0)))
        return pz_quick_drop(&quick);
    quick.writer->call = top + 1;
    pz_quick_push(&quick, 0);
    return true;
}

__attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *function,
                                                                      void *call_site)
{
    entry now = {(uintptr_t)function, (uintptr_t)call_site, PZ_CALLER(), CALLER_STACK()};

    if (PZ_UNLIKELY(!enter_quickly(now)))
        enter_fully(now.function, now.call_site, PZ_CALLER(), now.stack);
}

/* Of the open calls of `function`, the one whose frame reaches up to `stack`. */
PZ_HOT pz_call *call_that_exits(pz_call *top, uint32_t function, uintptr_t stack)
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

GENERAL_FORM void exit_fully(uint32_t function, uintptr_t stack)
{
    uint64_t top = pz_peek(&pz_inline_writer()->top);
    if (top == 0 || top == PZ_BUSY || !pz_peek(&pz_now.open))
        return;

    pz_lease lease = pz_lease_take(PZ_LOSS_NONE);
    pz_thread_writer *writer = lease.writer;
    if (!writer)
        return;

    uint64_t ticks = pz_ticks();
    pz_call *call = NULL;

    if (PZ_UNLIKELY(writer->untracked_calls > 0))
        writer->untracked_calls--;
    else
        call = call_that_exits(writer->call, function, stack);
    if (PZ_LIKELY(call)) {
        pz_word *at = writer->slot->window.cursor;

        if (PZ_LIKELY(pz_zone_is_plain_and_innermost(lease, call->zone) &&
                      writer->slot->window.limit - at > 1)) {
            pz_publish(writer, pz_put(writer, at, 0, 0, ticks));
            lease.top--;
        } else {
            pz_lease copy = lease;
            abandon_above(&copy, call);
            pz_zone_close_fully(&copy, call->zone, ticks);
            lease.top = copy.top;
        }
        writer->call = below(call);
    }
    pz_lease_drop(lease);
}

/* The innermost open call exits, and its zone is the innermost too. */
PZ_HOT bool exit_quickly(uint32_t function, uintptr_t stack)
{
    pz_quick quick;

    if (!pz_quick_take(&quick, PZ_INLINE_DEPTH_ + 1, 1))
        return false;

    const pz_call *call = quick.writer->call;
    uint32_t depth = pz_inline_depth(quick.top);
    if (PZ_UNLIKELY(!call || call->function != function || quick.writer->untracked_calls != 0 ||
                    depth == 0 || pz_peek(&quick.writer->head.open[depth - 1]) != call->zone))
        return pz_quick_drop(&quick);

    /* After a longjmp out of a recursion, the call that exits may be one further out. */
    pz_call *caller = below(call);
    if (PZ_UNLIKELY((call->stack < stack && caller && caller->stack <= stack) ||
                    !pz_quick_put(&quick, 0, 0)))
        return pz_quick_drop(&quick);
    quick.writer->call = caller;
    quick.top--;
    pz_quick_drop(&quick);
    return true;
}

__attribute__((no_instrument_function)) void __cyg_profile_func_exit(void *function,
                                                                     void *call_site)
{
    /* If the function jumped here, its frame is gone and the stack is at its caller's level. */
    uintptr_t stack = CALLER_STACK() - (PZ_CALLER() == (uintptr_t)call_site);

    if (PZ_UNLIKELY(!exit_quickly((uint32_t)(uintptr_t)function, stack)))
        exit_fully((uint32_t)(uintptr_t)function, stack);
}

#endif

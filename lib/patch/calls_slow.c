/* SPDX-License-Identifier: MIT */
/* Patched calls that need the runtime: first uses, full blocks, and calls that did not return. */
#include "patch/calls.h"

#include <cpuid.h>
#include <signal.h>

#include "patch/agent.h"
#include "patch/fiber_calls.h"
#include "patch/stubs.h"
#include "runtime/os/os.h"

#define JUMP_BUFFER_SP 6

pz_open_call pz_kept_calls[1 << PZ_KEPT_CALL_BITS];

void pz_calls_use(const pz_runtime_calls *runtime)
{
    unsigned a, b, c, d;

    pz_has_xsave = __get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE;
    pz_calls = (pz_calls_runtime){runtime, runtime->parts()};
}

static bool is_on(const stack_t *stack, uintptr_t address)
{
    return !(stack->ss_flags & SS_DISABLE) && address - (uintptr_t)stack->ss_sp < stack->ss_size;
}

/* Gives up the calls that cannot still run, now that the stack reaches down only to `lowest`. */
static void abandon_below(pz_thread_writer *writer, uintptr_t lowest)
{
    stack_t for_signals = {.ss_flags = SS_DISABLE};
    pz_zone outermost = 0;

    sigaltstack(NULL, &for_signals);
    for (uint32_t depth = pz_calls_depth(writer); depth > 0; depth--) {
        const pz_open_call *call = pz_calls_at(writer, depth);
        if (!call)
            continue;

        bool is_in_handler = is_on(&for_signals, call->slot);
        if (is_in_handler == is_on(&for_signals, lowest) ? call->slot >= lowest : !is_in_handler)
            break;
        outermost = call->zone;
    }
    if (outermost)
        pz_calls.calls->zone_abandon(outermost);
}

static bool has_calls(pz_thread_writer *writer)
{
    if (writer->patched_calls)
        return true;

    /* It stays with the writer, for the threads that come later. */
    pz_open_call *calls = pz_os_map_unforked((PZ_ZONE_DEPTH_MAX + 2) * sizeof *calls);
    if (calls)
        calls[0].slot = UINTPTR_MAX;
    return (writer->patched_calls = calls) != NULL;
}

void pz_calls_begin(pz_call_event *event)
{
    uintptr_t slot = pz_slot_of(event->frame);
    pz_hook_event *entry = &event->hook->entry;

    abandon_below(pz_calls_writer(), slot + !event->is_tail_call);

    const pz_open_call *caller =
        event->is_tail_call ? pz_calls_find(pz_calls_writer(), slot) : NULL;
    uint64_t tail_calls = caller ? caller->tail_calls + 1 : 0;
    pz_zone zone = pz_calls.calls->zone_begin(&entry->site, entry->count ? event->values : NULL,
                                              event->frame[PZ_PLACE_RETURN_ADDRESS]);
    pz_thread_writer *writer = pz_calls_writer();

    if (zone == 0) {
        pz_agent_note_loss();
    } else if (has_calls(writer)) {
        pz_calls_put(writer, pz_inline_depth(zone),
                     (pz_open_call){zone, slot, event->hook, tail_calls});
        event->has_begun = true;
    } else {
        pz_calls.calls->zone_abandon(zone);
    }
}

void pz_calls_end(pz_call_event *event)
{
    const pz_open_call *call = pz_calls_find(pz_calls_writer(), pz_slot_of(event->frame));
    bool has_result = call && event->values && call->hook->result.count > 0;

    if (call)
        pz_calls.calls->zone_end(call->zone, has_result ? &call->hook->result.site : NULL,
                                 event->values);
}

void pz_calls_recover(pz_call_event *event)
{
    pz_thread_writer *writer = pz_calls_writer();
    uintptr_t slot = pz_slot_of(event->frame);

    for (uint32_t depth = has_calls(writer) ? pz_calls_depth(writer) : 0; depth > 0; depth--) {
        const pz_open_call *kept = pz_kept_call(slot, depth);
        pz_open_call call = {pz_load(&kept->zone), pz_load(&kept->slot), pz_load(&kept->hook),
                             pz_load(&kept->tail_calls)};

        if (call.slot == slot && call.zone == pz_load(&kept->zone) &&
            call.zone == (pz_peek(pz_zone_entry(writer, depth)) & ~PZ_ENTRY_MARKS))
            pz_calls_put(writer, depth, call);
    }
}

/* glibc hides a jmp_buf's pointers with a word of the thread's. */
static uintptr_t stack_pointer_in(const uint64_t *jump_buffer)
{
    uint64_t guard;

    __asm__("mov %%fs:0x30, %0" : "=r"(guard));
    return (jump_buffer[JUMP_BUFFER_SP] >> 17 | jump_buffer[JUMP_BUFFER_SP] << 47) ^ guard;
}

/*
 * A signal handler jumps out of an event, which may or may not have been written. Abandoning one
 * zone more than there were tells the stream its depth either way.
 */
static void free_writer(pz_thread_writer *writer)
{
    uint64_t top = writer->patched_top;
    uint32_t depth = pz_inline_depth(top);

    if (pz_peek(&writer->head.top) != PZ_BUSY || top == 0)
        return;
    writer->patched_top = 0;
    if (depth < (writer->deep_zones ? PZ_ZONE_DEPTH_MAX : PZ_INLINE_DEPTH_)) {
        top += PZ_ZONE_STEP_;
        pz_poke(pz_zone_entry(writer, depth + 1), top);
        writer->patched_calls[depth + 1] = (pz_open_call){top};
    }
    pz_store(&writer->head.top, top);
}

void pz_calls_note_longjmp(pz_call_event *event)
{
    free_writer(pz_calls_writer());
    abandon_below(pz_calls_writer(),
                  stack_pointer_in((const uint64_t *)event->frame[PZ_PLACE_RDI]));
}

void pz_calls_abandon_slot(pz_call_event *event)
{
    abandon_below(pz_calls_writer(), pz_slot_of(event->frame) + 1);
}

void pz_calls_count_no_stub(pz_call_event *event)
{
    static uint32_t has_told;

    (void)event;
    pz_calls.calls->zone_lost(pz_swap(&has_told, 1U)
                                  ? NULL
                                  : "patched functions were called from too many places; calls "
                                    "from further ones are counted as lost. Name fewer functions.");
}

static void end_innermost(pz_call_event *event)
{
    pz_thread_writer *writer = pz_calls_writer();
    const pz_open_call *call = NULL;

    (void)event;
    for (uint32_t depth = pz_calls_depth(writer); !call && depth > 0; depth--) {
        call = pz_calls_at(writer, depth);
        /* With no slot to go by, a call that a fiber has written over cannot be found. */
        if (pz_has_run_fibers(writer))
            break;
    }
    for (uintptr_t slot = call ? call->slot : 0; call; call = pz_calls_find(writer, slot)) {
        bool is_last = call->tail_calls == 0;

        pz_calls.calls->zone_end(call->zone, NULL, NULL);
        if (is_last || pz_calls_find(writer, slot) == call)
            break;
    }
}

/* An exception is leaving a patched call, whose own destructors have run. */
PZ_USED _Unwind_Reason_Code pz_patch_personality(int version, _Unwind_Action actions,
                                                 _Unwind_Exception_Class class,
                                                 struct _Unwind_Exception *exception,
                                                 struct _Unwind_Context *context)
{
    (void)version, (void)class, (void)exception, (void)context;
    if (actions & _UA_CLEANUP_PHASE)
        pz_call_slowly(end_innermost, NULL);
    return _URC_CONTINUE_UNWIND;
}

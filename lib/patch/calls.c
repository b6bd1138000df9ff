/* SPDX-License-Identifier: MIT */
/*
 * The entry and return of a patched call. As the inline path of markup does, this writes into
 * the thread's window and declines whatever needs more. It is built without vector registers, and
 * calls nothing that might use them but through pz_call_slowly().
 */
#include "patch/calls.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

#include "patch/agent.h"
#include "patch/fiber_calls.h"
#include "patch/stubs.h"
#include "patch/values.h"
#include "wire/format.h"

PZ_USED pz_calls_runtime pz_calls;
PZ_USED PZ_THREAD_LOCAL uint32_t pz_in_agent;

typedef struct slow_work {
    void (*work)(pz_call_event *);
    pz_call_event *event;
} slow_work;

static void do_work(void *context)
{
    const slow_work *slow = context;
    int error = errno;

    slow->work(slow->event);
    errno = error;
}

/* With no signal handler running, every patched call meanwhile is known to be the agent's. */
void pz_call_slowly(void (*work)(pz_call_event *), pz_call_event *event)
{
    uint64_t all = UINT64_MAX;
    uint64_t before = 0;

    pz_system_call(SYS_rt_sigprocmask, SIG_BLOCK, (long)&all, (long)&before, sizeof all, 0, 0);
    pz_in_agent++;
    pz_call_keeping_vectors(do_work, &(slow_work){work, event});
    pz_in_agent--;
    pz_system_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&before, 0, sizeof all, 0, 0);
}

PZ_HOT bool is_own_call(void)
{
    uint32_t inside;
    __asm__ __volatile__("mov %%fs:(%1), %0" : "=r"(inside) : "r"(pz_calls.parts.inside_offset));
    return (inside | pz_in_agent) != 0;
}

PZ_HOT pz_window *hold(pz_thread_writer *writer, uint64_t top)
{
    pz_poke(&writer->patched_top, top);
    pz_compiler_barrier();
    pz_poke(&writer->head.top, PZ_BUSY);
    pz_compiler_barrier();
    return pz_peek(&writer->head.window);
}

PZ_HOT void release(pz_thread_writer *writer, uint64_t top)
{
    pz_store(&writer->head.top, top);
    pz_store(&writer->patched_top, UINT64_C(0));
}

PZ_HOT bool has_space(const pz_window *window, const pz_hook_event *event,
                      const pz_read_values *read)
{
    /* The head, the site's number, the values and their text, and the end after a result. */
    return window->limit - window->cursor >
           3 + event->count + (ptrdiff_t)PZ_WORDS(read->text_bytes);
}

/* All of an event but its time. */
PZ_HOT pz_word *put_values(pz_word *at, uint32_t tag, const pz_hook_event *event,
                           const pz_read_values *read)
{
    size_t count = event->count;
    uint8_t *words = (uint8_t *)at + PZ_VALUES_OFFSET_;
    uint8_t *end = words + count * sizeof(uint64_t);

    __builtin_memcpy(at + 1, &event->site.number, sizeof event->site.number);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = read->values[i].uint;

        if (event->values[i].form >= PZ_FORM_C_STRING) {
            pz_string string = read->values[i].string;
            for (size_t copied = 0; copied < string.bytes; copied++)
                *end++ = (uint8_t)string.text[copied];
            word = string.text ? string.bytes : PZ_NULL_STRING;
        }
        __builtin_memcpy(words + i * sizeof word, &word, sizeof word);
    }

    size_t bytes = (size_t)(end - (uint8_t *)(at + 1));
    at->tag = tag + (uint32_t)bytes;
    return at + 1 + PZ_WORDS(bytes);
}

PZ_HOT bool begin_quickly(pz_hook *hook, const uint64_t *frame, const pz_read_values *read,
                          bool is_tail_call, uint32_t gate)
{
    pz_thread_writer *writer = pz_calls_writer();
    uint64_t top = pz_peek(&writer->head.top);
    uint32_t depth = pz_inline_depth(top);
    uint32_t id = pz_load(&hook->entry.site.inline_id);
    uint64_t tail_calls = 0;

    if (PZ_UNLIKELY(depth >= PZ_INLINE_DEPTH_) &&
        (depth >= PZ_ZONE_DEPTH_MAX || !writer->deep_zones))
        return false;
    if (PZ_UNLIKELY(id < gate || !writer->patched_calls))
        return false;

    pz_open_call *outer = &writer->patched_calls[depth];
    if (PZ_UNLIKELY(outer->slot <= pz_slot_of(frame)) && pz_calls_at(writer, depth)) {
        if (!is_tail_call || outer->slot != pz_slot_of(frame))
            return false;
        tail_calls = outer->tail_calls + 1;
    }

    pz_window *window = hold(writer, top);
    pz_word *at = window->cursor;
    pz_word *end = at + 1;
    uint32_t low;
    uint32_t high;

    if (PZ_UNLIKELY(!has_space(window, &hook->entry, read))) {
        release(writer, top);
        return false;
    }
    at->tag = id;
    if (hook->entry.count > 0)
        end = put_values(at, PZ_TAG_BEGIN_VALUES_, &hook->entry, read);
    pz_calls_put(writer, depth + 1,
                 (pz_open_call){top + PZ_ZONE_STEP_, pz_slot_of(frame), hook, tail_calls});
    pz_poke(pz_zone_entry(writer, depth + 1), top + PZ_ZONE_STEP_);
    pz_inline_ticks(&low, &high);
    if (PZ_UNLIKELY(high != window->ticks_high)) {
        release(writer, top);
        return false;
    }
    at->ticks_low = low;
    pz_store(&window->cursor, end);
    pz_count_cost(writer, read->start_ticks, read->end_ticks);
    release(writer, top + PZ_ZONE_STEP_);
    return true;
}

/* With no `result`, none is recorded. */
PZ_HOT bool end_quickly(pz_thread_writer *writer, const pz_open_call *call,
                        const pz_hook_event *result, const pz_read_values *read)
{
    uint32_t low;
    uint32_t high;
    uint64_t top = pz_peek(&writer->head.top);
    uint32_t depth = pz_inline_depth(top);

    if (PZ_UNLIKELY(call != &writer->patched_calls[depth] ||
                    call->zone != pz_peek(pz_zone_entry(writer, depth))))
        return false;
    if (result && PZ_UNLIKELY(pz_load(&result->site.inline_id) <= pz_peek(pz_calls.parts.gate) - 1))
        return false;

    pz_window *window = hold(writer, top);
    pz_word *at = window->cursor;

    pz_inline_ticks(&low, &high);
    /* The call had ended before its string was read. */
    if (result && read->start_ticks != 0 && read->start_ticks >> 32 == high)
        low = (uint32_t)read->start_ticks;
    if (PZ_UNLIKELY(high != window->ticks_high ||
                    (result ? !has_space(window, result, read) : at >= window->limit))) {
        release(writer, top);
        return false;
    }
    if (result) {
        at = put_values(at, PZ_TAG_LATE_VALUES_, result, read);
        pz_count_cost(writer, read->start_ticks, read->end_ticks);
    }
    at->ticks_low = low;
    at->tag = 0;
    pz_store(&window->cursor, at + 1);
    release(writer, top - 1);
    return true;
}

static void end_before_tail_call(const uint64_t *frame)
{
    pz_thread_writer *writer = pz_calls_writer();
    const pz_open_call *call = pz_calls_find(writer, pz_slot_of(frame));

    if (call && !end_quickly(writer, call, NULL, NULL))
        pz_call_slowly(pz_calls_end, &(pz_call_event){.frame = frame});
}

static bool begin(pz_hook *hook, const uint64_t *frame, bool is_tail_call, uint32_t gate)
{
    pz_read_values read;
    pz_call_event event = {hook, frame, read.values, is_tail_call};
    const pz_open_call *caller =
        is_tail_call ? pz_calls_find(pz_calls_writer(), pz_slot_of(frame)) : NULL;

    if (caller && caller->tail_calls + 1 >= PZ_TAIL_CALLS_MAX)
        end_before_tail_call(frame);
    pz_read_values_of(&hook->entry, frame, &read);
    if (begin_quickly(hook, frame, &read, is_tail_call, gate))
        return true;
    pz_call_slowly(pz_calls_begin, &event);
    return event.has_begun;
}

/* The loader goes by its caller's address for a search path, and for RTLD_NEXT and RTLD_DEFAULT. */
static bool depends_on_caller(const pz_hook *hook, const uint64_t *frame)
{
    const char *name = (const char *)frame[PZ_PLACE_RDI];
    bool has_folder = false;

    if (hook->actions & PZ_HOOK_DLSYM)
        return frame[PZ_PLACE_RDI] + 1 <= 1;
    if (!(hook->actions & PZ_HOOK_DLOPEN) || !name)
        return false;
    for (; *name && *name != '$'; name++)
        has_folder |= *name == '/';
    return *name || !has_folder;
}

static bool may_have_open_calls(void)
{
    pz_thread_writer *writer = pz_calls_writer();
    return pz_calls_depth(writer) > 0 || pz_peek(&writer->patched_top) != 0;
}

PZ_USED uintptr_t pz_patch_enter(uint64_t *frame)
{
    pz_hook *hook = (pz_hook *)frame[PZ_PLACE_HOOK];
    pz_call_event event = {hook, frame};
    uint64_t return_address = frame[PZ_PLACE_RETURN_ADDRESS];

    frame[PZ_PLACE_HOOK] = hook->body;
    if (is_own_call())
        return 0;
    if (hook->actions & PZ_HOOK_LOADER)
        pz_call_slowly(pz_agent_note_loader, &event);
    if (hook->actions & PZ_HOOK_LONGJMP && may_have_open_calls())
        pz_call_slowly(pz_calls_note_longjmp, &event);
    if (pz_is_stub(return_address) && depends_on_caller(hook, frame)) {
        pz_call_slowly(pz_calls_abandon_slot, &event);
        frame[PZ_PLACE_RETURN_ADDRESS] = pz_stub_target(return_address);
    }

    uint32_t gate = pz_peek(pz_calls.parts.gate);
    if (!(hook->actions & PZ_HOOK_ZONE) || gate == 0)
        return 0;
    if (pz_is_stub(return_address)) {
        begin(hook, frame, true, gate);
        return 0;
    }

    uintptr_t stub = pz_stub_for(return_address);
    if (stub == 0)
        pz_call_slowly(pz_calls_count_no_stub, &event);
    return stub != 0 && begin(hook, frame, false, gate) ? stub : 0;
}

PZ_USED void pz_patch_leave(const uint64_t *frame)
{
    pz_thread_writer *writer = pz_calls_writer();
    const pz_open_call *call = pz_calls_find(writer, pz_slot_of(frame));
    pz_read_values read;

    if ((!call || call->tail_calls > 0) && pz_has_run_fibers(writer)) {
        pz_call_slowly(pz_calls_recover, &(pz_call_event){.frame = frame});
        call = pz_calls_find(writer, pz_slot_of(frame));
    }
    for (uint64_t left = call ? call->tail_calls + 1 : 0; call && left > 0; left--) {
        const pz_hook_event *result = call->hook->result.count > 0 ? &call->hook->result : NULL;

        pz_read_values_of(&call->hook->result, frame, &read);
        if (!end_quickly(writer, call, result, &read))
            pz_call_slowly(pz_calls_end, &(pz_call_event){NULL, frame, read.values});
        call = left > 1 ? pz_calls_find(writer, pz_slot_of(frame)) : NULL;
    }
}

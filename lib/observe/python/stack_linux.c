/* SPDX-License-Identifier: MIT */
/*
 * The thread may be running, so its frames are taken first, in as few reads as can be, and all that
 * they point to is checked. Each native call of the interpreter's loop keeps a record on the native
 * stack, whose address says where its Python calls belong among the native ones.
 */
#include "observe/python/stack.h"

#include <string.h>

#include "observe/tasks.h"
#include "wire/sample_modes.h"

enum {
    PAGE_BYTES = 4096,
    FRAME_BYTES = 96,
    CODE_BYTES = 256,
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    INSTRUCTION_BYTES = 2,
    FIRST_NATIVE_OWNER = 3, /* from 3.12 on, such a frame is the record on the native stack */
    REFERENCE_TAG = 3,
    /* In 3.11, the record is a _PyCFrame, and the first frame that it runs has a flag. */
    RECORD_FRAME_3_11 = 8,
    RECORD_PREVIOUS_3_11 = 16,
    FRAME_IS_ENTRY_3_11 = 68,
    TRIES = 3
};

typedef struct frame_walk {
    const pz_interpreter *python;
    const pz_mappings *memory;
    uint64_t window_address; /* callers mostly lie just below their callees */
    size_t window_bytes;
    uint8_t window[PAGE_BYTES + FRAME_BYTES];
    uint64_t codes[PZ_PYTHON_STACK_MAX], instructions[PZ_PYTHON_STACK_MAX];
} frame_walk;

static uint64_t word_in(const uint8_t *object, uint32_t offset)
{
    uint64_t word;

    memcpy(&word, object + offset, sizeof word);
    return word;
}

static const uint8_t *frame_at(frame_walk *w, uint64_t address)
{
    if (address < w->window_address ||
        address - w->window_address + FRAME_BYTES > w->window_bytes) {
        w->window_address = address & ~(uint64_t)(PAGE_BYTES - 1);
        w->window_bytes = pz_mappings_read(w->memory, w->window_address, w->window,
                                           address - w->window_address + FRAME_BYTES);
    }
    return address - w->window_address + FRAME_BYTES <= w->window_bytes
               ? w->window + (address - w->window_address)
               : NULL;
}

static bool walk_frames(frame_walk *w, uint64_t state, pz_python_stack *out)
{
    const pz_python_layout *at = &w->python->at;
    uint32_t minor = w->python->minor, placed = 0;
    uint64_t record = pz_interpreter_word(w->memory, state + at->thread_frame), next = record;

    if (minor <= 12)
        next = pz_interpreter_word(w->memory, record + (minor == 11 ? RECORD_FRAME_3_11 : 0));
    w->window_bytes = out->count = 0;
    for (int steps = 0; next && out->count < PZ_PYTHON_STACK_MAX; steps++) {
        const uint8_t *frame = frame_at(w, next);
        if (!frame || steps > 4 * PZ_PYTHON_STACK_MAX)
            return false;

        bool is_record = minor > 11 && frame[at->frame_owner] >= FIRST_NATIVE_OWNER;
        if (!is_record) {
            w->codes[out->count] = word_in(frame, at->frame_code) & ~(uint64_t)REFERENCE_TAG;
            w->instructions[out->count] = word_in(frame, at->frame_instruction);
            out->calls[out->count++].native = 0;
        }
        if (is_record || (minor == 11 && frame[FRAME_IS_ENTRY_3_11])) {
            while (placed < out->count)
                out->calls[placed++].native = is_record ? next : record;
            if (!is_record)
                record = pz_interpreter_word(w->memory, record + RECORD_PREVIOUS_3_11);
        }
        next = word_in(frame, at->frame_previous);
    }
    out->is_whole = !next;
    /* The outermost frame is always one that native code called. */
    return !out->is_whole || placed == out->count;
}

static bool name_frames(pz_tasks *tasks, pz_observed_thread *thread, const frame_walk *w,
                        pz_python_stack *out)
{
    const pz_python_layout *at = &w->python->at;
    uint8_t head[CODE_BYTES];

    for (uint32_t i = 0; i < out->count; i++) {
        if ((i == 0 || w->codes[i] != w->codes[i - 1]) &&
            pz_mappings_read(w->memory, w->codes[i], head, at->code_instructions) !=
                at->code_instructions)
            return false;

        /* A call that is about to start is one instruction before its first. */
        int64_t offset = (int64_t)(w->instructions[i] - w->codes[i] - at->code_instructions);
        if (word_in(head, OBJECT_TYPE) != w->python->code_type || offset < -INSTRUCTION_BYTES ||
            offset / INSTRUCTION_BYTES >= (int64_t)word_in(head, OBJECT_LENGTH))
            return false;

        if (i == 0) {
            uint64_t start = w->codes[0] + at->code_instructions;
            out->function =
                (pz_code_range){start, start + word_in(head, OBJECT_LENGTH) * INSTRUCTION_BYTES};
        }

        pz_python_code code = {w->codes[i], word_in(head, at->code_name),
                               word_in(head, at->code_file), word_in(head, at->code_lines),
                               (int32_t)word_in(head, at->code_first_line)};
        if (!(out->calls[i].frame = pz_python_name(tasks, thread, &code, offset)))
            return false;
    }
    return true;
}

static bool fits_our_copies(const pz_python_layout *at)
{
    return (at->frame_code | at->frame_previous | at->frame_instruction) < FRAME_BYTES / 3 * 2 &&
           at->frame_owner < FRAME_BYTES && at->code_instructions <= CODE_BYTES &&
           at->code_file < CODE_BYTES - 8 && at->code_name < CODE_BYTES - 8 &&
           at->code_lines < CODE_BYTES - 8 && at->code_first_line < CODE_BYTES - 8;
}

bool pz_python_stack_read(pz_tasks *tasks, pz_observed_thread *thread, pz_python_stack *out)
{
    frame_walk w = {&thread->process->python->interpreter, &thread->process->mappings};
    uint64_t state =
        fits_our_copies(&w.python->at) ? pz_interpreter_thread_state(tasks, thread) : 0;

    for (int tries = 0; state && tries < TRIES; tries++) {
        if (!walk_frames(&w, state, out))
            continue;
        out->collects = pz_interpreter_collects(w.python, w.memory, state);
        out->instruction = w.instructions[0];
        if (name_frames(tasks, thread, &w, out))
            return true;
    }
    thread->python.state = 0; /* it may have been freed */
    return false;
}

static void add(pz_call_stack *stack, uint64_t frame)
{
    if (stack->count < PZ_CALL_STACK_MAX)
        stack->addresses[stack->count++] = frame;
    else
        stack->is_whole = false;
}

static bool is_interpreters(const pz_interpreter *python, uint64_t address)
{
    return address - 1 - python->code.start < python->code.end - python->code.start;
}

void pz_python_stack_merge(pz_tasks *tasks, pz_observed_process *process,
                           const pz_python_stack *python, const pz_call_stack *native,
                           bool together, pz_call_stack *out)
{
    uint32_t next = 0;

    out->count = 0;
    out->is_whole = python->is_whole;
    for (uint32_t i = 0; i < python->count; i++) {
        /* Those that begin below the record, but for the last, which is the loop that holds it. */
        for (;
             next < native->count && pz_call_stack_pointer(native, next) <= python->calls[i].native;
             next++) {
            bool is_loop = next + 1 < native->count &&
                           pz_call_stack_pointer(native, next + 1) > python->calls[i].native;
            if (together && !is_loop &&
                !is_interpreters(&process->python->interpreter, native->addresses[next]))
                add(out, native->addresses[next]);
        }
        if (i == 0 && python->collects)
            add(out, pz_tasks_name_frame(
                         tasks, process,
                         (pz_named_frame_record){0, 0, "garbage collection", "", PZ_PYTHON_MODULE},
                         &process->python->has_named_collection));
        add(out, python->calls[i].frame);
    }
    for (; python->is_whole && native->is_whole && next < native->count; next++) {
        if (!is_interpreters(&process->python->interpreter, native->addresses[next]))
            add(out, native->addresses[next]);
    }
}

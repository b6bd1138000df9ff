/* SPDX-License-Identifier: MIT */
/*
 * One step for each frame. libdw gives the rule for the frame's CFA (the caller's SP) and for each
 * saved register, as small DWARF expressions, and they are applied here to the copy of the stack.
 */
#include "observe/unwinder.h"

#include <stdlib.h>
#include <string.h>

#include "observe/call_sites.h"
#include "observe/patched_code.h"

#define BIT(number) (UINT64_C(1) << (number))

#ifdef __aarch64__
#define PRESERVED (UINT64_C(0xfff) << 19)
#define ADDRESS_MASK (BIT(48) - 1) /* a return address may be signed in its upper bits */
#else
#define PRESERVED (BIT(3) | BIT(6) | BIT(12) | BIT(13) | BIT(14) | BIT(15))
#define ADDRESS_MASK UINT64_MAX
#endif

enum {
    PAGE_BYTES = 4096,
    FRAME_SEARCH_BYTES = 1 << 18,
    STACK_ARGUMENTS_BYTES = 48,
    UNSIZED_FRAME_BYTES = 512,
    FRAME_GUESSES_MAX = 16
};

/* The DW_OP_ codes that call frame information uses. */
enum {
    OP_DEREF = 0x06,
    OP_CONST_FIRST = 0x08,
    OP_CONST_LAST = 0x11,
    OP_DROP = 0x13,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_GE = 0x2a,
    OP_LIT0 = 0x30,
    OP_REG0 = 0x50,
    OP_BREG0 = 0x70,
    OP_REGX = 0x90,
    OP_BREGX = 0x92,
    OP_CALL_FRAME_CFA = 0x9c,
    OP_STACK_VALUE = 0x9f
};

typedef struct frame {
    uint64_t known;
    uint64_t registers[PZ_REGISTER_PC + 1];
    bool is_interrupted; /* its PC is the next instruction to run, not a return address */
} frame;

typedef struct walk {
    const pz_mappings *mappings;
    uint64_t copy_address;
    pz_bytes copy;
    bool is_doubtful; /* each further caller must agree with its callee */
    bool is_guess;    /* the first frame may be that of a call that is over */
    int guesses_left;
    uint64_t page_address;
    uint8_t page[PAGE_BYTES];
} walk;

typedef enum step_result {
    STEP_FAILED,
    STEP_NEEDS_FRAME_POINTER,
    STEP_TAKEN,
    STEP_OUTERMOST
} step_result;

static bool read_word(walk *w, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - w->copy_address, page = address & ~(uint64_t)(PAGE_BYTES - 1);

    if (offset < w->copy.bytes && w->copy.bytes - offset >= sizeof *word) {
        memcpy(word, w->copy.data + offset, sizeof *word);
        return true;
    }
    /* Below SP lies a register that an epilogue has already restored. */
    if (address % sizeof *word != 0 || (address < w->copy_address && -offset <= PAGE_BYTES))
        return false;
    if (page != w->page_address)
        w->page_address = pz_mappings_read(w->mappings, page, w->page, PAGE_BYTES) ? page : 0;
    if (w->page_address == 0)
        return false;
    w->is_doubtful = true;
    memcpy(word, w->page + (address - page), sizeof *word);
    return true;
}

static bool read_register(const frame *f, uint64_t number, uint64_t *value)
{
    if (number > PZ_REGISTER_PC || !(f->known & BIT(number)))
        return false;
    *value = f->registers[number];
    return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case OP_AND:
        *left &= right;
        return true;
    case OP_MINUS:
        *left -= right;
        return true;
    case OP_MUL:
        *left *= right;
        return true;
    case OP_PLUS:
        *left += right;
        return true;
    case OP_SHL:
        *left <<= right & 63;
        return true;
    case OP_GE:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return atom == OP_DROP;
    }
}

static bool operand_of(const frame *f, uint64_t cfa, const pz_dwarf_op *op, uint64_t *value)
{
    bool is_short = op->atom >= OP_BREG0 && op->atom < OP_REGX;

    if (op->atom == OP_CALL_FRAME_CFA)
        *value = cfa;
    else if (op->atom <= OP_CONST_LAST)
        *value = op->number;
    else if (op->atom < OP_REG0)
        *value = (uint64_t)op->atom - OP_LIT0;
    else if (op->atom < OP_BREG0)
        return read_register(f, (uint64_t)op->atom - OP_REG0, value);
    else if (read_register(f, is_short ? (uint64_t)op->atom - OP_BREG0 : op->number, value))
        *value += is_short ? op->number : op->atom == OP_BREGX ? op->number2 : 0;
    else
        return false;
    return true;
}

static bool is_operand(uint8_t atom)
{
    return (atom >= OP_CONST_FIRST && atom <= OP_CONST_LAST) ||
           (atom >= OP_LIT0 && atom <= OP_REGX) || atom == OP_BREGX || atom == OP_CALL_FRAME_CFA;
}

static bool evaluate(walk *w, const frame *f, uint64_t cfa, const pz_dwarf_op *ops, size_t count,
                     uint64_t *result)
{
    uint64_t values[8];
    size_t depth = 0;

    for (const pz_dwarf_op *op = ops; op < ops + count; op++) {
        bool ok = depth > 0;
        if (is_operand(op->atom))
            ok = depth < 8 && operand_of(f, cfa, op, &values[depth++]);
        else if (ok && op->atom == OP_DEREF)
            ok = read_word(w, values[depth - 1], &values[depth - 1]);
        else if (ok && op->atom == OP_PLUS_UCONST)
            values[depth - 1] += op->number;
        else if (ok && op->atom != OP_STACK_VALUE)
            ok = --depth > 0 && combine(op->atom, &values[depth - 1], values[depth]);
        if (!ok)
            return false;
    }
    if (depth > 0)
        *result = values[depth - 1];
    return depth > 0;
}

static void set_register(frame *f, int number, uint64_t value)
{
    f->registers[number] = value;
    f->known |= BIT(number);
}

/* False if the rules call the register undefined. */
static bool restore(walk *w, struct Dwarf_Frame_s *rules, const frame *callee, int number,
                    frame *caller)
{
    pz_dwarf_op room[3], *ops = NULL;
    size_t count = 0;
    uint64_t value = 0;

    if (pz_libdw()->dwarf_frame_register(rules, number, room, &ops, &count) != 0)
        return true;
    uint8_t last = count > 0 ? ops[count - 1].atom : 0;
    bool is_value =
        last == OP_STACK_VALUE || last == OP_REGX || (last >= OP_REG0 && last < OP_BREG0);
    bool is_saved = count > 0 &&
                    evaluate(w, callee, caller->registers[PZ_REGISTER_SP], ops, count, &value) &&
                    (is_value || read_word(w, value, &value));
    if (is_saved || (number != PZ_REGISTER_PC && read_register(callee, (uint64_t)number, &value)))
        set_register(caller, number, value);
    return count > 0 || !ops;
}

static step_result step_by_rules(walk *w, struct Dwarf_Frame_s *rules, const frame *callee,
                                 frame *caller)
{
    pz_dwarf_op *ops = NULL;
    size_t count = 0;
    uint64_t cfa = 0;
    int link = pz_libdw()->dwarf_frame_info(rules, NULL, NULL, &caller->is_interrupted);

    if (link < 0 || link > PZ_REGISTER_PC || pz_libdw()->dwarf_frame_cfa(rules, &ops, &count) != 0)
        return STEP_FAILED;
    if (!evaluate(w, callee, 0, ops, count, &cfa))
        return callee->known & BIT(PZ_REGISTER_FP) ? STEP_FAILED : STEP_NEEDS_FRAME_POINTER;
    set_register(caller, PZ_REGISTER_SP, cfa);
    if (!restore(w, rules, callee, link, caller))
        return STEP_OUTERMOST;
    if (!(caller->known & BIT(link)))
        return STEP_FAILED;
    for (int number = 0; number < PZ_REGISTER_PC; number++) {
        if (number != PZ_REGISTER_SP && (caller->is_interrupted || (PRESERVED & BIT(number))))
            restore(w, rules, callee, number, caller);
    }
    set_register(caller, PZ_REGISTER_PC, caller->registers[link]);
    return STEP_TAKEN;
}

static step_result step_by_frame_pointer(walk *w, const frame *callee, frame *caller)
{
    uint64_t record = 0, saved = 0, address = 0;

    if (!read_register(callee, PZ_REGISTER_FP, &record))
        return STEP_NEEDS_FRAME_POINTER;
    if (record - callee->registers[PZ_REGISTER_SP] > FRAME_SEARCH_BYTES ||
        !read_word(w, record, &saved) || !read_word(w, record + 8, &address))
        return STEP_FAILED;
    set_register(caller, PZ_REGISTER_FP, saved);
    set_register(caller, PZ_REGISTER_SP, record + 16);
    set_register(caller, PZ_REGISTER_PC, address);
    return STEP_TAKEN;
}

#ifdef __aarch64__
/* The kernel's return from a signal has no rules here. Its frame holds x0 to x30, SP and PC. */
static bool step_over_signal(walk *w, const frame *callee, frame *caller)
{
    enum {
        REGISTERS_OFFSET = 128 + 176 + 8 /* a siginfo_t, then into a ucontext_t */
    };
    const uint8_t *code = pz_mappings_code(w->mappings, callee->registers[PZ_REGISTER_PC], 8);

    if (!code || memcmp(code, "\x68\x11\x80\xd2\x01\x00\x00\xd4", 8) != 0)
        return false;
    for (int number = 0; number <= PZ_REGISTER_PC; number++) {
        uint64_t value = 0;
        if (read_word(w,
                      callee->registers[PZ_REGISTER_SP] + REGISTERS_OFFSET + 8 * (uint64_t)number,
                      &value))
            set_register(caller, number, value);
    }
    return caller->is_interrupted = true;
}
#endif

static uint64_t instruction_of(const frame *f)
{
    return f->registers[PZ_REGISTER_PC] - !f->is_interrupted;
}

static struct Dwarf_Frame_s *rules_at(const walk *w, uint64_t address)
{
    const pz_mapping *mapping = pz_mappings_find(w->mappings, address);
    return mapping && mapping->file ? pz_code_file_rules(mapping->file, address - mapping->bias)
                                    : NULL;
}

/* A signal handler returns to code that never called it. */
static bool is_signal_return(const walk *w, uint64_t address)
{
    struct Dwarf_Frame_s *rules = rules_at(w, address - 1);
    bool is_signal = false;

    if (rules)
        pz_libdw()->dwarf_frame_info(rules, NULL, NULL, &is_signal);
    free(rules);
    return is_signal;
}

static bool is_plausible(const walk *w, const frame *callee, const frame *caller, bool had_rules)
{
    uint64_t address = caller->registers[PZ_REGISTER_PC];
    const pz_mapping *mapping = pz_mappings_find(w->mappings, instruction_of(caller));

    if (!mapping || caller->is_interrupted)
        return mapping != NULL;
    if (caller->registers[PZ_REGISTER_SP] <
        callee->registers[PZ_REGISTER_SP] + !callee->is_interrupted)
        return false;
    if (!mapping->file || !mapping->file->image.data || (had_rules && !w->is_doubtful))
        return true;
    return pz_call_may_reach(w->mappings, address, instruction_of(callee)) ||
           is_signal_return(w, address) || pz_is_agent_code(w->mappings, instruction_of(callee));
}

static step_result step(walk *w, const frame *callee, frame *caller)
{
    *caller = (frame){0};
#ifdef __aarch64__
    if (step_over_signal(w, callee, caller))
        return STEP_TAKEN;
#endif
    struct Dwarf_Frame_s *rules = rules_at(w, instruction_of(callee));
    bool has_rules = rules != NULL;
    step_result result = has_rules ? step_by_rules(w, rules, callee, caller)
                                   : step_by_frame_pointer(w, callee, caller);

    free(rules);
    caller->registers[PZ_REGISTER_PC] &= ADDRESS_MASK;
    caller->registers[PZ_REGISTER_PC] =
        caller->is_interrupted
            ? pz_patched_code_origin(w->mappings, caller->registers[PZ_REGISTER_PC])
            : pz_patched_return_address(w->mappings, caller->registers[PZ_REGISTER_PC]);
    return result == STEP_TAKEN && !is_plausible(w, callee, caller, has_rules) ? STEP_FAILED
                                                                               : result;
}

static void walk_from(walk *w, frame current, pz_call_stack *out);

/*
 * Of a thread that is in the kernel we know only SP and PC. A frame pointer points at the caller's,
 * which lies above it, and beside that is a return address. Tries each such pair, innermost first.
 */
static void guess_frame_pointer(walk *w, frame current, pz_call_stack *out)
{
    uint64_t least = 0, address = 0, target = 0;
    bool is_sized = pz_frame_bytes(w->mappings, instruction_of(&current), &least);
    uint64_t start = current.registers[PZ_REGISTER_SP] + least;
    /* A dead frame must not be free to pick whichever live caller would have it. */
    uint64_t reach = w->is_guess && is_sized ? STACK_ARGUMENTS_BYTES : FRAME_SEARCH_BYTES;
    uint32_t count = out->count;

    w->is_doubtful = true;
    for (uint64_t at = start; at - start <= reach && read_word(w, at + 8, &address); at += 8) {
        if (!pz_mappings_find(w->mappings, address) ||
            !pz_call_may_reach(w->mappings, address, instruction_of(&current)))
            continue;
        if (w->is_guess && !is_sized && at - start > UNSIZED_FRAME_BYTES &&
            pz_call_before(w->mappings, address, &target) != PZ_CALL_DIRECT)
            return;
        if (w->guesses_left-- <= 0)
            return;
        set_register(&current, PZ_REGISTER_FP, at);
        out->count = count - 1;
        walk_from(w, current, out);
        if (out->is_whole || w->is_guess)
            return;
        out->count = count;
    }
}

static void walk_from(walk *w, frame current, pz_call_stack *out)
{
    for (frame caller; out->count < PZ_CALL_STACK_MAX; current = caller) {
        out->heights[out->count] = (uint32_t)(current.registers[PZ_REGISTER_SP] - out->top);
        out->addresses[out->count++] = instruction_of(&current) + 1;

        step_result result = step(w, &current, &caller);
        out->is_whole = result == STEP_OUTERMOST;
        if (result == STEP_NEEDS_FRAME_POINTER)
            guess_frame_pointer(w, current, out);
        if (result != STEP_TAKEN)
            return;
    }
}

static void unwind(const pz_mappings *mappings, const pz_thread_snapshot *snapshot, bool is_guess,
                   pz_call_stack *out)
{
    walk w = {mappings,        snapshot->registers[PZ_REGISTER_SP],
              snapshot->stack, is_guess,
              is_guess,        FRAME_GUESSES_MAX};
    frame first = {snapshot->known, .is_interrupted = true};

    memcpy(first.registers, snapshot->registers, sizeof first.registers);
    first.registers[PZ_REGISTER_PC] =
        pz_patched_code_origin(mappings, first.registers[PZ_REGISTER_PC]);
    out->count = 0;
    out->top = snapshot->registers[PZ_REGISTER_SP];
    out->is_whole = false;
    walk_from(&w, first, out);
}

void pz_unwind(const pz_mappings *mappings, const pz_thread_snapshot *snapshot, pz_call_stack *out)
{
    unwind(mappings, snapshot, false, out);
}

void pz_unwind_guess(const pz_mappings *mappings, const pz_thread_snapshot *snapshot,
                     pz_call_stack *out)
{
    unwind(mappings, snapshot, true, out);
}

uint32_t pz_call_stack_common_count(const pz_call_stack *a, const pz_call_stack *b)
{
    uint32_t count = 0;

    while (a->is_whole && b->is_whole && count < a->count && count < b->count &&
           a->addresses[a->count - 1 - count] == b->addresses[b->count - 1 - count])
        count++;
    return count;
}

void pz_call_stack_keep_outer(pz_call_stack *stack, uint32_t count)
{
    memmove(stack->addresses, stack->addresses + stack->count - count,
            count * sizeof *stack->addresses);
    memmove(stack->heights, stack->heights + stack->count - count, count * sizeof *stack->heights);
    stack->count = count;
}

/* SPDX-License-Identifier: MIT */
/*
 * A jump takes five bytes, and nothing else may lead into them. Failing that, a two-byte jump can
 * go to padding nearby. Failing that, the moved code grows until it holds the jumps that lead in.
 */
#include "patch/placement.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTION_ALIGNMENT 16
#define ENDBR_BYTES 4
#define MOVED_MAX_BYTES 4096
#define DWARF_RBP 6
#define DWARF_RSP 7
#define DWARF_RIP 16

#define JUMPED_INTO "other code jumps into its first bytes"
#define TOO_SHORT "it is too short to hold a jump, and there is no padding nearby"
#define NOT_DECODED "its first instructions cannot be decoded"

typedef struct frame_rule {
    bool is_known, is_signal, has_caller;
    int base; /* the CFA is this register and `offset`; -1 if it is not so simple */
    int64_t offset;
} frame_rule;

static frame_rule rule_at(const pz_binary *binary, uint64_t address)
{
    Dwarf_Frame *frame = pz_code_file_rules(binary->file, address);
    frame_rule rule = {frame != NULL, .base = -1};
    Dwarf_Op space[3], *ops;
    size_t count;

    if (!frame)
        return rule;
    dwarf_frame_info(frame, NULL, NULL, &rule.is_signal);
    rule.has_caller = dwarf_frame_register(frame, DWARF_RIP, space, &ops, &count) == 0 && count > 0;
    if (dwarf_frame_cfa(frame, &ops, &count) == 0 && count == 1 && ops->atom == DW_OP_bregx)
        rule.base = (int)ops->number, rule.offset = (int64_t)ops->number2;
    free(frame);
    return rule;
}

/* DWARF's number of the register that a mov, push or pop adds `*offset` to; -1 if not rsp or rbp.
 */
static int stack_operand(const pz_instruction *at, int64_t *offset)
{
    const ZydisDecodedInstruction *d = &at->decoded;
    bool is_move = d->mnemonic == ZYDIS_MNEMONIC_MOV || d->mnemonic == ZYDIS_MNEMONIC_PUSH ||
                   d->mnemonic == ZYDIS_MNEMONIC_XCHG || d->mnemonic == ZYDIS_MNEMONIC_MOVQ;

    *offset = 0;
    if (d->mnemonic == ZYDIS_MNEMONIC_POP)
        return DWARF_RSP;
    if (!is_move || !(d->attributes & ZYDIS_ATTRIB_HAS_MODRM) || d->raw.modrm.mod == 3 ||
        d->raw.rex.B || d->raw.rex.X || d->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return -1;
    *offset = d->raw.disp.value;
    if (d->raw.modrm.rm == 4 && d->raw.sib.base == 4 && d->raw.sib.index == 4)
        return DWARF_RSP;
    return d->raw.modrm.rm == 5 && d->raw.modrm.mod != 0 && *offset == 8 ? DWARF_RBP : -1;
}

static bool uses_return_address(const pz_binary *binary, pz_code_range function)
{
    pz_instruction at = {.end = function.start};

    while (at.end < function.end && pz_binary_decode(binary, at.end, &at)) {
        int64_t offset;
        int base = stack_operand(&at, &offset);
        if (base < 0 || offset % 8 != 0)
            continue;

        frame_rule rule = rule_at(binary, at.address);
        /* With no unwind table, the frame is known only at the start. */
        if (!rule.is_known && at.address <= function.start + ENDBR_BYTES && base == DWARF_RSP &&
            offset == 0 && (at.address == function.start || at.bytes[-1] == 0xfa))
            return true;
        if (rule.base == base && rule.offset - 8 == offset)
            return true;
    }
    return false;
}

const char *pz_check_return(const pz_binary *binary, pz_code_range function, const char *name)
{
    static const char *const special[] = {"_Unwind_*",      "unw_*",
                                          "__unw_*",        "uw_*",
                                          "*setjmp*",       "*clone",
                                          "*clone3",        "__morestack*",
                                          "__x86_*_thunk*", "__llvm_retpoline*",
                                          "_dl_runtime_*",  "_dl_tlsdesc_*",
                                          "__restore_rt",   "__start_context",
                                          "_start"};
    frame_rule rule = rule_at(binary, function.start);

    if (rule.is_known &&
        (rule.is_signal || !rule.has_caller || rule.base != DWARF_RSP || rule.offset != 8))
        return "it is not entered by a call";
    if (uses_return_address(binary, function))
        return "it uses its own return address, which a patch would change";
    for (size_t i = 0; i < G_N_ELEMENTS(special); i++) {
        bool is_loose = special[i][0] == '*';
        if (g_pattern_match_simple(special[i], name) &&
            (!is_loose || strstr(binary->path, "/libc.so")))
            return "it switches or unwinds stacks";
    }
    return NULL;
}

static bool is_all_padding(const pz_binary *binary, uint64_t start, uint64_t end)
{
    pz_instruction at = {.end = start};

    while (at.end < end) {
        if (!pz_binary_decode(binary, at.end, &at) || !pz_instruction_is_padding(&at) ||
            pz_binary_function(binary, at.address).start == at.address)
            return false;
    }
    return true;
}

/* Where the bytes after the function end that nothing runs. */
static uint64_t end_of_padding(const pz_binary *binary, pz_code_range function)
{
    uint64_t end = (function.end + FUNCTION_ALIGNMENT - 1) & -(uint64_t)FUNCTION_ALIGNMENT;
    pz_instruction last = {.end = function.start};

    while (last.end < function.end && pz_binary_decode(binary, last.end, &last))
        continue;
    return last.end == function.end && function.end > function.start &&
                   pz_instruction_ends_flow(&last) && is_all_padding(binary, function.end, end)
               ? end
               : function.end;
}

static uint64_t find_padding(const pz_binary *binary, uint64_t patch, GHashTable *used)
{
    uint64_t from = patch + PZ_SHORT_JUMP_BYTES;

    for (uint64_t end = (from - 112) & -(uint64_t)FUNCTION_ALIGNMENT;
         end - PZ_JUMP_BYTES <= from + INT8_MAX; end += FUNCTION_ALIGNMENT) {
        uint64_t place = end - PZ_JUMP_BYTES;
        pz_code_range before = pz_binary_function(binary, end - FUNCTION_ALIGNMENT);

        /* A short function may need its padding for its own patch. */
        if (from <= place - INT8_MIN && before.end > end - FUNCTION_ALIGNMENT &&
            before.end <= place && before.start + ENDBR_BYTES + PZ_JUMP_BYTES <= place &&
            !g_hash_table_contains(used, (gpointer)place) && end_of_padding(binary, before) == end)
            return place;
    }
    return 0;
}

static bool is_target(const GArray *branches, uint64_t address)
{
    guint first = pz_branches_first(branches, address);
    return first < branches->len && g_array_index(branches, pz_branch, first).to == address;
}

static const char *check_movable(const pz_instruction *at, bool is_last)
{
    const ZydisDecodedInstruction *d = &at->decoded;
    int64_t offset;

    /* The callee must return to the function's own code, or no unwinder would know its frame. */
    if (d->mnemonic == ZYDIS_MNEMONIC_CALL && !is_last)
        return "it makes a call within its first bytes, or in a loop that starts there";
    if (d->mnemonic == ZYDIS_MNEMONIC_CALL && !at->is_direct &&
        (d->raw.modrm.reg != 2 ||
         (d->raw.modrm.rm == 4 && (d->raw.modrm.mod == 3 || d->raw.sib.base == 4))))
        return "it starts with a call through the stack";
    if (d->meta.category == ZYDIS_CATEGORY_SYSCALL || d->meta.category == ZYDIS_CATEGORY_INTERRUPT)
        return "it starts with a system call or a trap";
    offset = (int64_t)(at->target - at->end);
    if (d->mnemonic == ZYDIS_MNEMONIC_XBEGIN || (at->target && d->address_width != 64) ||
        (at->target && llabs(offset) > INT32_MAX / 2))
        return "one of its first instructions cannot be moved";
    return NULL;
}

/* Sets the end of the instructions that reach `least`, and checks them. */
static const char *cover(const pz_binary *binary, const GArray *branches, pz_code_range function,
                         uint64_t least, pz_code_range *moved)
{
    pz_instruction at = {.end = moved->start};
    bool is_reached = true;

    while (at.end < least && at.end < function.end) {
        if (!pz_binary_decode(binary, at.end, &at))
            return NOT_DECODED;
        is_reached |= is_target(branches, at.address);
        /* Such code is reached through a table, or by an exception. */
        if (!is_reached && !pz_instruction_is_padding(&at))
            return JUMPED_INTO;
        if (at.end > function.end)
            return NOT_DECODED;

        const char *reason = is_reached ? check_movable(&at, at.end >= least) : NULL;
        if (reason)
            return reason;
        is_reached = is_reached && !pz_instruction_ends_flow(&at);
    }
    moved->end = at.end;
    return at.end >= least || least <= end_of_padding(binary, function) ? NULL : TOO_SHORT;
}

static bool is_instruction_start(const pz_binary *binary, uint64_t start, uint64_t address)
{
    pz_instruction at = {.end = start};

    while (at.end < address && pz_binary_decode(binary, at.end, &at))
        continue;
    return at.end == address;
}

/* How far the moved code must reach to hold every jump into it. UINT64_MAX if it cannot. */
static uint64_t reach_needed(const pz_binary *binary, const GArray *branches,
                             pz_code_range function, pz_code_range moved)
{
    uint64_t reach = moved.end;

    for (guint i = pz_branches_first(branches, function.start); i < branches->len; i++) {
        const pz_branch *branch = &g_array_index(branches, pz_branch, i);
        bool is_own = branch->from >= function.start && branch->from_end <= function.end;

        if (branch->to >= moved.end)
            break;
        if (!is_own && (branch->to == function.start || branch->to == moved.start))
            continue;
        if (!is_own || !is_instruction_start(binary, function.start, branch->to))
            return UINT64_MAX;
        reach = MAX(reach, branch->from_end);
    }
    return reach;
}

static bool may_use_table(const pz_binary *binary, pz_code_range function)
{
    pz_instruction at = {.end = function.start};

    while (at.end < function.end) {
        if (!pz_binary_decode(binary, at.end, &at) ||
            (at.decoded.mnemonic == ZYDIS_MNEMONIC_JMP && at.target == 0))
            return true;
    }
    return false;
}

static const char *try_placing(const pz_binary *binary, const GArray *branches,
                               pz_code_range function, uint64_t bytes, bool may_grow,
                               pz_code_range *moved)
{
    for (uint64_t least = moved->start + bytes;;) {
        const char *reason = cover(binary, branches, function, least, moved);
        if (reason)
            return reason;
        if ((least = reach_needed(binary, branches, function, *moved)) == moved->end)
            return NULL;
        if (!may_grow || least - moved->start > MOVED_MAX_BYTES || may_use_table(binary, function))
            return JUMPED_INTO;
    }
}

const char *pz_place_patch(const pz_binary *binary, const GArray *branches, pz_code_range function,
                           GHashTable *used_padding, pz_placement *out)
{
    pz_instruction first;

    if (!pz_binary_decode(binary, function.start, &first))
        return NOT_DECODED;
    *out = (pz_placement){
        function.start,
        {first.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64 ? first.end : first.address}};

    const char *reason = try_placing(binary, branches, function, PZ_JUMP_BYTES, false, &out->moved);
    uint64_t padding = reason ? find_padding(binary, out->moved.start, used_padding) : 0;
    for (int may_grow = 0; reason && may_grow <= 1; may_grow++) {
        if (may_grow &&
            !(reason = try_placing(binary, branches, function, PZ_JUMP_BYTES, true, &out->moved)))
            break;
        if (padding &&
            !try_placing(binary, branches, function, PZ_SHORT_JUMP_BYTES, may_grow, &out->moved)) {
            g_hash_table_add(used_padding, (gpointer)(out->padding = padding));
            return NULL;
        }
    }
    return reason;
}

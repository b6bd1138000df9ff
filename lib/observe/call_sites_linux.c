/* SPDX-License-Identifier: MIT */
/* Only calls, jumps and system calls are looked for, so this matches bytes and decodes nothing. */
#include "observe/call_sites.h"

#include <string.h>

enum {
    TAIL_CALLS_MAX = 2, /* in a row */
    WRAPPER_MAX_BYTES = 1024,
    SCAN_MAX_BYTES = 1 << 16
};

static int32_t word_at(const uint8_t *bytes)
{
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static uint64_t pointer_at(const pz_mappings *mappings, uint64_t address)
{
    uint64_t pointer = 0;
    pz_mappings_read(mappings, address, &pointer, sizeof pointer);
    return pointer;
}

#ifdef __aarch64__

static const uint8_t system_call[] = {0x01, 0x00, 0x00, 0xd4};

enum {
    INSTRUCTION_STEP = 4
};

/* `mov x8, NUMBER` */
static size_t encode_choice(uint32_t number, uint8_t code[5])
{
    memcpy(code, &(uint32_t){0xd2800008 | number << 5}, 4);
    return 4;
}

static uint64_t branch_target(uint64_t address, int32_t instruction)
{
    return address + (uint64_t)(int64_t)((int32_t)((uint32_t)instruction << 6) >> 4);
}

/* A stub is `adrp x16, PAGE; ldr x17, [x16, OFFSET]; add; br x17`. 0 if its target is not known. */
static uint64_t past_stub(const pz_mappings *mappings, uint64_t target)
{
    const uint8_t *code = pz_mappings_code(mappings, target, 8);
    uint32_t page = code ? (uint32_t)word_at(code) : 0,
             load = code ? (uint32_t)word_at(code + 4) : 0;

    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return target;
    int64_t pages = (int32_t)(((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3)) << 11) >> 11;
    return pointer_at(mappings, (target & ~UINT64_C(0xfff)) + (uint64_t)(pages * 4096) +
                                    (uint64_t)(load >> 10 & 0xfff) * 8);
}

pz_call_kind pz_call_before(const pz_mappings *mappings, uint64_t address, uint64_t *target)
{
    const uint8_t *code = pz_mappings_code(mappings, address - 4, 4);
    uint32_t instruction = code ? (uint32_t)word_at(code) : 0;

    if (instruction >> 26 == 0x25) {
        *target = past_stub(mappings, branch_target(address - 4, (int32_t)instruction));
        return *target ? PZ_CALL_DIRECT : PZ_CALL_INDIRECT;
    }
    return (instruction & 0xfeff0000) == 0xd63f0000 ? PZ_CALL_INDIRECT : PZ_CALL_NONE;
}

static pz_call_kind jump_at(const uint8_t *code, size_t left, uint64_t address, uint64_t *target)
{
    uint32_t instruction = left >= 4 ? (uint32_t)word_at(code) : 0;

    *target = branch_target(address, (int32_t)instruction);
    if (instruction >> 26 == 0x05)
        return PZ_CALL_DIRECT;
    return (instruction & 0xfeff0000) == 0xd61f0000 ? PZ_CALL_INDIRECT : PZ_CALL_NONE;
}

/* The frame's record lies at its bottom, where a search starts anyway. */
static bool read_prologue(const uint8_t *code, size_t left, uint64_t *bytes)
{
    (void)code, (void)left;
    *bytes = 0;
    return false;
}

#else

static const uint8_t system_call[] = {0x0f, 0x05};

enum {
    INSTRUCTION_STEP = 1
};

/* `mov $NUMBER, %eax` */
static size_t encode_choice(uint32_t number, uint8_t code[5])
{
    code[0] = 0xb8;
    memcpy(code + 1, &number, 4);
    return 5;
}

/* A stub is `jmp *SLOT(%rip)`, perhaps after `endbr64` and `bnd`. 0 if its target is not known. */
static uint64_t past_stub(const pz_mappings *mappings, uint64_t target)
{
    const uint8_t *code = pz_mappings_code(mappings, target, 11);
    size_t at = code && memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;

    at += code && code[at] == 0xf2;
    if (!code || code[at] != 0xff || code[at + 1] != 0x25)
        return target;
    return pointer_at(mappings, target + at + 6 + (uint64_t)(int64_t)word_at(code + at + 2));
}

/* The length of `call *OPERAND` from its opcode on, or 0 if this is not one. */
static size_t indirect_call_bytes(const uint8_t *code, size_t most)
{
    unsigned mode = code[1] >> 6, operand = code[1] & 7;
    bool has_index = mode != 3 && operand == 4;
    bool is_absolute = mode == 0 && (has_index ? most > 2 && (code[2] & 7) == 5 : operand == 5);

    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
        return 0;
    return 2U + has_index + (mode == 1 ? 1U : mode == 2 || is_absolute ? 4U : 0U);
}

pz_call_kind pz_call_before(const pz_mappings *mappings, uint64_t address, uint64_t *target)
{
    const uint8_t *code = pz_mappings_code(mappings, address - 7, 7);
    if (!code)
        return PZ_CALL_NONE;

    uint64_t operand = address + (uint64_t)(int64_t)word_at(code + 3);
    bool is_relative = code[2] == 0xe8 && pz_mappings_find(mappings, operand);
    if (is_relative || (code[1] == 0xff && code[2] == 0x15)) {
        *target = is_relative ? past_stub(mappings, operand) : pointer_at(mappings, operand);
        return *target ? PZ_CALL_DIRECT : PZ_CALL_INDIRECT;
    }
    for (size_t bytes = 2; bytes <= 7; bytes++) {
        if (indirect_call_bytes(code + 7 - bytes, bytes) == bytes)
            return PZ_CALL_INDIRECT;
    }
    return PZ_CALL_NONE;
}

static pz_call_kind jump_at(const uint8_t *code, size_t left, uint64_t address, uint64_t *target)
{
    size_t bytes = code[0] == 0xe9 ? 5 : left > 1 && code[0] == 0x0f && code[1] >> 4 == 8 ? 6 : 0;

    if (bytes > 0 && bytes <= left) {
        *target = address + bytes + (uint64_t)(int64_t)word_at(code + bytes - 4);
        return PZ_CALL_DIRECT;
    }
    if (left > 1 && code[0] == 0xeb) {
        *target = address + 2 + (uint64_t)(int64_t)(int8_t)code[1];
        return PZ_CALL_DIRECT;
    }
    /* The last byte of a negative offset is 0xff too, and so is the one before that. */
    bool is_indirect = left > 1 && code[0] == 0xff && (code[1] >> 3 & 7) == 4 && code[-1] != 0xff;
    return is_indirect ? PZ_CALL_INDIRECT : PZ_CALL_NONE;
}

/* The usual prologue is `push %rbp; mov %rsp,%rbp`, more pushes, and `sub $BYTES,%rsp`. */
static bool read_prologue(const uint8_t *code, size_t left, uint64_t *bytes)
{
    const uint8_t *end = code + left;

    code += left >= 4 && memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    if (end - code < 4 || memcmp(code, "\x55\x48\x89\xe5", 4) != 0)
        return false;
    for (*bytes = 0, code += 4; end - code > 2 && code[code[0] == 0x41] >> 3 == 0x0a; *bytes += 8)
        code += 1 + (code[0] == 0x41);
    if (end - code >= 4 && memcmp(code, "\x48\x83\xec", 3) == 0)
        *bytes += code[3];
    else if (end - code >= 7 && memcmp(code, "\x48\x81\xec", 3) == 0)
        *bytes += (uint32_t)word_at(code + 3);
    else
        return end - code > 0 && code[0] == 0xe8;
    return true;
}

#endif

typedef struct function {
    uint64_t start;
    size_t bytes;
    const uint8_t *code; /* NULL if it is not known */
} function;

static function function_at(const pz_mappings *mappings, uint64_t address)
{
    const pz_mapping *mapping = pz_mappings_find(mappings, address);
    if (!mapping || !mapping->file)
        return (function){0};

    pz_code_range range = pz_code_file_function(mapping->file, address - mapping->bias);
    size_t bytes = range.end - range.start;
    /* jump_at() may look at the byte before it. */
    const uint8_t *code = bytes ? pz_code_file_bytes(mapping->file, range.start, bytes) : NULL;
    return (function){range.start + mapping->bias, bytes,
                      code && code > mapping->file->image.data ? code : NULL};
}

bool pz_frame_bytes(const pz_mappings *mappings, uint64_t inside, uint64_t *bytes)
{
    function holder = function_at(mappings, inside);

    *bytes = 0;
    return holder.code && read_prologue(holder.code, holder.bytes, bytes);
}

/* Finds the next jump out of the function, from `*at` on. */
static pz_call_kind next_exit(const pz_mappings *mappings, const function *from, size_t *at,
                              uint64_t *target)
{
    while (*at < from->bytes) {
        pz_call_kind kind = jump_at(from->code + *at, from->bytes - *at, from->start + *at, target);
        *at += INSTRUCTION_STEP;
        if (kind == PZ_CALL_INDIRECT)
            return kind;
        if (kind == PZ_CALL_DIRECT && *target - from->start >= from->bytes &&
            pz_mappings_find(mappings, *target)) {
            *target = past_stub(mappings, *target);
            return *target ? kind : PZ_CALL_INDIRECT;
        }
    }
    return PZ_CALL_NONE;
}

static bool may_lead_to(const pz_mappings *mappings, uint64_t target, uint64_t inside, int jumps)
{
    function callee = function_at(mappings, target);
    if (!callee.code || inside - callee.start < callee.bytes || callee.bytes > SCAN_MAX_BYTES)
        return true;

    size_t at = 0;
    for (pz_call_kind kind; jumps > 0 && (kind = next_exit(mappings, &callee, &at, &target));) {
        /* Matching bytes also finds jumps that are none; a tail call goes to a function's start. */
        function next = function_at(mappings, target);
        if (kind == PZ_CALL_INDIRECT || inside - next.start < next.bytes ||
            (next.start == target && may_lead_to(mappings, target, inside, jumps - 1)))
            return true;
    }
    return false;
}

bool pz_call_may_reach(const pz_mappings *mappings, uint64_t address, uint64_t inside)
{
    uint64_t target = 0;
    pz_call_kind kind = pz_call_before(mappings, address, &target);

    return kind == PZ_CALL_INDIRECT ||
           (kind == PZ_CALL_DIRECT && may_lead_to(mappings, target, inside, TAIL_CALLS_MAX));
}

static uint64_t find_wrapper(const pz_mappings *mappings, uint64_t target, int jumps)
{
    function callee = function_at(mappings, target);
    if (!callee.code || callee.start != target || callee.bytes > WRAPPER_MAX_BYTES)
        return 0;
    if (memmem(callee.code, callee.bytes, system_call, sizeof system_call))
        return target;

    size_t at = 0;
    uint64_t wrapper = 0;
    for (pz_call_kind kind;
         !wrapper && jumps > 0 && (kind = next_exit(mappings, &callee, &at, &target));) {
        if (kind == PZ_CALL_DIRECT)
            wrapper = find_wrapper(mappings, target, jumps - 1);
    }
    return wrapper;
}

uint64_t pz_system_call_wrapper(const pz_mappings *mappings, uint64_t target)
{
    return find_wrapper(mappings, target, TAIL_CALLS_MAX);
}

bool pz_wrapper_makes(const pz_mappings *mappings, uint64_t inside, uint32_t number)
{
    function holder = function_at(mappings, inside);
    uint8_t choice[5];

    return holder.code && holder.bytes <= WRAPPER_MAX_BYTES &&
           memmem(holder.code, holder.bytes, choice, encode_choice(number, choice));
}

bool pz_follows_system_call(const pz_mappings *mappings, uint64_t address)
{
    const uint8_t *code =
        pz_mappings_code(mappings, address - sizeof system_call, sizeof system_call);
    return code && memcmp(code, system_call, sizeof system_call) == 0;
}

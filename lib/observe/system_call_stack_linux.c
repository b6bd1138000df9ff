/* SPDX-License-Identifier: MIT */
/* Searches a copy of the stack, from its deepest word up. */
#include "observe/system_call_stack.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "observe/call_sites.h"
#include "observe/observer.h"
#include "observe/proc.h"

enum {
    PAGE_BYTES = 4096,
    BELOW_BYTES = 80 << 10, /* room for a callee with a buffer of 64 KiB */
    ABOVE_BYTES = 16 << 10,
    CANDIDATES_MAX = 64,
    /* A stack that ends among the C library's calls on the way to main() says nothing. */
    START_FRAMES = 3
};

typedef struct search {
    const pz_mappings *mappings;
    uint64_t address; /* of `words` */
    size_t count;
    uint64_t words[(BELOW_BYTES + ABOVE_BYTES) / sizeof(uint64_t)];
    pz_call_stack candidate;
} search;

/* A thread's robust list lies in its control block, which the C library puts above its stack. */
static uint64_t top_of_stack(uint32_t pid, uint32_t tid)
{
    uint64_t list = 0;
    size_t bytes = 0;

    if (tid == pid)
        return pz_proc_stat_field(pid, tid, PZ_STAT_STACK_START);
    return syscall(SYS_get_robust_list, tid, &list, &bytes) == 0 ? list : 0;
}

static void copy_stack(search *s, uint64_t near)
{
    uint64_t page = near & ~(uint64_t)(PAGE_BYTES - 1);

    /* A read stops at the first page that is not mapped, so find where the stack begins. */
    for (uint64_t below = BELOW_BYTES;; below = below / 2 & ~(uint64_t)(PAGE_BYTES - 1)) {
        s->address = page - below;
        size_t bytes = pz_mappings_read(s->mappings, s->address, s->words, below + ABOVE_BYTES);
        s->count = bytes > below ? bytes / sizeof *s->words : 0;
        if (s->count > 0 || below == 0)
            return;
    }
}

/* As if the thread had just entered `wrapper`, or with 0 were at the call itself. */
static bool try_candidate(search *s, size_t index, uint64_t wrapper)
{
    size_t first = wrapper ? index : index + 1;
    pz_thread_snapshot snapshot = {
        .known = UINT64_C(1) << PZ_REGISTER_SP | UINT64_C(1) << PZ_REGISTER_PC,
        .stack = {(const uint8_t *)(s->words + first), (s->count - first) * sizeof *s->words}};

    snapshot.registers[PZ_REGISTER_SP] = s->address + first * sizeof *s->words;
    snapshot.registers[PZ_REGISTER_PC] = wrapper ? wrapper : s->words[index] - 1;
    pz_unwind_guess(s->mappings, &snapshot, &s->candidate);
    return s->candidate.is_whole;
}

/* Candidates come deepest first, so one whose callers are all among `found` adds nothing. */
static void merge(pz_call_stack *found, const pz_call_stack *candidate, bool has_wrapper)
{
    uint32_t common = pz_call_stack_common_count(found, candidate);

    if (!found->is_whole)
        *found = *candidate;
    else if (common < candidate->count - has_wrapper)
        pz_call_stack_keep_outer(found, common);
}

/*
 * A call through a pointer may have led anywhere, so a dead frame fits under it as well as a live
 * one. What is sure is the call into the library, such as fread().
 */
static void keep_library_entry(const pz_mappings *mappings, pz_call_stack *stack)
{
    const pz_mapping *library = pz_mappings_find(mappings, stack->addresses[0] - 1);
    uint32_t inside = 1;

    while (inside < stack->count &&
           pz_mappings_find(mappings, stack->addresses[inside] - 1) == library)
        inside++;
    if (stack->count - inside > START_FRAMES)
        pz_call_stack_keep_outer(stack, stack->count - inside + 1);
}

static void scan(search *s, bool through_pointers, pz_call_stack *out)
{
    int tries = 0;

    for (size_t i = 0; i < s->count && tries < CANDIDATES_MAX; i++) {
        uint64_t target = 0, wrapper = 0;
        pz_call_kind kind =
            s->words[i] ? pz_call_before(s->mappings, s->words[i], &target) : PZ_CALL_NONE;
        if (kind == PZ_CALL_DIRECT)
            wrapper = pz_system_call_wrapper(s->mappings, target);
        if (!wrapper && !(through_pointers && kind == PZ_CALL_INDIRECT))
            continue;
        tries++;
        if (!try_candidate(s, i, wrapper))
            continue;
        if (!wrapper)
            keep_library_entry(s->mappings, &s->candidate);
        merge(out, &s->candidate, wrapper != 0);
    }
}

bool pz_find_system_call(const pz_mappings *mappings, uint32_t tid, uint64_t near, bool is_certain,
                         pz_call_stack *out, uint64_t *seen_ns)
{
    out->count = 0;
    out->is_whole = false;
#ifdef __aarch64__
    /* There a wrapper's return address stays in a register. */
    return false;
#endif
    search *s = malloc(sizeof *s);
    if (!s)
        return false;
    s->mappings = mappings;
    copy_stack(s, near ? near : top_of_stack(mappings->pid, tid));
    *seen_ns = pz_observer_now_ns();
    scan(s, is_certain, out);
    free(s);
    return out->count > START_FRAMES;
}

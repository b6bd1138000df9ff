/* SPDX-License-Identifier: MIT */
/*
 * Decoding a large module takes seconds. So each byte is first taken for the start of a jump, and a
 * function is decoded only if one of its bytes would then lead into a wanted function.
 */
#include "patch/branches.h"

#include <string.h>

#include "base/search.h"

typedef struct search {
    const pz_binary *binary;
    pz_code_range span;
    uint8_t *wanted; /* a bit for each byte of the span: it is inside a function, past its start */
    GHashTable *decoded;
    GArray *found;
} search;

static bool is_wanted(const search *s, uint64_t address)
{
    uint64_t at = address - s->span.start;
    return at < s->span.end - s->span.start && s->wanted[at / 8] >> at % 8 & 1;
}

static void add(search *s, pz_branch branch)
{
    g_array_append_val(s->found, branch);
}

static bool frees_stack(const ZydisDecodedInstruction *d)
{
    return d->mnemonic == ZYDIS_MNEMONIC_POP || d->mnemonic == ZYDIS_MNEMONIC_LEAVE ||
           (d->mnemonic == ZYDIS_MNEMONIC_ADD && d->raw.modrm.mod == 3 && d->raw.modrm.reg == 0 &&
            d->raw.modrm.rm == 4 && !d->raw.rex.B);
}

static void decode_function(search *s, pz_code_range function)
{
    pz_instruction at = {.end = function.start};
    bool is_in_epilogue = false;

    if (!g_hash_table_add(s->decoded, (gpointer)function.start))
        return;
    while (at.end < function.end && pz_binary_decode(s->binary, at.end, &at)) {
        bool is_jump = at.is_direct && at.decoded.mnemonic != ZYDIS_MNEMONIC_CALL;

        /* After an epilogue, a jump to its own start is a tail call and no loop. */
        if (is_jump &&
            ((at.target == function.start && !is_in_epilogue) || is_wanted(s, at.target)))
            add(s, (pz_branch){at.address, at.end, at.target});
        else if (is_wanted(s, at.target))
            add(s, (pz_branch){.to = at.target});
        is_in_epilogue = frees_stack(&at.decoded) ||
                         (is_in_epilogue && !at.is_direct && !pz_instruction_ends_flow(&at));
    }
}

/* 0 if the bytes are no jump or call. */
static uint64_t target_if_branch(const uint8_t *code, size_t left, uint64_t address, bool *is_far)
{
    int32_t distance;

    *is_far = left >= 5 && (code[0] | 1) == 0xe9;
    if (*is_far || (left >= 6 && code[0] == 0x0f && code[1] >> 4 == 8)) {
        size_t bytes = *is_far ? 5 : 6;
        memcpy(&distance, code + bytes - 4, sizeof distance);
        *is_far = true;
        return address + bytes + (uint64_t)(int64_t)distance;
    }
    if (left >= 2 && (code[0] == 0xeb || code[0] >> 4 == 7 || code[0] >> 2 == 0xe0 >> 2))
        return address + 2 + (uint64_t)(int64_t)(int8_t)code[1];
    return 0;
}

static void scan(search *s, pz_code_range segment)
{
    size_t bytes = segment.end - segment.start;
    const uint8_t *code = pz_code_file_bytes(s->binary->file, segment.start, bytes);

    for (uint64_t at = 0; code && at < bytes; at++) {
        bool is_far;
        uint64_t target = target_if_branch(code + at, bytes - at, segment.start + at, &is_far);
        if (!is_wanted(s, target))
            continue;

        pz_code_range function = pz_binary_function(s->binary, segment.start + at);
        if (function.end == 0 && is_far) {
            add(s, (pz_branch){.to = target});
        } else if (function.end != 0) {
            decode_function(s, function);
            at = function.end - segment.start - 1;
        }
    }
}

static int compare_targets(gconstpointer left, gconstpointer right)
{
    const pz_branch *a = left, *b = right;
    return (a->to > b->to) - (a->to < b->to);
}

GArray *pz_branches_find(const pz_binary *binary, const GArray *functions)
{
    const pz_code_range *all = (const void *)functions->data;
    g_autoptr(GHashTable) decoded = g_hash_table_new(NULL, NULL);
    search s = {
        binary, {UINT64_MAX, 0}, NULL, decoded, g_array_new(FALSE, FALSE, sizeof(pz_branch))};

    if (functions->len == 0)
        return s.found;
    for (guint i = 0; i < functions->len; i++)
        s.span = (pz_code_range){MIN(s.span.start, all[i].start), MAX(s.span.end, all[i].end)};
    s.wanted = g_malloc0((s.span.end - s.span.start) / 8 + 1);
    for (guint i = 0; i < functions->len; i++) {
        for (uint64_t at = all[i].start + 1 - s.span.start; at < all[i].end - s.span.start; at++)
            s.wanted[at / 8] |= (uint8_t)(1 << at % 8);
    }

    for (guint i = 0; i < functions->len; i++)
        decode_function(&s, all[i]);
    for (guint i = 0; i < binary->segments->len; i++)
        scan(&s, g_array_index(binary->segments, pz_code_range, i));
    for (guint i = 0; i < binary->functions->len; i++) {
        uint64_t start = g_array_index(binary->functions, pz_elf_function, i).start;
        if (is_wanted(&s, start))
            add(&s, (pz_branch){.to = start});
    }
    g_free(s.wanted);
    g_array_sort(s.found, compare_targets);
    return s.found;
}

static bool goes_before(const void *branch, const void *address)
{
    return ((const pz_branch *)branch)->to < *(const uint64_t *)address;
}

guint pz_branches_first(const GArray *branches, uint64_t address)
{
    return (guint)pz_count_preceding(&address, branches->data, branches->len, sizeof(pz_branch),
                                     goes_before);
}

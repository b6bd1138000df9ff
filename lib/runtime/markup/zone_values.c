/* SPDX-License-Identifier: MIT */
/*
 * Zones with values. Walking a va_list costs more than the two timestamps do, so the macros pass
 * up to four values as plain words, and the common case is one copy of them into the block.
 */
#include "runtime/markup/sites.h"
#include "runtime/markup/values.h"
#include "runtime/markup/zones.h"

/* The values come from `list`, or if that is NULL from `words`. */
static pz_zone begin(pz_site *site, uintptr_t caller, const char *format, va_list *list,
                     const uint64_t *words)
{
    if (!pz_peek(&pz_gate) || !site)
        return 0;

    pz_lease lease = pz_lease_take(PZ_LOSS_ZONE);
    if (!lease.writer)
        return 0;

    uint32_t id = pz_site_id(site, format);
    uint32_t number = pz_site_number(id);
    uint32_t extras = id ? PZ_PLAN_EXTRAS(site->plan) : 0;
    pz_draft draft = {0};

    if (id != 0 && pz_zones_have_space(lease)) {
        pz_values values;

        if (list)
            pz_values_fetch(&values, site->signature, *list);
        else
            pz_values_take_words(&values, site->signature, words);
        draft = pz_values_draft(lease.writer, extras & PZ_EXTRA_STACK ? caller : 0, sizeof number,
                                site->signature, format, &values);
    }
    if (draft.at)
        memcpy(draft.at + 1, &number, sizeof number);

    pz_zone zone = pz_zone_open_at(&lease, draft.at, id, extras,
                                   PZ_TAG(PZ_OP_BEGIN_VALUES, draft.bytes), PZ_WORDS(draft.bytes));
    pz_lease_drop(lease);
    return zone;
}

pz_zone pz_zone_beginv(pz_site *site, const char *format, va_list values)
{
    va_list list;

    va_copy(list, values);
    pz_zone zone = begin(site, PZ_CALLER(), format, &list, NULL);
    va_end(list);
    return zone;
}

pz_zone pz_zone_beginf(pz_site *site, const char *format, ...)
{
    va_list list;

    va_start(list, format);
    pz_zone zone = begin(site, PZ_CALLER(), format, &list, NULL);
    va_end(list);
    return zone;
}

#ifdef PZ_HAS_INLINE_PATH_

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define WORD_BYTES sizeof(uint64_t)
/* A string shorter than this is copied as one word, which beats two calls. */
#define SHORT_STRING_BYTES 8
/* Four of these fit in an event uncut. */
#define QUICK_STRING_BYTES 320
/* The head, the site, four words, and a short string for each. */
#define QUICK_WORDS (2 + PZ_QUICK_VALUES * (1 + SHORT_STRING_BYTES / 8))

pz_zone pz_zone_begin_words_fully(pz_site *site, const char *format, uint64_t a, uint64_t b,
                                  uint64_t c, uint64_t d)
{
    return begin(site, PZ_CALLER(), format, NULL, (const uint64_t[]){a, b, c, d});
}

typedef uint64_t __attribute__((may_alias)) any_word;

/* As strlen() does: an aligned word with one byte of the string in it is on the string's page. */
__attribute__((no_sanitize("address", "thread"))) static inline uint64_t word_at(uintptr_t aligned)
{
    return *(const any_word *)aligned;
}

/* How many bytes come before the word's first 0; WORD_BYTES if it has none. */
PZ_HOT unsigned length_in(uint64_t word)
{
#ifdef __SSE2__
    /* This needs no registers for constants. The vector's upper half is all 0. */
    __m128i zeros = _mm_cmpeq_epi8(_mm_cvtsi64_si128((long long)word), _mm_setzero_si128());
    return (unsigned)__builtin_ctz((unsigned)_mm_movemask_epi8(zeros));
#else
    uint64_t zeros = (word - UINT64_C(0x0101010101010101)) & ~word & UINT64_C(0x8080808080808080);
    return zeros ? (unsigned)__builtin_ctzll(zeros) / 8 : WORD_BYTES;
#endif
}

/* Writes a whole word. Returns the length, or SHORT_STRING_BYTES if the string is not short. */
PZ_HOT unsigned copy_short(uint8_t *out, const uint8_t *text)
{
    uintptr_t aligned = (uintptr_t)text & -WORD_BYTES;
    unsigned skipped = (uintptr_t)text % WORD_BYTES;
    uint64_t word = word_at(aligned) >> skipped * 8;
    unsigned length = length_in(word);

    if (skipped != 0 && skipped + length == WORD_BYTES) {
        word |= word_at(aligned + WORD_BYTES) << length * 8;
        length = length_in(word);
    }
    memcpy(out, &word, sizeof word);
    return length;
}

/*
 * The steps of the quick path only jump forward to one another, so that the usual one saves few
 * registers.
 */

PZ_HOT pz_zone decline(pz_writer_head *writer, uint64_t top)
{
    pz_store(&writer->top, top);
    return 0;
}

PZ_HOT pz_zone finish(pz_writer_head *writer, uint64_t top, pz_word *at, const uint8_t *end)
{
    /* Not `writer->window`, which a stop may have changed by now. */
    pz_window *window = &((pz_thread_writer *)writer)->slot->window;
    size_t bytes = (size_t)(end - (uint8_t *)(at + 1));
    uint32_t low;
    uint32_t high;

    at->tag = PZ_TAG(PZ_OP_BEGIN_VALUES, bytes);
    pz_inline_ticks(&low, &high);
    if (PZ_UNLIKELY(high != window->ticks_high))
        return decline(writer, top);
    at->ticks_low = low;
    pz_store(&window->cursor, at + 1 + PZ_WORDS(bytes));
    return pz_inline_push(writer, top);
}

/* The value of the next string to copy. It has the string's address, and will get its length. */
PZ_HOT uint8_t *word_of(pz_word *at, uint32_t strings)
{
    return (uint8_t *)(at + 1) + sizeof(uint32_t) + (unsigned)__builtin_ctz(strings) * WORD_BYTES;
}

static __attribute__((noinline)) pz_zone finish_long(pz_writer_head *writer, uint64_t top,
                                                     pz_word *at, uint8_t *end, uint32_t strings)
{
    const uint8_t *limit = (uint8_t *)((pz_thread_writer *)writer)->slot->window.limit;

    for (; strings != 0; strings &= strings - 1) {
        size_t most = limit - end < QUICK_STRING_BYTES ? (size_t)(limit - end) : QUICK_STRING_BYTES;
        const char *text;

        memcpy(&text, word_of(at, strings), sizeof text);
        uint64_t bytes = text ? strnlen(text, most) : most;
        if (bytes == most)
            return decline(writer, top);
        memmove(end, text, bytes);
        memcpy(word_of(at, strings), &bytes, sizeof bytes);
        end += bytes;
    }
    return finish(writer, top, at, end);
}

pz_zone pz_zone_begin_words(pz_site *site, uint32_t gate, uint64_t a, uint64_t b, uint64_t c,
                            uint64_t d)
{
    if (PZ_UNLIKELY(pz_load(&site->inline_id) < gate))
        return 0;

    pz_writer_head *writer = pz_inline_writer();
    uint64_t top = pz_peek(&writer->top);
    if (PZ_UNLIKELY(pz_inline_depth(top) >= PZ_INLINE_DEPTH_))
        return 0;
    pz_poke(&writer->top, PZ_BUSY);
    pz_compiler_barrier();

    const pz_window *window = pz_peek(&writer->window);
    pz_word *at = window->cursor;
    if (PZ_UNLIKELY((intptr_t)window->limit - (intptr_t)at < QUICK_WORDS * (intptr_t)sizeof *at))
        return decline(writer, top);

    uint8_t *end = (uint8_t *)(at + 1) + sizeof(uint32_t);
    memcpy(end, &a, WORD_BYTES);
    memcpy(end + WORD_BYTES, &b, WORD_BYTES);
    memcpy(end + 2 * WORD_BYTES, &c, WORD_BYTES);
    memcpy(end + 3 * WORD_BYTES, &d, WORD_BYTES);

    pz_compiler_barrier(); /* so that the values leave their registers first */

    uint64_t plan = site->plan;
    uint32_t number = PZ_PLAN_NUMBER(plan);
    memcpy(at + 1, &number, sizeof number);
    end += PZ_PLAN_WORD_BYTES(plan);
    for (uint32_t strings = PZ_PLAN_STRINGS(plan); strings != 0; strings &= strings - 1) {
        const uint8_t *text;
        memcpy(&text, word_of(at, strings), sizeof text);
        uint64_t bytes = PZ_LIKELY(text) ? copy_short(end, text) : SHORT_STRING_BYTES;
        if (PZ_UNLIKELY(bytes == SHORT_STRING_BYTES))
            return finish_long(writer, top, at, end, strings);
        memcpy(word_of(at, strings), &bytes, sizeof bytes);
        end += bytes;
    }
    return finish(writer, top, at, end);
}

#endif

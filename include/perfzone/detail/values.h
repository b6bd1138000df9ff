/* SPDX-License-Identifier: MIT */
/*
 * The inline path for values. Include perfzone.h, not this file.
 *
 * The compiler knows how many values a macro has and which of them are `char *`: that is its
 * "layout". So the code that stores them has no loop and never looks at the format. At a site's
 * first use the library checks that the format agrees; if not, it keeps that site to itself.
 * Each value is evaluated once, and the compiler still checks the format.
 */
#ifndef PERFZONE_DETAIL_VALUES_H
#define PERFZONE_DETAIL_VALUES_H

#define PZ_INLINE_VALUES_ 8
#define PZ_LAYOUT_(count, strings) ((count) | (strings) << 4) /* a bit for each string */
#define PZ_LAYOUT_COUNT_(layout) ((layout)&15)

#ifndef PZ_HAS_INLINE_PATH_

#define PZ_OPEN_WITH_VALUES_ pz_zone_beginf
#define PZ_ADD_VALUES_(site, ...) pz_zone_addf(PZ_INNERMOST_ZONE, site, __VA_ARGS__)

#else

/* An event is a pz_word, the site's number, a word for each value, and the strings' bytes. */
#define PZ_TAG_BEGIN_VALUES_ 0x80010000U
#define PZ_TAG_LATE_VALUES_ 0xc01a0000U
#define PZ_VALUES_OFFSET_ 12U
#define PZ_SHORT_STRING_BYTES_ 8U /* a string shorter than this is copied as one word */

#ifdef __cplusplus
extern "C" {
#endif

/* These take over whenever the inline path declines. A string's word is its address. */
PZ_API pz_zone pz_zone_begin_words(pz_site *site, const char *format, unsigned layout,
                                   const uint64_t *words);
PZ_API void pz_zone_add_words(pz_site *site, const char *format, unsigned layout,
                              const uint64_t *words);

/* Copy a string to `offset` in the window's next event. Gives its length, or UINT32_MAX. */
PZ_API uint32_t pz_window_put_string(const pz_window *window, size_t offset, uint64_t text);

#ifdef __cplusplus
}
#endif

/* As strlen() does, this reads past a string's end. In assembly, sanitizers do not object. */
PZ_INLINE_ uint64_t pz_inline_aligned_word(uint64_t address)
{
    uint64_t word;
#ifdef __x86_64__
    __asm__ __volatile__("{movq (%1), %0|mov %0, QWORD PTR [%1]}"
                         : "=r"(word)
                         : "r"(address)
                         : "memory");
#else
    __asm__ __volatile__("ldr %0, [%1]" : "=r"(word) : "r"(address) : "memory");
#endif
    return word;
}

/* How many bytes come before the word's first 0; 8 if it has none. */
PZ_INLINE_ unsigned pz_inline_length_in(uint64_t word)
{
#ifdef __SSE2__
    /* This needs no registers for constants. The vector's upper half is all 0. */
    typedef uint64_t two_words __attribute__((vector_size(16)));
    typedef char bytes __attribute__((vector_size(16)));
    const two_words wide = {word, 0};
    const bytes zero = {0};
    bytes text;
    __builtin_memcpy(&text, &wide, sizeof text);
    const __typeof__(text == zero) ends = text == zero;
    __builtin_memcpy(&text, &ends, sizeof text);
    return PZ_CAST_(unsigned, __builtin_ctz(PZ_CAST_(unsigned, __builtin_ia32_pmovmskb128(text))));
#else
    uint64_t zeros = (word - UINT64_C(0x0101010101010101)) & ~word & UINT64_C(0x8080808080808080);
    return zeros ? PZ_CAST_(unsigned, __builtin_ctzll(zeros)) / 8 : 8;
#endif
}

/* Writes a whole word. Gives the length, or PZ_SHORT_STRING_BYTES_ if the string is not short. */
PZ_INLINE_ unsigned pz_inline_copy_short(unsigned char *out, uint64_t text)
{
    unsigned skipped = PZ_CAST_(unsigned, text % 8);
    uint64_t word = pz_inline_aligned_word(text - skipped) >> skipped * 8;
    unsigned length = pz_inline_length_in(word);

    if (skipped != 0 && skipped + length == 8) {
        word |= pz_inline_aligned_word(text + length) << length * 8;
        length = pz_inline_length_in(word);
    }
    __builtin_memcpy(out, &word, sizeof word);
    return length;
}

/* An event that is being written. */
typedef struct pz_inline_draft {
    pz_window *window;
    pz_word *at;
    size_t bytes;
} pz_inline_draft;

PZ_INLINE_ int pz_inline_put_value(pz_inline_draft *draft, unsigned layout, const uint64_t *words,
                                   size_t index)
{
    unsigned char *event = PZ_CAST_(unsigned char *, PZ_CAST_(void *, draft->at));
    uint64_t word;

    if (index >= PZ_LAYOUT_COUNT_(layout))
        return 1;
    word = words[index];
    if (layout & PZ_LAYOUT_(0U, 1U << index)) {
        uint32_t length = __builtin_expect(word != 0, 1)
                              ? pz_inline_copy_short(event + draft->bytes, word)
                              : PZ_SHORT_STRING_BYTES_;
        if (__builtin_expect(length == PZ_SHORT_STRING_BYTES_, 0)) {
            length = pz_window_put_string(draft->window, draft->bytes, word);
            if (length == UINT32_MAX)
                return 0;
        }
        draft->bytes += length;
        word = length;
    }
    __builtin_memcpy(event + PZ_VALUES_OFFSET_ + index * sizeof word, &word, sizeof word);
    return 1;
}

/* Makes the writer busy, and writes all of an event but its time. 0 if it does not fit. */
PZ_INLINE_ int pz_inline_draft_values(pz_inline_draft *draft, pz_writer_head *writer, uint32_t tag,
                                      const pz_site *site, unsigned layout, const uint64_t *words)
{
    __atomic_store_n(&writer->top, PZ_BUSY_, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    draft->window = __atomic_load_n(&writer->window, __ATOMIC_RELAXED);
    draft->at = draft->window->cursor;
    draft->bytes = PZ_VALUES_OFFSET_ + PZ_LAYOUT_COUNT_(layout) * sizeof *words;
    if (__builtin_expect(
            draft->window->limit - draft->at < 2 + 2 * PZ_CAST_(int, PZ_LAYOUT_COUNT_(layout)), 0))
        return 0;
    __builtin_memcpy(draft->at + 1, &site->number, sizeof site->number);
    if (!(pz_inline_put_value(draft, layout, words, 0) &&
          pz_inline_put_value(draft, layout, words, 1) &&
          pz_inline_put_value(draft, layout, words, 2) &&
          pz_inline_put_value(draft, layout, words, 3) &&
          pz_inline_put_value(draft, layout, words, 4) &&
          pz_inline_put_value(draft, layout, words, 5) &&
          pz_inline_put_value(draft, layout, words, 6) &&
          pz_inline_put_value(draft, layout, words, 7)))
        return 0;
    draft->at->tag = tag + PZ_CAST_(uint32_t, draft->bytes - sizeof(pz_word));
    return 1;
}

PZ_INLINE_ void pz_inline_publish(const pz_inline_draft *draft)
{
    __atomic_store_n(&draft->window->cursor,
                     draft->at + (draft->bytes + sizeof(pz_word) - 1) / sizeof(pz_word),
                     __ATOMIC_RELEASE);
}

/* Unoptimised, the inline path would take kilobytes at each macro. */
PZ_INLINE_ int pz_inline_takes_values(const pz_site *site)
{
#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
    uint32_t gate = __atomic_load_n(&pz_gate, __ATOMIC_RELAXED);
    return __atomic_load_n(&site->inline_id, __ATOMIC_ACQUIRE) > gate - 1;
#else
    return (void)site, 0;
#endif
}

/* The library gets a copy, so that the macro's own array can stay in registers. */
#define PZ_COPY_WORD_(index) ((index) < PZ_LAYOUT_COUNT_(layout) ? words[index] : 0)
#define PZ_COPY_WORDS_                                                                             \
    {                                                                                              \
        PZ_COPY_WORD_(0), PZ_COPY_WORD_(1), PZ_COPY_WORD_(2), PZ_COPY_WORD_(3), PZ_COPY_WORD_(4),  \
            PZ_COPY_WORD_(5), PZ_COPY_WORD_(6), PZ_COPY_WORD_(7)                                   \
    }

PZ_INLINE_ pz_zone pz_inline_begin_values(pz_site *site, const char *format, unsigned layout,
                                          const uint64_t *words)
{
    if (__builtin_expect(pz_inline_takes_values(site), 1)) {
        pz_writer_head *writer = pz_inline_writer();
        uint64_t top = __atomic_load_n(&writer->top, __ATOMIC_RELAXED);
        pz_inline_draft draft;
        uint32_t low;
        uint32_t high;

        if (__builtin_expect(pz_inline_depth(top) < PZ_INLINE_DEPTH_, 1)) {
            if (pz_inline_draft_values(&draft, writer, PZ_TAG_BEGIN_VALUES_, site, layout, words)) {
                pz_inline_ticks(&low, &high);
                if (__builtin_expect(high == draft.window->ticks_high, 1)) {
                    draft.at->ticks_low = low;
                    pz_inline_publish(&draft);
                    return pz_inline_push(writer, top);
                }
            }
            __atomic_store_n(&writer->top, top, __ATOMIC_RELEASE);
        }
    }
    {
        const uint64_t copy[PZ_INLINE_VALUES_] = PZ_COPY_WORDS_;
        return pz_zone_begin_words(site, format, layout, copy);
    }
}

PZ_INLINE_ void pz_inline_add_values(pz_site *site, const char *format, unsigned layout,
                                     const uint64_t *words)
{
    if (__builtin_expect(pz_inline_takes_values(site), 1)) {
        pz_writer_head *writer = pz_inline_writer();
        uint64_t top = __atomic_load_n(&writer->top, __ATOMIC_RELAXED);
        uint32_t innermost = pz_inline_depth(top - 1);
        pz_inline_draft draft;

        if (__builtin_expect(innermost < PZ_INLINE_DEPTH_ &&
                                 !(__atomic_load_n(&writer->open[innermost], __ATOMIC_RELAXED) &
                                   PZ_ENTRY_HIDES_),
                             1)) {
            if (pz_inline_draft_values(&draft, writer, PZ_TAG_LATE_VALUES_, site, layout, words)) {
                pz_inline_publish(&draft);
                __atomic_store_n(&writer->top, top, __ATOMIC_RELEASE);
                return;
            }
            __atomic_store_n(&writer->top, top, __ATOMIC_RELEASE);
        }
    }
    {
        const uint64_t copy[PZ_INLINE_VALUES_] = PZ_COPY_WORDS_;
        pz_zone_add_words(site, format, layout, copy);
    }
}

#define PZ_ADD_MANY_(site, ...) pz_zone_addf(PZ_INNERMOST_ZONE, site, __VA_ARGS__)

#include "words.h"

#define PZ_OPEN_WITH_VALUES_(site, ...)                                                            \
    PZ_PASS_(pz_inline_begin_values, pz_zone_beginf, site, __VA_ARGS__)
#define PZ_ADD_VALUES_(site, ...) PZ_PASS_(pz_inline_add_values, PZ_ADD_MANY_, site, __VA_ARGS__)

#endif
#endif

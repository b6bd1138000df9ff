/* SPDX-License-Identifier: MIT */
/*
 * Zones with values. Walking a va_list costs more than the two timestamps do, so the macros pass
 * up to four values as plain words, and the common case is one copy of them into the block.
 */
#include "runtime/sites.h"
#include "runtime/values.h"
#include "runtime/zones.h"

/* The values come from `list`, or if that is NULL from `words`. */
static pz_zone begin(pz_site *site, uintptr_t caller, const char *format, va_list *list,
                     const uint64_t *words)
{
    if (!pz_peek(&pz_v1_gate) || !site)
        return 0;

    pz_hold hold = pz_hold_take(PZ_LOSS_ZONE);
    if (!hold.writer)
        return 0;

    uint32_t id = pz_site_id(site, format);
    uint32_t number = pz_site_number(id);
    uint32_t extras = id ? PZ_PLAN_EXTRAS(site->reserved) : 0;
    pz_draft draft = {0};

    if (id != 0) {
        pz_values values;

        if (list)
            pz_values_fetch(&values, site->signature, *list);
        else
            pz_values_take_words(&values, site->signature, words);
        draft = pz_values_draft(hold.writer, extras & PZ_EXTRA_STACK ? caller : 0, sizeof number,
                                site->signature, format, &values);
    }
    if (draft.at)
        memcpy(draft.at + 1, &number, sizeof number);

    pz_zone zone = pz_zone_open_at(&hold, draft.at, id, extras,
                                   PZ_TAG(PZ_OP_BEGIN_VALUES, draft.bytes), PZ_WORDS(draft.bytes));
    pz_hold_drop(hold);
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

#define WORD_BYTES sizeof(uint64_t)
/* A string up to this long is copied byte by byte, which beats two calls. */
#define SHORT_STRING_BYTES 16
/* The head, the site, four words, and a short string for each. */
#define QUICK_WORDS (2 + PZ_QUICK_VALUES * (1 + SHORT_STRING_BYTES / 8))

pz_zone pz_v1_begin_words_fully(pz_site *site, const char *format, uint64_t a, uint64_t b,
                                uint64_t c, uint64_t d)
{
    return begin(site, PZ_CALLER(), format, NULL, (const uint64_t[]){a, b, c, d});
}

/* Returns the length, or SIZE_MAX if the string is not short. */
PZ_HOT size_t copy_short(uint8_t *out, const uint8_t *text)
{
#pragma GCC unroll 16
    for (size_t i = 0; i < SHORT_STRING_BYTES; i++) {
        uint8_t byte = text[i];
        if (byte == 0)
            return i;
        out[i] = byte;
    }
    return SIZE_MAX;
}

/* Turn the addresses in `words` into lengths. Returns the end of the text, or NULL. */
PZ_HOT uint8_t *copy_strings(uint8_t *words, uint32_t strings, uint8_t *out)
{
    for (; strings != 0; strings &= strings - 1) {
        uint8_t *word = words + (unsigned)__builtin_ctz(strings) * WORD_BYTES;
        const uint8_t *text;

        memcpy(&text, word, sizeof text);
        uint64_t bytes = text ? copy_short(out, text) : SIZE_MAX;
        if (bytes == SIZE_MAX)
            return NULL;
        memcpy(word, &bytes, sizeof bytes);
        out += bytes;
    }
    return out;
}

pz_zone pz_v1_begin_words(pz_site *site, uint32_t gate, uint64_t a, uint64_t b, uint64_t c,
                          uint64_t d)
{
    uint32_t id = pz_load(&site->inline_id);
    pz_v1_writer *writer = pz_v1_thread;
    int64_t top = pz_peek(&writer->top);

    if (PZ_UNLIKELY(id < gate || top <= 0))
        return 0;
    pz_poke(&writer->top, PZ_BUSY);
    pz_compiler_barrier();

    pz_v1_lane *lane = pz_peek(&writer->lane);
    pz_v1_word *at = lane->cursor;
    if (PZ_UNLIKELY((uintptr_t)at + QUICK_WORDS * sizeof *at > (uintptr_t)lane->limit))
        goto decline;

    uint32_t number = id - gate + 1;
    uint8_t *words = (uint8_t *)(at + 1) + sizeof number;
    memcpy(at + 1, &number, sizeof number);
    memcpy(words, &a, WORD_BYTES);
    memcpy(words + WORD_BYTES, &b, WORD_BYTES);
    memcpy(words + 2 * WORD_BYTES, &c, WORD_BYTES);
    memcpy(words + 3 * WORD_BYTES, &d, WORD_BYTES);

    uint64_t plan = site->reserved;
    uint8_t *end = copy_strings(words, PZ_PLAN_STRINGS(plan), words + PZ_PLAN_WORD_BYTES(plan));
    if (PZ_UNLIKELY(!end))
        goto decline;

    size_t bytes = (size_t)(end - (uint8_t *)(at + 1));
    uint32_t low;
    uint32_t high;
    at->tag = PZ_TAG(PZ_OP_BEGIN_VALUES, bytes);
    pz_v1_ticks(&low, &high);
    if (PZ_UNLIKELY(high != lane->ticks_high))
        goto decline;
    at->ticks_low = low;
    pz_store(&lane->cursor, at + 1 + PZ_WORDS(bytes));
    pz_store(&writer->top, top + 1);
    return (pz_zone)top + 1;

decline:
    pz_store(&writer->top, top);
    return 0;
}

#endif

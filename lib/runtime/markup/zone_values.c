/* SPDX-License-Identifier: MIT */
/* Values that come with a zone's begin or later, wherever the inline path does not store them. */
#include "runtime/buffer/quick.h"
#include "runtime/markup/sites.h"
#include "runtime/markup/values.h"
#include "runtime/markup/zones.h"

/* Finds the site's id, and opens the site to the inline path if that would store the same bytes. */
static uint32_t id_of(pz_site *site, const pz_value_source *source)
{
    uint32_t id = pz_site_id(site, source->format);

    if (source->words && id != 0 && pz_peek(&site->inline_id) != id && site->extras == 0 &&
        pz_signature_has_layout(site->signature, source->layout))
        pz_store(&site->inline_id, id);
    return id;
}

static pz_zone begin(pz_site *site, uintptr_t caller, const pz_value_source *source)
{
    if (!pz_peek(&pz_gate) || !site)
        return 0;

    pz_lease lease = pz_lease_take(PZ_LOSS_ZONE);
    if (!lease.writer)
        return 0;

    uint32_t id = id_of(site, source);
    uint32_t extras = id ? site->extras : 0;
    pz_draft draft = {0};

    if (id != 0 && pz_zones_have_space(lease))
        draft = pz_values_draft(lease.writer, extras & PZ_EXTRA_STACK ? caller : 0,
                                sizeof site->number, site->signature, source);
    if (draft.at)
        memcpy(draft.at + 1, &site->number, sizeof site->number);

    pz_zone zone = pz_zone_open_at(&lease, draft.at, id, extras,
                                   PZ_TAG(PZ_OP_BEGIN_VALUES, draft.bytes), PZ_WORDS(draft.bytes));
    pz_lease_drop(lease);
    return zone;
}

pz_zone pz_zone_beginv(pz_site *site, const char *format, va_list values)
{
    va_list list;

    va_copy(list, values);
    pz_zone zone = begin(site, PZ_CALLER(), &(pz_value_source){format, &list});
    va_end(list);
    return zone;
}

pz_zone pz_zone_beginf(pz_site *site, const char *format, ...)
{
    va_list list;

    va_start(list, format);
    pz_zone zone = begin(site, PZ_CALLER(), &(pz_value_source){format, &list});
    va_end(list);
    return zone;
}

/* Two moves, which may overlap, copy from `bytes` to twice as many. */
PZ_HOT void copy_ends(uint8_t *out, pz_string string, size_t bytes)
{
    memcpy(out, string.text, bytes);
    memcpy(out + string.bytes - bytes, string.text + string.bytes - bytes, bytes);
}

PZ_HOT void copy_short(uint8_t *out, pz_string string)
{
    if (string.bytes - 4 <= 4) {
        copy_ends(out, string, 4);
    } else if (string.bytes - 8 <= 8) {
        copy_ends(out, string, 8);
    } else if (string.bytes > 32) {
        copy_ends(out, string, 32);
    } else if (string.bytes > 16) {
        copy_ends(out, string, 16);
    } else if (string.bytes > 1) {
        copy_ends(out, string, 2);
    } else if (string.bytes == 1) {
        *out = (uint8_t)*string.text;
    }
}

/* The site is known and has no extras, and its strings are short. 0 if that is not so. */
PZ_HOT pz_zone begin_quickly(const pz_site *site, const pz_datum *values)
{
    enum {
        SHORT_BYTES = 64
    };
    pz_quick quick;

    if (PZ_UNLIKELY(!site || !values || pz_load(&site->inline_id) <= pz_peek(&pz_gate) - 1))
        return 0;

    uint32_t layout = site->layout;
    size_t count = layout & PZ_SITE_COUNT_MASK;
    if (!pz_quick_take(&quick, PZ_INLINE_DEPTH_, 2 + count * (1 + SHORT_BYTES / sizeof(pz_word))))
        return 0;

    uint8_t *out = (uint8_t *)(quick.at + 1) + sizeof site->number;
    uint8_t *text = out + count * sizeof(uint64_t);
    memcpy(quick.at + 1, &site->number, sizeof site->number);
    for (layout >>= PZ_SITE_STRINGS_SHIFT; layout > 1; layout >>= 1, values++) {
        uint64_t word = values->uint;

        if (layout & 1) {
            pz_string string = values->string;
            if (PZ_UNLIKELY(!string.text || string.bytes > SHORT_BYTES))
                return pz_quick_drop(&quick);
            copy_short(text, string);
            text += word = string.bytes;
        }
        memcpy(out, &word, sizeof word);
        out += sizeof word;
    }

    size_t bytes = (size_t)(text - (uint8_t *)(quick.at + 1));
    if (!pz_quick_put(&quick, PZ_TAG(PZ_OP_BEGIN_VALUES, bytes), PZ_WORDS(bytes)))
        return pz_quick_drop(&quick);
    return pz_quick_push(&quick, 0);
}

PZ_APART pz_zone pz_zone_begin_from(pz_site *site, const pz_datum *values, uintptr_t caller)
{
    return begin(site, caller, &(pz_value_source){.data = values});
}

pz_zone pz_zone_begin_with(pz_site *site, const pz_datum *values)
{
    pz_zone zone = begin_quickly(site, values);
    return PZ_LIKELY(zone) ? zone : pz_zone_begin_from(site, values, PZ_CALLER());
}

/* The depth of the zone that gets late values, or 0 if none does. */
static uint32_t depth_of(pz_lease lease, pz_zone zone)
{
    uint32_t depth = pz_inline_depth(lease.top);

    if (zone != PZ_INNERMOST_ZONE)
        return pz_zone_open_entry(&lease, zone) ? pz_inline_depth(zone) : 0;
    return depth > 0 && !(pz_peek(pz_zone_entry(lease.writer, depth)) & PZ_ENTRY_HIDES_) ? depth
                                                                                         : 0;
}

static void put_late(pz_lease lease, uint32_t depth, pz_site *site, const pz_value_source *source)
{
    bool is_innermost = depth == pz_inline_depth(lease.top);
    size_t head_bytes = sizeof site->number + (is_innermost ? 0 : sizeof depth);
    pz_draft draft = {0};

    if (id_of(site, source) != 0)
        draft = pz_values_draft(lease.writer, 0, head_bytes, site->signature, source);
    if (!draft.at) {
        pz_count_loss(lease.writer, PZ_LOSS_OTHER);
        return;
    }
    memcpy(draft.at + 1, (const uint32_t[]){site->number, depth}, head_bytes);
    *draft.at = (pz_word){0, PZ_TAG(is_innermost ? PZ_OP_VALUES : PZ_OP_VALUES_AT, draft.bytes) |
                                 PZ_TAG_UNTIMED};
    pz_publish(lease.writer, draft.at + 1 + PZ_WORDS(draft.bytes));
}

static void add(pz_zone zone, pz_site *site, const pz_value_source *source)
{
    if (!pz_peek(&pz_gate) || !site || zone == 0)
        return;

    pz_lease lease = pz_lease_take(PZ_LOSS_OTHER);
    if (!lease.writer)
        return;

    uint32_t depth = depth_of(lease, zone);
    if (depth > 0)
        put_late(lease, depth, site, source);
    pz_lease_drop(lease);
}

void pz_zone_addf(pz_zone zone, pz_site *site, const char *format, ...)
{
    va_list list;

    va_start(list, format);
    add(zone, site, &(pz_value_source){format, &list});
    va_end(list);
}

void pz_zone_add(pz_zone zone, pz_site *site, const pz_datum *values)
{
    add(zone, site, &(pz_value_source){.data = values});
}

#ifdef PZ_HAS_INLINE_PATH_

_Static_assert(PZ_TAG_BEGIN_VALUES_ == PZ_TAG(PZ_OP_BEGIN_VALUES, 0) &&
                   PZ_TAG_LATE_VALUES_ == (PZ_TAG(PZ_OP_VALUES, 0) | PZ_TAG_UNTIMED),
               "the inline path writes the same tags");

pz_zone pz_zone_begin_words(pz_site *site, const char *format, unsigned layout,
                            const uint64_t *words)
{
    return begin(site, PZ_CALLER(), &(pz_value_source){format, .words = words, .layout = layout});
}

void pz_zone_add_words(pz_site *site, const char *format, unsigned layout, const uint64_t *words)
{
    add(PZ_INNERMOST_ZONE, site, &(pz_value_source){format, .words = words, .layout = layout});
}

uint32_t pz_window_put_string(const pz_window *window, size_t offset, uint64_t text)
{
    /* Short strings may follow, and the inline path does not look for space again. */
    const ptrdiff_t spare = (ptrdiff_t)(PZ_INLINE_VALUES_ * PZ_SHORT_STRING_BYTES_);
    ptrdiff_t space = (window->limit - window->cursor) * (ptrdiff_t)sizeof(pz_word) - spare;
    ptrdiff_t most =
        (space < PZ_STRING_MAX_BYTES ? space : PZ_STRING_MAX_BYTES) - (ptrdiff_t)offset;

    if (text == 0 || most <= 0)
        return UINT32_MAX;

    size_t bytes = strnlen((const char *)(uintptr_t)text, (size_t)most);
    if (bytes == (size_t)most)
        return UINT32_MAX;
    memmove((uint8_t *)window->cursor + offset, (const char *)(uintptr_t)text, bytes);
    return (uint32_t)bytes;
}

#endif

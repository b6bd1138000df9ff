/* SPDX-License-Identifier: MIT */
/* Fetches printf-style values by a site's signature, and copies their strings. */
#include "runtime/markup/values.h"

#include <errno.h>
#include <wchar.h>

#include "runtime/markup/stacks.h"
#include "wire/text.h"
#include "wire/utf8.h"

/* "%.*s" is common enough to have a kind of its own, which saves parsing the format each time. */
#define KIND_COUNTED_STRING (PZ_PARAMETER_ERRNO + 1)

static uint64_t signature_of_parsed(const char *format)
{
    pz_format parsed;
    uint64_t signature = 0;

    pz_format_parse(format, &parsed);
    for (uint32_t i = 0; i < parsed.field_count; i++) {
        const pz_format_field *field = &parsed.fields[i];
        uint8_t *kind = &parsed.parameters[field->parameter];

        if (*kind == PZ_PARAMETER_BOUNDED_STRING && field->precision_parameter >= 0 &&
            field->precision_parameter == field->parameter - 1)
            *kind = KIND_COUNTED_STRING;
    }
    for (uint32_t i = parsed.parameter_count; i-- > 0;)
        signature = signature << 4 | parsed.parameters[i];
    return signature;
}

/* Readers will parse the copy in the stream, which is cut. */
static PZ_COLD uint64_t signature_of_long(const char *format)
{
    char cut[PZ_RECORD_MAX_STRING_BYTES + 1] = "";

    memcpy(cut, format, PZ_RECORD_MAX_STRING_BYTES);
    return signature_of_parsed(cut);
}

uint64_t pz_signature_of(const char *format)
{
    if (!format)
        return 0;
    if (strnlen(format, PZ_RECORD_MAX_STRING_BYTES + 1) > PZ_RECORD_MAX_STRING_BYTES)
        return signature_of_long(format);
    return signature_of_parsed(format);
}

bool pz_signature_has_layout(uint64_t signature, unsigned layout)
{
    unsigned count = 0;
    unsigned strings = 0;

    for (; signature != 0; signature >>= 4, count++) {
        if (count == PZ_INLINE_VALUES_ || (signature & 15) > PZ_PARAMETER_STRING)
            return false;
        strings |= (unsigned)((signature & 15) == PZ_PARAMETER_STRING) << count;
    }
    return layout == PZ_LAYOUT_(count, strings);
}

/* A call's values, one for each parameter. A string is still its address. */
typedef struct pz_values {
    uint64_t words[PZ_FORMAT_MAX_PARAMETERS];
    const pz_datum *data; /* if the strings came with their lengths */
} pz_values;

static void fetch(pz_values *values, uint64_t signature, va_list list)
{
    for (uint64_t *word = values->words; signature != 0; signature >>= 4, word++) {
        unsigned kind = signature & 15;

        if (kind <= PZ_PARAMETER_UNSIGNED) {
            *word = va_arg(list, unsigned);
        } else if (kind == PZ_PARAMETER_LONG) {
            *word = (uint64_t)(int64_t)va_arg(list, long);
        } else if (kind == PZ_PARAMETER_UNSIGNED_LONG) {
            *word = va_arg(list, unsigned long);
        } else if (kind == PZ_PARAMETER_DOUBLE || kind == PZ_PARAMETER_LONG_DOUBLE) {
            double real = kind == PZ_PARAMETER_DOUBLE ? va_arg(list, double)
                                                      : (double)va_arg(list, long double);
            memcpy(word, &real, sizeof real);
        } else if (kind == PZ_PARAMETER_ERRNO) {
            *word = (uint64_t)errno;
        } else {
            *word =
                kind == PZ_PARAMETER_64 ? va_arg(list, uint64_t) : (uintptr_t)va_arg(list, void *);
        }
    }
}

static void take_words(pz_values *values, uint64_t signature, const uint64_t *words)
{
    size_t taken = 0;

    for (uint64_t *word = values->words; signature != 0; signature >>= 4, word++) {
        if ((signature & 15) == PZ_PARAMETER_ERRNO)
            *word = (uint64_t)errno;
        else
            *word = taken < PZ_INLINE_VALUES_ ? words[taken++] : 0;
    }
}

static size_t as_precision(uint64_t word)
{
    return (int32_t)word < 0 ? SIZE_MAX : (uint32_t)word;
}

static PZ_COLD size_t precision_in(const char *format, const pz_values *values, int index)
{
    pz_format parsed;

    pz_format_parse(format, &parsed);
    for (uint32_t i = 0; i < parsed.field_count; i++) {
        const pz_format_field *field = &parsed.fields[i];

        if (field->parameter == index)
            return as_precision(field->precision_parameter >= 0
                                    ? values->words[field->precision_parameter]
                                    : (uint64_t)field->precision);
    }
    return 0;
}

/* Moves `*text` past what it took. With `out` NULL it only measures. */
static size_t copy_wide(uint8_t *out, size_t most, const wchar_t **text)
{
    size_t bytes = 0;

    for (const wchar_t *at = *text; bytes < most && *at; *text = ++at) {
        uint8_t encoded[PZ_UTF8_MAX_BYTES];
        uint32_t code = (uint32_t)*at;

        if (sizeof *at == 2 && code >> 10 == 0x36 && at[1] >> 10 == 0x37)
            code = 0x10000 + ((code & 0x3ff) << 10) + (*++at & 0x3ff);
        size_t size = pz_utf8_put(code, encoded);
        if (size > most - bytes)
            break;
        if (out)
            memcpy(out + bytes, encoded, size);
        bytes += size;
    }
    return bytes;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool is_string(unsigned kind)
{
    return kind >= PZ_PARAMETER_STRING && kind != PZ_PARAMETER_ERRNO;
}

uint32_t pz_signature_site_layout(uint64_t signature)
{
    uint32_t count = 0;
    uint32_t strings = 0;

    for (; signature != 0; signature >>= 4, count++)
        strings |= (uint32_t)is_string(signature & 15) << count;
    return count | (strings | 1U << count) << PZ_SITE_STRINGS_SHIFT;
}

/* All that printf would print of the string, however long. */
static size_t string_bytes(unsigned kind, const char *format, const pz_values *values, int index)
{
    const void *text = (const void *)(uintptr_t)values->words[index];

    if (values->data)
        return values->data[index].string.bytes;
    if (kind == PZ_PARAMETER_STRING)
        return strlen(text);

    size_t most = kind == KIND_COUNTED_STRING ? as_precision(values->words[index - 1])
                                              : precision_in(format, values, index);
    return kind == PZ_PARAMETER_WIDE_STRING ? copy_wide(NULL, most, &(const wchar_t *){text})
                                            : strnlen(text, most);
}

/* The most that any one string may keep. Short ones stay whole, and the rest share equally. */
static PZ_COLD size_t fair_share(const size_t *lengths, int count, size_t space)
{
    size_t share = space / PZ_FORMAT_MAX_PARAMETERS;

    for (size_t step = PZ_STRING_MAX_BYTES; step > 0; step /= 2) {
        size_t total = 0;
        for (int i = 0; i < count; i++)
            total += least(lengths[i], share + step);
        if (total <= space)
            share += step;
    }
    return least(share, PZ_STRING_MAX_BYTES);
}

static size_t fit_wide(uint8_t *out, size_t space, const wchar_t *text, size_t bytes)
{
    const wchar_t *end = text;

    if (bytes <= space)
        return copy_wide(out, bytes, &end);

    size_t kept = copy_wide(out, space - PZ_TEXT_MARK_BYTES, &end);
    copy_wide(NULL, bytes - kept, &end);
    pz_text_mark(out + kept, (pz_bytes){(const uint8_t *)text, (size_t)(end - text) * sizeof *end});
    return kept + PZ_TEXT_MARK_BYTES;
}

static pz_draft draft_any(pz_thread_writer *writer, uintptr_t caller, size_t head_bytes,
                          uint64_t signature, const char *format, const pz_values *values)
{
    size_t lengths[PZ_FORMAT_MAX_PARAMETERS];
    size_t space = PZ_EVENT_MAX_BYTES - head_bytes - PZ_FORMAT_MAX_PARAMETERS * sizeof(uint64_t) -
                   (caller ? PZ_STACK_MAX_BYTES : 0);
    size_t text_bytes = 0;
    int count = 0;

    for (uint64_t rest = signature; rest != 0; rest >>= 4, count++) {
        bool has_text = is_string(rest & 15) && values->words[count] != 0;
        text_bytes += lengths[count] =
            has_text ? string_bytes(rest & 15, format, values, count) : 0;
    }

    bool is_long = text_bytes > least(space, PZ_STRING_MAX_BYTES);
    size_t share = is_long ? fair_share(lengths, count, space) : PZ_STRING_MAX_BYTES;
    size_t word_bytes = (size_t)count * sizeof(uint64_t);
    size_t words = 1 + PZ_WORDS(head_bytes + word_bytes + least(text_bytes, space));
    pz_word *at =
        caller ? pz_reserve_after_stack(writer, caller, words) : pz_reserve(writer, words, false);
    if (!at)
        return (pz_draft){0};

    uint64_t started = is_long ? pz_ticks() : 0;
    uint8_t *out = (uint8_t *)(at + 1) + head_bytes;
    uint8_t *text = out + word_bytes;
    for (int i = 0; i < count; i++, signature >>= 4, out += sizeof(uint64_t)) {
        uint64_t word = values->words[i];
        const void *source = (const void *)(uintptr_t)word;

        if (is_string(signature & 15) && !source)
            word = PZ_NULL_STRING;
        else if ((signature & 15) == PZ_PARAMETER_WIDE_STRING)
            text += word = fit_wide(text, share, source, lengths[i]);
        else if (is_string(signature & 15))
            text += word = pz_text_fit(text, share, (pz_bytes){source, lengths[i]});
        memcpy(out, &word, sizeof word);
    }
    if (is_long)
        pz_count_cost(writer, started, pz_ticks());
    return (pz_draft){at, (size_t)(text - (uint8_t *)(at + 1))};
}

/* The usual case for `data`: no string is long or NULL. False if that is not so. */
PZ_HOT bool draft_short(pz_draft *draft, pz_thread_writer *writer, size_t head_bytes,
                        uint64_t signature, const pz_datum *data)
{
    size_t count = 0;
    size_t text_bytes = 0;

    for (uint64_t rest = signature; rest != 0; rest >>= 4, count++) {
        if (!is_string(rest & 15))
            continue;
        if (!data[count].string.text || data[count].string.bytes > PZ_STRING_MAX_BYTES - text_bytes)
            return false;
        text_bytes += data[count].string.bytes;
    }
    draft->bytes = head_bytes + count * sizeof(uint64_t) + text_bytes;
    if (!(draft->at = pz_reserve(writer, 1 + PZ_WORDS(draft->bytes), false)))
        return true;

    uint8_t *out = (uint8_t *)(draft->at + 1) + head_bytes;
    uint8_t *text = out + count * sizeof(uint64_t);
    for (; signature != 0; signature >>= 4, data++, out += sizeof(uint64_t)) {
        uint64_t word = is_string(signature & 15) ? data->string.bytes : data->uint;

        memcpy(out, &word, sizeof word);
        if (is_string(signature & 15))
            text = (uint8_t *)memcpy(text, data->string.text, word) + word;
    }
    return true;
}

pz_draft pz_values_draft(pz_thread_writer *writer, uintptr_t caller, size_t head_bytes,
                         uint64_t signature, const pz_value_source *source)
{
    static const pz_datum zeros[PZ_FORMAT_MAX_PARAMETERS];
    pz_values values;
    pz_draft draft;

    values.data = NULL;
    if (source->list) {
        fetch(&values, signature, *source->list);
    } else if (source->words) {
        take_words(&values, signature, source->words);
    } else {
        values.data = source->data ? source->data : zeros;
        if (!caller && draft_short(&draft, writer, head_bytes, signature, values.data))
            return draft;
        for (uint64_t i = 0, rest = signature; rest != 0; rest >>= 4, i++)
            values.words[i] = values.data[i].uint;
    }
    return draft_any(writer, caller, head_bytes, signature, source->format, &values);
}

/* SPDX-License-Identifier: MIT */
/* Fetches printf-style values by a site's signature, and copies their strings. */
#include "runtime/values.h"

#include <errno.h>
#include <wchar.h>

#include "runtime/stacks.h"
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

bool pz_signature_is_quick(uint64_t signature, uint32_t *count, uint32_t *strings)
{
    for (*count = *strings = 0; signature != 0; signature >>= 4, ++*count) {
        if (*count == PZ_QUICK_VALUES || (signature & 15) > PZ_PARAMETER_STRING)
            return false;
        *strings |= (uint32_t)((signature & 15) == PZ_PARAMETER_STRING) << *count;
    }
    return true;
}

void pz_values_fetch(pz_values *values, uint64_t signature, va_list list)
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

void pz_values_take_words(pz_values *values, uint64_t signature,
                          const uint64_t words[PZ_QUICK_VALUES])
{
    size_t taken = 0;

    for (uint64_t *word = values->words; signature != 0; signature >>= 4, word++) {
        if ((signature & 15) == PZ_PARAMETER_ERRNO)
            *word = (uint64_t)errno;
        else
            *word = taken < PZ_QUICK_VALUES ? words[taken++] : 0;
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

/* With `out` NULL it only measures. */
static size_t copy_wide(uint8_t *out, size_t most, const wchar_t *text)
{
    size_t bytes = 0;

    for (; bytes < most && *text; text++) {
        uint8_t encoded[PZ_UTF8_MAX_BYTES];
        uint32_t code = (uint32_t)*text;

        if (sizeof *text == 2 && code >> 10 == 0x36 && text[1] >> 10 == 0x37)
            code = 0x10000 + ((code & 0x3ff) << 10) + (*++text & 0x3ff);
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

static size_t string_bytes(unsigned kind, const char *format, const pz_values *values, int index,
                           size_t room)
{
    const void *text = (const void *)(uintptr_t)values->words[index];
    size_t most = least(room, PZ_STRING_MAX_BYTES);

    if (kind == KIND_COUNTED_STRING)
        most = least(most, as_precision(values->words[index - 1]));
    else if (kind != PZ_PARAMETER_STRING)
        most = least(most, precision_in(format, values, index));
    return kind == PZ_PARAMETER_WIDE_STRING ? copy_wide(NULL, most, text) : strnlen(text, most);
}

pz_draft pz_values_draft(pz_thread_writer *writer, uintptr_t caller, size_t head_bytes,
                         uint64_t signature, const char *format, const pz_values *values)
{
    uint64_t stored[PZ_FORMAT_MAX_PARAMETERS];
    size_t room =
        PZ_EVENT_MAX_BYTES - head_bytes - sizeof stored - (caller ? PZ_STACK_MAX_BYTES : 0);
    size_t text_bytes = 0;
    int count = 0;

    for (uint64_t rest = signature; rest != 0; rest >>= 4, count++) {
        stored[count] = values->words[count];
        if (!is_string(rest & 15))
            continue;
        if (stored[count] == 0) {
            stored[count] = PZ_NULL_STRING;
            continue;
        }
        stored[count] = string_bytes(rest & 15, format, values, count, room - text_bytes);
        text_bytes += stored[count];
    }

    size_t bytes = head_bytes + (size_t)count * sizeof *stored + text_bytes;
    size_t words = 1 + PZ_WORDS(bytes);
    pz_word *at =
        caller ? pz_reserve_after_stack(writer, caller, words) : pz_reserve(writer, words, false);
    if (!at)
        return (pz_draft){0};

    uint8_t *out = (uint8_t *)(at + 1) + head_bytes;
    uint8_t *text = out + (size_t)count * sizeof *stored;
    for (int i = 0; i < count; i++, signature >>= 4, out += sizeof *stored) {
        const void *source = (const void *)(uintptr_t)values->words[i];

        memcpy(out, &stored[i], sizeof *stored);
        if (!is_string(signature & 15) || !source)
            continue;
        if ((signature & 15) == PZ_PARAMETER_WIDE_STRING)
            copy_wide(text, stored[i], source);
        else
            memmove(text, source, stored[i]); /* GCC would expand a memcpy here, and badly */
        text += stored[i];
    }
    return (pz_draft){at, bytes};
}

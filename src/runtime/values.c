/* SPDX-License-Identifier: MIT */
/* Fetches printf-style values by a site's signature. */
#include "runtime/values.h"

#include <errno.h>
#include <wchar.h>

#include "runtime/stacks.h"
#include "wire/utf8.h"

uint64_t pz_signature_of(const char *format)
{
    pz_format parsed;
    uint64_t signature = 0;

    /* Readers parse the copy in the stream, which must be the whole format for them to agree. */
    if (format && strnlen(format, PZ_RECORD_MAX_STRING_BYTES + 1) > PZ_RECORD_MAX_STRING_BYTES) {
        char cut[PZ_RECORD_MAX_STRING_BYTES + 1] = "";
        memcpy(cut, format, PZ_RECORD_MAX_STRING_BYTES);
        pz_format_parse(cut, &parsed);
    } else {
        pz_format_parse(format, &parsed);
    }
    for (uint32_t i = parsed.parameter_count; i-- > 0;)
        signature = signature << 4 | parsed.parameters[i];
    return signature;
}

/* The precision of the string that is parameter `index`, given the words before it. */
static PZ_COLD size_t precision_of(const char *format, const uint8_t *words, int index)
{
    pz_format parsed;

    pz_format_parse(format, &parsed);
    for (uint32_t i = 0; i < parsed.field_count; i++) {
        const pz_format_field *field = &parsed.fields[i];
        int64_t precision = field->precision;

        if (field->parameter != index)
            continue;
        /* Given only later, as in "%1$.*2$s": no byte is known to be safe to read. */
        if (field->precision_parameter > index)
            return 0;
        if (field->precision_parameter >= 0)
            memcpy(&precision, words + field->precision_parameter * sizeof(uint64_t),
                   sizeof precision);
        return precision < 0 ? SIZE_MAX : (size_t)precision;
    }
    return 0;
}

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
        memcpy(out + bytes, encoded, size);
        bytes += size;
    }
    return bytes;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

size_t pz_values_write(uint8_t *out, size_t room, uint64_t signature, const char *format,
                       va_list values)
{
    size_t used = 0;

    for (uint64_t rest = signature; rest != 0; rest >>= 4)
        used += sizeof(uint64_t);
    for (int index = 0; signature != 0; signature >>= 4, index++) {
        pz_parameter_kind type = (pz_parameter_kind)(signature & 15);
        size_t most = least(room - used, PZ_STRING_MAX_BYTES);
        union {
            uint64_t word;
            int64_t integer;
            double real;
        } value;
        const void *text;

        /* NOLINTBEGIN(bugprone-branch-clone): the types that are fetched differ. */
        switch (type) {
        case PZ_PARAMETER_INT:
            value.integer = va_arg(values, int);
            break;
        case PZ_PARAMETER_UNSIGNED:
            value.word = va_arg(values, unsigned);
            break;
        case PZ_PARAMETER_LONG:
            value.integer = va_arg(values, long);
            break;
        case PZ_PARAMETER_UNSIGNED_LONG:
            value.word = va_arg(values, unsigned long);
            break;
        case PZ_PARAMETER_64:
            value.word = va_arg(values, uint64_t);
            break;
        case PZ_PARAMETER_POINTER:
            value.word = (uintptr_t)va_arg(values, void *);
            break;
        case PZ_PARAMETER_DOUBLE:
            value.real = va_arg(values, double);
            break;
        case PZ_PARAMETER_LONG_DOUBLE:
            value.real = (double)va_arg(values, long double);
            break;
        /* NOLINTEND(bugprone-branch-clone) */
        case PZ_PARAMETER_ERRNO:
            value.integer = errno;
            break;
        default:
            text = va_arg(values, const void *);
            if (!text) {
                value.word = PZ_NULL_STRING;
                break;
            }
            if (type != PZ_PARAMETER_STRING)
                most = least(most, precision_of(format, out, index));
            if (type == PZ_PARAMETER_WIDE_STRING) {
                value.word = copy_wide(out + used, most, text);
            } else {
                value.word = strnlen(text, most);
                memcpy(out + used, text, value.word);
            }
            used += value.word;
        }
        memcpy(out + index * sizeof value, &value, sizeof value);
    }
    return used;
}

pz_draft pz_values_draft(pz_thread_writer *writer, uintptr_t caller, size_t head_bytes,
                         const pz_site *site, const char *format, va_list values)
{
    uint8_t data[PZ_EVENT_MAX_BYTES];
    size_t room = sizeof data - head_bytes - (caller ? PZ_STACK_MAX_BYTES : 0);
    size_t bytes = pz_values_write(data, room, site->signature, format, values);
    size_t words = 1 + PZ_WORDS(head_bytes + bytes);
    pz_v1_word *at =
        caller ? pz_reserve_after_stack(writer, caller, words) : pz_reserve(writer, words, false);

    if (at)
        memcpy((uint8_t *)(at + 1) + head_bytes, data, bytes);
    return (pz_draft){at, head_bytes + bytes};
}

/* SPDX-License-Identifier: MIT */
/* Turns recorded values into text, one conversion at a time, each rebuilt from checked parts. */
#include <stdio.h>
#include <string.h>

#include "wire/format.h"
#include "wire/utf8.h"

/* Keeps a hostile width or precision from costing time. */
#define AMOUNT_MAX 4096

typedef struct output {
    char *at;
    size_t room; /* counts the NUL */
} output;

static void advance(output *out, int written)
{
    size_t bytes = written < 0 ? 0 : (size_t)written;

    if (bytes >= out->room)
        bytes = out->room - 1;
    out->at += bytes;
    out->room -= bytes;
}

static void put_literal(output *out, const char *text, const char *end)
{
    for (; text < end && out->room > 1; text++, out->room--) {
        *out->at++ = *text;
        if (text[0] == '%' && text + 1 < end && text[1] == '%')
            text++;
    }
}

static int amount(int32_t fixed, int parameter, const pz_field_value *values)
{
    int64_t value = parameter >= 0 ? values[parameter].integer : fixed;

    if (value < -AMOUNT_MAX)
        return -AMOUNT_MAX;
    return value > AMOUNT_MAX ? AMOUNT_MAX : (int)value;
}

static int print_string(output *out, int width, const char *string, size_t bytes)
{
    return snprintf(out->at, out->room, "%*.*s", width, (int)bytes, string);
}

#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
#endif

static int print_field(output *out, const pz_format_field *field, const pz_field_value *values)
{
    pz_field_value value = values[field->parameter];
    int width = amount(field->width < 0 ? 0 : field->width, field->width_parameter, values);
    int precision = amount(field->precision, field->precision_parameter, values);
    char text[32];

    if (width > 0 && strchr(field->flags, '-'))
        width = -width;
    switch (field->conversion) {
    case 'n':
        return 0;
    case 's':
    case 'S':
        return print_string(out, width, value.string, value.word);
    case 'c':
        text[0] = (char)value.word;
        return print_string(out, width, text, 1);
    case 'C':
        return print_string(out, width, text, pz_utf8_put((uint32_t)value.word, (uint8_t *)text));
    case 'm':
        return print_string(out, width, strerror((int)value.integer), AMOUNT_MAX);
    case 'p':
        (void)snprintf(text, sizeof text, "0x%llx", (unsigned long long)value.word);
        return print_string(out, width, value.word ? text : "(nil)", sizeof text);
    default:
        break;
    }
    bool real = field->type == PZ_FIELD_DOUBLE;
    (void)snprintf(text, sizeof text, "%%%s*.*%s%c", field->flags, real ? "" : "ll",
                   field->conversion);
    if (real)
        return snprintf(out->at, out->room, text, width, precision, value.real);
    return snprintf(out->at, out->room, text, width, precision, (long long)value.integer);
}

size_t pz_format_render(const char *text, const pz_format *format, const pz_field_value *values,
                        char *out, size_t out_bytes)
{
    output result = {out, out_bytes};
    const char *rest = text ? text : "";

    for (uint32_t i = 0; text && i < format->field_count; i++) {
        const pz_format_field *field = &format->fields[i];

        put_literal(&result, rest, text + field->start);
        advance(&result, print_field(&result, field, values));
        rest = text + field->end;
    }
    put_literal(&result, rest, rest + strlen(rest));
    *result.at = 0;
    return (size_t)(result.at - out);
}

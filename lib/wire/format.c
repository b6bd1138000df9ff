/* SPDX-License-Identifier: MIT */
/* The format parser, shared by the runtime that records values and the tools that read them. */
#include "wire/format.h"

#include <string.h>

#define NUMBER_MAX 1000000000

typedef struct parser {
    const char *at;
    pz_format *format;
    int next_parameter;
} parser;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

bool pz_format_is_name_byte(char c)
{
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '.' ||
           c == '-' || (c & 0x80);
}

static bool accept_char(parser *p, char c)
{
    if (*p->at != c)
        return false;
    p->at++;
    return true;
}

static int32_t read_number(parser *p)
{
    int64_t number = 0;
    for (; is_digit(*p->at); p->at++)
        number = number >= NUMBER_MAX / 10 ? NUMBER_MAX : number * 10 + (*p->at - '0');
    return (int32_t)number;
}

/* The index that "3$" stands for, or -1. */
static int read_position(parser *p)
{
    const char *start = p->at;
    int32_t position = read_number(p);

    if (position > 0 && accept_char(p, '$'))
        return position - 1;
    p->at = start;
    return -1;
}

static bool bind_parameter(parser *p, int position, pz_parameter_kind type, int8_t *index)
{
    if (position < 0)
        position = p->next_parameter++;
    if (position >= PZ_FORMAT_MAX_PARAMETERS)
        return false;
    if (p->format->parameters[position] == 0)
        p->format->parameters[position] = (uint8_t)type;
    *index = (int8_t)position;
    return true;
}

/* A width or a precision. */
static bool read_amount(parser *p, int32_t *amount, int8_t *parameter)
{
    if (accept_char(p, '*'))
        return bind_parameter(p, read_position(p), PZ_PARAMETER_INT, parameter);
    if (is_digit(*p->at))
        *amount = read_number(p);
    return true;
}

/* Returns 'l', 'L' for all that mean 64 bits or long double, or 0. */
static char read_length(parser *p, pz_format_field *field)
{
    if (accept_char(p, 'h')) {
        field->bits = accept_char(p, 'h') ? 8 : 16;
        return 0;
    }
    if (accept_char(p, 'l'))
        return accept_char(p, 'l') ? 'L' : 'l';
    if (strncmp(p->at, "I64", 3) == 0) {
        p->at += 3;
        return 'L';
    }
    if (*p->at && strchr("LqjzZt", *p->at)) {
        p->at++;
        return 'L';
    }
    return 0;
}

static pz_parameter_kind integer_parameter(char length, bool is_signed)
{
    if (length == 'L')
        return PZ_PARAMETER_64;
    if (length == 'l')
        return is_signed ? PZ_PARAMETER_LONG : PZ_PARAMETER_UNSIGNED_LONG;
    return is_signed ? PZ_PARAMETER_INT : PZ_PARAMETER_UNSIGNED;
}

/* Sets the field's type. Returns 0 for an unknown conversion. */
static int classify(pz_format_field *field, char length)
{
    char c = field->conversion;

    if (c == 0)
        return 0;
    if (strchr("dicCm", c)) {
        field->type = PZ_FIELD_SIGNED;
        if (c == 'c' && length == 'l')
            field->conversion = 'C';
        if (c == 'm')
            return PZ_PARAMETER_ERRNO;
        return c == 'd' || c == 'i' ? (int)integer_parameter(length, true) : PZ_PARAMETER_INT;
    }
    if (strchr("uoxXbB", c)) {
        field->type = PZ_FIELD_UNSIGNED;
        return (int)integer_parameter(length, false);
    }
    if (strchr("fFeEgGaA", c)) {
        field->type = PZ_FIELD_DOUBLE;
        return length == 'L' ? PZ_PARAMETER_LONG_DOUBLE : PZ_PARAMETER_DOUBLE;
    }
    if (c == 'p' || c == 'n') {
        field->type = PZ_FIELD_POINTER;
        return PZ_PARAMETER_POINTER;
    }
    if (c != 's' && c != 'S')
        return 0;
    field->type = PZ_FIELD_STRING;
    if (c == 'S' || length == 'l')
        return PZ_PARAMETER_WIDE_STRING;
    return field->precision >= 0 ? PZ_PARAMETER_BOUNDED_STRING : PZ_PARAMETER_STRING;
}

static bool read_conversion(parser *p, pz_format_field *field)
{
    int position = read_position(p);

    for (size_t count = 0; *p->at && strchr("-+ #0'", *p->at); p->at++) {
        if (*p->at != '\'' && !strchr(field->flags, *p->at))
            field->flags[count++] = *p->at;
    }
    if (!read_amount(p, &field->width, &field->width_parameter))
        return false;
    if (accept_char(p, '.')) {
        field->precision = 0;
        if (!read_amount(p, &field->precision, &field->precision_parameter))
            return false;
    }
    char length = read_length(p, field);
    field->conversion = *p->at;
    int type = classify(field, length);
    if (type == 0)
        return false;
    p->at++;
    return bind_parameter(p, position, (pz_parameter_kind)type, &field->parameter);
}

static bool name_is_taken(const pz_format *format, const char *name)
{
    for (uint32_t i = 0; i < format->field_count; i++) {
        if (strcmp(format->fields[i].name, name) == 0)
            return true;
    }
    return false;
}

static void append_index(char *name, uint32_t index)
{
    name += strlen(name);
    if (index >= 10)
        *name++ = (char)('0' + index / 10);
    *name++ = (char)('0' + index % 10);
    *name = 0;
}

/* Finds the name in `name=%d`, `name = %d`, `name="%s"` and `name=0x%x`. */
static void name_field(const char *text, const pz_format *format, pz_format_field *field)
{
    uint32_t index = format->field_count;
    const char *first = text + (index > 0 ? format->fields[index - 1].end : 0);
    const char *end = text + field->start;

    if (end - first >= 2 && end[-2] == '0' && end[-1] == 'x')
        end -= 2;
    while (end > first && strchr(" \"'", end[-1]))
        end--;
    if (end > first && end[-1] == '=') {
        for (end--; end > first && end[-1] == ' ';)
            end--;
        const char *start = end;
        while (start > first && pz_format_is_name_byte(start[-1]))
            start--;
        while (start < end && (*start == '-' || *start == '.'))
            start++;
        size_t bytes = (size_t)(end - start);
        memcpy(field->name, start, bytes < sizeof field->name ? bytes : sizeof field->name - 1);
    }
    if (field->name[0] != 0 && !name_is_taken(format, field->name))
        return;
    memcpy(field->name, "arg", 4);
    do
        append_index(field->name, index);
    while (name_is_taken(format, field->name));
}

static bool is_string(uint8_t parameter)
{
    return parameter >= PZ_PARAMETER_STRING && parameter <= PZ_PARAMETER_WIDE_STRING;
}

/* Numbered parameters can leave holes, past which nothing can be fetched, or disagree on type. */
static bool field_is_sound(const pz_format *format, const pz_format_field *field)
{
    int count = (int)format->parameter_count;

    return field->parameter < count && field->width_parameter < count &&
           field->precision_parameter < count &&
           is_string(format->parameters[field->parameter]) == (field->type == PZ_FIELD_STRING);
}

void pz_format_parse(const char *text, pz_format *format)
{
    parser p = {.at = text ? text : "", .format = format};

    memset(format, 0, offsetof(pz_format, fields));
    while (format->field_count < PZ_FORMAT_MAX_PARAMETERS && (p.at = strchr(p.at, '%'))) {
        pz_format_field *field = &format->fields[format->field_count];

        *field = (pz_format_field){.start = (uint32_t)(p.at++ - text),
                                   .width = -1,
                                   .precision = -1,
                                   .width_parameter = -1,
                                   .precision_parameter = -1,
                                   .bits = 64};
        if (accept_char(&p, '%'))
            continue;
        if (!read_conversion(&p, field))
            break;
        field->end = (uint32_t)(p.at - text);
        name_field(text, format, field);
        format->field_count++;
    }
    while (format->parameter_count < PZ_FORMAT_MAX_PARAMETERS &&
           format->parameters[format->parameter_count] != 0)
        format->parameter_count++;
    for (uint32_t i = 0; i < format->field_count; i++) {
        if (!field_is_sound(format, &format->fields[i]))
            format->field_count = i;
    }
}

/* SPDX-License-Identifier: MIT */
/* Reading a span's words. */
#include "store/span.h"

#include <inttypes.h>

#include "store/format/events.h"
#include "wire/format.h"

static size_t argument_bytes(const pz_span *span)
{
    return span->argument_words ? pz_arguments_word_count(span->argument_words) * 8 : 0;
}

static size_t counter_bytes(const pz_span *span)
{
    return span->counter_words ? pz_counters_word_count(span->counter_words) * 8 : 0;
}

size_t pz_span_copy_bytes(const pz_span *span)
{
    return sizeof *span + argument_bytes(span) + counter_bytes(span);
}

pz_span *pz_span_copy(const pz_span *span)
{
    pz_span *copy = g_malloc(pz_span_copy_bytes(span));
    char *words = (char *)(copy + 1);
    *copy = *span;
    if (span->argument_words)
        copy->argument_words = memcpy(words, span->argument_words, argument_bytes(span));
    if (span->counter_words)
        copy->counter_words =
            memcpy(words + argument_bytes(span), span->counter_words, counter_bytes(span));
    return copy;
}

bool pz_span_has_same_arguments(const pz_span *a, const pz_span *b)
{
    size_t bytes = argument_bytes(a);
    return bytes == argument_bytes(b) &&
           (bytes == 0 || memcmp(a->argument_words, b->argument_words, bytes) == 0);
}

uint32_t pz_span_arguments(const pz_span *span, const pz_site_info *site,
                           pz_value values[PZ_SPAN_ARGUMENTS_MAX])
{
    const uint64_t *word = span->argument_words;
    if (!word || *word++ != site->shape)
        return 0;
    for (uint32_t i = 0; i < site->parameter_count; i++) {
        if (site->parameters[i].type != PZ_VALUE_STRING) {
            values[i].uint = *word++;
            continue;
        }
        bool is_null = *word == PZ_NULL_STRING_LENGTH;
        values[i].string.text = is_null ? NULL : (const char *)(word + 1);
        values[i].string.length = is_null ? 0 : *word;
        word += pz_string_word_count(*word);
    }
    return site->parameter_count;
}

const pz_parameter *pz_span_argument(const pz_span *span, const pz_site_info *site,
                                     const char *name, pz_value *value)
{
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    uint32_t index = pz_site_parameter(site, name);
    if (index == PZ_NO_PARAMETER || index >= pz_span_arguments(span, site, values))
        return NULL;
    *value = values[index];
    return &site->parameters[index];
}

uint64_t pz_span_number(const pz_span *span, const pz_site_info *site, const char *name)
{
    pz_value value;
    const pz_parameter *parameter = pz_span_argument(span, site, name, &value);
    return parameter && parameter->type != PZ_VALUE_STRING ? value.uint : 0;
}

uint32_t pz_site_argument_count(const pz_site_info *site)
{
    uint32_t count = site->parameter_count;
    return count - (count > 0 && site->parameters[count - 1].type == PZ_VALUE_SUSPENDED);
}

int64_t pz_span_suspended(const pz_span *span, const pz_site_info *site)
{
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    uint32_t index = pz_site_argument_count(site);
    return index < site->parameter_count && index < pz_span_arguments(span, site, values)
               ? CLAMP(values[index].integer, 0, span->duration)
               : 0;
}

void pz_value_text(pz_value_type type, const pz_value *value, GString *out)
{
    if (type == PZ_VALUE_STRING && value->string.text)
        g_string_append_len(out, value->string.text, (gssize)value->string.length);
    else if (type == PZ_VALUE_STRING)
        g_string_append(out, "(null)");
    else if (type == PZ_VALUE_DOUBLE)
        g_string_append_printf(out, "%.15g", value->real);
    else if (type == PZ_VALUE_INT)
        g_string_append_printf(out, "%" PRId64, value->integer);
    else
        g_string_append_printf(out, type == PZ_VALUE_POINTER ? "0x%" PRIx64 : "%" PRIu64,
                               value->uint);
}

/* False if the format asks for values that the site does not have. */
static bool append_formatted(const pz_site_info *site, const char *text, const pz_format *format,
                             const pz_value *values, uint32_t count, GString *out)
{
    if (format->parameter_count > count)
        return false;

    pz_field_value fields[PZ_FORMAT_MAX_PARAMETERS] = {0};
    size_t room = strlen(text) + 1;
    for (uint32_t i = 0; i < format->parameter_count; i++) {
        if (site->parameters[i].type != PZ_VALUE_STRING) {
            fields[i].word = values[i].uint;
            continue;
        }
        fields[i].string = values[i].string.text ? values[i].string.text : "(null)";
        fields[i].word = values[i].string.text ? values[i].string.length : strlen("(null)");
        room += fields[i].word;
    }
    for (uint32_t i = 0; i < format->field_count; i++) {
        if ((format->fields[i].type == PZ_FIELD_STRING) !=
            (fields[format->fields[i].parameter].string != NULL))
            return false;
        room += 1024; /* the longest number, or padding; wider is cut */
    }

    size_t before = out->len;
    g_string_set_size(out, before + room);
    g_string_truncate(out,
                      before + pz_format_render(text, format, fields, out->str + before, room));
    return true;
}

static pz_format_field *find_field(const pz_site_info *site, uint32_t index, pz_format *format)
{
    pz_format_parse(site->format, format);
    for (uint32_t i = 0; i < format->field_count; i++)
        if (format->fields[i].parameter == (int)index)
            return &format->fields[i];
    return NULL;
}

char pz_argument_conversion(const pz_site_info *site, uint32_t index)
{
    pz_format format;
    const pz_format_field *field = find_field(site, index, &format);
    return field ? field->conversion : '\0';
}

void pz_argument_text(const pz_site_info *site, const pz_value *values, uint32_t index,
                      GString *out)
{
    pz_format format;
    pz_format_field *field = find_field(site, index, &format);
    if (field) {
        if (!strchr(field->flags, '0')) {
            field->width = -1;
            field->width_parameter = -1;
        }
        field->start = field->end = 0;
        format.fields[0] = *field;
        format.field_count = 1;
    }
    if (!field || !append_formatted(site, "", &format, values, site->parameter_count, out))
        pz_value_text(site->parameters[index].type, &values[index], out);
}

void pz_span_text(const pz_span *span, const pz_site_info *site, GString *out)
{
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    uint32_t count = pz_span_arguments(span, site, values);
    pz_format format;
    pz_format_parse(site->format, &format);
    if (*site->format && append_formatted(site, site->format, &format, values, count, out))
        return;

    const char *separator = "";
    for (uint32_t i = 0; i < count; i++) {
        if (site->parameters[i].type >= PZ_VALUE_PATH)
            continue;
        g_string_append_printf(out, "%s%s=", separator, site->parameters[i].name);
        pz_value_text(site->parameters[i].type, &values[i], out);
        separator = " ";
    }
}

void pz_span_counts(const pz_span *span, pz_counts *counts)
{
    const uint64_t *word = span->counter_words;
    uint64_t masks = word ? *word++ : 0;
    *counts = (pz_counts){(uint32_t)masks, (uint32_t)(masks >> 32)};
    for (uint32_t rest = counts->measured; word && rest; rest &= rest - 1)
        counts->values[__builtin_ctz(rest)] = *word++;
}

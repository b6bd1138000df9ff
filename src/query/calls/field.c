/* SPDX-License-Identifier: MIT */
/* Reads a call's time, argument or counter as one comparable value. */
#include "query/calls/field.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "query/counter_names.h"
#include "store/span.h"

static bool find_counter(const pz_catalog *catalog, const char *name, uint32_t *slot)
{
    for (uint32_t id = 1; id <= pz_catalog_counter_count(catalog); id++) {
        if (strcmp(pz_catalog_counter(catalog, id)->name, name) == 0) {
            *slot = id - 1;
            return true;
        }
    }
    return false;
}

static bool find_ipc(const pz_catalog *catalog, pz_call_field *field)
{
    for (uint32_t id = 1; id <= pz_catalog_counter_count(catalog); id++) {
        const char *name = pz_catalog_counter(catalog, id)->name;
        uint32_t cycles =
            pz_counter_is(name, "instructions") ? pz_counter_beside(catalog, name, "cycles") : 0;
        if (cycles) {
            *field = (pz_call_field){PZ_BY_IPC, .slot = id - 1, .cycles_slot = cycles - 1};
            return true;
        }
    }
    return false;
}

pz_status pz_call_field_of_counter(const pz_catalog *catalog, const char *name,
                                   pz_call_field *field, pz_error *err)
{
    *field = (pz_call_field){.kind = PZ_BY_COUNTER};
    if (find_counter(catalog, name, &field->slot) ||
        (strcmp(name, "ipc") == 0 && find_ipc(catalog, field)))
        return PZ_OK;
    return pz_fail(err, PZ_ERR_NOT_FOUND, "the trace has no counter '%.100s'", name);
}

pz_status pz_call_field_parse(const pz_catalog *catalog, const char *text, pz_call_field *field,
                              pz_error *err)
{
    if (g_str_has_prefix(text, "counter:"))
        return pz_call_field_of_counter(catalog, strchr(text, ':') + 1, field, err);
    if (g_str_has_prefix(text, "arg:"))
        *field = (pz_call_field){PZ_BY_ARGUMENT, strchr(text, ':') + 1};
    else if (strcmp(text, "duration") == 0)
        *field = (pz_call_field){PZ_BY_DURATION};
    else if (strcmp(text, "start") == 0)
        *field = (pz_call_field){PZ_BY_START};
    else if (strcmp(text, "self") == 0)
        *field = (pz_call_field){PZ_BY_SELF};
    else
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "'%.100s' is not duration, start, self, arg:NAME or counter:NAME", text);
    return PZ_OK;
}

static pz_reading read_argument(const char *name, const pz_site_info *site, const pz_span *span)
{
    pz_value value;
    const pz_parameter *parameter = pz_span_argument(span, site, name, &value);
    if (!parameter)
        return (pz_reading){0};

    pz_value_type type = parameter->type;
    switch (type) {
    case PZ_VALUE_STRING:
        return (pz_reading){true, type, NAN, value.string.text};
    case PZ_VALUE_DOUBLE:
        return (pz_reading){true, type, value.real};
    case PZ_VALUE_INT:
        return (pz_reading){true, type, value.integer};
    default:
        return (pz_reading){true, type, value.uint};
    }
}

static pz_reading read_counter(const pz_call_field *field, const pz_span *span)
{
    pz_counts counts;
    pz_span_counts(span, &counts);
    if (!(counts.measured >> field->slot & 1))
        return (pz_reading){0};
    if (field->kind == PZ_BY_COUNTER)
        return (pz_reading){true, PZ_VALUE_UINT, counts.values[field->slot]};
    if (!(counts.measured >> field->cycles_slot & 1) || counts.values[field->cycles_slot] == 0)
        return (pz_reading){0};
    return (pz_reading){true, PZ_VALUE_DOUBLE,
                        (double)counts.values[field->slot] /
                            (double)counts.values[field->cycles_slot]};
}

pz_reading pz_call_field_read(const pz_call_field *field, const pz_catalog *catalog,
                              const pz_span *span)
{
    switch (field->kind) {
    case PZ_BY_DURATION:
        return (pz_reading){true, PZ_VALUE_INT, span->duration};
    case PZ_BY_START:
        return (pz_reading){true, PZ_VALUE_INT, span->start};
    case PZ_BY_SELF:
        return (pz_reading){true, PZ_VALUE_INT, span->self};
    case PZ_BY_ARGUMENT:
        return read_argument(field->argument, pz_catalog_site(catalog, span->site), span);
    default:
        return read_counter(field, span);
    }
}

int pz_reading_compare(const pz_reading *a, const pz_reading *b)
{
    if (a->text && b->text)
        return strcmp(a->text, b->text);
    if (a->text || b->text)
        return a->text ? 1 : -1;
    if (isnan(a->number) || isnan(b->number))
        return !!isnan(a->number) - !!isnan(b->number);
    return (a->number > b->number) - (a->number < b->number);
}

void pz_reading_text(const pz_reading *reading, GString *out)
{
    pz_value value = {0};

    if (reading->text) {
        /* A URL cannot carry the bytes themselves back. */
        bool is_valid = g_utf8_validate(reading->text, -1, NULL);
        g_autofree char *spelt = is_valid ? NULL : pz_text_printable(reading->text);
        g_string_append(out, is_valid ? reading->text : spelt);
        return;
    }
    if (reading->type == PZ_VALUE_DOUBLE)
        value.real = isnan(reading->number) ? NAN : (double)reading->number;
    else if (reading->type == PZ_VALUE_INT)
        value.integer = (int64_t)reading->number;
    else if (reading->type != PZ_VALUE_STRING)
        value.uint = (uint64_t)reading->number;
    pz_value_text(reading->type, &value, out);
}

/* SPDX-License-Identifier: MIT */
/* One case for each origin. The origin, not the stored description, decides a value's type. */
#include "store/read/column.h"

#include "store/properties.h"
#include "store/read/zone_at.h"
#include "store/span.h"

static bool give_number(pz_typed_value *out, pz_value_type type, int64_t number)
{
    *out = (pz_typed_value){type, {.integer = number}};
    return pz_value_is_present(type, &out->value);
}

static bool give_time(pz_typed_value *out, const pz_trace *trace, int64_t time)
{
    return pz_trace_describe(trace)->unit == PZ_UNIT_NANOSECONDS &&
           give_number(out, PZ_VALUE_INT, time);
}

static bool give_text(pz_typed_value *out, const char *text, size_t length)
{
    *out = (pz_typed_value){PZ_VALUE_STRING, {.string = {text, length}}};
    return true;
}

static bool give_argument(pz_typed_value *out, const pz_span *span, const pz_site_info *site,
                          const char *name)
{
    const pz_parameter *parameter = pz_span_argument(span, site, name, &out->value);
    if (parameter)
        out->type = parameter->type;
    return parameter && pz_value_is_present(out->type, &out->value);
}

bool pz_span_column(pz_trace *trace, const pz_span *span, const pz_kind_column *column,
                    GString *text, pz_typed_value *out)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    switch (column->origin) {
    case PZ_FROM_ARGUMENT:
        return give_argument(out, span, pz_catalog_site(catalog, span->site), column->argument);
    case PZ_FROM_ID:
        return give_number(out, PZ_VALUE_SPAN, span->id);
    case PZ_FROM_PARENT:
        return give_number(out, PZ_VALUE_SPAN, span->parent);
    case PZ_FROM_THREAD:
        return give_number(out, PZ_VALUE_TRACK,
                           pz_catalog_track(catalog, pz_span_track(span->id))->thread);
    case PZ_FROM_PROCESS: {
        uint32_t process = pz_catalog_track(catalog, pz_span_track(span->id))->process;
        return process && give_number(out, PZ_VALUE_UINT, process);
    }
    case PZ_FROM_SITE:
        return give_number(out, PZ_VALUE_SITE, span->site);
    case PZ_FROM_NAME: {
        const char *name = pz_catalog_site(catalog, span->site)->name;
        return give_text(out, name, strlen(name));
    }
    case PZ_FROM_DEPTH:
        return give_number(out, PZ_VALUE_UINT, span->depth);
    case PZ_FROM_START:
        return (span->start || !pz_is_untimed(catalog)) && give_time(out, trace, span->start);
    case PZ_FROM_DURATION:
        return give_time(out, trace, span->duration);
    case PZ_FROM_SELF:
        return give_time(out, trace, span->self);
    case PZ_FROM_SUSPENDED:
        return give_time(out, trace, pz_span_suspended(span, pz_catalog_site(catalog, span->site)));
    case PZ_FROM_TEXT:
        pz_span_text(span, pz_catalog_site(catalog, span->site), g_string_truncate(text, 0));
        return give_text(out, text->str, text->len);
    case PZ_FROM_COMPLETE:
        return give_number(out, PZ_VALUE_UINT, !(span->flags & PZ_SPAN_INCOMPLETE));
    case PZ_FROM_OPEN_ZONE: {
        uint32_t thread = pz_catalog_track(catalog, pz_span_track(span->id))->thread;
        return give_number(out, PZ_VALUE_SPAN, pz_zone_at(trace, thread, span->start));
    }
    default:
        return false;
    }
}

/* SPDX-License-Identifier: MIT */
/* Gathers the arguments of the sampled calls, and knows a serial number when it sees one. */
#include "query/why/values.h"

#include <math.h>
#include <string.h>

#include "query/calls/trace_context.h"
#include "store/span.h"

enum {
    ARGUMENTS_MAX = 64,
    SERIAL_STEPS = 8 /* fewer changes than this are phases, not a count */
};

static int by_call(const void *left, const void *right)
{
    int64_t a = ((const pz_call_value *)left)->call->span->id,
            b = ((const pz_call_value *)right)->call->span->id;
    return (a > b) - (a < b);
}

static int compare_values(const pz_call_value *a, const pz_call_value *b)
{
    if (a->type == PZ_VALUE_STRING && b->type == PZ_VALUE_STRING)
        return strverscmp(pz_call_value_text(a), pz_call_value_text(b));
    if (a->type == PZ_VALUE_STRING || b->type == PZ_VALUE_STRING)
        return 0;
    if (isnan(pz_call_value_number(a)) || isnan(pz_call_value_number(b)))
        return !!isnan(pz_call_value_number(a)) - !!isnan(pz_call_value_number(b));
    return (pz_call_value_number(a) > pz_call_value_number(b)) -
           (pz_call_value_number(a) < pz_call_value_number(b));
}

/* A value that moves one way from call to call only stands for the time at which a call ran. */
static void recognise_count(pz_call_argument *a)
{
    g_array_sort(a->values, by_call);
    pz_call_value *values = (pz_call_value *)a->values->data;
    size_t steps[2] = {0};
    for (guint i = 1; i < a->values->len; i++) {
        int order = compare_values(&values[i], &values[i - 1]);
        a->varies |= order || values[i].type != values[i - 1].type;
        if (order && values[i].call->span->start >= values[i - 1].call->span->start)
            steps[order > 0]++;
    }
    int forward = steps[1] > steps[0];
    a->counts = steps[forward] >= SERIAL_STEPS && steps[!forward] <= steps[forward] / 8 &&
                values[0].type != PZ_VALUE_PATH;

    /* It has wrapped when it goes back past the middle of its lap. Each thread starts at lap 0. */
    uint32_t laps = 0;
    for (guint i = 1, lap_start = 0; a->counts && i < a->values->len; i++) {
        int order = compare_values(&values[i], &values[(lap_start + i) / 2]);
        if (pz_span_track(values[i].call->span->id) !=
            pz_span_track(values[i - 1].call->span->id)) {
            lap_start = i;
            continue;
        }
        bool wrapped = i - lap_start >= SERIAL_STEPS && (forward ? order < 0 : order > 0);
        lap_start = wrapped ? i : lap_start;
        values[i].lap = values[i - 1].lap + wrapped;
        laps = MAX(laps, values[i].lap + 1);
    }
    a->is_serial = a->counts && laps < PZ_WHY_WRAPPED_LAPS;
}

/* NULL if there are too many. */
static GArray *values_named(GArray *arguments, const char *name)
{
    for (guint i = 0; i < arguments->len; i++)
        if (strcmp(g_array_index(arguments, pz_call_argument, i).name, name) == 0)
            return g_array_index(arguments, pz_call_argument, i).values;
    if (arguments->len == ARGUMENTS_MAX)
        return NULL;
    pz_call_argument added = {name, g_array_new(false, false, sizeof(pz_call_value))};
    g_array_append_val(arguments, added);
    return added.values;
}

static bool is_argument(const pz_site_info *site, const pz_parameter *parameter)
{
    bool is_ours =
        site->kind == PZ_KIND_ASYNC && (strcmp(parameter->name, "async_id") == 0 ||
                                        strcmp(parameter->name, PZ_NESTED_ARGUMENT) == 0);
    return parameter->type <= PZ_VALUE_PATH && !is_ours &&
           !pz_is_trace_context_argument(parameter->name);
}

static void collect(const pz_inquiry *inquiry, const GArray *calls, GArray *arguments)
{
    for (guint i = 0; i < calls->len; i++) {
        const pz_suspect *call = pz_suspect_at(calls, i);
        const pz_site_info *site = pz_catalog_site(inquiry->catalog, call->span->site);
        pz_value given[PZ_SPAN_ARGUMENTS_MAX];
        uint32_t count = pz_span_arguments(call->span, site, given);
        for (uint32_t k = 0; k < count; k++) {
            const pz_parameter *parameter = &site->parameters[k];
            GArray *values =
                is_argument(site, parameter) ? values_named(arguments, parameter->name) : NULL;
            pz_call_value added = {call, parameter->type, given[k]};
            if (values && (!values->len ||
                           g_array_index(values, pz_call_value, values->len - 1).call != call))
                g_array_append_val(values, added);
        }
    }
}

static void clear_argument(void *item)
{
    g_array_unref(((pz_call_argument *)item)->values);
}

GArray *pz_why_read_arguments(const pz_inquiry *inquiry)
{
    GArray *arguments = g_array_new(false, false, sizeof(pz_call_argument));
    g_array_set_clear_func(arguments, clear_argument);
    collect(inquiry, inquiry->slow, arguments);
    collect(inquiry, inquiry->normal, arguments);
    for (guint i = 0; i < arguments->len; i++)
        recognise_count(&g_array_index(arguments, pz_call_argument, i));
    return arguments;
}

const pz_call_value *pz_call_argument_in(const pz_call_argument *argument, const pz_suspect *call)
{
    return bsearch(&(pz_call_value){call}, argument->values->data, argument->values->len,
                   sizeof(pz_call_value), by_call);
}

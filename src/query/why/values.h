/* SPDX-License-Identifier: MIT */
/* The values of each argument in the sampled calls, and whether they only count up or down. */
#ifndef PZ_QUERY_WHY_VALUES_H
#define PZ_QUERY_WHY_VALUES_H

#include "query/why/inquiry.h"

enum {
    /* A count that is slow at one value on so many laps is a cause after all. */
    PZ_WHY_WRAPPED_LAPS = 3
};

typedef struct pz_call_value {
    const pz_suspect *call;
    pz_value_type type;
    pz_value value;
    uint32_t lap; /* how often a count has wrapped round before this call */
} pz_call_value;

typedef struct pz_call_argument {
    const char *name;
    GArray *values; /* of pz_call_value, by the id of their call */
    bool varies;
    bool counts;    /* it moves one way from call to call */
    bool is_serial; /* and wraps too seldom to be told from the time at which a call ran */
    bool has_trend;
} pz_call_argument;

/** An array of pz_call_argument, for g_array_unref(). It points into the inquiry's calls. */
GArray *pz_why_read_arguments(const pz_inquiry *inquiry);

const pz_call_value *pz_call_argument_in(const pz_call_argument *argument, const pz_suspect *call);

static inline long double pz_call_value_number(const pz_call_value *v)
{
    return v->type == PZ_VALUE_INT      ? (long double)v->value.integer
           : v->type == PZ_VALUE_DOUBLE ? (long double)v->value.real
                                        : (long double)v->value.uint;
}

static inline const char *pz_call_value_text(const pz_call_value *v)
{
    return v->value.string.text ? v->value.string.text : "(null)";
}

/** Before it no normal call is left, so any count would seem to stand out there. */
static inline bool pz_why_has_detail(const pz_inquiry *inquiry, const pz_suspect *call)
{
    return pz_trace_has_detail_of(inquiry->trace, call->span);
}

#endif

/* SPDX-License-Identifier: MIT */
/* Looks for counters that run higher in the slow calls. */
#include <math.h>

#include "query/counter_names.h"
#include "query/why/rules.h"
#include "store/span.h"

/* Counters show how a call was slow more than why, so they rank below a cause of the same reach. */
#define COUNTER_WEIGHT 0.8

/* These only say again that the call took long. */
static bool is_clock(const pz_inquiry *inquiry, const char *name)
{
    static const char *const clocks[] = {"cycles", "ref-cycles", "bus-cycles", "task-clock",
                                         "cpu-clock"};
    for (size_t i = 0; i < G_N_ELEMENTS(clocks); i++)
        if (pz_counter_is(name, clocks[i]))
            return true;
    return inquiry->unit == PZ_UNIT_INSTRUCTIONS && pz_counter_is(name, "instructions");
}

/* With `per`, the ratio of two counters. Gives whether any value was an estimate. */
static bool observe(const GArray *calls, uint32_t id, uint32_t per, GArray *observations)
{
    bool estimated = false;
    uint32_t needed = 1u << (id - 1) | (per ? 1u << (per - 1) : 0);
    for (guint i = 0; i < calls->len; i++) {
        pz_observation observation = {.call = pz_suspect_at(calls, i)};
        pz_counts counts;
        pz_span_counts(observation.call->span, &counts);
        if (observation.call->victim || (counts.measured & needed) != needed)
            continue;
        observation.value =
            (long double)counts.values[id - 1] / (per ? MAX(counts.values[per - 1], 1) : 1);
        estimated |= (counts.estimated & needed) != 0;
        g_array_append_val(observations, observation);
    }
    return estimated;
}

static void test_counter(pz_inquiry *inquiry, const pz_counter_info *counter, uint32_t per)
{
    g_autoptr(GArray) observations = g_array_new(false, false, sizeof(pz_observation));
    bool estimated = observe(inquiry->slow, counter->id, per, observations);
    guint slow = observations->len;
    estimated |= observe(inquiry->normal, counter->id, per, observations);
    if (observations->len == 0 && *counter->problem)
        pz_why_add_limit(inquiry, "Counter %s was not measured: %s", counter->name,
                         counter->problem);
    else if (slow == 0)
        pz_why_add_limit(inquiry, "Counter %s was measured in no culprit.", counter->name);

    pz_rule rule = pz_find_rule(observations, PZ_RULE_AT_LEAST);
    if (!rule.form ||
        rule.log_chance > log(PZ_RULE_CHANCE / pz_catalog_counter_count(inquiry->catalog)) ||
        rule.slow_median < rule.normal_median * 1.5 ||
        rule.weight < inquiry->extra * PZ_WHY_FINDING_SHARE)
        return;
    g_autofree char *some = pz_why_some_calls(inquiry, rule.slow_hits);
    pz_why_add_finding(
        inquiry, "counter", counter->name, pz_rule_strength(inquiry, &rule) * COUNTER_WEIGHT,
        g_strdup_printf("Counter %s is %s%s in %s, against %s in a normal call (medians%s).",
                        counter->name, pz_format_number((double)rule.slow_median).text,
                        per ? " per instruction" : "", some,
                        pz_format_number((double)rule.normal_median).text,
                        estimated ? ", partly estimated" : ""));
}

void pz_why_explain_counters(pz_inquiry *inquiry)
{
    uint32_t count = MIN(pz_catalog_counter_count(inquiry->catalog), PZ_TRACE_COUNTERS_MAX);
    if (count == 0)
        pz_why_add_limit(inquiry, "No counters were recorded (see `record -e`).");
    for (uint32_t id = 1; id <= count; id++) {
        const pz_counter_info *counter = pz_catalog_counter(inquiry->catalog, id);
        uint32_t instructions = pz_counter_beside(inquiry->catalog, counter->name, "instructions");
        if (instructions && pz_counter_is(counter->name, "cycles"))
            test_counter(inquiry, counter, instructions);
        else if (!is_clock(inquiry, counter->name) || *counter->problem)
            test_counter(inquiry, counter, 0);
    }
}

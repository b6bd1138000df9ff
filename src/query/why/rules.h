/* SPDX-License-Identifier: MIT */
/* Finds the value or range that best tells slow calls from normal ones, and the chance of luck. */
#ifndef PZ_QUERY_WHY_RULES_H
#define PZ_QUERY_WHY_RULES_H

#include "query/why/inquiry.h"

typedef struct pz_observation {
    long double value; /* holds any 64-bit integer exactly */
    const pz_suspect *call;
    uint32_t lap; /* how often the value has wrapped round, if it is a counter */
} pz_observation;

enum {
    PZ_RULE_VALUES_MAX = 5
};

typedef enum pz_rule_form {
    PZ_RULE_EQUAL = 1,
    PZ_RULE_AT_LEAST = 2,
    PZ_RULE_AT_MOST = 4,
    PZ_RULE_BETWEEN = 8,
    PZ_RULE_ANY = 15
} pz_rule_form;

typedef struct pz_rule {
    pz_rule_form form; /* 0 if no rule sets the slow calls apart */
    /* Bounds the chance of so good a rule, among all that were tried, if the value is unrelated. */
    double log_chance;
    pz_observation low, high;
    size_t slow_hits, normal_hits, normal_count, laps;

    double weight; /* the extra time of the slow calls that it covers, and the waits they caused */
    bool stands_apart; /* its values are of another order than the normal ones */
    long double slow_median, normal_median, normal_low, normal_high;
} pz_rule;

/** Sorts the observations. `forms` are those to try. */
pz_rule pz_find_rule(GArray *observations, unsigned forms);

/**
 * The single values whose chance is within `allowed`, those that lose most time first. Gives how
 * many. Sorts the observations.
 */
size_t pz_find_values(GArray *observations, unsigned forms, double allowed,
                      pz_rule rules[PZ_RULE_VALUES_MAX]);

/** The chance up to which a zone's rules may be luck. Divide it among the searches. */
#define PZ_RULE_CHANCE 0.04

/** For a finding. A rule that most normal calls meet too explains less. */
double pz_rule_strength(const pz_inquiry *inquiry, const pz_rule *rule);

#endif

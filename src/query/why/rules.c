/* SPDX-License-Identifier: MIT */
/*
 * Every rule gets Fisher's exact test, and its chance is multiplied by the number of rules that
 * could have done as well. Nothing is assumed of how the values are distributed.
 */
#include "query/why/rules.h"

#include <math.h>

#include "query/significance.h"

enum {
    LEAST_ODDS_RATIO = 5,
    FEW_HITS = 2,          /* with so few, the values must also lie far from the normal ones */
    CLOSE_VALUES_PRICE = 8 /* and with more, values that do not must be this much less likely */
};

/* The observations of one value. */
typedef struct block {
    size_t start, slow_before;
    double lost; /* by its slow calls */
} block;

typedef struct search {
    const pz_observation *items;
    block *blocks; /* and one more, for the end */
    size_t count, slow, block_count;
} search;

/* The blocks from `first` up to, but without, `end`. */
typedef struct candidate {
    pz_rule_form form;
    size_t first, end;
    double log_chance;
} candidate;

static int by_value(const void *left, const void *right)
{
    const pz_observation *a = left, *b = right;
    return (a->value > b->value) - (a->value < b->value);
}

static size_t size_of(const search *s, size_t first, size_t end)
{
    return s->blocks[end].start - s->blocks[first].start;
}

static size_t hits_in(const search *s, size_t first, size_t end)
{
    return s->blocks[end].slow_before - s->blocks[first].slow_before;
}

static void consider(const search *s, candidate *best, size_t first, size_t end)
{
    double chance =
        pz_log_chance_of_hits(s->count, s->slow, size_of(s, first, end), hits_in(s, first, end));
    if (chance < best->log_chance)
        *best = (candidate){best->form, first, end, chance};
}

/* Tarone's count: values too common ever to look so good are no rivals. Unique ones all are. */
static candidate allow_for_rivals(const search *s, candidate value)
{
    size_t rivals = 0, known_size = 0;
    bool is_rival = false;
    for (size_t i = 0; i < s->block_count; i++) {
        size_t size = size_of(s, i, i + 1);
        if (size != known_size)
            is_rival = pz_log_chance_of_hits(s->count, s->slow, size, MIN(size, s->slow)) <=
                       value.log_chance + 1e-9;
        known_size = size;
        rivals += is_rival;
    }
    value.log_chance += log((double)MAX(rivals, 1));
    return value;
}

static candidate best_value(const search *s)
{
    candidate best = {PZ_RULE_EQUAL};
    for (size_t i = 0; i < s->block_count; i++)
        if (hits_in(s, i, i + 1))
            consider(s, &best, i, i + 1);
    return allow_for_rivals(s, best);
}

static candidate best_bound(const search *s, pz_rule_form form)
{
    candidate best = {form};
    for (size_t i = 0; i < s->block_count; i++)
        if (hits_in(s, i, i + 1))
            consider(s, &best, form == PZ_RULE_AT_LEAST ? i : 0,
                     form == PZ_RULE_AT_LEAST ? s->block_count : i + 1);
    best.log_chance += log((double)MIN(s->slow, s->block_count));
    return best;
}

/* The run of values in which slow calls most exceed their share, by Kadane's scan. */
static candidate best_range(const search *s)
{
    candidate best = {PZ_RULE_BETWEEN};
    double sum = 0, most = 0;
    for (size_t i = 0, first = 0; i < s->block_count; i++) {
        if (sum <= 0)
            sum = 0, first = i;
        size_t hits = hits_in(s, i, i + 1);
        sum += (double)hits / (double)s->slow -
               2 * (double)(size_of(s, i, i + 1) - hits) / (double)(s->count - s->slow);
        if (sum > most)
            most = sum, best.first = first, best.end = i + 1;
    }
    /* The slow call at which the range starts is in it by construction, and is no evidence. */
    if (best.end > best.first + 1)
        best.log_chance =
            2 * log((double)s->slow) + pz_log_chance_of_hits(s->count - 1, s->slow - 1,
                                                             size_of(s, best.first, best.end) - 1,
                                                             hits_in(s, best.first, best.end) - 1);
    return best;
}

static pz_rule describe(const search *s, const candidate *best)
{
    size_t from = s->blocks[best->first].start, to = s->blocks[best->end].start;
    pz_rule rule = {.form = best->form,
                    .log_chance = best->log_chance,
                    .low = s->items[from],
                    .high = s->items[to - 1],
                    .slow_hits = hits_in(s, best->first, best->end),
                    .normal_count = s->count - s->slow};
    rule.normal_hits = to - from - rule.slow_hits;

    g_autoptr(GHashTable) laps = g_hash_table_new(NULL, NULL);
    for (size_t i = 0, normal = 0, hits = 0; i < s->count; i++) {
        const pz_observation *item = &s->items[i];
        if (!item->call->slow) {
            rule.normal_low = normal == 0 ? item->value : rule.normal_low;
            rule.normal_median =
                normal++ == rule.normal_count / 2 ? item->value : rule.normal_median;
            rule.normal_high = item->value;
        } else if (i >= from && i < to) {
            rule.slow_median = hits++ == rule.slow_hits / 2 ? item->value : rule.slow_median;
            rule.weight += (item->call->extra + item->call->caused) * item->call->stands_for;
            g_hash_table_add(laps, GUINT_TO_POINTER(item->lap));
        }
    }
    rule.laps = g_hash_table_size(laps);
    return rule;
}

/* Whether the rule's values are of another order than the normal ones, not just their extreme. */
static bool stands_apart(const search *s, const pz_rule *rule, unsigned forms)
{
    if (rule->normal_hits)
        return false;
    if (rule->form == PZ_RULE_EQUAL && (forms == PZ_RULE_EQUAL || s->block_count <= s->count / 20))
        return true;
    long double margin = (rule->normal_high - rule->normal_low) / 2;
    return rule->low.value > rule->normal_high + margin ||
           rule->high.value < rule->normal_low - margin;
}

static pz_rule judge(const search *s, candidate found, unsigned forms)
{
    if (found.log_chance >= 0)
        return (pz_rule){0};
    pz_rule rule = describe(s, &found);
    bool apart = rule.stands_apart = stands_apart(s, &rule, forms);
    double odds = (double)rule.slow_hits / ((double)(s->slow - rule.slow_hits) + 0.5) *
                  (double)(rule.normal_count - rule.normal_hits) / ((double)rule.normal_hits + 0.5);
    if (odds < LEAST_ODDS_RATIO || (rule.slow_hits <= FEW_HITS && !apart))
        return (pz_rule){0};
    rule.log_chance += log(__builtin_popcount(forms) * (apart ? 1 : CLOSE_VALUES_PRICE));
    if (rule.low.value == rule.high.value)
        rule.form = PZ_RULE_EQUAL;
    return rule;
}

/* False if there is nothing to tell apart. Free the blocks anyway. */
static bool begin_search(GArray *observations, search *s)
{
    g_array_sort(observations, by_value);
    *s = (search){(pz_observation *)observations->data, g_new(block, observations->len + 1),
                  observations->len};
    for (size_t i = 0; i < s->count; i++) {
        const pz_suspect *call = s->items[i].call;
        if (i == 0 || s->items[i].value != s->items[i - 1].value)
            s->blocks[s->block_count++] = (block){i, s->slow};
        s->slow += call->slow;
        s->blocks[s->block_count - 1].lost += (call->extra + call->caused) * call->stands_for;
    }
    s->blocks[s->block_count] = (block){s->count, s->slow};
    return s->slow > 0 && s->slow < s->count && s->block_count >= 2;
}

size_t pz_find_values(GArray *observations, unsigned forms, double allowed,
                      pz_rule rules[PZ_RULE_VALUES_MAX])
{
    search s;
    bool differs = begin_search(observations, &s);
    g_autofree block *blocks = s.blocks;
    size_t count = 0;
    for (int turn = 0; differs && turn < 2 * PZ_RULE_VALUES_MAX && count < PZ_RULE_VALUES_MAX;
         turn++) {
        size_t most = 0;
        for (size_t i = 1; i < s.block_count; i++)
            most = blocks[i].lost > blocks[most].lost ? i : most;
        if (blocks[most].lost == 0)
            break;
        blocks[most].lost = 0;
        candidate value = {PZ_RULE_EQUAL};
        consider(&s, &value, most, most + 1);
        if (value.log_chance > allowed)
            continue;
        rules[count] = judge(&s, allow_for_rivals(&s, value), forms);
        count += rules[count].form && rules[count].log_chance <= allowed;
    }
    return count;
}

pz_rule pz_find_rule(GArray *observations, unsigned forms)
{
    search s;
    bool differs = begin_search(observations, &s);
    g_autofree block *blocks = s.blocks;
    pz_rule best = {0};
    if (!differs)
        return best;
    if (s.slow <= FEW_HITS)
        forms &= ~(unsigned)PZ_RULE_BETWEEN;
    for (unsigned form = PZ_RULE_EQUAL; form <= PZ_RULE_BETWEEN; form <<= 1) {
        if (!(forms & form))
            continue;
        pz_rule rule = judge(&s,
                             form == PZ_RULE_EQUAL     ? best_value(&s)
                             : form == PZ_RULE_BETWEEN ? best_range(&s)
                                                       : best_bound(&s, form),
                             forms);
        if (rule.form && rule.log_chance < best.log_chance)
            best = rule;
    }
    return best;
}

double pz_rule_strength(const pz_inquiry *inquiry, const pz_rule *rule)
{
    double slow = (double)rule->slow_hits * (double)inquiry->slow_calls / inquiry->slow->len;
    double normal = (double)rule->normal_hits * (double)(inquiry->calls - inquiry->slow_calls) /
                    inquiry->normal->len;
    /* A bound just past the normal values, met by a few calls, may only be where they fell. */
    double trust = rule->stands_apart || rule->slow_hits > 2 * FEW_HITS ? 1 : 0.8;
    return MIN(rule->weight / inquiry->extra, 1) * (1 + slow / (slow + normal)) / 2 * trust;
}

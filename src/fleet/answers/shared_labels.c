/* SPDX-License-Identifier: MIT */
/* Picks, again and again, the label that best tells the slow calls from the others. */
#include "fleet/answers/shared_labels.h"

#include <math.h>
#include <string.h>

#include "store/labels.h"

enum {
    ROUNDS = 3,
    TWINS_MAX = 4,
    LEAST_RATIO = 3 /* of its rate of slow calls to that of the other processes */
};

#define LEAST_STRENGTH 0.15
#define CHANCE 0.001

static double log_likelihood(uint64_t slow_calls, uint64_t calls)
{
    double slow = (double)slow_calls, all = (double)calls;
    return slow_calls && slow_calls < calls
               ? slow * log(slow / all) + (all - slow) * log1p(-slow / all)
               : 0;
}

/* The logarithm of how much likelier the counts are if the label has a rate of its own. */
static double evidence(const pz_shared_label *label)
{
    return log_likelihood(label->slow_calls, label->calls) +
           log_likelihood(label->other_slow_calls, label->other_calls) -
           log_likelihood(label->slow_calls + label->other_slow_calls,
                          label->calls + label->other_calls);
}

static guint hash_label(const void *item)
{
    const pz_shared_label *label = item;
    return g_str_hash(label->name) * 31 + g_str_hash(label->value);
}

static gboolean is_same_label(const void *left, const void *right)
{
    const pz_shared_label *a = left, *b = right;
    return strcmp(a->name, b->name) == 0 && strcmp(a->value, b->value) == 0;
}

static void count_in(GHashTable *labels, const pz_share *share)
{
    for (char **pair = share->group->key.member->labels; *pair; pair += 2) {
        pz_shared_label blank = {pair[0], pair[1], .slowest = share->group};
        pz_shared_label *label = g_hash_table_lookup(labels, &blank);
        if (!label)
            g_hash_table_add(labels, label = g_memdup2(&blank, sizeof blank));
        label->calls += share->calls;
        label->slow_calls += share->slow_calls;
        label->processes++;
        if (share->group->totals.max > label->slowest->totals.max)
            label->slowest = share->group;
    }
}

static int best_first(const void *left, const void *right)
{
    const pz_shared_label *a = left, *b = right;
    double first = evidence(a), second = evidence(b);
    int order = first != second ? (first < second) - (first > second) : strcmp(a->name, b->name);
    return order ? order : strcmp(a->value, b->value);
}

static GArray *list_candidates(const GArray *shares, uint64_t all_slow_calls)
{
    g_autoptr(GHashTable) labels = g_hash_table_new_full(hash_label, is_same_label, g_free, NULL);
    uint64_t calls = 0, slow_calls = 0;
    for (guint i = 0; i < shares->len; i++) {
        const pz_share *share = &g_array_index(shares, pz_share, i);
        count_in(labels, share);
        calls += share->calls;
        slow_calls += share->slow_calls;
    }
    GArray *candidates = g_array_new(false, false, sizeof(pz_shared_label));
    double least_evidence = log(g_hash_table_size(labels) / CHANCE);
    GHashTableIter each;
    g_hash_table_iter_init(&each, labels);
    for (void *item; g_hash_table_iter_next(&each, &item, NULL);) {
        pz_shared_label *label = item;
        label->other_calls = calls - label->calls;
        label->other_slow_calls = slow_calls - label->slow_calls;
        if (!label->other_calls)
            continue;
        double expected =
            (double)label->calls * (double)label->other_slow_calls / (double)label->other_calls;
        label->strength = ((double)label->slow_calls - expected) / (double)all_slow_calls;
        if ((double)label->slow_calls >= LEAST_RATIO * expected &&
            label->strength >= LEAST_STRENGTH && evidence(label) >= least_evidence)
            g_array_append_vals(candidates, label, 1);
    }
    g_array_sort(candidates, best_first);
    return candidates;
}

GArray *pz_find_shared_labels(const pz_share *shares, size_t count)
{
    GArray *found = g_array_new(false, false, sizeof(pz_shared_label));
    g_autoptr(GArray) left = g_array_new(false, false, sizeof(pz_share));
    g_array_append_vals(left, shares, (guint)count);
    uint64_t slow_calls = 0;
    for (size_t i = 0; i < count; i++)
        slow_calls += shares[i].slow_calls;

    for (int round = 0; round < ROUNDS && slow_calls; round++) {
        g_autoptr(GArray) candidates = list_candidates(left, slow_calls);
        const pz_shared_label *best = (pz_shared_label *)candidates->data;
        if (candidates->len == 0)
            break;
        /* Labels that the very same processes have cannot be told apart. */
        for (guint i = 0; i < MIN(candidates->len, TWINS_MAX); i++)
            if (best[i].calls == best->calls && best[i].slow_calls == best->slow_calls &&
                best[i].slowest == best->slowest)
                g_array_append_vals(found, &best[i], 1);
        for (guint i = left->len; i-- > 0;) {
            const pz_member *member = g_array_index(left, pz_share, i).group->key.member;
            if (g_strcmp0(pz_label_value(member->labels, best->name), best->value) == 0)
                g_array_remove_index_fast(left, i);
        }
    }
    return found;
}

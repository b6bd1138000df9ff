/* SPDX-License-Identifier: MIT */
/* Groups calls by an argument, and sets each group against the rest with a rank-sum test. */
#include "query/calls/value_groups.h"

#include <math.h>
#include <string.h>

enum {
    RANGES = 12
};

#define SLOWER_RATIO 1.2
/* One-sided p of about 0.0002, so that noise marks one of 24 groups in under 1% of runs. */
#define SLOWER_Z 3.5
#define SLOWER_CHANCE 0.0002

typedef struct member {
    pz_reading value;
    guint call;
} member;

/* Members that are next to each other in the order of values. */
typedef struct run {
    guint first, count;
} run;

static int by_value(const void *left, const void *right)
{
    return pz_reading_compare(&((const member *)left)->value, &((const member *)right)->value);
}

static int longest_run_first(const void *left, const void *right)
{
    return (int)((const run *)right)->count - (int)((const run *)left)->count;
}

static int earliest_run_first(const void *left, const void *right)
{
    return (int)((const run *)left)->first - (int)((const run *)right)->first;
}

/* Runs of at least `least` members, but for the last. Equal values are never parted. */
static GArray *cut_into_runs(const GArray *members, guint least)
{
    const member *all = (const member *)members->data;
    GArray *runs = g_array_new(false, false, sizeof(run));

    for (guint first = 0, end; first < members->len; first = end) {
        end = MIN(first + least, members->len);
        while (end < members->len && by_value(&all[end - 1], &all[end]) == 0)
            end++;
        g_array_append_vals(runs, &(run){first, end - first}, 1);
    }
    return runs;
}

static GArray *choose_runs(const GArray *members)
{
    GArray *runs = cut_into_runs(members, 1);
    if (runs->len <= PZ_VALUE_GROUPS_MAX)
        return runs;
    if (g_array_index(members, member, members->len - 1).value.text) {
        g_array_sort(runs, longest_run_first);
        g_array_sort(g_array_set_size(runs, PZ_VALUE_GROUPS_MAX), earliest_run_first);
        return runs;
    }
    g_array_unref(runs);
    return cut_into_runs(members, (members->len + RANGES - 1) / RANGES);
}

static int64_t duration_at(const GPtrArray *calls, guint index)
{
    return ((const pz_span *)calls->pdata[index])->duration;
}

static void measure(const GPtrArray *calls, const bool *inside, pz_value_group *group)
{
    size_t count = group->count, others = calls->len - count, seen = 0, others_seen = 0;
    int64_t others_median = 0;
    double rank_sum = 0, share_as_slow = 1; /* of all calls, as slow as the group's fastest */

    for (guint first = 0, end; first < calls->len; first = end) {
        int64_t duration = duration_at(calls, first);
        size_t before = seen;
        for (end = first; end < calls->len && duration_at(calls, end) == duration; end++) {
            if (!inside[end]) {
                others_median = ++others_seen == (others + 1) / 2 ? duration : others_median;
                continue;
            }
            seen++;
            group->p50 = seen == (count + 1) / 2 ? duration : group->p50;
            group->p99 = seen == (count * 99 + 99) / 100 ? duration : group->p99;
            group->max = duration;
        }
        if (before == 0 && seen > 0)
            share_as_slow = (double)(calls->len - first) / calls->len;
        rank_sum += (double)(seen - before) * (first + 1 + end) / 2;
    }

    double expected = (double)count * (calls->len + 1) / 2;
    double deviation = sqrt((double)count * (double)others * (calls->len + 1) / 12);
    group->ratio = others ? (double)group->p50 / (double)others_median : NAN;
    /* A handful of calls cannot reach the z score, however slow. One alone is no pattern. */
    bool all_in_tail = count > 1 && pow(share_as_slow, (double)count) < SLOWER_CHANCE;
    group->slower =
        group->ratio >= SLOWER_RATIO && (all_in_tail || rank_sum - expected > SLOWER_Z * deviation);
}

void pz_value_groups_make(const pz_catalog *catalog, const GPtrArray *calls, const char *argument,
                          pz_value_groups *out)
{
    const pz_call_field field = {PZ_BY_ARGUMENT, argument};
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(member));

    for (guint i = 0; i < calls->len; i++) {
        member met = {pz_call_field_read(&field, catalog, calls->pdata[i]), i};
        if (met.value.present)
            g_array_append_val(members, met);
    }
    g_array_sort(members, by_value);

    g_autoptr(GArray) runs = choose_runs(members);
    *out = (pz_value_groups){.count = runs->len, .other_count = members->len};
    for (guint i = 0; i < runs->len; i++) {
        run part = g_array_index(runs, run, i);
        const member *first = &g_array_index(members, member, part.first);
        bool *inside = g_new0(bool, calls->len);
        for (guint j = 0; j < part.count; j++)
            inside[first[j].call] = true;
        out->groups[i] = (pz_value_group){first->value, first[part.count - 1].value, part.count};
        out->other_count -= part.count;
        measure(calls, inside, &out->groups[i]);
        g_free(inside);
    }
}

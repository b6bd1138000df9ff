/* SPDX-License-Identifier: MIT */
/* Groups calls by an argument, and sets each group against the rest with a rank-sum test. */
#include "query/calls/value_groups.h"

#include <math.h>
#include <string.h>

#include "query/calls/field.h"

enum {
    GROUPS_MAX = 24,
    RANGES = 12,
    STANDOUTS_MAX = 5 /* each may cut a range in two, and NaN takes one more group */
};

/* A number stands out of its range if its calls take this share of the time, and twice their due.
 */
#define STANDOUT_SHARE 0.05

#define SLOWER_RATIO 1.2
/* One-sided p of about 0.0002, so that noise marks one of 24 groups in under 1% of runs. */
#define SLOWER_Z 3.5
#define SLOWER_CHANCE 0.0002

const pz_row_type pz_value_group_row =
    PZ_ROW_TYPE("ValueGroup", {"label", PZ_CELL_TEXT}, {"value", PZ_CELL_TEXT, .nullable = true},
                {"low", PZ_CELL_REAL, .nullable = true}, {"high", PZ_CELL_REAL, .nullable = true},
                {"exact_low", PZ_CELL_ANY}, {"exact_high", PZ_CELL_ANY},
                {"count", PZ_CELL_INT, PZ_IN_COUNT}, {"total_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT},
                {"p50_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
                {"p99_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
                {"max_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT},
                {"ratio", PZ_CELL_REAL, .nullable = true}, {"slower", PZ_CELL_BOOL});

typedef struct member {
    pz_reading value;
    guint call; /* its place in the sample; past the end for one of the slowest */
    int64_t duration;
    double time; /* of all the calls that it stands for */
    bool stands_out, is_shown;
} member;

/* Members that are next to each other in the order of values. */
typedef struct run {
    guint first, count;
    double time;
} run;

typedef struct figures {
    size_t count;
    int64_t p50, p99, max;
    double ratio; /* of its median to that of the other calls; NaN if there are none */
    bool slower;
} figures;

static int by_value(const void *left, const void *right)
{
    return pz_reading_compare(&((const member *)left)->value, &((const member *)right)->value);
}

static int costliest_run_first(const void *left, const void *right)
{
    const run *a = left, *b = right;
    return (a->time < b->time) - (a->time > b->time);
}

static int earliest_run_first(const void *left, const void *right)
{
    return (int)((const run *)left)->first - (int)((const run *)right)->first;
}

/* Runs of about `least` members. Equal values are never parted, and one that stands out is alone.
 */
static GArray *cut_into_runs(const GArray *members, guint least)
{
    const member *all = (const member *)members->data;
    GArray *runs = g_array_new(false, false, sizeof(run));

    for (guint i = 0; i < members->len; i++) {
        run *last = i ? &g_array_index(runs, run, runs->len - 1) : NULL;
        if (!last || (by_value(&all[i - 1], &all[i]) != 0 &&
                      (last->count >= least || all[last->first].stands_out || all[i].stands_out)))
            last = &g_array_index(g_array_append_vals(runs, &(run){i}, 1), run, runs->len - 1);
        last->count++;
        last->time += all[i].time;
    }
    return runs;
}

/* Every value; or the texts that take most time; or ranges of numbers. */
static GArray *choose_runs(GArray *members)
{
    member *all = (member *)members->data;
    g_autoptr(GArray) runs = cut_into_runs(members, 1);
    if (runs->len <= GROUPS_MAX)
        return g_steal_pointer(&runs);
    g_array_sort(runs, costliest_run_first);
    if (all[members->len - 1].value.text) {
        g_array_sort(g_array_set_size(runs, GROUPS_MAX), earliest_run_first);
        return g_steal_pointer(&runs);
    }

    double time = 0;
    for (guint i = 0; i < members->len; i++) {
        time += all[i].time;
        all[i].stands_out = isnan(all[i].value.number);
    }
    for (guint i = 0, found = 0; i < runs->len && found < STANDOUTS_MAX; i++) {
        run one = g_array_index(runs, run, i);
        if (one.time >= time * MAX(STANDOUT_SHARE, 2.0 * one.count / members->len)) {
            all[one.first].stands_out = true;
            found++;
        }
    }
    return cut_into_runs(members, (members->len + RANGES - 1) / RANGES);
}

static int64_t duration_at(const GPtrArray *calls, guint index)
{
    return ((const pz_span *)calls->pdata[index])->duration;
}

static void measure(const GPtrArray *calls, const bool *inside, figures *group)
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
        }
        if (before == 0 && seen > 0)
            share_as_slow = (double)(calls->len - first) / calls->len;
        rank_sum += (double)(seen - before) * (first + 1 + end) / 2;
    }

    double expected = (double)count * (calls->len + 1) / 2;
    double deviation = sqrt((double)count * (double)others * (calls->len + 1) / 12);
    group->ratio = count && others ? (double)group->p50 / (double)others_median : NAN;
    /* A handful of calls cannot reach the z score, however slow. One alone is no pattern. */
    bool all_in_tail = count > 1 && pow(share_as_slow, (double)count) < SLOWER_CHANCE;
    group->slower =
        group->ratio >= SLOWER_RATIO && (all_in_tail || rank_sum - expected > SLOWER_Z * deviation);
}

static pz_cell bound_cell(const pz_reading *bound)
{
    if (isnan(bound->number))
        return PZ_NULL;
    return bound->type == PZ_VALUE_DOUBLE ? pz_cell_real((double)bound->number)
           : bound->type == PZ_VALUE_INT  ? pz_cell_int((int64_t)bound->number)
                                          : pz_cell_uint((uint64_t)bound->number);
}

static void put_values(pz_result *groups, const pz_reading *low, const pz_reading *high)
{
    g_autoptr(GString) label = g_string_new(NULL);
    bool is_range = pz_reading_compare(low, high) != 0;
    pz_reading_text(low, label);
    if (is_range)
        pz_reading_text(high, g_string_append(label, " to "));
    PZ_PUT(groups, label->str, PZ_KNOWN(!is_range, label->str),
           PZ_KNOWN(isfinite(low->number), (double)low->number),
           PZ_KNOWN(isfinite(high->number), (double)high->number), bound_cell(low),
           bound_cell(high));
}

/* Of those among `members` that are in no row yet. Gives how many of the sample they are. */
static size_t put_figures(pz_result *groups, const GPtrArray *sample, member *members, guint count)
{
    g_autofree bool *inside = g_new0(bool, sample->len + 1);
    figures group = {0};
    double time = 0;
    for (member *one = members; one < members + count; one++) {
        if (one->is_shown)
            continue;
        one->is_shown = inside[MIN(one->call, sample->len)] = true;
        group.count += one->call < sample->len;
        group.max = MAX(group.max, one->duration);
        time += one->time;
    }
    measure(sample, inside, &group);
    PZ_PUT(groups, group.count, (int64_t)MIN(time, 0x1p62), PZ_KNOWN(group.count, group.p50),
           PZ_KNOWN(group.count, group.p99), group.max,
           PZ_KNOWN(isfinite(group.ratio), group.ratio), group.slower);
    return group.count;
}

void pz_value_groups_put(pz_result *out, const pz_call_evidence *calls, const char *argument)
{
    const pz_call_field field = {PZ_BY_ARGUMENT, argument};
    const GPtrArray *sample = calls->sample;
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(member));

    for (guint i = 0; i < sample->len + calls->slowest->len; i++) {
        const pz_span *call =
            i < sample->len ? sample->pdata[i] : calls->slowest->pdata[i - sample->len];
        member met = {pz_call_field_read(&field, pz_trace_catalog(out->trace), call), i,
                      call->duration, (double)call->duration};
        met.time *= call->duration < calls->all_known_from ? calls->weight : 1;
        if (met.value.present)
            g_array_append_val(members, met);
    }
    g_array_sort(members, by_value);

    g_autoptr(GArray) runs = choose_runs(members);
    member *all = (member *)members->data;
    pz_result *groups = pz_result_nest(out);
    guint shown = 0;
    for (guint i = 0; i < runs->len; i++) {
        run part = g_array_index(runs, run, i);
        put_values(groups, &all[part.first].value, &all[part.first + part.count - 1].value);
        put_figures(groups, sample, all + part.first, part.count);
        shown += part.count;
    }
    if (shown == members->len) {
        PZ_PUT(out, PZ_NULL, 0);
        return;
    }
    pz_result *rest = pz_result_nest(out);
    PZ_PUT(rest, "all other values", PZ_NULL, PZ_NULL, PZ_NULL, PZ_NULL, PZ_NULL);
    PZ_PUT(out, (uint64_t)put_figures(rest, sample, all, members->len));
}

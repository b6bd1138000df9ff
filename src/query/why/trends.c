/* SPDX-License-Identifier: MIT */
/*
 * An argument that only counts up may be the size in a sweep, or just the time at which a call
 * ran. The trace cannot say which, so durations that follow it make a trend, and not a finding.
 */
#include <math.h>

#include "query/why/values.h"

enum {
    STEPS = 8,             /* unrelated medians are in order once in 8! times */
    LEAST_RISES = 4,       /* fewer are a slow spell or a warm-up */
    LEAST_BESIDE_CLIFF = 4 /* calls, and a tenth of them all */
};

#define STEP_RATIO 1.05 /* a smaller move between two steps is neither a rise nor a fall */
#define WHOLE_RATIO 1.5
#define CLIFF_RATIO 2
#define CLIFF_PURITY 0.9 /* the share of calls on either side that must be on that side's level */

typedef struct point {
    long double value;
    int64_t duration;
    double weight; /* how many calls it stands for */
} point;

typedef struct step {
    long double low, high;
    double median;
} step;

static int by_value(const void *left, const void *right)
{
    const point *a = left, *b = right;
    return (a->value > b->value) - (a->value < b->value);
}

static int by_duration(const void *left, const void *right)
{
    const point *a = left, *b = right;
    return (a->duration > b->duration) - (a->duration < b->duration);
}

/* In order of value. */
static GArray *points_of(const pz_inquiry *inquiry, const pz_call_argument *argument)
{
    double normal_weight =
        (double)(inquiry->calls - inquiry->slow_calls) / MAX(inquiry->normal->len, 1);
    GArray *points = g_array_new(false, false, sizeof(point));
    for (guint i = 0; i < argument->values->len; i++) {
        const pz_call_value *v = &g_array_index(argument->values, pz_call_value, i);
        if (v->type > PZ_VALUE_DOUBLE || isnan(pz_call_value_number(v)) || v->call->victim ||
            !pz_why_has_detail(inquiry, v->call))
            continue;
        point added = {pz_call_value_number(v), v->call->span->duration,
                       v->call->slow ? v->call->stands_for : normal_weight};
        g_array_append_val(points, added);
    }
    g_array_sort(points, by_value);
    return points;
}

/* Puts the points in order of duration. */
static step measure_step(point *points, size_t count)
{
    step measured = {points[0].value, points[count - 1].value};
    double half = 0;
    for (size_t i = 0; i < count; i++)
        half += points[i].weight / 2;
    qsort(points, count, sizeof *points, by_duration);
    size_t at = 0;
    while (at + 1 < count && (half -= points[at].weight) > 0)
        at++;
    measured.median = (double)points[at].duration;
    return measured;
}

/* Each step has as many values, however often each was tried. False if there are too few. */
static bool cut_into_steps(GArray *sorted, step steps[STEPS])
{
    point *points = (point *)sorted->data;
    g_autoptr(GArray) starts = g_array_new(false, false, sizeof(guint));
    for (guint i = 0; i < sorted->len; i++)
        if (i == 0 || points[i].value != points[i - 1].value)
            g_array_append_val(starts, i);
    size_t values = starts->len;
    g_array_append_val(starts, sorted->len);
    for (size_t i = 0; values >= STEPS && i < STEPS; i++) {
        guint first = g_array_index(starts, guint, i * values / STEPS);
        guint end = g_array_index(starts, guint, (i + 1) * values / STEPS);
        steps[i] = measure_step(points + first, end - first);
    }
    return values >= STEPS;
}

static bool is_steady(const step steps[STEPS])
{
    int rises = 0, falls = 0;
    for (int i = 1; i < STEPS; i++) {
        rises += steps[i].median > steps[i - 1].median * STEP_RATIO;
        falls += steps[i - 1].median > steps[i].median * STEP_RATIO;
    }
    double first = steps[0].median, last = steps[STEPS - 1].median;
    return (rises >= LEAST_RISES && !falls && last >= first * WHOLE_RATIO) ||
           (falls >= LEAST_RISES && !rises && first >= last * WHOLE_RATIO);
}

/*
 * The place that best parts fast calls from slow ones at higher values. A fall is no cliff, since
 * every warm-up has one. Gives the steps on either side.
 */
static bool find_cliff(const GArray *sorted, step sides[2])
{
    const point *points = (const point *)sorted->data;
    size_t count = sorted->len, least = MAX(LEAST_BESIDE_CLIFF, count / 10), cliff = 0;
    double all = 0, all_weight = 0, below = 0, weight = 0, best = 0;
    for (size_t i = 0; i < count; i++) {
        all += log1p((double)points[i].duration) * points[i].weight;
        all_weight += points[i].weight;
    }
    for (size_t i = 1; i < count; i++) {
        below += log1p((double)points[i - 1].duration) * points[i - 1].weight;
        weight += points[i - 1].weight;
        double gap = (all - below) / (all_weight - weight) - below / weight;
        double score = gap * sqrt(weight * (all_weight - weight));
        if (points[i].value != points[i - 1].value && score > best)
            best = score, cliff = i;
    }
    if (cliff < least || count - cliff < least)
        return false;

    /* The calls next to it must differ as much as the whole sides do, or it is a slope. */
    size_t reaches[2][2] = {{least, least}, {cliff, count - cliff}};
    for (int i = 0; i < 2; i++) {
        g_autoptr(GArray) copy = g_array_copy((GArray *)sorted);
        sides[0] = measure_step((point *)copy->data + cliff - reaches[i][0], reaches[i][0]);
        sides[1] = measure_step((point *)copy->data + cliff, reaches[i][1]);
        if (sides[1].median < sides[0].median * CLIFF_RATIO)
            return false;
    }
    size_t level[2] = {0};
    for (size_t i = 0; i < count; i++)
        level[i >= cliff] +=
            ((double)points[i].duration > sqrt(sides[0].median * sides[1].median)) == (i >= cliff);
    return (double)level[0] >= (double)cliff * CLIFF_PURITY &&
           (double)level[1] >= (double)(count - cliff) * CLIFF_PURITY;
}

static void append_step(const pz_inquiry *inquiry, const char *name, const step *s, GString *out)
{
    g_string_append_printf(out, "%s where %s is ", pz_format_in_unit(inquiry->unit, s->median).text,
                           name);
    pz_append_number(s->low, out);
    if (s->high > s->low)
        pz_append_number(s->high, g_string_append(out, " to "));
}

/* Nobody sweeps these, so a cliff in one is only the moment at which something else changed. */
static bool is_identifier(const char *name)
{
    return g_regex_match_simple("(^|_)(id|seq|serial|number|frame|tick|request|req)$|[a-z]Id$",
                                name, 0, 0);
}

/* NULL if there is no trend. */
static char *summarise(const pz_inquiry *inquiry, const pz_call_argument *argument)
{
    g_autoptr(GArray) points = points_of(inquiry, argument);
    g_autoptr(GString) text = g_string_new(NULL);
    step steps[STEPS], *last = &steps[1];
    if (!is_identifier(argument->name) && find_cliff(points, steps)) {
        g_string_printf(text, "Calls get abruptly slower once argument %s reaches ",
                        argument->name);
        pz_append_number(last->low, text);
    } else if (cut_into_steps(points, steps) && is_steady(steps)) {
        last = &steps[STEPS - 1];
        g_string_printf(text, "Calls get steadily %s as argument %s rises",
                        last->median > steps->median ? "slower" : "faster", argument->name);
    } else {
        return NULL;
    }
    append_step(inquiry, argument->name, steps, g_string_append(text, ": the median is "));
    append_step(inquiry, argument->name, last, g_string_append(text, ", and "));
    return g_strconcat(text->str,
                       ". Its values came in order, so anything else that changed as time passed "
                       "would look the same; another order would tell.",
                       NULL);
}

void pz_why_find_trends(pz_inquiry *inquiry, GArray *arguments)
{
    for (guint i = 0; i < arguments->len; i++) {
        pz_call_argument *argument = &g_array_index(arguments, pz_call_argument, i);
        char *summary = argument->is_serial ? summarise(inquiry, argument) : NULL;
        argument->has_trend = summary != NULL;
        if (summary)
            g_array_append_vals(inquiry->trends,
                                &(pz_finding){"trend", g_strdup(argument->name), summary}, 1);
    }
}

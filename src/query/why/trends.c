/* SPDX-License-Identifier: MIT */
/*
 * An argument that only counts up may be the size in a sweep, or just the time at which a call
 * ran. The trace cannot say which, so durations that follow it make a trend, and not a finding.
 */
#include <math.h>

#include "query/why/values.h"

enum {
    STEPS = 8,      /* unrelated medians are in order once in 8! times */
    LEAST_RISES = 4 /* fewer are a slow spell or a warm-up */
};

#define STEP_RATIO 1.05 /* a smaller move between two steps is neither a rise nor a fall */
#define WHOLE_RATIO 1.5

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
    const pz_why *why = inquiry->why;
    double normal_weight = (double)(why->calls - why->slow_calls) / MAX(inquiry->normal->len, 1);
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

static void append_step(const pz_inquiry *inquiry, const char *name, const step *s, GString *out)
{
    g_string_append_printf(out, "%s where %s is ", pz_format_in_unit(inquiry->unit, s->median).text,
                           name);
    pz_append_number(s->low, out);
    if (s->high > s->low)
        pz_append_number(s->high, g_string_append(out, " to "));
}

static char *summarise(const pz_inquiry *inquiry, const char *name, const step steps[STEPS])
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Calls get steadily %s as argument %s rises: the median is ",
                    steps[STEPS - 1].median > steps[0].median ? "slower" : "faster", name);
    append_step(inquiry, name, &steps[0], text);
    append_step(inquiry, name, &steps[STEPS - 1], g_string_append(text, ", and "));
    g_string_append(text, ". Its values came in order, so anything else that changed as time "
                          "passed would look the same; another order would tell.");
    return g_string_free(text, false);
}

void pz_why_find_trends(pz_inquiry *inquiry, GArray *arguments)
{
    for (guint i = 0; i < arguments->len; i++) {
        pz_call_argument *argument = &g_array_index(arguments, pz_call_argument, i);
        if (!argument->is_serial)
            continue;
        g_autoptr(GArray) points = points_of(inquiry, argument);
        step steps[STEPS];
        if (!cut_into_steps(points, steps) || !is_steady(steps))
            continue;
        pz_trend trend = {g_strdup(argument->name), summarise(inquiry, argument->name, steps)};
        g_array_append_val(inquiry->why->trends, trend);
        argument->has_trend = true;
    }
}

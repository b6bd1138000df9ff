/* SPDX-License-Identifier: MIT */
/* A zone's durations over time, a line for each group, and the deploys. */
#include <string.h>

#include "fleet/answers/answers.h"
#include "fleet/answers/columns.h"
#include "store/labels.h"

enum {
    STEPS_MAX = 2000,
    LINES_MAX = 10,
    DEPLOYS_MAX = 100
};

static const pz_row_type point_row = PZ_ROW_TYPE(
    "ChartPoint", {"time", PZ_CELL_ID}, {"count", PZ_CELL_INT}, {"p50_ns", PZ_CELL_INT, PZ_IN_NS},
    {"p90_ns", PZ_CELL_INT, PZ_IN_NS}, {"p99_ns", PZ_CELL_INT, PZ_IN_NS},
    {"max_ns", PZ_CELL_INT, PZ_IN_NS}, PZ_PLACE_COLUMN("slowest"));

static const pz_row_type line_row =
    PZ_ROW_TYPE("ChartLine", {"name", PZ_CELL_TEXT}, PZ_BY_COLUMN, {"is_rest", PZ_CELL_BOOL},
                {"points", PZ_CELL_TABLE, .of = &point_row});

static const pz_row_type deploy_row =
    PZ_ROW_TYPE("Deploy", {"time", PZ_CELL_ID}, {"app", PZ_CELL_TEXT}, {"build", PZ_CELL_TEXT});

const pz_row_type pz_fleet_chart_answer =
    PZ_ROW_TYPE("FleetChart", PZ_SCOPE_COLUMN, {"from", PZ_CELL_ID}, {"to", PZ_CELL_ID},
                {"step_ns", PZ_CELL_INT, PZ_IN_NS}, {"lines", PZ_CELL_TABLE, .of = &line_row},
                {"deploys", PZ_CELL_TABLE, .of = &deploy_row});

typedef struct line {
    GPtrArray *points; /* of pz_group */
    pz_totals all;
} line;

static void free_line(void *item)
{
    g_ptr_array_unref(((line *)item)->points);
    pz_totals_clear(&((line *)item)->all);
    g_free(item);
}

static int64_t round_step(int64_t length, int steps)
{
    static const int64_t seconds[] = {1,   2,    5,    10,   20,   30,    60,    120,  300,
                                      600, 1200, 1800, 3600, 7200, 10800, 21600, 43200};
    int64_t least = length / steps, day = 86400 * PZ_SECOND_NS;
    for (size_t i = 0; i < G_N_ELEMENTS(seconds); i++)
        if (seconds[i] * PZ_SECOND_NS >= least)
            return seconds[i] * PZ_SECOND_NS;
    return (least / day + 1) * day;
}

/* The part of the question's range in which there are calls. */
static void find_extent(const pz_survey *survey, int64_t *from, int64_t *to)
{
    *from = PZ_WALL_TIME_MAX;
    *to = 0;
    for (guint i = 0; i < survey->members->len; i++) {
        const pz_member *member = survey->members->pdata[i];
        *from = member->start ? MIN(*from, member->start) : *from;
        *to = MAX(*to, member->end + 1);
    }
    *to = MIN(*to, survey->question.until);
    *from = MIN(MAX(*from, survey->question.since), *to);
}

static int earliest_first(const void *left, const void *right)
{
    int64_t a = (*(pz_group **)left)->key.time, b = (*(pz_group **)right)->key.time;
    return (a > b) - (a < b);
}

static int slowest_first(const void *left, const void *right)
{
    int64_t a = pz_totals_quantile(&(*(line **)left)->all, 0.99);
    int64_t b = pz_totals_quantile(&(*(line **)right)->all, 0.99);
    return (a < b) - (a > b);
}

static void put_points(pz_result *rows, GPtrArray *points)
{
    g_ptr_array_sort(points, earliest_first);
    for (guint i = 0; i < points->len; i++) {
        const pz_group *point = points->pdata[i];
        const pz_totals *totals = &point->totals;
        PZ_PUT(rows, point->key.time, totals->count, pz_totals_quantile(totals, 0.5),
               pz_totals_quantile(totals, 0.9), pz_totals_quantile(totals, 0.99), totals->max);
        pz_place_put(rows, point->slowest_in, point->slowest_call);
    }
}

static void put_rest(pz_result *rows, const pz_survey *survey, const GPtrArray *lines)
{
    g_autoptr(pz_survey) rest = pz_survey_new(&survey->question);
    for (guint i = LINES_MAX; i < lines->len; i++) {
        const GPtrArray *points = ((line *)lines->pdata[i])->points;
        for (guint k = 0; k < points->len; k++) {
            const pz_group *point = points->pdata[k];
            pz_group *sum = pz_survey_group(rest, &(pz_group_key){.time = point->key.time});
            pz_group_offer_slowest(sum, point->totals.max, point->slowest_in, point->slowest_call);
            pz_totals_merge(&sum->totals, &point->totals);
        }
    }
    g_autofree char *name = g_strdup_printf("%u more", lines->len - LINES_MAX);
    PZ_PUT(rows, name, PZ_NULL, true);
    put_points(pz_result_nest(rows), rest->groups);
}

static void put_lines(pz_result *rows, const pz_survey *survey)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(free_line);
    g_autoptr(GHashTable) by_values =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (guint i = 0; i < survey->groups->len; i++) {
        pz_group *group = survey->groups->pdata[i];
        g_autoptr(GBytes) values = g_bytes_new_static(group->key.values, sizeof group->key.values);
        line *own = g_hash_table_lookup(by_values, values);
        if (!own) {
            g_ptr_array_add(lines, own = g_memdup2(&(line){g_ptr_array_new()}, sizeof *own));
            g_hash_table_insert(by_values, g_bytes_ref(values), own);
        }
        g_ptr_array_add(own->points, group);
        pz_totals_merge(&own->all, &group->totals);
    }
    g_ptr_array_sort(lines, slowest_first);
    for (guint i = 0; i < MIN(lines->len, LINES_MAX); i++) {
        GPtrArray *points = ((line *)lines->pdata[i])->points;
        const pz_group_key *key = points->pdata[0];
        g_autofree char *name = pz_values_text(&survey->question, key->values);
        PZ_PUT(rows, *name ? name : survey->question.by[0] ? "(none)" : key->zone);
        pz_values_put(rows, &survey->question, key->values);
        PZ_PUT(rows, false);
        put_points(pz_result_nest(rows), points);
    }
    if (lines->len > LINES_MAX)
        put_rest(rows, survey, lines);
}

static int first_started_first(const void *left, const void *right)
{
    int64_t a = (*(pz_member **)left)->start, b = (*(pz_member **)right)->start;
    return (a > b) - (a < b);
}

/* A deploy is the first process of a build, where another build of its app ran before it. */
static void put_deploys(pz_result *rows, pz_survey *survey)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_ptr_array_sort(survey->members, first_started_first);
    for (guint i = 0; i < survey->members->len && pz_result_count(rows) < DEPLOYS_MAX; i++) {
        const pz_member *member = survey->members->pdata[i];
        const char *app = pz_label_value(member->labels, "app");
        const char *build = pz_label_value(member->labels, "build");
        if (!app || !build || !g_hash_table_add(seen, g_strjoin("\n", app, build, NULL)))
            continue;
        if (!g_hash_table_add(seen, g_strdup(app)) && member->start >= survey->question.since)
            PZ_PUT(rows, member->start, app, build);
    }
}

pz_status pz_fleet_chart(const GPtrArray *sources, const pz_question *question, int steps,
                         pz_result *answer, pz_error *err)
{
    if (!question->zone)
        return pz_fail(err, PZ_ERR_ARGUMENT, "name the zone to chart");
    pz_question asked = *question;
    asked.only_processes = true;
    asked.step = 0;
    g_autoptr(pz_survey) listing = NULL, survey = NULL;
    PZ_TRY(pz_survey_take(sources, &asked, &listing, err));
    int64_t from, to;
    find_extent(listing, &from, &to);

    asked.only_processes = false;
    asked.step = MAX(question->step, round_step(to - from, question->step ? STEPS_MAX : steps));
    PZ_TRY(pz_survey_take_checked(sources, &asked, &survey, err));
    int64_t step = survey->question.step;
    pz_scope_put(answer, survey, question);
    PZ_PUT(answer, from - from % step, (to + step - 1) / step * step, step);
    put_lines(pz_result_nest(answer), survey);
    put_deploys(pz_result_nest(answer), survey);
    return PZ_OK;
}

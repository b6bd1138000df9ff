/* SPDX-License-Identifier: MIT */
/* Compares two sets of processes, each process being one run. */
#include <stdlib.h>
#include <string.h>

#include "fleet/answers/answers.h"
#include "fleet/answers/columns.h"
#include "store/labels.h"

enum {
    VALUES_LISTED = 8
};

typedef struct comparison {
    const pz_fleet_side *sides;
    pz_question question; /* its `by` has at most the argument */
    const char *label;    /* whose values are the sides, or NULL */
    GPtrArray *values;    /* that the label has, in the order in which they first ran */
} comparison;

static int first_started_first(const void *left, const void *right)
{
    int64_t a = (*(pz_member **)left)->start, b = (*(pz_member **)right)->start;
    return (a > b) - (a < b);
}

static bool list_values(const pz_survey *listing, const char *name, GPtrArray *values)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < listing->members->len; i++) {
        const char *value = pz_label_value(((pz_member *)listing->members->pdata[i])->labels, name);
        if (value && g_hash_table_add(seen, (char *)value))
            g_ptr_array_add(values, g_strdup(value));
    }
    return g_hash_table_size(seen) > 0;
}

/* Sorts the names in `by` into the label and the argument. */
static pz_status read_by(comparison *c, const pz_question *asked, pz_error *err)
{
    memset(c->question.by, 0, sizeof c->question.by);
    if (!asked->by[0])
        return PZ_OK;
    pz_question everyone = c->question;
    everyone.only_processes = true;
    g_autoptr(pz_survey) listing = NULL;
    PZ_TRY(pz_survey_take(c->sides->sources, &everyone, &listing, err));
    if (listing->members->len == 0)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "no process matches");
    g_ptr_array_sort(listing->members, first_started_first);
    for (const char *const *name = asked->by; *name; name++) {
        const char **place = list_values(listing, *name, c->values) ? &c->label : c->question.by;
        if (*place)
            return pz_fail(err, PZ_ERR_ARGUMENT, "diff goes by one label and one argument at most");
        *place = *name;
    }
    return PZ_OK;
}

static pz_status fail_with_values(const comparison *c, pz_error *err)
{
    if (!c->label)
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "say what to compare: --by a label that has two values, or --before "
                       "NAME=VALUE --after NAME=VALUE%s%s%s",
                       *c->question.by ? "; there is no label '" : "",
                       *c->question.by ? *c->question.by : "", *c->question.by ? "'" : "");
    g_autoptr(GString) values = g_string_new(NULL);
    for (guint i = 0; i < MIN(c->values->len, VALUES_LISTED); i++)
        g_string_append_printf(values, "%s%.60s", i ? ", " : "", (char *)c->values->pdata[i]);
    if (c->values->len == 1)
        return pz_fail(err, PZ_ERR_ARGUMENT, "%s has only one value, %s", c->label, values->str);
    return pz_fail(err, PZ_ERR_ARGUMENT,
                   "%s has %u values (%s%s); choose with --before and --after", c->label,
                   c->values->len, values->str, c->values->len > VALUES_LISTED ? ", ..." : "");
}

/* Adds the NAME=VALUE texts that set the side apart. */
static pz_status choose_side(const comparison *c, pz_side side, GPtrArray *texts, pz_error *err)
{
    const pz_fleet_side *own = &c->sides[side], *other = &c->sides[!side];
    for (char *const *word = own->where; *word; word++) {
        if (!strchr(*word, '=') && !c->label)
            return pz_fail(err, PZ_ERR_NOT_FOUND, "'%s' is neither a source nor NAME=VALUE", *word);
        g_ptr_array_add(texts, strchr(*word, '=') ? g_strdup(*word)
                                                  : g_strjoin("=", c->label, *word, NULL));
    }
    if (texts->len || own->sources != other->sources)
        return PZ_OK;
    if (*other->where)
        return pz_fail(err, PZ_ERR_ARGUMENT, "give both --before and --after, or neither");
    if (c->values->len != PZ_SIDES)
        return fail_with_values(c, err);
    g_ptr_array_add(texts, g_strjoin("=", c->label, c->values->pdata[side], NULL));
    return PZ_OK;
}

/* A side's own condition on a name takes the place of the question's. */
static pz_status ask_side(const comparison *c, pz_side side, char *const *texts, pz_survey **out,
                          pz_error *err)
{
    g_autoptr(pz_condition) own = NULL;
    PZ_TRY(pz_conditions_parse(texts, &own, err));
    g_autoptr(GArray) where = g_array_new(true, false, sizeof(pz_condition));
    for (const pz_condition *each = own; each->name; each++)
        g_array_append_vals(where, each, 1);
    for (const pz_condition *each = c->question.where; each->name; each++) {
        const pz_condition *same = own;
        while (same->name && strcmp(same->name, each->name) != 0)
            same++;
        if (!same->name)
            g_array_append_vals(where, each, 1);
    }
    if (where->len > PZ_WHERE_MAX)
        return pz_fail(err, PZ_ERR_ARGUMENT, "where takes at most %d names", PZ_WHERE_MAX);
    pz_question question = c->question;
    question.where = (pz_condition *)where->data;
    question.by_process = true;
    PZ_TRY(pz_survey_take_checked(c->sides[side].sources, &question, out, err));
    (*out)->question.where = NULL;
    return PZ_OK;
}

static pz_by *by_of(const char *name, const char *value)
{
    bool is_rest = g_strcmp0(value, PZ_VALUE_OF_THE_REST) == 0;
    if (!value || is_rest)
        return pz_by_new(name, (pz_reading){0}, is_rest);
    if (*value != PZ_TAG_NUMBER)
        return pz_by_new(name, (pz_reading){true, PZ_VALUE_STRING, .text = value + 1}, false);
    pz_value_type type = strpbrk(value, ".e") ? PZ_VALUE_DOUBLE
                         : value[1] == '-'    ? PZ_VALUE_INT
                                              : PZ_VALUE_UINT;
    return pz_by_new(name, (pz_reading){true, type, strtold(value + 1, NULL)}, false);
}

static int by_member(const void *left, const void *right)
{
    const pz_member *a = (*(pz_group **)left)->key.member, *b = (*(pz_group **)right)->key.member;
    int order = strcmp(a->session, b->session);
    order = order ? order : strcmp(a->collector, b->collector);
    order = order ? order : (a->process > b->process) - (a->process < b->process);
    return order ? order : (a > b) - (a < b);
}

static void add_runs(pz_diff *diff, pz_side side, pz_survey *survey)
{
    g_ptr_array_sort(survey->groups, by_member);
    const pz_member *last = NULL;
    for (guint i = 0; i < survey->groups->len; i++) {
        const pz_group *group = survey->groups->pdata[i];
        if (group->key.member != last)
            pz_diff_begin_run(diff, side);
        last = group->key.member;
        g_autofree pz_by *by =
            diff->options.by ? by_of(diff->options.by, group->key.values[0]) : NULL;
        pz_totals_merge(pz_diff_value_totals(diff, group->key.zone, by), &group->totals);
    }
}

static pz_status add_side(const comparison *c, pz_side side, pz_diff *diff, pz_result *answer,
                          pz_error *err)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    PZ_TRY(choose_side(c, side, texts, err));
    g_ptr_array_add(texts, NULL);
    g_autoptr(pz_survey) survey = NULL;
    PZ_TRY(ask_side(c, side, (char **)texts->pdata, &survey, err));
    g_autofree char *words = g_strjoinv(" ", (char **)texts->pdata);
    g_autofree char *scope = pz_scope_sentence(survey);
    if (survey->groups->len == 0)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "the side %s has no calls%s%s",
                       side == PZ_BEFORE ? "before" : "after", *words ? " with " : "", words);
    add_runs(diff, side, survey);
    g_ptr_array_add(diff->notes,
                    g_strdup_printf("%s: %s%s%s.", side == PZ_BEFORE ? "Before" : "After", words,
                                    *words ? ", " : "", scope));
    pz_scope_lack(answer, survey, &c->question);
    return PZ_OK;
}

pz_status pz_fleet_diff(const pz_fleet_side sides[PZ_SIDES], const pz_question *question,
                        pz_diff_options options, size_t limit, pz_diff **out, pz_result *answer,
                        pz_error *err)
{
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    comparison c = {sides, *question, .values = values};
    c.question.zones = options.zones;
    PZ_TRY(read_by(&c, question, err));
    options.by = c.question.by[0];
    g_autoptr(pz_diff) diff = pz_diff_new(&options);
    for (pz_side side = 0; side < PZ_SIDES; side++)
        PZ_TRY(add_side(&c, side, diff, answer, err));
    PZ_TRY(pz_diff_finish(diff, err));
    PZ_TRY(pz_diff_put(diff, limit, answer, err));
    *out = g_steal_pointer(&diff);
    return PZ_OK;
}

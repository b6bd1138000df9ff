/* SPDX-License-Identifier: MIT */
/* Gathers members and groups from the sources. */
#include "fleet/survey.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "query/names.h"
#include "query/wording.h"
#include "store/labels.h"

enum {
    LACKS_OF_A_CAUSE_MAX = 10
};

const char *pz_call_kind_name(pz_call_kind kind)
{
    static const char *const names[] = {"zone", "async", "frame"};
    return names[kind];
}

pz_status pz_question_init(pz_question *question, const pz_condition *where, char *const *by,
                           const char *since, const char *until, pz_error *err)
{
    int64_t now = pz_wall_now();
    *question = (pz_question){.until = PZ_WALL_TIME_MAX, .where = where};
    if (since)
        PZ_TRY(pz_parse_wall_time(since, now, &question->since, err));
    if (until)
        PZ_TRY(pz_parse_wall_time(until, now, &question->until, err));
    if (question->since >= question->until)
        return pz_fail(err, PZ_ERR_ARGUMENT, "since must be before until");
    for (size_t i = 0; where[i].name; i++)
        if (i == PZ_WHERE_MAX)
            return pz_fail(err, PZ_ERR_ARGUMENT, "where takes at most %d names", PZ_WHERE_MAX);
    for (size_t count = 0; *by; by++) {
        if (g_strv_contains(question->by, *by))
            continue;
        if (count == PZ_BY_MAX || !**by)
            return pz_fail(err, PZ_ERR_ARGUMENT, "by takes from 1 to %d names", PZ_BY_MAX);
        question->by[count++] = *by;
    }
    return PZ_OK;
}

static guint hash_key(const void *item)
{
    const pz_group_key *key = item;
    uint64_t hash = (uintptr_t)key->zone * 31 + (uintptr_t)key->member + (uint64_t)key->time;
    for (int i = 0; i < PZ_BY_MAX; i++)
        hash = hash * 1000003 + (uintptr_t)key->values[i];
    return (guint)(hash * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static gboolean is_same_key(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(pz_group_key)) == 0;
}

static void free_member(void *member)
{
    g_strfreev(((pz_member *)member)->labels);
    g_free(member);
}

static void free_group(void *group)
{
    pz_totals_clear(&((pz_group *)group)->totals);
    g_free(group);
}

pz_survey *pz_survey_new(const pz_question *question)
{
    pz_survey *survey = g_new(pz_survey, 1);
    *survey = (pz_survey){.question = *question,
                          .members = g_ptr_array_new_with_free_func(free_member),
                          .groups = g_ptr_array_new_with_free_func(free_group),
                          .lacks = g_array_new(false, false, sizeof(pz_lack)),
                          .texts = g_string_chunk_new(4096),
                          .group_by_key = g_hash_table_new(hash_key, is_same_key),
                          .patterns =
                              g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free)};
    for (char *const *pattern = question->zones; pattern && *pattern; pattern++)
        g_ptr_array_add(survey->patterns, g_pattern_spec_new(*pattern));
    return survey;
}

void pz_survey_free(pz_survey *survey)
{
    g_hash_table_unref(survey->group_by_key);
    g_ptr_array_unref(survey->members);
    g_ptr_array_unref(survey->groups);
    g_ptr_array_unref(survey->patterns);
    g_array_unref(survey->lacks);
    g_string_chunk_free(survey->texts);
    g_free(survey);
}

const char *pz_survey_text(pz_survey *survey, const char *text)
{
    return text ? g_string_chunk_insert_const(survey->texts, text) : NULL;
}

bool pz_survey_wants_zone(const pz_survey *survey, const char *zone)
{
    if (survey->question.zone)
        return strcmp(survey->question.zone, zone) == 0;
    for (guint i = 0; i < survey->patterns->len; i++)
        if (pz_name_matches(survey->patterns->pdata[i], zone))
            return true;
    return survey->patterns->len == 0;
}

static bool takes_argument(pz_plan *plan, char *const *labels, GHashTable *arguments,
                           const char *name)
{
    if (pz_label_value(labels, name) || !g_hash_table_contains(arguments, name))
        return false;
    plan->has_several_arguments |= plan->argument && strcmp(plan->argument, name) != 0;
    plan->argument = plan->argument ? plan->argument : name;
    return true;
}

pz_status pz_plan_make(const pz_question *question, char *const *labels, GHashTable *arguments,
                       pz_plan *plan, pz_error *err)
{
    *plan = (pz_plan){.by_argument = -1};
    pz_condition *next = plan->where;
    for (const pz_condition *each = question->where; each->name; each++) {
        if (takes_argument(plan, labels, arguments, each->name))
            *next++ = *each;
        else if (!pz_condition_holds(each, pz_label_value(labels, each->name)))
            plan->is_excluded = true;
    }
    for (int i = 0; question->by[i] && !plan->is_excluded; i++) {
        if (!takes_argument(plan, labels, arguments, question->by[i]))
            continue;
        if (plan->by_argument >= 0)
            return pz_fail(err, PZ_ERR_ARGUMENT,
                           "by takes one argument at most, and neither '%s' nor '%s' is a label",
                           question->by[plan->by_argument], question->by[i]);
        plan->by_argument = i;
    }
    return PZ_OK;
}

const pz_member *pz_survey_admit(pz_survey *survey, const pz_member *member)
{
    pz_member *copy = g_memdup2(member, sizeof *member);
    copy->collector = pz_survey_text(survey, member->collector ? member->collector : "");
    copy->url = pz_survey_text(survey, member->url ? member->url : "");
    copy->session = pz_survey_text(survey, member->session);
    copy->labels = g_strdupv(member->labels);
    for (int i = 0; survey->question.by[i]; i++) {
        const char *value = pz_label_value(copy->labels, survey->question.by[i]);
        g_autofree char *tagged = value ? g_strdup_printf("%c%s", PZ_TAG_TEXT, value) : NULL;
        copy->values[i] = pz_survey_text(survey, tagged);
    }
    g_ptr_array_add(survey->members, copy);
    return copy;
}

pz_group_key pz_survey_key(const pz_survey *survey, const pz_member *member, const char *zone,
                           int64_t time)
{
    const pz_question *question = &survey->question;
    pz_group_key key = {zone, .time = question->step ? time - time % question->step : 0,
                        .member = question->by_process ? member : NULL};
    memcpy(key.values, member->values, sizeof key.values);
    return key;
}

pz_group *pz_survey_group(pz_survey *survey, const pz_group_key *key)
{
    pz_group *group = g_hash_table_lookup(survey->group_by_key, key);
    if (!group) {
        group = g_new0(pz_group, 1);
        group->key = *key;
        g_ptr_array_add(survey->groups, group);
        g_hash_table_add(survey->group_by_key, group);
    }
    return group;
}

static int64_t up_to_minute(int64_t time)
{
    return (time + PZ_MINUTE_NS - 1) / PZ_MINUTE_NS * PZ_MINUTE_NS;
}

void pz_survey_widen(pz_survey *survey)
{
    pz_question *question = &survey->question;
    question->since -= question->since % PZ_MINUTE_NS;
    question->until = up_to_minute(question->until);
    question->step = up_to_minute(question->step);
}

void pz_survey_lack(pz_survey *survey, pz_lack_cause cause, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *message = g_strdup_vprintf(format, values);
    va_end(values);

    pz_lack lack = {cause, (char *)pz_survey_text(survey, message)};
    guint of_cause = 0;
    for (guint i = 0; i < survey->lacks->len; i++) {
        if (g_array_index(survey->lacks, pz_lack, i).message == lack.message)
            return;
        of_cause += g_array_index(survey->lacks, pz_lack, i).cause == cause;
    }
    if (of_cause == LACKS_OF_A_CAUSE_MAX)
        lack.message = (char *)pz_survey_text(survey, "there is more of the same");
    if (of_cause <= LACKS_OF_A_CAUSE_MAX)
        g_array_append_val(survey->lacks, lack);
}

static pz_status check_overlap(const pz_survey *survey, pz_error *err)
{
    g_autoptr(GHashTable) holders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < survey->members->len; i++) {
        const pz_member *member = survey->members->pdata[i];
        g_autofree char *file = g_path_get_basename(member->session);
        char *name = g_strdup_printf("%" PRId64 " %" PRId64 " %s%s", member->pid, member->start,
                                     file, g_str_has_suffix(file, ".pz") ? "" : ".pz");
        const pz_source *holder = g_hash_table_lookup(holders, name);
        g_hash_table_replace(holders, name, member->source);
        if (holder && holder != member->source)
            return pz_fail(err, PZ_ERR_ARGUMENT,
                           "two of the sources hold session %s, which would count twice; any one "
                           "collector of a cluster answers for all",
                           file);
    }
    return PZ_OK;
}

static pz_status ask_all(const GPtrArray *sources, pz_survey *survey, pz_error *err)
{
    for (guint i = 0; i < sources->len; i++) {
        pz_source *source = sources->pdata[i];
        PZ_TRY(source->survey(source, survey, err));
    }
    return sources->len > 1 ? check_overlap(survey, err) : PZ_OK;
}

static bool is_same_range(const pz_question *a, const pz_question *b)
{
    return a->since == b->since && a->until == b->until;
}

pz_status pz_survey_take(const GPtrArray *sources, const pz_question *question, pz_survey **out,
                         pz_error *err)
{
    g_autoptr(pz_survey) survey = pz_survey_new(question);
    PZ_TRY(ask_all(sources, survey, err));
    pz_question answered = survey->question;
    /* All sources have to cover the same time. */
    if (sources->len > 1 &&
        (!is_same_range(&answered, question) || answered.step != question->step)) {
        pz_survey_free(survey);
        survey = pz_survey_new(&answered);
        PZ_TRY(ask_all(sources, survey, err));
    }
    if (survey->lost_events)
        pz_survey_lack(
            survey, PZ_LACK_LOST_EVENTS,
            "%s of these sessions lost %s event%s at some time, so counts may be too low",
            pz_format_count(survey->lossy_sessions).text, pz_format_count(survey->lost_events).text,
            pz_plural(survey->lost_events));
    *out = g_steal_pointer(&survey);
    return PZ_OK;
}

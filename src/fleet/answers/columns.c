/* SPDX-License-Identifier: MIT */
/* An answer's scope, its links to calls and its groups' names. */
#include "fleet/answers/columns.h"

#include <inttypes.h>
#include <string.h>

#include "counters/names/spelling.h"
#include "query/calls/split.h"
#include "query/wording.h"
#include "store/labels.h"

enum {
    VALUE_CHARACTERS = 60
};

/* Calls are expected to take this long to be summarized and shipped. */
#define USUAL_DELAY_NS (20 * PZ_SECOND_NS)

const pz_row_type pz_scope_row =
    PZ_ROW_TYPE("FleetScope", {"processes", PZ_CELL_INT}, {"sessions", PZ_CELL_INT},
                {"since", PZ_CELL_ID, .nullable = true}, {"until", PZ_CELL_ID, .nullable = true},
                {"widened", PZ_CELL_BOOL}, {"complete_until", PZ_CELL_ID, .nullable = true});

const pz_row_type pz_place_row =
    PZ_ROW_TYPE("CallPlace", {"session", PZ_CELL_TEXT}, {"call_id", PZ_CELL_ID, .nullable = true},
                {"url", PZ_CELL_TEXT, .nullable = true});

static guint count_sessions(const pz_survey *survey)
{
    g_autoptr(GHashTable) sessions = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < survey->members->len; i++)
        g_hash_table_add(sessions, (char *)((pz_member *)survey->members->pdata[i])->session);
    return g_hash_table_size(sessions);
}

void pz_survey_pass_lacks(const pz_survey *survey, pz_result *answer)
{
    pz_result_expect_lacks(answer);
    const GArray *given = answer->lacks;
    for (guint i = 0; i < survey->lacks->len; i++) {
        const pz_lack *lack = &g_array_index(survey->lacks, pz_lack, i);
        guint same = 0;
        while (same < given->len &&
               strcmp(g_array_index(given, pz_lack, same).message, lack->message) != 0)
            same++;
        if (same == given->len)
            pz_result_lack(answer, lack->cause, "%s", lack->message);
    }
}

static bool is_behind(const pz_survey *survey)
{
    bool is_said = false;
    for (guint i = 0; i < survey->lacks->len; i++)
        is_said |= g_array_index(survey->lacks, pz_lack, i).cause == PZ_LACK_BEHIND;
    return !is_said && survey->complete_until &&
           survey->complete_until < MIN(survey->question.until, pz_wall_now() - USUAL_DELAY_NS);
}

void pz_scope_lack(pz_result *answer, pz_survey *survey, const pz_question *asked)
{
    if (survey->question.since != asked->since || survey->question.until != asked->until)
        pz_survey_lack(survey, PZ_LACK_WIDENED, "the range is widened to whole minutes");
    if (is_behind(survey))
        pz_survey_lack(survey, PZ_LACK_BEHIND, "calls after %s may not be summarized yet",
                       pz_format_wall_time(survey->complete_until).text);
    pz_survey_pass_lacks(survey, answer);
}

void pz_scope_put(pz_result *answer, pz_survey *survey, const pz_question *asked)
{
    const pz_question *question = &survey->question;
    PZ_PUT(pz_result_nest(answer), survey->members->len, count_sessions(survey),
           pz_cell_reference(question->since),
           PZ_KNOWN(question->until < PZ_WALL_TIME_MAX, question->until),
           question->since != asked->since || question->until != asked->until,
           pz_cell_reference(survey->complete_until));
    pz_scope_lack(answer, survey, asked);
}

char *pz_scope_sentence(const pz_survey *survey)
{
    const pz_question *question = &survey->question;
    guint processes = survey->members->len, sessions = count_sessions(survey);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s process%s in %s session%s", pz_format_count(processes).text,
                    processes == 1 ? "" : "es", pz_format_count(sessions).text,
                    pz_plural(sessions));
    if (question->since)
        g_string_append_printf(text, ", since %s", pz_format_wall_time(question->since).text);
    if (question->until < PZ_WALL_TIME_MAX)
        g_string_append_printf(text, ", until %s", pz_format_wall_time(question->until).text);
    if (survey->complete_until && survey->complete_until < question->until)
        g_string_append_printf(text, "; complete up to %s",
                               pz_format_wall_time(survey->complete_until).text);
    return g_string_free(text, false);
}

char *pz_member_name(const pz_member *member)
{
    const char *app = pz_label_value(member->labels, "app");
    const char *host = pz_label_value(member->labels, "host");
    return g_strdup_printf("%s[%" PRId64 "]%s%s", app ? app : member->session, member->pid,
                           host ? " on " : "", host ? host : "");
}

char *pz_call_url(const pz_member *member, int64_t call)
{
    if (!*member->url)
        return NULL;
    g_autofree char *session = g_uri_escape_string(member->session, NULL, false);
    return g_strdup_printf(call ? "%s/#/%s/timeline?call=%" PRId64 : "%s/#/%s/timeline",
                           member->url, session, call);
}

void pz_place_put(pz_result *rows, const pz_member *member, int64_t call)
{
    if (!member) {
        PZ_PUT(rows, PZ_NULL);
        return;
    }
    g_autofree char *url = pz_call_url(member, call);
    PZ_PUT(pz_result_nest(rows), member->session, pz_cell_reference(call), url);
}

char *pz_values_text(const pz_question *question, const char *const *values)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; question->by[i]; i++) {
        g_autofree char *value = values[i] ? pz_shorten(values[i] + 1, VALUE_CHARACTERS) : NULL;
        if (value)
            g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", question->by[i], value);
    }
    return g_string_free(text, false);
}

static pz_cell cell_of(const char *value)
{
    if (!value || *value != PZ_TAG_NUMBER)
        return pz_cell_text(value ? value + 1 : NULL);
    if (strpbrk(value, ".e"))
        return pz_cell_real(g_ascii_strtod(value + 1, NULL));
    return value[1] == '-' ? pz_cell_int(g_ascii_strtoll(value + 1, NULL, 10))
                           : pz_cell_uint(g_ascii_strtoull(value + 1, NULL, 10));
}

void pz_values_put(pz_result *rows, const pz_question *question, const char *const *values)
{
    size_t count = g_strv_length((char **)question->by), bytes = 0;
    if (count == 0) {
        PZ_PUT(rows, PZ_NULL);
        return;
    }
    for (size_t i = 0; i < count; i++)
        bytes += strlen(question->by[i]) + 1;
    struct {
        pz_row_type type;
        pz_result_column columns[PZ_BY_MAX + 1];
        char names[];
    } *own = g_malloc0(sizeof *own + bytes);
    own->type = (pz_row_type){pz_by_row.name, own->columns};
    pz_result *record = pz_result_nest(rows);
    record->type = record->own_type = own;
    record->column_count = count;
    char *name = own->names;
    for (size_t i = 0; i < count; i++) {
        own->columns[i] = pz_by_row.columns[0];
        own->columns[i].name = name;
        name = g_stpcpy(name, question->by[i]) + 1;
        PZ_PUT(record, cell_of(values[i]));
    }
}

static bool has_values(const pz_survey *survey, int place)
{
    for (guint i = 0; i < survey->groups->len; i++)
        if (((pz_group *)survey->groups->pdata[i])->key.values[place])
            return true;
    return false;
}

static pz_status fail_with_nearest(const char *what, const pz_nearest *nearest, pz_error *err)
{
    return pz_fail(err, PZ_ERR_NOT_FOUND, "there is no %s '%s'%s%s%s", what, nearest->typed,
                   nearest->best ? "; did you mean '" : "", nearest->best ? nearest->best : "",
                   nearest->best ? "'?" : "");
}

/* Looks for a name, or else a zone, among all the calls of the question's time. */
static pz_status check_spelling(const GPtrArray *sources, const pz_question *asked,
                                const char *name, const char *zone, pz_error *err)
{
    pz_question any = {asked->since, asked->until,        .where = &(pz_condition){0},
                       .by = {name}, .kind = asked->kind, .progress = asked->progress};
    g_autoptr(pz_survey) survey = NULL;
    PZ_TRY(pz_survey_take(sources, &any, &survey, err));
    if (survey->groups->len == 0 || (name && has_values(survey, 0)))
        return PZ_OK;
    for (guint i = 0; i < survey->lacks->len; i++)
        if (g_array_index(survey->lacks, pz_lack, i).cause != PZ_LACK_LOST_EVENTS)
            return PZ_OK;

    pz_nearest nearest = {.typed = name ? name : zone};
    for (guint i = 0; name && i < survey->members->len; i++)
        for (char **label = ((pz_member *)survey->members->pdata[i])->labels; *label; label += 2)
            pz_nearest_offer(&nearest, *label);
    for (guint i = 0; zone && i < survey->groups->len; i++) {
        const char *known = ((pz_group *)survey->groups->pdata[i])->key.zone;
        if (strcmp(known, zone) == 0)
            return PZ_OK;
        pz_nearest_offer(&nearest, known);
    }
    return fail_with_nearest(name ? "label or argument" : "zone", &nearest, err);
}

pz_status pz_survey_take_checked(const GPtrArray *sources, const pz_question *question,
                                 pz_survey **out, pz_error *err)
{
    g_autoptr(pz_survey) survey = NULL;
    PZ_TRY(pz_survey_take(sources, question, &survey, err));
    const char *zone = question->zones && !question->zone ? *question->zones : question->zone;
    /* What is no zone's name may be that of an async span or of frames. */
    for (pz_question other = *question;
         zone && !survey->groups->len && ++other.kind < PZ_CALL_KINDS;) {
        pz_survey *found;
        PZ_TRY(pz_survey_take(sources, &other, &found, err));
        bool found_calls = found->groups->len > 0;
        pz_survey_free(found_calls ? survey : found);
        survey = found_calls ? found : survey;
    }
    bool is_empty = survey->groups->len == 0;
    for (const pz_condition *each = question->where; is_empty && each->name; each++)
        PZ_TRY(check_spelling(sources, question, each->name, NULL, err));
    for (int i = 0; !is_empty && question->by[i]; i++)
        if (!has_values(survey, i))
            PZ_TRY(check_spelling(sources, &survey->question, question->by[i], NULL, err));
    /* Over a part of the time, a zone may well have had no calls. */
    if (is_empty && zone && !strpbrk(zone, "*?") && !pz_question_has_range(question))
        PZ_TRY(check_spelling(sources, question, NULL, zone, err));
    *out = g_steal_pointer(&survey);
    return PZ_OK;
}

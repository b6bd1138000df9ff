/* SPDX-License-Identifier: MIT */
/*
 * A summary is used if it lies within its process's range and the next longer one does not. Most
 * processes have the same range, so each series is read once for all of them.
 */
#include "fleet/summaries/merge.h"

#include <string.h>

typedef struct series {
    int64_t id;
    const char *zone, *argument;
    char **split, **unsplit; /* of a whole zone: its arguments with few values, and the others */
} series;

typedef struct span {
    int64_t from, to;
} span;

typedef struct request {
    const pz_member *member;
    const char *argument; /* or "" */
    const pz_condition *condition;
    int by_argument;
    span minutes;
} request;

struct pz_merger {
    pz_database *db;
    pz_survey *survey;
    GArray *series; /* those of the zones that are wanted */
    GHashTable *arguments;
    GHashTable *unsplit;  /* "PROCESS ARGUMENT", where it has too many values in the range */
    GHashTable *requests; /* by process */
    GHashTable *asked;    /* the requests' arguments */
    GArray *spans[PZ_SUMMARY_LEVELS];
    int top_level;
};

static void clear_series(void *item)
{
    g_strfreev(((series *)item)->split);
    g_strfreev(((series *)item)->unsplit);
}

static bool is_named(const pz_question *question, const char *name)
{
    for (const pz_condition *each = question->where; each->name; each++)
        if (strcmp(each->name, name) == 0)
            return true;
    return g_strv_contains(question->by, name);
}

static void note_unsplit(pz_merger *merger, int64_t id, const char *argument)
{
    const pz_question *question = &merger->survey->question;
    sqlite3_stmt *row = pz_database_ask(
        merger->db,
        "SELECT DISTINCT process || ' ' || ? FROM summaries"
        " WHERE series = ? AND level = 0 AND minute BETWEEN ? AND ?",
        "tiii", argument, id, question->since / PZ_MINUTE_NS, (question->until - 1) / PZ_MINUTE_NS);
    while (pz_database_next(merger->db, row))
        g_hash_table_add(merger->unsplit, g_strdup(pz_column_text(row, 0)));
}

static void load_series(pz_merger *merger)
{
    pz_survey *survey = merger->survey;
    sqlite3_stmt *row = pz_database_ask(merger->db, "SELECT * FROM series", "");
    while (pz_database_next(merger->db, row)) {
        series each = {sqlite3_column_int64(row, 0), pz_survey_text(survey, pz_column_text(row, 1)),
                       pz_survey_text(survey, pz_column_text(row, 2)), pz_column_list(row, 3),
                       pz_column_list(row, 4)};
        bool is_wanted = !survey->question.only_processes &&
                         sqlite3_column_int64(row, 5) == survey->question.kind &&
                         pz_survey_wants_zone(survey, each.zone);
        g_hash_table_add(merger->arguments, (char *)each.argument);
        for (char **name = each.unsplit; *name; name++) {
            g_hash_table_add(merger->arguments, (char *)pz_survey_text(survey, *name));
            if (is_wanted && is_named(&survey->question, *name))
                note_unsplit(merger, each.id, *name);
        }
        if (is_wanted)
            g_array_append_val(merger->series, each);
        else
            clear_series(&each);
    }
}

pz_merger *pz_merger_new(pz_database *db, pz_survey *survey)
{
    pz_merger *merger = g_new(pz_merger, 1);
    *merger = (pz_merger){db,
                          survey,
                          g_array_new(false, false, sizeof(series)),
                          g_hash_table_new(g_str_hash, g_str_equal),
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          g_hash_table_new(NULL, NULL)};
    g_array_set_clear_func(merger->series, clear_series);
    for (int level = 0; level < PZ_SUMMARY_LEVELS; level++) {
        merger->spans[level] = g_array_new(false, false, sizeof(span));
        if (survey->question.step % (pz_summary_minutes[level] * PZ_MINUTE_NS) == 0)
            merger->top_level = level;
    }
    load_series(merger);
    return merger;
}

void pz_merger_free(pz_merger *merger)
{
    g_array_unref(merger->series);
    g_hash_table_unref(merger->arguments);
    g_hash_table_unref(merger->unsplit);
    g_hash_table_unref(merger->requests);
    g_hash_table_unref(merger->asked);
    for (int level = 0; level < PZ_SUMMARY_LEVELS; level++)
        g_array_unref(merger->spans[level]);
    g_free(merger);
}

GHashTable *pz_merger_arguments(const pz_merger *merger)
{
    return merger->arguments;
}

bool pz_merger_can_answer(const pz_merger *merger, int64_t process, const pz_plan *plan)
{
    g_autofree char *key =
        plan->argument ? g_strdup_printf("%" G_GINT64_FORMAT " %s", process, plan->argument) : NULL;
    return !plan->has_several_arguments && !(key && g_hash_table_contains(merger->unsplit, key));
}

/* The part of the minutes that whole summaries of that level cover. It may be backwards. */
static span inner_part(span minutes, int level)
{
    int64_t width = pz_summary_minutes[level];
    return (span){(minutes.from + width - 1) / width * width, minutes.to / width * width};
}

static void add_span(GArray *spans, span added)
{
    if (added.from < added.to)
        g_array_append_val(spans, added);
}

void pz_merger_add(pz_merger *merger, int64_t process, const pz_member *member, const pz_plan *plan,
                   int64_t from, int64_t to)
{
    request added = {member,
                     pz_survey_text(merger->survey, plan->argument ? plan->argument : ""),
                     NULL,
                     plan->by_argument,
                     {from, to}};
    for (const pz_condition *each = merger->survey->question.where; each->name; each++)
        if (each->name == plan->where->name)
            added.condition = each;
    g_hash_table_insert(merger->requests, GSIZE_TO_POINTER(process),
                        g_memdup2(&added, sizeof added));
    g_hash_table_add(merger->asked, (char *)added.argument);

    for (int level = 0; level <= merger->top_level; level++) {
        span own = inner_part(added.minutes, level);
        span longer = level < merger->top_level ? inner_part(added.minutes, level + 1) : (span){0};
        if (longer.from >= longer.to)
            longer = (span){own.to, own.to};
        add_span(merger->spans[level], (span){own.from, longer.from});
        add_span(merger->spans[level], (span){longer.to, own.to});
    }
}

static int earliest_first(const void *left, const void *right)
{
    const span *a = left, *b = right;
    return (a->from > b->from) - (a->from < b->from);
}

static void join_spans(GArray *spans)
{
    g_array_sort(spans, earliest_first);
    span *all = (span *)spans->data;
    guint count = 0;
    for (guint i = 0; i < spans->len; i++) {
        if (count && all[i].from <= all[count - 1].to)
            all[count - 1].to = MAX(all[count - 1].to, all[i].to);
        else
            all[count++] = all[i];
    }
    g_array_set_size(spans, count);
}

static bool holds(span minutes, int level, int64_t minute)
{
    int64_t first = minute - minute % pz_summary_minutes[level];
    return minutes.from <= first && first + pz_summary_minutes[level] <= minutes.to;
}

/* A zone that lacks the argument answers with its whole self. */
static bool serves(const series *read, const char *argument)
{
    return *read->argument ? read->argument == argument
                           : !g_strv_contains((const char *const *)read->split, argument);
}

static void add_row(pz_merger *merger, const series *read, int level, sqlite3_stmt *row)
{
    const request *asker =
        g_hash_table_lookup(merger->requests, GSIZE_TO_POINTER(sqlite3_column_int64(row, 0)));
    int64_t minute = asker ? sqlite3_column_int64(row, 1) : 0;
    if (!asker || !holds(asker->minutes, level, minute) || !serves(read, asker->argument) ||
        (level < merger->top_level && holds(asker->minutes, level + 1, minute)))
        return;
    const char *value = *read->argument ? pz_column_text(row, 2) : "";
    if (asker->condition && !(*value && pz_condition_holds(asker->condition, value + 1)))
        return;
    pz_input bytes = pz_column_bytes(row, 3), count = bytes;
    if (!pz_get_number(&count))
        return;

    pz_group_key key =
        pz_survey_key(merger->survey, asker->member, read->zone, minute * PZ_MINUTE_NS);
    if (asker->by_argument >= 0)
        key.values[asker->by_argument] = pz_survey_text(merger->survey, *value ? value : NULL);
    pz_group *group = pz_survey_group(merger->survey, &key);
    if (pz_summary_add(bytes, &group->totals, &group->slowest_call))
        group->slowest_in = group->slowest_call ? asker->member : NULL;
}

static bool is_asked_for(const pz_merger *merger, const series *read)
{
    GHashTableIter arguments;
    g_hash_table_iter_init(&arguments, merger->asked);
    for (void *argument; g_hash_table_iter_next(&arguments, &argument, NULL);)
        if (serves(read, argument))
            return true;
    return false;
}

pz_status pz_merger_run(pz_merger *merger, pz_error *err)
{
    for (int level = 0; level <= merger->top_level; level++) {
        GArray *spans = merger->spans[level];
        join_spans(spans);
        for (guint i = 0; i < merger->series->len * spans->len; i++) {
            const series *read = &g_array_index(merger->series, series, i / spans->len);
            span minutes = g_array_index(spans, span, i % spans->len);
            if (!pz_progress_step(merger->survey->question.progress, 0, 0))
                return pz_fail_cancelled(err);
            if (!is_asked_for(merger, read))
                continue;
            sqlite3_stmt *row =
                pz_database_ask(merger->db,
                                "SELECT process, minute, value, totals FROM summaries"
                                " WHERE series = ? AND level = ? AND minute >= ? AND minute < ?",
                                "iiii", read->id, (int64_t)level, minutes.from, minutes.to);
            while (pz_database_next(merger->db, row))
                add_row(merger, read, level, row);
        }
    }
    return PZ_OK;
}

/* SPDX-License-Identifier: MIT */
/* A survey takes three queries: the collectors, the processes, and the merged summaries. */
#include "fleet/clickhouse/cluster.h"

#include <inttypes.h>
#include <string.h>

#include "base/http_client.h"
#include "fleet/clickhouse/merge_sql.h"
#include "fleet/sources/remote.h"
#include "query/wording.h"

#define LATE_NS (20 * PZ_SECOND_NS)
/* This long after a collector was last heard of, its programs are taken to have moved. */
#define GONE_NS (86400 * PZ_SECOND_NS)

typedef struct cluster {
    pz_source source;
    pz_clickhouse *clickhouse;
    pz_collector_name collector;
    pz_source *own;
    const char *token;
} cluster;

typedef struct surveyor {
    cluster *cluster;
    pz_survey *survey;
    bool lacks_shard;
    GString *collectors, *processes, *groups; /* the queries' rows */
    GHashTable *urls;                         /* by collector */
    GHashTable *arguments; /* the question's names that no process has as a label */
    const char *argument;
    GHashTable *members; /* by "COLLECTOR SESSION PROCESS" */
} surveyor;

/* Only a query that fails with every shard and works without some lacks a shard. */
static pz_status select_rows(surveyor *s, const char *sql, GString *rows, pz_error *err)
{
    g_autofree char *whole = g_strconcat(sql, " FORMAT RowBinary", NULL);
    pz_statement statement = {whole, .skips_shards = s->lacks_shard,
                              .progress = s->survey->question.progress};
    pz_status status = pz_clickhouse_run(s->cluster->clickhouse, &statement, rows, err);
    if (status != PZ_ERR_STATE || s->lacks_shard)
        return status;
    statement.skips_shards = s->lacks_shard = true;
    return pz_clickhouse_run(s->cluster->clickhouse, &statement, rows, err);
}

static const char *get_text(const surveyor *s, pz_input *in)
{
    g_autofree char *text = pz_get_text(in);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return pz_survey_text(s->survey, valid);
}

static int64_t get_int(pz_input *in)
{
    return (int64_t)pz_get_fixed(in, 8);
}

static int64_t get_time(pz_input *in)
{
    int64_t time = get_int(in);
    return CLAMP(time, 0, PZ_WALL_TIME_MAX);
}

static pz_input rows_in(const GString *rows)
{
    return pz_input_of(rows->str, rows->len);
}

static bool has_row(const pz_input *in)
{
    return pz_input_left(in) && !in->failed;
}

/* The page links to it, so it has to be a plain http or https URL. */
static const char *get_url(const surveyor *s, pz_input *in)
{
    g_autofree char *url = pz_url_base(get_text(s, in));
    return pz_survey_text(s->survey, url ? url : "");
}

static void read_collectors(const surveyor *s)
{
    const pz_question *question = &s->survey->question;
    for (pz_input in = rows_in(s->collectors); has_row(&in);) {
        const char *id = get_text(s, &in), *url = get_url(s, &in);
        int64_t heard = get_time(&in), complete_until = get_time(&in);
        g_hash_table_insert(s->urls, (char *)id, (char *)url);
        if (pz_get_fixed(&in, 1) || question->since > heard + GONE_NS)
            continue;
        pz_survey_note_delay(s->survey, complete_until);
        if (complete_until < MIN(question->until, pz_wall_now() - LATE_NS))
            pz_survey_lack(s->survey, PZ_LACK_BEHIND, "the collector %s has %s%s", url,
                           complete_until ? "shipped nothing after "
                                          : "not shipped all that it holds",
                           complete_until ? pz_format_wall_time(complete_until).text : "");
    }
}

typedef struct process_row {
    pz_member member;
    uint64_t lost_events;
    int64_t gap_from, gap_to;
    const char *damage;
} process_row;

/* The labels' array is for g_free(); its texts are the survey's. */
static process_row get_process(const surveyor *s, pz_input *in)
{
    process_row row = {{&s->cluster->source}};
    pz_member *member = &row.member;
    member->collector = get_text(s, in);
    member->session = get_text(s, in);
    member->process = (uint32_t)pz_get_fixed(in, 4);
    member->url = get_url(s, in);
    if (strcmp(member->collector, s->cluster->collector.id) == 0)
        member->url = "";
    else if (g_hash_table_contains(s->urls, member->collector))
        member->url = g_hash_table_lookup(s->urls, member->collector);
    member->pid = get_int(in);
    size_t count = pz_get_at_most(in, pz_input_left(in));
    member->labels = g_new0(char *, 2 * count + 1);
    for (size_t i = 0; i < count; i++)
        member->labels[2 * i] = (char *)get_text(s, in);
    if (pz_get_number(in) != count)
        pz_input_fail(in);
    for (size_t i = 0; i < count; i++)
        member->labels[2 * i + 1] = (char *)get_text(s, in);
    member->start = get_time(in);
    member->end = get_time(in);
    row.lost_events = pz_get_fixed(in, 8);
    row.gap_from = get_time(in);
    row.gap_to = get_time(in);
    row.damage = get_text(s, in);
    return row;
}

static pz_status find_argument(surveyor *s, const GArray *rows, pz_error *err)
{
    const pz_question *question = &s->survey->question;
    for (const pz_condition *each = question->where; each->name; each++)
        g_hash_table_add(s->arguments, each->name);
    for (const char *const *name = question->by; *name; name++)
        g_hash_table_add(s->arguments, (char *)*name);
    for (guint i = 0; i < rows->len; i++)
        for (char **label = g_array_index(rows, process_row, i).member.labels; *label; label += 2)
            g_hash_table_remove(s->arguments, *label);

    guint count;
    g_autofree const char **names =
        (const char **)g_hash_table_get_keys_as_array(s->arguments, &count);
    if (count > 1 && rows->len)
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "neither '%s' nor '%s' is a label, and ClickHouse's summaries have one "
                       "argument at a time",
                       names[0], names[1]);
    s->argument = names[0];
    return PZ_OK;
}

static char *name_member(const char *collector, const char *session, uint32_t process)
{
    return g_strdup_printf("%s %s %u", collector, session, process);
}

static pz_status admit_processes(const surveyor *s, const GArray *rows, pz_error *err)
{
    pz_survey *survey = s->survey;
    g_autoptr(GHashTable) lossy = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < rows->len; i++) {
        const process_row *row = &g_array_index(rows, process_row, i);
        const pz_member *member = &row->member;
        pz_plan plan;
        PZ_TRY(pz_plan_make(&survey->question, member->labels, s->arguments, &plan, err));
        if (plan.is_excluded)
            continue;
        g_hash_table_insert(s->members,
                            name_member(member->collector, member->session, member->process),
                            (pz_member *)pz_survey_admit(survey, member));
        if (row->lost_events && g_hash_table_add(lossy, (char *)member->session)) {
            survey->lost_events += row->lost_events;
            survey->lossy_sessions++;
        }
        if (*row->damage)
            pz_survey_lack(survey, PZ_LACK_DAMAGE, "in %s, %s", member->session, row->damage);
        if (row->gap_from < survey->question.until && row->gap_to > survey->question.since)
            pz_survey_lack(
                survey, PZ_LACK_RETENTION,
                "retention dropped calls of %s from %s to %s before they were summarized",
                member->session, pz_format_wall_time(row->gap_from).text,
                pz_format_wall_time(row->gap_to).text);
    }
    return PZ_OK;
}

static const char *tag(const surveyor *s, char kind, const char *text)
{
    g_autofree char *tagged = g_strdup_printf("%c%s", kind, text);
    return pz_survey_text(s->survey, tagged);
}

/* Gives whether the calls' argument had too many values to be split. */
static bool get_key(const surveyor *s, pz_input *in, pz_group_key *key)
{
    const pz_question *question = &s->survey->question;
    const char **of_argument = NULL;
    *key = (pz_group_key){get_text(s, in)};
    for (int i = 0; question->by[i]; i++) {
        bool is_argument = g_strcmp0(question->by[i], s->argument) == 0;
        uint64_t type = is_argument ? pz_get_fixed(in, 1) : 0;
        const char *text = get_text(s, in);
        if (type || *text)
            key->values[i] = tag(s, type == 2 ? PZ_TAG_NUMBER : PZ_TAG_TEXT, text);
        of_argument = is_argument ? &key->values[i] : of_argument;
    }
    bool is_unsplit = s->argument && pz_get_fixed(in, 1);
    if (is_unsplit && of_argument)
        *of_argument = pz_survey_text(s->survey, PZ_VALUE_OF_THE_REST);
    key->time = question->step ? (int64_t)pz_get_fixed(in, 4) * PZ_SECOND_NS : 0;
    return is_unsplit;
}

static void get_totals(pz_input *in, pz_totals *totals)
{
    totals->count = pz_get_fixed(in, 8);
    totals->total = pz_get_fixed(in, 8);
    totals->nested = pz_get_fixed(in, 8);
    totals->self = pz_get_fixed(in, 8);
    totals->min = get_time(in);
    totals->max = get_time(in);
    size_t count = pz_get_at_most(in, PZ_BUCKETS);
    pz_input buckets = pz_get_bytes(in, 2 * count);
    if (pz_get_number(in) != count)
        pz_input_fail(in);
    for (size_t i = 0; i < count && !in->failed; i++) {
        uint64_t bucket = pz_get_fixed(&buckets, 2);
        pz_histogram_add_bucket(&totals->histogram, (uint32_t)MIN(bucket, PZ_BUCKETS - 1),
                                pz_get_fixed(in, 8));
    }
}

static bool read_groups(const surveyor *s)
{
    pz_survey *survey = s->survey;
    bool is_condition = false;
    for (const pz_condition *each = survey->question.where; each->name; each++)
        is_condition |= g_strcmp0(each->name, s->argument) == 0;
    uint64_t unsplit_calls = 0;
    pz_input in = rows_in(s->groups);
    while (has_row(&in)) {
        pz_group_key key;
        bool is_unsplit = get_key(s, &in, &key);
        const char *collector = get_text(s, &in), *session = get_text(s, &in);
        g_autofree char *name = name_member(collector, session, (uint32_t)pz_get_fixed(&in, 4));
        const pz_member *member = g_hash_table_lookup(s->members, name);
        int64_t slowest_call = get_int(&in);
        pz_totals totals = {0};
        get_totals(&in, &totals);

        /* A process that is not listed began after the list was read. */
        key.member = survey->question.by_process ? member : NULL;
        bool is_wanted = totals.count && pz_survey_wants_zone(survey, key.zone) &&
                         (member || !survey->question.by_process);
        unsplit_calls += is_wanted && is_unsplit ? totals.count : 0;
        if (is_wanted && !(is_unsplit && is_condition)) {
            pz_group *group = pz_survey_group(survey, &key);
            pz_group_offer_slowest(group, totals.max, member, slowest_call);
            pz_totals_merge(&group->totals, &totals);
        }
        pz_totals_clear(&totals);
    }
    if (unsplit_calls)
        pz_survey_lack(survey, PZ_LACK_LEFT_OUT,
                       "the summaries do not have the %s of %s call%s, as it had too many values; "
                       "ask a collector's folder",
                       s->argument, pz_format_count(unsplit_calls).text, pz_plural(unsplit_calls));
    return !in.failed;
}

static void clear_process_row(void *row)
{
    g_free(((process_row *)row)->member.labels);
}

/* Asks all that it needs before it adds anything, so that a failure leaves the survey empty. */
static pz_status ask_clickhouse(surveyor *s, pz_error *err)
{
    const pz_question *question = &s->survey->question;
    PZ_TRY(select_rows(
        s, "SELECT collector, url, heard_ns, complete_until_ns, stopped FROM collectors FINAL",
        s->collectors, err));
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql,
                    "SELECT collector, session, process, url, pid, label_names, label_values, "
                    "start_ns, end_ns, lost_events, gap_from_ns, gap_to_ns, damage FROM processes "
                    "FINAL WHERE end_ns >= %" PRId64 " AND start_ns < %" PRId64,
                    question->since, question->until);
    PZ_TRY(select_rows(s, sql->str, s->processes, err));
    read_collectors(s);
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(process_row));
    g_array_set_clear_func(rows, clear_process_row);
    pz_input in = rows_in(s->processes);
    while (has_row(&in)) {
        process_row row = get_process(s, &in);
        g_array_append_val(rows, row);
    }
    PZ_TRY(find_argument(s, rows, err));
    if (rows->len && !question->only_processes) {
        pz_write_merge_sql(question, s->argument, g_string_truncate(sql, 0));
        PZ_TRY(select_rows(s, sql->str, s->groups, err));
    }
    PZ_TRY(admit_processes(s, rows, err));
    if (in.failed || !read_groups(s))
        return pz_fail(err, PZ_ERR_FORMAT,
                       "ClickHouse's tables are not as this release makes them");
    if (s->lacks_shard)
        pz_survey_lack(s->survey, PZ_LACK_UNREACHABLE,
                       "a ClickHouse shard did not answer, so its sessions are missing");
    return PZ_OK;
}

static pz_status survey_cluster(pz_source *source, pz_survey *survey, pz_error *err)
{
    cluster *self = (cluster *)source;
    g_autoptr(GString) collectors = g_string_new(NULL), processes = g_string_new(NULL),
                       groups = g_string_new(NULL);
    g_autoptr(GHashTable) urls = g_hash_table_new(g_str_hash, g_str_equal),
                          arguments = g_hash_table_new(g_str_hash, g_str_equal),
                          members = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pz_survey_widen(survey);
    pz_error why;
    pz_status status = ask_clickhouse(&(surveyor){self, survey, false, collectors, processes,
                                                  groups, urls, arguments, NULL, members},
                                      &why);
    if (status != PZ_ERR_IO && status != PZ_ERR_STATE)
        return status == PZ_OK ? PZ_OK : pz_fail(err, status, "%s", why.message);
    pz_survey_lack(survey, PZ_LACK_UNREACHABLE,
                   "this has only one collector's sessions, as ClickHouse failed: %s", why.message);
    return self->own->survey(self->own, survey, err);
}

static pz_status explain(pz_source *source, const pz_member *member, const pz_question *question,
                         int64_t over, GString *json, pz_error *err)
{
    cluster *self = (cluster *)source;
    if (!*member->collector || strcmp(member->collector, self->collector.id) == 0)
        return self->own->explain(self->own, member, question, over, json, err);

    /* A client names a collector by its id, so it cannot choose where the token is sent. */
    g_autoptr(GString) url = g_string_new(member->url);
    if (url->len == 0) {
        g_autoptr(GString) sql =
            g_string_new("SELECT url FROM collectors FINAL WHERE collector = ");
        pz_sql_add_text(sql, member->collector);
        g_string_append(sql, " LIMIT 1 FORMAT TabSeparatedRaw");
        PZ_TRY(pz_clickhouse_run(
            self->clickhouse,
            &(pz_statement){sql->str, .skips_shards = true, .progress = question->progress}, url,
            err));
    }
    g_autofree char *base = pz_url_base(g_strchomp(url->str));
    if (!base)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "its collector's address is not known");
    pz_member there = *member;
    there.collector = "";
    return pz_server_explain(base, self->token, &there, question, over, json, err);
}

/* ClickHouse has no single calls, so each collector that had programs at the time is asked. */
static pz_status look_up(pz_source *source, pz_lookup *lookup, pz_error *err)
{
    cluster *self = (cluster *)source;
    PZ_TRY(self->own->look_up(self->own, lookup, err));
    if (lookup->is_own_only)
        return PZ_OK;
    g_autoptr(pz_survey) listing = pz_survey_new(&lookup->survey->question);
    PZ_TRY(survey_cluster(source, listing, err));
    for (guint i = 0; i < listing->lacks->len; i++) {
        const pz_lack *lack = &g_array_index(listing->lacks, pz_lack, i);
        pz_survey_lack(lookup->survey, lack->cause, "%s", lack->message);
    }

    g_autoptr(GHashTable) asked = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < listing->members->len; i++) {
        const pz_member *member = listing->members->pdata[i];
        if (!*member->collector || strcmp(member->collector, self->collector.id) == 0 ||
            !g_hash_table_add(asked, (char *)member->collector))
            continue;
        g_autofree char *base = pz_url_base(member->url);
        pz_error why = {.message = "its address is not known"};
        pz_status status =
            base ? pz_server_look_up(source, base, self->token, member->collector, lookup, &why)
                 : PZ_ERR_NOT_FOUND;
        if (status == PZ_ERR_CANCELLED)
            return pz_fail_cancelled(err);
        if (status != PZ_OK)
            pz_survey_lack(lookup->survey, PZ_LACK_UNREACHABLE,
                           "requests were not followed into one collector: %s", why.message);
    }
    return PZ_OK;
}

static void free_cluster(pz_source *source)
{
    g_free(source);
}

pz_source *pz_cluster_source_new(pz_clickhouse *clickhouse, pz_collector_name collector,
                                 pz_source *own, const char *token)
{
    cluster self = {
        {survey_cluster, explain, look_up, free_cluster}, clickhouse, collector, own, token};
    return g_memdup2(&self, sizeof self);
}

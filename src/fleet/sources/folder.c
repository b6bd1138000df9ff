/* SPDX-License-Identifier: MIT */
/*
 * The source that is a folder of traces. For each session, the whole minutes that are summarized
 * come from the summaries, and the rest of the range from the trace.
 */
#include <string.h>

#include "fleet/requests/lookup.h"
#include "fleet/sources/sources.h"
#include "fleet/summaries/changes.h"
#include "fleet/summaries/merge.h"

enum {
    /* What a hurried source will read from traces that are summarized. */
    HURRIED_TRACES_MAX = 200,
    HURRIED_STEPS_MAX = 1000
};

typedef struct folder {
    pz_source source;
    char *dir;
    bool is_hurried;
} folder;

typedef struct stored_process {
    int64_t id;
    pz_member member;
    char *labels;
} stored_process;

typedef struct session {
    const pz_listed_trace *listed;
    int64_t id; /* 0 if it has no summaries */
    bool is_stale;
    int64_t origin, summarized_at, gap_from, gap_to;
    uint64_t lost_events;
    char *damage;
    int64_t start, end; /* of all its processes */
    GArray *processes;
    int64_t from, to; /* the minutes that are taken from summaries */
} session;

typedef struct surveyor {
    folder *source;
    pz_survey *survey;
    pz_database *db;
    pz_merger *merger;
    int64_t kept_from;
    session *current;
} surveyor;

static void clear_process(void *process)
{
    g_free(((stored_process *)process)->labels);
}

static void clear_session(void *item)
{
    g_free(((session *)item)->damage);
    g_array_unref(((session *)item)->processes);
}

static void load_sessions(pz_database *db, GArray *sessions)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < sessions->len; i++) {
        session *each = &g_array_index(sessions, session, i);
        g_hash_table_insert(by_name, each->listed->session, each);
    }
    sqlite3_stmt *row = pz_database_ask(db,
                                        "SELECT name, id, stamp, origin, summarized_at, gap_from,"
                                        " gap_to, lost_events, damage FROM sessions WHERE origin",
                                        "");
    while (pz_database_next(db, row)) {
        session *each = g_hash_table_lookup(by_name, pz_column_text(row, 0));
        if (!each)
            continue;
        each->id = sqlite3_column_int64(row, 1);
        each->is_stale = sqlite3_column_int64(row, 2) != each->listed->stamp;
        each->origin = sqlite3_column_int64(row, 3);
        each->summarized_at = sqlite3_column_int64(row, 4);
        each->gap_from = sqlite3_column_int64(row, 5);
        each->gap_to = sqlite3_column_int64(row, 6);
        each->lost_events = (uint64_t)sqlite3_column_int64(row, 7);
        each->damage = g_strdup((const char *)sqlite3_column_text(row, 8));
        g_hash_table_insert(by_id, GSIZE_TO_POINTER(each->id), each);
    }
    row = pz_database_ask(db, "SELECT session, id, number, pid, start, end, labels FROM processes",
                          "");
    while (pz_database_next(db, row)) {
        session *each = g_hash_table_lookup(by_id, GSIZE_TO_POINTER(sqlite3_column_int64(row, 0)));
        if (!each)
            continue;
        stored_process process = {sqlite3_column_int64(row, 1),
                                  {.session = each->listed->session,
                                   .process = (uint32_t)sqlite3_column_int64(row, 2),
                                   .pid = sqlite3_column_int64(row, 3),
                                   .start = sqlite3_column_int64(row, 4),
                                   .end = sqlite3_column_int64(row, 5)},
                                  g_strdup(pz_column_text(row, 6))};
        each->start = MIN(each->start, process.member.start);
        each->end = MAX(each->end, process.member.end);
        g_array_append_val(each->processes, process);
    }
}

static bool overlaps(const pz_question *question, int64_t start, int64_t end)
{
    return start < question->until && end >= question->since;
}

static bool is_cut_at(const session *each, int64_t time)
{
    return time % PZ_MINUTE_NS && each->start < time && time <= each->end;
}

/* Gives up what would take many traces to be opened. */
static void hurry(pz_survey *survey, GArray *sessions)
{
    const pz_question *question = &survey->question;
    int64_t cut = 0, stale = 0, steps = 0;
    for (guint i = 0; i < sessions->len; i++) {
        const session *each = &g_array_index(sessions, session, i);
        stale += each->is_stale;
        cut += is_cut_at(each, question->since) || is_cut_at(each, question->until);
        if (question->step % PZ_MINUTE_NS && overlaps(question, each->start, each->end))
            steps += 1 + (MIN(each->end, question->until) - MAX(each->start, question->since)) /
                             question->step;
    }
    if (cut > HURRIED_TRACES_MAX || steps > HURRIED_STEPS_MAX)
        pz_survey_widen(survey);
    for (guint i = 0; i < sessions->len && stale > HURRIED_TRACES_MAX; i++) {
        session *each = &g_array_index(sessions, session, i);
        if (each->is_stale)
            pz_survey_note_delay(survey, each->summarized_at);
        each->is_stale = false;
    }
}

static void choose_minutes(const surveyor *s, session *each)
{
    const pz_question *question = &s->survey->question;
    bool is_left_cut = each->is_stale || each->start < question->since;
    bool is_right_cut = each->is_stale || each->end >= question->until;
    each->from = (question->since + (is_left_cut ? PZ_MINUTE_NS - 1 : 0)) / PZ_MINUTE_NS;
    each->to = (question->until + (is_right_cut ? 0 : PZ_MINUTE_NS - 1)) / PZ_MINUTE_NS;
    each->from = MAX(each->from, s->kept_from);
}

static bool needs_left(const pz_question *question, const session *each)
{
    return MAX(question->since, each->is_stale ? 0 : each->start) < each->from * PZ_MINUTE_NS;
}

static bool needs_right(const pz_question *question, const session *each)
{
    return MIN(question->until, each->is_stale ? INT64_MAX : each->end + 1) >
           each->to * PZ_MINUTE_NS;
}

static pz_status can_use_summaries(const surveyor *s, const session *each, bool *can, pz_error *err)
{
    const pz_question *question = &s->survey->question;
    *can = each->id && question->step % PZ_MINUTE_NS == 0 &&
           !overlaps(question, each->gap_from, each->gap_to - 1);
    for (guint i = 0; *can && i < each->processes->len; i++) {
        const stored_process *process = &g_array_index(each->processes, stored_process, i);
        g_auto(GStrv) labels = g_strsplit(process->labels, "\n", -1);
        pz_plan plan;
        PZ_TRY(pz_plan_make(question, labels, pz_merger_arguments(s->merger), &plan, err));
        *can = plan.is_excluded || pz_merger_can_answer(s->merger, process->id, &plan);
    }
    return PZ_OK;
}

static pz_status take_from_summaries(const surveyor *s, const session *each, pz_error *err)
{
    pz_survey *survey = s->survey;
    guint members_before = survey->members->len;
    for (guint i = 0; i < each->processes->len; i++) {
        const stored_process *process = &g_array_index(each->processes, stored_process, i);
        g_auto(GStrv) labels = g_strsplit(process->labels, "\n", -1);
        pz_member member = process->member;
        member.source = &s->source->source;
        member.labels = labels;
        pz_plan plan;
        PZ_TRY(pz_plan_make(&survey->question, labels, pz_merger_arguments(s->merger), &plan, err));
        if (!plan.is_excluded && overlaps(&survey->question, member.start, member.end))
            pz_merger_add(s->merger, process->id, pz_survey_admit(survey, &member), &plan,
                          each->from, each->to);
    }
    if (survey->members->len == members_before)
        return PZ_OK;
    survey->lost_events += each->lost_events;
    survey->lossy_sessions += each->lost_events > 0;
    if (each->damage)
        pz_survey_lack(survey, PZ_LACK_DAMAGE, "in %s, %s", each->listed->session, each->damage);
    return PZ_OK;
}

static void ask_for_summaries(void *context, const pz_member *member, const pz_plan *plan)
{
    const surveyor *s = context;
    for (guint i = 0; i < s->current->processes->len; i++) {
        const stored_process *process = &g_array_index(s->current->processes, stored_process, i);
        if (process->member.process == member->process)
            pz_merger_add(s->merger, process->id, member, plan, s->current->from, s->current->to);
    }
}

/* A part of a minute cannot be read once retention has thinned it, so the whole one is taken. */
static pz_status fit_minutes_to_trace(const surveyor *s, session *each, pz_trace *trace,
                                      pz_error *err)
{
    const pz_question *question = &s->survey->question;
    const pz_trace_info *info = pz_trace_describe(trace);
    int64_t changed = info->wall_start_ns == each->origin ? PZ_NO_MINUTE : 0;
    g_autoptr(GArray) counted = pz_counted_load(s->db, each->id);
    g_autoptr(GArray) processes = pz_trace_processes(trace);
    for (guint i = 0; each->is_stale && changed && i < processes->len; i++)
        PZ_TRY(pz_find_first_change(trace, &g_array_index(processes, pz_traced_process, i),
                                    question->kind, counted, &changed, err));
    each->to = MIN(each->to, changed);

    int64_t detail = info->detail_from ? each->origin + info->detail_from : 0;
    bool is_left_thin = needs_left(question, each) && question->since < detail;
    bool is_right_thin = needs_right(question, each) && each->to * PZ_MINUTE_NS < detail;
    if (!is_left_thin && !is_right_thin)
        return PZ_OK;
    if (is_left_thin)
        each->from = question->since / PZ_MINUTE_NS;
    if (is_right_thin)
        each->to = (question->until + PZ_MINUTE_NS - 1) / PZ_MINUTE_NS;
    if (each->from < s->kept_from || each->to > changed)
        each->to = each->from;
    else if (is_cut_at(each, question->since) || is_cut_at(each, question->until))
        pz_survey_lack(s->survey, PZ_LACK_WIDENED_UNEVENLY,
                       "retention has left only summaries of that time in %s, so its calls count "
                       "for whole minutes",
                       each->listed->session);
    return PZ_OK;
}

static pz_status take_session(surveyor *s, session *each, pz_error *err)
{
    const pz_question *question = &s->survey->question;
    bool is_known = each->id && !each->is_stale, is_summarized;
    if (is_known && !overlaps(question, each->start, each->end))
        return PZ_OK;
    PZ_TRY(can_use_summaries(s, each, &is_summarized, err));
    choose_minutes(s, each);
    if (is_known && (question->only_processes || (is_summarized && !needs_left(question, each) &&
                                                  !needs_right(question, each))))
        return take_from_summaries(s, each, err);

    g_autoptr(pz_trace) trace = NULL;
    pz_error why;
    if (pz_trace_open(each->listed->path, &trace, &why) || pz_trace_hold(trace, &why)) {
        pz_survey_lack(s->survey, PZ_LACK_DAMAGE, "%s", why.message);
        return PZ_OK;
    }
    if (is_summarized && !question->only_processes)
        PZ_TRY(fit_minutes_to_trace(s, each, trace, err));
    s->current = each;
    return pz_survey_read_trace(
        s->survey, trace,
        &(pz_reading_job){&s->source->source, each->listed->session, each->from * PZ_MINUTE_NS,
                          each->to * PZ_MINUTE_NS, is_summarized ? ask_for_summaries : NULL, s},
        err);
}

static pz_status take_sessions(surveyor *s, GArray *sessions, pz_error *err)
{
    if (s->db) {
        load_sessions(s->db, sessions);
        s->kept_from = pz_database_kept_from(s->db);
    }
    if (s->source->is_hurried)
        hurry(s->survey, sessions);
    g_autoptr(pz_merger) merger = s->merger = s->db ? pz_merger_new(s->db, s->survey) : NULL;
    for (guint i = 0; i < sessions->len; i++) {
        if (!pz_progress_step(s->survey->question.progress, i, sessions->len))
            return pz_fail_cancelled(err);
        PZ_TRY(take_session(s, &g_array_index(sessions, session, i), err));
    }
    return merger ? pz_merger_run(merger, err) : PZ_OK;
}

static pz_status survey_folder(pz_source *source, pz_survey *survey, pz_error *err)
{
    folder *self = (folder *)source;
    g_autoptr(GArray) listed = NULL;
    PZ_TRY(pz_list_traces(self->dir, &listed, err));
    g_autoptr(GArray) sessions = g_array_sized_new(false, false, sizeof(session), listed->len);
    g_array_set_clear_func(sessions, clear_session);
    for (guint i = 0; i < listed->len; i++) {
        session added = {&g_array_index(listed, pz_listed_trace, i), .start = PZ_WALL_TIME_MAX,
                         .processes = g_array_new(false, false, sizeof(stored_process))};
        g_array_set_clear_func(added.processes, clear_process);
        g_array_append_val(sessions, added);
    }

    g_autoptr(pz_database) db = NULL;
    if (pz_database_open(self->dir, false, &db, NULL) != PZ_OK)
        return take_sessions(&(surveyor){self, survey}, sessions, err);
    pz_database_begin(db);
    return pz_database_end(db, take_sessions(&(surveyor){self, survey, db}, sessions, err), err);
}

static pz_status explain(pz_source *source, const pz_member *member, const pz_question *question,
                         int64_t over, GString *json, pz_error *err)
{
    g_autoptr(GArray) listed = NULL;
    PZ_TRY(pz_list_traces(((folder *)source)->dir, &listed, err));
    for (guint i = 0; i < listed->len; i++) {
        const pz_listed_trace *each = &g_array_index(listed, pz_listed_trace, i);
        if (strcmp(each->session, member->session) == 0)
            return pz_explain_process(each->path, member->process, question, over, json, err);
    }
    return pz_fail(err, PZ_ERR_NOT_FOUND, "there is no session '%.200s'", member->session);
}

static pz_status look_up(pz_source *source, pz_lookup *lookup, pz_error *err)
{
    g_autoptr(GArray) listed = NULL;
    PZ_TRY(pz_list_traces(((folder *)source)->dir, &listed, err));
    for (guint i = 0; i < listed->len; i++) {
        const pz_listed_trace *each = &g_array_index(listed, pz_listed_trace, i);
        /* A trace that was last written before that time has no call of it. */
        if (each->changed_at >= lookup->survey->question.since)
            PZ_TRY(pz_look_up_in_trace(lookup, source, each->session, each->path, err));
    }
    return PZ_OK;
}

static void free_folder(pz_source *source)
{
    g_free(((folder *)source)->dir);
    g_free(source);
}

pz_source *pz_folder_source_new(const char *dir, bool hurried)
{
    folder self = {{survey_folder, explain, look_up, free_folder}, g_strdup(dir), hurried};
    return g_memdup2(&self, sizeof self);
}

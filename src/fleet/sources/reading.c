/* SPDX-License-Identifier: MIT */
/* Asks a trace what `report` would, once for each process and step. */
#include "fleet/sources/reading.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "query/calls/split.h"
#include "query/names.h"
#include "query/result/render.h"
#include "query/why/why.h"
#include "store/labels.h"

enum {
    ZONES_WITH_SLOWEST_CALL = 200
};

static void clear_process(void *item)
{
    pz_traced_process *process = item;
    g_strfreev(process->member.labels);
    for (int kind = 0; kind < PZ_CALL_KINDS; kind++)
        g_array_unref(process->tracks[kind]);
}

/* PZ_CALL_KINDS if its spans are not calls. */
static pz_call_kind call_kind_of(pz_kind kind)
{
    return kind == PZ_KIND_ZONE    ? PZ_CALLS_OF_ZONES
           : kind == PZ_KIND_ASYNC ? PZ_CALLS_ASYNC
           : kind == PZ_KIND_FRAME ? PZ_CALLS_FRAMES
                                   : PZ_CALL_KINDS;
}

static int64_t time_of_day(const pz_trace *trace, int64_t time)
{
    int64_t origin = CLAMP(pz_trace_describe(trace)->wall_start_ns, 0, PZ_WALL_TIME_MAX);
    return origin ? CLAMP(origin + time, 0, PZ_WALL_TIME_MAX - 1) : 0;
}

GArray *pz_trace_processes(pz_trace *trace)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    GArray *processes = g_array_new(false, false, sizeof(pz_traced_process));
    g_array_set_clear_func(processes, clear_process);
    g_autofree guint *places = g_new0(guint, pz_catalog_process_count(catalog) + 1);

    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++) {
        const pz_track_info *track = pz_catalog_track(catalog, id);
        pz_call_kind kind = call_kind_of(track->kind);
        pz_track_extent extent =
            kind < PZ_CALL_KINDS ? pz_trace_track_extent(trace, id) : (pz_track_extent){0};
        if (!extent.span_count)
            continue;
        const pz_process_info *info = pz_catalog_process(catalog, track->process);
        if (!places[info->id]) {
            pz_traced_process added = {{.process = info->id,
                                        .pid = info->pid,
                                        .labels = pz_labels_of(catalog, info->id),
                                        .start = INT64_MAX}};
            for (int each = 0; each < PZ_CALL_KINDS; each++)
                added.tracks[each] = g_array_new(false, false, sizeof(uint32_t));
            places[info->id] = g_array_append_val(processes, added)->len;
        }
        pz_traced_process *own = &g_array_index(processes, pz_traced_process, places[info->id] - 1);
        own->member.start = MIN(own->member.start, time_of_day(trace, extent.start));
        own->member.end = MAX(own->member.end, time_of_day(trace, extent.end));
        g_array_append_val(own->tracks[kind], id);
    }
    return processes;
}

GHashTable *pz_trace_argument_names(const pz_trace *trace)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t id = 1; id <= pz_catalog_site_count(catalog); id++) {
        const pz_site_info *site = pz_catalog_site(catalog, id);
        for (uint32_t i = 0; call_kind_of(site->kind) < PZ_CALL_KINDS && i < site->parameter_count;
             i++)
            g_hash_table_add(names, (char *)site->parameters[i].name);
    }
    return names;
}

pz_selection pz_select_between(const pz_trace *trace, const GArray *tracks, int64_t since,
                               int64_t until)
{
    int64_t origin = time_of_day(trace, 0);
    const uint32_t *ids = tracks && tracks->len ? (uint32_t *)tracks->data : NULL;
    return (pz_selection){ids ? pz_catalog_track(pz_trace_catalog(trace), *ids)->kind
                              : PZ_KIND_ZONE,
                          ids, ids ? tracks->len : 0, since > 0 ? since - origin : INT64_MIN,
                          until < PZ_WALL_TIME_MAX ? until - origin : INT64_MAX};
}

char *pz_row_zone(const pz_stats_row *row)
{
    const char *name = row->site->name;
    return g_utf8_validate(name, -1, NULL) ? g_strdup(name) : pz_text_printable(name);
}

char *pz_row_value(const pz_stats_row *row)
{
    const pz_by *by = row->by;
    if (!by || !by->value.present)
        return by && by->is_rest ? g_strdup(PZ_VALUE_OF_THE_REST) : NULL;
    bool is_number = by->value.type <= PZ_VALUE_DOUBLE && isfinite(by->value.number);
    return g_strdup_printf("%c%s", is_number ? PZ_TAG_NUMBER : PZ_TAG_TEXT,
                           by->label + strlen(by->name) + 1);
}

int64_t pz_row_slowest(pz_trace *trace, const pz_selection *selection, const pz_stats_row *row)
{
    if (row->slowest_call)
        return row->slowest_call;
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    if (pz_sites_named(pz_trace_catalog(trace), row->site->kind, row->site->name, sites, NULL))
        return 0;
    pz_scan_filter filter = pz_scan_all(*selection);
    filter.sites = (uint32_t *)sites->data;
    filter.site_count = sites->len;
    filter.min_duration = row->totals.max;
    /* The totals are whole even if this call is gone. */
    pz_shortfall before = *pz_trace_shortfall(trace);
    pz_trace_slowest(trace, &filter, NULL, NULL, 1, found, NULL);
    *pz_trace_shortfall(trace) = before;
    return found->len ? ((pz_span *)found->pdata[0])->id : 0;
}

typedef struct reader {
    pz_survey *survey;
    pz_trace *trace;
    const GArray *tracks;
    const pz_member *member;
    pz_plan plan;
} reader;

static void keep_wanted_zones(const pz_survey *survey, pz_stats *zones)
{
    size_t kept = 0;
    for (size_t i = 0; i < zones->count; i++) {
        g_autofree char *name = pz_row_zone(&zones->rows[i]);
        if (zones->rows[i].totals.count && pz_survey_wants_zone(survey, name))
            zones->rows[kept++] = zones->rows[i];
        else
            pz_totals_clear(&zones->rows[i].totals);
    }
    zones->count = kept;
}

static pz_status read_step(const reader *r, int64_t since, int64_t until, pz_error *err)
{
    const pz_question *question = &r->survey->question;
    pz_selection selection = pz_select_between(r->trace, r->tracks, since, until);
    selection.progress = question->progress;
    g_auto(pz_stats) rows = {0};
    PZ_TRY(pz_stats_query(r->trace, &selection, false, &rows, err));
    keep_wanted_zones(r->survey, &rows);
    if (r->plan.where->name) {
        selection.where = r->plan.where;
        PZ_TRY(pz_stats_narrow(r->trace, &selection, false, &rows, err));
    }
    if (r->plan.by_argument >= 0) {
        g_auto(pz_stats) whole = rows;
        rows = (pz_stats){0};
        PZ_TRY(pz_stats_split(r->trace, &selection, &whole, false,
                              question->by[r->plan.by_argument], &rows, err));
    }
    for (size_t i = 0; i < rows.count; i++) {
        pz_stats_row *row = &rows.rows[i];
        if (!row->totals.count)
            continue;
        g_autofree char *zone = pz_row_zone(row), *value = pz_row_value(row);
        pz_group_key key =
            pz_survey_key(r->survey, r->member, pz_survey_text(r->survey, zone), since);
        if (r->plan.by_argument >= 0)
            key.values[r->plan.by_argument] = pz_survey_text(r->survey, value);
        pz_group *group = pz_survey_group(r->survey, &key);
        bool looks = row->totals.max >= group->totals.max && i < ZONES_WITH_SLOWEST_CALL;
        pz_group_offer_slowest(group, row->totals.max, r->member,
                               looks ? pz_row_slowest(r->trace, &selection, row)
                                     : row->slowest_call);
        /* Traces number their counters differently. */
        pz_totals times = row->totals;
        times.counter_count = 0;
        pz_totals_merge(&group->totals, &times);
    }
    return PZ_OK;
}

static pz_status read_range(const reader *r, int64_t since, int64_t until, pz_error *err)
{
    int64_t step = r->survey->question.step;
    if (since >= until || since > r->member->end || until <= r->member->start)
        return PZ_OK;
    if (!step)
        return read_step(r, since, until, err);
    for (int64_t at = r->member->start - r->member->start % step; at <= r->member->end;
         at += step) {
        at = MAX(at, since - since % step);
        if (at >= until)
            break;
        if (!pz_progress_step(r->survey->question.progress, 0, 0))
            return pz_fail_cancelled(err);
        PZ_TRY(read_step(r, MAX(at, since), MIN(at + step, until), err));
    }
    return PZ_OK;
}

static void add_lacks(pz_survey *survey, pz_trace *trace, const char *session)
{
    uint64_t lost = pz_trace_describe(trace)->lost_events;
    survey->lost_events += lost;
    survey->lossy_sessions += lost > 0;
    g_autoptr(GArray) lacks = pz_lacks_list(trace);
    for (guint i = 0; i < lacks->len; i++) {
        const pz_lack *lack = &g_array_index(lacks, pz_lack, i);
        if (lack->cause != PZ_LACK_LOST_EVENTS)
            pz_survey_lack(survey, lack->cause, "in %s, %s", session, lack->message);
    }
}

pz_status pz_survey_read_trace(pz_survey *survey, pz_trace *trace, const pz_reading_job *job,
                               pz_error *err)
{
    const pz_question *question = &survey->question;
    const pz_trace_info *info = pz_trace_describe(trace);
    bool is_undated =
        info->wall_start_ns <= 0 && (pz_question_has_range(question) || question->step);
    if (info->unit != PZ_UNIT_NANOSECONDS ||
        (is_undated && pz_catalog_track_count(pz_trace_catalog(trace)))) {
        pz_survey_lack(survey, PZ_LACK_LEFT_OUT, "%s is left out, as it %s", job->session,
                       info->unit != PZ_UNIT_NANOSECONDS ? "counts instructions, not time"
                                                         : "does not say when it was recorded");
        return PZ_OK;
    }
    g_autoptr(GArray) processes = pz_trace_processes(trace);
    g_autoptr(GHashTable) arguments = pz_trace_argument_names(trace);
    guint members_before = survey->members->len;
    for (guint i = 0; i < processes->len; i++) {
        pz_traced_process *process = &g_array_index(processes, pz_traced_process, i);
        reader r = {survey, trace, process->tracks[question->kind]};
        PZ_TRY(pz_plan_make(question, process->member.labels, arguments, &r.plan, err));
        if (r.plan.is_excluded || process->member.end < question->since ||
            process->member.start >= question->until)
            continue;
        process->member.source = job->source;
        process->member.session = job->session;
        r.member = pz_survey_admit(survey, &process->member);
        if (question->only_processes || r.tracks->len == 0)
            continue;
        bool skips = job->visit && job->skip_from < job->skip_to;
        if (skips)
            job->visit(job->context, r.member, &r.plan);
        PZ_TRY(read_range(&r, question->since, skips ? job->skip_from : question->until, err));
        if (skips)
            PZ_TRY(read_range(&r, job->skip_to, question->until, err));
    }
    if (survey->members->len > members_before || *pz_trace_problems(trace))
        add_lacks(survey, trace, job->session);
    return PZ_OK;
}

pz_status pz_explain_process(const char *path, uint32_t process, const pz_question *question,
                             int64_t over, GString *json, pz_error *err)
{
    g_autoptr(pz_trace) trace = NULL;
    PZ_TRY(pz_trace_open(path, &trace, err));
    PZ_TRY(pz_trace_hold(trace, err));
    g_autoptr(GArray) processes = pz_trace_processes(trace);
    const pz_traced_process *own = (pz_traced_process *)processes->data;
    const pz_traced_process *end = own + processes->len;
    while (own < end && own->member.process != process)
        own++;
    if (own == end)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "the session has no process %u with calls", process);

    g_autoptr(GHashTable) arguments = pz_trace_argument_names(trace);
    pz_plan plan;
    PZ_TRY(pz_plan_make(question, own->member.labels, arguments, &plan, err));
    /* `why` takes async spans and frames only from the whole trace. */
    pz_selection selection = pz_select_between(
        trace, question->kind == PZ_CALLS_OF_ZONES ? own->tracks[question->kind] : NULL,
        question->since, question->until);
    selection.progress = question->progress;
    selection.where = plan.where->name ? plan.where : NULL;
    g_autoptr(pz_result) answer = pz_result_new(&pz_why_answer, trace);
    PZ_TRY(pz_why_query(&selection, question->zone, over, answer, err));

    g_autoptr(pz_json) writer = pz_json_to_string(json);
    pz_json_document(writer);
    pz_result_members_json(writer, answer);
    pz_lacks_json(writer, answer, &trace, 1);
    pz_json_end_object(writer);
    return PZ_OK;
}

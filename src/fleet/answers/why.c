/* SPDX-License-Identifier: MIT */
/*
 * `why` for many processes. The merged histogram says what is slow, and the processes' counts say
 * which labels the slow calls share. Then the processes that lost most time are each asked why.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/json_tree.h"
#include "fleet/answers/answers.h"
#include "fleet/answers/columns.h"
#include "fleet/answers/shared_labels.h"
#include "fleet/requests/follow.h"
#include "query/calls/outliers.h"
#include "query/wording.h"
#include "store/labels.h"

enum {
    PROCESSES_ASKED = 3,
    CALLS_FOR_A_MEDIAN = 10,
    FINDINGS_OF_A_PROCESS = 4,
    CALLS_OF_A_PROCESS = 20
};

/* A process is asked why if it lost this much of the time that the worst one did. */
#define LEAST_LOSS 0.2
/* Processes differ if one's median is this many times the next one's. */
#define LEAST_GAP 1.3

static const pz_row_type finding_row =
    PZ_ROW_TYPE("FleetFinding", {"kind", PZ_CELL_TEXT}, {"name", PZ_CELL_TEXT},
                {"value", PZ_CELL_TEXT, .nullable = true}, {"summary", PZ_CELL_TEXT},
                {"strength", PZ_CELL_REAL, PZ_IN_FRACTION}, PZ_PLACE_COLUMN("place"));

static const pz_row_type group_row = PZ_ROW_TYPE(
    "SlowGroup", {"name", PZ_CELL_TEXT, .title = "group"}, PZ_BY_COLUMN,
    {"calls", PZ_CELL_INT, PZ_IN_COUNT, "calls"}, {"slow_calls", PZ_CELL_INT, PZ_IN_COUNT, "slow"},
    {"slow_fraction", PZ_CELL_REAL, PZ_IN_FRACTION, "rate"},
    {"p50_ns", PZ_CELL_INT, PZ_IN_NS, "p50"}, {"p99_ns", PZ_CELL_INT, PZ_IN_NS, "p99"},
    {"max_ns", PZ_CELL_INT, PZ_IN_NS, "max"});

static const pz_row_type call_row =
    PZ_ROW_TYPE("FleetSuspect", {"id", PZ_CELL_ID}, {"duration_ns", PZ_CELL_INT, PZ_IN_NS, "took"},
                {"process", PZ_CELL_TEXT, .title = "in"}, {"text", PZ_CELL_TEXT, .title = "call"},
                {"summary", PZ_CELL_TEXT, .title = "what happened"}, PZ_PLACE_COLUMN("place"));

const pz_row_type pz_fleet_why_answer =
    PZ_ROW_TYPE("FleetWhy", PZ_SCOPE_COLUMN, {"zone", PZ_CELL_TEXT}, {"headline", PZ_CELL_TEXT},
                {"calls", PZ_CELL_INT}, {"slow_calls", PZ_CELL_INT}, {"normal_calls", PZ_CELL_INT},
                {"threshold_ns", PZ_CELL_INT, PZ_IN_NS},
                {"normal_median_ns", PZ_CELL_INT, PZ_IN_NS, .nullable = true},
                {"findings", PZ_CELL_TABLE, 0, "Findings", &finding_row},
                {"groups", PZ_CELL_TABLE, 0, "Slow calls by group", &group_row},
                {"culprits", PZ_CELL_TABLE, 0, "Culprits", &call_row},
                {"victims", PZ_CELL_TABLE, 0, "Victims", &call_row}, PZ_REQUEST_COLUMN,
                PZ_PLACE_COLUMN("slowest"),
                {NULL, PZ_CELL_TEXT, .title = "The slowest call", .nullable = true});

typedef struct inquiry {
    pz_survey *survey;
    pz_totals all;
    int64_t threshold, normal_median;
    uint64_t slow_calls;
    GArray *shares; /* of pz_share, most time lost first */
    GArray *labels; /* of pz_shared_label */
    GArray *slow;   /* of pz_slow_call: those that were read */
    pz_result *answer, *findings, *culprits, *victims;
} inquiry;

static void clear_inquiry(inquiry *self)
{
    pz_totals_clear(&self->all);
    g_clear_pointer(&self->slow, g_array_unref);
    g_clear_pointer(&self->shares, g_array_unref);
    g_clear_pointer(&self->labels, g_array_unref);
    g_clear_pointer(&self->survey, pz_survey_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(inquiry, clear_inquiry)

/* The top of a bucket, so that histograms count the slow calls exactly. */
static int64_t threshold_of(const pz_totals *totals, int64_t over)
{
    return over >= 0 ? pz_bucket_high(pz_bucket_of(over)) : pz_outlier_threshold(totals);
}

static int64_t median_under(const pz_totals *totals, int64_t threshold)
{
    uint64_t normal = totals->count - pz_totals_count_over(totals, threshold);
    return normal ? pz_totals_quantile(totals, 0.5 * (double)normal / (double)totals->count) : 0;
}

static double time_lost(const pz_totals *totals, int64_t threshold, int64_t normal)
{
    double lost = 0;
    uint64_t count;
    for (uint32_t bucket = pz_bucket_of(threshold) + 1;
         bucket < PZ_BUCKETS && (count = pz_histogram_next(&totals->histogram, &bucket)); bucket++)
        lost += (double)count * (double)(pz_bucket_low(bucket) - normal);
    return lost;
}

/* Sets the question's kind. */
static pz_status choose_zone(const GPtrArray *sources, pz_question *question, int64_t over,
                             char **zone, pz_error *err)
{
    double most_lost = -1;
    uint64_t its_total = 0;
    pz_question any = *question;
    for (any.kind = 0; any.kind < PZ_CALL_KINDS; any.kind++) {
        g_autoptr(pz_survey) survey = NULL;
        PZ_TRY((any.kind == PZ_CALLS_OF_ZONES ? pz_survey_take_checked
                                              : pz_survey_take)(sources, &any, &survey, err));
        for (guint i = 0; i < survey->groups->len; i++) {
            const pz_group *group = survey->groups->pdata[i];
            const pz_totals *totals = &group->totals;
            int64_t threshold = threshold_of(totals, over);
            double lost = time_lost(totals, threshold, median_under(totals, threshold));
            if (lost < most_lost || (lost == most_lost && totals->total <= its_total))
                continue;
            most_lost = lost;
            its_total = totals->total;
            question->kind = any.kind;
            g_free(*zone);
            *zone = g_strdup(group->key.zone);
        }
    }
    return *zone ? PZ_OK
                 : pz_fail(err, PZ_ERR_NOT_FOUND, "there is no call to explain: none matches");
}

static double loss_of(const inquiry *self, const pz_share *share)
{
    return time_lost(&share->group->totals, self->threshold, self->normal_median);
}

static int most_lost_first(const void *left, const void *right, void *self)
{
    double a = loss_of(self, left), b = loss_of(self, right);
    return (a < b) - (a > b);
}

/* Gives the time that slow calls lose. */
static double count_slow_calls(inquiry *self, int64_t threshold)
{
    const GPtrArray *groups = self->survey->groups;
    self->threshold = threshold;
    self->normal_median = median_under(&self->all, threshold);
    self->slow_calls = 0;
    g_array_set_size(self->shares, 0);
    for (guint i = 0; i < groups->len; i++) {
        const pz_group *group = groups->pdata[i];
        pz_share share = {group, group->totals.count,
                          pz_totals_count_over(&group->totals, threshold)};
        self->slow_calls += share.slow_calls;
        g_array_append_val(self->shares, share);
    }
    g_clear_pointer(&self->labels, g_array_unref);
    self->labels = pz_find_shared_labels((pz_share *)self->shares->data, self->shares->len);
    return time_lost(&self->all, threshold, self->normal_median);
}

static int ascending(const void *left, const void *right)
{
    return (*(double *)left > *(double *)right) - (*(double *)left < *(double *)right);
}

/* A duration in the widest gap between the processes' medians; or -1 if they are all alike. */
static int64_t threshold_between_processes(const GPtrArray *groups)
{
    g_autoptr(GArray) medians = g_array_new(false, false, sizeof(double));
    for (guint i = 0; i < groups->len; i++) {
        const pz_totals *totals = &((pz_group *)groups->pdata[i])->totals;
        if (totals->count >= CALLS_FOR_A_MEDIAN)
            g_array_append_vals(medians, &(double){1 + (double)pz_totals_quantile(totals, 0.5)}, 1);
    }
    g_array_sort(medians, ascending);
    const double *sorted = (double *)medians->data;
    double widest = LEAST_GAP, middle = -1;
    for (guint i = 1; i < medians->len; i++) {
        if (sorted[i] / sorted[i - 1] >= widest) {
            widest = sorted[i] / sorted[i - 1];
            middle = sqrt(sorted[i] * sorted[i - 1]);
        }
    }
    return (int64_t)middle;
}

/* Processes that are slower in every call have no outliers, and may be half of the fleet. */
static void choose_threshold(inquiry *self, int64_t over)
{
    const GPtrArray *groups = self->survey->groups;
    for (guint i = 0; i < groups->len; i++)
        pz_totals_merge(&self->all, &((pz_group *)groups->pdata[i])->totals);
    self->shares = g_array_new(false, false, sizeof(pz_share));
    int64_t outliers = threshold_of(&self->all, over);
    int64_t between = over < 0 ? threshold_between_processes(groups) : -1;
    double lost = count_slow_calls(self, outliers);
    if (between >= 0 && between < outliers) {
        double needed = self->labels->len ? lost : LEAST_LOSS * lost;
        double more = count_slow_calls(self, threshold_of(&self->all, between)) - lost;
        if (more < needed || self->labels->len == 0)
            count_slow_calls(self, outliers);
    }
    g_array_sort_with_data(self->shares, most_lost_first, self);
}

static char *headline(const inquiry *self)
{
    const char *zone = self->survey->question.zone;
    g_autofree char *scope = pz_scope_sentence(self->survey);
    if (self->all.count == 0)
        return g_strdup_printf("There is no complete call of %s (%s).", zone, scope);
    g_autofree char *normal =
        self->slow_calls < self->all.count
            ? g_strdup_printf(" A normal call takes %s (median).",
                              pz_format_duration((double)self->normal_median).text)
            : g_strdup("");
    return g_strdup_printf("%s of %s calls of %s took over %s, and the slowest %s (%s).%s",
                           self->slow_calls ? pz_format_count(self->slow_calls).text : "None",
                           pz_format_count(self->all.count).text, zone,
                           pz_format_duration((double)self->threshold).text,
                           pz_format_duration((double)self->all.max).text, scope, normal);
}

static void put_finding(const inquiry *self, const char *kind, const char *name, const char *value,
                        const char *summary, double strength)
{
    PZ_PUT(self->findings, kind, name, value, summary, strength)->hides_row = true;
}

static void put_shared_labels(const inquiry *self)
{
    const GArray *labels = self->labels;
    for (guint i = 0; i < labels->len; i++) {
        const pz_shared_label *label = &g_array_index(labels, pz_shared_label, i);
        g_autofree char *summary = g_strdup_printf(
            "%s=%s has %s of the slow calls and %s of all calls, in %s process%s. Of its calls, %s "
            "are slow, against %s elsewhere.",
            label->name, label->value,
            pz_format_share((double)label->slow_calls / (double)self->slow_calls).text,
            pz_format_share((double)label->calls / (double)self->all.count).text,
            pz_format_count(label->processes).text, label->processes == 1 ? "" : "es",
            pz_format_share((double)label->slow_calls / (double)label->calls).text,
            pz_format_share((double)label->other_slow_calls / (double)label->other_calls).text);
        put_finding(self, "label", label->name, label->value, summary, label->strength);
        pz_place_put(self->findings, label->slowest->slowest_in, label->slowest->slowest_call);
    }
}

static bool is_found_already(const inquiry *self, const char *kind, const char *name)
{
    for (size_t row = 0; row < pz_result_count(self->findings); row++)
        if (strcmp(pz_result_cell(self->findings, row, "kind")->text, kind) == 0 &&
            strcmp(pz_result_cell(self->findings, row, "name")->text, name) == 0)
            return true;
    return false;
}

static void put_calls(pz_result *rows, const pz_member *member, const char *process, yajl_val calls)
{
    for (size_t i = 0; i < MIN(pz_tree_length(calls), CALLS_OF_A_PROCESS); i++) {
        yajl_val call = pz_tree_item(calls, i);
        PZ_PUT(rows, pz_tree_int(pz_tree_get(call, "id")),
               pz_tree_int(pz_tree_get(call, "duration_ns")), process,
               pz_tree_text(pz_tree_get(call, "text")), pz_tree_text(pz_tree_get(call, "summary")));
        pz_place_put(rows, member, pz_tree_int(pz_tree_get(call, "id")));
    }
}

static void note_slow_calls(const inquiry *self, yajl_val calls)
{
    for (size_t i = 0; i < pz_tree_length(calls); i++) {
        yajl_val call = pz_tree_item(calls, i), context = pz_tree_get(call, "trace_context");
        pz_slow_call slow = {pz_tree_int(pz_tree_get(call, "id")),
                             pz_tree_time(pz_tree_get(call, "duration_ns")),
                             .joined_id = pz_tree_int(pz_tree_get(context, "call_id")),
                             .joined_start = pz_tree_time(pz_tree_get(context, "time_of_day"))};
        g_strlcpy(slow.trace_id, pz_tree_text(pz_tree_get(context, "trace_id")),
                  sizeof slow.trace_id);
        if (slow.duration > self->threshold)
            g_array_append_val(self->slow, slow);
    }
}

static void put_remote_finding(void *context, G_GNUC_UNUSED const pz_slow_call *slowest,
                               const pz_joined_call *callee, const char *summary, double strength)
{
    const inquiry *self = context;
    put_finding(self, "remote", callee->zone, NULL, summary, strength);
    pz_place_put(self->findings, callee->member, callee->id);
}

static pz_status ask_process(const inquiry *self, const pz_share *share, pz_error *err)
{
    const pz_member *member = share->group->key.member;
    g_autofree char *process = pz_member_name(member);
    g_autoptr(GString) json = g_string_new(NULL);
    pz_error why;
    pz_status status = member->source->explain(member->source, member, &self->survey->question,
                                               self->threshold, json, &why);
    if (status == PZ_ERR_CANCELLED)
        return pz_fail_cancelled(err);
    g_autoptr(pz_tree) tree = status == PZ_OK ? pz_tree_parse(json->str) : NULL;
    if (!tree) {
        pz_result_lack(self->answer, PZ_LACK_UNREACHABLE, "the calls of %s could not be read: %s",
                       process, status == PZ_OK ? "the answer is not JSON" : why.message);
        return PZ_OK;
    }
    yajl_val findings = pz_tree_get(tree, "findings"), lacks = pz_tree_get(tree, "lacks");
    for (size_t i = 0; i < MIN(pz_tree_length(findings), FINDINGS_OF_A_PROCESS); i++) {
        yajl_val finding = pz_tree_item(findings, i);
        const char *kind = pz_tree_text(pz_tree_get(finding, "kind"));
        const char *name = pz_tree_text(pz_tree_get(finding, "name"));
        if (is_found_already(self, kind, name))
            continue;
        g_autofree char *summary =
            g_strdup_printf("In %s: %s", process, pz_tree_text(pz_tree_get(finding, "summary")));
        put_finding(self, kind, name, NULL, summary,
                    pz_tree_real(pz_tree_get(finding, "strength")));
        pz_place_put(self->findings, member, pz_tree_int(pz_tree_get(finding, "call_id")));
    }
    for (size_t i = 0; i < pz_tree_length(lacks); i++) {
        pz_lack_cause cause =
            pz_lack_cause_named(pz_tree_text(pz_tree_get(pz_tree_item(lacks, i), "cause")));
        if (cause != PZ_LACK_LOST_EVENTS)
            pz_result_lack(self->answer, cause, "in %s, %s", process,
                           pz_tree_text(pz_tree_get(pz_tree_item(lacks, i), "message")));
    }
    note_slow_calls(self, pz_tree_get(tree, "culprits"));
    note_slow_calls(self, pz_tree_get(tree, "victims"));
    put_calls(self->culprits, member, process, pz_tree_get(tree, "culprits"));
    put_calls(self->victims, member, process, pz_tree_get(tree, "victims"));
    return PZ_OK;
}

static pz_status ask_processes(const inquiry *self, pz_error *err)
{
    const pz_share *shares = (pz_share *)self->shares->data;
    guint asked = 0, with_slow_calls = 0;
    for (guint i = 0; i < self->shares->len && shares[i].slow_calls; i++, with_slow_calls++) {
        if (i >= PROCESSES_ASKED || loss_of(self, &shares[i]) < LEAST_LOSS * loss_of(self, shares))
            continue;
        PZ_TRY(ask_process(self, &shares[i], err));
        asked++;
    }
    pz_result_sort(self->culprits, "duration_ns");
    pz_result_sort(self->victims, "duration_ns");
    if (asked < with_slow_calls)
        pz_result_lack(
            self->answer, PZ_LACK_SAMPLED,
            "of %s processes with slow calls, single calls were read in the %u that lost "
            "most time",
            pz_format_count(with_slow_calls).text, asked);
    return PZ_OK;
}

static pz_status put_groups(const inquiry *self, const GPtrArray *sources, const pz_question *asked,
                            pz_result *rows, pz_error *err)
{
    pz_question question = self->survey->question;
    memcpy(question.by, asked->by, sizeof question.by);
    question.by_process = false;
    g_autoptr(pz_survey) survey = NULL;
    PZ_TRY(pz_survey_take_checked(sources, &question, &survey, err));
    pz_survey_pass_lacks(survey, self->answer);
    for (guint i = 0; i < survey->groups->len; i++) {
        const pz_group *group = survey->groups->pdata[i];
        const pz_totals *totals = &group->totals;
        uint64_t slow_calls = pz_totals_count_over(totals, self->threshold);
        g_autofree char *name = pz_values_text(&question, group->key.values);
        PZ_PUT(rows, *name ? name : "(none)");
        pz_values_put(rows, &question, group->key.values);
        PZ_PUT(rows, totals->count, slow_calls, (double)slow_calls / (double)totals->count,
               pz_totals_quantile(totals, 0.5), pz_totals_quantile(totals, 0.99), totals->max);
    }
    pz_result_sort(rows, "slow_calls");
    return PZ_OK;
}

static void put_slowest(const inquiry *self)
{
    const pz_group *slowest = NULL;
    for (guint i = 0; i < self->survey->groups->len; i++) {
        const pz_group *group = self->survey->groups->pdata[i];
        slowest = group->totals.max == self->all.max && group->slowest_in ? group : slowest;
    }
    pz_place_put(self->answer, slowest ? slowest->slowest_in : NULL,
                 slowest ? slowest->slowest_call : 0);
    g_autofree char *text =
        slowest ? pz_call_url(slowest->slowest_in, slowest->slowest_call) : NULL;
    if (slowest && !text)
        text = g_strdup_printf("id %" PRId64 " in %s", slowest->slowest_call,
                               slowest->slowest_in->session);
    PZ_PUT(self->answer, text);
}

/* People read findings as sentences, which are the notes, and not as rows. */
static void tell_findings(const inquiry *self)
{
    for (size_t row = 0; row < pz_result_count(self->findings); row++)
        pz_result_note(self->findings, "%zu. %s", row + 1,
                       pz_result_cell(self->findings, row, "summary")->text);
    if (self->slow_calls && pz_result_count(self->findings) == 0)
        pz_result_note(self->findings, "Nothing was found that sets the slow calls apart.");
}

pz_status pz_fleet_why(const GPtrArray *sources, const pz_question *question, int64_t over,
                       pz_result *answer, pz_error *err)
{
    g_autofree char *zone = g_strdup(question->zone);
    pz_question each = *question;
    each.by[0] = NULL;
    if (!zone)
        PZ_TRY(choose_zone(sources, &each, over, &zone, err));
    each.zone = zone;
    each.by_process = true;
    g_auto(inquiry)
        self = {.answer = answer, .slow = g_array_new(false, false, sizeof(pz_slow_call))};
    PZ_TRY(pz_survey_take_checked(sources, &each, &self.survey, err));
    choose_threshold(&self, over);

    g_autofree char *first_line = headline(&self);
    uint64_t normal_calls = self.all.count - self.slow_calls;
    pz_result_note(answer, "%s", first_line);
    pz_scope_put(answer, self.survey, question);
    PZ_PUT(answer, zone, first_line, self.all.count, self.slow_calls, normal_calls, self.threshold,
           PZ_KNOWN(normal_calls, self.normal_median));
    self.findings = pz_result_nest(answer);
    pz_result *groups = pz_result_nest(answer);
    self.culprits = pz_result_nest(answer);
    self.victims = pz_result_nest(answer);
    pz_result *request = pz_result_nest(answer);
    put_slowest(&self);

    put_shared_labels(&self);
    PZ_TRY(ask_processes(&self, err));
    size_t own_findings = pz_result_count(self.findings);
    PZ_TRY(pz_follow_slow_calls(&(pz_following){sources, question->progress, self.normal_median,
                                                put_remote_finding, &self, request},
                                self.slow, err));
    pz_findings_put_first(self.findings, own_findings);
    tell_findings(&self);
    return question->by[0] ? put_groups(&self, sources, question, groups, err) : PZ_OK;
}

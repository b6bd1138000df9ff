/* SPDX-License-Identifier: MIT */
/* The callee that took a slow call's time is named, and its own process is asked why. */
#include "fleet/requests/follow.h"

#include <string.h>

#include "base/json_tree.h"
#include "fleet/answers/columns.h"
#include "fleet/requests/tree.h"

enum {
    CALLEES_ASKED = 3
};

/* The slow calls that waited for one zone of one process. */
typedef struct blame {
    const pz_slow_call *slowest;
    pz_hop callee; /* of that call */
    unsigned calls;
    double extra;
} blame;

static pz_status look_up(const GPtrArray *sources, const pz_progress *progress, pz_lookup *lookup,
                         pz_error *err)
{
    pz_lookup_begin(lookup, progress);
    for (guint i = 0; i < sources->len; i++) {
        pz_source *source = sources->pdata[i];
        PZ_TRY(source->look_up(source, lookup, err));
    }
    return PZ_OK;
}

static const char *summary_of_call(pz_tree *calls, int64_t id)
{
    for (size_t i = 0; i < pz_tree_length(calls); i++)
        if (pz_tree_int(pz_tree_get(pz_tree_item(calls, i), "id")) == id)
            return pz_tree_text(pz_tree_get(pz_tree_item(calls, i), "summary"));
    return "";
}

/* Calls at least half as long as the callee count as slow there. */
static pz_status add_cause(const pz_joined_call *callee, const pz_progress *progress,
                           GString *summary, pz_result *answer, pz_error *err)
{
    static const pz_condition anywhere;
    const pz_member *member = callee->member;
    pz_question question = {MAX(callee->start - PZ_LOOKUP_MARGIN_NS, 0),
                            callee->start + callee->duration + PZ_LOOKUP_MARGIN_NS, callee->zone,
                            .where = &anywhere, .progress = progress};
    g_autoptr(GString) json = g_string_new(NULL);
    pz_error why;
    pz_status status = member->source->explain(member->source, member, &question,
                                               callee->duration / 2, json, &why);
    if (status == PZ_ERR_CANCELLED)
        return pz_fail_cancelled(err);
    if (status != PZ_OK)
        pz_result_lack(answer, PZ_LACK_UNREACHABLE, "the calls of %s could not be read: %s",
                       callee->zone, why.message);

    g_autoptr(pz_tree) tree = status == PZ_OK ? pz_tree_parse(json->str) : NULL;
    const char *own = summary_of_call(pz_tree_get(tree, "culprits"), callee->id);
    if (!*own)
        own = summary_of_call(pz_tree_get(tree, "victims"), callee->id);
    const char *first =
        pz_tree_text(pz_tree_get(pz_tree_item(pz_tree_get(tree, "findings"), 0), "summary"));
    if (*own)
        g_string_append_printf(summary, " What happened there: %s.", own);
    else if (*first)
        g_string_append_printf(summary, " Of such calls there: %s", first);
    return PZ_OK;
}

static void add_doubts(const pz_hop *callee, GString *summary)
{
    if (callee->uncertainty > 0)
        g_string_append_printf(summary, " The clocks place it to within %s.",
                               pz_format_duration((double)callee->uncertainty).text);
    if (callee->clock_error)
        g_string_append_printf(summary, " Its clock is %s or more %s%s.",
                               pz_format_duration((double)ABS(callee->clock_error)).text,
                               callee->clock_error > 0 ? "ahead" : "behind",
                               callee->clock_error > 0 ? ", unless nothing waited for it" : "");
    if (callee->is_inferred)
        g_string_append(summary, " Its caller is inferred from the times.");
}

static pz_status tell(const pz_following *job, const blame *found, unsigned followed, double extra,
                      pz_error *err)
{
    const pz_joined_call *callee = found->callee.call;
    g_autofree char *process = pz_member_name(callee->member);
    g_autoptr(GString) summary = g_string_new("The slowest call");
    if (followed > 1)
        g_string_printf(summary, "%u of the %u slowest calls", found->calls, followed);
    g_string_append_printf(summary, " waited for %s in %s, which took %s of %s%s.", callee->zone,
                           process, pz_format_duration((double)callee->duration).text,
                           pz_format_duration((double)found->slowest->duration).text,
                           found->calls > 1 ? " in the worst" : "");
    PZ_TRY(add_cause(callee, job->progress, summary, job->request, err));
    add_doubts(&found->callee, summary);
    job->visit(job->context, found->slowest, callee, summary->str, MIN(found->extra / extra, 1));
    return PZ_OK;
}

static int find_hop(const GArray *hops, const pz_slow_call *call)
{
    int found = -1;
    int64_t nearest = INT64_MAX; /* a live session's time of day may have been corrected since */
    for (int i = 0; i < (int)hops->len; i++) {
        const pz_joined_call *each = g_array_index(hops, pz_hop, i).call;
        if (each->id == call->joined_id && ABS(each->start - call->joined_start) < nearest) {
            nearest = ABS(each->start - call->joined_start);
            found = i;
        }
    }
    return found;
}

/* A normal call's callee takes no longer than a normal call, so the rest of its time is extra. */
static void add_blame(const pz_following *job, const GArray *hops, const pz_slow_call *call,
                      GArray *blames)
{
    int from = find_hop(hops, call);
    int place = from < 0 ? -1 : pz_request_bottleneck(hops, from);
    const pz_hop *hop = place < 0 ? NULL : &g_array_index(hops, pz_hop, place);
    if (!hop || hop->call->duration > call->duration ||
        hop->call->duration - job->normal < (call->duration - job->normal) / 2)
        return;

    blame *known = (blame *)blames->data, *end = known + blames->len;
    const pz_member *member = hop->call->member;
    while (known < end && (known->callee.call->zone != hop->call->zone ||
                           known->callee.call->member->session != member->session ||
                           known->callee.call->member->process != member->process))
        known++;
    if (known == end) {
        g_array_append_vals(blames, &(blame){call, *hop}, 1);
        known = &g_array_index(blames, blame, blames->len - 1);
    }
    known->calls++;
    known->extra += (double)(hop->call->duration - job->normal);
}

static int slowest_first(const void *left, const void *right)
{
    int64_t a = ((const pz_slow_call *)left)->duration, b = ((const pz_slow_call *)right)->duration;
    return (a < b) - (a > b);
}

static int most_extra_first(const void *left, const void *right)
{
    double a = ((const blame *)left)->extra, b = ((const blame *)right)->extra;
    return (a < b) - (a > b);
}

static void want(pz_lookup *lookup, const pz_slow_call *call)
{
    pz_wanted_trace *wanted = lookup->wanted, *end = wanted + lookup->wanted_count;
    while (wanted < end && strcmp(wanted->trace_id, call->trace_id) != 0)
        wanted++;
    if (wanted == end) {
        *wanted = (pz_wanted_trace){.since = call->joined_start};
        memcpy(wanted->trace_id, call->trace_id, sizeof wanted->trace_id);
        lookup->wanted_count++;
    }
    wanted->since = MIN(wanted->since, call->joined_start);
    wanted->until = MAX(wanted->until, call->joined_start + 2 * call->duration);
}

pz_status pz_follow_slow_calls(const pz_following *job, GArray *calls, pz_error *err)
{
    g_array_sort(calls, slowest_first);
    const pz_slow_call *slow = (pz_slow_call *)calls->data;
    unsigned followed = MIN(calls->len, PZ_LOOKUP_TRACES_MAX);
    g_auto(pz_lookup) lookup = {0};
    double extra = 1;
    for (unsigned i = 0; i < followed; i++) {
        extra += (double)MAX(slow[i].duration - job->normal, 0);
        if (*slow[i].trace_id)
            want(&lookup, &slow[i]);
    }
    if (lookup.wanted_count == 0)
        return PZ_OK;
    PZ_TRY(look_up(job->sources, job->progress, &lookup, err));

    g_autoptr(GArray) blames = g_array_new(false, false, sizeof(blame));
    for (unsigned i = 0; i < followed; i++) {
        g_autoptr(GArray) hops = pz_request_tree(&lookup, slow[i].trace_id);
        add_blame(job, hops, &slow[i], blames);
        if (hops->len > 1 && pz_result_count(job->request) == 0)
            pz_request_put(hops, job->request);
    }
    pz_survey_pass_lacks(lookup.survey, job->request);
    g_array_sort(blames, most_extra_first);
    for (guint i = 0; i < MIN(blames->len, CALLEES_ASKED); i++)
        PZ_TRY(tell(job, &g_array_index(blames, blame, i), followed, extra, err));
    return PZ_OK;
}

static void read_slow_calls(const pz_result *rows, int64_t threshold, GArray *calls)
{
    for (size_t row = 0; row < pz_result_count(rows); row++) {
        const pz_cell *context = pz_result_cell(rows, row, "trace_context");
        pz_slow_call call = {pz_result_cell(rows, row, "id")->integer,
                             pz_result_cell(rows, row, "duration_ns")->integer};
        if (context->type != PZ_CELL_NULL) {
            g_strlcpy(call.trace_id, pz_result_cell(context->nested, 0, "trace_id")->text,
                      sizeof call.trace_id);
            call.joined_id = pz_result_cell(context->nested, 0, "call_id")->integer;
            call.joined_start = pz_result_cell(context->nested, 0, "time_of_day")->integer;
        }
        if (call.duration > threshold)
            g_array_append_val(calls, call);
    }
}

static void put_finding(void *findings, const pz_slow_call *slowest, const pz_joined_call *callee,
                        const char *summary, double strength)
{
    PZ_PUT((pz_result *)findings, "remote", callee->zone, summary, strength, slowest->id)
        ->hides_row = true;
}

void pz_findings_put_first(pz_result *findings, size_t row)
{
    guint first = (guint)(row * findings->column_count), count = findings->cells->len - first;
    if (first == 0 || count == 0)
        return;
    pz_cell *cells = pz_result_row(findings, 0);
    g_autofree pz_cell *moved = g_memdup2(cells + first, count * sizeof *cells);
    memmove(cells + count, cells, first * sizeof *cells);
    memcpy(cells, moved, count * sizeof *cells);
}

pz_status pz_follow_why(const GPtrArray *sources, const pz_progress *progress, pz_result *answer,
                        pz_error *err)
{
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(pz_slow_call));
    int64_t threshold = pz_result_cell(answer, 0, "threshold_ns")->integer;
    read_slow_calls(pz_result_cell(answer, 0, "culprits")->nested, threshold, calls);
    read_slow_calls(pz_result_cell(answer, 0, "victims")->nested, threshold, calls);
    pz_result *findings = pz_result_cell(answer, 0, "findings")->nested;
    size_t own = pz_result_count(findings);
    PZ_TRY(pz_follow_slow_calls(
        &(pz_following){sources, progress, pz_result_cell(answer, 0, "normal_median_ns")->integer,
                        put_finding, findings, pz_result_cell(answer, 0, "request")->nested},
        calls, err));
    if (pz_result_count(findings) == own)
        return PZ_OK;

    /* People read the findings as the notes. */
    pz_findings_put_first(findings, own);
    g_clear_pointer(&findings->notes, g_ptr_array_unref);
    for (size_t row = 0; row < pz_result_count(findings); row++)
        pz_result_note(findings, "%zu. %s", row + 1,
                       pz_result_cell(findings, row, "summary")->text);
    return PZ_OK;
}

const pz_row_type pz_request_answer =
    PZ_ROW_TYPE("FollowedRequest", {"trace_id", PZ_CELL_TEXT}, {"headline", PZ_CELL_TEXT},
                {"request", PZ_CELL_TABLE, 0, "Calls", &pz_request_call_row});

static pz_status put_headline(const GArray *hops, const pz_progress *progress, pz_result *answer,
                              pz_error *err)
{
    const pz_joined_call *first = g_array_index(hops, pz_hop, 0).call;
    int place = pz_request_bottleneck(hops, 0);
    const pz_hop *worst = &g_array_index(hops, pz_hop, MAX(place, 0));
    g_autofree char *process = pz_member_name(worst->call->member);
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "%s took %s", first->zone,
                    pz_format_duration((double)first->duration).text);
    if (place > 0)
        g_string_append_printf(text, ", of which %s took %s", worst->call->zone,
                               pz_format_duration((double)worst->call->duration).text);
    g_string_append_printf(text, " in %s.", process);
    PZ_TRY(add_cause(worst->call, progress, text, answer, err));
    pz_result_note(answer, "%s", text->str);
    PZ_PUT(answer, text->str);
    return PZ_OK;
}

pz_status pz_follow_request(const GPtrArray *sources, const pz_question *question,
                            const char *trace_id, pz_result *answer, pz_error *err)
{
    g_auto(pz_lookup) lookup = {{{.since = question->since, .until = question->until}}, 1};
    g_autofree char *lower = g_ascii_strdown(trace_id, -1);
    g_auto(GStrv) fields = g_strsplit(lower, "-", 3); /* it may be a whole traceparent */
    const char *id = g_strv_length(fields) == 3 ? fields[1] : lower;
    if (!pz_is_w3c_id(id, PZ_TRACE_ID_DIGITS))
        return pz_fail(err, PZ_ERR_ARGUMENT, "a trace id is 32 hexadecimal digits, not '%.100s'",
                       trace_id);
    g_strlcpy(lookup.wanted->trace_id, id, sizeof lookup.wanted->trace_id);
    PZ_TRY(look_up(sources, question->progress, &lookup, err));

    g_autoptr(GArray) hops = pz_request_tree(&lookup, id);
    const GArray *lacks = lookup.survey->lacks;
    if (hops->len == 0)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "no complete call has joined the trace %s%s%s", id,
                       lacks->len ? "; but " : "",
                       lacks->len ? g_array_index(lacks, pz_lack, 0).message : "");
    pz_result_expect_lacks(answer);
    pz_survey_pass_lacks(lookup.survey, answer);
    PZ_PUT(answer, id);
    PZ_TRY(put_headline(hops, question->progress, answer, err));
    pz_request_put(hops, pz_result_nest(answer));
    return PZ_OK;
}

/* SPDX-License-Identifier: MIT */
/* The answer of `why`: its columns, and how an inquiry fills them. */
#include "query/calls/trace_context.h"
#include "query/names.h"
#include "query/why/inquiry.h"
#include "store/span.h"

enum {
    TEXT_CHARACTERS = 60,
    PATH_ROWS = 40
};

static const pz_row_type finding_row = PZ_ROW_TYPE(
    "Finding",
    {"kind", PZ_CELL_TEXT,
     .choices = "function|wait|chain|argument|child|lock|off_cpu|counter|path|remote"},
    {"name", PZ_CELL_TEXT}, {"summary", PZ_CELL_TEXT}, {"strength", PZ_CELL_REAL, PZ_IN_FRACTION},
    {"call_id", PZ_CELL_ID, .nullable = true, .refers = PZ_TO_CALL});

static const pz_row_type trend_row =
    PZ_ROW_TYPE("Trend", {"name", PZ_CELL_TEXT}, {"summary", PZ_CELL_TEXT});

static const pz_row_type part_row =
    PZ_ROW_TYPE("CallPart", {"what", PZ_CELL_TEXT}, {"duration_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT});

static const pz_row_type call_row = PZ_ROW_TYPE(
    "Suspect", {"id", PZ_CELL_ID, .refers = PZ_TO_CALL}, {"name", PZ_CELL_TEXT},
    {"duration_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "took"},
    {"start", PZ_CELL_ID, PZ_IN_TRACE_UNIT, "at"},
    {"thread_id", PZ_CELL_ID, .nullable = true, .refers = PZ_TO_THREAD},
    {NULL, PZ_CELL_TEXT, .title = "thread", .nullable = true},
    {"text", PZ_CELL_TEXT, .title = "call"}, {"summary", PZ_CELL_TEXT, .title = "what happened"},
    {"parts", PZ_CELL_TABLE, .of = &part_row}, {"critical_path", PZ_CELL_TABLE, .of = &pz_path_row},
    {"trace_context", PZ_CELL_RECORD, .of = &pz_trace_context_row, .nullable = true});

static const pz_row_type other_zone_row =
    PZ_ROW_TYPE("SlowZone", {"name", PZ_CELL_TEXT, .title = "zone", .refers = PZ_TO_ZONE_NAME},
                {"slow_calls", PZ_CELL_INT, PZ_IN_COUNT, "slow calls"},
                {"lost_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "time lost"},
                {"finding", PZ_CELL_TEXT, .title = "first finding", .nullable = true});

const pz_row_type pz_why_answer = PZ_ROW_TYPE(
    "Why", {"zone", PZ_CELL_TEXT}, {"headline", PZ_CELL_TEXT}, {"calls", PZ_CELL_INT},
    {"slow_calls", PZ_CELL_INT}, {"normal_calls", PZ_CELL_INT}, {"examined_calls", PZ_CELL_INT},
    {"threshold_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"slow_median_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"normal_median_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"findings", PZ_CELL_TABLE, 0, "Findings", &finding_row},
    {"trends", PZ_CELL_TABLE, 0, "Trends", &trend_row}, {"culprit_calls", PZ_CELL_INT},
    {"victim_calls", PZ_CELL_INT}, {"culprits", PZ_CELL_TABLE, 0, "Culprits", &call_row},
    {"victims", PZ_CELL_TABLE, 0, "Victims", &call_row}, PZ_REQUEST_COLUMN,
    {"not_measured", PZ_CELL_LIST, .of = &pz_text_row},
    {NULL, PZ_CELL_TABLE, 0, "Not measured", &pz_text_row},
    {"other_zones", PZ_CELL_TABLE, 0, "Others that lose time to slow calls", &other_zone_row});

static char *headline(const pz_inquiry *inquiry)
{
    const char *zone = inquiry->zone;
    pz_figure calls = pz_format_count(inquiry->calls);
    pz_figure threshold = pz_format_in_unit(inquiry->unit, (double)inquiry->threshold);
    pz_figure normal = pz_format_in_unit(inquiry->unit, (double)inquiry->normal_median);
    pz_figure slowest = pz_format_in_unit(inquiry->unit, (double)inquiry->totals->max);
    if (inquiry->calls == 0)
        return g_strdup_printf("There is no complete call of %s%s.", zone,
                               pz_selection_is_narrowed(&inquiry->filter.selection)
                                   ? " in the range and threads that were chosen"
                                   : "");
    if (inquiry->only)
        return g_strdup_printf(
            "This call of %s took %s. A normal call takes %s (median).", zone,
            pz_format_in_unit(inquiry->unit, (double)inquiry->only->duration).text, normal.text);
    if (inquiry->slow_calls == 0)
        return g_strdup_printf(
            "None of %s call%s of %s took over %s. The median is %s, and the slowest took %s.",
            calls.text, pz_plural(inquiry->calls), zone, threshold.text, normal.text, slowest.text);
    if (inquiry->slow_calls == inquiry->calls)
        return g_strdup_printf("Every call of %s took over %s, and the slowest %s.", zone,
                               threshold.text, slowest.text);
    return g_strdup_printf(
        "%s of %s calls of %s took over %s, and the slowest %s. %s %s (median).",
        pz_format_count(inquiry->slow_calls).text, calls.text, zone, threshold.text, slowest.text,
        inquiry->slow_calls > inquiry->calls / 2 ? "The others take" : "A normal call takes",
        normal.text);
}

/* People read findings as sentences, which are the notes, and not as rows. */
static void put_findings(const pz_inquiry *inquiry, pz_result *answer)
{
    pz_result *rows = pz_result_nest(answer);
    for (guint i = 0; i < inquiry->findings->len; i++) {
        const pz_finding *f = &g_array_index(inquiry->findings, pz_finding, i);
        PZ_PUT(rows, f->kind, f->name, f->summary, f->strength, pz_cell_reference(f->call))
            ->hides_row = true;
        pz_result_note(rows, "%u. %s", i + 1, f->summary);
    }
    if (inquiry->slow_calls && inquiry->findings->len + inquiry->trends->len == 0)
        pz_result_note(
            rows,
            inquiry->has_jitter
                ? "Nothing stands out from the jitter of a busy machine."
                : "Nothing that the trace holds sets the slow calls apart from the normal ones.");

    rows = pz_result_nest(answer);
    for (guint i = 0; i < inquiry->trends->len; i++) {
        const pz_finding *trend = &g_array_index(inquiry->trends, pz_finding, i);
        PZ_PUT(rows, trend->name, trend->summary)->hides_row = true;
        pz_result_note(rows, "%s", trend->summary);
    }
}

static void put_parts(const pz_site_info *site, const pz_suspect *call, pz_result *rows)
{
    if (!call->parts && site->kind != PZ_KIND_ZONE) { /* its own time is not stored */
        PZ_PUT(rows, "all of it", call->span->duration);
        return;
    }
    for (guint i = 0; call->parts && i < call->parts->len; i++) {
        const pz_part *part = &g_array_index(call->parts, pz_part, i);
        PZ_PUT(rows, part->name, (int64_t)part->time);
    }
    if (!call->parts && call->span->self)
        PZ_PUT(rows, "its own code", call->span->self);
    if (!call->parts && call->span->self < call->span->duration)
        PZ_PUT(rows, "other zones", call->span->duration - call->span->self);
}

static void put_call(const pz_inquiry *inquiry, const GArray *joined_sites, const pz_suspect *call,
                     pz_result *rows)
{
    const pz_span *span = call->span;
    const pz_site_info *site = pz_why_site(inquiry, span);
    g_autofree char *thread = call->thread ? pz_thread_label(inquiry->catalog, call->thread) : NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    pz_span_text(span, site, text);
    g_autofree char *shown = pz_shorten(text->str, TEXT_CHARACTERS);
    PZ_PUT(rows, span->id, site->name, span->duration, span->start, pz_cell_reference(call->thread),
           thread, pz_cell_bytes(text->str, text->len));
    pz_result_label(rows, "%s %s", site->name, shown);

    g_string_assign(text, call->summary ? call->summary : "");
    if (call->caused > 0 && !call->victim)
        g_string_append_printf(text, "%skept others waiting for %s", text->len ? ", and " : "",
                               pz_format_duration(call->caused).text);
    PZ_PUT(rows, text->str);
    put_parts(site, call, pz_result_nest(rows));
    pz_result *path = pz_result_nest(rows);
    if (call->account.trace)
        pz_account_put_path(&call->account, PATH_ROWS, path);
    pz_trace_context_put(rows, joined_sites, span);
}

static void put_calls(const pz_inquiry *inquiry, pz_result *answer)
{
    uint64_t victim_count = 0;
    for (guint i = 0; i < inquiry->slow->len; i++)
        victim_count += pz_suspect_at(inquiry->slow, i)->victim;
    PZ_PUT(answer, inquiry->slow->len + inquiry->holders->len - victim_count, victim_count);

    g_autoptr(GArray) joined_sites = pz_joined_sites(inquiry->catalog);
    pz_result *culprits = pz_result_nest(answer), *victims = pz_result_nest(answer);
    for (guint i = 0; i < inquiry->slow->len; i++) {
        const pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        put_call(inquiry, joined_sites, call, call->victim ? victims : culprits);
    }
    for (guint i = 0; i < inquiry->holders->len; i++)
        put_call(inquiry, joined_sites, pz_suspect_at(inquiry->holders, i), culprits);
    pz_result_sort(culprits, "duration_ns");
}

void pz_why_put_answer(const pz_inquiry *inquiry, const char *preface, pz_result *answer)
{
    g_autofree char *counts = headline(inquiry);
    g_autofree char *first_line = preface ? g_strjoin(" ", preface, counts, NULL) : NULL;
    uint64_t normal_calls = inquiry->calls - inquiry->slow_calls;
    pz_result_note(answer, "%s", preface ? first_line : counts);
    PZ_PUT(answer, inquiry->zone, preface ? first_line : counts, inquiry->calls,
           inquiry->slow_calls, normal_calls, inquiry->slow->len);
    PZ_PUT(answer, PZ_KNOWN(inquiry->calls, inquiry->threshold),
           PZ_KNOWN(inquiry->slow_calls, inquiry->slow_median),
           PZ_KNOWN(normal_calls, inquiry->normal_median));
    put_findings(inquiry, answer);
    put_calls(inquiry, answer);
    pz_result_nest(answer); /* for those who know other traces; see fleet/requests/follow.h */

    pz_result *list = pz_result_nest(answer), *sentences = pz_result_nest(answer);
    for (guint i = 0; i < inquiry->not_measured->len; i++) {
        PZ_PUT(list, (const char *)inquiry->not_measured->pdata[i]);
        pz_result_note(sentences, "%s", (const char *)inquiry->not_measured->pdata[i]);
    }
}

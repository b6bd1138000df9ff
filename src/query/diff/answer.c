/* SPDX-License-Identifier: MIT */
/* The answer of `diff`: its columns, and how a comparison fills them. */
#include <math.h>

#include "query/diff/steps.h"
#include "query/pt/pt.h"
#include "query/samples/samples.h"
#include "query/wording.h"

enum {
    PATH_NAMES_SHOWN = 6
};

#define VERDICTS "regression|improvement|changed|added|gone|not_enough_evidence|unchanged"

static const pz_row_type metric_row =
    PZ_ROW_TYPE("DiffMetric", {"name", PZ_CELL_TEXT, .title = "figure"},
                {"kind", PZ_CELL_TEXT, .choices = "count|time|rate|counter"},
                {"before", PZ_CELL_REAL, .title = "before", .nullable = true},
                {"after", PZ_CELL_REAL, .title = "after", .nullable = true},
                {"change", PZ_CELL_REAL, .title = "change", .nullable = true, .if_null = ""},
                {"low", PZ_CELL_REAL, .title = "95% interval", .nullable = true, .if_null = ""},
                {"high", PZ_CELL_REAL, .nullable = true},
                {"verdict", PZ_CELL_TEXT, .title = "verdict", .choices = VERDICTS});

static const pz_row_type zone_row =
    PZ_ROW_TYPE("DiffZone", {"name", PZ_CELL_TEXT, .title = "zone"}, PZ_BY_COLUMN,
                {"verdict", PZ_CELL_TEXT, .choices = VERDICTS},
                {"stall", PZ_CELL_TEXT, .nullable = true, .choices = "gone|new"},
                {"summary", PZ_CELL_TEXT}, {"threshold_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT},
                {"metrics", PZ_CELL_TABLE, 0, "", &metric_row});

static const pz_row_type origin_row =
    PZ_ROW_TYPE("DiffOrigin", {"change_self", PZ_CELL_REAL, PZ_IN_TRACE_UNIT, "change"},
                {"share", PZ_CELL_REAL, PZ_IN_FRACTION, "share"},
                {"before_self", PZ_CELL_REAL, PZ_IN_TRACE_UNIT, "self before"},
                {"after_self", PZ_CELL_REAL, PZ_IN_TRACE_UNIT, "self after"},
                {"before_count", PZ_CELL_REAL, PZ_IN_COUNT, "calls before"},
                {"after_count", PZ_CELL_REAL, PZ_IN_COUNT, "calls after"},
                {NULL, PZ_CELL_TEXT, .title = "path"}, {"path", PZ_CELL_LIST, .of = &pz_text_row});

static const pz_row_type function_row = PZ_ROW_TYPE(
    "DiffFunction", {"zone", PZ_CELL_TEXT, .title = "zone", .nullable = true, .if_null = "(a run)"},
    PZ_BY_COLUMN, {"change_ns", PZ_CELL_REAL, PZ_IN_NS, "change"},
    {"before_ns", PZ_CELL_REAL, PZ_IN_NS, "before"}, {"after_ns", PZ_CELL_REAL, PZ_IN_NS, "after"},
    {"name", PZ_CELL_TEXT, .title = "function"}, {"file", PZ_CELL_TEXT, .refers = PZ_TO_FILE},
    {"line", PZ_CELL_INT}, {"stack", PZ_CELL_TEXT, .title = "stack"});

const pz_row_type pz_diff_answer = PZ_ROW_TYPE(
    "Diff", {"headline", PZ_CELL_TEXT}, {"before_runs", PZ_CELL_INT}, {"after_runs", PZ_CELL_INT},
    {"unit", PZ_CELL_TEXT, .choices = "ns|instructions"}, {"confidence", PZ_CELL_REAL},
    {"min_effect", PZ_CELL_REAL}, {"regressions", PZ_CELL_INT}, {"improvements", PZ_CELL_INT},
    {"notes", PZ_CELL_LIST, .of = &pz_text_row}, {NULL, PZ_CELL_TABLE, 0, "Changes", &pz_text_row},
    {"origins", PZ_CELL_TABLE, 0, "Where the change arose (in one run)", &origin_row},
    {"functions", PZ_CELL_TABLE, 0,
     "Functions behind the change (in one call, from samples and long waits)", &function_row},
    {"zones", PZ_CELL_TABLE, 0, "Zones", &zone_row}, PZ_PT_DIFF_COLUMN);

static pz_figure format_value(const pz_diff *diff, size_t index, double value)
{
    if (index == PZ_METRIC_RATE_OVER)
        return pz_format_share(value);
    bool is_time = index != PZ_METRIC_COUNT && index < PZ_METRIC_COUNTERS;
    return is_time && diff->unit == PZ_UNIT_NANOSECONDS ? pz_format_duration(value)
                                                        : pz_format_number(value);
}

static void put_signed(const pz_diff *diff, double change, pz_result *rows)
{
    PZ_PUT(rows, change);
    pz_result_label(rows, "%c%s", change < 0 ? '-' : '+',
                    format_value(diff, PZ_METRIC_MAX, fabs(change)).text);
}

static void put_metric(const pz_diff *diff, const pz_diff_zone *zone, size_t index, pz_result *rows)
{
    const pz_metric *metric = pz_diff_metric(zone, index);
    /* In a trace of instructions, that counter is the mean over again. */
    PZ_PUT(rows, metric->name)->hides_row =
        diff->unit == PZ_UNIT_INSTRUCTIONS && strcmp(metric->name, "instructions") == 0;
    if (index == PZ_METRIC_RATE_OVER)
        pz_result_label(rows, "over %s",
                        format_value(diff, PZ_METRIC_MAX, (double)zone->threshold).text);
    PZ_PUT(rows, index == PZ_METRIC_COUNT       ? "count"
                 : index == PZ_METRIC_RATE_OVER ? "rate"
                 : index < PZ_METRIC_COUNTERS   ? "time"
                                                : "counter");
    for (pz_side side = 0; side < PZ_SIDES; side++)
        if (PZ_PUT(rows, pz_cell_measured(metric->values[side]))->type)
            pz_result_label(rows, "%s", format_value(diff, index, metric->values[side]).text);
    if (PZ_PUT(rows, PZ_KNOWN(isfinite(metric->change), metric->change))->type)
        pz_result_label(rows, "%s", pz_format_change(metric->change).text);
    if (PZ_PUT(rows, PZ_KNOWN(isfinite(metric->low), metric->low))->type)
        pz_result_label(rows, metric->low == metric->high ? "exact" : "%s to %s",
                        pz_format_change(metric->low).text, pz_format_change(metric->high).text);

    g_autofree char *words = g_strdelimit(g_strdup(pz_verdict_name(metric->verdict)), "_", ' ');
    PZ_PUT(rows, PZ_KNOWN(isfinite(metric->high), metric->high), pz_verdict_name(metric->verdict))
        ->tone = metric->verdict == PZ_VERDICT_REGRESSION    ? PZ_TONE_BAD
                 : metric->verdict == PZ_VERDICT_IMPROVEMENT ? PZ_TONE_GOOD
                 : metric->verdict <= PZ_VERDICT_GONE        ? PZ_TONE_NOTABLE
                                                             : PZ_TONE_FAINT;
    pz_result_label(rows, "%s", words);
}

static void put_zone(const pz_diff *diff, const pz_diff_zone *zone, pz_result *rows)
{
    PZ_PUT(rows, zone->name)->hides_row =
        zone->verdict == PZ_VERDICT_ADDED || zone->verdict == PZ_VERDICT_GONE;
    pz_result_label(rows, "%s", zone->label);
    pz_by_put(rows, zone->by);
    PZ_PUT(rows, pz_verdict_name(zone->verdict),
           zone->stalls[PZ_BEFORE]  ? "gone"
           : zone->stalls[PZ_AFTER] ? "new"
                                    : NULL,
           zone->summary, zone->threshold);
    pz_result *metrics = pz_result_nest(rows);
    for (guint i = 0; i < zone->metrics->len; i++)
        put_metric(diff, zone, i, metrics);
}

static void tell_changes(const pz_diff *diff, size_t limit, pz_result *sentences)
{
    size_t shown[PZ_VERDICT_UNCHANGED + 1] = {0};
    sentences->trace = NULL; /* or the heading would name the unit */
    for (guint i = 0; i < diff->zones->len; i++) {
        const pz_diff_zone *zone = diff->zones->pdata[i];
        if (pz_diff_has_changed(zone) && shown[zone->verdict]++ < limit)
            pz_result_note(sentences, "%s (%s): %s", zone->label,
                           zone->verdict > PZ_VERDICT_GONE ? "stall"
                                                           : pz_verdict_name(zone->verdict),
                           zone->summary);
    }
}

static void put_origin(const pz_diff *diff, const pz_origin *origin, pz_result *rows)
{
    guint first = origin->path->len - MIN(origin->path->len, PATH_NAMES_SHOWN);
    g_autoptr(GString) path = g_string_new(first ? "..." : NULL);
    for (guint i = first; i < origin->path->len; i++)
        g_string_append_printf(path, "%s%s", i ? " > " : "", (const char *)origin->path->pdata[i]);
    put_signed(diff, origin->self[PZ_AFTER] - origin->self[PZ_BEFORE], rows);
    PZ_PUT(rows, origin->share, origin->self[PZ_BEFORE], origin->self[PZ_AFTER],
           origin->count[PZ_BEFORE], origin->count[PZ_AFTER], path->str);
    pz_result *names = pz_result_nest(rows);
    for (guint i = 0; i < origin->path->len; i++)
        PZ_PUT(names, (const char *)origin->path->pdata[i]);
}

static void put_function(const pz_diff *diff, const pz_changed_function *function, pz_result *rows)
{
    if (PZ_PUT(rows, function->zone ? function->zone->name : NULL)->type)
        pz_result_label(rows, "%s", function->zone->label);
    pz_by_put(rows, function->zone ? function->zone->by : NULL);
    put_signed(diff, function->time[PZ_AFTER] - function->time[PZ_BEFORE], rows);
    PZ_PUT(rows, function->time[PZ_BEFORE], function->time[PZ_AFTER],
           pz_frame_function(function->frame), function->frame->file, function->frame->line,
           function->stack);
}

pz_status pz_diff_put(const pz_diff *diff, size_t limit, pz_result *answer, pz_error *err)
{
    PZ_PUT(answer, diff->headline, diff->run_counts[PZ_BEFORE], diff->run_counts[PZ_AFTER],
           diff->unit == PZ_UNIT_INSTRUCTIONS ? "instructions" : "ns", PZ_DIFF_CONFIDENCE,
           diff->options.min_effect, diff->regressions, diff->improvements);
    pz_result_note(answer, "%s", diff->headline);
    pz_result *rows = pz_result_nest(answer);
    for (guint i = 0; i < diff->notes->len; i++) {
        PZ_PUT(rows, (const char *)diff->notes->pdata[i]);
        pz_result_note(answer, "%s", (const char *)diff->notes->pdata[i]);
    }
    tell_changes(diff, limit, pz_result_nest(answer));
    rows = pz_result_nest(answer);
    for (guint i = 0; i < diff->origins->len; i++)
        put_origin(diff, &g_array_index(diff->origins, pz_origin, i), rows);
    rows = pz_result_nest(answer);
    for (guint i = 0; i < diff->functions->len; i++)
        put_function(diff, &g_array_index(diff->functions, pz_changed_function, i), rows);
    rows = pz_result_nest(answer);
    for (guint i = 0; i < diff->zones->len; i++)
        put_zone(diff, diff->zones->pdata[i], rows);

    if (diff->traces->len == 0) {
        PZ_PUT(answer, PZ_NULL);
        return PZ_OK;
    }
    pz_trace *first[PZ_SIDES] = {NULL};
    for (guint run = diff->traces->len; run-- > 0;)
        first[pz_diff_side(diff, run)] = diff->traces->pdata[run];
    return pz_pt_diff_put(answer, first[PZ_BEFORE], first[PZ_AFTER], limit, err);
}

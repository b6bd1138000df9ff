/* SPDX-License-Identifier: MIT */
/* Puts a trace's shortfall, losses and damage into words. */
#include "query/lacks.h"

#include <stdarg.h>

#include "query/problems.h"
#include "query/result/render.h"
#include "query/wording.h"

/* In the order of pz_lack_cause. */
#define CAUSES                                                                                     \
    "retention|widened|widened_unevenly|estimate|time_limit|lost_events|damage|row_limit|sampled|" \
    "left_out|unreachable|behind"

const pz_row_type pz_lack_row =
    PZ_ROW_TYPE("Lack", {"cause", PZ_CELL_TEXT, .choices = CAUSES}, {"message", PZ_CELL_TEXT},
                {"trace", PZ_CELL_TEXT, .nullable = true},
                {"from", PZ_CELL_ID, PZ_IN_TRACE_UNIT, .nullable = true},
                {"to", PZ_CELL_ID, PZ_IN_TRACE_UNIT, .nullable = true});

const char *pz_lack_cause_name(pz_lack_cause cause)
{
    g_auto(GStrv) names = g_strsplit(CAUSES, "|", -1);
    return g_intern_string(names[cause]);
}

pz_lack_cause pz_lack_cause_named(const char *name)
{
    for (pz_lack_cause cause = 0; cause < PZ_LACK_CAUSE_COUNT; cause++)
        if (g_str_equal(pz_lack_cause_name(cause), name))
            return cause;
    return PZ_LACK_LEFT_OUT;
}

G_GNUC_PRINTF(3, 4) static void add(GArray *lacks, pz_lack lack, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    lack.message = g_strdup_vprintf(format, values);
    va_end(values);
    g_array_append_val(lacks, lack);
}

static void clear_lack(void *lack)
{
    g_free(((pz_lack *)lack)->message);
}

static GArray *new_lacks(void)
{
    GArray *lacks = g_array_new(false, false, sizeof(pz_lack));
    g_array_set_clear_func(lacks, clear_lack);
    return lacks;
}

void pz_result_expect_lacks(pz_result *part)
{
    if (!part->outermost->lacks)
        part->outermost->lacks = new_lacks();
}

void pz_result_lack(pz_result *part, pz_lack_cause cause, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    pz_lack lack = {cause, g_strdup_vprintf(format, values)};
    va_end(values);
    pz_result_expect_lacks(part);
    g_array_append_val(part->outermost->lacks, lack);
}

static void add_widening(GArray *lacks, const pz_trace_info *info, const pz_coverage *coverage)
{
    pz_lack lack = {coverage->is_ragged ? PZ_LACK_WIDENED_UNEVENLY : PZ_LACK_WIDENED,
                    .from = MAX(coverage->from, 0), .to = MIN(coverage->to, info->end + 1)};
    add(lacks, lack,
        coverage->is_ragged ? "retention has left only summaries of that time, so besides the "
                              "range asked for, totals count some calls from as far as %s and %s"
                            : "retention has left only summaries of that time, so totals cover %s "
                              "to %s",
        pz_format_in_unit(info->unit, (double)lack.from).text,
        pz_format_in_unit(info->unit, (double)lack.to).text);
}

GArray *pz_lacks_list(pz_trace *trace)
{
    const pz_trace_info *info = pz_trace_describe(trace);
    const pz_shortfall *shortfall = pz_trace_shortfall(trace);
    GArray *lacks = new_lacks();

    if (shortfall->dropped_before)
        add(lacks, (pz_lack){PZ_LACK_RETENTION, .to = shortfall->dropped_before},
            "retention has dropped all but the slowest calls of the first %s%s; only totals "
            "(report, "
            "statistics, zone_stats) still count them",
            pz_format_in_unit(info->unit, (double)shortfall->dropped_before).text,
            pz_trace_saved_windows(trace)->len ? ", outside the saved windows" : "");
    if (info->copied_from)
        add(lacks, (pz_lack){PZ_LACK_RETENTION, .to = info->copied_from},
            "this is a copy made after retention had dropped calls of the first %s, and its totals "
            "lack them too",
            pz_format_in_unit(info->unit, (double)info->copied_from).text);
    if (shortfall->coverage.widened)
        add_widening(lacks, info, &shortfall->coverage);
    if (shortfall->has_estimates)
        add(lacks, (pz_lack){PZ_LACK_ESTIMATE},
            "the totals of recursive zones are estimates, as calls that would show how they nest "
            "are gone");
    if (shortfall->ran_out_of_time)
        add(lacks, (pz_lack){PZ_LACK_TIME_LIMIT}, "time ran out before all calls were read");
    if (info->lost_events)
        add(lacks, (pz_lack){PZ_LACK_LOST_EVENTS},
            "the recording lost %s event%s; `perfzone report` says why",
            pz_format_count(info->lost_events).text, pz_plural(info->lost_events));
    g_auto(GStrv) problems = pz_problems_list(trace);
    for (char **line = problems; *line; line++)
        add(lacks, (pz_lack){PZ_LACK_DAMAGE}, "%s", *line);
    return lacks;
}

static void put_lacks(pz_result *table, const GArray *lacks, const pz_trace *trace)
{
    g_autofree char *name = trace ? g_path_get_basename(pz_trace_describe(trace)->path) : NULL;
    for (guint i = 0; i < lacks->len; i++) {
        const pz_lack *lack = &g_array_index(lacks, pz_lack, i);
        bool has_time = lack->from || lack->to;
        PZ_PUT(table, pz_lack_cause_name(lack->cause), lack->message, name,
               PZ_KNOWN(has_time, lack->from), PZ_KNOWN(has_time, lack->to));
    }
}

void pz_lacks_json(pz_json *json, const pz_result *answer, pz_trace *const *traces, size_t count)
{
    g_autoptr(pz_result) table = pz_result_new(&pz_lack_row, NULL);
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GArray) lacks = pz_lacks_list(traces[i]);
        put_lacks(table, lacks, traces[i]);
    }
    if (answer && answer->lacks)
        put_lacks(table, answer->lacks, answer->trace);
    pz_result_json(json, "lacks", table);
}

/* SPDX-License-Identifier: MIT */
/* The sections on the recording as a whole: what it is, and what is wrong with it. */
#include "query/problems.h"
#include "query/sections/sections.h"
#include "query/wording.h"
#include "store/properties.h"

static pz_status query_overview(const pz_report *report, pz_result *out,
                                G_GNUC_UNUSED pz_error *err)
{
    static const char *const states[] = {"live", "ended", "lost"};
    const pz_catalog *catalog = report->catalog;
    const pz_trace_info *info = pz_trace_describe(report->trace);
    const char *app = pz_catalog_property(catalog, "app");
    const char *build = pz_catalog_property(catalog, "build");
    g_autoptr(GArray) threads = pz_section_tracks(report->trace, &(pz_selection){0}, PZ_KIND_ZONE);

    PZ_PUT(out, app, build, pz_catalog_property(catalog, "host"),
           pz_catalog_property(catalog, "command"));
    PZ_PUT(out, states[info->state], info->unit == PZ_UNIT_NANOSECONDS ? "ns" : "instructions",
           info->end, threads->len, info->lost_events);
    pz_coverage_put(out, &report->zones->coverage);
    pz_result *notices = pz_result_nest(out);
    for (uint32_t id = 1; id <= pz_catalog_notice_count(catalog); id++)
        PZ_PUT(notices, pz_catalog_notice(catalog, id));

    pz_result_note(
        out, "%s%s%s: %s, %u thread%s, %s lost event%s%s", *app ? app : info->path,
        *build ? " " : "", build,
        pz_is_untimed(catalog) ? "no times" : pz_format_in_unit(info->unit, (double)info->end).text,
        threads->len, pz_plural(threads->len),
        info->lost_events ? pz_format_count(info->lost_events).text : "no",
        pz_plural(info->lost_events), info->state == PZ_TRACE_LIVE ? ", still recording" : "");
    g_autofree char *widening = pz_coverage_sentence(report->trace, &report->zones->coverage);
    if (widening)
        pz_result_note(out, "%s", widening);
    return PZ_OK;
}

const pz_section pz_overview_section = {
    PZ_ROW_TYPE("OverviewSection", {"app", PZ_CELL_TEXT}, {"build", PZ_CELL_TEXT},
                {"host", PZ_CELL_TEXT}, {"command", PZ_CELL_TEXT},
                {"state", PZ_CELL_TEXT, .choices = "live|ended|lost"},
                {"unit", PZ_CELL_TEXT, .choices = "ns|instructions"},
                {"duration_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT}, {"thread_count", PZ_CELL_INT},
                {"lost_events", PZ_CELL_INT}, PZ_COVERAGE_COLUMN,
                {"notices", PZ_CELL_LIST, 0, "Note", &pz_text_row}),
    query_overview, .needs_whole_report = true};

static pz_status query_problems(const pz_report *report, pz_result *out,
                                G_GNUC_UNUSED pz_error *err)
{
    g_auto(GStrv) lines = pz_problems_list(report->trace);
    pz_result_put_texts(out, lines);
    return PZ_OK;
}

const pz_section pz_problems_section = {
    PZ_ROW_TYPE("ProblemsSection", {"problems", PZ_CELL_LIST, .of = &pz_text_row}), query_problems,
    .needs_whole_report = true};

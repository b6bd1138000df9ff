/* SPDX-License-Identifier: MIT */
/* `perfzone why`: what sets a zone's slow calls apart. */
#include "query/why/why.h"
#include "cli/term/table.h"
#include "cli/traces.h"
#include "query/names.h"
#include "query/wording.h"
#include "store/span.h"

enum {
    DEFAULT_LIMIT = 5,
    TEXT_CHARACTERS = 60
};

static void print_calls(const pz_trace *trace, const char *title, const GArray *calls, size_t limit)
{
    if (calls->len == 0)
        return;
    const pz_catalog *catalog = pz_trace_catalog(trace);
    g_autoptr(pz_table) table = pz_table_new(">took,>at,thread,call,what happened");
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < calls->len && i < limit; i++) {
        const pz_blamed_call *call = &g_array_index(calls, pz_blamed_call, i);
        const pz_site_info *site = pz_catalog_site(catalog, call->span->site);
        g_autofree char *thread = pz_thread_label(catalog, pz_span_track(call->span->id));
        pz_span_text(call->span, site, g_string_truncate(text, 0));
        pz_table_text(table, pz_format_amount(trace, (double)call->span->duration).text);
        pz_table_text(table, pz_format_amount(trace, (double)call->span->start).text);
        pz_table_text(table, thread);
        g_autofree char *shown = pz_shorten(text->str, TEXT_CHARACTERS);
        pz_table_cell(table, "%s %s", site->name, shown);
        pz_table_text(table, call->summary);
    }
    pz_print_heading("%s (%u)", title, calls->len);
    pz_table_print(table);
}

static void print_why(const pz_trace *trace, const pz_why *why, size_t limit)
{
    pz_print_line("%s", why->headline);
    if (why->findings->len || (why->slow_calls && why->trends->len == 0))
        pz_print_heading("Findings");
    if (why->slow_calls && why->findings->len + why->trends->len == 0)
        pz_print_line(
            "Nothing that the trace holds sets the slow calls apart from the normal ones.");
    for (guint i = 0; i < why->findings->len; i++)
        pz_print_line("%u. %s", i + 1, g_array_index(why->findings, pz_finding, i).summary);
    if (why->trends->len)
        pz_print_heading("Trends");
    for (guint i = 0; i < why->trends->len; i++)
        pz_print_line("%s", g_array_index(why->trends, pz_trend, i).summary);
    print_calls(trace, "Culprits", why->culprits, limit);
    print_calls(trace, "Victims", why->victims, limit);
    if (why->not_measured->len)
        pz_print_heading("Not measured");
    for (guint i = 0; i < why->not_measured->len; i++)
        pz_print_line("%s", (const char *)why->not_measured->pdata[i]);
}

static int explain(const pz_args *args, pz_trace *trace)
{
    pz_error err;
    pz_selection selection = pz_select_all(PZ_KIND_ZONE);
    int64_t over = PZ_WHY_OWN_OUTLIERS;
    if (pz_cli_read_range(args, trace, &selection) != PZ_EXIT_OK ||
        pz_cli_read_amount(args, "over", pz_trace_describe(trace)->unit, &over) != PZ_EXIT_OK)
        return PZ_EXIT_USAGE;

    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(uint32_t));
    if (pz_cli_read_threads(args, trace, threads, &selection, &err) != PZ_OK)
        return pz_say_failure(&err);

    g_auto(pz_why) why = {0};
    selection.progress = pz_progress_begin("Comparing calls");
    pz_status status =
        pz_why_query(trace, &selection, pz_args_text(args, "zone", NULL), over, &why, &err);
    pz_progress_end();
    if (status != PZ_OK)
        return pz_say_failure(&err);
    if (pz_args_has(args, "json")) {
        g_autoptr(pz_json) json = pz_json_to_file(stdout, true);
        pz_json_document(json);
        pz_why_json(json, trace, &why);
        pz_cli_end_json(json, trace);
    } else {
        print_why(trace, &why, pz_cli_read_limit(args, DEFAULT_LIMIT));
    }
    return PZ_EXIT_OK;
}

static int run(const pz_args *args)
{
    if (!pz_args_has(args, "zone"))
        return pz_args_misuse(args,
                              "say which zone with --zone NAME; `perfzone report` lists them");
    pz_trace *trace = pz_cli_open_trace(pz_args_operands(args)[0]);
    int status = trace ? explain(args, trace) : PZ_EXIT_FAILURE;
    pz_cli_close_trace(trace);
    return status;
}

static const pz_option options[] = {
    {"zone", 'z', PZ_OPTION_TEXT, "NAME", "The zone to explain."},
    {"over", 0, PZ_OPTION_AMOUNT, "TIME",
     "Calls longer than this are slow; a bare number in a trace of instructions. The default is "
     "the zone's own outliers."},
    PZ_THREAD_OPTION,
    PZ_RANGE_OPTIONS,
    {"limit", 'n', PZ_OPTION_INTEGER, "N",
     "Show N culprits and N victims, or all for 0. The default is 5."},
    PZ_JSON_OPTION,
    {0},
};

const pz_command pz_why_command = {
    .name = "why",
    .summary = "say what sets a zone's slow calls apart",
    .operands = "TRACE",
    .description = "Sets the slow calls against the normal ones and says what differs, strongest "
                   "first: arguments, child zones, lock waits and their holders, time off the CPU "
                   "and counters. A call that only waited is a victim; the rest are culprits.",
    .example = "perfzone why server.pz --zone request --over 10ms",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};

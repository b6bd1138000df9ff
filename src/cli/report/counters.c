/* SPDX-License-Identifier: MIT */
/* The report's counters: each zone's totals, the ratios between them, and what is missing. */
#include <math.h>

#include "cli/report/parts.h"
#include "query/counter_names.h"

typedef struct ratio {
    char name[64];         /* in JSON */
    char title[64];        /* in the table */
    uint32_t above, below; /* counters' slots */
    double scale;          /* of the table's figure; JSON has the plain quotient */
    const char *suffix;
} ratio;

/* What a count of misses is a share of, or NULL if the event is not such a count. */
static const char *accesses_for(const pz_generic_event *misses, pz_generic_event *accesses)
{
    static const uint64_t cache_miss_bit = 1 << 16;

    if (strcmp(misses->name, "branch-misses") == 0)
        return "branches";
    if (strcmp(misses->name, "cache-misses") == 0)
        return "cache-references";
    if (misses->event_class != PZ_EVENT_CACHE || !(misses->config & cache_miss_bit))
        return NULL;
    for (size_t i = 0; pz_generic_event_at(i, accesses); i++)
        if (accesses->event_class == PZ_EVENT_CACHE &&
            accesses->config == (misses->config ^ cache_miss_bit))
            break;
    return accesses->name;
}

/* A ratio is only between events that were counted in the same modes. */
static void add_ratio_for(GArray *ratios, const pz_catalog *catalog, uint32_t slot)
{
    const char *name = pz_catalog_counter(catalog, slot + 1)->name;
    const char *modifier = pz_counter_modifier(name);
    pz_generic_event event, scratch;
    const char *accesses = pz_counter_generic(name, &event) ? accesses_for(&event, &scratch) : NULL;
    ratio found = {.above = slot, .scale = 1, .suffix = ""};
    uint32_t below = 0;

    if (pz_counter_is(name, "instructions")) {
        below = pz_counter_beside(catalog, name, "cycles");
        g_snprintf(found.name, sizeof found.name, "ipc%s", modifier);
        g_snprintf(found.title, sizeof found.title, "IPC%s", modifier);
    } else if (accesses && (below = pz_counter_beside(catalog, name, accesses))) {
        g_snprintf(found.name, sizeof found.name, "%s%s/%s", event.name, modifier, accesses);
        g_snprintf(found.title, sizeof found.title, "%s%s", event.name, modifier);
        found.scale = 100;
        found.suffix = "%";
    } else if (accesses) {
        below = pz_counter_beside(catalog, name, "instructions");
        g_snprintf(found.name, sizeof found.name, "%s%s/instructions", event.name, modifier);
        g_snprintf(found.title, sizeof found.title, "%s%s per 1k instr.", event.name, modifier);
        found.scale = 1000;
    }
    found.below = below - 1;
    if (below)
        g_array_append_val(ratios, found);
}

static pz_counter_totals totals_of(const pz_stats_row *row, uint32_t slot)
{
    return slot < row->totals.counter_count ? row->totals.counters[slot] : (pz_counter_totals){0};
}

/* NAN unless both were measured over the same number of calls. */
static double quotient(const pz_stats_row *row, const ratio *of, bool self)
{
    pz_counter_totals above = totals_of(row, of->above), below = totals_of(row, of->below);

    if (self)
        return above.self_calls == below.self_calls && below.self > 0
                   ? (double)above.self / (double)below.self
                   : NAN;
    return above.calls == below.calls && !above.is_nested_unknown && pz_counter_count(&below) > 0
               ? (double)pz_counter_count(&above) / (double)pz_counter_count(&below)
               : NAN;
}

static bool is_measured(const pz_stats *zones, uint32_t slot)
{
    for (size_t i = 0; i < zones->count; i++)
        if (totals_of(&zones->rows[i], slot).calls > 0)
            return true;
    return false;
}

static bool has_counts(const pz_stats_row *row)
{
    for (uint32_t slot = 0; slot < row->totals.counter_count; slot++)
        if (row->totals.counters[slot].calls > 0)
            return true;
    return false;
}

/* NULL if some zone in the report has it. */
static const char *why_missing(const pz_report *report, uint32_t slot)
{
    const char *problem = pz_catalog_counter(report->catalog, slot + 1)->problem;
    if (is_measured(report->zones, slot))
        return NULL;
    return *problem ? problem : "none of these zones has a count of it";
}

static void write_json(const pz_report *report, const GArray *ratios)
{
    pz_json *json = report->json;

    pz_json_array(json, "counters");
    for (uint32_t slot = 0; slot < pz_catalog_counter_count(report->catalog); slot++) {
        const char *reason = why_missing(report, slot);
        pz_json_object(json, NULL);
        pz_json_text(json, "name", pz_catalog_counter(report->catalog, slot + 1)->name);
        pz_json_bool(json, "measured", !reason);
        pz_json_text(json, "reason", reason);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);

    pz_json_array(json, "counter_ratios");
    for (size_t i = 0; i < report->zones->count; i++) {
        const pz_stats_row *row = &report->zones->rows[i];
        for (guint k = 0; k < ratios->len; k++) {
            const ratio *of = &g_array_index(ratios, ratio, k);
            if (isnan(quotient(row, of, false)))
                continue;
            pz_json_object(json, NULL);
            pz_json_text(json, "zone", row->site->name);
            pz_json_id(json, "site_id", row->site->id);
            pz_json_text(json, "name", of->name);
            pz_json_double(json, "total", quotient(row, of, false));
            pz_json_double(json, "self", quotient(row, of, true));
            pz_json_end_object(json);
        }
    }
    pz_json_end_array(json);
}

typedef struct footnotes {
    bool estimate, unknown_total, unknown_self;
} footnotes;

static void add_counts(pz_table *table, const pz_report *report, const pz_stats_row *row,
                       const char *label, footnotes *needed)
{
    bool first = true;

    for (uint32_t slot = 0; slot < row->totals.counter_count; slot++) {
        pz_counter_totals counts = row->totals.counters[slot];
        if (counts.calls == 0)
            continue;
        const char *about = counts.estimated_calls ? "~" : "";
        double each = (double)counts.total / (double)counts.calls;
        bool self_known = counts.self_calls == counts.calls;

        pz_table_text(table, first ? label : "");
        pz_table_text(table, pz_catalog_counter(report->catalog, slot + 1)->name);
        pz_table_cell(table, "%s%s%s", pz_format_count(counts.calls).text,
                      counts.calls < row->totals.count ? " of " : "",
                      counts.calls < row->totals.count ? pz_format_count(row->totals.count).text
                                                       : "");
        pz_table_cell(table, "%s%s", counts.is_nested_unknown ? "" : about,
                      counts.is_nested_unknown ? "-"
                                               : pz_format_count(pz_counter_count(&counts)).text);
        needed->unknown_total |= counts.is_nested_unknown;
        pz_table_cell(table, "%s%s", self_known ? about : "",
                      self_known ? pz_format_count(counts.self).text : "-");
        if (each < 100)
            pz_table_cell(table, "%s%.2f", about, each);
        else
            pz_table_cell(table, "%s%s", about, pz_format_count((uint64_t)round(each)).text);
        needed->estimate |= counts.estimated_calls > 0;
        needed->unknown_self |= !self_known;
        first = false;
    }
}

/* Gives whether the zone has any. */
static bool add_ratios(pz_table *table, const GArray *ratios, const pz_stats_row *row,
                       const char *label)
{
    bool any = false;
    for (guint k = 0; k < ratios->len; k++)
        any |= !isnan(quotient(row, &g_array_index(ratios, ratio, k), false));
    if (!any)
        return false;

    pz_table_text(table, label);
    for (guint k = 0; k < 2 * ratios->len; k++) {
        const ratio *of = &g_array_index(ratios, ratio, k / 2);
        double value = quotient(row, of, k % 2);
        bool estimated =
            totals_of(row, of->above).estimated_calls || totals_of(row, of->below).estimated_calls;
        if (isnan(value))
            pz_table_text(table, "-");
        else
            pz_table_cell(table, "%s%.2f%s", estimated ? "~" : "", value * of->scale, of->suffix);
    }
    return true;
}

/* Neighbours that are missing for one reason share a line. */
static void print_missing(const pz_report *report)
{
    uint32_t count = pz_catalog_counter_count(report->catalog);
    g_autoptr(GString) names = g_string_new(NULL);

    for (uint32_t slot = 0; slot < count; slot++) {
        const char *reason = why_missing(report, slot);
        if (!reason)
            continue;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                               pz_catalog_counter(report->catalog, slot + 1)->name);
        if (slot + 1 < count && g_strcmp0(reason, why_missing(report, slot + 1)) == 0)
            continue;
        pz_print_line("Not measured: %s: %s", names->str, reason);
        g_string_truncate(names, 0);
    }
}

static void print_text(const pz_report *report, const GArray *ratios)
{
    g_autoptr(pz_table) counts = pz_table_new("zone,event,>calls,>total,>self,>per call");
    g_autoptr(pz_table) rates = pz_table_new("zone");
    size_t counted = 0;
    footnotes needed = {0};
    bool has_rates = false;

    for (guint k = 0; k < ratios->len; k++) {
        pz_table_column(rates, g_array_index(ratios, ratio, k).title, true);
        pz_table_column(rates, "self", true);
    }
    for (size_t i = 0; i < report->zones->count; i++) {
        const pz_stats_row *row = &report->zones->rows[i];
        if (!has_counts(row) || counted++ >= report->limit)
            continue;
        g_autofree char *label = pz_report_zone_label(report, row->site, row->site->name);
        add_counts(counts, report, row, label, &needed);
        has_rates |= add_ratios(rates, ratios, row, label);
    }

    pz_print_heading("Counters");
    if (counted > 0)
        pz_table_print(counts);
    pz_cli_print_rest(counted, report->limit);
    if (needed.estimate)
        pz_print_line(
            "~ marks an estimate: a top-down share, or an event that took turns on its counter.");
    if (needed.unknown_total)
        pz_print_line(
            "Total is unknown (-) where retention has dropped calls of a recursive zone.");
    if (needed.unknown_self)
        pz_print_line("Self is unknown (-) where a zone inside was not measured.");
    print_missing(report);
    if (has_rates) {
        pz_print_heading("IPC and miss rates");
        pz_table_print(rates);
    }
}

pz_status pz_report_counters(const pz_report *report, pz_error *err)
{
    g_autoptr(GArray) ratios = g_array_new(false, false, sizeof(ratio));
    uint32_t count = pz_catalog_counter_count(report->catalog);

    (void)err;
    for (uint32_t slot = 0; slot < count; slot++)
        if (is_measured(report->zones, slot))
            add_ratio_for(ratios, report->catalog, slot);
    if (report->json)
        write_json(report, ratios);
    else if (count > 0)
        print_text(report, ratios);
    return PZ_OK;
}

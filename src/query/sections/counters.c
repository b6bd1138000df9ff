/* SPDX-License-Identifier: MIT */
/* The report's counters: each zone's totals, the ratios between them, and what is missing. */
#include <math.h>

#include "query/counter_names.h"
#include "query/sections/sections.h"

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
    return pz_totals_counter(&row->totals, slot);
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

/* NULL if some zone in the report has it. */
static const char *why_missing(const pz_report *report, uint32_t slot)
{
    const char *problem = pz_catalog_counter(report->catalog, slot + 1)->problem;
    if (is_measured(report->zones, slot))
        return NULL;
    return *problem ? problem : "none of these zones has a count of it";
}

static void put_ratio(pz_result *rows, const pz_stats_row *row, const ratio *of, bool by_site)
{
    pz_stats_put_name(rows, row, by_site);
    PZ_PUT(rows, row->site->id, of->name);
    pz_result_label(rows, "%s", of->title);
    for (int self = 0; self < 2; self++) {
        double value = quotient(row, of, self);
        PZ_PUT(rows, pz_cell_measured(value))->is_estimate =
            totals_of(row, of->above).estimated_calls || totals_of(row, of->below).estimated_calls;
        if (!isnan(value))
            pz_result_label(rows, "%.2f%s", value * of->scale, of->suffix);
    }
}

static void put_ratios(const pz_report *report, pz_result *rows)
{
    g_autoptr(GArray) ratios = g_array_new(false, false, sizeof(ratio));
    for (uint32_t slot = 0; slot < pz_catalog_counter_count(report->catalog); slot++)
        if (is_measured(report->zones, slot))
            add_ratio_for(ratios, report->catalog, slot);
    for (size_t i = 0; i < report->zones->count; i++)
        for (guint k = 0; k < ratios->len; k++)
            if (!isnan(quotient(&report->zones->rows[i], &g_array_index(ratios, ratio, k), false)))
                put_ratio(rows, &report->zones->rows[i], &g_array_index(ratios, ratio, k),
                          report->by_site);
}

static void put_counts(const pz_report *report, pz_result *rows)
{
    bool estimate = false, unknown_total = false, unknown_self = false;
    for (size_t i = 0; i < report->zones->count; i++) {
        const pz_stats_row *row = &report->zones->rows[i];
        bool counted = false;
        for (uint32_t slot = 0; slot < row->totals.counter_count; slot++) {
            const pz_counter_totals *counts = &row->totals.counters[slot];
            counted |= counts->calls > 0;
            estimate |= counts->estimated_calls > 0;
            unknown_total |= counts->calls && counts->is_nested_unknown;
            unknown_self |= counts->self_calls < counts->calls;
        }
        if (!counted)
            continue;
        pz_stats_put_name(rows, row, report->by_site);
        pz_counter_totals_put(rows, &row->totals);
    }
    if (estimate)
        pz_result_note(
            rows,
            "~ marks an estimate: a top-down share, or an event that took turns on its counter.");
    if (unknown_total)
        pz_result_note(
            rows, "Total is unknown (-) where retention has dropped calls of a recursive zone.");
    if (unknown_self)
        pz_result_note(rows, "Self is unknown (-) where a zone inside was not measured.");
}

/* Neighbours that are missing for one reason share a line. */
static void note_missing(const pz_report *report, pz_result *rows)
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
        pz_result_note(rows, "Not measured: %s: %s", names->str, reason);
        g_string_truncate(names, 0);
    }
}

static const pz_row_type counter_row =
    PZ_ROW_TYPE("CounterState", {"name", PZ_CELL_TEXT}, {"measured", PZ_CELL_BOOL},
                {"reason", PZ_CELL_TEXT, .nullable = true});

/* Programs find these in each zone's row. */
static const pz_row_type counts_row =
    PZ_ROW_TYPE("ZoneCounts", {"zone", PZ_CELL_TEXT, .title = "zone"},
                {"counters", PZ_CELL_TABLE, 0, "", &pz_counter_totals_row});

static const pz_row_type ratio_row =
    PZ_ROW_TYPE("CounterRatio", {"zone", PZ_CELL_TEXT, .title = "zone"}, {"site_id", PZ_CELL_ID},
                {"name", PZ_CELL_TEXT, .title = "ratio"}, {"total", PZ_CELL_REAL, .title = "total"},
                {"self", PZ_CELL_REAL, .title = "self", .nullable = true});

static pz_status query(const pz_report *report, pz_result *out, G_GNUC_UNUSED pz_error *err)
{
    pz_result *counters = pz_result_nest(out), *counts = pz_result_nest(out);
    for (uint32_t slot = 0; slot < pz_catalog_counter_count(report->catalog); slot++) {
        const char *reason = why_missing(report, slot);
        PZ_PUT(counters, pz_catalog_counter(report->catalog, slot + 1)->name, !reason, reason);
    }
    put_counts(report, counts);
    note_missing(report, counts);
    put_ratios(report, pz_result_nest(out));
    return PZ_OK;
}

const pz_section pz_counters_section = {
    PZ_ROW_TYPE("CountersSection", {"counters", PZ_CELL_TABLE, .of = &counter_row},
                {NULL, PZ_CELL_TABLE, 0, "Counters", &counts_row},
                {"counter_ratios", PZ_CELL_TABLE, 0, "IPC and miss rates", &ratio_row}),
    query, .needs_whole_report = true};

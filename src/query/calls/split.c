/* SPDX-License-Identifier: MIT */
/* Reads the calls of all the zones in one scan, and adds each to the row of its value. */
#include "query/calls/split.h"

#include <math.h>
#include <string.h>

#include "counters/names/spelling.h"
#include "store/conditions.h"
#include "store/span.h"

enum {
    FEW_VALUES = 64,
    LONG_VALUE_BYTES = 200,
    MOST_VALUES = 10000, /* in a zone; the others share a row */
    SLOWEST_CALLS = 100  /* whose values are sure of a row */
};

/* Calls of a row that have ended and may yet turn out to lie in another of the row. */
typedef struct ended_call {
    int64_t id, duration;
} ended_call;

typedef struct tally {
    pz_stats_row row;
    GArray *ended; /* of ended_call; only for a recursive zone */
} tally;

/* One argument of one zone. */
typedef struct target {
    const pz_stats_row *zone;
    pz_call_field field;
    GHashTable *by_value; /* a pz_reading to its tally */
    GPtrArray *tallies;
    tally *rest;
    bool is_given_up;
} target;

typedef enum purpose {
    ONE_ARGUMENT,
    NOTABLE_ARGUMENTS,
    ALL_ARGUMENTS,
    RECOUNT /* one row for each zone that has the argument */
} purpose;

typedef struct splitter {
    purpose purpose;
    const char *name;
    const pz_catalog *catalog;
    GPtrArray *targets;
    GPtrArray **of_site; /* by id: its targets, or NULL */
    GArray *sites;
    size_t targets_left;
} splitter;

pz_by *pz_by_new(const char *name, pz_reading value, bool is_rest)
{
    g_autoptr(GString) texts = g_string_new(NULL);
    if (value.present || is_rest)
        g_string_printf(texts, is_rest ? "%s=(other values)" : "%s=", name);
    if (value.present)
        pz_reading_text(&value, texts);
    size_t name_at = texts->len + 1, text_at = name_at + strlen(name) + 1;
    g_string_append_printf(texts, "%c%s%c%s", 0, name, 0, value.text ? value.text : "");

    pz_by *by = g_malloc(sizeof *by + texts->len + 1);
    *by = (pz_by){by->label + name_at, value, is_rest};
    by->value.text = value.text ? by->label + text_at : NULL;
    memcpy(by->label, texts->str, texts->len + 1);
    return by;
}

pz_by *pz_by_copy(const pz_by *by)
{
    return by ? pz_by_new(by->name, by->value, by->is_rest) : NULL;
}

static guint hash_reading(const void *key)
{
    const pz_reading *reading = key;
    double number = isnan(reading->number) || reading->number == 0 ? 0 : (double)reading->number;
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return reading->text ? g_str_hash(reading->text) : (guint)(bits % 4294967291u);
}

static gboolean are_equal(const void *left, const void *right)
{
    const pz_reading *a = left, *b = right;
    return a->present == b->present && (!a->present || pz_reading_compare(a, b) == 0);
}

bool pz_by_matches(const pz_by *by, const pz_catalog *catalog, const pz_span *call)
{
    pz_reading value =
        pz_call_field_read(&(pz_call_field){PZ_BY_ARGUMENT, by->name}, catalog, call);
    return !by->is_rest && are_equal(&value, &by->value);
}

/* Each answer has the argument's own name for that of the first column. */
const pz_row_type pz_by_row = PZ_ROW_TYPE("By", {"value", PZ_CELL_ANY, .nullable = true});

void pz_by_put(pz_result *rows, const pz_by *by)
{
    if (!by) {
        PZ_PUT(rows, PZ_NULL);
        return;
    }
    struct {
        pz_row_type type;
        pz_result_column columns[2];
        char name[];
    } *own = g_malloc0(sizeof *own + strlen(by->name) + 1);
    own->type = (pz_row_type){pz_by_row.name, own->columns};
    own->columns[0] = pz_by_row.columns[0];
    own->columns[0].name = memcpy(own->name, by->name, strlen(by->name) + 1);
    pz_result *record = pz_result_nest(rows);
    record->type = record->own_type = own;

    const pz_reading *value = &by->value;
    if (by->is_rest || (value->present && value->type == PZ_VALUE_POINTER))
        PZ_PUT(record, by->label + strlen(by->name) + 1);
    else if (!value->present || value->type == PZ_VALUE_STRING)
        PZ_PUT(record, value->text);
    else if (value->type == PZ_VALUE_DOUBLE)
        PZ_PUT(record, (double)value->number);
    else
        PZ_PUT(record, value->number < 0 ? pz_cell_int((int64_t)value->number)
                                         : pz_cell_uint((uint64_t)value->number));
}

static void free_tally(void *item)
{
    tally *t = item;
    pz_totals_clear(&t->row.totals);
    g_free(t->row.by);
    g_clear_pointer(&t->ended, g_array_unref);
    g_free(t);
}

static void free_target(void *item)
{
    g_hash_table_unref(((target *)item)->by_value);
    g_ptr_array_unref(((target *)item)->tallies);
    g_free(item);
}

static tally *add_tally(target *t, pz_reading value, bool is_rest)
{
    tally *added = g_new0(tally, 1);
    added->row = (pz_stats_row){t->zone->site, .by = pz_by_new(t->field.argument, value, is_rest)};
    if (t->zone->totals.nested)
        added->ended = g_array_new(false, false, sizeof(ended_call));
    g_ptr_array_add(t->tallies, added);
    if (!is_rest)
        g_hash_table_insert(t->by_value, &added->row.by->value, added);
    return added;
}

/* NULL if the argument has turned out to have too many values. */
static tally *tally_for(splitter *s, target *t, const pz_span *call)
{
    pz_reading value =
        s->purpose == RECOUNT ? (pz_reading){0} : pz_call_field_read(&t->field, s->catalog, call);
    tally *found = g_hash_table_lookup(t->by_value, &value);
    if (found)
        return found;
    bool is_long =
        s->purpose == ALL_ARGUMENTS && value.text && strlen(value.text) > LONG_VALUE_BYTES;
    if (!is_long && t->tallies->len < (s->name ? MOST_VALUES : FEW_VALUES))
        return add_tally(t, value, false);
    if (s->name)
        return t->rest ? t->rest : (t->rest = add_tally(t, (pz_reading){0}, true));
    t->is_given_up = true;
    s->targets_left--;
    return NULL;
}

/* Children end first and begin later, so those with a greater id on the same track are inside. */
static void count_recursion(tally *t, const pz_span *call)
{
    for (; t->ended->len; g_array_set_size(t->ended, t->ended->len - 1)) {
        const ended_call *last = &g_array_index(t->ended, ended_call, t->ended->len - 1);
        bool same_track = pz_span_track(last->id) == pz_span_track(call->id);
        if (same_track && last->id < call->id && call->depth > 0)
            break;
        t->row.totals.nested += same_track && last->id > call->id ? (uint64_t)last->duration : 0;
    }
    g_array_append_vals(t->ended, &(ended_call){call->id, call->duration}, 1);
}

static void add_call(tally *t, const pz_span *call, uint32_t counter_count)
{
    pz_totals *totals = &t->row.totals;
    if (call->flags & PZ_SPAN_INCOMPLETE) {
        totals->incomplete++;
        return;
    }
    if (!totals->count || call->duration > totals->max)
        t->row.slowest_call = call->id;
    totals->min = totals->count ? MIN(totals->min, call->duration) : call->duration;
    totals->max = totals->count++ ? MAX(totals->max, call->duration) : call->duration;
    totals->total += (uint64_t)call->duration;
    totals->self += (uint64_t)call->self;
    pz_histogram_add(&totals->histogram, call->duration);
    if (t->ended)
        count_recursion(t, call);
    if (counter_count == 0)
        return;

    pz_counts counts;
    pz_span_counts(call, &counts);
    pz_totals_reserve_counters(totals, counter_count);
    for (uint32_t slot = 0; slot < counter_count; slot++) {
        pz_counter_totals *counter = &totals->counters[slot];
        if (!(counts.measured >> slot & 1))
            continue;
        counter->calls++;
        counter->total += counts.values[slot];
        counter->estimated_calls += counts.estimated >> slot & 1;
        counter->self_calls += call->self == call->duration;
        counter->self += call->self == call->duration ? counts.values[slot] : 0;
        counter->is_nested_unknown = totals->nested > 0;
    }
}

static void add_target(splitter *s, GPtrArray *of_zone, const pz_stats_row *zone, const char *name)
{
    for (guint i = 0; i < of_zone->len; i++)
        if (strcmp(((target *)of_zone->pdata[i])->field.argument, name) == 0)
            return;
    target added = {zone,
                    {PZ_BY_ARGUMENT, name},
                    g_hash_table_new(hash_reading, are_equal),
                    g_ptr_array_new_with_free_func(free_tally)};
    g_ptr_array_add(s->targets, g_memdup2(&added, sizeof added));
    g_ptr_array_add(of_zone, s->targets->pdata[s->targets->len - 1]);
    s->targets_left++;
}

/* `of_zones` gets a list of targets for each zone, which its sites share. */
static void choose_targets(splitter *s, const pz_stats *zones, bool by_site, GPtrArray *of_zones)
{
    g_autoptr(GHashTable) places =
        by_site ? g_hash_table_new(NULL, NULL) : g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < zones->count; i++) {
        const pz_site_info *site = zones->rows[i].site;
        g_hash_table_insert(places, by_site ? GUINT_TO_POINTER(site->id) : (void *)site->name,
                            GSIZE_TO_POINTER(i + 1));
        g_ptr_array_add(of_zones, g_ptr_array_new());
    }
    for (uint32_t id = 1; id <= pz_catalog_site_count(s->catalog); id++) {
        const pz_site_info *site = pz_catalog_site(s->catalog, id);
        size_t place = GPOINTER_TO_SIZE(
            g_hash_table_lookup(places, by_site ? GUINT_TO_POINTER(id) : (void *)site->name));
        if (!place || site->kind != zones->rows[place - 1].site->kind)
            continue;
        s->of_site[id] = of_zones->pdata[place - 1];
        for (const pz_parameter *p = site->parameters; p < site->parameters + site->parameter_count;
             p++)
            if (s->name ? strcmp(p->name, s->name) == 0
                : s->purpose == ALL_ARGUMENTS
                    ? *p->name != 0
                    : p->type <= PZ_VALUE_STRING && p->type != PZ_VALUE_DOUBLE)
                add_target(s, s->of_site[id], &zones->rows[place - 1], p->name);
    }
    for (uint32_t id = 1; id <= pz_catalog_site_count(s->catalog); id++)
        if (s->of_site[id] && s->of_site[id]->len)
            g_array_append_val(s->sites, id);
}

static pz_status read_calls(splitter *s, pz_trace *trace, const pz_selection *selection,
                            pz_error *err)
{
    pz_scan_filter filter = pz_scan_all(*selection);
    filter.sites = (uint32_t *)s->sites->data;
    filter.site_count = s->sites->len;
    pz_trace_keep_to_detail(trace, &filter.selection);
    g_autoptr(GPtrArray) slowest = g_ptr_array_new_with_free_func(g_free);
    PZ_TRY(pz_trace_slowest(trace, &filter, NULL, NULL,
                            s->purpose == ONE_ARGUMENT ? SLOWEST_CALLS : 0, slowest, err));
    for (guint i = 0; i < slowest->len; i++) {
        const pz_span *call = slowest->pdata[i];
        tally_for(s, s->of_site[call->site]->pdata[0], call);
    }

    uint32_t counter_count = MIN(pz_catalog_counter_count(s->catalog), PZ_TRACE_COUNTERS_MAX);
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    for (const pz_span *call; s->targets_left && (call = pz_scan_next(scan));) {
        const GPtrArray *targets = s->of_site[call->site];
        for (guint i = 0; i < targets->len; i++) {
            target *t = targets->pdata[i];
            tally *found = t->is_given_up ? NULL : tally_for(s, t, call);
            if (found)
                add_call(found, call, counter_count);
        }
    }
    return pz_scan_status(scan, err);
}

static void take_rows(const target *t, GArray *rows)
{
    for (guint i = 0; i < t->tallies->len; i++) {
        tally *each = t->tallies->pdata[i];
        g_array_append_val(rows, each->row);
        each->row = (pz_stats_row){0};
    }
}

static bool is_wanted(const splitter *s, const target *t)
{
    /* A value that most calls have to themselves is an id. */
    return !t->is_given_up &&
           (s->purpose != NOTABLE_ARGUMENTS ||
            (t->tallies->len > 1 && t->tallies->len <= t->zone->totals.count / 4));
}

static void add_rows(const splitter *s, const pz_stats_row *zone, const GPtrArray *targets,
                     GArray *rows)
{
    if (s->purpose == ONE_ARGUMENT && targets->len == 0) {
        pz_stats_row whole = {zone->site, .by = pz_by_new(s->name, (pz_reading){0}, false),
                              .slowest_call = zone->slowest_call};
        pz_totals_merge(&whole.totals, &zone->totals);
        g_array_append_val(rows, whole);
    }
    for (guint i = 0; i < targets->len; i++) {
        const target *t = targets->pdata[i];
        if (is_wanted(s, t))
            take_rows(t, rows);
        else if (s->purpose == ALL_ARGUMENTS)
            g_array_append_vals(rows,
                                &(pz_stats_row){zone->site, .by = pz_by_new(t->field.argument,
                                                                            (pz_reading){0}, true)},
                                1);
    }
}

static pz_status split(splitter s, pz_trace *trace, const pz_selection *selection,
                       const pz_stats *zones, bool by_site, pz_stats *out, pz_error *err)
{
    s.catalog = pz_trace_catalog(trace);
    g_autoptr(GPtrArray) targets = s.targets = g_ptr_array_new_with_free_func(free_target);
    g_autoptr(GPtrArray) of_zones =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autofree GPtrArray **of_site = s.of_site =
        g_new0(GPtrArray *, pz_catalog_site_count(s.catalog) + 1);
    g_autoptr(GArray) sites = s.sites = g_array_new(false, false, sizeof(uint32_t));
    *out = (pz_stats){.coverage = zones->coverage};
    choose_targets(&s, zones, by_site, of_zones);
    if (s.purpose == ALL_ARGUMENTS && pz_trace_lacks_detail(trace, selection))
        for (guint i = 0; i < targets->len; i++)
            ((target *)targets->pdata[i])->is_given_up = true;
    else if (targets->len)
        PZ_TRY(read_calls(&s, trace, selection, err));

    GArray *rows = g_array_sized_new(false, false, sizeof(pz_stats_row), 1);
    for (size_t i = 0; i < zones->count; i++)
        add_rows(&s, &zones->rows[i], of_zones->pdata[i], rows);
    out->count = rows->len;
    out->rows = (pz_stats_row *)g_array_free(rows, false);
    return PZ_OK;
}

pz_status pz_stats_split(pz_trace *trace, const pz_selection *selection, const pz_stats *zones,
                         bool by_site, const char *name, pz_stats *out, pz_error *err)
{
    return split((splitter){name ? ONE_ARGUMENT : NOTABLE_ARGUMENTS, name}, trace, selection, zones,
                 by_site, out, err);
}

pz_status pz_stats_split_all(pz_trace *trace, const pz_selection *selection, const pz_stats *zones,
                             pz_stats *out, pz_error *err)
{
    return split((splitter){ALL_ARGUMENTS}, trace, selection, zones, false, out, err);
}

pz_status pz_stats_narrow(pz_trace *trace, const pz_selection *selection, bool by_site,
                          pz_stats *zones, pz_error *err)
{
    g_auto(pz_stats) whole = *zones;
    PZ_TRY(split((splitter){RECOUNT, selection->where->name}, trace, selection, &whole, by_site,
                 zones, err));
    for (size_t i = 0; i < zones->count; i++)
        g_clear_pointer(&zones->rows[i].by, g_free);
    return PZ_OK;
}

pz_status pz_check_argument(pz_trace *const *traces, size_t count, const char *name, pz_error *err)
{
    pz_nearest nearest = {.typed = name};
    for (size_t i = 0; i < count; i++) {
        const pz_catalog *catalog = pz_trace_catalog(traces[i]);
        for (uint32_t id = 1; id <= pz_catalog_site_count(catalog); id++) {
            const pz_site_info *site = pz_catalog_site(catalog, id);
            for (uint32_t k = 0; site->kind == PZ_KIND_ZONE && k < site->parameter_count; k++) {
                if (strcmp(site->parameters[k].name, name) == 0)
                    return PZ_OK;
                pz_nearest_offer(&nearest, site->parameters[k].name);
            }
        }
    }
    if (nearest.best)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "no zone has an argument '%s'; did you mean '%s'?",
                       name, nearest.best);
    return pz_fail(err, PZ_ERR_NOT_FOUND, "no zone has an argument '%s'", name);
}

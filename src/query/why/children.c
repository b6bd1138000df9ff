/* SPDX-License-Identifier: MIT */
/* Follows each slow call's extra time down its tree of children, to the zone that spent it. */
#include "query/why/inquiry.h"

enum {
    /* Zones read inside the normal calls, and inside the slow ones. */
    SPAN_BUDGET = 4000000,
    PATH_NAMES_SHOWN = 4,
    READ_FIRST = 20
};

typedef struct descendant {
    int64_t duration;
    uint32_t site, depth;
} descendant;

/* For a path of names below the zone. */
typedef struct path_figures {
    double normal_time, normal_count; /* summed over the baseline */
    double time, count;               /* in the call at hand */
    bool passed_down;                 /* one child of it has most of its extra time */
    bool is_credited;
} path_figures;

/* For a name, whichever paths led to it. */
typedef struct child_total {
    double weight, time, count, normal_time, normal_count, extra, caused; /* by `stands_for` */
    size_t calls, passed_calls; /* in the latter, a zone inside it is named instead */
    int64_t last_call;
    uint32_t path; /* in the slowest call */
} child_total;

typedef struct child_study {
    pz_inquiry *inquiry;
    pz_call_paths paths;
    GArray *figures, *touched, *inside, *stack;
    GHashTable *site_of_name, *totals;
    uint32_t *first_sites; /* for each site, the first one met of its name */
    double normal_calls, normal_duration;
    size_t budget;
} child_study;

static uint32_t first_site(child_study *study, uint32_t id)
{
    const pz_site_info *site = pz_catalog_site(study->inquiry->catalog, id);
    if (!study->first_sites[site->id]) {
        if (!g_hash_table_contains(study->site_of_name, site->name))
            g_hash_table_insert(study->site_of_name, (void *)site->name,
                                GUINT_TO_POINTER(site->id));
        study->first_sites[site->id] =
            GPOINTER_TO_UINT(g_hash_table_lookup(study->site_of_name, site->name));
    }
    return study->first_sites[site->id];
}

static path_figures *figures_of(child_study *study, uint32_t path)
{
    if (path >= study->figures->len)
        g_array_set_size(study->figures, path + 1);
    return &g_array_index(study->figures, path_figures, path);
}

static const pz_site_info *site_at(const child_study *study, uint32_t path)
{
    return pz_catalog_site(study->inquiry->catalog, study->paths.paths[path].site);
}

/*
 * A frame or an async span has no children of its own. It gets the zones of its thread, cut to its
 * own length, but for those that enclose it. What they leave is its own time.
 */
static bool list_overlapping(child_study *study, pz_suspect *suspect)
{
    pz_span *call = suspect->span;
    if (!suspect->thread)
        suspect->thread = pz_call_thread(study->inquiry->trace, call);
    g_autoptr(pz_scan) scan = pz_thread_scan(study->inquiry->trace, suspect->thread, PZ_KIND_ZONE,
                                             call->start, pz_span_end(call));
    uint32_t top = UINT32_MAX;
    for (const pz_span *span; study->budget && (span = pz_scan_next(scan)); study->budget--) {
        descendant item = {pz_span_overlap(span, call), span->site, span->depth};
        if (item.duration > 0 && item.duration < call->duration) {
            g_array_append_val(study->inside, item);
            top = MIN(top, item.depth);
        }
    }
    call->self = call->duration;
    for (guint i = 0; i < study->inside->len; i++) {
        descendant *item = &g_array_index(study->inside, descendant, i);
        item->depth = item->depth - top + 1;
        call->self -= item->depth == 1 ? item->duration : 0;
    }
    return study->budget > 0;
}

static bool list_descendants(child_study *study, const pz_span *call)
{
    if (call->self == call->duration)
        return true;
    g_autoptr(pz_scan) scan = pz_call_scan_inside(study->inquiry->trace, call);
    for (const pz_span *span; study->budget && (span = pz_scan_next(scan)); study->budget--) {
        descendant item = {span->duration, span->site, (uint32_t)(span->depth - call->depth)};
        if (span->depth > call->depth)
            g_array_append_val(study->inside, item);
    }
    return study->budget > 0;
}

/* Sums the call's descendants by path, and lists those paths in `touched`. */
static bool measure(child_study *study, pz_suspect *suspect)
{
    for (guint i = 0; i < study->touched->len; i++) {
        path_figures *figures = figures_of(study, g_array_index(study->touched, uint32_t, i));
        *figures = (path_figures){figures->normal_time, figures->normal_count};
    }
    g_array_set_size(study->touched, 0);
    g_array_set_size(study->inside, 0);
    if (study->inquiry->filter.selection.kind == PZ_KIND_ZONE
            ? !list_descendants(study, suspect->span)
            : !list_overlapping(study, suspect))
        return false;

    /* They came children first, so backwards each parent is met before its children. */
    g_array_set_size(study->stack, 1);
    for (guint i = study->inside->len; i-- > 0;) {
        const descendant *item = &g_array_index(study->inside, descendant, i);
        g_array_set_size(study->stack, MIN(item->depth, study->stack->len));
        uint32_t parent = g_array_index(study->stack, uint32_t, study->stack->len - 1);
        uint32_t path = pz_call_paths_child(&study->paths, parent, first_site(study, item->site));
        g_array_append_val(study->stack, path);
        path_figures *figures = figures_of(study, path);
        if (figures->count++ == 0)
            g_array_append_val(study->touched, path);
        figures->time += (double)item->duration;
    }
    return true;
}

/* 0 for a path that is not to be named. */
static double extra_of(child_study *study, const pz_suspect *call, uint32_t path)
{
    const path_figures *figures = figures_of(study, path);
    double extra = figures->time - figures->normal_time / study->normal_calls;
    bool named = path && extra >= call->extra * PZ_WHY_CALL_SHARE && site_at(study, path)->id &&
                 !pz_is_scheduler_zone(site_at(study, path));
    /* An event loop works on other requests while an async span is open, the more the longer. */
    if (study->inquiry->filter.selection.kind == PZ_KIND_ASYNC && figures->normal_time > 0 &&
        figures->time / figures->count < 2 * figures->normal_time / figures->normal_count &&
        figures->time / (double)call->span->duration <
            2 * figures->normal_time / study->normal_duration)
        return 0;
    return named ? MIN(extra, call->extra) : 0;
}

static child_total *total_of(child_study *study, uint32_t path)
{
    void *key = GUINT_TO_POINTER(study->paths.paths[path].site);
    child_total *total = g_hash_table_lookup(study->totals, key);
    if (!total) {
        total = g_new0(child_total, 1);
        g_hash_table_insert(study->totals, key, total);
    }
    return total;
}

/* The time of a recursive zone's outer calls already holds that of the inner ones. */
static bool is_inside_credited(child_study *study, const pz_suspect *call, uint32_t path)
{
    const pz_call_path *paths = study->paths.paths;
    for (uint32_t above = paths[path].parent; above; above = paths[above].parent)
        if (paths[above].site == paths[path].site && !figures_of(study, above)->passed_down &&
            extra_of(study, call, above) > 0)
            return true;
    return false;
}

static void credit(child_study *study, const pz_suspect *call, uint32_t path, double extra)
{
    child_total *total = total_of(study, path);
    if (!total->calls)
        total->path = path;
    const path_figures *figures = figures_of(study, path);
    if (total->last_call != call->span->id) {
        total->calls++;
        total->weight += call->stands_for;
    }
    total->last_call = call->span->id;
    total->time += figures->time * call->stands_for;
    total->count += figures->count * call->stands_for;
    total->normal_time += figures->normal_time / study->normal_calls * call->stands_for;
    total->normal_count += figures->normal_count / study->normal_calls * call->stands_for;
    total->extra += extra * call->stands_for;
    total->caused += call->caused * extra / call->extra * call->stands_for;
}

static int longest_part_first(const void *left, const void *right)
{
    const pz_part *a = left, *b = right;
    return (a->time < b->time) - (a->time > b->time);
}

static void add_part(GArray *parts, const char *name, double time)
{
    guint at = 0;
    while (at < parts->len && g_array_index(parts, pz_part, at).name != name)
        at++;
    if (at == parts->len && time != 0)
        g_array_append_vals(parts, &(pz_part){name}, 1);
    if (time != 0)
        g_array_index(parts, pz_part, at).time += time;
}

/* Each zone that is named, less those named inside it, then the others and the call's own code. */
static void divide(child_study *study, pz_suspect *call)
{
    static const char others[] = "other zones";
    call->parts = g_array_new(false, false, sizeof(pz_part));
    add_part(call->parts, "its own code", (double)call->span->self);
    add_part(call->parts, others, (double)(call->span->duration - call->span->self));
    for (guint i = 0; i < study->touched->len; i++) {
        uint32_t path = g_array_index(study->touched, uint32_t, i), above = path;
        if (!figures_of(study, path)->is_credited)
            continue;
        do
            above = study->paths.paths[above].parent;
        while (above && !figures_of(study, above)->is_credited);
        add_part(call->parts, site_at(study, path)->name, figures_of(study, path)->time);
        add_part(call->parts, above ? site_at(study, above)->name : others,
                 -figures_of(study, path)->time);
    }
    g_array_sort(call->parts, longest_part_first);
    while (g_array_index(call->parts, pz_part, call->parts->len - 1).time == 0)
        g_array_set_size(call->parts, call->parts->len - 1);
}

static char *tell_parts(const child_study *study, const pz_suspect *call)
{
    const pz_part *parts = (const pz_part *)call->parts->data;
    GString *text = g_string_new("spent");
    guint count = 1;
    while (count < call->parts->len &&
           parts[count].time >= (double)call->span->duration * PZ_WHY_FINDING_SHARE)
        count++;
    for (guint i = 0; i < count; i++)
        g_string_append_printf(text, "%s %s in %s",
                               i == 0           ? ""
                               : i + 1 == count ? " and"
                                                : ",",
                               pz_format_in_unit(study->inquiry->unit, parts[i].time).text,
                               parts[i].name);
    return g_string_free(text, false);
}

static void attribute(child_study *study, pz_suspect *call)
{
    const uint32_t *touched = (uint32_t *)study->touched->data;
    for (guint i = 0; i < study->touched->len; i++) {
        uint32_t parent = study->paths.paths[touched[i]].parent;
        if (parent && extra_of(study, call, touched[i]) > extra_of(study, call, parent) / 2)
            figures_of(study, parent)->passed_down = true;
    }
    double most = 0;
    for (guint i = 0; i < study->touched->len; i++) {
        double extra = extra_of(study, call, touched[i]);
        if (extra == 0 || figures_of(study, touched[i])->passed_down ||
            is_inside_credited(study, call, touched[i]))
            continue;
        credit(study, call, touched[i], extra);
        figures_of(study, touched[i])->is_credited = true;
        if (extra > most)
            call->cause = call->child = site_at(study, touched[i])->name;
        most = MAX(most, extra);
    }
    for (guint i = 0; i < study->touched->len; i++) {
        if (extra_of(study, call, touched[i]) == 0)
            continue;
        child_total *total = total_of(study, touched[i]);
        total->passed_calls += total->last_call != call->span->id;
        total->last_call = call->span->id;
    }
    if (call->span->duration == 0)
        return;
    divide(study, call);
    if (call->child || !call->summary) {
        g_free(call->summary);
        call->summary = tell_parts(study, call);
        call->has_lock_story = false;
    }
}

static void append_callers(const child_study *study, uint32_t path, int room, GString *out)
{
    uint32_t parent = study->paths.paths[path].parent;
    if (parent && room > 1)
        append_callers(study, parent, room - 1, out);
    g_string_append_printf(out, "%s%s",
                           !parent    ? ""
                           : room > 1 ? " > "
                                      : "... > ",
                           site_at(study, path)->name);
}

static void report(void *key, void *item, void *context)
{
    (void)key;
    child_study *study = context;
    pz_inquiry *inquiry = study->inquiry;
    const child_total *total = item;
    double calls = total->weight, strength = (total->extra + total->caused) / inquiry->extra;
    if (strength < PZ_WHY_FINDING_SHARE)
        return;

    const char *name = site_at(study, total->path)->name;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Zone %s", name);
    if (study->paths.paths[total->path].parent) {
        g_string_append(text, " (in ");
        append_callers(study, study->paths.paths[total->path].parent, PATH_NAMES_SHOWN, text);
        g_string_append_c(text, ')');
    }
    g_autofree char *some = pz_why_some_calls(inquiry, total->calls);
    g_string_append_printf(text, " took %s%s in %s",
                           pz_format_in_unit(inquiry->unit, total->time / calls).text,
                           total->calls > 1 ? " on average" : "", some);
    if (total->normal_count > 0)
        g_string_append_printf(text, ", against a mean of %s in normal calls",
                               pz_format_in_unit(inquiry->unit, total->normal_time / calls).text);
    else if (inquiry->normal->len)
        g_string_append_printf(text, ", and ran in none of %.0f normal calls", study->normal_calls);
    g_string_append_printf(text, ": %s of the extra time",
                           pz_format_share(MIN(total->extra / inquiry->extra, 1)).text);
    if (total->caused > total->extra / 10)
        g_string_append_printf(text, ", or %s with the lock waits that it caused",
                               pz_format_share(MIN(strength, 1)).text);
    if (total->count >= 2 * MAX(total->normal_count, calls))
        g_string_append_printf(text, ". It ran %s times a call, against %s",
                               pz_format_number(total->count / calls).text,
                               pz_format_number(total->normal_count / calls).text);
    if (total->passed_calls)
        g_string_append_printf(text, ". In %zu more it was slow because of a zone inside it",
                               total->passed_calls);
    pz_why_add_finding(inquiry, "child", name, strength,
                       g_string_free(g_string_append_c(text, '.'), false));
}

static int by_id(const void *left, const void *right)
{
    int64_t a = (*(pz_suspect *const *)left)->span->id, b = (*(pz_suspect *const *)right)->span->id;
    return (a > b) - (a < b);
}

/* The slowest while the budget is sure to last, then the rest as they lie in the store. */
static pz_suspect **reading_order(const GArray *slow)
{
    pz_suspect **order = g_new(pz_suspect *, slow->len);
    for (guint i = 0; i < slow->len; i++)
        order[i] = pz_suspect_at(slow, i);
    if (slow->len > READ_FIRST)
        qsort(order + READ_FIRST, slow->len - READ_FIRST, sizeof *order, by_id);
    return order;
}

static pz_status study_calls(child_study *study, pz_error *err)
{
    pz_inquiry *inquiry = study->inquiry;
    study->budget = SPAN_BUDGET;
    for (size_t i = 0; i < inquiry->normal->len;
         i += inquiry->normal->len / PZ_WHY_BASELINE_CALLS + 1) {
        PZ_TRY(pz_why_step(inquiry, i, inquiry->normal->len, err));
        if (!measure(study, pz_suspect_at(inquiry->normal, i)))
            break;
        study->normal_calls++;
        study->normal_duration += (double)pz_suspect_at(inquiry->normal, i)->span->duration;
        for (guint k = 0; k < study->touched->len; k++) {
            path_figures *figures = figures_of(study, g_array_index(study->touched, uint32_t, k));
            figures->normal_time += figures->time;
            figures->normal_count += figures->count;
        }
    }
    study->budget = study->normal_calls || !inquiry->normal->len ? SPAN_BUDGET : 0;
    study->normal_calls = MAX(study->normal_calls, 1);
    g_autofree pz_suspect **order = reading_order(inquiry->slow);
    for (guint i = 0; i < inquiry->slow->len; i++) {
        PZ_TRY(pz_why_step(inquiry, i, inquiry->slow->len, err));
        pz_suspect *call = order[i];
        if (call->victim)
            continue;
        if (!measure(study, call)) {
            pz_why_add_limit(inquiry,
                             "The calls hold so many zones that the children of only %u slow ones "
                             "were read. Ask about a zone further in.",
                             i);
            break;
        }
        attribute(study, call);
    }
    g_hash_table_foreach(study->totals, report, study);
    return PZ_OK;
}

pz_status pz_why_explain_children(pz_inquiry *inquiry, pz_error *err)
{
    g_autoptr(GArray) figures = g_array_new(false, true, sizeof(path_figures));
    g_autoptr(GArray) touched = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) inside = g_array_new(false, false, sizeof(descendant));
    g_autoptr(GArray) stack = g_array_new(false, true, sizeof(uint32_t));
    g_autoptr(GHashTable) site_of_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree uint32_t *first_sites =
        g_new0(uint32_t, pz_catalog_site_count(inquiry->catalog) + 1);
    child_study study = {inquiry, {0},          figures, touched,    inside,
                         stack,   site_of_name, totals,  first_sites};
    pz_status status = study_calls(&study, err);
    pz_call_paths_clear(&study.paths);
    return status;
}

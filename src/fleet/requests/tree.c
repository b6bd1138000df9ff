/* SPDX-License-Identifier: MIT */
/* Durations never depend on a clock's offset, so what took the time is sure even where the when is
 * not. */
#include "fleet/requests/tree.h"

#include <string.h>

#include "fleet/answers/columns.h"

enum {
    HOPS_MAX = 2000 /* the longest are kept */
};

/* A callee is the bottleneck if it took this much of its caller's time. */
#define SURE_SHARE 0.5
/* Calls made side by side may be taken for caller and callee, so these need more. */
#define INFERRED_SHARE 0.8

static pz_hop *hop_at(const GArray *hops, int place)
{
    return &g_array_index(hops, pz_hop, place);
}

static bool shares_clock(const pz_joined_call *a, const pz_joined_call *b)
{
    return a->member->session == b->member->session && a->member->collector == b->member->collector;
}

static bool shares_process(const pz_joined_call *a, const pz_joined_call *b)
{
    return shares_clock(a, b) && a->member->process == b->member->process;
}

static bool contains(const pz_joined_call *outer, const pz_joined_call *inner)
{
    return outer->start <= inner->start &&
           inner->start + inner->duration <= outer->start + outer->duration;
}

static int longest_first(const void *left, const void *right)
{
    const pz_joined_call *a = ((const pz_hop *)left)->call, *b = ((const pz_hop *)right)->call;
    return a->duration != b->duration ? (a->duration < b->duration ? 1 : -1)
                                      : (a->id > b->id) - (a->id < b->id);
}

static bool leads_to(const GArray *hops, int from, int to)
{
    while (from >= 0 && from != to)
        from = hop_at(hops, from)->caller;
    return from == to;
}

/* The hops are sorted, so of several that fit, the last is the shortest. */
static void link_by_ids(GArray *hops, int place)
{
    pz_hop *hop = hop_at(hops, place);
    const pz_joined_call *call = hop->call;
    int named = -1, around = -1;
    for (int i = 0; i < (int)hops->len; i++) {
        const pz_joined_call *other = hop_at(hops, i)->call;
        if (*other->ids.span_id && strcmp(other->ids.span_id, call->ids.parent_span_id) == 0)
            named = i;
        if (i < place && shares_clock(other, call) && contains(other, call) &&
            pz_span_track(other->id) == pz_span_track(call->id))
            around = i;
    }
    int caller = around >= 0 ? around : named;
    hop->caller = leads_to(hops, caller, place) ? -1 : caller;
}

static void link_by_times(GArray *hops, int place)
{
    pz_hop *hop = hop_at(hops, place);
    if (hop->caller >= 0 || !*hop->call->ids.parent_span_id)
        return;
    /* The shortest call that holds it; or, as a clock may be wrong, the longest on another. */
    for (int i = place - 1; i >= 0 && hop->caller < 0; i--)
        if (contains(hop_at(hops, i)->call, hop->call) && !leads_to(hops, i, place))
            hop->caller = i;
    for (int i = 0; i < place && hop->caller < 0; i++)
        if (!shares_clock(hop_at(hops, i)->call, hop->call) && !leads_to(hops, i, place))
            hop->caller = i;
    hop->is_inferred = hop->caller >= 0;
}

static void place_in_caller(pz_hop *hop, const pz_hop *caller)
{
    const pz_joined_call *call = hop->call;
    int64_t earliest = caller->call->start;
    int64_t latest = earliest + caller->call->duration - call->duration;
    int64_t start = call->start, uncertainty = 0; /* on the caller's clock */

    hop->is_awaited =
        shares_clock(call, caller->call) ? contains(caller->call, call) : earliest <= latest;
    if (!shares_clock(call, caller->call)) {
        int64_t nearest = CLAMP(start, earliest, hop->is_awaited ? latest : INT64_MAX);
        hop->clock_error = start - nearest;
        start = hop->clock_error && hop->is_awaited ? earliest + (latest - earliest) / 2 : nearest;
        uncertainty = hop->is_awaited ? MAX(start - earliest, latest - start) : PZ_UNBOUNDED;
    }
    hop->start = caller->start + (start - earliest);
    hop->uncertainty = uncertainty == PZ_UNBOUNDED || caller->uncertainty == PZ_UNBOUNDED
                           ? PZ_UNBOUNDED
                           : uncertainty + caller->uncertainty;
}

/* Those that are still to be placed wait on a stack, the earliest on top. */
static void push_callees(const GArray *hops, const GArray *tree, int caller, GArray *stack)
{
    guint first = stack->len;
    for (int i = 0; i < (int)hops->len; i++) {
        pz_hop *hop = hop_at(hops, i);
        if (hop->caller != caller)
            continue;
        if (caller >= 0)
            place_in_caller(hop, hop_at(tree, (int)tree->len - 1));
        guint at = first;
        while (at < stack->len && hop_at(hops, g_array_index(stack, int, at))->start > hop->start)
            at++;
        g_array_insert_val(stack, at, i);
    }
}

static GArray *place_hops(const GArray *hops)
{
    GArray *tree = g_array_new(false, false, sizeof(pz_hop));
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(int));
    g_autofree int *places = g_new(int, hops->len);

    for (push_callees(hops, tree, -1, stack); stack->len > 0;) {
        int next = g_array_index(stack, int, stack->len - 1);
        g_array_set_size(stack, stack->len - 1);
        pz_hop hop = *hop_at(hops, next);
        if (hop.caller >= 0) {
            hop.caller = places[hop.caller];
            hop.depth = hop_at(tree, hop.caller)->depth + 1;
        }
        if (tree->len == 0 || shares_clock(hop.call, hop_at(tree, 0)->call)) {
            hop.start = hop.call->start;
            hop.uncertainty = 0;
        }
        places[next] = (int)tree->len;
        g_array_append_val(tree, hop);
        push_callees(hops, tree, next, stack);
    }
    return tree;
}

GArray *pz_request_tree(const pz_lookup *lookup, const char *trace_id)
{
    g_autoptr(GArray) hops = g_array_new(false, false, sizeof(pz_hop));
    for (guint i = 0; i < lookup->calls->len; i++) {
        const pz_joined_call *call = &g_array_index(lookup->calls, pz_joined_call, i);
        pz_hop hop = {call, -1, .start = call->start, .uncertainty = PZ_UNBOUNDED};
        if (strcmp(call->ids.trace_id, trace_id) == 0)
            g_array_append_val(hops, hop);
    }
    g_array_sort(hops, longest_first);
    if (hops->len > HOPS_MAX) {
        pz_survey_lack(lookup->survey, PZ_LACK_ROW_LIMIT,
                       "only the %d longest calls of a request were followed", HOPS_MAX);
        g_array_set_size(hops, HOPS_MAX);
    }
    for (int i = 0; i < (int)hops->len; i++)
        link_by_ids(hops, i);
    for (int i = 0; i < (int)hops->len; i++)
        link_by_times(hops, i);
    return place_hops(hops);
}

int pz_request_bottleneck(const GArray *hops, int from)
{
    int found = -1;
    for (int at = from;;) {
        int longest = -1;
        for (int i = at + 1; i < (int)hops->len; i++) {
            const pz_hop *hop = hop_at(hops, i);
            if (hop->caller == at && hop->is_awaited &&
                (longest < 0 || hop->call->duration > hop_at(hops, longest)->call->duration))
                longest = i;
        }
        if (longest < 0)
            return found;
        const pz_hop *callee = hop_at(hops, longest);
        double share = callee->is_inferred && found >= 0 ? INFERRED_SHARE : SURE_SHARE;
        if ((double)callee->call->duration < share * (double)hop_at(hops, at)->call->duration)
            return found;
        at = longest;
        found = shares_process(callee->call, hop_at(hops, from)->call) ? -1 : at;
    }
}

static void put_hop(const pz_hop *hop, int64_t origin, pz_result *rows)
{
    const pz_joined_call *call = hop->call;
    g_autofree char *process = pz_member_name(call->member);
    g_autofree char *url = pz_call_url(call->member, call->id);

    PZ_PUT(rows, call->zone);
    pz_result_label(rows, "%*s%s", 2 * MIN(hop->depth, 20), "", call->zone);
    PZ_PUT(rows, hop->depth, process, call->duration, hop->start - origin,
           PZ_KNOWN(hop->uncertainty != PZ_UNBOUNDED, hop->uncertainty));
    PZ_PUT(rows, PZ_KNOWN(hop->clock_error, hop->clock_error));
    if (hop->clock_error)
        pz_result_label(rows, "%s or more %s",
                        pz_format_duration((double)ABS(hop->clock_error)).text,
                        hop->clock_error > 0 ? "ahead" : "behind");
    PZ_PUT(rows, PZ_KNOWN(hop->caller >= 0, hop->is_inferred ? "inferred" : "known"), call->start,
           call->member->session, call->id, url);
}

void pz_request_put(const GArray *hops, pz_result *rows)
{
    bool has_late_call = false;
    for (int i = 0; i < (int)hops->len; i++) {
        put_hop(hop_at(hops, i), hop_at(hops, 0)->start, rows);
        has_late_call |= hop_at(hops, i)->clock_error > 0;
    }
    if (hops->len)
        pz_result_note(rows, "Its trace id is %s.", hop_at(hops, 0)->call->ids.trace_id);
    if (has_late_call)
        pz_result_note(rows, "A clock is ahead only if the caller waited for that call. If it did "
                             "not, the call may truly have ended that much later.");
}

/* SPDX-License-Identifier: MIT */
/* Finds who held the lock that a slow call waited for, and what it was doing. */
#include "query/why_holders.h"

#include "query/call.h"
#include "query/names.h"
#include "store/span.h"

enum {
    LABEL_CHARACTERS = 100
};

/* "request (id=7)", cut to a readable length. */
static char *call_label(const pz_inquiry *inquiry, const pz_span *span)
{
    const pz_site_info *site = pz_catalog_site(inquiry->catalog, span->site);
    g_autoptr(GString) text = g_string_new(NULL);
    pz_span_text(span, site, text);
    if (text->len == 0)
        return g_strdup(site->name);
    g_autofree char *shown = pz_shorten(text->str, LABEL_CHARACTERS);
    return g_strdup_printf("%s (%s)", site->name, shown);
}

/* The thread that held the lock for most of the wait, or 0; `during` is narrowed to that time. */
static uint32_t find_holder(pz_inquiry *inquiry, const pz_span *wait, pz_span *during)
{
    const pz_catalog *catalog = inquiry->catalog;
    const pz_site_info *site = pz_why_site(inquiry, wait);
    uint32_t holder = (uint32_t)pz_span_number(wait, site, "holder_thread");
    const pz_track_info *waiter = pz_catalog_track(catalog, pz_span_track(wait->id));

    /* In a queue of waiters, the holder that the wait names may have had only a short turn. */
    pz_scan_filter filter = pz_scan_all(pz_select_all(PZ_KIND_LOCK_HOLD));
    pz_scan_overlapping(&filter, wait->start, pz_span_end(wait));
    filter.min_duration = wait->duration / 8;
    g_autoptr(pz_scan) scan = pz_scan_open(inquiry->trace, &filter);
    int64_t longest = 0;
    *during = pz_why_common_part(wait, wait);
    for (const pz_span *hold; (hold = pz_scan_next(scan));) {
        const pz_track_info *track = pz_catalog_track(catalog, pz_span_track(hold->id));
        if (pz_why_overlap(hold, wait) > longest && track->thread != waiter->thread &&
            track->process == waiter->process &&
            strcmp(pz_why_site(inquiry, hold)->name, site->name) == 0 &&
            pz_span_number(hold, pz_why_site(inquiry, hold), "lock") ==
                pz_span_number(wait, site, "lock")) {
            *during = pz_why_common_part(wait, hold);
            longest = during->duration;
            holder = track->thread;
        }
    }
    return holder;
}

/*
 * Of the zones that a thread was in for most of `during`: the innermost, and the call to blame,
 * which is a call of the zone in question if there is one, else the innermost with arguments.
 */
static void find_activity(pz_inquiry *inquiry, uint32_t thread, const pz_span *during,
                          const pz_site_info **innermost, pz_span **blamed)
{
    pz_scan_filter filter = pz_scan_all(
        (pz_selection){.tracks = &thread, .track_count = 1, .from = INT64_MIN, .to = INT64_MAX});
    pz_scan_overlapping(&filter, during->start, pz_span_end(during));
    filter.min_duration = during->duration / 2;
    g_autoptr(pz_scan) scan = pz_scan_open(inquiry->trace, &filter);
    int best = 0;
    for (const pz_span *span; (span = pz_scan_next(scan));) { /* children come first */
        const pz_site_info *site = pz_why_site(inquiry, span);
        if (pz_why_overlap(span, during) <= during->duration / 2)
            continue;
        *innermost = *innermost ? *innermost : site;
        int rank = strcmp(site->name, inquiry->why->zone) == 0 ? 3
                   : site->parameter_count && site->parameters[0].type < PZ_VALUE_PATH &&
                           span->duration / 8 < during->duration
                       ? 2
                       : 1;
        if (rank > best) {
            best = rank;
            g_free(*blamed);
            *blamed = pz_span_copy(span);
        }
    }
}

static void blame(pz_inquiry *inquiry, const pz_span *holder, const char *lock, double wait)
{
    for (guint i = 0; i < inquiry->slow->len; i++) {
        pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        if (call->span->id == holder->id) {
            call->caused += wait;
            return;
        }
    }
    GArray *culprits = inquiry->why->culprits;
    for (guint i = 0; i < culprits->len; i++)
        if (g_array_index(culprits, pz_blamed_call, i).span->id == holder->id)
            return;
    pz_blamed_call culprit = {pz_span_copy(holder), g_strdup_printf("held lock %s", lock)};
    g_array_append_val(culprits, culprit);
}

char *pz_why_blame_holder(pz_inquiry *inquiry, const pz_suspect *call, const pz_span *wait)
{
    const char *lock = pz_why_site(inquiry, wait)->name;
    pz_span during;
    uint32_t thread = find_holder(inquiry, wait, &during);
    GString *story = g_string_new(thread ? NULL : "its holder was not recorded");
    if (thread) {
        const pz_site_info *innermost = NULL;
        g_autofree pz_span *holder = NULL;
        g_autofree char *thread_label = pz_thread_label(inquiry->catalog, thread);
        find_activity(inquiry, thread, &during, &innermost, &holder);
        g_string_printf(story, "%s held it", thread_label);
        if (holder) {
            g_autofree char *label = call_label(inquiry, holder);
            g_string_append_printf(story, " in %s", label);
            if (innermost != pz_why_site(inquiry, holder))
                g_string_append_printf(story, ", doing %s", innermost->name);
            /* One short turn among many is contention, and nobody's fault. */
            if (holder->duration >= wait->duration / 4)
                blame(inquiry, holder, lock, (double)pz_why_overlap(&during, call->span));
        }
        during.id = pz_span_id(thread, 0);
        pz_time_split split = pz_why_time_split(inquiry, &during);
        if (MAX(split.blocked, split.preempted) > during.duration / 2)
            g_string_append_printf(
                story, ", and was %s for %s of that",
                split.blocked > split.preempted ? "blocked" : "pre-empted",
                pz_format_duration((double)MAX(split.blocked, split.preempted)).text);
    }
    return g_string_free(story, false);
}

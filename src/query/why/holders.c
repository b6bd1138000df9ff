/* SPDX-License-Identifier: MIT */
/* Puts the cause of a slow call's wait into words, and chooses the holder's call to blame. */
#include "query/why/holders.h"

#include "query/calls/call.h"
#include "query/names.h"
#include "store/span.h"

/* A call of the zone in question, else the innermost with arguments, else the innermost. */
static const pz_span *choose_culprit(const pz_inquiry *inquiry, const pz_cause *cause)
{
    const pz_span *chosen = NULL;
    int best = 0;
    for (guint i = 0; i < cause->calls->len; i++) {
        const pz_span *call = cause->calls->pdata[i];
        const pz_site_info *site = pz_why_site(inquiry, call);
        int rank = strcmp(site->name, inquiry->zone) == 0 ? 3
                   : site->parameter_count && site->parameters[0].type < PZ_VALUE_PATH &&
                           call->duration / 8 < cause->during.duration
                       ? 2
                       : 1;
        if (rank > best) {
            best = rank;
            chosen = call;
        }
    }
    return chosen;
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
    GArray *culprits = inquiry->holders;
    for (guint i = 0; i < culprits->len; i++)
        if (pz_suspect_at(culprits, i)->span->id == holder->id)
            return;
    pz_suspect culprit = {pz_span_copy(holder), pz_span_track(holder->id),
                          .summary = g_strdup_printf("held lock %s", lock)};
    culprit.account =
        pz_account_make(inquiry->trace, culprit.thread, holder->start, pz_span_end(holder));
    g_array_append_val(culprits, culprit);
}

/* The zone in which the lock was taken is always named, as it is the one that the report gives. */
static void tell_zones(const pz_inquiry *inquiry, const pz_cause *cause, const pz_span *culprit,
                       GString *story)
{
    uint32_t taken_in = cause->blocker.zone_site;
    if (culprit) {
        const pz_span *innermost = cause->calls->len ? cause->calls->pdata[0] : culprit;
        g_autofree char *label = pz_why_call_label(inquiry, culprit);
        g_string_append_printf(story, " in %s", label);
        if (innermost->site != culprit->site)
            g_string_append_printf(story, ", doing %s", pz_why_site(inquiry, innermost)->name);
        if (taken_in == culprit->site || taken_in == innermost->site)
            return;
    }
    if (taken_in)
        g_string_append_printf(story, culprit ? ", having taken it in %s" : " in %s",
                               pz_catalog_site(inquiry->catalog, taken_in)->name);
}

char *pz_why_blame_holder(pz_inquiry *inquiry, const pz_suspect *call, const pz_span *wait)
{
    g_auto(pz_cause) cause = pz_wait_cause(inquiry->trace, wait);
    if (!cause.blocker.thread)
        return g_strdup("its holder is not known");

    g_autofree pz_span *taken_in = cause.calls->len == 0 && cause.blocker.zone
                                       ? pz_trace_find_span(inquiry->trace, cause.blocker.zone)
                                       : NULL;
    const pz_span *culprit = taken_in ? taken_in : choose_culprit(inquiry, &cause);
    /* One short turn among many is contention, and nobody's fault. */
    if (culprit && culprit->duration >= wait->duration / 4)
        blame(inquiry, culprit, pz_why_site(inquiry, wait)->name,
              (double)pz_span_overlap(&cause.during, call->span));

    g_autofree char *thread = pz_thread_label(inquiry->catalog, cause.blocker.thread);
    GString *story = g_string_new(NULL);
    g_string_printf(story, "%s held it", thread);
    tell_zones(inquiry, &cause, culprit, story);
    pz_time_split split = pz_why_time_split(inquiry, &cause.during);
    if (MAX(split.blocked, split.preempted) > cause.during.duration / 2)
        g_string_append_printf(
            story, ", and was %s for %s of that",
            split.blocked > split.preempted ? "blocked" : "pre-empted",
            pz_format_duration((double)MAX(split.blocked, split.preempted)).text);
    return g_string_free(story, false);
}

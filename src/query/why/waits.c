/* SPDX-License-Identifier: MIT */
/* Time in which a call did nothing: waiting for locks, blocked or pre-empted. */
#include "query/calls/call.h"
#include "query/calls/outliers.h"
#include "query/sections/sections.h"
#include "query/why/holders.h"
#include "store/span.h"

enum {
    BLOCKED,
    PREEMPTED
};

typedef struct lock_total {
    double wait, normal_wait;
    double all_wait, all_calls; /* with the slow calls that were not examined */
    size_t calls;
    int64_t last_call, longest;
    char *story; /* of the longest wait */
} lock_total;

typedef struct wait_study {
    pz_inquiry *inquiry;
    GHashTable *locks; /* name to lock_total */
    GArray *scheduler_sites;
    double normal_calls, normal_lock_wait, normal_off_cpu[2];
    bool has_states;
} wait_study;

static void free_lock_total(void *item)
{
    g_free(((lock_total *)item)->story);
    g_free(item);
}

static lock_total *total_for(wait_study *study, const pz_span *wait)
{
    const char *name = pz_why_site(study->inquiry, wait)->name;
    if (!g_hash_table_contains(study->locks, name))
        g_hash_table_insert(study->locks, (void *)name, g_new0(lock_total, 1));
    return g_hash_table_lookup(study->locks, name);
}

pz_time_split pz_why_time_split(pz_inquiry *inquiry, const pz_span *span)
{
    pz_time_split split;
    inquiry->is_cancelled |=
        !pz_call_time_split(inquiry->trace, span, inquiry->filter.selection.progress, &split);
    return split;
}

static void add_off_cpu(wait_study *study, pz_suspect *call, const pz_span *part, double sign)
{
    pz_time_split split = pz_why_time_split(study->inquiry, part);
    call->off_cpu[BLOCKED] += sign * (double)split.blocked;
    call->off_cpu[PREEMPTED] += sign * (double)split.preempted;
    study->has_states |= split.unknown < part->duration;
}

static void add_scheduler_zones(wait_study *study, pz_suspect *call)
{
    uint32_t track = pz_span_track(call->span->id);
    pz_scan_filter filter = pz_scan_all(
        (pz_selection){.tracks = &track, .track_count = 1, .from = INT64_MIN, .to = INT64_MAX});
    pz_scan_overlapping(&filter, call->span->start, pz_span_end(call->span));
    filter.sites = (uint32_t *)study->scheduler_sites->data;
    filter.site_count = study->scheduler_sites->len;
    g_autoptr(pz_scan) scan = pz_scan_open(study->inquiry->trace, &filter);
    for (const pz_span *span; (span = pz_scan_next(scan));)
        call->off_cpu[strstr(pz_why_site(study->inquiry, span)->name, "pre-empted") ? PREEMPTED
                                                                                    : BLOCKED] +=
            (double)pz_span_overlap(span, call->span);
    study->has_states = true;
}

/* Gives the call's longest lock wait, for g_free(), or NULL. */
static pz_span *measure(wait_study *study, pz_suspect *call)
{
    add_off_cpu(study, call, call->span, 1);
    if (study->scheduler_sites->len)
        add_scheduler_zones(study, call);

    pz_span *longest = NULL;
    uint32_t track;
    pz_scan_filter waits = pz_waits_during(study->inquiry->catalog, call->span, &track);
    g_autoptr(pz_scan) scan = pz_scan_open(study->inquiry->trace, &waits);
    for (const pz_span *wait; (wait = pz_scan_next(scan));) {
        pz_span part = pz_span_common_part(call->span, wait);
        if (part.duration == 0)
            continue; /* a failed try-lock keeps nobody waiting */
        lock_total *total = total_for(study, wait);
        call->lock_wait += (double)part.duration;
        *(call->slow ? &total->wait : &total->normal_wait) += (double)part.duration;
        total->all_wait += (double)part.duration * call->stands_for;
        if (call->slow && total->last_call != call->span->id) {
            total->all_calls += call->stands_for;
            total->last_call = call->span->id;
            total->calls++;
        }
        if (!longest || part.duration > pz_span_overlap(longest, call->span)) {
            g_free(longest);
            longest = pz_span_copy(wait);
        }
        if (part.duration >= call->span->duration / 1000)
            add_off_cpu(study, call, &part, -1);
    }
    return longest;
}

static void follow_wait(wait_study *study, pz_suspect *call, const pz_span *wait)
{
    const char *lock = pz_why_site(study->inquiry, wait)->name;
    g_autofree char *story = pz_why_blame_holder(study->inquiry, call, wait);
    call->summary = g_strdup_printf(
        "waited %s for lock %s; %s",
        pz_format_duration((double)pz_span_overlap(wait, call->span)).text, lock, story);
    lock_total *total = total_for(study, wait);
    if (wait->duration > total->longest) {
        total->longest = wait->duration;
        g_free(total->story);
        total->story = g_steal_pointer(&story);
    }
}

/* NULL if time off the CPU explains too little of the call. */
static char *tell_off_cpu(const wait_study *study, const pz_suspect *call)
{
    g_autoptr(GString) text = g_string_new(NULL);
    double least = call->extra * PZ_WHY_CALL_SHARE;
    double running = (double)call->span->duration - call->lock_wait;
    for (int state = BLOCKED; state <= PREEMPTED; state++) {
        running -= call->off_cpu[state];
        if (call->off_cpu[state] - study->normal_off_cpu[state] >= least)
            g_string_append_printf(text, "%s %s for %s", text->len ? " and" : "was",
                                   state == BLOCKED ? "blocked" : "pre-empted",
                                   pz_format_duration(call->off_cpu[state]).text);
    }
    if (text->len && running >= least)
        g_string_append_printf(text, ", and ran for %s", pz_format_duration(running).text);
    return text->len ? g_strdup(text->str) : NULL;
}

static void judge(wait_study *study, pz_suspect *call, const pz_span *longest_wait)
{
    double lock_wait = MAX(call->lock_wait - study->normal_lock_wait, 0);
    double preempted = MAX(call->off_cpu[PREEMPTED] - study->normal_off_cpu[PREEMPTED], 0);
    double own = call->extra - lock_wait - preempted;
    double fence =
        (double)MIN(pz_outlier_fence(study->inquiry->totals), study->inquiry->why->threshold);

    /* On a busy machine any long call is pre-empted, so that excuse must be nearly complete. */
    call->victim =
        own <= call->extra * (lock_wait > preempted ? 0.2 : 0.03) ||
        (own <= call->extra / 2 && own + (double)study->inquiry->why->normal_median <= fence);
    if (longest_wait && lock_wait >= call->extra * PZ_WHY_CALL_SHARE)
        follow_wait(study, call, longest_wait);
    else if (call->victim)
        call->summary = g_strdup_printf("was pre-empted for %s",
                                        pz_format_duration(call->off_cpu[PREEMPTED]).text);
    else
        call->summary = tell_off_cpu(study, call);
}

static void report_locks(wait_study *study)
{
    pz_inquiry *inquiry = study->inquiry;
    GHashTableIter locks;
    g_hash_table_iter_init(&locks, study->locks);
    for (void *name, *item; g_hash_table_iter_next(&locks, &name, &item);) {
        const lock_total *total = item;
        double normal = total->normal_wait / study->normal_calls;
        double share = (total->all_wait - normal * total->all_calls) / inquiry->extra;
        if (share < PZ_WHY_FINDING_SHARE || !total->story)
            continue;
        g_autofree char *calls = pz_why_some_calls(inquiry, total->calls);
        pz_why_add_finding(
            inquiry, "lock", name, share,
            g_strdup_printf("Lock %s kept %s waiting, for %s in all: %s of the extra time. Normal "
                            "calls wait %s on average. During the longest wait (%s), %s.",
                            (char *)name, calls, pz_format_duration(total->wait).text,
                            pz_format_share(MIN(share, 1)).text, pz_format_duration(normal).text,
                            pz_format_duration((double)total->longest).text, total->story));
    }
}

static void report_off_cpu(wait_study *study, int state)
{
    pz_inquiry *inquiry = study->inquiry;
    double time = 0, extra = 0, normal = study->normal_off_cpu[state];
    size_t count = 0;
    for (guint i = 0; i < inquiry->slow->len; i++) {
        const pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        if (call->off_cpu[state] - normal >= call->extra * PZ_WHY_CALL_SHARE) {
            time += call->off_cpu[state];
            extra += MIN(call->off_cpu[state] - normal, call->extra) * call->stands_for;
            count++;
        }
    }
    double share = extra / inquiry->extra;
    if (share < PZ_WHY_FINDING_SHARE)
        return;
    g_autofree char *calls = pz_why_some_calls(inquiry, count);
    /* It is how the time was lost more than why, so it ranks below a cause of the same reach. */
    pz_why_add_finding(
        inquiry, "off_cpu", state == BLOCKED ? PZ_STATE_BLOCKED : PZ_STATE_PREEMPTED, share * 0.9,
        g_strdup_printf("In %s the thread was %s for %s in all: %s of the extra time. The mean "
                        "for normal calls is %s.",
                        calls,
                        state == BLOCKED ? "blocked (asleep, in I/O or on an unrecorded lock)"
                                         : "pre-empted (ready to run, but without a CPU)",
                        pz_format_duration(time).text, pz_format_share(share).text,
                        pz_format_duration(normal).text));
}

static bool has_track(const pz_catalog *catalog, pz_kind kind)
{
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++)
        if (pz_catalog_track(catalog, id)->kind == kind)
            return true;
    return false;
}

static void tell_of_missing_locks(pz_inquiry *inquiry)
{
    if (has_track(inquiry->catalog, PZ_KIND_LOCK_WAIT) ||
        has_track(inquiry->catalog, PZ_KIND_LOCK_HOLD))
        return;
    if (pz_section_was_interposed(inquiry->trace, "locks"))
        pz_why_add_limit(inquiry,
                         "No pthread lock was seen. A wait for a lock that is made straight from "
                         "futexes, as Rust's and Go's are, or for any lock in a statically linked "
                         "program, shows only as blocked time.");
    else
        pz_why_add_limit(inquiry,
                         "Locks were not recorded (see `record --locks`), so a call that only "
                         "waited for one cannot be told from a culprit.");
}

pz_status pz_why_explain_waits(pz_inquiry *inquiry, pz_error *err)
{
    g_autoptr(GHashTable) locks =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_lock_total);
    g_autoptr(GArray) scheduler_sites = g_array_new(false, false, sizeof(uint32_t));
    wait_study study = {inquiry, locks, scheduler_sites};
    for (uint32_t id = 1; id <= pz_catalog_site_count(inquiry->catalog); id++)
        if (pz_is_scheduler_zone(pz_catalog_site(inquiry->catalog, id)))
            g_array_append_val(scheduler_sites, id);

    for (size_t i = 0; i < inquiry->normal->len; i += pz_why_baseline_stride(inquiry)) {
        pz_suspect *call = pz_suspect_at(inquiry->normal, i);
        g_free(measure(&study, call));
        double weight = 1 / ++study.normal_calls;
        study.normal_lock_wait += (call->lock_wait - study.normal_lock_wait) * weight;
        for (int state = BLOCKED; state <= PREEMPTED; state++)
            study.normal_off_cpu[state] +=
                (call->off_cpu[state] - study.normal_off_cpu[state]) * weight;
    }
    study.normal_calls = MAX(study.normal_calls, 1);
    for (guint i = 0; i < inquiry->slow->len; i++) {
        PZ_TRY(pz_why_step(inquiry, i, inquiry->slow->len, err));
        pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        g_autofree pz_span *longest_wait = measure(&study, call);
        judge(&study, call, longest_wait);
    }
    if (inquiry->is_cancelled)
        return pz_fail_cancelled(err);

    report_locks(&study);
    report_off_cpu(&study, BLOCKED);
    report_off_cpu(&study, PREEMPTED);
    tell_of_missing_locks(inquiry);
    if (!study.has_states)
        pz_why_add_limit(inquiry, "Thread states were not recorded, so time blocked or pre-empted "
                                  "cannot be told from time running.");
    return PZ_OK;
}

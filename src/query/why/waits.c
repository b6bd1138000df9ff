/* SPDX-License-Identifier: MIT */
/* Time in which a call did nothing: waiting for locks, blocked or pre-empted. */
#include "query/calls/call.h"
#include "query/calls/outliers.h"
#include "query/names.h"
#include "query/sections/sections.h"
#include "query/why/holders.h"
#include "store/read/totals.h"
#include "store/span.h"

enum {
    BLOCKED,
    PREEMPTED,
    SUSPENDED,
    OFF_CPU_STATES
};

static const struct {
    const char *name, *word, *subject, *meaning;
} states[OFF_CPU_STATES] = {
    {PZ_STATE_BLOCKED, "blocked", "thread", "asleep, in I/O or on an unrecorded lock"},
    {PZ_STATE_PREEMPTED, "pre-empted", "thread", "ready to run, but without a CPU"},
    {PZ_STATE_SUSPENDED, "suspended", "fiber", "on no thread"}};

enum {
    /* So many normal calls get an account, and up to the most if that covers too little time. */
    LEAST_BASELINE_CALLS = 200,
    MOST_BASELINE_CALLS = 1000,
    STEP_BUDGET = 400000, /* of critical paths, for the slow calls and for the normal ones */
    CULPRITS_WANTED = 5,
    CALLS_TRIED_FOR_CULPRITS = 5000
};

#define BASELINE_NS 1e9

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
    double normal_calls, normal_lock_wait, normal_off_cpu[OFF_CPU_STATES];
    double blocked_unseen; /* of slow calls, in waits that were not looked at */
    bool has_states;
    size_t steps, calls_tried;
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

static void add_step(wait_study *study, pz_suspect *call, const pz_path_step *step)
{
    const pz_wait *own = step->first ? step->first : step->wait;
    call->preempted += step->state == PZ_STEP_PREEMPTED ? (double)step->duration : 0;
    bool is_lock = own && (own->kind == PZ_WAIT_LOCK || own->kind == PZ_WAIT_FILE_LOCK);
    if (step->state == PZ_STEP_PREEMPTED && !(own && pz_why_is_recorded_lock(study->inquiry, own)))
        call->off_cpu[PREEMPTED] += (double)step->duration;
    else if (is_lock)
        call->lock_wait += (double)step->duration;
    else if (own && own->kind == PZ_WAIT_SUSPENDED)
        call->off_cpu[SUSPENDED] += (double)step->duration;
    else if (own || step->state == PZ_STEP_WAITING)
        call->off_cpu[BLOCKED] += (double)step->duration;
    if (!own && step->state == PZ_STEP_WAITING)
        study->blocked_unseen += (double)step->duration * call->stands_for;
    study->has_states |= step->state != PZ_STEP_UNKNOWN && !own;
}

static void add_scheduler_zones(wait_study *study, pz_suspect *call)
{
    uint32_t track = call->thread;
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

static void measure(wait_study *study, pz_suspect *call)
{
    pz_trace *trace = study->inquiry->trace;
    call->thread = pz_call_thread(trace, call->span);
    call->account =
        pz_account_make(trace, call->thread, call->span->start, pz_span_end(call->span));
    const GArray *steps = call->account.path.steps;
    for (guint i = 0; i < steps->len; i++)
        add_step(study, call, &g_array_index(steps, pz_path_step, i));
    study->steps += steps->len;
    if (study->scheduler_sites->len)
        add_scheduler_zones(study, call);
}

/* Gives the call's longest wait for a recorded lock, for g_free(); or NULL. */
static pz_span *count_lock_waits(wait_study *study, const pz_suspect *call)
{
    pz_span *longest = NULL, interval = pz_suspect_interval(call);
    uint32_t track;
    pz_scan_filter waits = pz_waits_during(study->inquiry->catalog, &interval, &track);
    g_autoptr(pz_scan) scan = pz_scan_open(study->inquiry->trace, &waits);
    for (const pz_span *wait; (wait = pz_scan_next(scan));) {
        pz_span part = pz_span_common_part(call->span, wait);
        if (part.duration == 0)
            continue; /* a failed try-lock keeps nobody waiting */
        lock_total *total = total_for(study, wait);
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
    }
    return longest;
}

static void follow_wait(wait_study *study, pz_suspect *call, const pz_span *wait)
{
    const char *lock = pz_why_site(study->inquiry, wait)->name;
    g_autofree char *story = pz_why_blame_holder(study->inquiry, call, wait);
    call->has_lock_story = true;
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
    for (int state = 0; state < OFF_CPU_STATES; state++) {
        running -= call->off_cpu[state];
        if (call->off_cpu[state] - study->normal_off_cpu[state] >= least)
            g_string_append_printf(text, "%s %s for %s", text->len ? " and" : "was",
                                   states[state].word,
                                   pz_format_duration(call->off_cpu[state]).text);
    }
    if (text->len && running >= least)
        g_string_append_printf(text, ", and ran for %s", pz_format_duration(running).text);
    return text->len ? g_strdup(text->str) : NULL;
}

static void find_out_if_victim(const wait_study *study, pz_suspect *call)
{
    const pz_inquiry *inquiry = study->inquiry;
    double lock_wait = MAX(call->lock_wait - study->normal_lock_wait, 0);
    double preempted = MAX(call->off_cpu[PREEMPTED] - study->normal_off_cpu[PREEMPTED], 0);
    double own = call->extra - lock_wait - preempted;
    call->preempted = MAX(call->preempted - study->normal_off_cpu[PREEMPTED], 0);
    double fence = (double)MIN(pz_outlier_fence(inquiry->totals), inquiry->threshold);

    /* On a busy machine any long call is pre-empted, so that excuse must be nearly complete. */
    call->victim = own <= call->extra * (lock_wait > preempted ? 0.2 : 0.03) ||
                   (own <= call->extra / 2 && own + (double)inquiry->normal_median <= fence);
}

static void judge(wait_study *study, pz_suspect *call)
{
    g_autofree pz_span *longest_wait = count_lock_waits(study, call);
    bool waited = call->lock_wait - study->normal_lock_wait >= call->extra * PZ_WHY_CALL_SHARE;
    if (waited && longest_wait)
        follow_wait(study, call, longest_wait);
    else if (waited)
        call->summary =
            g_strdup_printf("waited %s for a lock", pz_format_duration(call->lock_wait).text);
    else if (call->victim)
        call->summary = g_strdup_printf("was pre-empted for %s",
                                        pz_format_duration(call->off_cpu[PREEMPTED]).text);
    else
        call->summary = tell_off_cpu(study, call);
}

static bool is_culprit(void *context, const pz_span *span)
{
    wait_study *study = context;
    pz_suspect call = {(pz_span *)span,
                       .extra = (double)MAX(span->duration - study->inquiry->normal_median, 1)};
    if (study->calls_tried++ >= CALLS_TRIED_FOR_CULPRITS)
        return true; /* which ends the search soon */
    measure(study, &call);
    find_out_if_victim(study, &call);
    pz_account_clear(&call.account);
    return !call.victim;
}

/* The slowest calls may all be victims, and a sample of the rest would miss the worst culprit. */
static pz_status add_worst_culprits(wait_study *study, pz_error *err)
{
    pz_inquiry *inquiry = study->inquiry;
    size_t culprits = 0;
    for (guint i = 0; i < MIN(inquiry->slow->len, PZ_WHY_SLOWEST_CALLS); i++)
        culprits += !pz_suspect_at(inquiry->slow, i)->victim;
    if (inquiry->slow->len == inquiry->slow_calls || culprits >= CULPRITS_WANTED)
        return PZ_OK;

    pz_scan_filter filter = inquiry->filter;
    filter.min_duration = inquiry->threshold + 1;
    g_autoptr(GPtrArray) worst = g_ptr_array_new_with_free_func(g_free);
    wait_study trial = *study;
    PZ_TRY(
        pz_trace_slowest(inquiry->trace, &filter, is_culprit, &trial, CULPRITS_WANTED, worst, err));
    if (trial.calls_tried > CALLS_TRIED_FOR_CULPRITS)
        pz_why_add_limit(inquiry,
                         "Thousands of the slowest calls are victims, so a culprit that is "
                         "faster than they are may be missing from the list.");
    pz_why_add_slow_calls(inquiry, worst);
    return PZ_OK;
}

static pz_status measure_slow_calls(wait_study *study, pz_error *err)
{
    pz_inquiry *inquiry = study->inquiry;
    for (guint i = 0; i < inquiry->slow->len && study->steps < STEP_BUDGET; i++) {
        pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        PZ_TRY(pz_why_step(inquiry, i, inquiry->slow->len, err));
        if (!call->account.trace) {
            measure(study, call);
            find_out_if_victim(study, call);
        }
    }
    return PZ_OK;
}

static pz_status measure_normal_calls(wait_study *study, pz_error *err)
{
    pz_inquiry *inquiry = study->inquiry;
    double wanted = CLAMP(BASELINE_NS / (double)(inquiry->normal_median + 1), LEAST_BASELINE_CALLS,
                          MOST_BASELINE_CALLS);
    for (size_t i = 0; i < inquiry->normal->len && study->steps < STEP_BUDGET;
         i += inquiry->normal->len / (size_t)wanted + 1) {
        pz_suspect *call = pz_suspect_at(inquiry->normal, i);
        PZ_TRY(pz_why_step(inquiry, i, inquiry->normal->len, err));
        measure(study, call);
        g_free(count_lock_waits(study, call));
        double weight = 1 / ++study->normal_calls;
        bool waits = call->lock_wait + call->off_cpu[BLOCKED] + call->off_cpu[SUSPENDED] > 0;
        inquiry->waiting_share += (waits - inquiry->waiting_share) * weight;
        study->normal_lock_wait += (call->lock_wait - study->normal_lock_wait) * weight;
        for (int state = 0; state < OFF_CPU_STATES; state++)
            study->normal_off_cpu[state] +=
                (call->off_cpu[state] - study->normal_off_cpu[state]) * weight;
    }
    study->normal_calls = MAX(study->normal_calls, 1);
    study->steps = 0;
    return PZ_OK;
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
    double time = 0, extra = 0, brief = 0, worst = 0, normal = study->normal_off_cpu[state];
    size_t count = 0;
    for (guint i = 0; i < inquiry->slow->len; i++) {
        const pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        double lost = MIN(call->off_cpu[state] - normal, call->extra);
        if (lost >= call->extra * PZ_WHY_CALL_SHARE) {
            time += call->off_cpu[state];
            extra += lost * call->stands_for;
            /* A culprit was pre-empted because it was long, more than the other way round. */
            if (lost < PZ_WHY_JITTER_NS || (state == PREEMPTED && !call->victim))
                brief += lost * call->stands_for;
            worst = MAX(worst, lost);
            count++;
        }
    }
    double share = extra / inquiry->extra;
    bool is_usual =
        state == PREEMPTED || inquiry->waiting_share > 0.1 || worst < PZ_WHY_JITTER_NS / 5;
    if (share < PZ_WHY_FINDING_SHARE ||
        (is_usual && pz_why_is_jitter(inquiry, false, worst, extra)))
        return;
    g_autofree char *calls = pz_why_some_calls(inquiry, count);
    /* It is how the time was lost more than why, so it ranks below a cause of the same reach. */
    double weighed = share - (is_usual ? brief / inquiry->extra * (1 - PZ_WHY_JITTER_WEIGHT) : 0);
    double strength = weighed * (state == PREEMPTED ? 0.5 : 0.9);
    pz_why_add_finding(
        inquiry, "off_cpu", states[state].name, strength,
        g_strdup_printf("In %s the %s was %s (%s) for %s in all: %s of the extra time. The mean "
                        "for normal calls is %s.",
                        calls, states[state].subject, states[state].word, states[state].meaning,
                        pz_format_duration(time).text, pz_format_share(share).text,
                        pz_format_duration(normal).text));
}

static void tell_what_is_missing(const wait_study *study)
{
    pz_inquiry *inquiry = study->inquiry;
    if (!pz_catalog_has_track(inquiry->catalog, PZ_KIND_SAMPLE))
        pz_why_add_limit(inquiry, "There are no stack samples, so no function can be named.");
    if (!study->has_states) {
        pz_why_add_limit(inquiry, "Thread states were not recorded, so time blocked or pre-empted "
                                  "cannot be told from time running.");
    }
    if (pz_catalog_has_track(inquiry->catalog, PZ_KIND_LOCK_WAIT) ||
        pz_catalog_has_track(inquiry->catalog, PZ_KIND_LOCK_HOLD))
        return;
    if (pz_section_was_interposed(inquiry->trace, "locks"))
        pz_why_add_limit(inquiry,
                         "No pthread lock was seen. A short wait for a lock that is made straight "
                         "from futexes, as Rust's and Go's are, or for any lock in a statically "
                         "linked program, shows only as blocked time.");
    else if (!study->has_states || study->blocked_unseen >= inquiry->extra * PZ_WHY_FINDING_SHARE)
        pz_why_add_limit(inquiry,
                         "Locks were not recorded (see `record --locks`), so a call that only "
                         "waited briefly for one cannot be told from a culprit.");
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

    PZ_TRY(measure_normal_calls(&study, err));
    PZ_TRY(measure_slow_calls(&study, err));
    PZ_TRY(add_worst_culprits(&study, err));
    PZ_TRY(measure_slow_calls(&study, err));
    guint measured = 0;
    for (guint i = 0; i < inquiry->slow->len; i++) {
        pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        if (call->account.trace)
            judge(&study, call);
        measured += call->account.trace != NULL;
    }
    if (measured < inquiry->slow->len)
        pz_why_add_limit(inquiry,
                         "The calls wait so often that only the slowest %u were followed through "
                         "their waits and samples. Ask about a zone further in.",
                         measured);
    if (inquiry->is_cancelled)
        return pz_fail_cancelled(err);

    report_locks(&study);
    for (int state = 0; state < OFF_CPU_STATES; state++)
        report_off_cpu(&study, state);
    tell_what_is_missing(&study);
    return PZ_OK;
}

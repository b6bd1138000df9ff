/* SPDX-License-Identifier: MIT */
/* Time in which a call did nothing: who held the lock doing what, and when the CPU was taken. */
#include "query/call.h"
#include "query/names.h"
#include "query/outliers.h"
#include "query/why_inquiry.h"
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
    GHashTable *locks;   /* name to lock_total */
    GHashTable *holders; /* ids of the calls that are listed as culprits for holding a lock */
    GArray *scheduler_sites;
    double normal_calls, normal_lock_wait, normal_off_cpu[2];
    bool has_states;
} wait_study;

static int64_t overlap(const pz_span *a, const pz_span *b)
{
    return MAX(MIN(pz_span_end(a), pz_span_end(b)) - MAX(a->start, b->start), 0);
}

static pz_span common_part(const pz_span *a, const pz_span *b)
{
    return (pz_span){.id = a->id, .start = MAX(a->start, b->start), .duration = overlap(a, b)};
}

static const pz_site_info *site_of(const wait_study *study, const pz_span *span)
{
    return pz_catalog_site(study->inquiry->catalog, span->site);
}

static void free_lock_total(void *item)
{
    g_free(((lock_total *)item)->story);
    g_free(item);
}

static lock_total *total_for(wait_study *study, const pz_span *wait)
{
    const char *name = site_of(study, wait)->name;
    if (!g_hash_table_contains(study->locks, name))
        g_hash_table_insert(study->locks, (void *)name, g_new0(lock_total, 1));
    return g_hash_table_lookup(study->locks, name);
}

static void add_off_cpu(wait_study *study, pz_suspect *call, const pz_span *part, double sign)
{
    pz_time_split split = pz_call_time_split(study->inquiry->trace, part);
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
        call->off_cpu[strstr(site_of(study, span)->name, "pre-empted") ? PREEMPTED : BLOCKED] +=
            (double)overlap(span, call->span);
    study->has_states = true;
}

/* Gives the call's longest lock wait, for g_free(), or NULL. */
static pz_span *measure(wait_study *study, pz_suspect *call)
{
    add_off_cpu(study, call, call->span, 1);
    if (study->scheduler_sites->len)
        add_scheduler_zones(study, call);

    pz_span *longest = NULL;
    g_autoptr(pz_scan) scan =
        pz_call_scan_thread(study->inquiry->trace, call->span, PZ_KIND_LOCK_WAIT);
    for (const pz_span *wait; (wait = pz_scan_next(scan));) {
        pz_span part = common_part(call->span, wait);
        lock_total *total = total_for(study, wait);
        call->lock_wait += (double)part.duration;
        *(call->slow ? &total->wait : &total->normal_wait) += (double)part.duration;
        total->all_wait += (double)part.duration * call->stands_for;
        if (call->slow && total->last_call != call->span->id) {
            total->all_calls += call->stands_for;
            total->last_call = call->span->id;
            total->calls++;
        }
        if (!longest || part.duration > overlap(longest, call->span)) {
            g_free(longest);
            longest = pz_span_copy(wait);
        }
        if (part.duration >= call->span->duration / 1000)
            add_off_cpu(study, call, &part, -1);
    }
    return longest;
}

/* The thread that held the lock for most of the wait, or 0; `during` is narrowed to that time. */
static uint32_t find_holder(wait_study *study, const pz_span *wait, pz_span *during)
{
    const pz_catalog *catalog = study->inquiry->catalog;
    const pz_site_info *site = site_of(study, wait);
    uint32_t holder = (uint32_t)pz_span_number(wait, site, "holder_thread");
    const pz_track_info *waiter = pz_catalog_track(catalog, pz_span_track(wait->id));

    /* In a queue of waiters, the holder that the wait names may have had only a short turn. */
    pz_scan_filter filter = pz_scan_all(pz_select_all(PZ_KIND_LOCK_HOLD));
    pz_scan_overlapping(&filter, wait->start, pz_span_end(wait));
    filter.min_duration = wait->duration / 8;
    g_autoptr(pz_scan) scan = pz_scan_open(study->inquiry->trace, &filter);
    int64_t longest = 0;
    *during = common_part(wait, wait);
    for (const pz_span *hold; (hold = pz_scan_next(scan));) {
        const pz_track_info *track = pz_catalog_track(catalog, pz_span_track(hold->id));
        if (overlap(hold, wait) > longest && track->thread != waiter->thread &&
            track->process == waiter->process &&
            strcmp(site_of(study, hold)->name, site->name) == 0 &&
            pz_span_number(hold, site_of(study, hold), "lock") ==
                pz_span_number(wait, site, "lock")) {
            *during = common_part(wait, hold);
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
static void find_activity(wait_study *study, uint32_t thread, const pz_span *during,
                          const pz_site_info **innermost, pz_span **blamed)
{
    pz_scan_filter filter = pz_scan_all(
        (pz_selection){.tracks = &thread, .track_count = 1, .from = INT64_MIN, .to = INT64_MAX});
    pz_scan_overlapping(&filter, during->start, pz_span_end(during));
    filter.min_duration = during->duration / 2;
    g_autoptr(pz_scan) scan = pz_scan_open(study->inquiry->trace, &filter);
    int best = 0;
    for (const pz_span *span; (span = pz_scan_next(scan));) { /* children come first */
        const pz_site_info *site = site_of(study, span);
        if (overlap(span, during) <= during->duration / 2)
            continue;
        *innermost = *innermost ? *innermost : site;
        int rank = strcmp(site->name, study->inquiry->why->zone) == 0 ? 3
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

static void blame(wait_study *study, const pz_span *holder, const char *lock, double wait)
{
    pz_inquiry *inquiry = study->inquiry;
    for (guint i = 0; i < inquiry->slow->len; i++) {
        pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        if (call->span->id == holder->id) {
            call->caused += wait;
            return;
        }
    }
    if (g_hash_table_add(study->holders, (void *)(intptr_t)holder->id)) {
        pz_blamed_call culprit = {pz_span_copy(holder), g_strdup_printf("held lock %s", lock)};
        g_array_append_val(inquiry->why->culprits, culprit);
    }
}

static void follow_wait(wait_study *study, pz_suspect *call, const pz_span *wait)
{
    pz_inquiry *inquiry = study->inquiry;
    const char *lock = site_of(study, wait)->name;
    pz_span during;
    uint32_t thread = find_holder(study, wait, &during);
    GString *story = g_string_new(thread ? NULL : "its holder was not recorded");
    if (thread) {
        const pz_site_info *innermost = NULL;
        g_autofree pz_span *holder = NULL;
        g_autofree char *thread_label = pz_thread_label(inquiry->catalog, thread);
        find_activity(study, thread, &during, &innermost, &holder);
        g_string_printf(story, "%s held it", thread_label);
        if (holder) {
            g_autofree char *label = pz_why_call_label(inquiry, holder);
            g_string_append_printf(story, " in %s", label);
            if (innermost != site_of(study, holder))
                g_string_append_printf(story, ", doing %s", innermost->name);
            /* One short turn among many is contention, and nobody's fault. */
            if (holder->duration >= wait->duration / 4)
                blame(study, holder, lock, (double)overlap(&during, call->span));
        }
        during.id = pz_span_id(thread, 0);
        pz_time_split split = pz_call_time_split(inquiry->trace, &during);
        if (MAX(split.blocked, split.preempted) > during.duration / 2)
            g_string_append_printf(
                story, ", and was %s for %s of that",
                split.blocked > split.preempted ? "blocked" : "pre-empted",
                pz_format_duration((double)MAX(split.blocked, split.preempted)).text);
    }
    call->summary = g_strdup_printf("waited %s for lock %s; %s",
                                    pz_format_duration((double)overlap(wait, call->span)).text,
                                    lock, story->str);
    lock_total *total = total_for(study, wait);
    if (wait->duration > total->longest) {
        total->longest = wait->duration;
        g_free(total->story);
        total->story = g_strdup(story->str);
    }
    g_string_free(story, true);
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

pz_status pz_why_explain_waits(pz_inquiry *inquiry, pz_error *err)
{
    g_autoptr(GHashTable) locks =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_lock_total);
    g_autoptr(GHashTable) holders = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) scheduler_sites = g_array_new(false, false, sizeof(uint32_t));
    wait_study study = {inquiry, locks, holders, scheduler_sites};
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

    report_locks(&study);
    report_off_cpu(&study, BLOCKED);
    report_off_cpu(&study, PREEMPTED);
    if (!has_track(inquiry->catalog, PZ_KIND_LOCK_WAIT) &&
        !has_track(inquiry->catalog, PZ_KIND_LOCK_HOLD))
        pz_why_add_limit(inquiry,
                         "Locks were not recorded (see `record --locks`), so a call that only "
                         "waited for one cannot be told from a culprit.");
    if (!study.has_states)
        pz_why_add_limit(inquiry, "Thread states were not recorded, so time blocked or pre-empted "
                                  "cannot be told from time running.");
    return PZ_OK;
}

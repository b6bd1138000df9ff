/* SPDX-License-Identifier: MIT */
/* Each lock's state, moved by its events in time order. */
#include "ingest/kinds/locks.h"

#include <perfzone/perfzone.h>

#include "ingest/kinds/lock_spans.h"
#include "runtime/markup/lock_events.h"

enum {
    IDLE_LOCKS_KEPT = 1 << 16, /* most programs never say that a lock is gone */
    HOLD_LANES = 64,
    SHOW_WAITS_NS = 200000000, /* how often waits that go on are shown, and their least age */
    RELEASE_LAG_NS = 1000000   /* how long after its report a release is taken to be under way */
};

typedef struct lock {
    pz_lock_sites sites;
    /* A release is reported before it happens, so a wait can begin after its holder's report. */
    pz_lock_holder last_holder;
    int64_t last_release;
    uint32_t claim_count;
    pz_lock_claim claims[];
} lock;

static const pz_layout sites_layout = PZ_LAYOUT(
    sizeof(pz_lock_sites), PZ_SAVED(1, pz_lock_sites, hold), PZ_SAVED(2, pz_lock_sites, wait),
    PZ_SAVED(3, pz_lock_sites, attempt), PZ_SAVED(4, pz_lock_sites, named));

static const pz_layout holder_layout =
    PZ_LAYOUT(sizeof(pz_lock_holder), PZ_SAVED(1, pz_lock_holder, zone),
              PZ_SAVED(2, pz_lock_holder, zone_site), PZ_SAVED(3, pz_lock_holder, thread_track));

static const pz_layout claim_layout = PZ_LAYOUT(
    sizeof(pz_lock_claim), PZ_SAVED(1, pz_lock_claim, since),
    PZ_SAVED_STRUCT(2, pz_lock_claim, owner, holder_layout), PZ_SAVED(3, pz_lock_claim, thread),
    PZ_SAVED(4, pz_lock_claim, waiting), PZ_SAVED(5, pz_lock_claim, shared),
    PZ_SAVED(6, pz_lock_claim, tried), PZ_SAVED(7, pz_lock_claim, lane),
    PZ_SAVED(8, pz_lock_claim, nesting), PZ_SAVED(9, pz_lock_claim, stack),
    PZ_SAVED_STRUCT(10, pz_lock_claim, blamed, holder_layout),
    PZ_SAVED(11, pz_lock_claim, blamed_time));

const pz_layout pz_lock_layout =
    PZ_LAYOUT(sizeof(lock), PZ_SAVED_STRUCT(1, lock, sites, sites_layout),
              PZ_SAVED_STRUCT(2, lock, last_holder, holder_layout), PZ_SAVED(3, lock, last_release),
              PZ_SAVED(4, lock, claim_count), PZ_SAVED_TAIL_STRUCTS(5, lock, claims, claim_layout));

static uint64_t address_of(const lock *state)
{
    return pz_saved_map_key_of(state).id;
}

/* Whether the thread's own events since the claim began may be missing. */
static bool in_doubt(pz_stream *stream, const pz_lock_claim *claim)
{
    if (claim->since >= stream->any_loss_until)
        return false;
    const pz_thread *thread = pz_threads_edit(stream, claim->thread);
    return claim->since < stream->all_loss_until || (thread && claim->since < thread->loss_until);
}

static uint16_t flags_of(pz_stream *stream, const pz_lock_claim *claim)
{
    return in_doubt(stream, claim) ? PZ_SPAN_INCOMPLETE : 0;
}

static pz_lock_claim claim_of(const pz_merged_event *event)
{
    return (pz_lock_claim){.since = event->time,
                           .owner = {event->zone, event->zone_site, event->thread_track},
                           .thread = event->thread,
                           .shared = event->mode & PZ_LOCK_SHARED,
                           .stack = event->stack,
                           .blamed_time = -1};
}

static pz_lock_claim *find_claim(lock *state, uint32_t thread, bool waiting)
{
    for (uint32_t i = 0; i < state->claim_count; i++) {
        if (state->claims[i].thread == thread && state->claims[i].waiting == waiting)
            return &state->claims[i];
    }
    return NULL;
}

/* May move the lock. NULL past the limit. */
static pz_lock_claim *add_claim(pz_stream *stream, lock **state, pz_lock_claim claim)
{
    uint32_t count = (*state)->claim_count;
    if (count == PZ_INGEST_CLAIMS_MAX) {
        pz_ingest_notice(stream->parts.ingest,
                         "more than %d threads were at one lock; the rest were left out",
                         PZ_INGEST_CLAIMS_MAX);
        pz_ingest_lose(stream->parts.ingest, 1);
        return NULL;
    }
    if (sizeof(lock) + (count + 1) * sizeof claim > pz_saved_map_size_of(*state))
        *state =
            pz_saved_map_put(pz_stream_map_of(stream, PZ_MAP_LOCKS), pz_saved_map_key_of(*state),
                             sizeof(lock) + 2 * count * sizeof claim);
    (*state)->claims[(*state)->claim_count++] = claim;
    return &(*state)->claims[count];
}

static void remove_claim(lock *state, pz_lock_claim *claim)
{
    *claim = state->claims[--state->claim_count];
}

static void blame(pz_lock_claim *wait, const pz_lock_claim *hold, int64_t until)
{
    int64_t covered = MAX(until - MAX(wait->since, hold->since), 0);
    if (hold->thread == wait->thread || covered < wait->blamed_time)
        return;
    /* Readers keep a reader out only on behalf of a waiting writer, so they are a last resort. */
    if (hold->shared && wait->shared) {
        if (wait->blamed_time > 0)
            return;
        covered = 0;
    }
    wait->blamed = hold->owner;
    wait->blamed_time = covered;
}

static void blame_waits(lock *state, const pz_lock_claim *hold, int64_t until)
{
    for (uint32_t i = 0; i < state->claim_count; i++) {
        if (state->claims[i].waiting)
            blame(&state->claims[i], hold, until);
    }
    state->last_holder = hold->owner;
    state->last_release = until;
}

/* For a wait that ends while the lock is still held. */
static void blame_holders(pz_stream *stream, const lock *state, pz_lock_claim *wait, int64_t until)
{
    for (uint32_t i = 0; i < state->claim_count; i++) {
        if (!state->claims[i].waiting && !in_doubt(stream, &state->claims[i]))
            blame(wait, &state->claims[i], until);
    }
}

static void end_hold(pz_stream *stream, lock *state, pz_lock_claim *hold, int64_t time,
                     uint16_t flags)
{
    pz_lock_write_hold(stream, &state->sites, address_of(state), hold, time, flags);
    remove_claim(state, hold);
}

static void end_wait(pz_stream *stream, lock *state, pz_lock_claim *wait, int64_t time,
                     uint16_t flags, bool failed)
{
    pz_lock_write_wait(stream, &state->sites, address_of(state), wait, time, flags, failed);
    remove_claim(state, wait);
}

static pz_lock_claim new_wait(const pz_stream *stream, const lock *state,
                              const pz_merged_event *event)
{
    pz_lock_claim wait = claim_of(event);
    wait.waiting = true;
    /* The last holder may have been pre-empted as it let go, or an unseen one may have followed. */
    bool may_be_last =
        (event->mode & PZ_LOCK_ALL_REPORTED) || event->time - state->last_release <= RELEASE_LAG_NS;
    if (may_be_last && state->last_release >= stream->any_loss_until &&
        state->last_holder.thread_track != event->thread_track) {
        wait.blamed = state->last_holder;
        wait.blamed_time = MAX(state->last_release - event->time, 0);
    }
    return wait;
}

static void begin_wait(pz_stream *stream, lock *state, const pz_merged_event *event)
{
    pz_lock_claim *stale = find_claim(state, event->thread, true);
    if (stale)
        end_wait(stream, state, stale, stale->since, PZ_SPAN_INCOMPLETE, false);
    add_claim(stream, &state, new_wait(stream, state, event));
}

static void fail(pz_stream *stream, lock *state, const pz_merged_event *event)
{
    pz_lock_claim *wait = find_claim(state, event->thread, true);
    if (wait) {
        blame_holders(stream, state, wait, event->time);
        end_wait(stream, state, wait, event->time, flags_of(stream, wait), true);
        return;
    }
    pz_lock_claim attempt = new_wait(stream, state, event);
    attempt.tried = true;
    attempt.blamed_time = -1;
    blame_holders(stream, state, &attempt, event->time);
    pz_lock_write_wait(stream, &state->sites, address_of(state), &attempt, event->time, 0, true);
}

static bool keeps_out(const pz_lock_claim *hold, const pz_lock_claim *taken)
{
    return hold->thread != taken->thread && !(hold->shared && taken->shared);
}

/* Holds that cannot stand beside the new one lost their releases. */
static void end_stale_holds(pz_stream *stream, lock *state, const pz_lock_claim *taken)
{
    for (uint32_t i = state->claim_count; i-- > 0;) {
        pz_lock_claim *hold = &state->claims[i];
        if (hold->waiting)
            continue;
        if (keeps_out(hold, taken) || (hold->thread == taken->thread && in_doubt(stream, hold))) {
            /* If another thread has let the lock go since, this hold ended in the gap. */
            bool ended_in_gap = !hold->shared && state->last_release > stream->any_loss_until &&
                                in_doubt(stream, hold);
            blame_waits(state, &(pz_lock_claim){.since = hold->since},
                        ended_in_gap ? stream->any_loss_until : taken->since);
            end_hold(stream, state, hold, taken->since, PZ_SPAN_INCOMPLETE);
        }
    }
}

/*
 * A thread has waited for a lock that nobody was seen to hold. So its holder reports nothing: it is
 * in another process, or uses no wrapper. For the other waits too, that was a hold by nobody known.
 */
static void blame_unseen_holder(lock *state, int64_t until)
{
    for (uint32_t i = 0; i < state->claim_count; i++) {
        if (state->claims[i].waiting && state->claims[i].blamed_time < 0)
            blame(&state->claims[i], &(pz_lock_claim){0}, until);
    }
}

static void acquire(pz_stream *stream, lock *state, const pz_merged_event *event)
{
    pz_lock_claim taken = claim_of(event);
    end_stale_holds(stream, state, &taken);
    pz_lock_claim *wait = find_claim(state, event->thread, true);
    if (wait && wait->blamed_time < 0)
        blame_unseen_holder(state, event->time);
    if (wait)
        end_wait(stream, state, wait, event->time, flags_of(stream, wait), false);

    pz_lock_claim *hold = find_claim(state, event->thread, false);
    if (hold) {
        hold->nesting++;
    } else if ((hold = add_claim(stream, &state, taken))) {
        pz_thread *thread = pz_threads_edit(stream, event->thread);
        hold->lane = thread ? pz_lane_take(&thread->hold_lanes, HOLD_LANES) : 0;
    }
}

/* Some locks may be released by another thread than the one that took them. */
static pz_lock_claim *released_hold(pz_stream *stream, lock *state, uint32_t thread)
{
    pz_lock_claim *hold = find_claim(state, thread, false);
    for (uint32_t i = 0; !hold && i < state->claim_count; i++) {
        pz_lock_claim *other = &state->claims[i];
        if (!other->waiting && !other->shared && other->since >= stream->any_loss_until)
            hold = other;
    }
    return hold;
}

static void release(pz_stream *stream, lock *state, const pz_merged_event *event)
{
    pz_lock_claim *hold = released_hold(stream, state, event->thread);
    if (hold && !in_doubt(stream, hold)) {
        if (hold->nesting > 0) {
            hold->nesting--;
            return;
        }
        blame_waits(state, hold, event->time);
        end_hold(stream, state, hold, event->time, 0);
        return;
    }
    /* We did not see it taken, but this thread had it, and is in this zone now. */
    pz_lock_claim unseen = claim_of(event);
    unseen.since = state->last_release;
    blame_waits(state, &unseen, event->time);
    if (hold)
        end_hold(stream, state, hold, event->time, PZ_SPAN_INCOMPLETE);
}

static void end_claims(pz_stream *stream, lock *state, int64_t time, uint16_t flags)
{
    for (uint32_t i = state->claim_count; i-- > 0;) {
        pz_lock_claim *wait = &state->claims[i];
        if (!wait->waiting)
            continue;
        /* One that may have ended in a gap, or was cancelled, must not pass for a deadlock. */
        const pz_thread *thread = pz_threads_edit(stream, wait->thread);
        if (in_doubt(stream, wait) || !thread) {
            end_wait(stream, state, wait, wait->since, PZ_SPAN_INCOMPLETE, false);
            continue;
        }
        bool cancelled = thread->end >= 0 && thread->end < time;
        int64_t end = cancelled ? thread->end : time;
        blame_holders(stream, state, wait, end);
        end_wait(stream, state, wait, end, cancelled ? PZ_SPAN_INCOMPLETE : flags, false);
    }
    while (state->claim_count > 0) {
        pz_lock_claim *hold = &state->claims[0];
        end_hold(stream, state, hold, time, in_doubt(stream, hold) ? PZ_SPAN_INCOMPLETE : flags);
    }
}

/* Sweeping only when the table has doubled keeps the cost for each lock constant. */
static void forget_idle_locks(pz_stream *stream, pz_saved_map *locks)
{
    if (pz_saved_map_count(locks) < 2 * stream->lock_sweep_count + IDLE_LOCKS_KEPT)
        return;
    g_autoptr(GPtrArray) all = pz_saved_map_list(locks);
    for (guint i = 0; i < all->len; i++) {
        lock *state = all->pdata[i];
        if (state->claim_count == 0 && !state->sites.named)
            pz_saved_map_remove(locks, state);
    }
    stream->lock_sweep_count = pz_saved_map_count(locks);
}

void pz_locks_apply(pz_stream *stream, const pz_merged_event *event)
{
    pz_saved_map *locks = pz_stream_map_of(stream, PZ_MAP_LOCKS);
    lock *state = pz_saved_map_find(locks, PZ_KEY(0, event->subject));
    if (state) {
        pz_saved_map_touch(locks, state);
    } else if (event->op == PZ_OP_LOCK_DESTROY) {
        return;
    } else if (pz_ingest_has_room(stream->parts.ingest)) {
        forget_idle_locks(stream, locks);
        state = pz_saved_map_put(locks, PZ_KEY(0, event->subject),
                                 sizeof *state + sizeof(pz_lock_claim));
    } else {
        pz_ingest_lose(stream->parts.ingest, 1);
        return;
    }

    switch (event->op) {
    case PZ_OP_LOCK_WAIT:
        begin_wait(stream, state, event);
        break;
    case PZ_OP_LOCK_ACQUIRE:
        acquire(stream, state, event);
        break;
    case PZ_OP_LOCK_FAIL:
        fail(stream, state, event);
        break;
    case PZ_OP_LOCK_RELEASE:
        release(stream, state, event);
        break;
    case PZ_MERGED_LOCK_NAME:
        state->sites = (pz_lock_sites){.hold = event->site, .named = true};
        break;
    default:
        end_claims(stream, state, event->time, PZ_SPAN_INCOMPLETE);
        pz_saved_map_remove(locks, state);
        break;
    }
}

uint32_t pz_locks_rival(pz_stream *stream, const pz_merged_event *event)
{
    const lock *state =
        pz_saved_map_find(pz_stream_map_of(stream, PZ_MAP_LOCKS), PZ_KEY(0, event->subject));
    pz_lock_claim taken = claim_of(event);
    for (uint32_t i = 0; state && i < state->claim_count; i++) {
        const pz_lock_claim *hold = &state->claims[i];
        if (!hold->waiting && keeps_out(hold, &taken))
            return hold->thread;
    }
    return 0;
}

void pz_locks_queue_name(pz_stream *stream, const pz_lock_name_record *record)
{
    if (!*record->name || !pz_ingest_has_room(stream->parts.ingest))
        return;
    pz_merge_add(stream, NULL,
                 &(pz_merged_event){.op = PZ_MERGED_LOCK_NAME,
                                    .ticks = record->ticks,
                                    .subject = record->lock,
                                    .site = pz_lock_named_site(stream, record->name)});
}

void pz_locks_show_waits(pz_stream *stream, uint64_t merged_ticks_before)
{
    pz_saved_map *locks = pz_stream_map_of(stream, PZ_MAP_LOCKS);
    if (pz_saved_map_count(locks) == 0 || merged_ticks_before == 0)
        return;
    int64_t before = pz_stream_time(stream, merged_ticks_before);
    int64_t now = MIN(pz_stream_time(stream, stream->merged_ticks), stream->latest);
    if (now / SHOW_WAITS_NS <= before / SHOW_WAITS_NS)
        return;

    g_autoptr(GPtrArray) all = pz_saved_map_list(locks);
    for (guint i = 0; i < all->len; i++) {
        lock *state = all->pdata[i];
        for (uint32_t k = 0; k < state->claim_count; k++) {
            pz_lock_claim wait = state->claims[k];
            if (!wait.waiting || now - wait.since < SHOW_WAITS_NS || in_doubt(stream, &wait))
                continue;
            const pz_thread *thread = pz_threads_edit(stream, wait.thread);
            if (!thread || thread->end >= 0)
                continue;
            pz_saved_map_touch(locks, state);
            blame_holders(stream, state, &wait, now);
            pz_lock_write_wait(stream, &state->sites, address_of(state), &wait, now,
                               PZ_ADD_STILL_OPEN, false);
        }
    }
}

void pz_locks_finish(pz_stream *stream)
{
    g_autoptr(GPtrArray) all = pz_saved_map_list(pz_stream_map_of(stream, PZ_MAP_LOCKS));
    for (guint i = 0; i < all->len; i++)
        end_claims(stream, all->pdata[i], stream->latest, PZ_SPAN_INCOMPLETE | PZ_SPAN_UNFINISHED);
}

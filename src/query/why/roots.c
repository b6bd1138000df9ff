/* SPDX-License-Identifier: MIT */
/* Gathers the pieces of the calls' accounts, groups the waits, and weighs each root cause. */
#include "query/why/roots.h"

#include "query/calls/frames.h"
#include "query/why/holders.h"
#include "store/read/totals.h"

enum {
    LEAST_WAITS_SEEN = 2,
    WAIT_CALLERS = 2 /* the innermost is often a wrapper */
};

/* A run or a wait of this length is sure of a sample or a record. */
#define SURELY_SEEN_NS 10e6
/* A sample delays its call. One that lost less than this for each may be slow only for that. */
#define SAMPLE_DELAY_NS 150e3
#define NEARLY_ALL 0.8

/* Such a thread takes the CPU from normal calls as well, so it does not set slow ones apart. */
static bool is_mostly_busy(const pz_inquiry *inquiry, uint32_t thread, GHashTable *known)
{
    void *answer;
    if (g_hash_table_lookup_extended(known, GUINT_TO_POINTER(thread), NULL, &answer))
        return answer;
    uint32_t track = pz_catalog_thread_track(inquiry->catalog, thread, PZ_KIND_THREAD_STATE);
    pz_selection states = {PZ_KIND_THREAD_STATE, &track, track != 0, INT64_MIN, INT64_MAX};
    g_auto(pz_site_totals) table = {0};
    uint64_t busy = 0;
    pz_trace_totals(inquiry->trace, &states, &table, NULL, NULL);
    for (uint32_t i = 0; i < table.count; i++)
        if (strcmp(pz_catalog_site(inquiry->catalog, table.rows[i].site)->name, PZ_STATE_BLOCKED) !=
            0)
            busy += table.rows[i].total;
    bool is_busy = busy > (uint64_t)pz_trace_describe(inquiry->trace)->end / 3 * 2;
    g_hash_table_insert(known, GUINT_TO_POINTER(thread), GUINT_TO_POINTER(is_busy));
    return is_busy;
}

static bool only_lost_its_cpu(const pz_suspect *call)
{
    return call->victim && call->preempted >= MAX(PZ_WHY_JITTER_NS, call->extra * NEARLY_ALL);
}

static uint32_t rival_in(const pz_piece *piece)
{
    const pz_wait *wait = piece->step->wait;
    return wait && wait->kind == PZ_WAIT_CPU ? wait->waker : 0;
}

/* The one thread that took the CPU for nearly all the time that the slow calls lost; or 0. */
static uint32_t find_sole_rival(const pz_inquiry *inquiry)
{
    g_autoptr(GHashTable) times = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < inquiry->slow->len; i++) {
        const pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        for (guint k = 0; only_lost_its_cpu(call) && k < call->account.pieces->len; k++) {
            const pz_piece *piece = &g_array_index(call->account.pieces, pz_piece, k);
            double *time = g_hash_table_lookup(times, GUINT_TO_POINTER(rival_in(piece)));
            if (!time)
                g_hash_table_insert(times, GUINT_TO_POINTER(rival_in(piece)),
                                    time = g_new0(double, 1));
            *time += piece->time * call->stands_for;
            if (*time >= inquiry->extra * NEARLY_ALL)
                return rival_in(piece);
        }
    }
    return 0;
}

/* Adds what the threads that had the call's CPU ran, and gives how long that was. */
static double add_rivals(pz_suspect *call, const pz_inquiry *inquiry, GHashTable *busy,
                         GArray *pieces)
{
    guint count = pieces->len;
    for (guint i = 0; only_lost_its_cpu(call) && i < count; i++) {
        const pz_piece piece = g_array_index(pieces, pz_piece, i);
        if (rival_in(&piece) && !is_mostly_busy(inquiry, rival_in(&piece), busy))
            pz_account_sample_rival(&call->account, piece.step, pieces);
    }
    double time = 0;
    for (guint i = count; i < pieces->len; i++)
        time += g_array_index(pieces, pz_piece, i).time;
    /* A thread that had only a part of it is one among many on a crowded machine. */
    if (time < call->preempted * NEARLY_ALL)
        g_array_set_size(pieces, count);
    return pieces->len > count ? MIN(time, call->preempted) : 0;
}

static double running_time(const pz_suspect *call, uint32_t *samples)
{
    double time = 0;
    *samples = 0;
    for (guint i = 0; i < call->account.pieces->len; i++) {
        const pz_piece *piece = &g_array_index(call->account.pieces, pz_piece, i);
        time += pz_step_runs(piece->step) ? piece->time : 0;
        *samples += piece->samples;
    }
    return time;
}

/* The wait of the call's own thread behind the claim, if so short a one is recorded only by luck.
 */
static bool is_short_wait(const pz_inquiry *inquiry, const pz_claim *claim)
{
    const pz_path_step *step = claim->piece.step;
    const pz_wait *wait = step->first ? step->first : step->wait;
    return wait && wait->kind != PZ_WAIT_CPU && wait->kind != PZ_WAIT_SUSPENDED &&
           (double)wait->duration < SURELY_SEEN_NS && !pz_why_is_recorded_lock(inquiry, wait);
}

/* Short calls mostly get no sample and no look at their waits. Those that did speak for the rest.
 */
static void make_up_for_the_unseen(const pz_inquiry *inquiry, GArray *claims)
{
    double running[2] = {0}, waiting[2] = {0}; /* unseen and seen */
    size_t waits_seen = 0;
    for (guint i = 0; i < claims->len; i++) {
        const pz_claim *claim = pz_claim_at(claims, i);
        const pz_piece *piece = &claim->piece;
        bool is_seen = is_short_wait(inquiry, claim);
        if (claim->ran_briefly && pz_step_runs(piece->step))
            running[piece->samples > 0] += piece->time * claim->weight;
        if (is_seen || (piece->step->state == PZ_STEP_WAITING && !piece->step->wait &&
                        !piece->step->hops && (double)piece->step->duration < SURELY_SEEN_NS))
            waiting[is_seen] += piece->time * claim->weight;
        waits_seen += is_seen && piece->waits;
    }
    for (guint i = 0; i < claims->len; i++) {
        pz_claim *claim = pz_claim_at(claims, i);
        if (claim->ran_briefly && claim->piece.samples && pz_step_runs(claim->piece.step))
            claim->weight *= 1 + running[0] / running[1];
        if (waits_seen >= LEAST_WAITS_SEEN && is_short_wait(inquiry, claim))
            claim->weight *= 1 + waiting[0] / waiting[1];
    }
}

static void gather(pz_root_search *search, GArray *calls, GArray *claims)
{
    g_autoptr(GHashTable) busy = g_hash_table_new(NULL, NULL);
    if (calls == search->inquiry->slow) /* it is to blame however busy it always is */
        g_hash_table_insert(busy, GUINT_TO_POINTER(find_sole_rival(search->inquiry)), NULL);
    double accounts = 0;
    for (guint i = 0; i < calls->len; i++)
        accounts += pz_suspect_at(calls, i)->account.trace != NULL;

    for (guint i = 0; i < calls->len; i++) {
        pz_suspect *call = pz_suspect_at(calls, i);
        if (!call->account.trace)
            continue;
        uint32_t samples;
        bool ran_briefly = running_time(call, &samples) < SURELY_SEEN_NS;
        bool delayed = call->slow && call->extra - call->preempted < samples * SAMPLE_DELAY_NS;
        double weight = call->slow ? call->stands_for : 1 / accounts;
        g_autoptr(GArray) pieces = g_array_copy(call->account.pieces);
        if (call->slow) {
            call->preempted -= add_rivals(call, search->inquiry, busy, pieces);
            search->extra += MAX(call->extra - call->preempted, 0) * weight;
        }
        for (guint k = 0; k < pieces->len; k++) {
            pz_claim claim = {g_array_index(pieces, pz_piece, k), call, weight, ran_briefly};
            if (!(delayed && pz_step_runs(claim.piece.step)))
                g_array_append_val(claims, claim);
        }
    }
    make_up_for_the_unseen(search->inquiry, claims);
}

/* Waits are alike if the same code made the same call. NULL if the claim is no root's wait. */
static char *key_of_wait(const pz_inquiry *inquiry, const pz_claim *claim)
{
    const pz_wait *wait = claim->piece.step->wait;
    if (claim->piece.step->state != PZ_STEP_WAITING || !wait ||
        pz_why_is_recorded_lock(inquiry, wait) ||
        !(*wait->call || wait->stack || wait->kind == PZ_WAIT_SUSPENDED))
        return NULL;
    /* A waker that waits for a thread before it on the path is only waking up. */
    if (claim->piece.step->hops && wait->waker && !claim->piece.is_spread)
        return NULL;
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%d %s ", wait->kind, wait->call);
    const pz_stack_info *stack = pz_catalog_stack(inquiry->catalog, wait->stack);
    for (uint32_t i = 0, callers = 0; i < stack->frame_count && callers < WAIT_CALLERS; i++) {
        if (pz_frame_is_own(stack, i)) {
            g_string_append_printf(key, "%s ", stack->frames[i].function);
            callers++;
        }
    }
    /* One helper often serves all files or peers. Numbers are left out, as ports and names vary. */
    for (const char *at = wait->object; *at && !g_str_has_prefix(at, "0x"); at++)
        if (!g_ascii_isdigit(*at))
            g_string_append_c(key, *at);
    return g_string_free(key, false);
}

static void find_waits(pz_root_search *search)
{
    g_autoptr(GHashTable) roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < search->slow->len; i++) {
        pz_claim *claim = pz_claim_at(search->slow, i);
        char *key = key_of_wait(search->inquiry, claim);
        if (!key)
            continue;
        pz_root *root = g_hash_table_lookup(roots, key);
        if (!root) {
            root = g_new0(pz_root, 1);
            root->is_usual = search->inquiry->waiting_share > 0.1;
            g_ptr_array_add(search->roots, root);
        }
        g_hash_table_insert(roots, key, root);
        claim->root = root;
    }
    for (guint i = 0; i < search->normal->len; i++) {
        const pz_claim *claim = pz_claim_at(search->normal, i);
        g_autofree char *key = key_of_wait(search->inquiry, claim);
        pz_root *root = key ? g_hash_table_lookup(roots, key) : NULL;
        if (root)
            root->normal_time += claim->piece.time * claim->weight;
    }
}

/* One root cause in one call. */
typedef struct stake {
    const pz_claim *longest;
    double time, extra;
    uint32_t samples;
} stake;

static int greatest_stake_first(const void *left, const void *right)
{
    const stake *a = left, *b = right;
    return (a->extra < b->extra) - (a->extra > b->extra);
}

/* Those that are named for the call. */
static GArray *stakes_in(const pz_claim *claims, guint count)
{
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    GArray *stakes = g_array_new(false, true, sizeof(stake));
    for (const pz_claim *claim = claims; claim < claims + count; claim++) {
        if (!claim->root)
            continue;
        if (!g_hash_table_contains(places, claim->root))
            g_hash_table_insert(places, (void *)claim->root,
                                GUINT_TO_POINTER(g_array_set_size(stakes, stakes->len + 1)->len));
        stake *s = &g_array_index(stakes, stake,
                                  GPOINTER_TO_UINT(g_hash_table_lookup(places, claim->root)) - 1);
        s->longest = s->longest && s->longest->piece.time >= claim->piece.time ? s->longest : claim;
        s->time += claim->piece.time;
        s->samples += claim->piece.samples;
        s->extra = s->time - claim->root->normal_time;
        /* A lone sample is all of its call, which is too much, and makes up for those that miss. */
        s->extra = claim->ran_briefly && s->samples ? s->extra : MIN(s->extra, claim->call->extra);
    }
    g_array_sort(stakes, greatest_stake_first);
    const pz_suspect *call = claims->call;
    double least = MAX(call->extra - call->preempted, call->extra / 5) * PZ_WHY_CALL_SHARE;
    while (stakes->len && g_array_index(stakes, stake, stakes->len - 1).extra < least)
        g_array_set_size(stakes, stakes->len - 1);
    return stakes;
}

/* The stakes and the rest add up to the call's duration. */
static void summarise(pz_suspect *call, const GArray *stakes)
{
    GString *text = g_string_new(call->child ? call->summary : NULL);
    double rest = (double)call->span->duration;
    for (guint i = 0; i < stakes->len; i++) {
        const stake *s = &g_array_index(stakes, stake, i);
        g_string_append_printf(text, "%s %s ",
                               i             ? ";"
                               : call->child ? "; that is"
                                             : "spent",
                               pz_format_duration(s->time).text);
        pz_root_append_text(s->longest, text);
        if (s->samples == 1 || s->samples == 2)
            g_string_append(text,
                            s->samples == 1 ? ", going by one sample" : ", going by two samples");
        rest -= s->time;
    }
    double preempted = MIN(call->preempted, rest), least = (double)call->span->duration / 10;
    if (preempted >= least)
        g_string_append_printf(text, "; %s pre-empted", pz_format_duration(preempted).text);
    rest -= preempted >= least ? preempted : 0;
    if (rest >= least)
        g_string_append_printf(text, "; %s otherwise", pz_format_duration(rest).text);
    g_free(call->summary);
    call->summary = g_string_free(text, false);
}

static void free_total(void *item)
{
    g_ptr_array_unref(((pz_root_total *)item)->claims);
    g_free(item);
}

static void credit_call(pz_claim *claims, guint count, GHashTable *totals)
{
    pz_suspect *call = claims->call;
    g_autoptr(GArray) stakes = stakes_in(claims, count);
    double named = 0;
    for (guint i = 0; i < stakes->len; i++)
        named += g_array_index(stakes, stake, i).extra;
    /* Causes that explain most of a call are charged with the rest: long work gets pre-empted. */
    double stretch = named >= (call->extra - call->preempted) / 2 ? MAX(call->extra / named, 1) : 1;

    for (guint i = 0; i < stakes->len; i++) {
        const stake *s = &g_array_index(stakes, stake, i);
        const pz_root *root = s->longest->root;
        pz_root_total *total = g_hash_table_lookup(totals, root);
        if (!total) {
            total = g_memdup2(&(pz_root_total){g_ptr_array_new()}, sizeof *total);
            g_hash_table_insert(totals, (void *)root, total);
        }
        for (guint k = 0; k < count; k++)
            if (claims[k].root == root)
                g_ptr_array_add(total->claims, &claims[k]);
        double weight = s->longest->weight;
        total->example = s->extra * stretch > total->worst ? s->longest : total->example;
        total->worst = MAX(total->worst, s->extra * stretch);
        total->calls++;
        total->samples += s->samples;
        total->stands_for += call->stands_for;
        total->weight += weight;
        total->time += s->time * weight;
        total->duration += (double)call->span->duration * weight;
        total->preempted += call->preempted * weight;
        total->extra += s->extra * weight;
        bool may_be_jitter =
            root->is_usual && !root->function && s->extra * stretch < PZ_WHY_JITTER_NS;
        total->credit += s->extra * stretch * weight * (may_be_jitter ? PZ_WHY_JITTER_WEIGHT : 1);
        call->cause = call->cause ? call->cause : root;
    }
    /* The story of a recorded lock has its holder's call, which says more. */
    if (stakes->len && !call->has_lock_story)
        summarise(call, stakes);
}

void pz_why_explain_roots(pz_inquiry *inquiry)
{
    g_autoptr(GArray) slow = g_array_new(false, false, sizeof(pz_claim));
    g_autoptr(GArray) normal = g_array_new(false, false, sizeof(pz_claim));
    g_autoptr(GPtrArray) roots = g_ptr_array_new_with_free_func(g_free);
    pz_root_search search = {inquiry, slow, normal, 0, roots};
    gather(&search, inquiry->slow, slow);
    gather(&search, inquiry->normal, normal);
    find_waits(&search);
    pz_roots_find_functions(&search);

    g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, free_total);
    for (guint first = 0, end; first < slow->len; first = end) {
        end = pz_claims_end_of_call(slow, first);
        credit_call(pz_claim_at(slow, first), end - first, totals);
    }
    for (guint i = 0; i < roots->len; i++) {
        const pz_root *root = roots->pdata[i];
        const pz_root_total *total = g_hash_table_lookup(totals, root);
        if (total && total->credit >= search.extra * PZ_WHY_FINDING_SHARE &&
            !(root->is_usual &&
              pz_why_is_jitter(inquiry, root->function, total->worst, total->extra)))
            pz_root_report(inquiry, root, total);
    }
}

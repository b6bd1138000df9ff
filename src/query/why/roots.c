/* SPDX-License-Identifier: MIT */
/* Gathers the pieces of the calls' accounts, groups the waits, and weighs each root cause. */
#include "query/why/roots.h"

#include "query/calls/frames.h"
#include "query/why/holders.h"
#include "store/read/totals.h"

/* A call that ran for less may have had no sample, so those that had one speak for it. */
#define SHORT_RUN_NS 10e6
/* A sample delays its call. One that lost less than this for each may be slow only for that. */
#define SAMPLE_DELAY_NS 150e3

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
        if (strcmp(pz_catalog_site(inquiry->catalog, table.rows[i].site)->name, PZ_STATE_BLOCKED))
            busy += table.rows[i].total;
    bool is_busy = busy > (uint64_t)pz_trace_describe(inquiry->trace)->end / 3 * 2;
    g_hash_table_insert(known, GUINT_TO_POINTER(thread), GUINT_TO_POINTER(is_busy));
    return is_busy;
}

/* Gives the time that it added. */
static double add_rivals(pz_suspect *call, const pz_inquiry *inquiry, GHashTable *busy,
                         GArray *pieces)
{
    guint count = pieces->len;
    for (guint i = 0; call->victim && call->preempted >= PZ_WHY_JITTER_NS && i < count; i++) {
        const pz_path_step *step = g_array_index(pieces, pz_piece, i).step;
        if (step->wait && step->wait->kind == PZ_WAIT_CPU && step->wait->waker &&
            !is_mostly_busy(inquiry, step->wait->waker, busy))
            pz_account_sample_rival(&call->account, step, pieces);
    }
    double time = 0;
    for (guint i = count; i < pieces->len; i++)
        time += g_array_index(pieces, pz_piece, i).time;
    /* A thread that had a small part of it is one more on a crowded machine. */
    if (time < call->preempted / 2)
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

static void gather(pz_root_search *search, GArray *calls, GArray *claims)
{
    g_autoptr(GHashTable) busy = g_hash_table_new(NULL, NULL);
    double accounts = 0, short_time = 0, short_time_sampled = 0;
    for (guint i = 0; i < calls->len; i++) {
        pz_suspect *call = pz_suspect_at(calls, i);
        if (!call->account.trace)
            continue;
        uint32_t samples;
        double time = running_time(call, &samples), weight = call->slow ? call->stands_for : 1;
        bool delayed = call->slow && call->extra - call->preempted < samples * SAMPLE_DELAY_NS;
        accounts++;
        short_time += time < SHORT_RUN_NS && !delayed ? time * weight : 0;
        short_time_sampled += time < SHORT_RUN_NS && !delayed && samples ? time * weight : 0;

        g_autoptr(GArray) pieces = g_array_copy(call->account.pieces);
        if (call->slow)
            call->preempted -= add_rivals(call, search->inquiry, busy, pieces);
        search->extra += call->slow ? MAX(call->extra - call->preempted, 0) * weight : 0;
        for (guint k = 0; k < pieces->len; k++) {
            pz_claim claim = {g_array_index(pieces, pz_piece, k), call, weight};
            if (!(delayed && claim.piece.samples && pz_step_runs(claim.piece.step)))
                g_array_append_val(claims, claim);
        }
    }
    for (guint first = 0, end; first < claims->len; first = end) {
        uint32_t samples;
        bool is_short = running_time(pz_claim_at(claims, first)->call, &samples) < SHORT_RUN_NS;
        end = pz_claims_end_of_call(claims, first);
        for (pz_claim *c = pz_claim_at(claims, first); c < pz_claim_at(claims, end); c++) {
            if (is_short && c->piece.samples && pz_step_runs(c->piece.step))
                c->weight *= short_time / short_time_sampled;
            c->weight /= c->call->slow ? 1 : accounts;
        }
    }
}

/* Waits are alike if one function made the same call. NULL if the claim is no root's wait. */
static char *key_of_wait(const pz_inquiry *inquiry, const pz_claim *claim)
{
    const pz_wait *wait = claim->piece.step->wait;
    if (claim->piece.step->state != PZ_STEP_WAITING || !wait ||
        pz_why_is_recorded_lock(inquiry, wait))
        return NULL;
    const pz_stack_frame *frame =
        pz_stack_own_frame(pz_catalog_stack(inquiry->catalog, wait->stack));
    /* One helper often serves all files or peers. Numbers are left out, as ports and names vary. */
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%d %s %s ", wait->kind, wait->call,
                    frame ? pz_frame_function(frame) : "");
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
        s->extra = MIN(s->time - claim->root->normal_time, claim->call->extra);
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
    double stretch = named >= (call->extra - call->preempted) / 2 ? call->extra / named : 1;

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
        total->example = s->extra > total->worst ? s->longest : total->example;
        total->worst = MAX(total->worst, s->extra);
        total->calls++;
        total->weight += weight;
        total->time += s->time * weight;
        total->duration += (double)call->span->duration * weight;
        total->preempted += call->preempted * weight;
        total->extra += s->extra * weight;
        total->credit += s->extra * stretch * weight;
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
            !(root->is_usual && pz_why_is_jitter(inquiry, total->worst, total->extra)))
            pz_root_report(inquiry, root, total);
    }
}

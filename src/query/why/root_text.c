/* SPDX-License-Identifier: MIT */
/* Writes the finding for a root cause. */
#include "query/calls/frames.h"
#include "query/names.h"
#include "query/why/roots.h"

/* A detail is told if it holds this share of the cause's time. */
#define DETAIL_SHARE 0.2
#define OBVIOUS_WEIGHT 0.6

static const pz_stack_info *stack_of(const pz_claim *claim)
{
    return pz_catalog_stack(pz_trace_catalog(claim->call->account.trace), claim->piece.stack);
}

static const pz_stack_frame *frame_of(const pz_claim *claim)
{
    const char *function = claim->root->function;
    return function ? pz_stack_find(stack_of(claim), function)
                    : pz_stack_own_frame(stack_of(claim));
}

void pz_root_append_text(const pz_claim *claim, GString *out)
{
    pz_piece_append_text(&claim->call->account, &claim->piece, frame_of(claim), out);
}

/* Where a sample was, below the function that is named: "memcpy (libc.so.6), in page faults". */
static void describe_leaf(const pz_claim *claim, GString *out)
{
    const pz_stack_info *stack = stack_of(claim);
    const pz_stack_frame *named = frame_of(claim), *own = pz_stack_own_frame(stack);
    const pz_stack_frame *leaf = stack->frames;
    while (leaf < own && !*leaf->function)
        leaf++;
    /* The innermost of the system's functions, the one that the program called, and its caller. */
    const pz_stack_frame *shown[] = {leaf, own > leaf ? own - 1 : leaf, own};
    if (claim->piece.mode != PZ_SAMPLE_USER)
        g_string_append(out,
                        claim->piece.mode == PZ_SAMPLE_PAGE_FAULT ? "page faults" : "the kernel");
    for (size_t i = 0; i < G_N_ELEMENTS(shown); i++) {
        if (shown[i] >= named || !*shown[i]->function ||
            (i && strcmp(shown[i]->function, shown[i - 1]->function) == 0))
            continue;
        g_autofree char *name = pz_function_short_name(shown[i]->function);
        g_string_append_printf(out, "%s%s", out->len ? " under " : "", name);
    }
}

/* The program's innermost function, if that is not the one that is named. */
static void describe_callee(const pz_claim *claim, GString *out)
{
    const pz_stack_frame *own = pz_stack_own_frame(stack_of(claim));
    g_autofree char *name = own < frame_of(claim) ? pz_function_short_name(own->function) : NULL;
    g_string_append(out, name ? name : "");
}

static void describe_object(const pz_claim *claim, GString *out)
{
    g_autofree char *object = pz_wait_object_text(claim->piece.step->wait);
    g_string_append(out, object);
}

typedef struct detail {
    char *text;
    double time;
    const pz_claim *longest;
} detail;

static void clear_detail(void *item)
{
    g_free(((detail *)item)->text);
}

static int longest_first(const void *left, const void *right)
{
    const detail *a = left, *b = right;
    return (a->time < b->time) - (a->time > b->time);
}

/* Sums the claims by what `describe` says of them. `time` is a share of them all. */
static GArray *list_details(const pz_root_total *total,
                            void (*describe)(const pz_claim *, GString *))
{
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) text = g_string_new(NULL);
    GArray *details = g_array_new(false, false, sizeof(detail));
    g_array_set_clear_func(details, clear_detail);
    for (guint i = 0; i < total->claims->len; i++) {
        const pz_claim *claim = total->claims->pdata[i];
        describe(claim, g_string_truncate(text, 0));
        if (!g_hash_table_contains(places, text->str)) {
            detail added = {g_strdup(text->str), 0, claim};
            g_hash_table_insert(places, added.text, GUINT_TO_POINTER(details->len));
            g_array_append_val(details, added);
        }
        detail *d = &g_array_index(details, detail,
                                   GPOINTER_TO_UINT(g_hash_table_lookup(places, text->str)));
        d->time += claim->piece.time * claim->weight / total->time;
        d->longest = claim->piece.time > d->longest->piece.time ? claim : d->longest;
    }
    g_array_sort(details, longest_first);
    return details;
}

static void append_leaves(const pz_root_total *total, GString *out)
{
    g_autoptr(GArray) leaves = list_details(total, describe_leaf);
    bool has_told = false;
    for (guint i = 0; i < leaves->len; i++) {
        const detail *leaf = &g_array_index(leaves, detail, i);
        if (!*leaf->text || leaf->time < DETAIL_SHARE / (i == 0 ? 2 : 1))
            continue;
        g_string_append_printf(out, has_told ? ", and %s in %s" : " Within it, %s was in %s",
                               pz_format_share(MIN(leaf->time, 1)).text, leaf->text);
        has_told = true;
    }
    g_string_append(out, has_told ? "." : "");

    /* One of the program's functions may lie above many small leaves. */
    g_autoptr(GArray) callees = list_details(total, describe_callee);
    const detail *callee = (detail *)callees->data;
    callee += !*callee->text && callees->len > 1;
    if (*callee->text && callee->time >= DETAIL_SHARE / 2 && !strstr(out->str, callee->text))
        g_string_append_printf(out, " Its callee %s has %s of it.", callee->text,
                               pz_format_share(MIN(callee->time, 1)).text);
}

static void append_waits(const pz_root_total *total, GString *out)
{
    g_autoptr(GArray) objects = list_details(total, describe_object);
    double waits = 0;
    for (guint i = 0; i < total->claims->len; i++) {
        const pz_claim *claim = total->claims->pdata[i];
        waits += claim->piece.waits * claim->weight;
    }
    if (waits >= 1.5 * total->weight)
        g_string_append_printf(out, " It waited about %s times a call.",
                               pz_format_count((uint64_t)(waits / total->weight + 0.5)).text);
    if (objects->len > 1)
        g_string_append_printf(out, " Of %u things waited on there, %s took most: %s.",
                               objects->len, ((detail *)objects->data)->text,
                               pz_format_share(((detail *)objects->data)->time).text);
}

static void append_stack(const pz_claim *claim, const pz_stack_info *stack,
                         const pz_stack_frame *last, GString *out)
{
    const pz_catalog *catalog = pz_trace_catalog(claim->call->account.trace);
    pz_stack_info within =
        pz_stack_within(stack, pz_catalog_site(catalog, claim->call->span->site));
    pz_stack_append_callers(&within, last, out);
}

static void describe_callers(const pz_claim *claim, GString *out)
{
    append_stack(claim, stack_of(claim), frame_of(claim), out);
}

static void append_callers(const pz_root *root, const pz_root_total *total, GString *out)
{
    g_autoptr(GArray) paths = list_details(total, describe_callers);
    const detail *all = (detail *)paths->data;
    const pz_stack_info *stack = stack_of(all->longest);
    const pz_stack_frame *inner = root->inner ? pz_stack_find(stack, root->inner) : NULL;
    g_autoptr(GString) first = g_string_new(NULL);
    append_stack(all->longest, stack,
                 inner ? MIN(inner, frame_of(all->longest)) : frame_of(all->longest), first);
    if (first->len)
        g_string_append_printf(out, " Stack: %s.", first->str);
    if (paths->len > 1 && *all[1].text && all[1].time >= DETAIL_SHARE)
        g_string_append_printf(out, " Also: %s.", all[1].text);
}

static void append_waiter(const pz_claim *claim, GString *out)
{
    const pz_wait *wait = claim->piece.step->first;
    const pz_stack_info *stack =
        pz_catalog_stack(pz_trace_catalog(claim->call->account.trace), wait ? wait->stack : 0);
    g_autoptr(GString) callers = g_string_new(NULL);
    append_stack(claim, stack, stack->frames, callers);
    if (callers->len)
        g_string_append_printf(out, " Waiter's stack: %s.", callers->str);
}

static bool is_own(const pz_claim *claim)
{
    return claim->piece.step->hops == 0 && claim->piece.thread == claim->piece.step->thread;
}

static void describe_side(const pz_claim *claim, GString *out)
{
    g_string_append(out, is_own(claim) ? "own" : "chain");
}

static char *name_of(const pz_root *root, const pz_claim *example)
{
    const pz_wait *wait = example->piece.step->wait;
    const pz_stack_frame *frame = frame_of(example);
    if (root->function)
        return pz_function_short_name(root->function);
    bool has_name =
        *wait->object && (wait->kind == PZ_WAIT_FILE || wait->kind == PZ_WAIT_SOCKET ||
                          wait->kind == PZ_WAIT_FILE_LOCK || wait->kind == PZ_WAIT_SUSPENDED);
    if (!has_name && !is_own(example) && (!frame || strcmp(frame->function, wait->call) == 0))
        return pz_thread_label(pz_trace_catalog(example->call->account.trace), wait->thread);
    return has_name ? g_strdup(wait->object)
                    : pz_function_short_name(frame ? pz_frame_function(frame) : wait->call);
}

void pz_root_report(pz_inquiry *inquiry, const pz_root *root, const pz_root_total *total)
{
    /* Some slow calls may have run it themselves while others waited behind them. */
    g_autoptr(GArray) sides = list_details(total, describe_side);
    const detail *main_side = (detail *)sides->data, *other_side = main_side + 1;
    const pz_claim *example =
        is_own(total->example) == is_own(main_side->longest) ? total->example : main_side->longest;
    g_autofree char *some = pz_why_some_calls(inquiry, total->calls);
    GString *text = g_string_new(NULL);
    bool is_estimate = total->weight > 1.2 * total->stands_for;
    if (is_estimate)
        g_string_printf(text, "Over all slow calls, an estimated %s was spent ",
                        pz_format_duration(total->time).text);
    else
        g_string_printf(text, "In %s, %s of %s%s was spent ", some,
                        pz_format_duration(total->time / total->weight).text,
                        pz_format_duration(total->duration / total->weight).text,
                        total->calls > 1 ? " on average" : "");
    pz_root_append_text(example, text);
    if (example->call->child && is_own(example))
        g_string_append_printf(text, ", in zone %s", example->call->child);
    g_string_append_printf(text, ": %s of the extra time.",
                           pz_format_share(MIN(total->extra / inquiry->extra, 1)).text);
    if (!is_estimate && root->function && total->samples < 3)
        g_string_append_printf(text, " That rests on %s.",
                               total->samples == 1 ? "one sample" : "two samples");
    if (is_estimate)
        g_string_append_printf(text, " Most are too short to be looked at, so this rests on %s.",
                               some);
    if (total->preempted > total->duration * DETAIL_SHARE)
        g_string_append_printf(text, " Pre-emption meanwhile added %s.",
                               pz_format_duration(total->preempted / total->weight).text);
    if (sides->len > 1)
        g_string_append_printf(
            text,
            is_own(example) ? " That includes %s for calls that waited behind it."
                            : " That includes %s for calls that did so themselves.",
            pz_format_share(other_side->time * MIN(total->extra / inquiry->extra, 1)).text);
    if (root->normal_time > 0)
        g_string_append_printf(text, " Normal calls spend a mean of about %s there.",
                               pz_format_duration(root->normal_time).text);
    (root->function ? append_leaves : append_waits)(total, text);
    if (root->whole)
        g_string_append_printf(text, " It is part of %s, which took %s of the extra time.",
                               root->whole,
                               pz_format_share(MIN(root->whole_time / inquiry->extra, 1)).text);
    append_callers(root, total, text);
    append_waiter(example, text);

    const pz_claim *worst = sides->len > 1 && !is_own(example) ? other_side->longest : example;
    g_autofree char *label = pz_why_call_label(inquiry, worst->call->span);
    if (strcmp(label, inquiry->zone) != 0)
        g_string_append_printf(text, " Example: %s.", label);
    g_autofree char *name = name_of(root, example);
    /* The function that has the zone is little news, so an argument or a child may come first. */
    bool is_obvious =
        root->function && is_own(example) &&
        pz_function_has_zone(root->function, pz_why_site(inquiry, example->call->span));
    pz_why_add_finding(inquiry,
                       !is_own(example) ? "chain"
                       : root->function ? "function"
                                        : "wait",
                       name,
                       MIN(total->credit / inquiry->extra, 1) * (is_obvious ? OBVIOUS_WEIGHT : 1),
                       g_string_free(text, false))
        ->call = worst->call->span->id;
}

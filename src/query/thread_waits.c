/* SPDX-License-Identifier: MIT */
/* Joins a thread's observed waits, lock waits and flows into the one list of query/waits.h. */
#include <string.h>

#include "query/rust_waits.h"
#include "query/waits.h"
#include "store/read/fiber_runs.h"
#include "store/span.h"

enum {
    /* A thread that ran for less than this between two events did no work of its own. */
    AT_ONCE_NS = 200 * 1000
};

static const char *text_of(const pz_span *span, const pz_site_info *site, const char *name)
{
    pz_value value;
    const pz_parameter *parameter = pz_span_argument(span, site, name, &value);
    return parameter && parameter->type == PZ_VALUE_STRING && value.string.text ? value.string.text
                                                                                : "";
}

static pz_wait_kind kind_named(const char *name)
{
    pz_wait_kind kind = PZ_WAIT_KIND_COUNT - 1;
    while (kind > PZ_WAIT_OTHER && strcmp(pz_wait_kind_name(kind), name) != 0)
        kind--;
    return kind;
}

static pz_wait *new_wait(const pz_catalog *catalog, const pz_span *span, pz_wait_kind kind,
                         const char *object)
{
    size_t object_bytes = strlen(object) + 1;
    pz_wait *wait = g_malloc(sizeof *wait + object_bytes);
    *wait = (pz_wait){.id = span->id,
                      .thread = pz_catalog_track(catalog, pz_span_track(span->id))->thread,
                      .start = span->start,
                      .duration = span->duration,
                      .kind = kind,
                      .call = "",
                      .object = memcpy(wait + 1, object, object_bytes),
                      .waker_from = span->start,
                      .waker_to = pz_span_end(span)};
    return wait;
}

/* A waker may be younger than the wait. */
static int64_t first_seen(pz_trace *trace, uint32_t thread)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    uint32_t states = thread ? pz_catalog_thread_track(catalog, thread, PZ_KIND_THREAD_STATE) : 0;
    return states ? pz_trace_track_extent(trace, states).start : 0;
}

/* An object starts with its kind, as in "futex NAME". */
static char *rename_futex(const pz_rust_wait *rust, const char *object)
{
    return rust->object
               ? g_strdup(rust->object)
               : g_strconcat(pz_wait_kind_name(rust->kind), object + strcspn(object, " "), NULL);
}

pz_wait *pz_wait_of_span(pz_trace *trace, const pz_span *span)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    const pz_site_info *site = pz_catalog_site(catalog, span->site);
    pz_wait_kind kind = kind_named(text_of(span, site, "kind"));
    uint32_t stack = (uint32_t)pz_span_number(span, site, "stack");
    const char *object = text_of(span, site, "object");
    const pz_rust_wait *rust =
        kind == PZ_WAIT_FUTEX ? pz_rust_wait_of(pz_catalog_stack(catalog, stack)) : NULL;
    g_autofree char *renamed = rust ? rename_futex(rust, object) : NULL;
    pz_wait *wait = new_wait(catalog, span, rust ? rust->kind : kind, rust ? renamed : object);

    wait->call = rust ? rust->call : site->name;
    wait->stack = stack;
    wait->waker = (uint32_t)pz_span_number(span, site, "waker_thread");
    wait->inferred = pz_span_number(span, site, "inferred");
    wait->waker_from = MAX(wait->start, first_seen(trace, wait->waker));
    return wait;
}

static pz_wait *wait_of_lock(pz_trace *trace, const pz_span *span)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    const pz_site_info *site = pz_catalog_site(catalog, span->site);
    pz_blocker holder = pz_wait_blocker(catalog, span);
    pz_span hold = holder.thread ? pz_wait_hold(trace, span, holder) : (pz_span){0};
    pz_wait *wait = new_wait(catalog, span, PZ_WAIT_LOCK, site->name);

    wait->stack = (uint32_t)pz_span_number(span, site, "stack");
    wait->waker = holder.thread;
    wait->waker_from = hold.start;
    wait->waker_to = pz_span_end(&hold);
    return wait;
}

static bool ran_little(pz_trace *trace, uint32_t thread, int64_t from, int64_t to)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    pz_span interval = {.start = from, .duration = to - from};
    if (interval.duration < AT_ONCE_NS)
        return true;

    int64_t off_cpu = 0, running = 0;
    g_autoptr(pz_scan) scan = pz_thread_scan(trace, thread, PZ_KIND_THREAD_STATE, from, to);
    for (const pz_span *state; running < AT_ONCE_NS && (state = pz_scan_next(scan));) {
        bool runs = strcmp(pz_catalog_site(catalog, state->site)->name, PZ_STATE_RUNNING) == 0;
        *(runs ? &running : &off_cpu) += pz_span_overlap(state, &interval);
    }
    return interval.duration - off_cpu < AT_ONCE_NS;
}

/*
 * A thread that takes work as soon as it is handed out was waiting for it, by spinning or polling.
 * When it began to is not known; it was no earlier than its last flow.
 */
static pz_wait *wait_of_flow(pz_trace *trace, const pz_span *flow)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    const pz_site_info *site = pz_catalog_site(catalog, flow->site);
    uint32_t thread = pz_catalog_track(catalog, pz_span_track(flow->id))->thread;
    uint32_t sender = (uint32_t)pz_span_number(flow, site, "from_thread");
    int64_t since = pz_span_end(flow) - (int64_t)MIN(pz_span_number(flow, site, "since_last_flow"),
                                                     (uint64_t)PZ_TIME_MAX);
    if (sender == thread || flow->start - since < AT_ONCE_NS || flow->flags & PZ_SPAN_INCOMPLETE ||
        !ran_little(trace, thread, flow->start, pz_span_end(flow)))
        return NULL;

    pz_span span = {.id = flow->id, .start = since, .duration = flow->start - since};
    pz_wait *wait = new_wait(catalog, &span, PZ_WAIT_FLOW, "");
    wait->waker = sender;
    wait->inferred = true;
    return wait;
}

static int compare_ends(gconstpointer left, gconstpointer right)
{
    int64_t a = pz_wait_end(*(pz_wait *const *)left), b = pz_wait_end(*(pz_wait *const *)right);
    return (a > b) - (a < b);
}

static GPtrArray *read_waits(pz_trace *trace, uint32_t thread, pz_kind kind, pz_span interval,
                             pz_wait *(*read)(pz_trace *, const pz_span *))
{
    GPtrArray *waits = g_ptr_array_new();
    g_autoptr(pz_scan) scan =
        pz_thread_scan(trace, thread, kind, interval.start, pz_span_end(&interval));
    for (const pz_span *span; (span = pz_scan_next(scan));) {
        bool is_cut = span->flags & PZ_SPAN_INCOMPLETE && !(span->flags & PZ_SPAN_UNFINISHED);
        pz_wait *wait = is_cut ? NULL : read(trace, span);
        if (wait)
            g_ptr_array_add(waits, wait);
    }
    g_ptr_array_sort(waits, compare_ends);
    return waits;
}

static bool has_waker(const pz_wait *wait)
{
    return wait->waker && wait->kind != PZ_WAIT_CPU;
}

static void cut_to(pz_wait *wait, int64_t from, int64_t to)
{
    wait->start = from;
    wait->duration = to - from;
}

/* Waits on one thing that time out and begin again at once are all for whoever ends the last. */
static void pass_wakers_back(pz_trace *trace, const GPtrArray *waits)
{
    const pz_wait *later = NULL;
    for (guint i = waits->len; i-- > 0;) {
        pz_wait *wait = waits->pdata[i];
        if (wait->kind == PZ_WAIT_CPU || !*wait->call)
            continue;
        if (!wait->waker && later && later->waker && wait->kind == later->kind &&
            wait->stack == later->stack && strcmp(wait->object, later->object) == 0 &&
            ran_little(trace, wait->thread, pz_wait_end(wait), later->start)) {
            wait->waker = later->waker;
            wait->waker_from = MAX(wait->start, first_seen(trace, later->waker));
            wait->inferred = true;
        }
        later = wait;
    }
}

/* A recorded lock knows its holder; the observer knows the call and the stack. */
static void yield_to_lock(pz_wait *lock, pz_wait *seen)
{
    if (seen->kind != PZ_WAIT_CPU) {
        lock->call = seen->call;
        lock->stack = lock->stack ? lock->stack : seen->stack;
    }
    if (has_waker(seen) && !lock->waker) {
        lock->waker = seen->waker;
        lock->inferred = seen->inferred;
        lock->waker_from = seen->waker_from;
        lock->waker_to = seen->waker_to;
    }
    cut_to(seen, pz_wait_end(lock), pz_wait_end(seen));
}

/* A flow explains only the time since the last wait that has a waker of its own. */
static void yield_to_flow(pz_wait *flow, pz_wait *seen)
{
    if (has_waker(seen))
        cut_to(flow, pz_wait_end(seen), pz_wait_end(flow));
    else if (pz_wait_end(seen) > pz_wait_end(flow))
        cut_to(seen, pz_wait_end(flow), pz_wait_end(seen));
    else
        cut_to(seen, seen->start, flow->start);
}

/* Of the flows that one PZ_FLOW_IN took, only the last to be handed out kept it waiting. */
static void keep_last_senders(const GPtrArray *flows)
{
    for (guint i = 1; i < flows->len; i++) {
        pz_wait *earlier = flows->pdata[i - 1];
        if (((const pz_wait *)flows->pdata[i])->start < pz_wait_end(earlier))
            earlier->duration = 0;
    }
}

/* Adds `more` to `waits`. Where two overlap, `settle` shortens one; an empty wait is dropped. */
static void merge(GPtrArray *waits, GPtrArray *more, void (*settle)(pz_wait *added, pz_wait *old))
{
    for (guint i = more->len, after = waits->len; i-- > 0;) {
        pz_wait *added = more->pdata[i];
        while (after > 0 && ((pz_wait *)waits->pdata[after - 1])->start >= pz_wait_end(added))
            after--;
        for (guint k = after; k-- > 0 && added->duration > 0;) {
            pz_wait *old = waits->pdata[k];
            if (old->duration > 0 && pz_wait_end(old) <= added->start)
                break;
            if (old->duration > 0)
                settle(added, old);
            after -= k + 1 == after && old->duration <= 0;
        }
    }
    g_ptr_array_extend_and_steal(waits, more);

    guint kept = 0;
    for (guint i = 0; i < waits->len; i++) {
        if (((pz_wait *)waits->pdata[i])->duration > 0)
            waits->pdata[kept++] = waits->pdata[i];
        else
            g_free(waits->pdata[i]);
    }
    g_ptr_array_set_size(waits, (int)kept);
    g_ptr_array_sort(waits, compare_ends);
}

static pz_wait *wait_of_suspension(pz_trace *trace, const pz_span *state)
{
    const pz_site_info *site = pz_catalog_site(pz_trace_catalog(trace), state->site);
    return strcmp(site->name, PZ_STATE_SUSPENDED) == 0
               ? new_wait(pz_trace_catalog(trace), state, PZ_WAIT_SUSPENDED, site->group)
               : NULL;
}

/* A fiber waits while it is suspended, and while the thread that runs it waits. */
static GPtrArray *read_fiber_waits(pz_trace *trace, uint32_t fiber, pz_span interval)
{
    GPtrArray *waits = read_waits(trace, fiber, PZ_KIND_FIBER_STATE, interval, wait_of_suspension);
    g_autoptr(GArray) runs = pz_thread_runs(trace, fiber, interval.start, pz_span_end(&interval));
    for (guint i = 0; i < runs->len; i++) {
        const pz_thread_run *run = &g_array_index(runs, pz_thread_run, i);
        GPtrArray *seen = read_waits(trace, run->thread, PZ_KIND_WAIT,
                                     (pz_span){run->from, run->to - run->from}, pz_wait_of_span);
        pass_wakers_back(trace, seen);
        for (guint k = 0; k < seen->len; k++) {
            pz_wait *wait = seen->pdata[k];
            cut_to(wait, MAX(wait->start, run->from), MIN(pz_wait_end(wait), run->to));
        }
        g_ptr_array_extend_and_steal(waits, seen);
    }
    g_ptr_array_sort(waits, compare_ends);
    return waits;
}

GPtrArray *pz_waits_find(pz_trace *trace, uint32_t thread, int64_t from, int64_t to)
{
    pz_span interval = {.start = from, .duration = to - from};
    bool is_fiber = pz_is_fiber(pz_trace_catalog(trace), thread);
    GPtrArray *waits = is_fiber
                           ? read_fiber_waits(trace, thread, interval)
                           : read_waits(trace, thread, PZ_KIND_WAIT, interval, pz_wait_of_span);
    if (!is_fiber)
        pass_wakers_back(trace, waits);
    merge(waits, read_waits(trace, thread, PZ_KIND_LOCK_WAIT, interval, wait_of_lock),
          yield_to_lock);
    GPtrArray *flows = read_waits(trace, thread, PZ_KIND_FLOW, interval, wait_of_flow);
    keep_last_senders(flows);
    merge(waits, flows, yield_to_flow);
    g_ptr_array_set_free_func(waits, g_free);
    return waits;
}

char *pz_wait_object_text(const pz_wait *wait)
{
    const char *kind = pz_wait_kind_name(wait->kind), *object = wait->object;
    if (wait->kind == PZ_WAIT_CPU)
        return *object ? g_strdup_printf("a CPU that %s had", object) : g_strdup("a CPU");
    if (wait->kind == PZ_WAIT_SUSPENDED)
        return g_strdup_printf("being resumed (suspended in %s)", object);
    if (wait->kind == PZ_WAIT_OTHER)
        return g_strdup(*object       ? object
                        : *wait->call ? "the kernel"
                                      : "something that was not seen");
    if (!*object || strcmp(object, kind) == 0)
        return g_strdup_printf("%s %s", wait->kind == PZ_WAIT_EVENT ? "an" : "a", kind);
    bool names_kind = g_str_has_prefix(object, kind) && object[strlen(kind)] == ' ';
    if (names_kind || wait->kind == PZ_WAIT_FUTEX || wait->kind == PZ_WAIT_FILE ||
        wait->kind == PZ_WAIT_EVENT)
        return g_strdup(object);
    return g_strdup_printf("%s %s", kind, object);
}

/* SPDX-License-Identifier: MIT */
/* Puts the pieces and the steps of an account into words. */
#include <inttypes.h>

#include "base/units.h"
#include "query/calls/account.h"
#include "query/calls/frames.h"
#include "query/names.h"

static const pz_stack_frame *own_frame(const pz_account *account, uint32_t stack)
{
    return pz_stack_own_frame(pz_catalog_stack(pz_trace_catalog(account->trace), stack));
}

static void append_thread(const pz_account *account, uint32_t thread, GString *out)
{
    const pz_catalog *catalog = pz_trace_catalog(account->trace);
    uint32_t process = pz_catalog_track(catalog, thread)->process;
    g_autofree char *label = pz_thread_label(catalog, thread);
    g_string_append_printf(out, "%s%s", g_str_has_prefix(label, "thread ") ? "" : "thread ", label);
    if (process != pz_catalog_track(catalog, account->thread)->process)
        g_string_append_printf(out, " of process %" PRId64,
                               pz_catalog_process(catalog, process)->pid);
    else if (strcmp(label, pz_catalog_track(catalog, account->thread)->name) == 0)
        g_string_append_printf(out, " (tid %" PRId64 ")", pz_catalog_track(catalog, thread)->tid);
}

static void append_wait(const pz_wait *wait, const pz_stack_frame *frame, GString *out)
{
    g_autofree char *object = pz_wait_object_text(wait);
    bool is_stopped = wait->kind == PZ_WAIT_OTHER && strcmp(wait->call, "stopped") == 0;
    bool is_in_call = *wait->call && !is_stopped && wait->kind != PZ_WAIT_PAGE_FAULT &&
                      strcmp(wait->call, "futex") != 0;
    if (is_stopped)
        g_string_append(out, "stopped by a signal or a debugger");
    else if (wait->kind == PZ_WAIT_SLEEP)
        g_string_append(out, "sleeping");
    else if (wait->kind == PZ_WAIT_SUSPENDED)
        g_string_append_printf(out, "suspended in %s", wait->object);
    else
        g_string_append_printf(out, "waiting on %s", object);
    if (is_in_call)
        g_string_append_printf(out, " in %s", wait->call);
    if (frame && strcmp(frame->function, wait->call) != 0)
        pz_frame_append_place(frame, g_string_append(out, is_in_call ? ", called by " : " in "));
}

/* What the piece's own thread did. */
static void append_activity(const pz_account *account, const pz_piece *piece,
                            const pz_stack_frame *frame, GString *out)
{
    const pz_path_step *step = piece->step;
    if (piece->samples || step->state == PZ_STEP_RUNNING) {
        g_string_append(out, frame ? "running " : "running");
        if (frame)
            pz_frame_append_place(frame, out);
    } else if (step->state == PZ_STEP_UNKNOWN) {
        g_string_append(out, "running or waiting (not recorded)");
    } else if (step->state == PZ_STEP_PREEMPTED) {
        g_string_append(out, "waiting for a CPU");
        if (step->wait && step->wait->kind == PZ_WAIT_CPU && step->wait->waker)
            append_thread(account, step->wait->waker, g_string_append(out, " that ran "));
        else if (step->wait && step->wait->kind == PZ_WAIT_CPU && *step->wait->object)
            g_string_append_printf(out, " that ran %s", step->wait->object);
    } else if (step->wait) {
        append_wait(step->wait, frame, out);
        if (piece->is_spread && step->wait->waker)
            append_thread(account, step->wait->waker, g_string_append(out, ", for "));
    } else {
        g_string_append(out, "blocked");
    }
}

void pz_piece_append_text(const pz_account *account, const pz_piece *piece,
                          const pz_stack_frame *frame, GString *out)
{
    const pz_path_step *step = piece->step;
    if (step->first) {
        append_wait(step->first, own_frame(account, step->first->stack), out);
        g_string_append(out, step->inferred ? ", for (as inferred) " : ", for ");
        if (step->hops > 1) {
            append_thread(account, step->first->waker, out);
            g_string_append(out, ", which waited ");
            if (step->hops > 2)
                g_string_append_printf(out, "through %u more ", step->hops - 2);
            g_string_append(out, "for ");
        }
        append_thread(account, step->thread, out);
        g_string_append(out, ", which was ");
    }
    if (piece->thread != step->thread) {
        append_thread(account, piece->thread, g_string_append(out, "pre-empted by "));
        g_string_append(out, ", which was ");
    }
    append_activity(account, piece, frame, out);
}

const pz_row_type pz_path_row = PZ_ROW_TYPE(
    "PathStep", {"thread_id", PZ_CELL_ID, .nullable = true, .refers = PZ_TO_THREAD},
    {"start", PZ_CELL_ID, PZ_IN_TRACE_UNIT, "at"},
    {"duration_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "took"}, {"what", PZ_CELL_TEXT, .title = "what"},
    {"state", PZ_CELL_TEXT, .choices = "running|waiting|preempted|unknown|mixed"},
    {"hops", PZ_CELL_INT}, {"inferred", PZ_CELL_BOOL});

static int longest_first(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a < b) - (a > b);
}

/* Some steps in a row: [first, end). */
typedef struct stretch {
    const pz_path_step *first, *end;
    int64_t duration;
} stretch;

/* A thread that is pre-empted again and again is still at one piece of work. */
static GArray *find_stretches(const GArray *steps)
{
    enum {
        FEW_STEPS = 6
    };
    GArray *stretches = g_array_new(false, false, sizeof(stretch));
    for (guint i = 0; i < steps->len; i++) {
        const pz_path_step *step = &g_array_index(steps, pz_path_step, i);
        bool goes_on = i > 0 && steps->len > FEW_STEPS && step->thread == step[-1].thread &&
                       step->hops == step[-1].hops && step->state != PZ_STEP_WAITING &&
                       step[-1].state != PZ_STEP_WAITING;
        if (!goes_on)
            g_array_append_vals(stretches, &(stretch){step}, 1);
        stretch *last = &g_array_index(stretches, stretch, stretches->len - 1);
        last->end = step + 1;
        last->duration += step->duration;
    }
    return stretches;
}

/* Stretches longer than this get a row of their own. */
static int64_t longest_joined(const GArray *stretches, size_t most)
{
    if (stretches->len <= most)
        return 0;
    g_autofree int64_t *durations = g_new(int64_t, stretches->len);
    for (guint i = 0; i < stretches->len; i++)
        durations[i] = g_array_index(stretches, stretch, i).duration;
    qsort(durations, stretches->len, sizeof *durations, longest_first);
    return durations[most / 2];
}

/* The frame of the function with most of the stretch's samples, which begin at or after `*next`. */
static const pz_stack_frame *hottest_frame(const pz_account *account, stretch part, guint *next)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    const pz_piece *samples = (const pz_piece *)account->samples->data;
    const pz_stack_frame *hottest = NULL;
    for (guint most = 0; *next < account->samples->len && samples[*next].step < part.end; ++*next) {
        const pz_piece *sample = &samples[*next];
        const pz_stack_frame *frame =
            sample->step >= part.first && sample->thread == part.first->thread
                ? own_frame(account, sample->stack)
                : NULL;
        if (!frame)
            continue;
        void *name = (void *)pz_frame_function(frame);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, name)) + 1;
        g_hash_table_insert(counts, name, GUINT_TO_POINTER(count));
        hottest = count > most ? frame : hottest;
        most = MAX(most, count);
    }
    return hottest;
}

/* The function that called `frame`'s in all of the samples [first, end) that are in it, or NULL. */
static const char *sole_caller(const pz_account *account, const pz_stack_frame *frame, guint first,
                               guint end)
{
    const char *caller = NULL;
    for (guint i = first; i < end; i++) {
        const pz_stack_info *stack = pz_catalog_stack(
            pz_trace_catalog(account->trace), g_array_index(account->samples, pz_piece, i).stack);
        const pz_stack_frame *own = pz_stack_own_frame(stack);
        if (!own || strcmp(own->function, frame->function) != 0)
            continue;
        uint32_t outer = (uint32_t)(own - stack->frames) + 1;
        if (outer == stack->frame_count || !pz_frame_is_own(stack, outer) ||
            (caller && strcmp(caller, stack->frames[outer].function) != 0))
            return NULL;
        caller = stack->frames[outer].function;
    }
    return caller;
}

static void append_stretch(const pz_account *account, stretch part, guint *next_sample,
                           GString *out)
{
    const pz_path_step *chief = part.first;
    int64_t preempted = 0;
    for (const pz_path_step *step = part.first; step < part.end; step++) {
        preempted += step->state == PZ_STEP_PREEMPTED ? step->duration : 0;
        if (pz_step_runs(step) && (!pz_step_runs(chief) || step->duration > chief->duration))
            chief = step;
    }
    guint first_sample = *next_sample;
    const pz_stack_frame *frame = chief->wait ? own_frame(account, chief->wait->stack)
                                              : hottest_frame(account, part, next_sample);
    append_activity(account, &(pz_piece){chief, .samples = frame && !chief->wait}, frame, out);
    /* The hottest function is often a helper that says little without its caller. */
    const char *caller = frame ? sole_caller(account, frame, first_sample, *next_sample) : NULL;
    if (caller) {
        g_autofree char *name = pz_function_short_name(caller);
        g_string_append_printf(out, ", called by %s", name);
    }
    if (preempted > 0 && pz_step_runs(chief))
        g_string_append_printf(out, ", with %s of waiting for a CPU",
                               pz_format_duration((double)preempted).text);
}

void pz_account_put_path(const pz_account *account, size_t most, pz_result *rows)
{
    static const char *const states[] = {"running", "waiting", "preempted", "unknown"};
    g_autoptr(GArray) all = find_stretches(account->path.steps);
    const stretch *stretches = (const stretch *)all->data;
    int64_t joined = longest_joined(all, most);
    g_autoptr(GString) what = g_string_new(NULL);

    for (guint first = 0, end, next_sample = 0; first < all->len; first = end) {
        stretch part = stretches[first];
        for (end = first + 1;
             end < all->len && MAX(stretches[first].duration, stretches[end].duration) <= joined;
             end++)
            part =
                (stretch){part.first, stretches[end].end, part.duration + stretches[end].duration};

        pz_path_step row = *part.first;
        bool is_mixed = false;
        for (const pz_path_step *step = part.first; step < part.end; step++) {
            row.inferred |= step->inferred;
            row.hops = MIN(row.hops, step->hops);
            row.thread = step->thread == row.thread ? row.thread : 0;
            is_mixed |= step->state != row.state;
        }
        g_string_truncate(what, 0);
        if (end > first + 1)
            g_string_printf(what, "in %u short steps", end - first);
        else
            append_stretch(account, part, &next_sample, what);
        PZ_PUT(rows, pz_cell_reference(row.thread), row.start, part.duration, what->str,
               is_mixed ? "mixed" : states[row.state], row.hops, row.inferred);
    }
}

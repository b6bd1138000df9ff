/* SPDX-License-Identifier: MIT */
/* Puts the pieces and the steps of an account into words. */
#include <inttypes.h>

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
}

static void append_wait(const pz_wait *wait, const pz_stack_frame *frame, GString *out)
{
    g_autofree char *object = pz_wait_object_text(wait);
    if (wait->kind == PZ_WAIT_SLEEP)
        g_string_append(out, "sleeping");
    else
        g_string_append_printf(out, "waiting on %s", object);
    if (*wait->call)
        g_string_append_printf(out, " in %s", wait->call);
    if (frame)
        pz_frame_append_place(frame, g_string_append(out, *wait->call ? ", called by " : " in "));
}

/* What the piece's own thread did. */
static void append_activity(const pz_piece *piece, const pz_stack_frame *frame, GString *out)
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
    } else if (step->wait) {
        append_wait(step->wait, frame, out);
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
    append_activity(piece, frame, out);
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

/* Steps longer than this get a row of their own. */
static int64_t longest_joined(const GArray *steps, size_t most)
{
    if (steps->len <= most)
        return 0;
    g_autofree int64_t *durations = g_new(int64_t, steps->len);
    for (guint i = 0; i < steps->len; i++)
        durations[i] = g_array_index(steps, pz_path_step, i).duration;
    qsort(durations, steps->len, sizeof *durations, longest_first);
    return durations[most / 2];
}

/* The frame of the function with most of the step's samples, which begin at or after `*next`. */
static const pz_stack_frame *hottest_frame(const pz_account *account, const pz_path_step *step,
                                           guint *next)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    const pz_piece *samples = (const pz_piece *)account->samples->data;
    const pz_stack_frame *hottest = NULL;
    for (guint most = 0; *next < account->samples->len && samples[*next].step <= step; ++*next) {
        const pz_stack_frame *frame =
            samples[*next].step == step ? own_frame(account, samples[*next].stack) : NULL;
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

void pz_account_put_path(const pz_account *account, size_t most, pz_result *rows)
{
    static const char *const states[] = {"running", "waiting", "preempted", "unknown"};
    const GArray *all = account->path.steps;
    const pz_path_step *steps = (const pz_path_step *)all->data;
    int64_t joined = longest_joined(all, most);
    g_autoptr(GString) what = g_string_new(NULL);

    for (guint first = 0, end, next_sample = 0; first < all->len; first = end) {
        pz_path_step step = steps[first];
        for (end = first + 1;
             end < all->len && MAX(steps[first].duration, steps[end].duration) <= joined; end++) {
            step.duration += steps[end].duration;
            step.inferred |= steps[end].inferred;
            step.hops = steps[end].thread == step.thread ? step.hops : 0;
            step.thread = steps[end].thread == step.thread ? step.thread : account->thread;
        }
        g_string_truncate(what, 0);
        if (end > first + 1) {
            g_string_printf(what, "%u short steps", end - first);
        } else {
            const pz_stack_frame *frame = step.wait
                                              ? own_frame(account, step.wait->stack)
                                              : hottest_frame(account, &steps[first], &next_sample);
            append_activity(&(pz_piece){&step, .samples = frame && !step.wait}, frame, what);
        }
        PZ_PUT(rows, pz_cell_reference(step.thread), step.start, step.duration, what->str,
               end > first + 1 ? "mixed" : states[step.state], step.hops, step.inferred);
    }
}

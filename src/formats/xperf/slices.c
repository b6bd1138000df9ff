/* SPDX-License-Identifier: MIT */
/*
 * A slice lies between two switches of one CPU. The difference of their totals belongs to the
 * thread that the second one takes off, though xperf labels the totals with the one it puts on.
 */
#include "formats/xperf/slices.h"

#include <inttypes.h>
#include <string.h>

#include "formats/notices.h"

typedef struct cpu_state {
    int64_t time_ns, tid;
    pz_counts totals;
} cpu_state;

typedef struct thread_state {
    const pz_site_info *site;
    uint32_t zones, states; /* tracks; an idle thread has no states */
    int64_t left_ns;        /* -1 before its first slice */
    const pz_site_info *left_as;
    uint64_t doubts_then;
} thread_state;

struct pz_xperf_slices {
    pz_writer *writer;
    GHashTable *processes; /* "PID NAME" to its id */
    GHashTable *threads;   /* "PID NAME TID" to a thread_state */
    GString *key;
    const pz_site_info *running, *blocked, *preempted;
    uint64_t kept, uncounted, broken;
    cpu_state *cpus[PZ_XPERF_CPUS_MAX];
};

static const pz_parameter slice_parameters[] = {
    {"cpu", PZ_VALUE_UINT}, {"end_state", PZ_VALUE_STRING}, {"wait_reason", PZ_VALUE_STRING}};

static const pz_site_info *define_state(pz_writer *writer, const char *name)
{
    return pz_writer_define_site(writer, &(pz_site_info){.kind = PZ_KIND_THREAD_STATE,
                                                         .name = name,
                                                         .parameter_count = 1,
                                                         .parameters = slice_parameters});
}

pz_xperf_slices *pz_xperf_slices_new(pz_writer *writer)
{
    pz_xperf_slices *slices = g_new0(pz_xperf_slices, 1);
    slices->writer = writer;
    slices->processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    slices->threads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    slices->key = g_string_new(NULL);
    slices->running = define_state(writer, PZ_STATE_RUNNING);
    slices->blocked = define_state(writer, PZ_STATE_BLOCKED);
    slices->preempted = define_state(writer, PZ_STATE_PREEMPTED);
    return slices;
}

void pz_xperf_slices_free(pz_xperf_slices *slices)
{
    for (size_t i = 0; i < PZ_XPERF_CPUS_MAX; i++)
        g_free(slices->cpus[i]);
    g_hash_table_unref(slices->processes);
    g_hash_table_unref(slices->threads);
    g_string_free(slices->key, true);
    g_free(slices);
}

static uint32_t process_of(pz_xperf_slices *slices, int64_t pid, const char *program)
{
    g_autofree char *key = g_strdup_printf("%" PRId64 " %s", pid, program);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(slices->processes, key));
    if (!id) {
        id = pz_writer_define_process(slices->writer,
                                      &(pz_process_info){.pid = pid, .name = program});
        g_hash_table_insert(slices->processes, g_steal_pointer(&key), GUINT_TO_POINTER(id));
    }
    return id;
}

static thread_state *define_thread(pz_xperf_slices *slices, const pz_xperf_switch *change)
{
    bool is_idle = change->old_tid == 0;
    /* xperf writes names in the machine's code page, which it does not name. */
    g_autofree char *program = g_utf8_make_valid(change->old_program, -1);
    g_autofree char *name = is_idle ? g_strdup_printf("Idle, CPU %u", change->cpu)
                                    : g_strdup_printf("thread %" PRId64, change->old_tid);
    pz_track_info track = {.kind = PZ_KIND_ZONE,
                           .process = process_of(slices, change->old_pid, program),
                           .tid = change->old_tid,
                           .name = name,
                           .group = program};
    pz_site_info site = {.kind = PZ_KIND_ZONE,
                         .name = program,
                         .parameter_count = G_N_ELEMENTS(slice_parameters),
                         .parameters = slice_parameters};
    thread_state *thread = g_new0(thread_state, 1);
    thread->left_ns = -1;
    thread->site = pz_writer_define_site(slices->writer, &site);
    thread->zones = pz_writer_define_track(slices->writer, &track);
    track.kind = PZ_KIND_THREAD_STATE;
    track.thread = thread->zones;
    if (!is_idle && thread->zones)
        thread->states = pz_writer_define_track(slices->writer, &track);
    return thread;
}

/* Every CPU has an idle thread of its own, and all of them have the id 0. */
static thread_state *outgoing_thread(pz_xperf_slices *slices, const pz_xperf_switch *change)
{
    g_string_printf(slices->key, "%" PRId64 " %" PRId64 " %u %s", change->old_pid, change->old_tid,
                    change->old_tid ? 0 : change->cpu, change->old_program);
    thread_state *thread = g_hash_table_lookup(slices->threads, slices->key->str);
    if (!thread) {
        thread = define_thread(slices, change);
        g_hash_table_insert(slices->threads, g_strdup(slices->key->str), thread);
    }
    return thread;
}

/* Nothing is measured if a total fell: the counters wrapped, or were set up again. */
static pz_counts difference(const pz_counts *before, const pz_counts *after)
{
    pz_counts counts = {.measured = before->measured & after->measured};
    for (uint32_t i = 0; i < PZ_TRACE_COUNTERS_MAX && counts.measured >> i; i++) {
        if (after->values[i] < before->values[i])
            return (pz_counts){0};
        counts.values[i] = after->values[i] - before->values[i];
    }
    return counts;
}

static void add_states(pz_xperf_slices *slices, thread_state *thread, int64_t start_ns,
                       const pz_xperf_switch *change)
{
    pz_track *track = pz_writer_track(slices->writer, thread->states);
    pz_value cpu = {.uint = change->cpu};
    /* If switches went missing since it left, it may have run in between. */
    if (thread->left_as && thread->doubts_then == slices->broken)
        pz_track_add(track, thread->left_as, thread->left_ns, start_ns, 0, 0, &cpu, NULL);
    pz_track_add(track, slices->running, start_ns, change->time_ns, 0, 0, &cpu, NULL);

    static const char *const runnable[] = {"Ready", "Standby", "DeferredReady", "Running", NULL};
    thread->doubts_then = slices->broken;
    thread->left_as = g_strv_contains(runnable, change->old_state) ? slices->preempted
                      : strcmp(change->old_state, "Terminated")    ? slices->blocked
                                                                   : NULL;
}

static void add_slice(pz_xperf_slices *slices, const cpu_state *cpu, const pz_xperf_switch *change)
{
    thread_state *thread = outgoing_thread(slices, change);
    if (cpu->time_ns < thread->left_ns) {
        slices->broken++;
        return;
    }
    pz_value values[] = {{.uint = change->cpu},
                         {.string = {change->old_state, strlen(change->old_state)}},
                         {.string = {change->wait_reason, strlen(change->wait_reason)}}};
    pz_counts counts = difference(&cpu->totals, change->totals);
    pz_track *track = pz_writer_track(slices->writer, thread->zones);
    pz_track_begin(track, thread->site, cpu->time_ns, values);
    pz_track_end(track, change->time_ns, 0, &counts);
    if (thread->states)
        add_states(slices, thread, cpu->time_ns, change);
    thread->left_ns = change->time_ns;
    slices->kept++;
    slices->uncounted += !counts.measured;
}

void pz_xperf_slices_add(pz_xperf_slices *slices, const pz_xperf_switch *change)
{
    cpu_state **cpu = &slices->cpus[change->cpu];
    if (!*cpu)
        *cpu = g_new(cpu_state, 1);
    else if ((*cpu)->tid == change->old_tid && (*cpu)->time_ns <= change->time_ns)
        add_slice(slices, *cpu, change);
    else
        slices->broken++;
    **cpu = (cpu_state){change->time_ns, change->new_tid, *change->totals};
}

void pz_xperf_slices_finish(const pz_xperf_slices *slices)
{
    if (!slices->kept)
        pz_writer_add_notice(slices->writer,
                             "there are no run slices: one needs two CSwitch rows of the same CPU");
    pz_notice_count(slices->writer,
                    "run slices with no counters, for lack of a Pmc row at either end or "
                    "because a total fell",
                    slices->uncounted);
    pz_notice_count(slices->writer,
                    "run slices left out because switches are missing or out of order",
                    slices->broken);
}

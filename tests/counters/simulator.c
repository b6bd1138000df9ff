/* SPDX-License-Identifier: MIT */
/* The model of a Windows machine that simulator.h describes. */
#include "counters/simulator.h"

#include <string.h>

#include "support/testing.h"

typedef enum thread_phase {
    IN_USER,
    BEFORE_MARKER,
    BEFORE_EXIT
} thread_phase;

typedef struct sim_thread {
    uint32_t tid;
    bool running;
    bool writes_markers;
    thread_phase phase;
    bool opening; /* the newest of `open` starts at the next exit */
    GArray *open;
    pz_etw_counts now;
} sim_thread;

typedef struct sim_cpu {
    sim_thread *thread; /* NULL when idle */
    uint64_t counters[SIM_COUNTERS];
    uint32_t events_to_drop;
    GArray *buffer;
} sim_cpu;

typedef struct machine {
    const sim_config *config;
    sim_run run;
    uint64_t random;
    uint64_t ticks;
    uint64_t fence_ticks;
    uint64_t lost_total;
    uint32_t event_count;
    sim_cpu *cpus;
    sim_thread *threads;
} machine;

static bool one_in(machine *m, uint32_t odds)
{
    return odds && random_below(&m->random, odds) == 0;
}

static void deliver_buffer(machine *m, sim_cpu *cpu)
{
    g_array_append_vals(m->run.events, cpu->buffer->data, cpu->buffer->len);
    g_array_set_size(cpu->buffer, 0);
}

static void log_event(machine *m, sim_cpu *cpu, sim_kind kind, uint32_t tid, uint32_t detail)
{
    sim_event event = {
        kind,    m->event_count++ >= m->config->bare_events, (uint16_t)(cpu - m->cpus), tid, detail,
        m->ticks};
    memcpy(event.counters, cpu->counters, sizeof event.counters);
    if (one_in(m, m->config->loss_one_in))
        cpu->events_to_drop = 1 + random_below(&m->random, 40);
    if (cpu->events_to_drop) {
        cpu->events_to_drop--;
        m->lost_total++;
        g_array_append_val(m->run.loss_ticks, m->ticks);
        return;
    }
    g_array_append_val(cpu->buffer, event);
    if (one_in(m, 300))
        deliver_buffer(m, cpu);
}

static void do_work(machine *m, sim_cpu *cpu)
{
    if (m->config->events_per_tick <= 1 || one_in(m, m->config->events_per_tick))
        m->ticks++;
    uint64_t bits = random_next(&m->random);
    bool reset = one_in(m, m->config->reset_one_in);
    if (reset)
        g_array_append_val(m->run.loss_ticks, m->ticks);
    for (int i = 0; i < SIM_COUNTERS; i++, bits >>= 16) {
        /* A reset shows only if the total falls, which it does from a high start. */
        cpu->counters[i] = reset ? cpu->counters[i] / 2 : cpu->counters[i] + (uint16_t)bits;
        if (cpu->thread)
            cpu->thread->now.values[i] += (uint16_t)bits;
    }
}

static void switch_thread(machine *m, sim_cpu *cpu)
{
    sim_thread *old = cpu->thread;
    sim_thread *next =
        &m->threads[random_below(&m->random, m->config->threads + m->config->foreign_threads)];
    if (next->running)
        next = NULL;
    if (old == next)
        return;
    log_event(m, cpu, SIM_SWITCH, old ? old->tid : 0, next ? next->tid : 0);
    if (old) {
        old->running = false;
        old->now.switches++;
    }
    if (next)
        next->running = true;
    cpu->thread = next;
}

static void write_marker(machine *m, sim_cpu *cpu, sim_thread *thread, const pz_etw_counts *entry)
{
    GArray *open = thread->open;
    if (open->len <= m->config->min_open || (open->len < m->config->max_open && one_in(m, 2))) {
        uint32_t index = m->run.regions->len;
        sim_region region = {.opened_ticks = m->ticks};
        g_array_append_val(m->run.regions, region);
        g_array_append_val(open, index);
        thread->opening = true;
        log_event(m, cpu, SIM_OPEN, thread->tid, index);
        return;
    }
    /* Any open region may close, so regions overlap as well as nest. */
    uint32_t chosen = random_below(&m->random, open->len);
    uint32_t index = g_array_index(open, uint32_t, chosen);
    g_array_remove_index_fast(open, chosen);
    sim_region *region = &g_array_index(m->run.regions, sim_region, index);
    region->closed_ticks = m->ticks;
    region->truth.switches = entry->switches - region->truth.switches;
    for (int i = 0; i < SIM_COUNTERS; i++)
        region->truth.values[i] = entry->values[i] - region->truth.values[i];
    log_event(m, cpu, SIM_CLOSE, thread->tid, index);
}

static void step_thread(machine *m, sim_cpu *cpu, sim_thread *thread, pz_etw_counts *entry)
{
    if (thread->phase == IN_USER) {
        *entry = thread->now;
        thread->phase = thread->writes_markers && one_in(m, 2) ? BEFORE_MARKER : BEFORE_EXIT;
        log_event(m, cpu, SIM_ENTER, 0, 0);
    } else if (thread->phase == BEFORE_MARKER) {
        write_marker(m, cpu, thread, entry);
        thread->phase = BEFORE_EXIT;
    } else {
        if (thread->opening) {
            uint32_t index = g_array_index(thread->open, uint32_t, thread->open->len - 1);
            g_array_index(m->run.regions, sim_region, index).truth = thread->now;
        }
        thread->opening = false;
        thread->phase = IN_USER;
        log_event(m, cpu, SIM_EXIT, 0, 0);
    }
}

static void flush_and_fence(machine *m, uint64_t lag_ticks)
{
    uint32_t first = random_below(&m->random, m->config->cpus);
    for (uint32_t i = 0; i < m->config->cpus; i++)
        deliver_buffer(m, &m->cpus[(first + i) % m->config->cpus]);
    uint64_t settled = m->ticks - lag_ticks;
    sim_event event = {.kind = SIM_FENCE, .fence = {settled, m->ticks, m->lost_total}};
    g_array_append_val(m->run.events, event);
    m->run.longest_fence_gap_ticks = MAX(m->run.longest_fence_gap_ticks, m->ticks - m->fence_ticks);
    m->fence_ticks = settled;
}

sim_run sim_generate(const sim_config *config)
{
    uint32_t thread_count = config->threads + config->foreign_threads;
    machine m = {.config = config, .random = config->seed, .ticks = 1000, .fence_ticks = 1000};
    m.run.events = g_array_new(false, false, sizeof(sim_event));
    m.run.regions = g_array_new(false, false, sizeof(sim_region));
    m.run.loss_ticks = g_array_new(false, false, sizeof(uint64_t));
    m.cpus = g_new0(sim_cpu, config->cpus);
    m.threads = g_new0(sim_thread, thread_count);
    g_autofree pz_etw_counts *entries = g_new0(pz_etw_counts, thread_count);
    for (uint32_t i = 0; i < thread_count; i++)
        m.threads[i] = (sim_thread){.tid = 4 * (i + 1),
                                    .writes_markers = i < config->threads,
                                    .open = g_array_new(false, false, sizeof(uint32_t))};
    for (uint32_t i = 0; i < config->cpus; i++) {
        m.cpus[i].buffer = g_array_new(false, false, sizeof(sim_event));
        for (int counter = 0; counter < SIM_COUNTERS; counter++)
            m.cpus[i].counters[counter] = UINT64_C(1) << 60 | random_next(&m.random) >> 8;
    }

    while (m.event_count < config->events) {
        sim_cpu *cpu = &m.cpus[random_below(&m.random, config->cpus)];
        do_work(&m, cpu);
        if (!cpu->thread || one_in(&m, config->switch_one_in))
            switch_thread(&m, cpu);
        else
            step_thread(&m, cpu, cpu->thread, &entries[cpu->thread - m.threads]);
        /* The machine runs on during a flush, so a fence settles less than it has delivered. */
        if (one_in(&m, config->events_per_fence))
            flush_and_fence(&m, random_below(&m.random, (m.ticks - m.fence_ticks) / 4 + 1));
    }
    m.ticks++;
    flush_and_fence(&m, 0);

    for (uint32_t i = 0; i < thread_count; i++)
        g_array_unref(m.threads[i].open);
    for (uint32_t i = 0; i < config->cpus; i++)
        g_array_unref(m.cpus[i].buffer);
    g_free(m.threads);
    g_free(m.cpus);
    return m.run;
}

void sim_free(sim_run *run)
{
    g_array_unref(run->events);
    g_array_unref(run->regions);
    g_array_unref(run->loss_ticks);
}

static void record_snapshots(void *regions, const pz_etw_snapshot *snapshots, size_t count)
{
    pz_etw_regions_record(regions, snapshots, count);
}

pz_etw_account *sim_account(const sim_config *config, pz_etw_account_config limits,
                            pz_etw_regions *regions)
{
    limits.cpu_count = config->cpus;
    limits.counter_count = SIM_COUNTERS;
    limits.on_snapshots = record_snapshots;
    limits.context = regions;
    return pz_etw_account_new(&limits);
}

void sim_register(sim_run *run, pz_etw_regions *regions)
{
    for (uint32_t i = 0; i < run->regions->len; i++) {
        sim_region *region = &g_array_index(run->regions, sim_region, i);
        region->id = pz_etw_regions_open(regions);
        if (region->closed_ticks)
            pz_etw_regions_close(regions, region->id, region->closed_ticks);
    }
    for (uint32_t i = 0; i < run->events->len; i++) {
        sim_event *event = &g_array_index(run->events, sim_event, i);
        if (event->kind == SIM_OPEN || event->kind == SIM_CLOSE)
            event->region_id = g_array_index(run->regions, sim_region, event->detail).id;
    }
}

void sim_feed(const sim_run *run, pz_etw_account *account, pz_etw_regions *regions)
{
    for (uint32_t i = 0; i < run->events->len; i++) {
        const sim_event *in = &g_array_index(run->events, sim_event, i);
        pz_etw_event event = {in->ticks, in->cpu, in->has_counters ? in->counters : NULL};
        if (in->kind == SIM_ENTER) {
            pz_etw_account_enter(account, &event);
        } else if (in->kind == SIM_EXIT) {
            pz_etw_account_exit(account, &event);
        } else if (in->kind == SIM_SWITCH) {
            pz_etw_account_switch(account, &event, in->tid, in->detail);
        } else if (in->kind == SIM_FENCE) {
            pz_etw_account_fence(account, &in->fence);
            pz_etw_regions_settle(regions, in->fence.settled_ticks);
        } else {
            pz_etw_account_marker(account, &event, in->tid, in->region_id, in->kind == SIM_CLOSE);
        }
    }
}

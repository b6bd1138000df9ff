/* SPDX-License-Identifier: MIT */
/* A peer holds a descriptor's other end, maps a futex, or could call on a port or send a signal. */
#include "observe/waits/peers.h"

#include <string.h>

enum {
    SEARCHED_PROCESSES_MAX = 64
};

static uint32_t find_other_ends(const pz_observed_wait *wait, pz_other_end *ends)
{
    const pz_blocked_call *call = &wait->call;
    uint32_t count = 0;
    for (uint32_t i = 0; i < call->descriptor_count; i++)
        count += pz_other_end_of(wait->thread->process->pid, wait->thread->tid,
                                 call->descriptors[i], call, &ends[count]);
    return count;
}

/* Gives a live thread of each of the newest processes. False if there are more processes. */
static bool list_processes(const pz_tasks *tasks, const pz_observed_thread **threads,
                           uint32_t *count)
{
    for (const pz_observed_thread *thread = tasks->first; thread; thread = thread->next) {
        uint32_t i = *count;
        while (i > 0 && threads[i - 1]->process != thread->process)
            i--;
        if (i == 0 && *count == SEARCHED_PROCESSES_MAX)
            return false;
        if (i == 0)
            threads[(*count)++] = thread;
    }
    return true;
}

static void find_by_descriptors(pz_observed_wait *wait, const pz_observed_thread **threads,
                                uint32_t count)
{
    pz_other_end ends[PZ_CALL_DESCRIPTORS_MAX];
    bool found[PZ_CALL_DESCRIPTORS_MAX] = {0};
    uint32_t end_count = find_other_ends(wait, ends);
    for (uint32_t i = 0; end_count > 0 && i < count; i++)
        pz_peers_search(&wait->peers, threads[i]->process->pid, threads[i]->tid, &wait->call, ends,
                        end_count, found);
    wait->peers.is_partial |=
        wait->call.has_other_descriptors || memchr(found, false, wait->call.descriptor_count);
}

static void find_by_memory(pz_observed_wait *wait, const pz_observed_thread **threads,
                           uint32_t count)
{
    pz_file_place place;
    if (count < 2 || !pz_proc_place_of(wait->thread->tid, wait->call.futex, &place))
        return;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t address = pz_proc_address_of(threads[i]->tid, &place);
        if (address)
            pz_peers_add(&wait->peers, (pz_peer){threads[i]->process->pid, -1, address});
    }
}

void pz_wait_find_peers(pz_observed_wait *wait, const pz_tasks *tasks)
{
    const pz_blocked_call *call = &wait->call;
    const pz_observed_thread *threads[SEARCHED_PROCESSES_MAX] = {wait->thread};
    uint32_t count = 1;
    bool is_alone = tasks->first == wait->thread && !wait->thread->next;

    if (is_alone || call->kind == PZ_WAIT_FILE ||
        !(call->descriptor_count || call->is_shared || call->awaits_signal))
        return;
    wait->peers.is_partial = !list_processes(tasks, threads, &count);
    if (call->descriptor_count)
        find_by_descriptors(wait, threads, count);
    else if (call->futex)
        find_by_memory(wait, threads, count);

    if (call->awaits_signal) {
        wait->peers.way = PZ_BY_SIGNAL;
        wait->peers.target = wait->thread->process->pid;
    } else if (call->kind == PZ_WAIT_SOCKET && !call->wants_room && wait->peers.count == 0) {
        pz_peers_aim_at_port(&wait->peers, wait->thread->process->pid, call->descriptors[0]);
    }
    for (uint32_t i = 0; wait->peers.way != PZ_BY_HOLDING_THE_OTHER_END && i < count; i++) {
        pz_peers_add(&wait->peers, (pz_peer){threads[i]->process->pid, -1});
        wait->peers.is_partial = true;
    }
}

const pz_peer *pz_wait_peer(const pz_observed_wait *wait, uint32_t pid)
{
    for (uint32_t i = 0; i < wait->peers.count; i++)
        if (wait->peers.items[i].pid == pid)
            return &wait->peers.items[i];
    return NULL;
}

/* SPDX-License-Identifier: MIT */
/* Where switches cannot be sent, the state is sent as unknown as soon as anything can be. */
#include "observe/thread_state.h"

#include "observe/tasks.h"

void pz_thread_state_add(pz_tasks *tasks, pz_observed_thread *thread, pz_switch_entry entry)
{
    pz_unsent_switches *unsent = &thread->switches;
    if (unsent->count == PZ_UNSENT_SWITCHES_MAX)
        pz_thread_state_send(tasks, thread);
    unsent->entries[unsent->count++] = entry;
}

void pz_thread_state_send(pz_tasks *tasks, pz_observed_thread *thread)
{
    pz_unsent_switches *unsent = &thread->switches;
    if (unsent->count == 0 || (thread->is_ours && !thread->id)) {
        unsent->count = 0;
        return;
    }
    pz_bytes entries = {(const uint8_t *)unsent->entries, unsent->count * sizeof *unsent->entries};
    uint32_t id = pz_tasks_introduce(tasks, thread);
    bool is_sent =
        id && tasks->options.send(tasks->options.context, thread->process->stream,
                                  &(pz_record){PZ_RECORD_SWITCHES, .switches = {id, entries}});
    unsent->entries[0].state = PZ_SWITCH_UNKNOWN;
    unsent->count = !is_sent;
}

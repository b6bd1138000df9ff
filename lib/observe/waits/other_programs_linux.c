/* SPDX-License-Identifier: MIT */
/* Goes through /proc for the threads that are ready to run. That is slow, so it is done seldom. */
#include "observe/waits/other_programs.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "observe/waits/inspect.h"

enum {
    LISTED_THREADS_MAX = 2000,
    TIME_SHARE = 200 /* listing takes at most one part in this of our time */
};

#define FRESH_NS (250 * PZ_MS)

static void note_thread(pz_other_programs *others, uint32_t pid, uint32_t tid)
{
    pz_proc_status thread, process;
    if (!pz_proc_status_of(tid, &thread) || thread.state != 'R' || thread.cpu >= PZ_RUNS_CPUS_MAX ||
        !pz_proc_status_of(pid, &process))
        return;
    char *name = others->cpus[thread.cpu].name;
    others->cpus[thread.cpu].are_several |= *name && strcmp(name, process.name) != 0;
    memcpy(name, process.name, sizeof process.name);
}

/* False if there are too many. */
static bool list_threads(pz_other_programs *others, const pz_tasks *tasks)
{
    DIR *processes = opendir("/proc");
    uint32_t count = 0, own_pid = (uint32_t)getpid();
    for (uint32_t pid; count < LISTED_THREADS_MAX && pz_proc_next(processes, &pid);) {
        DIR *threads =
            pid == own_pid || pz_tasks_find(tasks, pid) ? NULL : pz_proc_list(pid, "task");
        for (uint32_t tid; count < LISTED_THREADS_MAX && pz_proc_next(threads, &tid); count++)
            note_thread(others, pid, tid);
        if (threads)
            closedir(threads);
    }
    if (processes)
        closedir(processes);
    return count < LISTED_THREADS_MAX;
}

const char *pz_other_program_on(pz_other_programs *others, const pz_tasks *tasks, uint32_t cpu)
{
    uint64_t now_ns = pz_observer_now_ns();
    if (now_ns >= others->next_listing_ns) {
        uint64_t cpu_ns = pz_observer_cpu_ns();
        memset(others->cpus, 0, sizeof others->cpus);
        others->listed_ns = list_threads(others, tasks) ? now_ns : 0;
        others->next_listing_ns =
            now_ns + MAX((pz_observer_cpu_ns() - cpu_ns) * TIME_SHARE, FRESH_NS);
    }
    bool is_known = now_ns - others->listed_ns < FRESH_NS && cpu < PZ_RUNS_CPUS_MAX &&
                    !others->cpus[cpu].are_several;
    return is_known ? others->cpus[cpu].name : "";
}

/* SPDX-License-Identifier: MIT */
/* Since Linux 6.12 a thread that asks for short turns on the CPU gets them sooner after it wakes.
 */
#ifndef PZ_BASE_SHORT_TURNS_H
#define PZ_BASE_SHORT_TURNS_H

#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void pz_ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn_ns, deadline_ns, period_ns;
    } attributes = {0};

    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0) {
        attributes.turn_ns = 300000;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

#endif

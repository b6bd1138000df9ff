/* SPDX-License-Identifier: MIT */
/* The self-test's work on the stand-in for ETW. With MISCOUNT set, it is a machine that lies. */
#include <stdlib.h>

#include "fake_etw.h"
#include "work.h"

__attribute__((constructor)) static void install(void)
{
    fake_etw_install((fake_machine){.counters = 4});
}

void work_spin(uint32_t turns)
{
    fake_work(turns);
}

void work_sleep(void)
{
    fake_preempt();
    if (getenv("MISCOUNT"))
        fake_work(5000000);
}

bool work_move(void)
{
    fake_preempt();
    return true;
}

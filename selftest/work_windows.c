/* SPDX-License-Identifier: MIT */
/* The self-test's work, on a real machine. */
#include "work.h"

#include <windows.h>

void work_spin(uint32_t turns)
{
    for (volatile uint32_t turn = 0; turn < turns; turn++)
        continue;
}

void work_sleep(void)
{
    Sleep(20);
}

bool work_move(void)
{
    DWORD_PTR allowed, all;
    if (!GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all))
        return false;
    DWORD_PTR others = allowed & ~((DWORD_PTR)1 << GetCurrentProcessorNumber());
    return others && SetThreadAffinityMask(GetCurrentThread(), others) &&
           SetThreadAffinityMask(GetCurrentThread(), allowed);
}

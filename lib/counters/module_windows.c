/* SPDX-License-Identifier: MIT */
/*
 * A DLL's own atexit() handlers run inside DllMain, when the sender and ETW's threads are dead
 * and stopping a session can deadlock. So a DLL puts its handlers on the program's list instead,
 * which is in whichever shared C runtime the program uses.
 */
#include "counters/module_windows.h"

#include <stdlib.h>
#include <string.h>
#include <windows.h>

static HMODULE own_module(DWORD flags)
{
    static const WCHAR inside = 0;
    HMODULE module = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flags, &inside, &module);
    return module;
}

bool pz_module_is_dll(void)
{
    return own_module(GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT) != GetModuleHandleW(NULL);
}

void pz_find_system_function(const char *dll, const char *name, void *function)
{
    HMODULE module = GetModuleHandleA(dll);
    FARPROC found = module ? GetProcAddress(module, name) : NULL;
    memcpy(function, &found, sizeof found);
}

static void (*volatile exit_steps[PZ_EXIT_STEP_COUNT])(void);

/* A C runtime that the program does not use runs its list only as it is unloaded. */
static void run_exit_steps(void)
{
    BOOLEAN(NTAPI * threads_were_killed)(void);
    pz_find_system_function("ntdll.dll", "RtlDllShutdownInProgress", &threads_were_killed);
    if (threads_were_killed && threads_were_killed())
        return;
    for (size_t i = 0; i < PZ_EXIT_STEP_COUNT; i++)
        if (exit_steps[i])
            exit_steps[i]();
}

void pz_at_program_exit(pz_exit_step step, void (*run)(void))
{
    static const char *const lists[][2] = {{"ucrtbase.dll", "_crt_atexit"},
                                           {"ucrtbased.dll", "_crt_atexit"},
                                           {"msvcrt.dll", "atexit"}};
    static volatile LONG is_listed;
    exit_steps[step] = run;
    if (InterlockedExchange(&is_listed, TRUE))
        return;
    if (own_module(GET_MODULE_HANDLE_EX_FLAG_PIN) == GetModuleHandleW(NULL)) {
        atexit(run_exit_steps);
        return;
    }
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        int (*add)(void (*)(void));
        pz_find_system_function(lists[i][0], lists[i][1], &add);
        if (add)
            add(run_exit_steps);
    }
}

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

void pz_at_program_exit(void (*run)(void))
{
    static const char *const lists[][2] = {{"ucrtbase.dll", "_crt_atexit"},
                                           {"ucrtbased.dll", "_crt_atexit"},
                                           {"msvcrt.dll", "atexit"}};
    if (own_module(GET_MODULE_HANDLE_EX_FLAG_PIN) == GetModuleHandleW(NULL)) {
        atexit(run);
        return;
    }
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        int (*add)(void (*)(void));
        pz_find_system_function(lists[i][0], lists[i][1], &add);
        if (add)
            add(run);
    }
}

bool pz_threads_were_killed(void)
{
    BOOLEAN(NTAPI * is_shutting_down)(void);
    pz_find_system_function("ntdll.dll", "RtlDllShutdownInProgress", &is_shutting_down);
    return is_shutting_down && is_shutting_down();
}

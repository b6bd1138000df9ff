/* SPDX-License-Identifier: MIT */
/* The program or DLL that this library is part of, and how it ends. */
#ifndef PZ_COUNTERS_MODULE_WINDOWS_H
#define PZ_COUNTERS_MODULE_WINDOWS_H

#include <stdbool.h>

bool pz_module_is_dll(void);

/**
 * Keep the module loaded for good, and call `run` when the program calls exit(). It may be called
 * twice, or after the other threads have been killed; see pz_threads_were_killed().
 */
void pz_at_program_exit(void (*run)(void));

/** Whether ExitProcess() is under way. Nothing may then be waited for. */
bool pz_threads_were_killed(void);

/** Store a function of a loaded system DLL in the pointer at `function`; NULL if it has none. */
void pz_find_system_function(const char *dll, const char *name, void *function);

#endif

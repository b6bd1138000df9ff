/* SPDX-License-Identifier: MIT */
/* The program or DLL that this library is part of, and how it ends. */
#ifndef PZ_COUNTERS_MODULE_WINDOWS_H
#define PZ_COUNTERS_MODULE_WINDOWS_H

#include <stdbool.h>

bool pz_module_is_dll(void);

/* In this order, because a recording that ends still waits for its zones' counters. */
typedef enum pz_exit_step {
    PZ_EXIT_RECORDING,
    PZ_EXIT_COUNTERS,
    PZ_EXIT_STEP_COUNT
} pz_exit_step;

/**
 * Keep the module loaded for good, and make `run` that step of the program's exit(). It may run
 * twice, but never after ExitProcess() has killed the other threads.
 */
void pz_at_program_exit(pz_exit_step step, void (*run)(void));

/** Store a function of a loaded system DLL in the pointer at `function`; NULL if it has none. */
void pz_find_system_function(const char *dll, const char *name, void *function);

#endif

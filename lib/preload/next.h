/* SPDX-License-Identifier: MIT */
/* Finds the function that an interposer hides: the one that the program would have called. */
#ifndef PZ_PRELOAD_NEXT_H
#define PZ_PRELOAD_NEXT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct pz_next {
    _Alignas(32) const char *name; /* aligned so that the linker packs them with no holes */
    void *function;
    bool is_absent;
} pz_next;

/** NULL if no library has it, or if the search for this very function has caused the call. */
void *pz_next_find(pz_next *next);

/** Whether this thread is in a search, which may itself allocate. */
bool pz_next_is_searching(void);

/** Finds now what can be found, since a later search would clear the program's dlerror(). */
void pz_next_find_all(void);

#define PZ_NEXT(name)                                                                              \
    __extension__({                                                                                \
        static pz_next hidden __attribute__((section("pz_nexts"))) = {#name, NULL, false};         \
        void *found = __atomic_load_n(&hidden.function, __ATOMIC_RELAXED);                         \
        (__typeof__(&(name)))(found ? found : pz_next_find(&hidden));                              \
    })

#endif

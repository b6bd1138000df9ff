/* SPDX-License-Identifier: MIT */
/* Starts to report the heap, if the program's frees come through this library. */
#include <stdlib.h>

#include "preload/memory/allocator.h"

__thread pz_allocator_thread pz_allocator __attribute__((tls_model("initial-exec")));
const pz_runtime_calls *pz_heap_runtime;

static bool saw_free;

static void ignore_allocation(uintptr_t address, size_t bytes)
{
    (void)address, (void)bytes;
}

static void notice_free(uintptr_t address)
{
    (void)address;
    saw_free = true;
}

/*
 * An allocator in the executable comes before us. We would see only the few functions that it
 * lacks, and what those allocate would pass for leaks.
 */
static bool sees_frees(void)
{
    static const pz_runtime_calls trial = {.heap_allocated = ignore_allocation,
                                           .heap_freeing = notice_free};
    /* Volatile, because glibc declares these leaves, which could not call back into this file. */
    void *(*volatile allocate)(size_t) = malloc;
    void (*volatile release)(void *) = free;

    pz_heap_runtime = &trial;
    release(allocate(1));
    return saw_free;
}

__attribute__((constructor)) static void start_reporting(void)
{
    const pz_runtime_calls *runtime = pz_preload_start("memory");
    if (!runtime)
        return;
    bool sees = sees_frees();
    runtime->interpose_heap(sees);
    pz_heap_runtime = sees ? runtime : NULL;
}

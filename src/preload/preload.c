/* SPDX-License-Identifier: MIT */
/* Finds the hidden functions and the runtime. PERFZONE_INTERPOSE lists "locks" and "memory". */
#include "preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

const int pz_runtime_is_embedded = 1;
const pz_runtime_calls *pz_preload_locks, *pz_preload_memory;

void *pz_preload_look_up(void **slot, const char *name)
{
    /* Volatile, because glibc declares dlsym() a leaf although it may call malloc(). */
    static __thread volatile bool looking __attribute__((tls_model("initial-exec")));
    if (looking)
        return NULL;
    int saved_errno = errno;
    looking = true;
    void *found = NULL;
#ifdef __x86_64__
    /* Before glibc 2.36, dlsym() gives the oldest version, which has another pthread_cond_t. */
    if (strcmp(name, "pthread_cond_wait") == 0 || strcmp(name, "pthread_cond_timedwait") == 0)
        found = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
#endif
    if (!found)
        found = dlsym(RTLD_NEXT, name);
    looking = false;
    errno = saved_errno;
    __atomic_store_n(slot, found, __ATOMIC_RELAXED);
    return found;
}

__attribute__((constructor)) static void start_reporting(void)
{
    const char *wanted = getenv("PERFZONE_INTERPOSE");
    if (!wanted)
        return;
    const pz_runtime_calls *runtime = pz_runtime_find();
    runtime->load();
    if (strstr(wanted, "locks")) {
        runtime->interpose_locks();
        pz_preload_locks = runtime;
    }
    if (strstr(wanted, "memory"))
        pz_preload_memory = runtime;
}

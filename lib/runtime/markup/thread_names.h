/* SPDX-License-Identifier: MIT */
/* What a thread is called. It is kept with the thread, so it holds for every recording. */
#ifndef PZ_RUNTIME_MARKUP_THREAD_NAMES_H
#define PZ_RUNTIME_MARKUP_THREAD_NAMES_H

#define PZ_THREAD_NAME_BYTES 64

typedef struct pz_thread_names {
    char name[PZ_THREAD_NAME_BYTES];
    char group[PZ_THREAD_NAME_BYTES];
} pz_thread_names;

/** The calling thread's. If the host gave it no name, it has the system's. */
pz_thread_names pz_thread_names_read(void);

#endif

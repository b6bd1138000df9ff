/* SPDX-License-Identifier: MIT */
/* The table of writers: threads joining and leaving recordings. */
#ifndef PZ_RUNTIME_BUFFER_THREADS_H
#define PZ_RUNTIME_BUFFER_THREADS_H

#include "runtime/buffer/writer.h"

/** Get ready for a new recording. False if there is no memory for the table. */
bool pz_threads_prepare(void);

/** With `pz_now.open` clear, take every thread out of the recording. False if one is stuck. */
bool pz_threads_evict(void);

/** The writer of that number, or NULL. The caller has a lease. */
pz_thread_writer *pz_threads_writer(uint32_t number);

/** With a lease, as a pause ends: any thread may be inside a zone that began in it. */
void pz_threads_note_pause(void);

/** The calling thread is ending. */
void pz_threads_exit(void);

/** In a fork child: none of the parent's threads is here. */
void pz_threads_forget(void);

/** For the sender: report the losses of threads that could take no lease, and free the slots of
 * threads that are gone.
 */
void pz_threads_tend(void);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * Thread state: when each thread was running, blocked or pre-empted. Each call is made as its
 * namesake in runtime/sources/sources.h is, and does nothing unless the first one was.
 */
#ifndef PZ_RUNTIME_SOURCES_THREAD_STATE_H
#define PZ_RUNTIME_SOURCES_THREAD_STATE_H

#include <stdint.h>

void pz_thread_state_start(void);
void pz_thread_state_stop(void);
void pz_thread_state_forget(void);
void pz_thread_state_attach(uint32_t thread, uint32_t slot);
void pz_thread_state_detach(uint32_t slot);
void pz_thread_state_poll(void);

#endif

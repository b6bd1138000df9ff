/* SPDX-License-Identifier: MIT */
/*
 * Stack samples of a program that streams by itself: an observer (observe/observer.h) that the
 * sender thread runs. Each call is made as its namesake in runtime/sources/sources.h is.
 */
#ifndef PZ_RUNTIME_SOURCES_SAMPLING_H
#define PZ_RUNTIME_SOURCES_SAMPLING_H

#include "runtime/settings.h"

void pz_sampling_start(const pz_settings *settings);
void pz_sampling_stop(void);
void pz_sampling_forget(void);
void pz_sampling_poll(void);

/** Whether the last poll still goes on. Reading the vitals would wait for it. */
bool pz_sampling_is_busy(void);

/** What it has spent on another thread than the sender. */
uint64_t pz_sampling_cpu_ns(void);

#endif

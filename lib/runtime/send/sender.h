/* SPDX-License-Identifier: MIT */
/*
 * The sender: a thread that drains the buffer into a transport (delivery.h) and does
 * the periodic work (polling.h). Under `perfzone record`, which drains for itself, it only polls.
 *
 * In a process that can start no thread, whoever would have woken the sender does its pass instead.
 */
#ifndef PZ_RUNTIME_SEND_SENDER_H
#define PZ_RUNTIME_SEND_SENDER_H

#include "runtime/settings.h"

/** Open the output of a freshly formatted buffer. `settings` lasts until pz_sender_close(). */
pz_status pz_sender_open(const pz_settings *settings);
void pz_sender_close(void);

/** Send the start of the stream, and start the thread. */
void pz_sender_start(void);
/** Stop polling. False if the thread is stuck. */
bool pz_sender_quiet(void);
/** Deliver the rest and end the thread. PZ_ERR_BUSY means that it is stuck, and still runs. */
pz_status pz_sender_finish(void);

/** In a fork child: there is no sender here. */
void pz_sender_forget(void);

void pz_sender_wake(void);
/** A block was taken: wake the sender if many have been since it went to sleep. */
void pz_sender_note_fill(void);
bool pz_sender_is_caller(void);

/** The calling thread works for the sender from now on: it records nothing, and never waits. */
void pz_sender_enlist_caller(void);

#endif

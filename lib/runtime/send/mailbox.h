/* SPDX-License-Identifier: MIT */
/*
 * The mailbox: one page that the processes of a session share with each other, and with `record`.
 * Using it takes no descriptor, thread or further memory, so it works under any resource limit.
 */
#ifndef PZ_RUNTIME_SEND_MAILBOX_H
#define PZ_RUNTIME_SEND_MAILBOX_H

#include "wire/tally.h"

#define PZ_MAILBOX_OFFERS 64

typedef struct pz_mailbox {
    uint64_t session;
    /* Someone has waited for the server or `record` in vain, so others need not. */
    uint32_t collector_is_silent;
    pz_tally tally;
    /* System V segments, counted from 1, that hold buffers. `record` clears those that it took. */
    uint32_t offers[PZ_MAILBOX_OFFERS];
} pz_mailbox;

#endif

/* SPDX-License-Identifier: MIT */
/* The port that programs connect to. A connection waits here until it has shown its token. */
#ifndef PZ_SERVER_COLLECT_ADMISSION_H
#define PZ_SERVER_COLLECT_ADMISSION_H

#include "server/access.h"
#include "server/collect/collector.h"

typedef struct pz_admission pz_admission;

typedef struct pz_admission_setting {
    const pz_access *access;
    pz_collector *collector;
    unsigned max_connections;
    int64_t greeting_us; /* the time allowed for the HELLO */
} pz_admission_setting;

/** Takes the listener's socket, and runs on the thread of the event loop. */
pz_admission *pz_admission_open(pz_listener *listener, struct event_base *base,
                                const pz_admission_setting *setting);
void pz_admission_close(pz_admission *admission);

#endif

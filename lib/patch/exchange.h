/* SPDX-License-Identifier: MIT */
/* The agent's side of protocol.h. The caller holds the agent's lock. */
#ifndef PZ_PATCH_EXCHANGE_H
#define PZ_PATCH_EXCHANGE_H

#include <sys/un.h>

#include "patch/protocol.h"

typedef struct pz_recorder_address {
    uint64_t secret;
    struct sockaddr_un name;
    socklen_t name_bytes;
} pz_recorder_address;

/** From the value of PZ_AGENT_VARIABLE, which may be NULL. */
bool pz_recorder_address_read(const char *text, pz_recorder_address *out);

/* These two need no lock. */
bool pz_recorder_is_gone(const pz_recorder_address *recorder);
void pz_exchange_tell(const pz_recorder_address *recorder, pz_agent_hello hello);

/** Tells of new modules, and takes their patches. False if `record` has gone, or wants to leave. */
bool pz_exchange_modules(const pz_recorder_address *recorder, pz_agent_hello hello);

/** The next `record` has heard of no module. */
void pz_exchange_reset(void);

#endif

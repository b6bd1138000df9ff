/* SPDX-License-Identifier: MIT */
/*
 * How the agent, which is the library in the patched process, talks to `record`. It connects for
 * each exchange, so that it keeps no descriptor that the program might close or inherit.
 *
 *   agent:  pz_agent_hello, and a pz_agent_module for each module that it has not told of yet
 *   record: for each of them a pz_area_offer, and if that has patches:
 *     agent:  pz_area_place
 *     record: the area's bytes, unless it is filled already
 *     agent:  an errno, or 0
 *   record: a pz_agent_verdict
 *
 * Both come from one build, so they share the structs.
 */
#ifndef PZ_PATCH_PROTOCOL_H
#define PZ_PATCH_PROTOCOL_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#define PZ_AGENT_LIBRARY "libperfzone-agent.so"
#define PZ_AGENT_VARIABLE "PERFZONE_AGENT" /* "SECRET:SOCKET", the first in hex */
/** The agent's function that `record` calls on attaching, with "NAME=VALUE\0...\0\0". */
#define PZ_AGENT_ATTACH "perfzone_agent_attach"
#define PZ_AGENT_MODULES_MAX 4096
#define PZ_AGENT_VARIABLES_MAX 32

typedef enum pz_agent_news {
    PZ_AGENT_LOADED,  /* no thread runs these modules yet, so the agent writes the patches */
    PZ_AGENT_RUNNING, /* threads may, so `record` stops them and writes the patches */
    PZ_AGENT_BUSY,    /* another `record` has the process */
    PZ_AGENT_CANNOT_RECORD,
    PZ_AGENT_LEFT
} pz_agent_news;

typedef struct pz_agent_hello {
    uint64_t secret;
    uint32_t news, module_count;
    uint64_t entry, quick_entry; /* see stubs.h */
    uint64_t runtime;            /* tells the copies of libperfzone apart */
    uint64_t loader_hook;
    uint64_t records_elsewhere; /* the program's own libperfzone is in use */
} pz_agent_hello;

typedef struct pz_agent_module {
    uint64_t start, end, bias;
    uint32_t build_id_bytes;
    uint8_t build_id[64];
    char path[4096];
} pz_agent_module;

typedef struct pz_area_offer {
    uint64_t key; /* equal for areas that would be filled alike */
    uint64_t code_bytes, bytes;
    uint64_t patch_count;
} pz_area_offer;

typedef struct pz_area_place {
    uint64_t address; /* 0 if there is no space */
    uint64_t is_filled;
} pz_area_place;

typedef uint32_t pz_agent_verdict;

enum {
    PZ_AGENT_STAY,
    PZ_AGENT_LEAVE
};

static inline bool pz_agent_send(int link, const void *data, size_t bytes)
{
    for (ssize_t sent; bytes > 0; data = (const char *)data + sent, bytes -= (size_t)sent) {
        if ((sent = send(link, data, bytes, MSG_NOSIGNAL)) < 0 && errno != EINTR)
            return false;
        sent = sent < 0 ? 0 : sent;
    }
    return true;
}

static inline bool pz_agent_receive(int link, void *data, size_t bytes)
{
    for (ssize_t got; bytes > 0; data = (char *)data + got, bytes -= (size_t)got) {
        if ((got = recv(link, data, bytes, 0)) == 0 || (got < 0 && errno != EINTR))
            return false;
        got = got < 0 ? 0 : got;
    }
    return true;
}

#endif

/* SPDX-License-Identifier: MIT */
/* What a descriptor of another process is, and who has its other end. */
#ifndef PZ_OBSERVE_WAITS_DESCRIPTORS_H
#define PZ_OBSERVE_WAITS_DESCRIPTORS_H

#include "observe/waits/blocked_call.h"

enum {
    PZ_PEERS_MAX = 32
};

/** Names a descriptor: a path, a socket's peer, or as /proc does. */
pz_wait_kind pz_descriptor_name(uint32_t pid, uint32_t tid, int fd, char name[PZ_OBJECT_BYTES]);

/** What the descriptors that could end a wait have in common. */
typedef struct pz_other_end {
    pz_wait_kind kind;
    uint64_t device, inode;
    int64_t eventfd; /* all eventfds have one inode, so this tells them apart; else -1 */
} pz_other_end;

/** False if it has no other end on this machine. */
bool pz_other_end_of(uint32_t pid, uint32_t tid, int fd, const pz_blocked_call *call,
                     pz_other_end *end);

/** A process that could end a wait, by using `fd`; or with -1, in some other way. */
typedef struct pz_peer {
    uint32_t pid;
    int fd;
    uint64_t futex; /* the futex's address in that process, or 0 */
} pz_peer;

/** How a wait is ended. In all ways but the first, any process can do it. */
typedef enum pz_peer_way {
    PZ_BY_HOLDING_THE_OTHER_END,
    PZ_BY_CONNECTING, /* to the port `target` */
    PZ_BY_DATAGRAM,   /* likewise */
    PZ_BY_SIGNAL      /* to the process `target` */
} pz_peer_way;

typedef struct pz_peers {
    pz_peer_way way;
    uint32_t target;
    pz_peer items[PZ_PEERS_MAX];
    uint32_t count;
    bool is_partial; /* something else could end the wait too */
} pz_peers;

/** Sets `way` and `target` if the descriptor is an internet socket that has a port and no peer. */
void pz_peers_aim_at_port(pz_peers *peers, uint32_t pid, int fd);

void pz_peers_add(pz_peers *peers, pz_peer peer);

/** Adds the process's descriptors that are one of `ends`, and marks those in `found`. */
void pz_peers_search(pz_peers *peers, uint32_t pid, uint32_t tid, const pz_blocked_call *call,
                     const pz_other_end *ends, uint32_t end_count, bool *found);

#endif

/* SPDX-License-Identifier: MIT */
/* The socket at the other end of a connection within this machine. */
#ifndef PZ_OBSERVE_WAITS_SOCKET_PEER_H
#define PZ_OBSERVE_WAITS_SOCKET_PEER_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

typedef union pz_socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
} pz_socket_address;

typedef struct pz_socket_peer {
    uint32_t inode;
    uid_t owner; /* not for Unix sockets */
} pz_socket_peer;

/** For TCP, UDP and Unix sockets. False with errno set: ENOTCONN if it is not on this machine. */
bool pz_socket_peer_find(int fd, pz_socket_peer *peer);

#endif

/* SPDX-License-Identifier: MIT */
/* Which user is at the other end of a TCP connection within this machine. */
#ifndef PZ_SERVER_SOCKET_OWNER_H
#define PZ_SERVER_SOCKET_OWNER_H

#include <stdbool.h>
#include <sys/types.h>

/**
 * The user who made the socket that `fd` is connected to. On false, errno is ENOTCONN if that
 * socket has been closed or is not on this machine; or else says why the kernel cannot be asked.
 */
bool pz_socket_peer_owner(int fd, uid_t *owner);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * What the TCP transport needs of the system: sockets, and the files that hold modules' symbols.
 * Only pz_os_resolve() may block or allocate. Programs that this one starts inherit nothing.
 */
#ifndef PZ_RUNTIME_OS_NET_H
#define PZ_RUNTIME_OS_NET_H

#include "wire/record.h"

typedef struct pz_os_address {
    uint64_t storage[4]; /* a sockaddr_in or sockaddr_in6 */
    uint32_t bytes;
} pz_os_address;

/** Returns how many addresses it found. With none, `*reason` is static text. */
size_t pz_os_resolve(const char *host, const char *port, pz_os_address *addresses, size_t most,
                     const char **reason);

/** A socket or a file. Zeroed, it is closed. */
typedef struct pz_os_handle {
    bool is_open;
    intptr_t value;
    uint64_t identity; /* shows if the host closed it and got the same number for something else */
} pz_os_handle;

/* A false result means that the connection is over, and sets `*reason` to static text. */

/** Start to connect, with Nagle's delay off. Until that is done, the next two move no bytes. */
bool pz_os_socket_connect(const pz_os_address *address, pz_os_handle *socket, const char **reason);
/** Never raises a signal. `*sent` may be less than asked, or 0. */
bool pz_os_socket_send(pz_os_handle *socket, pz_bytes data, size_t *sent, const char **reason);
/** `*received` is 0 if nothing has arrived. */
bool pz_os_socket_receive(pz_os_handle *socket, uint8_t *out, size_t most, size_t *received,
                          const char **reason);
/** With no shutdown, since a fork child closes its parent's connection. It may be closed already.
 */
void pz_os_socket_close(pz_os_handle *socket);

/** Open the module's separate debug file or PDB, or else the module's own file. */
bool pz_os_symbol_file_open(const pz_module_record *module, pz_os_handle *file, uint64_t *bytes);
/** False unless all of `bytes` were read. */
bool pz_os_symbol_file_read(pz_os_handle *file, uint64_t offset, void *out, size_t bytes);
/** It may be closed already. */
void pz_os_symbol_file_close(pz_os_handle *file);

#endif

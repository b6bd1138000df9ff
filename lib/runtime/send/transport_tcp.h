/* SPDX-License-Identifier: MIT */
/* The part of the TCP transport that sends symbol files. The transport itself is in transport.h. */
#ifndef PZ_RUNTIME_SEND_TRANSPORT_TCP_H
#define PZ_RUNTIME_SEND_TRANSPORT_TCP_H

#include "runtime/os/net.h"
#include "wire/control.h"

/** One file at a time. Zeroed, it is idle. */
typedef struct pz_upload {
    uint8_t id[PZ_CONTROL_ID_MAX_BYTES];
    size_t id_bytes; /* 0 when idle */
    pz_os_handle file;
    uint64_t size;
    uint64_t offset, until; /* what the server has asked for and not yet been sent */
} pz_upload;

/** Take a PZ_CONTROL_WANT_FILE. An id that is no loaded module's gets the answer "no file". */
void pz_upload_want(pz_upload *upload, const pz_control *want, bool allowed);

/** The next PZ_CONTROL_FILE_PART, with its data in `room`; false if none is due. */
bool pz_upload_next(pz_upload *upload, uint8_t *room, size_t room_bytes, pz_control *part);

void pz_upload_stop(pz_upload *upload);

/** A PZ_CONTROL_MODULES of as many loaded modules as fit in `room`. */
pz_control pz_upload_list_modules(uint8_t *room, size_t room_bytes);

#endif

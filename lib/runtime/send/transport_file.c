/* SPDX-License-Identifier: MIT */
/* A .pzs file. Whole frames are appended in one write, so a process's children can share it. */
#include <stdio.h>

#include "runtime/send/session.h"
#include "runtime/send/transport.h"

static void fail(const pz_link *link, pz_missing_cause cause, const char *reason)
{
    char text[512];

    pz_session_count_missing(cause);
    (void)snprintf(text, sizeof text, "%.380s: %.100s", link->target, reason);
    pz_link_report(PZ_CONNECTION_FAILED, text);
}

/* The file is the session's, and so outlasts the link. */
static pz_status open_file(pz_link *link)
{
    (void)link;
    pz_link_report(PZ_CONNECTION_CONNECTED, NULL);
    return PZ_OK;
}

static bool pump_file(pz_link *link)
{
    pz_os_file *file = pz_session_file();

    /* Even with nothing to write: a daemon closes its descriptors, and soon after gives up root. */
    pz_status status = pz_os_file_restore(file, link->target);
    if (status != PZ_OK && (status != PZ_ERR_BUSY || link->is_ending))
        fail(link, PZ_MISSING_NO_ACCESS, "the program closed it, and it cannot be opened again");

    for (pz_bytes data; status == PZ_OK && (data = pz_ring_unsent(&link->ring)).bytes > 0;) {
        const char *reason = "";
        size_t written = 0;

        status = pz_os_file_write(file, data, &written, &reason);
        if (status != PZ_OK)
            fail(link, status == PZ_ERR_LIMIT ? PZ_MISSING_FILE_LIMIT : PZ_MISSING_WRITE_FAILED,
                 reason);
        if (written == 0)
            break;
        link->has_sent = true;
        pz_ring_mark_sent(&link->ring, written);
        pz_ring_acknowledge(&link->ring, UINT64_MAX);
    }
    return false;
}

static void close_file(pz_link *link)
{
    (void)link;
}

const pz_transport pz_file_transport = {open_file, pump_file, close_file};

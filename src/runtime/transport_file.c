/* SPDX-License-Identifier: MIT */
/* A .pzs file. Whole frames are appended in one write, so a process's children can share it. */
#include <stdio.h>

#include "runtime/os.h"
#include "runtime/transport.h"

static void fail(const pz_link *link, const char *reason)
{
    char text[512];

    (void)snprintf(text, sizeof text, "%.380s: %.100s", link->target, reason);
    pz_link_report(PZ_CONNECTION_FAILED, text);
}

static pz_status open_file(pz_link *link)
{
    const char *reason = "";

    if (pz_os_file_open(link->target, link->continues, link->state, &reason) != PZ_OK) {
        fail(link, reason);
        return PZ_ERR_IO;
    }
    pz_link_report(PZ_CONNECTION_CONNECTED, NULL);
    return PZ_OK;
}

static bool pump_file(pz_link *link)
{
    const pz_os_file *file = link->state;

    for (pz_bytes data; (data = pz_ring_unsent(&link->ring)).bytes > 0;) {
        const char *reason = "";
        size_t written = 0;

        if (pz_os_file_write(*file, data, &written, &reason) != PZ_OK) {
            fail(link, reason);
            break;
        }
        if (written == 0)
            break;
        pz_ring_mark_sent(&link->ring, written);
        pz_ring_acknowledge(&link->ring, UINT64_MAX);
    }
    return false;
}

static void close_file(pz_link *link)
{
    pz_os_file_close(*(pz_os_file *)link->state);
}

const pz_transport pz_file_transport = {open_file, pump_file, close_file};

/* SPDX-License-Identifier: MIT */
/* The plain library refuses tls://, and never falls back to sending in the clear. */
#include "runtime/send/tls.h"

static bool refuse(size_t *moved, const char **reason)
{
    *moved = 0;
    *reason = "this libperfzone has no TLS; build it with -DPERFZONE_TLS=ON";
    return false;
}

pz_status pz_tls_prepare(const char *host, const char **reason)
{
    size_t moved;

    (void)host;
    refuse(&moved, reason);
    return PZ_ERR_UNSUPPORTED;
}

void pz_tls_begin(pz_os_handle *socket)
{
    (void)socket;
}

bool pz_tls_send(pz_bytes data, size_t *sent, const char **reason)
{
    (void)data;
    return refuse(sent, reason);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): its twin writes there */
bool pz_tls_receive(uint8_t *out, size_t most, size_t *received, const char **reason)
{
    (void)out, (void)most;
    return refuse(received, reason);
}

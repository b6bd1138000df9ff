/* SPDX-License-Identifier: MIT */
/* Passes the recording's life on to its probes. */
#include "runtime/probes.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

void pz_probes_start(const pz_settings *settings)
{
}
void pz_probes_stop(void)
{
}
void pz_probes_forget(void)
{
}
void *pz_probes_attach(uint32_t thread, uint32_t slot)
{
    return NULL;
}
void pz_probes_detach(void *probe)
{
}
void pz_probes_poll(void)
{
}
bool pz_probes_choose(const char *name, uint32_t site_flags)
{
    return false;
}
bool pz_probes_begin_zone(void *probe, uint32_t site, uint32_t depth)
{
    return false;
}
size_t pz_probes_end_zone(void *probe, uint32_t depth, pz_op *op, uint8_t data[PZ_PROBE_MAX_BYTES])
{
    return 0;
}

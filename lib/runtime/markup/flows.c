/* SPDX-License-Identifier: MIT */
/* The two ends of a flow. */
#include "runtime/markup/stacks.h"

PZ_HOT void flow_event(pz_op op, uint64_t id)
{
    if (!pz_peek(&pz_gate))
        return;
    if (op == PZ_OP_FLOW_IN)
        pz_ticks_fence(); /* its time must not be read before the work was */

    pz_lease lease = pz_lease_take(PZ_LOSS_OTHER);
    if (PZ_UNLIKELY(!lease.writer))
        return;
    pz_write_from(lease.writer, 0, op, &id, sizeof id);
    pz_lease_drop(lease);
}

void pz_flow_out(uint64_t id)
{
    flow_event(PZ_OP_FLOW_OUT, id);
}

void pz_flow_in(uint64_t id)
{
    flow_event(PZ_OP_FLOW_IN, id);
}

/* SPDX-License-Identifier: MIT */
/* Flows: work that one zone hands to another. Each is a span on the thread that takes it. */
#ifndef PZ_INGEST_KINDS_FLOWS_H
#define PZ_INGEST_KINDS_FLOWS_H

#include "ingest/merge.h"

/** Takes a PZ_OP_FLOW_OUT or a PZ_OP_FLOW_IN, in time order. */
void pz_flows_apply(pz_stream *stream, const pz_merged_event *event);

#endif

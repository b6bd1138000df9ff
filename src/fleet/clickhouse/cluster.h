/* SPDX-License-Identifier: MIT */
/* The source that is every collector that ships to one ClickHouse. */
#ifndef PZ_FLEET_CLICKHOUSE_CLUSTER_H
#define PZ_FLEET_CLICKHOUSE_CLUSTER_H

#include "fleet/clickhouse/shipper.h"
#include "fleet/survey.h"

/**
 * `own` is this collector's folder, which answers alone while ClickHouse is away. `token` is for
 * the other collectors, and may be NULL. All is borrowed.
 */
pz_source *pz_cluster_source_new(pz_clickhouse *clickhouse, pz_collector_name collector,
                                 pz_source *own, const char *token);

#endif

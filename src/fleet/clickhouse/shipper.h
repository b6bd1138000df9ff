/* SPDX-License-Identifier: MIT */
/*
 * Copies a collector's summaries to ClickHouse, in the order of their versions. How far that has
 * come is kept in ClickHouse itself, so after any failure shipping goes on from what has arrived.
 */
#ifndef PZ_FLEET_CLICKHOUSE_SHIPPER_H
#define PZ_FLEET_CLICKHOUSE_SHIPPER_H

#include "fleet/clickhouse/client.h"
#include "fleet/summaries/database.h"

/** Who a collector is to the others. */
typedef struct pz_collector_name {
    const char *id, *url;
} pz_collector_name;

typedef struct pz_shipper {
    pz_clickhouse *clickhouse;
    pz_collector_name collector;
    const pz_progress *progress;
    /* The rest starts as zero. */
    bool is_connected;
    int64_t version, sessions_version; /* all up to these have arrived */
    int64_t heard_at, complete_until;
    uint64_t bytes;
} pz_shipper;

/**
 * Sends all that is new. `complete_until` is the time up to which the summaries were complete
 * before this call. With `is_last`, the others are told that nothing more is to come.
 */
pz_status pz_ship(pz_shipper *shipper, pz_database *db, int64_t complete_until, bool is_last,
                  pz_error *err);

#endif

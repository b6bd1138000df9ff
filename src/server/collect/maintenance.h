/* SPDX-License-Identifier: MIT */
/* The thread that looks after the folder: retention, free space, late symbols, lost sessions. */
#ifndef PZ_SERVER_COLLECT_MAINTENANCE_H
#define PZ_SERVER_COLLECT_MAINTENANCE_H

#include "server/collect/collector.h"

typedef struct pz_maintenance pz_maintenance;

typedef struct pz_disk_policy {
    int64_t max_bytes, max_age_ns; /* 0 for no limit */
    int64_t min_free_bytes;        /* negative for the default */
} pz_disk_policy;

/** Has looked at the free space by the time it returns. What it is given is borrowed. */
pz_status pz_maintenance_start(const char *dir, const pz_disk_policy *policy,
                               const pz_session_writer_setting *setting, pz_collector *collector,
                               pz_maintenance **out, pz_error *err);
void pz_maintenance_stop(pz_maintenance *maintenance);

/** A size of segment small enough for retention to come close to the policy's limit. */
uint32_t pz_disk_policy_segment_bytes(const pz_disk_policy *policy);

#endif

/* SPDX-License-Identifier: MIT */
/* What a flight recorder keeps in detail: the latest time, and the time around each trigger. */
#ifndef PZ_STORE_WRITE_FLIGHT_POLICY_H
#define PZ_STORE_WRITE_FLIGHT_POLICY_H

#include "base/error.h"
#include "store/model.h"

enum {
    PZ_TRIGGERS_MAX = 16,
    PZ_TRIGGER_NAME_BYTES = 256,
    PZ_OVER_BUDGET = -1
};

/** A zone, frame or async span of that name that takes longer than `over`. */
typedef struct pz_trigger {
    char name[PZ_TRIGGER_NAME_BYTES]; /* a `*` matches anything */
    int64_t over;                     /* or PZ_OVER_BUDGET */
} pz_trigger;

typedef struct pz_flight_policy {
    int64_t last; /* 0 keeps all detail */
    uint32_t trigger_count;
    pz_trigger triggers[PZ_TRIGGERS_MAX];
} pz_flight_policy;

/** Adds a trigger such as "frame>33ms" or "frame>budget". */
pz_status pz_flight_policy_add(pz_flight_policy *policy, const char *text, pz_error *err);

bool pz_kind_can_trigger(pz_kind kind);
bool pz_trigger_watches(const pz_trigger *trigger, const pz_site_info *site);

#endif

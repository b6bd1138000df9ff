/* SPDX-License-Identifier: MIT */
/* Counters attached to zones. Each call is made as its namesake in runtime/sources/sources.h is. */
#ifndef PZ_RUNTIME_SOURCES_ZONE_COUNTERS_H
#define PZ_RUNTIME_SOURCES_ZONE_COUNTERS_H

#include "runtime/sources/sources.h"

void pz_zone_counters_start(const pz_settings *settings);
void pz_zone_counters_stop(void);
void pz_zone_counters_forget(void);
void pz_zone_counters_attach(uint32_t thread, uint32_t slot);
void pz_zone_counters_detach(uint32_t slot);
void pz_zone_counters_poll(void);
bool pz_zone_counters_choose(const char *name, uint32_t site_flags);
bool pz_zone_counters_are_cheap(void);
bool pz_zone_counters_begin(uint32_t slot, uint32_t site, uint32_t depth);
size_t pz_zone_counters_end(uint32_t slot, uint32_t depth, pz_op *op, uint8_t *data);

#endif

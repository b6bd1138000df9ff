/* SPDX-License-Identifier: MIT */
/*
 * A trace's definitions: all that is named rather than timed. What these calls return stays
 * valid as long as the catalog, even if the id is defined again later.
 */
#ifndef PZ_STORE_CATALOG_H
#define PZ_STORE_CATALOG_H

#include "store/kinds.h"

typedef struct pz_catalog pz_catalog;

/* Ids run from 1 to the count. Any other id gives a blank definition with id 0, never NULL. */
uint32_t pz_catalog_site_count(const pz_catalog *catalog);
uint32_t pz_catalog_track_count(const pz_catalog *catalog);
uint32_t pz_catalog_process_count(const pz_catalog *catalog);
uint32_t pz_catalog_stack_count(const pz_catalog *catalog);
uint32_t pz_catalog_counter_count(const pz_catalog *catalog);
const pz_site_info *pz_catalog_site(const pz_catalog *catalog, uint32_t id);
const pz_track_info *pz_catalog_track(const pz_catalog *catalog, uint32_t id);
const pz_process_info *pz_catalog_process(const pz_catalog *catalog, uint32_t id);
const pz_stack_info *pz_catalog_stack(const pz_catalog *catalog, uint32_t id);
const pz_counter_info *pz_catalog_counter(const pz_catalog *catalog, uint32_t id);

/**
 * Every catalog has the kinds that this release knows, and then those that its trace describes.
 * Any other number gives a blank description whose id is PZ_KIND_NONE.
 */
const pz_kind_info *pz_catalog_kind(const pz_catalog *catalog, pz_kind id);
const pz_kind_info *pz_catalog_track_kind(const pz_catalog *catalog, uint32_t track);

/** The kind after `kind`, or the first for NULL. NULL after the last. */
const pz_kind_info *pz_catalog_next_kind(const pz_catalog *catalog, const pz_kind_info *kind);

/** NULL if there is none. */
const pz_kind_info *pz_catalog_kind_named(const pz_catalog *catalog, const char *name);

/** The thread's track of that kind, or 0. */
uint32_t pz_catalog_thread_track(const pz_catalog *catalog, uint32_t thread, pz_kind kind);

/** Facts about the whole trace: "app", "build", "host", "command", "source". "" if unset. */
const char *pz_catalog_property(const pz_catalog *catalog, const char *key);
const char *pz_catalog_property_of(const pz_catalog *catalog, const char *prefix, const char *name);

/** The key of each property that was set, from 1, some more than once; then NULL. */
const char *pz_catalog_property_key(const pz_catalog *catalog, uint32_t id);

/** What the recording wants its reader to know, such as "perf was refused". From 1. */
uint32_t pz_catalog_notice_count(const pz_catalog *catalog);
const char *pz_catalog_notice(const pz_catalog *catalog, uint32_t id);

#endif

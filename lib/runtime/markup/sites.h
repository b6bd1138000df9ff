/* SPDX-License-Identifier: MIT */
/* Giving sites their ids on first use. Everything here needs a lease. */
#ifndef PZ_RUNTIME_MARKUP_SITES_H
#define PZ_RUNTIME_MARKUP_SITES_H

#include "runtime/recording.h"

/** A zone of this site has more to it than a time. */
enum {
    PZ_EXTRA_STACK = 1 << 0,
    PZ_EXTRA_COUNTERS = 1 << 1,
    PZ_EXTRA_CHEAP = 1 << 2 /* those counters are: see pz_sources_are_cheap() */
};

/** A site with no lasting pz_site: a function, keyed by address, or texts, keyed by their hash. */
typedef struct pz_keyed_site {
    uint64_t key;
    uint32_t id;     /* 0 again if its module is unloaded */
    uint16_t module; /* its place in the table of modules, from 1, if that can be unloaded */
    uint16_t extras;
} pz_keyed_site;

/** Sets `pz_now.first_site_id`. */
void pz_sites_reset(void);

/** 0 if the site could not be defined. With no `format`, the site's own holds. */
uint32_t pz_site_register(pz_site *site, const char *format);

PZ_HOT uint32_t pz_site_id(pz_site *site, const char *format)
{
    uint32_t id = pz_load(&site->id);
    return PZ_LIKELY(id >= pz_now.first_site_id) ? id : pz_site_register(site, format);
}

/** The id as the stream has it. */
PZ_HOT uint32_t pz_site_number(uint32_t id)
{
    return id - pz_now.first_site_id + 1;
}

/** The entry with this key, or else the empty one where it would go. */
PZ_HOT pz_keyed_site *pz_keyed_site_find(uint64_t key)
{
    pz_keyed_site *table = pz_now.buffer.keyed_sites;
    uint32_t mask = pz_now.buffer.keyed_site_count - 1;

    for (uint32_t i = (uint32_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 40);; i++) {
        uint64_t found = pz_load(&table[i & mask].key);
        if (PZ_LIKELY(found == key) || found == 0)
            return &table[i & mask];
    }
}

/** Define the function at `address`. NULL if that could not be done. */
pz_keyed_site *pz_function_register(uintptr_t address);

/** With the definitions locked: the functions in [start, end) are gone. */
void pz_keyed_sites_unload(uint64_t start, uint64_t end);

#endif

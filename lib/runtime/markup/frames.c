/* SPDX-License-Identifier: MIT */
/*
 * Frames. Each series is counted here, whether or not anything records, and every event carries its
 * frame's number. So a pause or a lost event shifts no later number.
 */
#include "runtime/markup/marks.h"
#include "runtime/os/atomic.h"
#include "wire/text.h"

#define SERIES_MAX 1024
#define PROBES_MAX 32

typedef struct series {
    uint64_t key; /* a hash of the name; 0 if the entry is free */
    uint64_t begun;
    uint64_t budget_ns;
} series;

static series all_series[SERIES_MAX];

/* NULL if the table has no room. The collector then numbers the frames that it sees. */
static series *series_of(const pz_site *site)
{
    if (!site)
        return NULL;

    const char *name = site->name ? site->name : "(null)";
    uint64_t hash = pz_text_hash(0, (pz_bytes){(const uint8_t *)name, strlen(name)});
    uint64_t key = hash | UINT64_C(1) << 63;

    for (uint64_t i = 0; i < PROBES_MAX; i++) {
        series *entry = &all_series[(hash + i) % SERIES_MAX];
        if (pz_peek(&entry->key) == 0)
            pz_swap_if(&entry->key, UINT64_C(0), key);
        if (pz_peek(&entry->key) == key)
            return entry;
    }
    return NULL;
}

static void mark(pz_site *site, pz_op op)
{
    series *entry = series_of(site);
    pz_frame_data data = {0};

    if (entry) {
        data.number =
            op == PZ_OP_FRAME_END ? pz_load(&entry->begun) : pz_add(&entry->begun, UINT64_C(1)) + 1;
        data.budget_ns = pz_peek(&entry->budget_ns);
    }
    pz_mark_frame(site, op, data);
}

void pz_frame_mark(pz_site *site)
{
    mark(site, PZ_OP_FRAME);
}

void pz_frame_begin(pz_site *site)
{
    mark(site, PZ_OP_FRAME_BEGIN);
}

void pz_frame_end(pz_site *site)
{
    mark(site, PZ_OP_FRAME_END);
}

void pz_frame_budget(pz_site *site, uint64_t budget_ns)
{
    series *entry = series_of(site);

    if (entry)
        pz_poke(&entry->budget_ns, budget_ns);
}

/* SPDX-License-Identifier: MIT */
/*
 * A stream's sites. One becomes a site of the trace when it is first used, as what the trace's
 * site looks like depends on the use.
 */
#ifndef PZ_INGEST_NAMES_SITES_H
#define PZ_INGEST_NAMES_SITES_H

#include <string.h>

#include "ingest/state/state.h"
#include "wire/format.h"

typedef enum pz_site_use {
    PZ_USE_ZONE,
    PZ_USE_ZONE_WITH_STACK,
    PZ_USE_MESSAGE,
    PZ_USE_ASYNC,
    /* Sites of these three are the same if their names are. */
    PZ_USE_PLOT,
    PZ_USE_FRAME,
    PZ_USE_POOL,
    PZ_USE_PLAIN,    /* as the kind that its group names */
    PZ_USE_GPU_ZONE, /* kinds/gpu.c defines these */
    PZ_SITE_USES
} pz_site_use;

typedef struct pz_stream_site {
    uint32_t defined[PZ_SITE_USES][2]; /* the trace's sites: without the values, and with */
    uint64_t address, module;
    uint32_t id, line, colour;
    uint8_t value_count;
    bool has_strings, is_made_up;
    uint8_t types[PZ_FORMAT_MAX_PARAMETERS], unused_bits[PZ_FORMAT_MAX_PARAMETERS];
    char texts[]; /* name, function, file, group and format */
} pz_stream_site;

/** The zone loop's view of a site, by its id. Members are 0 until the slow path has seen it. */
struct pz_zone_sites {
    uint32_t bare, with_values; /* the trace's sites */
    uint64_t shape;             /* of `with_values` */
    const pz_stream_site *source;
};

void pz_sites_add(pz_stream *stream, const pz_site_record *record);

/** Never NULL: a site that was lost or is past a limit gets a name that says so. */
pz_stream_site *pz_sites_need(pz_stream *stream, uint32_t id);

const pz_site_info *pz_stream_site_define(pz_stream *stream, pz_stream_site *site, pz_site_use use,
                                          bool with_values);

typedef struct pz_parameter_list {
    uint32_t count;
    pz_parameter items[PZ_SPAN_ARGUMENTS_MAX];
    char names[PZ_SPAN_ARGUMENTS_MAX][PZ_FORMAT_NAME_BYTES + sizeof "_precision"];
} pz_parameter_list;

/** Fills an empty list with a parameter for each of the site's values, and gives its format. */
const char *pz_stream_site_list_values(const pz_stream_site *site, pz_parameter_list *list);

/** Turns the lengths among `values` into strings. False if `strings` is too short. */
bool pz_site_read_strings(const pz_stream_site *site, pz_bytes strings, pz_value *values);

/** A recorded word, less the bits that its type does not have. */
static inline uint64_t pz_site_word(const pz_stream_site *site, pz_bytes recorded, size_t index)
{
    uint64_t word;
    memcpy(&word, recorded.data + index * sizeof word, sizeof word);
    unsigned unused = site->unused_bits[index];
    word <<= unused;
    return site->types[index] == PZ_VALUE_INT ? (uint64_t)((int64_t)word >> unused)
                                              : word >> unused;
}

/** Fills the site's `value_count` values, or gives false if `recorded` is too short. */
PZ_HOT bool pz_site_read_values(const pz_stream_site *site, pz_bytes recorded, pz_value *values)
{
    size_t word_bytes = site->value_count * sizeof(uint64_t);
    if (recorded.bytes < word_bytes)
        return false;
    for (size_t i = 0; i < site->value_count; i++)
        values[i].uint = pz_site_word(site, recorded, i);
    return !site->has_strings ||
           pz_site_read_strings(
               site, (pz_bytes){recorded.data + word_bytes, recorded.bytes - word_bytes}, values);
}

#endif

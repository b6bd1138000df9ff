/* SPDX-License-Identifier: MIT */
/*
 * What the steps of an import share.
 *
 *   events --begins and ends--> `edges`, by thread or async id --paired--+
 *      +-----whole spans, instants and counters--------------------------+--> `spans` --> tracks
 *
 * Flows (flows.h) and stack samples (samples.h) are written after the tracks.
 */
#ifndef PZ_FORMATS_CHROME_IMPORT_H
#define PZ_FORMATS_CHROME_IMPORT_H

#include "formats/chrome/arguments.h"
#include "formats/chrome/chrome.h"
#include "formats/chrome/parser.h"
#include "formats/sorter.h"

#define PZ_CHROME_OPEN_END INT64_MAX

/* These keep every difference of times within 64 bits. */
#define PZ_CHROME_TIME_MIN_NS INT64_C(-1000000000000000000)
#define PZ_CHROME_TIME_MAX_NS INT64_C(4000000000000000000)

/** A process, or a thread of one. It enters the trace with its first span. */
typedef struct pz_chrome_owner {
    uint32_t index, id;
    struct pz_chrome_owner *process; /* NULL for a process */
    int64_t number;
    char *name, *group;
    bool has_whole_spans;
    int64_t previous_start, previous_end;
    int64_t children_first; /* above 0 if its whole spans tend to come before their parents */
    int64_t start_step, duration_step; /* powers of ten that divide all of its zones' */
    uint64_t timed_events;
    int64_t rounding; /* how far its zones may overlap for no other reason; set once all are read */
} pz_chrome_owner;

/** A record of either sort. The name and the category, each with a NUL, and arguments follow. */
typedef struct pz_chrome_record {
    int64_t end;
    uint32_t thread; /* an owner's index */
    uint32_t site;   /* the exporting trace's id, or 0 */
    uint32_t level;  /* 1 + its depth where the file tells; otherwise the times decide */
    uint8_t kind, flags;
    bool is_end;
    bool binds_to_next; /* a flow's point that belongs to the next zone, not to the open one */
    bool is_nested;     /* see PZ_NESTED_ARGUMENT */
} pz_chrome_record;

typedef struct pz_chrome_item {
    pz_chrome_record record;
    const char *name, *category;
    pz_input arguments;
} pz_chrome_item;

typedef struct pz_chrome_importer {
    const pz_import_task *task;
    pz_writer *writer;
    pz_sorter *edges, *spans, *flow_points;
    GArray *flows; /* pz_chrome_flow: those of the item that was last decoded */
    GPtrArray *owners;
    GHashTable *owner_by_key;
    GHashTable *site_notes; /* an exported site's id to its arguments, as a GBytes */
    GHashTable *sites;      /* by signature */
    GString *signature, *owner_key;
    GByteArray *packed, *split;
    int64_t origin, end;

    /* What was skipped or mended. */
    pz_chrome_remarks remarks;
    uint64_t untimed, not_numbers, by_phase[256];
    uint64_t stray_ends, unfinished, overlapping, rounded, crowded, unnamed, cut_arguments,
        too_deep;
} pz_chrome_importer;

void pz_chrome_add_item(pz_chrome_importer *importer, pz_sorter *sorter, pz_sort_key key,
                        const pz_chrome_item *item);
pz_chrome_item pz_chrome_item_of(const uint8_t *bytes, size_t size);

/** In `spans`, each thread's zones, its messages and so on are a group. */
static inline uint64_t pz_chrome_group(pz_kind kind, const pz_chrome_owner *thread)
{
    bool of_process = kind == PZ_KIND_ASYNC || kind == PZ_KIND_PLOT;
    return (uint64_t)kind << 32 | (of_process ? thread->process : thread)->index;
}

typedef struct pz_chrome_data {
    pz_parameter parameters[PZ_SPAN_ARGUMENTS_MAX];
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    uint32_t count;
    uint16_t flags;
    pz_counts counts;
} pz_chrome_data;

/** Gives the site, and fills in the values that go with it. */
const pz_site_info *pz_chrome_decode(pz_chrome_importer *importer, const pz_chrome_item *item,
                                     pz_chrome_data *out);

/** Reads microseconds. */
bool pz_chrome_parse_time(const char *text, int64_t *ns);

/** The thread or, if `tid` is NULL, the process. It is made on first use. */
pz_chrome_owner *pz_chrome_find_owner(pz_chrome_importer *importer, const char *pid,
                                      const char *tid);

/** Fails if there are too many. */
pz_status pz_chrome_check_owners(const pz_chrome_importer *importer, pz_error *err);

/** The thread's id in the trace, which it enters if need be. */
uint32_t pz_chrome_thread_id(pz_chrome_importer *importer, pz_chrome_owner *thread);

/**
 * Fills `edges` and `spans` from the file, and finds the origin and the end of its time. `read` is
 * NULL for JSON.
 */
pz_status pz_chrome_read_events(pz_chrome_importer *importer, pz_chrome_reader *read,
                                pz_error *err);

/** Moves `edges` to `spans`. */
pz_status pz_chrome_pair_edges(pz_chrome_importer *importer, const pz_progress *progress,
                               pz_error *err);

/** Moves `spans` to the trace, and the points of flows to `flow_points`. */
pz_status pz_chrome_write_tracks(pz_chrome_importer *importer, const pz_progress *progress,
                                 pz_error *err);

#endif

/* SPDX-License-Identifier: MIT */
/* The spans that one node gives a scan. */
#ifndef PZ_STORE_READ_SPAN_LIST_H
#define PZ_STORE_READ_SPAN_LIST_H

#include "store/read/reader.h"
#include "store/read/scan.h"

typedef struct pz_span_list {
    pz_span *spans;
    uint32_t count;
    bool is_by_end;
    int64_t max_duration;
    /* Where in `spans` the span `first_id` + i is, plus 1; 0 if it ends later. */
    uint32_t *places, place_count;
    int64_t first_id;
    /* One of these owns the spans' words. */
    pz_events *events;
    GPtrArray *copies;
} pz_span_list;

void pz_span_list_release(void *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_span_list, pz_span_list_release)

/** The spans that end in a leaf, or NULL if it is damaged. */
pz_span_list *pz_span_list_of_leaf(pz_trace *trace, uint32_t track, const pz_node *leaf);

/** The slowest spans of those of a node's children that are gone, or NULL if none is gone. */
pz_span_list *pz_span_list_of_dropped(pz_trace *trace, uint32_t track, const pz_node *node,
                                      const GArray *children);

/** The stretch of the list, [*first, *end), outside which nothing passes the filter. */
void pz_span_list_narrow(const pz_span_list *list, const pz_scan_filter *filter, uint32_t *first,
                         uint32_t *end);

#endif

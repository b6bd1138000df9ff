/* SPDX-License-Identifier: MIT */
/* Ruling nodes out by their bounds and their totals. */
#include "store/read/filter.h"

pz_scan_filter pz_scan_all(pz_selection selection)
{
    return (pz_scan_filter){selection, INT64_MIN, INT64_MAX, 0, INT64_MAX, 0, INT64_MAX};
}

void pz_scan_overlapping(pz_scan_filter *filter, int64_t from, int64_t to)
{
    filter->selection.from = MAX(filter->selection.from, from);
    filter->start_to = MIN(filter->start_to, to);
}

void pz_filter_init(pz_filter *filter, pz_trace *trace, const pz_scan_filter *asked)
{
    *filter = (pz_filter){*asked, trace};
    pz_selection selection = asked->selection;
    uint32_t only = pz_span_track(asked->min_id);
    if (!selection.tracks && only == pz_span_track(asked->max_id)) {
        selection.tracks = &only;
        selection.track_count = pz_catalog_track(trace->catalog, only)->kind == selection.kind;
    }
    filter->tracks = pz_selected_tracks(trace, &selection);

    if (!asked->sites)
        return;
    for (size_t i = 0; i < asked->site_count; i++)
        filter->site_limit = MAX(filter->site_limit, MIN(asked->sites[i], PZ_SITES_MAX) + 1);
    filter->wanted_sites = g_malloc0(filter->site_limit + 1);
    for (size_t i = 0; i < asked->site_count; i++)
        if (asked->sites[i] <= PZ_SITES_MAX)
            filter->wanted_sites[asked->sites[i]] = 1;
}

void pz_filter_clear(pz_filter *filter)
{
    g_array_unref(filter->tracks);
    g_free(filter->wanted_sites);
    pz_site_totals_clear(&filter->scratch);
}

static int64_t longest_of_sites(pz_filter *filter, uint32_t track, const pz_node *node)
{
    g_autoptr(pz_columns) columns = pz_read_part(filter->trace, track, node, PZ_PART_TOTALS);
    pz_site_totals_reset(&filter->scratch);
    if (!columns || !pz_site_totals_decode(columns, false, &filter->scratch))
        return node->max_duration;

    int64_t longest = -1;
    for (uint32_t i = 0; i < filter->scratch.count; i++) {
        const pz_totals *row = &filter->scratch.rows[i];
        if (!pz_filter_wants_site(filter, row->site))
            continue;
        if (row->incomplete && !filter->asked.complete_only)
            return node->max_duration;
        if (row->count && row->min <= filter->asked.max_duration)
            longest = MAX(longest, row->max);
    }
    return longest;
}

int64_t pz_filter_longest(pz_filter *filter, uint32_t track, const pz_node *node)
{
    const pz_scan_filter *asked = &filter->asked;
    if (node->last_time < asked->selection.from || node->first_time >= asked->selection.to)
        return -1;
    if (asked->beginnings)
        return node->max_duration;
    if (node->span_count == 0 || node->last_time < asked->start_from ||
        node->min_start >= asked->start_to || node->max_duration < asked->min_duration ||
        pz_span_id(track, node->min_ordinal) > asked->max_id ||
        pz_span_id(track, node->end_ordinal) <= asked->min_id)
        return -1;

    int64_t longest =
        filter->wanted_sites ? longest_of_sites(filter, track, node) : node->max_duration;
    return longest < MAX(asked->min_duration, 0) ? -1 : MIN(longest, asked->max_duration);
}

/* SPDX-License-Identifier: MIT */
/* Joins each point of a flow to the one that last handed the work on. */
#include "formats/chrome/flows.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/notices.h"

/* It is in no UTF-8 text. */
#define MARK '\xfe'

enum {
    COMMIT_STEP = 1 << 18
};

typedef struct point {
    pz_chrome_flow flow;
    int64_t time, zone;
    uint32_t thread;
} point;

void pz_chrome_put_flow(GByteArray *arguments, const pz_chrome_flow *flow)
{
    char name[24];
    snprintf(name, sizeof name, "%c%c%" PRIx64, MARK, 'a' + flow->role, flow->key);
    pz_chrome_put_argument(arguments,
                           &(pz_chrome_argument){name, PZ_VALUE_UINT, {.uint = flow->id}});
}

bool pz_chrome_get_flow(const pz_chrome_argument *argument, pz_chrome_flow *flow)
{
    const char *name = argument->name;
    if (name[0] != MARK || name[1] < 'a' || name[1] > 'a' + PZ_FLOW_END ||
        argument->type != PZ_VALUE_UINT)
        return false;
    *flow = (pz_chrome_flow){strtoull(name + 2, NULL, 16), argument->value.uint, name[1] - 'a'};
    return true;
}

void pz_chrome_add_flow_point(pz_sorter *points, const pz_chrome_flow *flow, int64_t time,
                              uint32_t thread, int64_t zone)
{
    pz_sort_key key = {flow->key, flow->role == PZ_FLOW_PARENT ? INT64_MIN : time, flow->role,
                       (int64_t)pz_sorter_count(points)};
    point added = {*flow, time, zone, zone ? pz_span_track(zone) : thread};
    pz_sorter_add(points, key, &added, sizeof added);
}

static void write_flow(pz_writer *writer, GHashTable *tracks, const pz_site_info *site,
                       const point *from, const point *to)
{
    pz_track *track = g_hash_table_lookup(tracks, GUINT_TO_POINTER(to->thread));
    if (!track) {
        const pz_track_info *owner = pz_catalog_track(pz_writer_catalog(writer), to->thread);
        pz_track_info info = {.kind = PZ_KIND_FLOW,
                              .process = owner->process,
                              .thread = to->thread,
                              .tid = owner->tid};
        track = pz_writer_track(writer, pz_writer_define_track(writer, &info));
        g_hash_table_insert(tracks, GUINT_TO_POINTER(to->thread), track);
    }
    const pz_value values[] = {{.uint = to->flow.id},
                               {.uint = from->thread},
                               {.integer = from->zone},
                               {.integer = to->zone}};
    int64_t start = from->flow.role == PZ_FLOW_PARENT ? to->time : from->time;
    pz_track_add(track, site, start, to->time, 0, 0, values, NULL);
}

pz_status pz_chrome_write_flows(pz_sorter *points, pz_writer *writer, pz_error *err)
{
    static const pz_parameter parameters[] = {{"flow_id", PZ_VALUE_UINT},
                                              {"from_thread", PZ_VALUE_TRACK},
                                              {"from_zone", PZ_VALUE_SPAN},
                                              {"to_zone", PZ_VALUE_SPAN}};
    if (pz_sorter_count(points) == 0)
        return PZ_OK;
    const pz_site_info *site =
        pz_writer_define_site(writer, &(pz_site_info){.kind = PZ_KIND_FLOW,
                                                      .name = "flow",
                                                      .parameter_count = G_N_ELEMENTS(parameters),
                                                      .parameters = parameters});
    g_autoptr(GHashTable) tracks = g_hash_table_new(NULL, NULL);
    point from = {0}, next;
    bool has_from = false, is_joined = false;
    uint64_t alone = 0, done = 0;
    for (const pz_sort_record *record; (record = pz_sorter_next(points));) {
        memcpy(&next, record->bytes, sizeof next);
        pz_flow_role role = next.flow.role;
        has_from = has_from && from.flow.key == next.flow.key && role > PZ_FLOW_START;
        if (has_from)
            write_flow(writer, tracks, site, &from, &next);

        /* A point is alone until a later one joins it. */
        bool hands_on = role <= PZ_FLOW_STEP;
        alone += (uint64_t)!has_from - (has_from && !is_joined);
        is_joined = has_from;
        if (hands_on)
            from = next;
        has_from = hands_on || (has_from && role != PZ_FLOW_END);
        if (++done % COMMIT_STEP == 0)
            PZ_TRY(pz_writer_commit(writer, err));
    }
    pz_notice_count(writer, "skipped flow events that no other joins", alone);
    return pz_sorter_status(points, err);
}

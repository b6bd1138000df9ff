/* SPDX-License-Identifier: MIT */
/* Each pair of a zone's site and a site of values is joined once, and remembered. */
#include "ingest/kinds/late_values.h"

#include <stdio.h>

#include "ingest/names/naming.h"
#include "ingest/names/sites.h"
#include "store/span.h"

enum {
    PLAIN_MAX = PZ_SPAN_ARGUMENTS_MAX - 2, /* leaves room for a stack and for suspended time */
    JOINS_KEPT = 1 << 16
};

#define SUSPENDED_SITE UINT32_MAX /* in place of a stream's site */

typedef struct join {
    uint64_t key;
    uint32_t site;
    /* Where each value goes among the new site's; PZ_NO_PARAMETER if it is left out. */
    uint8_t old_places[PZ_SPAN_ARGUMENTS_MAX], new_places[PZ_FORMAT_MAX_PARAMETERS];
} join;

/* As the format's parser calls a value that has no name: "arg0", "arg1_precision". */
static bool is_unnamed(const char *name)
{
    return g_str_has_prefix(name, "arg") && g_ascii_isdigit(name[3]);
}

static uint32_t place_of(const pz_parameter_list *list, const char *name)
{
    uint32_t place = 0;
    while (place < list->count && strcmp(list->items[place].name, name) != 0)
        place++;
    return place;
}

/* A value with a name takes the place of an earlier one. Others are numbered on. */
static uint8_t add_parameter(pz_parameter_list *list, pz_parameter added)
{
    uint32_t place = is_unnamed(added.name) ? list->count : place_of(list, added.name);
    if (place >= PLAIN_MAX)
        return PZ_NO_PARAMETER;
    for (uint32_t number = place;
         is_unnamed(added.name) && place_of(list, added.name) < list->count; number++) {
        snprintf(list->names[place], sizeof list->names[place], "arg%u", number);
        added.name = list->names[place];
    }
    list->items[place] = added;
    list->count += place == list->count;
    return (uint8_t)place;
}

static bool takes_in_order(const char *text, uint32_t count)
{
    pz_format format;
    pz_format_parse(text, &format);
    return format.parameter_count == count && !strchr(text, '$');
}

static bool has_same_types(const pz_site_info *old, const pz_parameter_list *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (old->parameters[i].type != list->items[i].type)
            return false;
    return true;
}

/* The two formats end to end, if they then print each value once; else "", for name=value. */
static char *join_formats(const pz_site_info *old, uint32_t old_count, const char *added,
                          uint32_t added_count, const pz_parameter_list *list)
{
    if (!*added || (added_count > 0 && list->count == old_count && has_same_types(old, list)) ||
        (added_count == 0 && g_str_has_suffix(old->format, added)))
        return g_strdup(old->format);

    g_autofree char *both = g_strconcat(old->format, *old->format ? " " : "", added, NULL);
    bool holds = list->count == old_count + added_count && takes_in_order(old->format, old_count) &&
                 takes_in_order(both, list->count) && strlen(both) <= PZ_RECORD_MAX_STRING_BYTES;
    return holds ? g_steal_pointer(&both) : g_strdup("");
}

static uint32_t define_like(pz_stream *stream, const pz_site_info *old, pz_site_info info,
                            const pz_parameter_list *list)
{
    info.id = 0;
    info.parameter_count = list->count;
    info.parameters = list->items;
    return info.name == old->name ? pz_naming_define_variant(stream->parts.ingest, old, &info)->id
                                  : pz_ingest_define_site(stream->parts.ingest, &info)->id;
}

static void join_values(pz_stream *stream, const pz_site_info *old, const pz_stream_site *source,
                        join *made)
{
    pz_parameter_list list = {0}, added = {0};
    const char *added_format = pz_stream_site_list_values(source, &added);
    uint32_t old_count = 0;

    for (; old_count < old->parameter_count && old->parameters[old_count].type < PZ_VALUE_PATH;
         old_count++) {
        made->old_places[old_count] = (uint8_t)list.count;
        list.items[list.count++] = old->parameters[old_count];
    }
    for (uint32_t i = 0; i < added.count; i++)
        if ((made->new_places[i] = add_parameter(&list, added.items[i])) == PZ_NO_PARAMETER)
            pz_ingest_notice(stream->parts.ingest,
                             "a zone keeps %d values; later ones were left out", PLAIN_MAX);
    g_autofree char *format = join_formats(old, old_count, added_format, added.count, &list);

    for (uint32_t i = old_count; i < old->parameter_count; i++) {
        made->old_places[i] = (uint8_t)list.count;
        if (list.count < PZ_SPAN_ARGUMENTS_MAX)
            list.items[list.count++] = old->parameters[i];
    }
    pz_site_info info = *old;
    info.format = format;
    info.name = *source->texts ? source->texts : old->name;
    info.colour = source->colour ? source->colour : old->colour;
    made->site = define_like(stream, old, info, &list);
}

static void join_suspended(pz_stream *stream, const pz_site_info *old, join *made)
{
    pz_parameter_list list = {0};
    for (; list.count < MIN(old->parameter_count, PZ_SPAN_ARGUMENTS_MAX - 1); list.count++) {
        made->old_places[list.count] = (uint8_t)list.count;
        list.items[list.count] = old->parameters[list.count];
    }
    made->new_places[0] = (uint8_t)list.count;
    list.items[list.count++] = (pz_parameter){"pz_suspended_ns", PZ_VALUE_SUSPENDED};
    made->site = define_like(stream, old, *old, &list);
}

/* With `source` NULL it is for suspended time. NULL if there is no memory for another site. */
static const join *find_join(pz_stream *stream, const pz_site_info *old,
                             const pz_stream_site *source)
{
    GHashTable *joins = stream->parts.joined_sites;
    uint64_t key = (uint64_t)old->id << 32 | (source ? source->id : SUSPENDED_SITE);
    join *found = g_hash_table_lookup(joins, &key);
    if (found || !pz_ingest_has_room(stream->parts.ingest))
        return found;
    if (g_hash_table_size(joins) == JOINS_KEPT)
        g_hash_table_remove_all(joins);

    found = g_new(join, 1);
    memset(found, PZ_NO_PARAMETER, sizeof *found);
    found->key = key;
    if (source)
        join_values(stream, old, source, found);
    else
        join_suspended(stream, old, found);
    g_hash_table_add(joins, found);
    return found;
}

static void amend(pz_stream *stream, pz_thread *thread, uint32_t depth,
                  const pz_stream_site *source, const pz_value *added, uint32_t added_count)
{
    pz_track *track = thread->parts.zones;
    if (depth == 0 || depth > MIN(track->depth, thread->parts.open_capacity))
        return;

    pz_zone_reference *zone = &thread->parts.open[depth - 1];
    const pz_site_info *old = pz_catalog_site(pz_stream_catalog(stream), zone->site);
    const join *joined = find_join(stream, old, source);
    if (!joined || !joined->site) {
        pz_ingest_lose(stream->parts.ingest, 1);
        return;
    }

    pz_value old_values[PZ_SPAN_ARGUMENTS_MAX], values[PZ_NO_PARAMETER + 1];
    g_autofree pz_span *before = old->shape ? pz_track_open_zone(track, depth - 1, zone) : NULL;
    if (before && pz_span_arguments(before, old, old_values) != old->parameter_count)
        return;
    for (uint32_t i = 0; before && i < old->parameter_count; i++)
        values[joined->old_places[i]] = old_values[i];
    for (uint32_t i = 0; i < added_count; i++)
        values[joined->new_places[i]] = added[i];
    pz_track_amend(track, depth - 1, zone, pz_catalog_site(pz_stream_catalog(stream), joined->site),
                   values);
}

bool pz_late_values_add(pz_stream *stream, pz_thread *thread, const pz_wire_event *event)
{
    pz_bytes data = event->data;
    uint32_t id, depth = thread->parts.zones->depth;
    if (!pz_bytes_take(&data, &id, sizeof id) ||
        (event->op == PZ_OP_VALUES_AT && !pz_bytes_take(&data, &depth, sizeof depth)))
        return false;

    const pz_stream_site *source = pz_sites_need(stream, id);
    pz_value values[PZ_FORMAT_MAX_PARAMETERS];
    if (!pz_site_read_values(source, data, values))
        return false;
    /* A site that was lost has a name made up for it, which the zone must not take. */
    if (source->is_made_up || (event->op == PZ_OP_VALUES_AT && thread->depth_unknown))
        pz_ingest_lose(stream->parts.ingest, 1);
    else
        amend(stream, thread, depth, source, values, source->value_count);
    return true;
}

void pz_late_values_set_suspended(pz_stream *stream, pz_thread *thread, int64_t suspended)
{
    amend(stream, thread, thread->parts.zones->depth, NULL, &(pz_value){.integer = suspended}, 1);
}

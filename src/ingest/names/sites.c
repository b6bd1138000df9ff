/* SPDX-License-Identifier: MIT */
/* Sites, and the values that their formats call for. */
#include "ingest/names/sites.h"

#include <stdio.h>

#include "ingest/kinds/frames.h"
#include "ingest/names/modules.h"
#include "ingest/names/naming.h"

const pz_layout pz_site_layout = PZ_LAYOUT(
    sizeof(pz_stream_site), PZ_SAVED_ARRAY(1, pz_stream_site, defined, uint32_t),
    PZ_SAVED(2, pz_stream_site, address), PZ_SAVED(3, pz_stream_site, module),
    PZ_SAVED(4, pz_stream_site, id), PZ_SAVED(5, pz_stream_site, line),
    PZ_SAVED(6, pz_stream_site, value_count), PZ_SAVED(7, pz_stream_site, has_strings),
    PZ_SAVED_ARRAY(8, pz_stream_site, types, uint8_t),
    PZ_SAVED_ARRAY(9, pz_stream_site, unused_bits, uint8_t), PZ_SAVED(11, pz_stream_site, colour),
    PZ_SAVED(12, pz_stream_site, is_made_up), PZ_SAVED_TAIL_BYTES(10, pz_stream_site, texts));

static pz_value_type type_of(pz_field_type type)
{
    static const pz_value_type types[] = {[PZ_FIELD_SIGNED] = PZ_VALUE_INT,
                                          [PZ_FIELD_UNSIGNED] = PZ_VALUE_UINT,
                                          [PZ_FIELD_POINTER] = PZ_VALUE_POINTER,
                                          [PZ_FIELD_DOUBLE] = PZ_VALUE_DOUBLE,
                                          [PZ_FIELD_STRING] = PZ_VALUE_STRING};
    return types[type];
}

static void read_format(pz_stream_site *site, const char *text)
{
    pz_format format;
    pz_format_parse(text, &format);
    site->value_count = (uint8_t)format.parameter_count;
    for (uint32_t i = 0; i < format.parameter_count; i++) {
        bool is_int = format.parameters[i] == PZ_PARAMETER_INT ||
                      format.parameters[i] == PZ_PARAMETER_UNSIGNED;
        site->types[i] = PZ_VALUE_INT;
        site->unused_bits[i] = is_int ? 32 : 0;
    }
    for (uint32_t i = 0; i < format.field_count; i++) {
        const pz_format_field *field = &format.fields[i];
        site->types[field->parameter] = (uint8_t)type_of(field->type);
        site->has_strings |= field->type == PZ_FIELD_STRING;
        if (field->bits < 64 && field->type <= PZ_FIELD_UNSIGNED)
            site->unused_bits[field->parameter] = 64 - field->bits;
    }
}

static pz_stream_site *keep(pz_stream *stream, const pz_site_record *record)
{
    const char *texts[] = {record->name, record->function, record->file, record->group,
                           record->format};
    size_t size = sizeof(pz_stream_site);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        size += strnlen(texts[i], PZ_RECORD_MAX_STRING_BYTES) + 1;
    pz_stream_site *site =
        pz_saved_map_put(pz_stream_map_of(stream, PZ_MAP_SITES), PZ_KEY(0, record->id), size);
    char *at = site->texts, *format = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        format = at;
        at = stpncpy(at, texts[i], strnlen(texts[i], PZ_RECORD_MAX_STRING_BYTES)) + 1;
    }
    site->id = (uint32_t)record->id;
    site->line = (uint32_t)record->line;
    site->colour = record->colour & 0xffffff;
    site->address = record->address;
    site->module = record->module;
    read_format(site, format);
    return site;
}

static pz_stream_site *keep_named(pz_stream *stream, uint32_t id, const char *name)
{
    pz_stream_site *site = keep(
        stream, &(pz_site_record){
                    .id = id, .name = name, .function = "", .file = "", .group = "", .format = ""});
    site->is_made_up = true;
    return site;
}

static pz_stream_site *find(pz_stream *stream, uint64_t id)
{
    return pz_saved_map_find(pz_stream_map_of(stream, PZ_MAP_SITES), PZ_KEY(0, id));
}

static bool has_room(pz_stream *stream, uint64_t id)
{
    if (id > PZ_INGEST_SITES_MAX)
        pz_ingest_notice(stream->parts.ingest, "sites past the first %d share one name",
                         PZ_INGEST_SITES_MAX);
    return id > 0 && id <= PZ_INGEST_SITES_MAX && pz_ingest_has_room(stream->parts.ingest);
}

void pz_sites_add(pz_stream *stream, const pz_site_record *record)
{
    if (!find(stream, record->id) && has_room(stream, record->id))
        keep(stream, record);
}

pz_stream_site *pz_sites_need(pz_stream *stream, uint32_t id)
{
    pz_stream_site *site = find(stream, id);
    if (site)
        return site;
    if (has_room(stream, id)) {
        char name[48];
        snprintf(name, sizeof name, "(site %u, name lost)", id);
        return keep_named(stream, id, name);
    }
    site = find(stream, 0);
    return site ? site : keep_named(stream, 0, "(other sites)");
}

bool pz_site_read_strings(const pz_stream_site *site, pz_bytes strings, pz_value *values)
{
    for (size_t i = 0; i < site->value_count; i++) {
        uint64_t length = values[i].uint;
        if (site->types[i] != PZ_VALUE_STRING)
            continue;
        if (length == PZ_NULL_STRING) {
            values[i] = (pz_value){.string = {NULL, 0}};
            continue;
        }
        if (length > strings.bytes)
            return false;
        values[i] = (pz_value){.string = {(const char *)strings.data, length}};
        strings = (pz_bytes){strings.data + length, strings.bytes - length};
    }
    return true;
}

static void name_parameter(pz_parameter_list *list, int index, const char *name, const char *suffix)
{
    if (index >= 0)
        snprintf(list->names[index], sizeof list->names[index], "%s%s", name, suffix);
}

static void list_values(const pz_stream_site *site, const char *text, pz_parameter_list *list)
{
    pz_format format;
    pz_format_parse(text, &format);
    for (uint32_t i = 0; i < format.field_count; i++) {
        const pz_format_field *field = &format.fields[i];
        name_parameter(list, field->width_parameter, field->name, "_width");
        name_parameter(list, field->precision_parameter, field->name, "_precision");
        name_parameter(list, field->parameter, field->name, "");
    }
    for (uint32_t i = 0; i < site->value_count; i++)
        list->items[list->count++] = (pz_parameter){list->names[i], site->types[i]};
}

static const char *next_text(const char *text)
{
    return text + strlen(text) + 1;
}

const char *pz_stream_site_list_values(const pz_stream_site *site, pz_parameter_list *list)
{
    const char *format = next_text(next_text(next_text(next_text(site->texts))));
    list_values(site, format, list);
    return format;
}

/* A column `zone_id` is given the innermost zone. False if there is no such kind. */
static bool make_plain(pz_stream *stream, pz_site_info *info, pz_parameter_list *list)
{
    const pz_kind_info *kind = pz_catalog_kind_named(pz_stream_catalog(stream), info->group);
    if (!kind || kind->id >= PZ_KIND_COUNT || kind->shape == PZ_NESTED_SPANS)
        return false;
    pz_site_info own = pz_kind_site(kind, "");
    if (pz_site_parameter(&own, "zone") != PZ_NO_PARAMETER)
        list->items[list->count++] = (pz_parameter){"zone", PZ_VALUE_SPAN};
    info->kind = kind->id;
    info->group = "";
    return true;
}

/* A place in the program, with the values that its format calls for. */
static const pz_site_info *define_place(pz_stream *stream, const pz_stream_site *site,
                                        pz_site_use use, bool with_values)
{
    pz_site_info info = {
        .kind = PZ_KIND_ZONE, .name = site->texts, .line = site->line, .colour = site->colour};
    info.function = next_text(info.name);
    info.file = next_text(info.function);
    info.group = next_text(info.file);
    const char *format = next_text(info.group);

    pz_parameter_list list = {0};
    if (with_values || site->value_count == 0) {
        info.format = format;
        list_values(site, format, &list);
    }
    if (use == PZ_USE_ZONE_WITH_STACK) {
        list.items[list.count++] = (pz_parameter){"stack", PZ_VALUE_STACK};
    } else if (use == PZ_USE_MESSAGE) {
        info.kind = PZ_KIND_MESSAGE;
        info.name = *info.name ? info.name : format;
    } else if (use == PZ_USE_ASYNC) {
        const pz_kind_info *async = pz_catalog_kind(pz_stream_catalog(stream), PZ_KIND_ASYNC);
        info.kind = async->id;
        for (uint32_t i = 0; i < async->parameter_count; i++)
            list.items[list.count++] = async->parameters[i];
    } else if (use == PZ_USE_PLAIN && !make_plain(stream, &info, &list)) {
        pz_ingest_notice(stream->parts.ingest,
                         "events of a kind that this perfzone cannot record were left out; "
                         "it may be older than the program's library");
        return pz_catalog_site(pz_stream_catalog(stream), 0);
    }
    info.parameter_count = list.count;
    info.parameters = list.items;
    if (site->address && !*info.name)
        return pz_naming_define_site(stream->parts.ingest, &info,
                                     pz_modules_place_in(stream, site->module, site->address));
    info.name = *info.name ? info.name : "(unnamed)";
    return pz_ingest_define_site(stream->parts.ingest, &info);
}

static const pz_site_info *define(pz_stream *stream, const pz_stream_site *site, pz_site_use use,
                                  bool with_values)
{
    const char *name = *site->texts ? site->texts : "(unnamed)";
    switch (use) {
    case PZ_USE_PLOT:
        return pz_stream_kind_site(stream, PZ_KIND_PLOT, name, "");
    case PZ_USE_FRAME:
        return pz_frames_site(stream, name, false, false);
    case PZ_USE_POOL:
        return pz_stream_kind_site(stream, PZ_KIND_ALLOCATION,
                                   site->id && *site->texts ? site->texts : "heap", "");
    default:
        return define_place(stream, site, use, with_values);
    }
}

/* The table grows only with the sites that exist, so that a wild id cannot inflate it. */
static void show_to_zone_loop(pz_stream *stream, const pz_stream_site *site,
                              const pz_site_info *info, bool with_values)
{
    pz_stream_parts *parts = &stream->parts;
    if (site->id >= parts->zone_site_count) {
        if (site->id > 2 * pz_saved_map_count(pz_stream_map_of(stream, PZ_MAP_SITES)) + 1024)
            return;
        uint32_t count = 2 * site->id + 64;
        parts->zone_sites = g_renew(pz_zone_sites, parts->zone_sites, count);
        memset(parts->zone_sites + parts->zone_site_count, 0,
               (count - parts->zone_site_count) * sizeof *parts->zone_sites);
        parts->zone_site_count = count;
    }
    pz_zone_sites *shown = &parts->zone_sites[site->id];
    shown->source = site;
    *(with_values ? &shown->with_values : &shown->bare) = info->id;
    if (with_values)
        shown->shape = info->shape;
}

const pz_site_info *pz_stream_site_define(pz_stream *stream, pz_stream_site *site, pz_site_use use,
                                          bool with_values)
{
    uint32_t *id = &site->defined[use][with_values];
    if (*id == 0) {
        *id = define(stream, site, use, with_values)->id;
        pz_saved_map_touch(pz_stream_map_of(stream, PZ_MAP_SITES), site);
    }
    const pz_site_info *info = pz_catalog_site(pz_stream_catalog(stream), *id);
    if (use == PZ_USE_ZONE)
        show_to_zone_loop(stream, site, info, with_values);
    return info;
}

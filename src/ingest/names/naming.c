/* SPDX-License-Identifier: MIT */
/* Until its symbols are at hand an address is called MODULE+0xOFFSET, and is kept on a list. */
#include "ingest/names/naming.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum {
    STACK_FRAMES_MAX = 128
};

/* The scopes of PZ_MAP_UNNAMED. Its values are arrays of `spot`. */
enum {
    UNNAMED_SITE,
    UNNAMED_STACK
};

typedef struct spot {
    pz_place place;
    bool waiting;
} spot;

static const pz_layout spot_layout =
    PZ_LAYOUT(sizeof(spot), PZ_SAVED(1, spot, place.file), PZ_SAVED(2, spot, place.address),
              PZ_SAVED(3, spot, waiting));

const pz_layout pz_unnamed_layout = PZ_LAYOUT_OF_ARRAY(spot_layout);

static void remember(pz_ingest *ingest, pz_saved_map_key key, const spot *spots, size_t count)
{
    pz_saved_map *unnamed = &ingest->maps[PZ_MAP_UNNAMED];
    bool waiting = false;
    for (size_t i = 0; i < count; i++)
        waiting |= spots[i].waiting;
    void *known = pz_saved_map_find(unnamed, key);
    if (waiting && key.id != 0)
        memcpy(pz_saved_map_put(unnamed, key, count * sizeof *spots), spots, count * sizeof *spots);
    else if (known)
        pz_saved_map_remove(unnamed, known);
}

static char *name_by_offset(pz_ingest *ingest, pz_place place)
{
    const char *name = pz_module_files_path(ingest, place.file);
    for (const char *separator; (separator = strpbrk(name, "/\\"));)
        name = separator + 1;
    return g_strdup_printf("%s%s0x%" PRIx64, name, *name ? "+" : "", place.address);
}

static char *name_variable(pz_ingest *ingest, pz_place place)
{
    uint64_t address = place.address;
    pz_symbol symbol;
    if (!pz_module_files_symbol_at(ingest, place, false, &symbol))
        return NULL;
    /* GCC numbers the statics of a function, as in "lock.0". */
    int length = (int)strlen(symbol.name);
    const char *dot = strrchr(symbol.name, '.');
    if (dot && dot[1] && dot[1 + strspn(dot + 1, "0123456789")] == '\0')
        length = (int)(dot - symbol.name);
    if (address == symbol.start)
        return g_strndup(symbol.name, (gsize)length);
    return g_strdup_printf("%.*s+0x%" PRIx64, length, symbol.name, address - symbol.start);
}

const pz_site_info *pz_naming_define_site(pz_ingest *ingest, const pz_site_info *site,
                                          pz_place place)
{
    spot named = {place, pz_module_files_may_arrive(ingest, place.file)};
    pz_site_info info = *site;
    g_autofree char *name = NULL;
    pz_symbol function;
    pz_source_line source;
    if (site->kind != PZ_KIND_ZONE) {
        name = name_variable(ingest, place);
    } else if (pz_module_files_symbol_at(ingest, place, true, &function)) {
        info.function = name = g_strdup(function.name);
        if (pz_module_files_line_at(ingest, place, &source)) {
            info.file = source.file;
            info.line = source.line;
        }
    }
    if (!name)
        name = name_by_offset(ingest, place);
    info.name = name;
    const pz_site_info *defined = pz_ingest_define_site(ingest, &info);
    remember(ingest, PZ_KEY(UNNAMED_SITE, defined->id), &named, 1);
    return defined;
}

static uint32_t define_stack(pz_ingest *ingest, uint32_t id, spot *spots, size_t count)
{
    pz_stack_frame frames[STACK_FRAMES_MAX];
    for (size_t i = 0; i < count; i++) {
        pz_place place = spots[i].place;
        pz_stack_frame *frame = &frames[i];
        *frame = (pz_stack_frame){place.address, pz_module_files_path(ingest, place.file), "", ""};
        spots[i].waiting = pz_module_files_may_arrive(ingest, place.file);
        /* A return address may lie in the next line, or past the end of the function. */
        pz_place call = {place.file, place.address - 1};
        pz_symbol function;
        pz_source_line source;
        if (pz_module_files_symbol_at(ingest, call, true, &function))
            frame->function = function.name;
        if (pz_module_files_line_at(ingest, call, &source)) {
            frame->file = source.file;
            frame->line = source.line;
        }
        ingest->facts->defined_bytes +=
            sizeof *frame + strlen(frame->module) + strlen(frame->function) + strlen(frame->file);
    }
    id = pz_writer_define_stack(ingest->writer, &(pz_stack_info){id, (uint32_t)count, frames});
    remember(ingest, PZ_KEY(UNNAMED_STACK, id), spots, count);
    return id;
}

static void place_frames(pz_stream *stream, pz_bytes addresses, int64_t time, spot *spots,
                         size_t count)
{
    memset(spots, 0, count * sizeof *spots);
    for (size_t i = 0; i < count; i++) {
        uint64_t address;
        memcpy(&address, addresses.data + i * sizeof address, sizeof address);
        spots[i].place = pz_modules_place_frame(stream, address, time);
    }
}

uint32_t pz_naming_stack(pz_stream *stream, pz_bytes addresses, int64_t time)
{
    pz_ingest *ingest = stream->parts.ingest;
    size_t count = MIN(addresses.bytes / sizeof(uint64_t), STACK_FRAMES_MAX);
    pz_saved_map *stacks = pz_stream_map_of(stream, PZ_MAP_STACKS);
    pz_saved_map_key key =
        PZ_KEY(stream->module_generation, XXH3_64bits(addresses.data, count * sizeof(uint64_t)));
    spot spots[STACK_FRAMES_MAX];
    /* Before an unload, the same addresses may have meant other code. */
    if (time <= stream->parts.last_unload) {
        place_frames(stream, addresses, time, spots, count);
        key = PZ_KEY(0, XXH3_64bits(spots, count * sizeof *spots));
    }
    const uint32_t *known = pz_saved_map_find(stacks, key);
    if (known)
        return *known;
    if (pz_saved_map_count(stacks) >= PZ_INGEST_STACKS_MAX) {
        pz_ingest_notice(ingest, "call stacks past the first %d different ones were left out",
                         PZ_INGEST_STACKS_MAX);
        return 0;
    }
    if (count == 0 || !pz_ingest_has_room(ingest))
        return 0;

    place_frames(stream, addresses, time, spots, count);
    uint32_t id = define_stack(ingest, 0, spots, count);
    *(uint32_t *)pz_saved_map_put(stacks, key, sizeof id) = id;
    return id;
}

void pz_naming_retry(pz_ingest *ingest)
{
    g_autoptr(GPtrArray) unnamed = pz_saved_map_list(&ingest->maps[PZ_MAP_UNNAMED]);
    for (guint i = 0; i < unnamed->len; i++) {
        pz_saved_map_key key = pz_saved_map_key_of(unnamed->pdata[i]);
        spot spots[STACK_FRAMES_MAX];
        size_t count = MIN(pz_saved_map_size_of(unnamed->pdata[i]), sizeof spots) / sizeof *spots;
        memcpy(spots, unnamed->pdata[i], count * sizeof *spots);
        bool arrived = false;
        for (size_t at = 0; at < count; at++)
            arrived |=
                spots[at].waiting && !pz_module_files_may_arrive(ingest, spots[at].place.file);
        if (arrived && key.scope == UNNAMED_STACK)
            define_stack(ingest, (uint32_t)key.id, spots, count);
        else if (arrived)
            pz_naming_define_site(
                ingest, pz_catalog_site(pz_writer_catalog(ingest->writer), (uint32_t)key.id),
                spots[0].place);
    }
}

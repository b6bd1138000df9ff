/* SPDX-License-Identifier: MIT */
/* Modules belong to a stream; their files, in module_files.c, to the whole trace. */
#include "ingest/names/modules.h"

typedef struct module {
    uint64_t start, end, bias, file;
    int64_t unloaded;
} module;

const pz_layout pz_module_layout =
    PZ_LAYOUT(sizeof(module), PZ_SAVED(1, module, start), PZ_SAVED(2, module, end),
              PZ_SAVED(3, module, bias), PZ_SAVED(4, module, file), PZ_SAVED(5, module, unloaded));

/* An unloaded module stays listed, even once its addresses are reused: its events may still come.
 */
static void list_module(pz_stream *stream, module *added)
{
    GPtrArray *modules = stream->parts.modules;
    guint oldest_unloaded = modules->len / 2;
    for (guint i = modules->len; i-- > 0;) {
        const module *other = modules->pdata[i];
        if (other->unloaded != INT64_MAX)
            oldest_unloaded = i;
        else if (other->start < added->end && added->start < other->end)
            g_ptr_array_remove_index(modules, i);
    }
    if (modules->len == PZ_INGEST_MODULES_MAX)
        g_ptr_array_remove_index(modules, oldest_unloaded);
    g_ptr_array_add(modules, added);
    if (added->unloaded != INT64_MAX)
        stream->parts.last_unload = MAX(stream->parts.last_unload, added->unloaded);
}

static module *find_module(pz_stream *stream, uint64_t id)
{
    return pz_saved_map_find(pz_stream_map_of(stream, PZ_MAP_MODULES), PZ_KEY(0, id));
}

void pz_modules_add(pz_stream *stream, const pz_module_record *record)
{
    pz_ingest *ingest = stream->parts.ingest;
    if (find_module(stream, record->id) || !pz_ingest_has_room(ingest))
        return;
    module *added = pz_saved_map_put(pz_stream_map_of(stream, PZ_MAP_MODULES),
                                     PZ_KEY(0, record->id), sizeof *added);
    *added = (module){record->start, record->end, record->bias, pz_module_files_add(ingest, record),
                      INT64_MAX};
    list_module(stream, added);
    stream->module_generation++;
    if (ingest->options.on_module)
        ingest->options.on_module(ingest->options.context, pz_saved_map_key_of(stream).id, record);
}

void pz_modules_end(pz_stream *stream, const pz_ending_record *record)
{
    module *ended = find_module(stream, record->id);
    if (ended) {
        ended->unloaded = pz_stream_time(stream, record->ticks);
        pz_saved_map_touch(pz_stream_map_of(stream, PZ_MAP_MODULES), ended);
        stream->parts.last_unload = MAX(stream->parts.last_unload, ended->unloaded);
    }
}

void pz_modules_add_symbol(pz_stream *stream, const pz_symbol_record *record)
{
    const module *holder = find_module(stream, record->module);
    if (holder)
        pz_module_files_add_symbol(stream->parts.ingest, holder->file, record);
}

void pz_modules_restore(pz_stream *stream)
{
    g_autoptr(GPtrArray) modules = pz_saved_map_list(pz_stream_map_of(stream, PZ_MAP_MODULES));
    for (guint i = 0; i < modules->len; i++)
        list_module(stream, modules->pdata[i]);
}

static pz_place place_in(const module *holder, uint64_t address)
{
    return holder ? (pz_place){holder->file, address - holder->bias} : (pz_place){0, address};
}

pz_place pz_modules_place_in(pz_stream *stream, uint64_t id, uint64_t address)
{
    return place_in(find_module(stream, id), address);
}

/* Of the modules that have held the address, the first to be seen unloaded after that time. */
static const module *holder_of(pz_stream *stream, uint64_t address, int64_t time, bool *has_rival)
{
    const module *holder = NULL;
    *has_rival = false;
    for (guint i = 0; i < stream->parts.modules->len; i++) {
        const module *candidate = stream->parts.modules->pdata[i];
        if (address < candidate->start || address >= candidate->end || time > candidate->unloaded)
            continue;
        *has_rival |=
            holder && (holder->file != candidate->file || holder->bias != candidate->bias);
        if (!holder || candidate->unloaded < holder->unloaded)
            holder = candidate;
    }
    return holder;
}

pz_place pz_modules_place_frame(pz_stream *stream, uint64_t address, int64_t time)
{
    bool has_rival;
    return place_in(holder_of(stream, address, time, &has_rival), address);
}

pz_place pz_modules_place(pz_stream *stream, uint64_t address, int64_t time)
{
    bool has_rival;
    const module *holder = holder_of(stream, address, time, &has_rival);
    return place_in(has_rival ? NULL : holder, address);
}

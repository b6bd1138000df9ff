/* SPDX-License-Identifier: MIT */
/* Modules belong to a stream; their files, and the symbols in them, to the whole trace. */
#include "ingest/modules.h"

#include <string.h>
#include <xxhash.h>

typedef struct module {
    uint64_t start, end, bias, file;
    int64_t unloaded;
} module;

typedef struct module_file {
    pz_build_id build_id;
    char paths[]; /* its own, then its PDB's */
} module_file;

static const pz_layout build_id_layout =
    PZ_LAYOUT(sizeof(pz_build_id), PZ_SAVED(1, pz_build_id, size),
              PZ_SAVED_ARRAY(2, pz_build_id, bytes, uint8_t));

const pz_layout pz_module_file_layout =
    PZ_LAYOUT(sizeof(module_file), PZ_SAVED_STRUCT(1, module_file, build_id, build_id_layout),
              PZ_SAVED_TAIL_BYTES(2, module_file, paths));

const pz_layout pz_module_layout =
    PZ_LAYOUT(sizeof(module), PZ_SAVED(1, module, start), PZ_SAVED(2, module, end),
              PZ_SAVED(3, module, bias), PZ_SAVED(4, module, file), PZ_SAVED(5, module, unloaded));

static const module_file *find_file(pz_ingest *ingest, uint64_t file)
{
    return pz_ledger_find(&ingest->ledgers[PZ_LEDGER_MODULE_FILES], PZ_KEY(0, file));
}

static uint64_t keep_file(pz_ingest *ingest, const pz_module_record *record)
{
    pz_build_id id = pz_build_id_of(record->build_id.data, record->build_id.bytes);
    size_t length = strlen(record->path);
    uint64_t key = XXH3_64bits_withSeed(record->path, length, XXH3_64bits(id.bytes, id.size)) | 1;
    if (!find_file(ingest, key)) {
        module_file *file = pz_ledger_put(&ingest->ledgers[PZ_LEDGER_MODULE_FILES], PZ_KEY(0, key),
                                          sizeof *file + length + strlen(record->debug_path) + 2);
        file->build_id = id;
        stpcpy(stpcpy(file->paths, record->path) + 1, record->debug_path);
    }
    return key;
}

/* An unloaded module stays listed until its addresses are reused: its events may still come. */
static void list_module(pz_stream *stream, module *added)
{
    GPtrArray *modules = stream->parts.modules;
    for (guint i = modules->len; i-- > 0;) {
        const module *other = modules->pdata[i];
        if (other->start < added->end && added->start < other->end)
            g_ptr_array_remove_index(modules, i);
    }
    if (modules->len == PZ_INGEST_MODULES_MAX)
        g_ptr_array_remove_index(modules, modules->len / 2);
    g_ptr_array_add(modules, added);
}

static module *find_module(pz_stream *stream, uint64_t id)
{
    return pz_ledger_find(pz_stream_table(stream, PZ_LEDGER_MODULES), PZ_KEY(0, id));
}

void pz_modules_add(pz_stream *stream, const pz_module_record *record)
{
    pz_ingest *ingest = stream->parts.ingest;
    if (find_module(stream, record->id) || !pz_ingest_has_room(ingest))
        return;
    module *added = pz_ledger_put(pz_stream_table(stream, PZ_LEDGER_MODULES), PZ_KEY(0, record->id),
                                  sizeof *added);
    *added =
        (module){record->start, record->end, record->bias, keep_file(ingest, record), INT64_MAX};
    list_module(stream, added);
    stream->module_generation++;
    if (ingest->options.on_module)
        ingest->options.on_module(ingest->options.context, pz_ledger_key_of(stream).id, record);
}

void pz_modules_end(pz_stream *stream, const pz_ending_record *record)
{
    module *ended = find_module(stream, record->id);
    if (ended) {
        ended->unloaded = pz_stream_time(stream, record->ticks);
        pz_ledger_touch(pz_stream_table(stream, PZ_LEDGER_MODULES), ended);
    }
}

void pz_modules_restore(pz_stream *stream)
{
    g_autoptr(GPtrArray) modules = pz_ledger_list(pz_stream_table(stream, PZ_LEDGER_MODULES));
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

pz_place pz_modules_place(pz_stream *stream, uint64_t address, int64_t time)
{
    for (guint i = 0; i < stream->parts.modules->len; i++) {
        const module *candidate = stream->parts.modules->pdata[i];
        if (candidate->start <= address && address < candidate->end && time <= candidate->unloaded)
            return place_in(candidate, address);
    }
    return place_in(NULL, address);
}

const char *pz_modules_path(pz_ingest *ingest, uint64_t file)
{
    const module_file *found = find_file(ingest, file);
    return found ? found->paths : "";
}

bool pz_modules_may_arrive(pz_ingest *ingest, uint64_t file)
{
    const module_file *found = find_file(ingest, file);
    return ingest->symbol_store && found && found->build_id.size > 0;
}

static void close_symbols(gpointer symbols)
{
    pz_symbols_close(symbols);
}

pz_symbols *pz_modules_symbols(pz_ingest *ingest, uint64_t file)
{
    const module_file *found = find_file(ingest, file);
    if (!found || (!ingest->options.local_files && !ingest->symbol_store))
        return NULL;
    if (!ingest->symbols)
        ingest->symbols = g_hash_table_new_full(NULL, NULL, NULL, close_symbols);
    gpointer known;
    if (g_hash_table_lookup_extended(ingest->symbols, found, NULL, &known))
        return known;

    pz_symbol_search search = {.store = ingest->symbol_store,
                               .store_only = !ingest->options.local_files};
    pz_symbols *symbols = NULL;
    pz_error err;
    pz_status status = pz_symbols_locate(found->paths, found->paths + strlen(found->paths) + 1,
                                         &found->build_id, &search, &symbols, &err);
    /* The kernel's vDSO has a name but no file. */
    if (status != PZ_OK && !ingest->symbol_store && strpbrk(found->paths, "/\\"))
        pz_ingest_notice(ingest, "addresses in %s have no names: %s", found->paths, err.message);
    g_hash_table_insert(ingest->symbols, (gpointer)found, symbols);
    return symbols;
}

static gboolean was_missed(gpointer file, gpointer symbols, gpointer id)
{
    return !symbols && pz_build_id_equal(&((const module_file *)file)->build_id, id);
}

bool pz_modules_look_again(pz_ingest *ingest, const pz_build_id *id)
{
    return !ingest->symbols ||
           g_hash_table_foreach_remove(ingest->symbols, was_missed, (gpointer)id) > 0;
}

void pz_modules_close_files(pz_ingest *ingest)
{
    g_clear_pointer(&ingest->symbols, g_hash_table_unref);
}

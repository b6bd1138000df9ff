/* SPDX-License-Identifier: MIT */
/* A module's own file is asked first, since only it has source lines. */
#include "ingest/names/module_files.h"

#include <string.h>
#include <xxhash.h>

#include "ingest/state/layout.h"
#include "symbols/sent_symbols.h"

typedef struct module_file {
    pz_build_id build_id;
    char paths[]; /* its own, then its PDB's */
} module_file;

/* What is known of a file's symbols. A server has its symbol store, so none of this is saved. */
typedef struct file_symbols {
    uint64_t file_stamp;
    bool was_sought, was_given_aside, is_aside;
    pz_symbols *own;
    char *why_missing;
    GSList *overwritten; /* kept open, since their texts may be in use */
    pz_sent_symbols *sent;
} file_symbols;

static const pz_layout build_id_layout =
    PZ_LAYOUT(sizeof(pz_build_id), PZ_SAVED(1, pz_build_id, size),
              PZ_SAVED_ARRAY(2, pz_build_id, bytes, uint8_t));

const pz_layout pz_module_file_layout =
    PZ_LAYOUT(sizeof(module_file), PZ_SAVED_STRUCT(1, module_file, build_id, build_id_layout),
              PZ_SAVED_TAIL_BYTES(2, module_file, paths));

static const module_file *find_file(pz_ingest *ingest, uint64_t file)
{
    return pz_saved_map_find(&ingest->maps[PZ_MAP_MODULE_FILES], PZ_KEY(0, file));
}

static void close_symbols(gpointer symbols)
{
    pz_symbols_close(symbols);
}

static void free_file_symbols(gpointer item)
{
    file_symbols *symbols = item;
    pz_symbols_close(symbols->own);
    g_slist_free_full(symbols->overwritten, close_symbols);
    pz_sent_symbols_free(symbols->sent);
    g_free(symbols->why_missing);
    g_free(symbols);
}

static file_symbols *symbols_of(pz_ingest *ingest, const module_file *file)
{
    if (!ingest->symbols)
        ingest->symbols = g_hash_table_new_full(NULL, NULL, NULL, free_file_symbols);
    file_symbols *symbols = g_hash_table_lookup(ingest->symbols, file);
    if (!symbols)
        g_hash_table_insert(ingest->symbols, (gpointer)file, symbols = g_new0(file_symbols, 1));
    return symbols;
}

/* NULL if there are none. A file is looked for once, unless it is written over. */
static pz_symbols *own_symbols(pz_ingest *ingest, const module_file *file)
{
    if (!file || (!ingest->options.local_files && !ingest->symbol_store))
        return NULL;
    file_symbols *symbols = symbols_of(ingest, file);
    if (symbols->own && pz_symbols_are_overwritten(symbols->own))
        symbols->overwritten =
            g_slist_prepend(symbols->overwritten, g_steal_pointer(&symbols->own));
    else if (symbols->was_sought)
        return symbols->own;

    bool is_local = ingest->options.local_files;
    pz_symbol_search search = {ingest->symbol_store, !is_local, is_local ? symbols->file_stamp : 0};
    pz_error err;
    symbols->was_sought = true;
    /* The kernel's vDSO has a name but no file. */
    if (pz_symbols_locate(file->paths, file->paths + strlen(file->paths) + 1, &file->build_id,
                          &search, &symbols->own, &err) != PZ_OK &&
        !ingest->symbol_store && strpbrk(file->paths, "/\\"))
        symbols->why_missing = g_strdup(err.message);
    return symbols->own;
}

uint64_t pz_module_files_add(pz_ingest *ingest, const pz_module_record *record)
{
    pz_build_id id = pz_build_id_of(record->build_id.data, record->build_id.bytes);
    size_t length = strlen(record->path);
    uint64_t build = XXH3_64bits(id.bytes, id.size) + record->file_stamp;
    uint64_t key = XXH3_64bits_withSeed(record->path, length, build) | 1;
    if (find_file(ingest, key))
        return key;

    module_file *file = pz_saved_map_put(&ingest->maps[PZ_MAP_MODULE_FILES], PZ_KEY(0, key),
                                         sizeof *file + length + strlen(record->debug_path) + 2);
    file->build_id = id;
    stpcpy(stpcpy(file->paths, record->path) + 1, record->debug_path);
    /* Its first address may come long after the program was rebuilt or deleted. */
    if (ingest->options.local_files && record->format == PZ_MODULE_ELF) {
        symbols_of(ingest, file)->file_stamp = record->file_stamp;
        own_symbols(ingest, file);
    }
    return key;
}

/* Nearly every sample and wait passes through it, and unpacking its lines takes 100 ms. */
static bool is_c_library(const module_file *file)
{
    const char *name = strrchr(file->paths, '/');
    return name && (g_str_has_prefix(name, "/libc.so") || g_str_has_prefix(name, "/ld-linux"));
}

bool pz_module_files_put_aside(pz_ingest *ingest, uint64_t file, bool is_observed)
{
    const module_file *found = ingest->options.read_aside ? find_file(ingest, file) : NULL;
    if (!found || (is_observed && is_c_library(found)))
        return false;
    file_symbols *symbols = symbols_of(ingest, found);
    if (symbols->was_given_aside)
        return symbols->is_aside;

    const pz_symbols *own = own_symbols(ingest, found);
    pz_symbols *copy = NULL; /* symbols belong to one thread, and sites cannot wait for these */
    symbols->was_given_aside = true;
    symbols->is_aside = own && pz_symbols_are_large(own) &&
                        pz_symbols_locate(found->paths, NULL, &found->build_id,
                                          &(pz_symbol_search){.file_stamp = symbols->file_stamp},
                                          &copy, NULL) == PZ_OK;
    if (symbols->is_aside)
        ingest->options.read_aside(ingest->options.context, file, copy);
    return symbols->is_aside;
}

void pz_module_files_take_back(pz_ingest *ingest, uint64_t file, pz_symbols *symbols)
{
    file_symbols *held = symbols_of(ingest, find_file(ingest, file));
    if (held->own)
        held->overwritten = g_slist_prepend(held->overwritten, held->own);
    held->own = symbols;
    held->is_aside = false;
}

void pz_module_files_add_symbol(pz_ingest *ingest, uint64_t file, const pz_symbol_record *record)
{
    const module_file *found = find_file(ingest, file);
    if (!found || !pz_ingest_has_room(ingest))
        return;
    file_symbols *symbols = symbols_of(ingest, found);
    if (!symbols->sent)
        symbols->sent = pz_sent_symbols_new();
    ingest->facts->defined_bytes += pz_sent_symbols_add(symbols->sent, record);
}

const char *pz_module_files_path(pz_ingest *ingest, uint64_t file)
{
    const module_file *found = find_file(ingest, file);
    return found ? found->paths : "";
}

bool pz_module_files_symbol_at(pz_ingest *ingest, pz_place place, bool function, pz_symbol *out)
{
    const module_file *file = find_file(ingest, place.file);
    if (!file)
        return false;
    pz_symbols *own = own_symbols(ingest, file);
    if (own &&
        (function ? pz_symbols_function_at : pz_symbols_variable_at)(own, place.address, out))
        return true;

    const file_symbols *symbols = symbols_of(ingest, file);
    bool found = symbols->sent && pz_sent_symbols_at(symbols->sent, function, place.address, out);
    if (symbols->why_missing && (function || !found))
        pz_ingest_notice(ingest, "%saddresses in %s have no %s: %s",
                         symbols->sent && !found ? "some " : "", file->paths,
                         found ? "source lines" : "names", symbols->why_missing);
    return found;
}

bool pz_module_files_line_at(pz_ingest *ingest, pz_place place, pz_source_line *out)
{
    pz_symbols *own = own_symbols(ingest, find_file(ingest, place.file));
    return own && pz_symbols_line_at(own, place.address, out);
}

void pz_module_files_frames_at(pz_ingest *ingest, pz_place place, GArray *frames)
{
    const module_file *file = find_file(ingest, place.file);
    pz_symbols *own = file && !is_c_library(file) ? own_symbols(ingest, file) : NULL;
    if (own)
        pz_symbols_frames_at(own, place.address, frames);
    else
        g_array_append_vals(frames, &(pz_source_frame){0}, 1);
}

bool pz_module_files_may_arrive(pz_ingest *ingest, uint64_t file)
{
    const module_file *found = find_file(ingest, file);
    return ingest->symbol_store && found && found->build_id.size > 0 && !own_symbols(ingest, found);
}

bool pz_module_files_look_again(pz_ingest *ingest, const pz_build_id *id)
{
    if (!ingest->symbols)
        return true;
    bool was_missed = false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, ingest->symbols);
    for (gpointer file, item; g_hash_table_iter_next(&each, &file, &item);) {
        file_symbols *symbols = item;
        if (!symbols->own && pz_build_id_equal(&((const module_file *)file)->build_id, id)) {
            symbols->was_sought = false;
            was_missed = true;
        }
    }
    return was_missed;
}

void pz_module_files_close(pz_ingest *ingest)
{
    g_clear_pointer(&ingest->symbols, g_hash_table_unref);
}

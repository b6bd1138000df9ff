/* SPDX-License-Identifier: MIT */
/* One module at a time, and each build once. */
#include "record/symbol_loader.h"

#include <inttypes.h>

#include "runtime/os/atomic.h"
#include "runtime/os/os.h"
#include "symbols/symbols.h"

/* A short run is over by then, and its start does not compete with us for the processors. */
#define FIRST_LOAD_NS 1000000000

struct pz_symbol_loader {
    GHashTable *loaded;
    uint64_t first_load_ns;
    /* The job in hand; `path` is NULL if there is none. */
    pz_os_thread thread;
    char *path;
    pz_build_id build_id;
    uint64_t file_stamp;
    pz_symbols *symbols;
    uint32_t is_finished;
};

pz_symbol_loader *pz_symbol_loader_new(void)
{
    pz_symbol_loader *loader = g_new0(pz_symbol_loader, 1);
    loader->loaded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    loader->first_load_ns = pz_os_monotonic_ns() + FIRST_LOAD_NS;
    return loader;
}

static void load(void *argument)
{
    pz_symbol_loader *loader = argument;

    if (pz_symbols_locate(loader->path, NULL, &loader->build_id,
                          &(pz_symbol_search){.file_stamp = loader->file_stamp}, &loader->symbols,
                          NULL) == PZ_OK) {
        /* The first look-up of each sort builds its index. */
        pz_symbols_function_at(loader->symbols, 0, &(pz_symbol){0});
        pz_symbols_line_at(loader->symbols, 0, &(pz_source_line){0});
    }
    pz_store(&loader->is_finished, 1U);
}

static pz_symbols *finish(pz_symbol_loader *loader)
{
    if (loader->thread.handle)
        pz_os_thread_finish(&loader->thread, true);
    loader->thread.handle = 0;
    g_clear_pointer(&loader->path, g_free);
    return g_steal_pointer(&loader->symbols);
}

bool pz_symbol_loader_is_done(pz_symbol_loader *loader, const pz_module_record *module, bool waits,
                              pz_ingest *ingest)
{
    pz_build_id id = pz_build_id_of(module->build_id.data, module->build_id.bytes);
    g_autofree char *key = g_strdup_printf("%s %" PRIx64 " %s", pz_build_id_hex(&id).text,
                                           module->file_stamp, module->path);

    if (g_hash_table_contains(loader->loaded, key))
        return true;
    if (!loader->path && (waits || pz_os_monotonic_ns() < loader->first_load_ns))
        return waits;
    if (!loader->path) {
        *loader = (pz_symbol_loader){loader->loaded,         0,  {load, loader},
                                     g_strdup(module->path), id, module->file_stamp};
        if (!pz_os_thread_start(&loader->thread))
            load(loader);
    }
    if (!waits && !pz_load(&loader->is_finished))
        return false;

    pz_symbols *symbols = finish(loader);
    if (symbols)
        pz_ingest_take_symbols(ingest, module, symbols);
    g_hash_table_add(loader->loaded, g_steal_pointer(&key));
    return true;
}

void pz_symbol_loader_free(pz_symbol_loader *loader)
{
    pz_symbols_close(finish(loader));
    g_hash_table_unref(loader->loaded);
    g_free(loader);
}

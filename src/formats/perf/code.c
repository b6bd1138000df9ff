/* SPDX-License-Identifier: MIT */
/* A file lends its names and unwinding tables only if it is the one that was recorded. */
#include "formats/perf/code.h"

#include <string.h>
#include <sys/stat.h>

#include "formats/perf/kernel_symbols.h"
#include "symbols/symbols.h"

#define KERNEL_MAP "[kernel.kallsyms]"

enum {
    NAMED_MAX = 1 << 19 /* addresses whose frames are remembered */
};

typedef struct module {
    const char *path;
    pz_code_file *file; /* NULL if it is gone or has changed */
    pz_symbols *symbols;
    bool is_sought;
    GHashTable *frames; /* by address: an array of pz_stack_frame */
} module;

struct pz_perf_code {
    pz_writer *writer;
    GHashTable *build_ids;
    int64_t recorded_at;
    GStringChunk *texts;
    GPtrArray *modules;
    GHashTable *module_numbers; /* from 1; by path, inode and build id */
    pz_code_file *files;
    uint32_t named;

    const char *kernel_anchor;
    uint64_t kernel_address;
    pz_build_id kernel_id;
    bool is_kernel_sought;
    GArray *kernel_symbols;
};

static void free_module(void *item)
{
    module *m = item;
    pz_code_file_release(m->file);
    pz_symbols_close(m->symbols);
    g_hash_table_unref(m->frames);
    g_free(m);
}

pz_perf_code *pz_perf_code_new(pz_writer *writer, GHashTable *build_ids, int64_t recorded_at)
{
    pz_perf_code *code = g_new(pz_perf_code, 1);
    *code = (pz_perf_code){writer,
                           build_ids,
                           recorded_at,
                           g_string_chunk_new(1 << 16),
                           g_ptr_array_new_with_free_func(free_module),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           .kernel_anchor = ""};
    pz_libdw_load();
    return code;
}

void pz_perf_code_free(pz_perf_code *code)
{
    g_ptr_array_unref(code->modules);
    g_hash_table_unref(code->module_numbers);
    g_clear_pointer(&code->kernel_symbols, g_array_unref);
    g_string_chunk_free(code->texts);
    g_free(code);
}

static pz_build_id build_id_of(const pz_perf_code *code, const pz_perf_map *map, const char *path)
{
    pz_build_id id = map->build_id;
    const char *hex = id.size ? NULL : g_hash_table_lookup(code->build_ids, path);
    for (; hex && hex[0] && hex[1] && id.size < sizeof id.bytes; hex += 2)
        id.bytes[id.size++] =
            (uint8_t)(g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]));
    return id;
}

static pz_code_file *open_file(pz_perf_code *code, const char *path, const pz_perf_map *map,
                               const pz_build_id *id)
{
    struct stat info = {0};
    if (*path == '/' && (stat(path, &info) != 0 || !S_ISREG(info.st_mode)))
        return NULL;
    pz_code_file *file = pz_code_file_open(&code->files, 0, path, info.st_ino);
    pz_bytes found = file ? pz_code_file_build_id(file) : (pz_bytes){0};
    bool is_same =
        id->size ? found.bytes == id->size && !memcmp(found.data, id->bytes, id->size)
                 : (!map->inode || map->inode == info.st_ino) && info.st_mtime <= code->recorded_at;
    if (file && file->image.data && is_same)
        return file;
    pz_code_file_release(file);
    return NULL;
}

static module *new_module(pz_perf_code *code, const pz_perf_map *map, const pz_build_id *id)
{
    module *m = g_new0(module, 1);
    m->path = g_string_chunk_insert_const(code->texts, map->path);
    m->frames = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    m->file = open_file(code, map->path, map, id);
    if (!m->file && id->size) {
        /* perf keeps the files that it has sampled, and `perf archive` carries them elsewhere. */
        pz_build_id_text hex = pz_build_id_hex(id);
        g_autofree char *kept = g_strdup_printf("%s/.debug/.build-id/%.2s/%s/elf", g_get_home_dir(),
                                                hex.text, hex.text + 2);
        m->file = open_file(code, kept, map, id);
    }
    return m;
}

static bool is_anonymous(const char *path)
{
    return g_str_has_prefix(path, "//anon") || g_str_has_prefix(path, "/memfd:") ||
           g_str_has_prefix(path, "/dev/zero") || (*path != '/' && strcmp(path, "[vdso]") != 0);
}

void pz_perf_code_map(pz_perf_code *code, pz_perf_space *space, const pz_perf_map *map)
{
    pz_mapping added = {map->start, map->start + map->size, map->start - map->offset};
    if (added.end <= added.start)
        return;
    if (!is_anonymous(map->path)) {
        pz_build_id id = build_id_of(code, map, map->path);
        char *key = g_strdup_printf("%s %" G_GUINT64_FORMAT " %s", pz_build_id_hex(&id).text,
                                    map->inode, map->path);
        added.module = GPOINTER_TO_UINT(g_hash_table_lookup(code->module_numbers, key));
        if (!added.module) {
            g_ptr_array_add(code->modules, new_module(code, map, &id));
            added.module = code->modules->len;
        }
        g_hash_table_insert(code->module_numbers, key, GUINT_TO_POINTER(added.module));
        added.file = ((module *)code->modules->pdata[added.module - 1])->file;
    }
    if (added.file) {
        added.file->references++;
        added.bias = pz_code_file_bias(added.file, map->start, map->offset);
    }
    pz_mappings_add(&space->mappings, added);
}

void pz_perf_code_map_kernel(pz_perf_code *code, const pz_perf_map *map)
{
    if (!g_str_has_prefix(map->path, KERNEL_MAP))
        return;
    code->kernel_anchor = g_string_chunk_insert_const(code->texts, map->path + strlen(KERNEL_MAP));
    code->kernel_address = map->offset;
    code->kernel_id = build_id_of(code, map, KERNEL_MAP);
}

void pz_perf_space_copy(pz_perf_space *to, const pz_perf_space *from)
{
    pz_mappings_copy(&to->mappings, &from->mappings);
    for (uint32_t i = 0; i < to->mappings.count; i++)
        to->mappings.items[i].module = from->mappings.items[i].module;
}

void pz_perf_space_clear(pz_perf_space *space)
{
    uint32_t pid = space->mappings.pid;
    pz_mappings_clear(&space->mappings);
    pz_jit_map_clear(&space->jit);
    *space = (pz_perf_space){.mappings.pid = pid};
}

static void seek_symbols(pz_perf_code *code, module *m)
{
    m->is_sought = true;
    if (*m->path != '/' ||
        (m->file && pz_symbols_open(m->file->path, NULL, &m->symbols, NULL) == PZ_OK))
        return;
    g_autofree char *notice = g_strdup_printf(
        "%s is missing, or is not the file that was recorded, so its functions have no names",
        m->path);
    pz_writer_add_notice(code->writer, notice);
}

static GArray *find_frames(pz_perf_code *code, module *m, uint64_t address)
{
    if (!m->is_sought)
        seek_symbols(code, m);
    GArray *frames = g_array_new(false, false, sizeof(pz_stack_frame));
    pz_symbol symbol;
    if (!m->symbols || !pz_symbols_function_at(m->symbols, address, &symbol))
        return g_array_append_vals(frames, &(pz_stack_frame){address, m->path}, 1);

    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(pz_source_frame));
    pz_symbols_frames_at(m->symbols, address, sources);
    for (guint i = 0; i < sources->len; i++) {
        const pz_source_frame *source = &g_array_index(sources, pz_source_frame, i);
        pz_stack_frame frame = {symbol.start, m->path,
                                source->inlined_name ? source->inlined_name : symbol.name,
                                source->source.file, source->source.line};
        g_array_append_val(frames, frame);
    }
    return frames;
}

static void forget_frames(void *item, G_GNUC_UNUSED void *unused)
{
    g_hash_table_remove_all(((module *)item)->frames);
}

void pz_perf_code_name(pz_perf_code *code, pz_perf_space *space, uint64_t address, GArray *frames)
{
    const pz_mapping *mapping = pz_mappings_find(&space->mappings, address);
    if (!mapping || !mapping->module) {
        const pz_jit_function *made = pz_jit_map_find(&space->jit, space->mappings.pid, address);
        pz_stack_frame frame = {0};
        if (made)
            frame =
                (pz_stack_frame){0, "[jit]", g_string_chunk_insert_const(code->texts, made->name)};
        g_array_append_val(frames, frame);
        return;
    }
    module *m = code->modules->pdata[mapping->module - 1];
    address -= mapping->bias;
    GArray *found = g_hash_table_lookup(m->frames, GSIZE_TO_POINTER(address));
    if (!found) {
        if (++code->named % NAMED_MAX == 0)
            g_ptr_array_foreach(code->modules, forget_frames, NULL);
        found = find_frames(code, m, address);
        g_hash_table_insert(m->frames, GSIZE_TO_POINTER(address), found);
    }
    g_array_append_vals(frames, found->data, found->len);
}

void pz_perf_code_name_kernel(pz_perf_code *code, uint64_t address, GArray *frames)
{
    if (!code->is_kernel_sought) {
        code->is_kernel_sought = true;
        code->kernel_symbols = pz_kernel_symbols_read(&code->kernel_id, code->kernel_anchor,
                                                      code->kernel_address, code->texts);
        if (!code->kernel_symbols)
            pz_writer_add_notice(code->writer,
                                 "the kernel's functions have no names: that needs its build id in "
                                 "the file, the same kernel here, and addresses in /proc/kallsyms");
    }
    pz_stack_frame frame = {.module = "[kernel]"};
    if (code->kernel_symbols)
        frame.function = pz_kernel_symbols_find(code->kernel_symbols, address);
    /* A row of frames with no names says no more than one does. */
    if (frame.function || !frames->len ||
        g_array_index(frames, pz_stack_frame, frames->len - 1).function)
        g_array_append_val(frames, frame);
}

/* SPDX-License-Identifier: MIT */
/* Names the functions of a module: from its symbols, its PLT, or the kernel's kallsyms. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/search.h"
#include "pt/code/module.h"
#include "pt/code/plt.h"
#include "symbols/symbols.h"

enum {
    LAST_KERNEL_SYMBOL_BYTES = 4096
};

struct pz_pt_names {
    char *kallsyms;
    bool loaded;
    pz_symbols *symbols; /* may be NULL */
    GArray *listed;      /* pz_symbol, by address: PLT stubs, or all of the kernel's */
    GStringChunk *texts;
};

struct pz_pt_names *pz_pt_names_new(const char *kallsyms)
{
    struct pz_pt_names *names = g_new(struct pz_pt_names, 1);

    *names = (struct pz_pt_names){g_strdup(kallsyms),
                                  .listed = g_array_new(false, false, sizeof(pz_symbol)),
                                  .texts = g_string_chunk_new(4096)};
    return names;
}

void pz_pt_names_free(struct pz_pt_names *names)
{
    pz_symbols_close(names->symbols);
    g_array_unref(names->listed);
    g_string_chunk_free(names->texts);
    g_free(names->kallsyms);
    g_free(names);
}

static int compare_starts(const void *left, const void *right)
{
    const pz_symbol *a = left, *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

/* It gives no sizes: each function lasts until the next. */
static void read_kallsyms(struct pz_pt_names *names)
{
    FILE *file = fopen(names->kallsyms, "re");
    char line[1024], name[512], type;
    pz_symbol symbol = {.size = LAST_KERNEL_SYMBOL_BYTES};

    while (file && fgets(line, sizeof line, file)) {
        if (sscanf(line, "%" SCNx64 " %c %511s", &symbol.start, &type, name) != 3 ||
            !strchr("tTwW", type))
            continue;
        symbol.name = g_string_chunk_insert(names->texts, name);
        g_array_append_val(names->listed, symbol);
    }
    if (file)
        fclose(file);
    g_array_sort(names->listed, compare_starts);
    for (guint i = 1; i < names->listed->len; i++) {
        pz_symbol *next = &g_array_index(names->listed, pz_symbol, i);
        next[-1].size = next->start - next[-1].start;
    }
}

static struct pz_pt_names *load(pz_pt_module *module)
{
    struct pz_pt_names *names = module->names;

    if (names->loaded)
        return names;
    names->loaded = true;
    if (names->kallsyms) {
        read_kallsyms(names);
    } else if (pz_symbols_open(module->path, NULL, &names->symbols, NULL) == PZ_OK) {
        pz_pt_list_plt_stubs(module->path, names->symbols, names->texts, names->listed);
        g_array_sort(names->listed, compare_starts);
    }
    return names;
}

static bool starts_by(const void *symbol, const void *address)
{
    return ((const pz_symbol *)symbol)->start <= *(const uint64_t *)address;
}

static bool find_listed(const GArray *listed, uint64_t address, pz_symbol *out)
{
    size_t count = pz_count_preceding(&address, listed->data, listed->len, sizeof *out, starts_by);

    if (count)
        *out = g_array_index(listed, pz_symbol, count - 1);
    return count && address - out->start < out->size;
}

static void find_symbols(struct pz_pt_names *names, const char *name, GArray *found)
{
    if (names->symbols)
        pz_symbols_find(names->symbols, name, found);
    for (guint i = 0; names->kallsyms && i < names->listed->len; i++) {
        if (g_str_equal(g_array_index(names->listed, pz_symbol, i).name, name))
            g_array_append_val(found, g_array_index(names->listed, pz_symbol, i));
    }
}

static pz_pt_function *intern(pz_pt_module *module, uint64_t offset, const pz_symbol *symbol,
                              bool *is_new)
{
    pz_pt_function *function = g_hash_table_lookup(module->functions, GSIZE_TO_POINTER(offset));

    *is_new = !function;
    if (!function) {
        function = g_new(pz_pt_function, 1);
        *function = (pz_pt_function){module, symbol->name, offset,
                                     MIN(symbol->size, module->size - offset), .owner = function};
        g_hash_table_insert(module->functions, GSIZE_TO_POINTER(offset), function);
    }
    return function;
}

/* The compiler moves a function's unlikely blocks into NAME.cold, which it enters by jumps. */
static void find_owner(pz_pt_function *part)
{
    const char *suffix = strstr(part->name, " [clone .cold");
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(pz_symbol));
    uint64_t offset;
    bool is_new;

    if (!suffix && !(suffix = strstr(part->name, ".cold")))
        return;
    g_autofree char *name = g_strndup(part->name, suffix - part->name);
    find_symbols(part->module->names, name, found);

    const pz_symbol *owner = (const pz_symbol *)(void *)found->data;
    if (found->len == 1 && pz_pt_module_offset(part->module, owner->start, &offset))
        part->owner = intern(part->module, offset, owner, &is_new);
}

pz_pt_function *pz_pt_module_function(pz_pt_module *module, uint64_t offset)
{
    struct pz_pt_names *names = load(module);
    uint64_t address = pz_pt_module_address(module, offset), start;
    pz_symbol symbol;
    bool is_listed = find_listed(names->listed, address, &symbol), is_new;

    if (!is_listed && !(names->symbols && pz_symbols_function_at(names->symbols, address, &symbol)))
        return NULL;
    if (!pz_pt_module_offset(module, symbol.start, &start))
        return NULL;
    pz_pt_function *function = intern(module, start, &symbol, &is_new);
    if (is_new) {
        function->is_part =
            strstr(symbol.name, ".cold") || g_str_has_suffix(symbol.name, "return_thunk");
        function->binds_lazily = g_str_equal(symbol.name, PZ_PT_LAZY_BINDING "@plt");
        function->is_stub = g_str_has_suffix(symbol.name, "@plt") ||
                            g_str_has_prefix(symbol.name, "__x86_indirect_thunk") ||
                            g_str_has_prefix(symbol.name, "__llvm_retpoline");
        if (symbol.is_ifunc) { /* or its one short call would pass for those of the real function */
            g_autofree char *name = g_strconcat(symbol.name, " [IFUNC resolver]", NULL);
            function->name = g_string_chunk_insert(names->texts, name);
        }
        find_owner(function);
    }
    return function;
}

pz_pt_function *pz_pt_module_entry(pz_pt_module *module, uint64_t offset)
{
    pz_pt_function *function = g_hash_table_lookup(module->functions, GSIZE_TO_POINTER(offset));
    bool is_new;

    if (!function)
        function = pz_pt_module_function(module, offset);
    if (function && function->offset == offset)
        return function;

    g_autofree char *name =
        g_strdup_printf("%s+0x%" PRIx64, module->name, pz_pt_module_address(module, offset));
    return intern(module, offset, &(pz_symbol){g_string_chunk_insert(module->names->texts, name)},
                  &is_new);
}

void pz_pt_module_find(pz_pt_module *module, const char *name, GPtrArray *found)
{
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(pz_symbol));
    uint64_t offset;

    find_symbols(load(module), name, symbols);
    for (guint i = 0; i < symbols->len; i++) {
        const pz_symbol *symbol = &g_array_index(symbols, pz_symbol, i);
        if (!pz_pt_module_offset(module, symbol->start, &offset))
            continue;
        pz_pt_function *function = pz_pt_module_entry(module, offset);
        function->is_ifunc = symbol->is_ifunc;
        if (function->owner == function && !g_ptr_array_find(found, function, NULL))
            g_ptr_array_add(found, function);
    }
}

bool pz_pt_module_line(pz_pt_module *module, uint64_t offset, const char **file, uint32_t *line)
{
    struct pz_pt_names *names = load(module);
    pz_source_line source;

    if (!names->symbols ||
        !pz_symbols_line_at(names->symbols, pz_pt_module_address(module, offset), &source))
        return false;
    *file = source.file;
    *line = source.line;
    return true;
}

/* SPDX-License-Identifier: MIT */
/* Reads .symtab and .dynsym. Names are demangled only when they are asked for. */
#include "symbols/elf_table.h"

#include <demangle.h>
#include <stdlib.h>
#include <string.h>

#include "base/search.h"

typedef struct entry {
    uint64_t start, size;
    uint64_t section_end;
    const char *linked_name;
    char *name;
    unsigned rank;
    bool is_ifunc, is_local;
} entry;

struct pz_elf_table {
    GArray *entries;
};

/* Prefers `malloc` to `__libc_malloc`, and an exported name to a local alias. */
unsigned pz_elf_symbol_rank(const GElf_Sym *symbol, const char *name)
{
    /* A global name comes before its weak alias, as in perf, so that the two tools agree. */
    return (symbol->st_size == 0) << 8 | (GELF_ST_BIND(symbol->st_info) != STB_GLOBAL) << 7 |
           (unsigned)MIN(strspn(name, "_"), 15) << 2 |
           (GELF_ST_BIND(symbol->st_info) == STB_LOCAL) << 1 |
           (GELF_ST_BIND(symbol->st_info) == STB_WEAK);
}

static bool is_wanted(const GElf_Sym *symbol, const GElf_Shdr *section, bool functions)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (!functions)
        return type == STT_OBJECT && symbol->st_size > 0;
    /* Functions written in assembly often have no type. */
    return type == STT_FUNC || type == STT_GNU_IFUNC ||
           (type == STT_NOTYPE && (section->sh_flags & SHF_EXECINSTR) &&
            GELF_ST_BIND(symbol->st_info) != STB_LOCAL);
}

static void read_section(Elf *elf, Elf_Scn *section, size_t names, bool functions, GArray *entries)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        GElf_Shdr home;
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE ||
            !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) ||
            !is_wanted(&symbol, &home, functions))
            continue;
        const char *name = elf_strptr(elf, names, symbol.st_name);
        if (!name || !*name)
            continue;
        entry added = {.start = symbol.st_value,
                       .size = symbol.st_size,
                       .section_end = home.sh_addr + home.sh_size,
                       .linked_name = name,
                       .rank = pz_elf_symbol_rank(&symbol, name),
                       .is_ifunc = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
                       .is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL};
        g_array_append_val(entries, added);
    }
}

static int compare_entries(gconstpointer left, gconstpointer right)
{
    const entry *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->rank != b->rank ? (int)a->rank - (int)b->rank
                              : strcmp(a->linked_name, b->linked_name);
}

/* A symbol with no size reaches the next one, unless it is a label inside another. */
static void infer_sizes(GArray *entries)
{
    entry *all = (entry *)(void *)entries->data;
    guint kept = 0;
    uint64_t covered = 0;
    for (guint i = 0; i < entries->len; i++) {
        if (all[i].size == 0 && all[i].start < covered && all[i].start != all[kept - 1].start)
            continue;
        covered = MAX(covered, all[i].start + all[i].size);
        all[kept++] = all[i];
    }
    g_array_set_size(entries, kept);

    uint64_t next = UINT64_MAX;
    for (guint i = kept; i-- > 0;) {
        if (i + 1 < kept && all[i + 1].start != all[i].start)
            next = all[i + 1].start;
        uint64_t end = MIN(next, all[i].section_end);
        if (all[i].size == 0 && end > all[i].start)
            all[i].size = end - all[i].start;
    }
}

static void clear_entry(gpointer cleared)
{
    g_free(((entry *)cleared)->name);
}

pz_elf_table *pz_elf_table_read(Elf *const *files, size_t file_count, bool functions)
{
    pz_elf_table *table = g_new(pz_elf_table, 1);
    table->entries = g_array_new(false, false, sizeof(entry));
    g_array_set_clear_func(table->entries, clear_entry);
    for (size_t i = 0; i < file_count; i++) {
        for (Elf_Scn *section = NULL; (section = elf_nextscn(files[i], section));) {
            GElf_Shdr header;
            if (gelf_getshdr(section, &header) &&
                (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
                read_section(files[i], section, header.sh_link, functions, table->entries);
        }
    }
    g_array_sort(table->entries, compare_entries);
    infer_sizes(table->entries);
    return table;
}

void pz_elf_table_free(pz_elf_table *table)
{
    if (!table)
        return;
    g_array_unref(table->entries);
    g_free(table);
}

/* In .symtab a name may end in its version, as in "memcpy@@GLIBC_2.14". */
static char *without_version(const char *name)
{
    return g_strndup(name, strcspn(name, "@"));
}

char *pz_elf_shown_name(const char *linked_name)
{
    g_autofree char *linked = without_version(linked_name);
    return pz_demangle(linked);
}

static pz_symbol symbol_of(entry *found)
{
    if (!found->name)
        found->name = pz_elf_shown_name(found->linked_name);
    return (pz_symbol){found->name, found->start, found->size, found->is_ifunc};
}

static bool starts_by(const void *item, const void *address)
{
    return ((const entry *)item)->start <= *(const uint64_t *)address;
}

static guint count_up_to(const GArray *entries, uint64_t address)
{
    return pz_count_preceding(&address, entries->data, entries->len, sizeof(entry), starts_by);
}

bool pz_elf_table_at(pz_elf_table *table, uint64_t address, pz_symbol *out)
{
    guint count = count_up_to(table->entries, address);
    if (count == 0)
        return false;
    uint64_t start = g_array_index(table->entries, entry, count - 1).start;
    guint first = start == 0 ? 0 : count_up_to(table->entries, start - 1);
    entry *best = &g_array_index(table->entries, entry, first);
    if (address - start >= best->size)
        return false;
    *out = symbol_of(best);
    return true;
}

GArray *pz_elf_table_list(const pz_elf_table *table)
{
    GArray *list = g_array_sized_new(false, false, sizeof(pz_elf_function), table->entries->len);
    for (guint i = 0; i < table->entries->len; i++) {
        const entry *e = &g_array_index(table->entries, entry, i);
        pz_elf_function added = {e->linked_name, e->start, e->size, e->is_ifunc, e->is_local};
        g_array_append_val(list, added);
    }
    return list;
}

typedef bool name_test(entry *candidate, const char *name);

static bool is_called(entry *candidate, const char *name)
{
    g_autofree char *linked = without_version(candidate->linked_name);
    if (strcmp(linked, name) == 0)
        return true;
    char *bare = strstr(linked, ".cold") ? NULL : cplus_demangle(linked, DMGL_AUTO | DMGL_ANSI);
    bool matches = bare && (strcmp(bare, name) == 0 ||
                            (strstr(name, bare) && strcmp(symbol_of(candidate).name, name) == 0));
    free(bare);
    return matches;
}

static bool is_variant(entry *candidate, const char *stem)
{
    const char *linked = candidate->linked_name;
    if (strstr(linked, ".cold"))
        return false;
    /* C++ has been tried without its parameters already, and is the dearest to demangle. */
    return pz_symbol_has_stem(g_str_has_prefix(linked, "_R") ? symbol_of(candidate).name : linked,
                              stem);
}

static bool collect(pz_elf_table *table, name_test *matches, const char *name, GArray *found)
{
    const entry *last = NULL;
    for (guint i = 0; i < table->entries->len; i++) {
        entry *candidate = &g_array_index(table->entries, entry, i);
        if ((last && last->start == candidate->start) || !matches(candidate, name))
            continue;
        pz_symbol symbol = symbol_of(candidate);
        g_array_append_val(found, symbol);
        last = candidate;
    }
    return last != NULL;
}

void pz_elf_table_find(pz_elf_table *table, const char *name, GArray *found)
{
    if (!collect(table, is_called, name, found))
        collect(table, is_variant, name, found);
}

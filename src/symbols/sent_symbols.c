/* SPDX-License-Identifier: MIT */
/* They come a few at a time between look-ups, so they are kept in trees. */
#include "symbols/sent_symbols.h"

#include <string.h>

#include "symbols/elf_table.h"

enum {
    NODE_BYTES = 64
};

typedef struct entry {
    uint64_t start, size;
    unsigned rank;
    char *name; /* demangled when first asked for */
    char linked_name[];
} entry;

struct pz_sent_symbols {
    GTree *variables, *functions;
};

/* The highest comes first, so that a lower bound is the last entry at or before an address. */
static int by_falling_start(gconstpointer left, gconstpointer right, gpointer unused)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    (void)unused;
    return (a < b) - (a > b);
}

static void free_entry(gpointer freed)
{
    g_free(((entry *)freed)->name);
    g_free(freed);
}

pz_sent_symbols *pz_sent_symbols_new(void)
{
    pz_sent_symbols *symbols = g_new(pz_sent_symbols, 1);
    symbols->variables = g_tree_new_full(by_falling_start, NULL, NULL, free_entry);
    symbols->functions = g_tree_new_full(by_falling_start, NULL, NULL, free_entry);
    return symbols;
}

void pz_sent_symbols_free(pz_sent_symbols *symbols)
{
    if (!symbols)
        return;
    g_tree_destroy(symbols->variables);
    g_tree_destroy(symbols->functions);
    g_free(symbols);
}

size_t pz_sent_symbols_add(pz_sent_symbols *symbols, const pz_symbol_record *record)
{
    GElf_Sym symbol = {.st_info = (unsigned char)record->info, .st_size = record->bytes};
    GTree *tree =
        GELF_ST_TYPE(symbol.st_info) == STT_OBJECT ? symbols->variables : symbols->functions;
    size_t bytes = sizeof(entry) + record->name.bytes + 1;
    entry *added = g_malloc0(bytes);
    memcpy(added->linked_name, record->name.data, record->name.bytes);
    added->start = record->start;
    added->size = MAX(record->bytes, 1);
    added->rank = pz_elf_symbol_rank(&symbol, added->linked_name);

    const entry *known = g_tree_lookup(tree, &added->start);
    if (!*added->linked_name ||
        (known &&
         (known->rank != added->rank ? known->rank < added->rank
                                     : strcmp(known->linked_name, added->linked_name) <= 0))) {
        g_free(added);
        return 0;
    }
    g_tree_replace(tree, &added->start, added);
    return bytes + NODE_BYTES;
}

bool pz_sent_symbols_at(pz_sent_symbols *symbols, bool function, uint64_t address, pz_symbol *out)
{
    GTreeNode *node =
        g_tree_lower_bound(function ? symbols->functions : symbols->variables, &address);
    entry *found = node ? g_tree_node_value(node) : NULL;
    if (!found || address - found->start >= found->size)
        return false;
    if (!found->name)
        found->name = pz_elf_shown_name(found->linked_name);
    *out = (pz_symbol){found->name, found->start, found->size};
    return true;
}

/* SPDX-License-Identifier: MIT */
/* /proc/kallsyms has a line "ADDRESS TYPE NAME" for each symbol; a module's have a tab too. */
#include "formats/perf/kernel_symbols.h"

#include <elf.h>
#include <string.h>

#include "wire/elf_note.h"

typedef struct kernel_symbol {
    uint64_t address;
    const char *name; /* NULL where code ends */
} kernel_symbol;

static bool is_running(const pz_build_id *id)
{
    g_autofree char *notes = NULL;
    size_t size;
    if (!id->size || !g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL))
        return false;
    pz_bytes found = pz_elf_note_find((pz_bytes){(void *)notes, size}, 4, "GNU", NT_GNU_BUILD_ID);
    return found.bytes == id->size && memcmp(found.data, id->bytes, id->size) == 0;
}

static int compare_addresses(gconstpointer left, gconstpointer right)
{
    const kernel_symbol *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

GArray *pz_kernel_symbols_read(const pz_build_id *id, const char *anchor, uint64_t anchor_address,
                               GStringChunk *texts)
{
    g_autofree char *text = NULL;
    if (!anchor_address || !is_running(id) ||
        !g_file_get_contents("/proc/kallsyms", &text, NULL, NULL))
        return NULL;
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(kernel_symbol));
    uint64_t anchor_now = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        kernel_symbol symbol = {g_ascii_strtoull(line, &line, 16)};
        if (strlen(line) < 4 || strchr(line, '\t'))
            continue;
        const char *name = line + 3;
        if (strcmp(name, anchor) == 0)
            anchor_now = symbol.address;
        if (strchr("tTwW", line[1]) && strcmp(name, "_etext") != 0 &&
            strcmp(name, "_einittext") != 0)
            symbol.name = g_string_chunk_insert(texts, name);
        g_array_append_val(symbols, symbol);
    }
    if (!anchor_now)
        return NULL;
    for (guint i = 0; i < symbols->len; i++)
        g_array_index(symbols, kernel_symbol, i).address += anchor_address - anchor_now;
    g_array_sort(symbols, compare_addresses);
    return g_steal_pointer(&symbols);
}

const char *pz_kernel_symbols_find(const GArray *symbols, uint64_t address)
{
    const kernel_symbol *all = (const void *)symbols->data;
    guint low = 0;
    for (guint high = symbols->len; low < high;) {
        guint middle = (low + high) / 2;
        if (all[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && low < symbols->len ? all[low - 1].name : NULL;
}

/* SPDX-License-Identifier: MIT */
/* Finds the function in its unit's table, and then goes down through the scopes in it. */
#include "symbols/inlined.h"

#include <dwarf.h>
#include <stdlib.h>

enum {
    NESTING_MAX = 128
};

typedef struct function_range {
    uint64_t start, end;
    Dwarf_Die function;
} function_range;

struct pz_inlined_index {
    GHashTable *units; /* from a unit's place in the file to its function_range by start */
};

pz_inlined_index *pz_inlined_index_new(void)
{
    pz_inlined_index *index = g_new(pz_inlined_index, 1);
    index->units = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return index;
}

void pz_inlined_index_free(pz_inlined_index *index)
{
    g_hash_table_unref(index->units);
    g_free(index);
}

/* A function may lie in a namespace or a class, and a lambda's class in another function. */
static void list_functions(Dwarf_Die *scope, int nesting, GArray *ranges)
{
    function_range range;
    if (nesting == NESTING_MAX || dwarf_child(scope, &range.function) != 0)
        return;
    do {
        Dwarf_Addr base;
        for (ptrdiff_t next = 0;
             dwarf_tag(&range.function) == DW_TAG_subprogram &&
             (next = dwarf_ranges(&range.function, next, &base, &range.start, &range.end)) > 0;) {
            if (range.start != 0 && range.start < range.end)
                g_array_append_val(ranges, range);
        }
        if (dwarf_tag(&range.function) != DW_TAG_inlined_subroutine)
            list_functions(&range.function, nesting + 1, ranges);
    } while (dwarf_siblingof(&range.function, &range.function) == 0);
}

static int compare_starts(gconstpointer left, gconstpointer right)
{
    const function_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static int compare_with_address(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const function_range *range = element;
    return (address >= range->end) - (address < range->start);
}

static const function_range *function_at(pz_inlined_index *index, Dwarf_Die *unit, uint64_t address)
{
    GArray *ranges = g_hash_table_lookup(index->units, unit->addr);
    if (!ranges) {
        /* With -gsplit-dwarf the functions are in a unit of another file. */
        Dwarf_Die split = {0};
        uint8_t type = 0;
        dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
        ranges = g_array_new(false, false, sizeof(function_range));
        list_functions(type == DW_UT_skeleton && split.addr ? &split : unit, 0, ranges);
        g_array_sort(ranges, compare_starts);
        g_hash_table_insert(index->units, unit->addr, ranges);
    }
    return ranges->len == 0 ? NULL
                            : bsearch(&address, ranges->data, ranges->len, sizeof(function_range),
                                      compare_with_address);
}

const Dwarf_Die *pz_inlined_host_at(pz_inlined_index *index, Dwarf_Die *unit, uint64_t address)
{
    const function_range *range = function_at(index, unit, address);
    return range ? &range->function : NULL;
}

static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;
    for (int at_end = dwarf_child(scope, &child); !at_end;
         at_end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    }
    return false;
}

static pz_inlined_call describe(Dwarf_Die *scope)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    Dwarf_Die unit;
    pz_inlined_call call = {
        dwarf_formstring(dwarf_attr_integrate(scope, DW_AT_linkage_name, &attribute))};

    if (!call.name)
        call.name = dwarf_diename(scope);
    if (dwarf_formudata(dwarf_attr(scope, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(scope, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_diecu(scope, &unit, NULL, NULL) && dwarf_getsrcfiles(&unit, &files, NULL) == 0) {
        call.file = dwarf_filesrc(files, file, NULL, NULL);
        call.line = (uint32_t)line;
    }
    return call;
}

void pz_inlined_calls_at(pz_inlined_index *index, Dwarf_Die *unit, uint64_t address, GArray *calls)
{
    const function_range *range = function_at(index, unit, address);
    if (!range)
        return;

    Dwarf_Die scope = range->function;
    for (int nesting = 0; nesting < NESTING_MAX && enter_scope(&scope, address); nesting++) {
        pz_inlined_call call = dwarf_tag(&scope) == DW_TAG_inlined_subroutine
                                   ? describe(&scope)
                                   : (pz_inlined_call){0};
        if (call.name)
            g_array_append_val(calls, call);
    }
}

/* SPDX-License-Identifier: MIT */
/* A function that has no symbol may still be in the DWARF, as one that was inlined. */
#include "patch/unmatched.h"

#include <dwarf.h>
#include <string.h>

#include "counters/names/spelling.h"

#define NESTING_MAX 128
#define NEAREST_COUNT 3
#define COMPARED_MAX_BYTES 200

typedef bool inlined_test(Dwarf_Die *call, const void *context);

static bool has_inlined(Dwarf_Die *scope, inlined_test *test, const void *context, int nesting)
{
    Dwarf_Die child;

    for (int at_end = nesting == NESTING_MAX || dwarf_child(scope, &child); !at_end;
         at_end = dwarf_siblingof(&child, &child)) {
        if ((dwarf_tag(&child) == DW_TAG_inlined_subroutine && test(&child, context)) ||
            has_inlined(&child, test, context, nesting + 1))
            return true;
    }
    return false;
}

static const void *origin_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;

    return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin)
               ? origin.addr
               : NULL;
}

static bool has_origin(Dwarf_Die *call, const void *origin)
{
    return origin_of(call) == origin;
}

bool pz_is_also_inlined(Dwarf_Die *function)
{
    Dwarf_Die unit;

    return origin_of(function) && dwarf_diecu(function, &unit, NULL, NULL) &&
           has_inlined(&unit, has_origin, origin_of(function), 0);
}

static const char *last_word(const char *name)
{
    const char *colons = g_strrstr(name, "::");
    return colons ? colons + 2 : name;
}

static bool is_requested(Dwarf_Die *call, const void *context)
{
    const pz_request *request = context;
    Dwarf_Attribute attribute;
    const char *name = dwarf_diename(call);
    const char *linked =
        dwarf_formstring(dwarf_attr_integrate(call, DW_AT_linkage_name, &attribute));
    g_autofree char *word = name ? g_strndup(name, strcspn(name, "<")) : NULL;

    if (!word || (!strchr(request->key, '*') && !strstr(request->key, word)))
        return false;
    /* A C++ function that is local to its file has no linked name there. */
    if (!linked)
        return g_pattern_match_simple(request->key, word) ||
               strcmp(last_word(request->key), word) == 0;

    g_auto(pz_function_names) names = pz_function_names_of(linked);
    return pz_request_fit(request, &names) != PZ_FIT_NONE;
}

static bool was_inlined(const pz_request *request, const pz_binary *binary)
{
    Dwarf *dwarf = pz_symbols_dwarf(binary->symbols);
    Dwarf_Die unit, split;

    for (Dwarf_CU *each = NULL;
         dwarf && dwarf_get_units(dwarf, each, &each, NULL, NULL, &unit, &split) == 0;) {
        bool is_split = dwarf_tag(&unit) == DW_TAG_skeleton_unit && split.addr;
        if (has_inlined(is_split ? &split : &unit, is_requested, request, 0))
            return true;
    }
    return false;
}

typedef struct near_name {
    unsigned distance;
    char *name;
} near_name;

static void offer(near_name nearest[NEAREST_COUNT], const char *typed, const char *name)
{
    const char *compared = strstr(typed, "::") ? name : last_word(name);
    unsigned distance = pz_spelling_distance(typed, compared);

    /* Part of a name is as near as one slip. */
    if (strlen(typed) > 2 && strstr(name, typed))
        distance = MIN(distance, 2);
    for (size_t i = 0; i < NEAREST_COUNT; i++) {
        if (g_strcmp0(nearest[i].name, name) == 0)
            return;
        if (!nearest[i].name || distance < nearest[i].distance) {
            g_free(nearest[NEAREST_COUNT - 1].name);
            memmove(&nearest[i + 1], &nearest[i], (NEAREST_COUNT - 1 - i) * sizeof *nearest);
            nearest[i] = (near_name){distance, g_strdup(name)};
            return;
        }
    }
}

static void append_nearest(GString *text, const pz_request *request, const GPtrArray *binaries)
{
    g_autofree char *bare =
        g_strndup(request->key, MIN(strcspn(request->key, "(<"), COMPARED_MAX_BYTES));
    g_autofree char *typed = pz_without(bare, "*");
    near_name nearest[NEAREST_COUNT] = {0};

    for (guint i = 0; i < binaries->len; i++) {
        const pz_binary *binary = binaries->pdata[i];

        for (guint j = 0; j < binary->functions->len; j++) {
            g_auto(pz_function_names) names = pz_function_names_of(
                g_array_index(binary->functions, pz_elf_function, j).linked_name);
            if (!names.is_cold && strlen(names.plain) <= COMPARED_MAX_BYTES)
                offer(nearest, typed,
                      strcmp(names.plain, typed) == 0 ? names.signature : names.plain);
        }
    }
    for (size_t i = 0; i < NEAREST_COUNT && nearest[i].name; i++) {
        g_string_append_printf(text, "%s%s", i ? ", " : "; the nearest names are ",
                               nearest[i].name);
        g_free(nearest[i].name);
    }
}

char *pz_explain_unmatched(const pz_request *request, const GPtrArray *binaries, bool is_final)
{
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();

    for (guint i = 0; i < binaries->len; i++) {
        pz_binary *binary = binaries->pdata[i];

        if (!pz_request_wants_module(request, binary))
            continue;
        if (was_inlined(request, binary))
            return g_strdup_printf("cannot patch %s in %s: it was inlined everywhere, so there is "
                                   "no call to record. Name a function that uses it",
                                   request->name, strrchr(binary->path, '/') + 1);
        g_ptr_array_add(wanted, binary);
    }
    if (wanted->len == 0)
        return g_strdup_printf("no library matches '%s'%s", request->library,
                               is_final ? "" : " so far");

    GString *text = g_string_new(NULL);
    const pz_binary *program = wanted->pdata[0];
    g_string_printf(text, "no function matches '%s'%s", request->name, is_final ? "" : " so far");
    append_nearest(text, request, wanted);
    if (!pz_binary_has_section(program, ".symtab") && !pz_symbols_dwarf(program->symbols))
        g_string_append_printf(text,
                               ". %s is stripped, so it has names only for the functions that "
                               "it exports; its debug symbols have the rest",
                               strrchr(program->path, '/') + 1);
    return g_string_free(text, FALSE);
}

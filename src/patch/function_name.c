/* SPDX-License-Identifier: MIT */
/* Compilers add suffixes to the copies that they make, as in "parse.isra.0". */
#include "patch/function_name.h"

#include <demangle.h>
#include <stdlib.h>
#include <string.h>

#include "base/rust_names.h"

char *pz_without(const char *text, const char *part)
{
    GString *rest = g_string_new(text);

    g_string_replace(rest, part, "", 0);
    return g_string_free(rest, FALSE);
}

static bool cut_at(char *stem, const char *whole, const char *suffix)
{
    char *at = strstr(stem, suffix);

    if (at)
        *at = 0;
    return strstr(whole, suffix) != NULL;
}

/* NULL if it is not mangled. Tags such as [abi:cxx11] are left out. */
static char *demangled(const char *name, int style)
{
    char *text = cplus_demangle(name, DMGL_AUTO | DMGL_ANSI | DMGL_RET_DROP | style);
    char *copy = g_strdup(text);

    free(text);
    for (char *tag, *end; copy && (tag = strstr(copy, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
    return copy;
}

static char *without_templates(const char *zone)
{
    g_autoptr(GString) name = g_string_new(zone);
    GString *plain = g_string_new(NULL);
    int depth = 0;

    pz_rust_name_unwrap(name);
    g_string_replace(name, "(anonymous namespace)::", "", 0);
    g_string_replace(name, "::<", "<", 0);
    for (const char *at = name->str; *at; at++) {
        if (depth == 0 && g_str_has_prefix(at, "operator") && !g_ascii_isalnum(at[8]) &&
            at[8] != '_') {
            g_string_append(plain, at);
            break;
        }
        depth += *at == '<';
        if (depth == 0)
            g_string_append_c(plain, *at);
        depth -= depth > 0 && *at == '>' && at[-1] != '-';
    }
    return g_string_free(plain, FALSE);
}

pz_function_names pz_function_names_of(const char *linked_name)
{
    static const char *const clones[] = {".isra.", ".constprop.", ".specialized.", ".argprom"};
    static const char *const copies[] = {".lto_priv.", ".llvm.", ".localalias", ".__uniq."};
    char *linked = g_strndup(linked_name, strcspn(linked_name, "@"));
    g_autofree char *stem = g_strdup(linked);
    pz_function_names names = {.keys = {linked}};

    names.is_cold = cut_at(stem, linked, ".cold.") || g_str_has_suffix(linked, ".cold");
    names.is_clone = names.is_part = cut_at(stem, linked, ".part.");
    for (size_t i = 0; i < G_N_ELEMENTS(clones); i++)
        names.is_clone |= cut_at(stem, linked, clones[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++)
        cut_at(stem, linked, copies[i]);

    g_autofree char *bare = stem[0] == '_' ? demangled(stem, 0) : NULL;
    names.is_mangled = bare != NULL;
    names.zone = g_strconcat(bare ? bare : stem, names.is_part ? ".part" : "", NULL);
    names.signature = bare ? demangled(stem, DMGL_PARAMS) : NULL;
    names.signature = names.signature ? names.signature : g_strdup(names.zone);
    names.plain = bare ? without_templates(bare) : g_strdup(stem);
    names.keys[1] = pz_without(names.plain, " ");
    if (bare) {
        names.keys[2] = pz_without(bare, " ");
        names.keys[3] = pz_without(names.signature, " ");
        names.keys[4] = pz_without(names.keys[3], "(anonymousnamespace)::");
    }
    return names;
}

void pz_function_names_clear(pz_function_names *names)
{
    g_free(names->zone);
    g_free(names->signature);
    g_free(names->plain);
    for (size_t i = 0; i < G_N_ELEMENTS(names->keys); i++)
        g_free(names->keys[i]);
    *names = (pz_function_names){0};
}

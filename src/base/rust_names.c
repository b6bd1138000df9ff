/* SPDX-License-Identifier: MIT */
#include "base/rust_names.h"

#include <string.h>

#define AS " as "

/* Offsets in <Type as Trait>::method, or zeros. With no trait, the two are equal. */
typedef struct brackets {
    size_t type_end, close;
} brackets;

static brackets find_brackets(const char *name)
{
    size_t type_end = 0;
    int depth = 0;

    for (size_t i = 0; name[0] == '<' && name[i]; i++) {
        if (depth == 1 && !type_end && g_str_has_prefix(name + i, AS))
            type_end = i;
        depth += (name[i] == '<') - (name[i] == '>' && name[i - 1] != '-');
        if (depth == 0)
            return g_str_has_prefix(name + i, ">::") ? (brackets){type_end ? type_end : i, i}
                                                     : (brackets){0};
    }
    return (brackets){0};
}

const char *pz_rust_name_trait(const char *name)
{
    brackets at = find_brackets(name);
    return at.type_end < at.close ? name + at.type_end + strlen(AS) : NULL;
}

void pz_rust_name_unwrap(GString *name)
{
    brackets at = find_brackets(name->str);

    if (at.close == 0)
        return;
    g_string_erase(name, (gssize)at.type_end, (gssize)(at.close + 1 - at.type_end));
    g_string_erase(name, 0, 1);
}

static bool is_in_library(const char *path)
{
    static const char *const crates[] = {"std::",       "core::",         "alloc::",
                                         "hashbrown::", "__rustc::",      "__rust_",
                                         "perfzone::",  "tokio::",        "mio::",
                                         "tracing::",   "tracing_core::", "tracing_subscriber::"};

    for (size_t i = 0; i < G_N_ELEMENTS(crates); i++) {
        if (g_str_has_prefix(path, crates[i]))
            return true;
    }
    return false;
}

static const char *past_references(const char *type)
{
    static const char *const marks[] = {"&", "mut ", "*const ", "*mut ", "dyn "};

    for (size_t i = 0; i < G_N_ELEMENTS(marks);) {
        bool has_mark = g_str_has_prefix(type, marks[i]);
        type += has_mark ? strlen(marks[i]) : 0;
        i = has_mark ? 0 : i + 1;
    }
    return type;
}

/* Only the crate of the type or of the trait can hold an impl, so both must be a library's. */
bool pz_rust_name_is_library(const char *name)
{
    if (find_brackets(name).close == 0)
        return is_in_library(name);

    const char *type = past_references(name + 1), *trait = pz_rust_name_trait(name);
    bool is_built_in = type[strcspn(type, ":<> [(")] != ':'; /* or a parameter, such as T */
    return (is_built_in || is_in_library(type)) && (!trait || is_in_library(trait));
}

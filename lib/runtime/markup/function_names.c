/* SPDX-License-Identifier: MIT */
/* Finds the function's own name before its parameters, and then takes in the scopes to its left. */
#include "runtime/markup/function_names.h"

#include <string.h>

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool ends_word(char c)
{
    return c == ' ' || c == '*' || c == '&';
}

/* What follows the parameters that start at `open`, and their qualifiers. */
static const char *after_parameters(const char *open)
{
    for (int depth = 0; *open && (depth += (*open == '(') - (*open == ')')) > 0;)
        open++;
    return *open ? open + 1 + strspn(open + 1, " &abcdefghijklmnopqrstuvwxyz") : open;
}

/* The same word may also stand in the return type, or name a function that encloses this one. */
static const char *find_own_name(const char *signature, const char *function)
{
    for (const char *at = signature; *function && (at = strstr(at, function)); at++) {
        const char *next = at + strlen(function);
        if ((at == signature || ends_word(at[-1]) || at[-1] == ':' || at[-1] == '(') &&
            *next == '(' && *after_parameters(next) != ':')
            return at;
    }
    return NULL;
}

static const char *start_of_scopes(const char *signature, const char *name)
{
    int depth = 0;

    for (const char *at = name; at > signature; at--) {
        depth += strchr(">)}", at[-1]) ? 1 : strchr("<({", at[-1]) ? -1 : 0;
        /* The scope of a local class may be a method, as in "Audio::update() const::Local". */
        if (depth < 0 || (depth == 0 && ends_word(at[-1]) && !starts_with(at, "const::")))
            return at;
    }
    return signature;
}

pz_bytes pz_function_name(const char *signature, const char *function)
{
    static const char *const unnamed_scopes[] = {"{anonymous}::", "(anonymous namespace)::"};
    const char *name = function ? find_own_name(signature, function) : NULL;
    /* GCC's lambdas, for one, have no name in their signature, and so keep all of it. */
    const char *start = name ? start_of_scopes(signature, name) : signature;
    const char *end = name ? name + strlen(function) : signature + strlen(signature);

    for (size_t i = 0; i < sizeof unnamed_scopes / sizeof *unnamed_scopes; i++) {
        if (starts_with(start, unnamed_scopes[i]) && start + strlen(unnamed_scopes[i]) < end)
            start += strlen(unnamed_scopes[i]);
    }
    return (pz_bytes){(const uint8_t *)start, (size_t)(end - start)};
}

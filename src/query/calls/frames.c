/* SPDX-License-Identifier: MIT */
/* Judges frames by the paths of their modules and sources. */
#include "query/calls/frames.h"

#include <string.h>

#include "base/rust_names.h"
#include "query/samples/samples.h"
#include "query/wording.h"
#include "wire/sample_modes.h"

enum {
    NAME_CHARACTERS = 100,
    OUTER_CALLERS_SHOWN = 4,
    INNER_CALLERS_SHOWN = 8
};

static const char *file_name(const char *path)
{
    const char *name = path;
    for (const char *at = path; *at; at++)
        if (*at == '/' || *at == '\\')
            name = at + 1;
    return name;
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes;
}

static bool is_system_module(const char *module)
{
    static const char *const folders[] = {"/lib", "/usr/lib", NULL};
    static const char *const names[] = {"[vdso",   "[kernel",   "libperfzone",
                                        "libc.so", "libstdc++", NULL};
    return starts_with_any(file_name(module), names) ||
           (starts_with_any(module, folders) && strstr(file_name(module), ".so"));
}

static bool is_python(const pz_stack_frame *frame)
{
    return strcmp(frame->module, PZ_PYTHON_MODULE) == 0;
}

/* Packages count as the program's, since it may be installed among them. */
static bool is_pythons_library(const char *path)
{
    return g_str_has_prefix(path, "<frozen ") || strstr(path, "/perfzone/_") ||
           (strstr(path, "/python3.") && strstr(path, "/lib") && !strstr(path, "-packages/"));
}

/* The standard library, perfzone's crate, and the crates that Cargo or the system has fetched. */
static bool is_rusts_library(const pz_stack_frame *frame)
{
    static const char *const folders[] = {"/rustc/", "/rust/deps/", "/usr/src/rustc-",
                                          "/usr/share/cargo/registry/", NULL};
    return pz_rust_name_is_library(frame->function) || starts_with_any(frame->file, folders) ||
           strstr(frame->file, "/rustlib/src/") || strstr(frame->file, "cargo/registry/src/");
}

bool pz_frame_is_own(const pz_stack_info *stack, uint32_t index)
{
    static const char *const folders[] = {"/usr/include/", "/usr/lib/gcc/", NULL};
    static const char *const scopes[] = {"std::", "__gnu_cxx::", NULL};
    const pz_stack_frame *frame = &stack->frames[index];
    if (is_python(frame))
        return !is_pythons_library(frame->file);
    if (is_pythons_library(frame->module) || is_rusts_library(frame))
        return false;
    if (!*frame->function || *frame->function == '[' || strcmp(frame->function, "_start") == 0 ||
        is_system_module(frame->module) || starts_with_any(frame->file, folders) ||
        starts_with_any(frame->function, scopes) || strstr(frame->file, "include/perfzone/") ||
        strstr(frame->file, "/include/c++/"))
        return false;
    /* Code with no lines, in a module that has them, came from a static library or is a stub.
     * If Python called it, the caller says more. */
    for (uint32_t i = index + 1; !*frame->file && i < stack->frame_count; i++)
        if (*stack->frames[i].file && !is_rusts_library(&stack->frames[i]) &&
            (strcmp(stack->frames[i].module, frame->module) == 0 || is_python(&stack->frames[i])))
            return false;
    return true;
}

const pz_stack_frame *pz_stack_own_frame(const pz_stack_info *stack)
{
    for (uint32_t i = 0; i < stack->frame_count; i++)
        if (pz_frame_is_own(stack, i))
            return &stack->frames[i];
    for (uint32_t i = 0; i < stack->frame_count; i++)
        if (*stack->frames[i].function && *stack->frames[i].function != '[' &&
            !strstr(stack->frames[i].function, "start") &&
            !strstr(stack->frames[i].function, "clone"))
            return &stack->frames[i];
    return stack->frame_count ? stack->frames : NULL;
}

char *pz_function_short_name(const char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GString) whole = g_string_new(name);
    int depth = 0;
    pz_rust_name_unwrap(whole);
    g_string_replace(whole, "::<", "<", 0);
    for (const char *at = whole->str; *at; at++) {
        char last = out->len ? out->str[out->len - 1] : ' ';
        if (depth == 0 && g_str_has_prefix(at, anonymous)) {
            at += strlen(anonymous) - 1;
        } else if (depth == 0 && g_str_has_suffix(out->str, "operator") && strchr("(<>-", *at)) {
            size_t length = *at == '(' ? MIN(strlen(at), 2) : strspn(at, "<>=-*");
            g_string_append_len(out, at, (gssize)length);
            at += length - 1;
        } else if (depth > 0) {
            depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
        } else if ((*at == '(' || *at == '<') && !strchr(" .:", last)) {
            depth = 1;
        } else {
            g_string_append_c(out, *at);
        }
    }
    if (g_str_has_suffix(out->str, " const"))
        g_string_truncate(out, out->len - strlen(" const"));
    return pz_shorten(out->str, NAME_CHARACTERS);
}

bool pz_function_has_zone(const char *name, const pz_site_info *zone)
{
    if (zone->kind != PZ_KIND_ZONE || !*zone->function || !strstr(name, zone->function))
        return false;
    g_autofree char *plain = pz_function_short_name(name);
    size_t scope = strlen(plain) - MIN(strlen(zone->function), strlen(plain));
    return strcmp(plain + scope, zone->function) == 0 && (!scope || plain[scope - 1] == ':');
}

pz_stack_info pz_stack_within(const pz_stack_info *stack, const pz_site_info *zone)
{
    pz_stack_info within = *stack;
    for (uint32_t i = 0; i < stack->frame_count; i++)
        if (pz_function_has_zone(stack->frames[i].function, zone))
            within.frame_count = i + 1;
    return within;
}

const pz_stack_frame *pz_stack_find(const pz_stack_info *stack, const char *function)
{
    for (uint32_t i = 0; i < stack->frame_count; i++)
        if (strcmp(pz_frame_function(&stack->frames[i]), function) == 0)
            return &stack->frames[i];
    return NULL;
}

void pz_stack_append_callers(const pz_stack_info *stack, const pz_stack_frame *last, GString *out)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (uint32_t i = stack->frame_count; i-- > 0 && &stack->frames[i] >= last;)
        if (pz_frame_is_own(stack, i) &&
            (&stack->frames[i] == last || strcmp(stack->frames[i].function, last->function) != 0) &&
            !g_ptr_array_find_with_equal_func(names, stack->frames[i].function, g_str_equal, NULL))
            g_ptr_array_add(names, (void *)stack->frames[i].function);
    for (guint i = 0; names->len > 1 && i < names->len; i++) {
        g_autofree char *name = pz_function_short_name(names->pdata[i]);
        if (i < OUTER_CALLERS_SHOWN || i + INNER_CALLERS_SHOWN >= names->len)
            g_string_append_printf(out, "%s%s", i ? " > " : "", name);
        else if (i == OUTER_CALLERS_SHOWN)
            g_string_append(out, " > ...");
    }
}

void pz_frame_append_place(const pz_stack_frame *frame, GString *out)
{
    g_autofree char *name = pz_function_short_name(pz_frame_function(frame));
    g_string_append(out, name);
    if (*frame->file && frame->line && !is_system_module(frame->module))
        g_string_append_printf(out, " (%s:%u)", file_name(frame->file), frame->line);
    else if (*frame->function && *frame->module && !is_python(frame))
        g_string_append_printf(out, " (%s)", file_name(frame->module));
}

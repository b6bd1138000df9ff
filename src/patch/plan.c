/* SPDX-License-Identifier: MIT */
/* A request takes only its best fits among the modules seen so far, so all are matched first. */
#include "patch/plan.h"

#include <stdio.h>
#include <string.h>

#include "patch/unmatched.h"

#define NAMES_SHOWN 12

typedef struct wish {
    pz_request request;
    pz_fit best;
    bool is_reported;
} wish;

typedef struct match {
    const pz_elf_function *function;
    wish *wish;
    pz_fit fit;
} match;

typedef struct module {
    pz_module_plan plan;
    GArray *matches; /* by address; NULL once it is planned */
    uint64_t loader_hook;
} module;

struct pz_planner {
    GArray *wishes;
    GHashTable *modules; /* by path and build id */
    GPtrArray *searched; /* the binaries that may have the user's functions */
    GAsyncQueue *messages;
};

#define SAY(planner, ...) g_async_queue_push((planner)->messages, g_strdup_printf(__VA_ARGS__))

static void clear_hook(void *item)
{
    pz_planned_hook *hook = item;

    g_free(hook->name);
    g_free(hook->signature);
    g_free(hook->values);
}

static void free_module(void *item)
{
    module *m = item;

    g_clear_pointer(&m->matches, g_array_unref);
    g_array_unref(m->plan.hooks);
    pz_binary_close(m->plan.binary);
    g_free(m);
}

static void clear_wish(void *item)
{
    pz_request_clear(&((wish *)item)->request);
}

pz_status pz_planner_new(char *const *functions, GAsyncQueue *messages, pz_planner **out,
                         pz_error *err)
{
    pz_planner *planner = g_new(pz_planner, 1);

    *planner = (pz_planner){g_array_new(FALSE, FALSE, sizeof(wish)),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_module),
                            g_ptr_array_new(), messages};
    g_array_set_clear_func(planner->wishes, clear_wish);
    for (; *functions; functions++) {
        wish added = {.best = PZ_FIT_NONE};
        pz_status status = pz_request_parse(*functions, &added.request, err);
        if (status != PZ_OK) {
            pz_planner_free(planner);
            return status;
        }
        g_array_append_val(planner->wishes, added);
    }
    *out = planner;
    return PZ_OK;
}

void pz_planner_free(pz_planner *planner)
{
    if (!planner)
        return;
    g_ptr_array_unref(planner->searched);
    g_hash_table_unref(planner->modules);
    g_array_unref(planner->wishes);
    g_free(planner);
}

static const pz_elf_function *function_at(const pz_binary *binary, guint index)
{
    return &g_array_index(binary->functions, pz_elf_function, index);
}

/* A static libperfzone's own helpers lie among its pz_ functions. */
static bool is_of_runtime(const pz_binary *binary, guint index)
{
    for (int step = -1; step <= 1; step += 2) {
        for (guint i = index; i < binary->functions->len; i += (guint)step) {
            const pz_elf_function *near = function_at(binary, i);
            if (g_str_has_prefix(near->linked_name, "pz_") ||
                g_str_has_prefix(near->linked_name, "__cyg_profile_"))
                break;
            if (!near->is_local)
                return false;
        }
    }
    return true;
}

static void find_matches(pz_planner *planner, module *m)
{
    const pz_binary *binary = m->plan.binary;
    bool has_runtime = pz_binary_has_section(binary, ".note.perfzone");
    g_autoptr(GPtrArray) wishes = g_ptr_array_new();

    for (guint i = 0; i < planner->wishes->len; i++) {
        wish *w = &g_array_index(planner->wishes, wish, i);
        if (pz_request_wants_module(&w->request, binary))
            g_ptr_array_add(wishes, w);
    }
    for (guint i = 0; wishes->len > 0 && i < binary->functions->len; i++) {
        const pz_elf_function *function = function_at(binary, i);
        g_auto(pz_function_names) names = pz_function_names_of(function->linked_name);

        for (guint j = 0; !names.is_cold && j < wishes->len; j++) {
            wish *w = wishes->pdata[j];
            match found = {function, w, pz_request_fit(&w->request, &names)};

            if (found.fit == PZ_FIT_NONE ||
                (has_runtime && found.fit != PZ_FIT_EXACT && is_of_runtime(binary, i)))
                continue;
            w->best = MIN(w->best, found.fit);
            g_array_append_val(m->matches, found);
        }
    }
}

static void open_module(pz_planner *planner, uint32_t pid, const pz_agent_module *told,
                        const pz_build_id *id, module *m)
{
    g_autofree char *file = g_path_get_basename(told->path);
    pz_error err;

    if (told->path[0] != '/' || g_str_has_prefix(file, "libperfzone"))
        return;
    if (pz_binary_open(pid, told->path, id, &m->plan.binary, &err) != PZ_OK) {
        SAY(planner, "no function of %s is recorded: %s", file, err.message);
        return;
    }
    if (pz_binary_has_section(m->plan.binary, ".go.buildinfo")) {
        SAY(planner,
            "no function of %s is recorded: Go moves its stacks, and would not know a patched "
            "call's",
            file);
        return;
    }
    m->matches = g_array_new(FALSE, FALSE, sizeof(match));
    /* The loader runs before threads have their own variables, so only its hook is patched. */
    if (m->loader_hook)
        return;
    g_ptr_array_add(planner->searched, m->plan.binary);
    find_matches(planner, m);
}

static module *module_for(pz_planner *planner, uint32_t pid, const pz_agent_hello *hello,
                          const pz_agent_module *told)
{
    pz_build_id id = pz_build_id_of(told->build_id, told->build_id_bytes);
    /* With no build id, nothing says that another process has the same file. */
    g_autofree char *key =
        g_strdup_printf("%s %u %s", pz_build_id_hex(&id).text,
                        id.size ? 0 : g_hash_table_size(planner->modules), told->path);
    module *m = g_hash_table_lookup(planner->modules, key);

    if (m)
        return m;
    m = g_new0(module, 1);
    m->plan.hooks = g_array_new(FALSE, TRUE, sizeof(pz_planned_hook));
    g_array_set_clear_func(m->plan.hooks, clear_hook);
    if (told->start <= hello->loader_hook && hello->loader_hook < told->end)
        m->loader_hook = hello->loader_hook - told->bias;
    g_hash_table_insert(planner->modules, g_steal_pointer(&key), m);
    open_module(planner, pid, told, &id, m);
    return m;
}

/* From a reason to the names that it holds for. */
typedef GHashTable refusals;

static void refuse(refusals *all, const char *reason, const char *name)
{
    GPtrArray *names = g_hash_table_lookup(all, reason);

    if (!names)
        g_hash_table_insert(all, (char *)reason, names = g_ptr_array_new_with_free_func(g_free));
    g_ptr_array_add(names, g_strdup(name));
}

static void tell_refusals(pz_planner *planner, const pz_binary *binary, refusals *all)
{
    g_autofree char *file = g_path_get_basename(binary->path);
    GHashTableIter each;
    gpointer reason, value;

    for (g_hash_table_iter_init(&each, all); g_hash_table_iter_next(&each, &reason, &value);) {
        const GPtrArray *names = value;
        g_autoptr(GString) list = g_string_new(NULL);

        for (guint i = 0; i < MIN(names->len, NAMES_SHOWN); i++)
            g_string_append_printf(list, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
        if (names->len > NAMES_SHOWN)
            g_string_append_printf(list, " and %u more", names->len - NAMES_SHOWN);
        if (names->len == 1)
            SAY(planner, "cannot patch %s in %s: %s", list->str, file, (const char *)reason);
        else
            SAY(planner, "cannot patch %s in %s: for each, %s", list->str, file,
                (const char *)reason);
    }
}

static pz_planned_hook *hook_at(module *m, uint64_t start, uint64_t size)
{
    GArray *hooks = m->plan.hooks;
    pz_planned_hook added = {
        {start, MIN(start + size, pz_binary_segment(m->plan.binary, start).end)}};
    guint place = hooks->len;

    while (place > 0 && g_array_index(hooks, pz_planned_hook, place - 1).function.start >= start)
        place--;
    if (place == hooks->len || g_array_index(hooks, pz_planned_hook, place).function.start != start)
        g_array_insert_val(hooks, place, added);
    return &g_array_index(hooks, pz_planned_hook, place);
}

static void add_zone(pz_planner *planner, module *m, const match *chosen, refusals *refused)
{
    const pz_binary *binary = m->plan.binary;
    const pz_elf_function *function = chosen->function;
    const pz_request *request = &chosen->wish->request;
    g_auto(pz_function_names) names = pz_function_names_of(function->linked_name);
    pz_code_range range = {function->start, function->start + function->size};
    bool is_pattern = strchr(request->key, '*') != NULL;
    Dwarf_Die entry;

    /* Several names may lead to one choice, so a pattern would count calls under the wrong one. */
    if (function->is_ifunc)
        range = is_pattern ? (pz_code_range){0} : pz_binary_resolve(binary, function->linked_name);

    const char *reason = pz_check_return(binary, range, names.plain);
    if (function->is_ifunc && range.end == 0)
        reason = "it only chooses, at load time, which of several functions is used";
    else if (pz_binary_segment(binary, range.start).end < MAX(range.end, range.start + 1))
        reason = "it is not in a segment of read-only code";
    if (reason) {
        refuse(refused, reason, names.zone);
        return;
    }

    pz_planned_hook *hook = hook_at(m, range.start, range.end - range.start);
    if (hook->name) {
        refuse(refused, "another of the functions has the same code, and gets its calls",
               names.zone);
        return;
    }

    bool has_entry = pz_symbols_function_entry(binary->symbols, range.start, &entry);
    hook->actions = PZ_HOOK_ZONE;
    hook->values = g_memdup2(&request->values, sizeof request->values);
    pz_symbols_line_at(binary->symbols, range.start, &hook->source);
    if (has_entry && !request->has_values)
        pz_call_values_read(&entry, range.start, names.is_clone, hook->values);
    if (function->is_ifunc &&
        (strcmp(names.plain, "memcpy") == 0 || strcmp(names.plain, "memmove") == 0))
        SAY(planner, "memcpy and memmove have the same code, so %s gets the calls of both",
            names.plain);
    if (has_entry && !is_pattern && pz_is_also_inlined(&entry))
        SAY(planner, "%s is also inlined into some of its callers; those calls are not recorded",
            names.plain);
    hook->name = g_steal_pointer(&names.zone);
    hook->signature = g_steal_pointer(&names.signature);
}

static bool is_better(const match *a, const match *b)
{
    bool has_values = a->wish->request.has_values;
    return !b || (has_values != b->wish->request.has_values ? has_values : a->fit < b->fit);
}

static void add_zones(pz_planner *planner, module *m, refusals *refused)
{
    const match *all = (const void *)m->matches->data;
    const match *chosen = NULL;

    /* An address may have several names, and several requests may want it. */
    for (guint i = 0; i < m->matches->len; i++) {
        if (all[i].fit == all[i].wish->best && is_better(&all[i], chosen))
            chosen = &all[i];
        if (chosen &&
            (i + 1 == m->matches->len || all[i + 1].function->start != chosen->function->start))
            add_zone(planner, m, g_steal_pointer(&chosen), refused);
    }
}

static void add_action(module *m, uint64_t address, uint64_t action)
{
    pz_code_range function = pz_binary_function(m->plan.binary, address);

    if (address != 0 && function.start == address)
        hook_at(m, address, function.end - address)->actions |= action;
}

static void place_hooks(module *m, refusals *refused)
{
    GArray *hooks = m->plan.hooks;
    pz_planned_hook *all = (void *)hooks->data;
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(pz_code_range));
    g_autoptr(GHashTable) used_padding = g_hash_table_new(NULL, NULL);
    guint kept = 0;

    for (guint i = 0; i < hooks->len; i++)
        g_array_append_val(functions, all[i].function);

    g_autoptr(GArray) branches = pz_branches_find(m->plan.binary, functions);
    for (guint i = 0; i < hooks->len; i++) {
        pz_planned_hook hook = all[i];
        const char *reason =
            pz_place_patch(m->plan.binary, branches, hook.function, used_padding, &hook.placement);

        all[i] = (pz_planned_hook){0};
        if (!reason)
            all[kept++] = hook;
        else if (hook.actions & (PZ_HOOK_ZONE | PZ_HOOK_LOADER))
            refuse(refused, reason,
                   hook.name ? hook.name : "the hook that tells of later libraries");
        if (reason)
            clear_hook(&hook);
    }
    g_array_set_size(hooks, kept);
}

static void finish_plan(pz_planner *planner, module *m)
{
    static const struct {
        const char *name;
        uint64_t action;
    } of_libc[] = {{"_longjmp", PZ_HOOK_LONGJMP},   {"longjmp", PZ_HOOK_LONGJMP},
                   {"siglongjmp", PZ_HOOK_LONGJMP}, {"__longjmp_chk", PZ_HOOK_LONGJMP},
                   {"dlopen", PZ_HOOK_DLOPEN},      {"dlsym", PZ_HOOK_DLSYM},
                   {"dlvsym", PZ_HOOK_DLSYM}};
    g_autoptr(GHashTable) refused =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);

    add_zones(planner, m, refused);
    add_action(m, m->loader_hook, PZ_HOOK_LOADER);
    for (size_t i = 0; strstr(m->plan.binary->path, "/libc.so") && i < G_N_ELEMENTS(of_libc); i++)
        add_action(m, pz_binary_find(m->plan.binary, of_libc[i].name), of_libc[i].action);
    place_hooks(m, refused);
    tell_refusals(planner, m->plan.binary, refused);
    g_clear_pointer(&m->matches, g_array_unref);
}

void pz_planner_plan(pz_planner *planner, uint32_t pid, const pz_agent_hello *hello,
                     const pz_agent_module *modules, const pz_module_plan **plans)
{
    g_autoptr(GPtrArray) opened = g_ptr_array_new();

    for (uint32_t i = 0; planner->wishes->len > 0 && i < hello->module_count; i++)
        g_ptr_array_add(opened, module_for(planner, pid, hello, &modules[i]));
    for (uint32_t i = 0; i < hello->module_count; i++) {
        module *m = i < opened->len ? opened->pdata[i] : NULL;

        if (m && m->matches)
            finish_plan(planner, m);
        plans[i] = m && m->plan.hooks->len > 0 ? &m->plan : NULL;
    }
}

bool pz_planner_may_find_more(const pz_planner *planner)
{
    bool has_unmatched = false;

    for (guint i = 0; i < planner->wishes->len; i++)
        has_unmatched |= g_array_index(planner->wishes, wish, i).best == PZ_FIT_NONE;
    for (guint i = 0; has_unmatched && i < planner->searched->len; i++) {
        if (pz_binary_imports(planner->searched->pdata[i], "dlopen"))
            return true;
    }
    return false;
}

void pz_planner_report_unmatched(pz_planner *planner, bool is_final)
{
    for (guint i = 0; planner->searched->len > 0 && i < planner->wishes->len; i++) {
        wish *w = &g_array_index(planner->wishes, wish, i);
        if (w->best != PZ_FIT_NONE || w->is_reported)
            continue;
        w->is_reported = true;
        g_async_queue_push(planner->messages,
                           pz_explain_unmatched(&w->request, planner->searched, is_final));
    }
}

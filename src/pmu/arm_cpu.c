/* SPDX-License-Identifier: MIT */
/* Finds the Arm core that a user means, and gathers its events. */
#include "pmu/arm_cpu.h"

#include <string.h>

#include "counters/names/arm_events.h"
#include "counters/names/event_names.h"
#include "counters/names/spelling.h"
#include "pmu/arm_json.h"

enum {
    SUGGESTIONS = 3,
    SOURCE_NAME_MAX_BYTES = 128,
    LARGEST_CPU_ID = 0xfffff
};

static void clear_event(void *item)
{
    pz_arm_cpu_event *event = item;
    g_free(event->name);
    g_free(event->description);
}

pz_arm_cpu *pz_arm_cpu_new(const char *name)
{
    pz_arm_cpu *cpu = g_new0(pz_arm_cpu, 1);
    cpu->name = g_strdup(name);
    cpu->events = g_array_new(false, false, sizeof(pz_arm_cpu_event));
    g_array_set_clear_func(cpu->events, clear_event);
    return cpu;
}

void pz_arm_cpu_free(pz_arm_cpu *cpu)
{
    if (!cpu)
        return;
    g_array_unref(cpu->events);
    g_free(cpu->name);
    g_free(cpu);
}

void pz_arm_cpu_add(pz_arm_cpu *cpu, uint32_t code, const char *name, const char *description)
{
    bool unnamed = !name || !*name;
    if (!unnamed && strcmp(name, "CHAIN") == 0)
        return;
    pz_arm_cpu_event event = {unnamed ? g_strdup_printf("EVENT_%04X", code) : g_strdup(name),
                              g_strdup(description), code, unnamed};
    g_array_append_val(cpu->events, event);
}

const pz_arm_cpu_event *pz_arm_cpu_find(const pz_arm_cpu *cpu, const char *name)
{
    for (guint i = 0; i < cpu->events->len; i++) {
        const pz_arm_cpu_event *event = &g_array_index(cpu->events, pz_arm_cpu_event, i);
        if (pz_event_names_equal(event->name, name))
            return event;
    }
    return NULL;
}

bool pz_is_source_name(const char *name)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-+");
    return length > 0 && length <= SOURCE_NAME_MAX_BYTES && name[length] == '\0';
}

/* People name the checkout or the folder in it. */
static char *events_folder(const char *data_dir)
{
    g_autofree char *inner = g_build_filename(data_dir, "pmu", NULL);
    return g_file_test(inner, G_FILE_TEST_IS_DIR) ? g_steal_pointer(&inner) : g_strdup(data_dir);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static pz_status list_folder(const char *data_dir, GPtrArray *names, pz_error *err)
{
    g_autofree char *folder = events_folder(data_dir);
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) dir = g_dir_open(folder, 0, &error);
    if (!dir)
        return pz_fail(err, PZ_ERR_IO, "%s", error->message);
    for (const char *file; (file = g_dir_read_name(dir));) {
        if (!g_str_has_suffix(file, ".json") || file[0] == '.')
            continue;
        g_autofree char *name = g_strndup(file, strlen(file) - strlen(".json"));
        if (pz_is_source_name(name) && strcmp(name, "pmu-schema") != 0)
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    if (names->len == 0)
        return pz_fail(
            err, PZ_ERR_NOT_FOUND,
            "%s: no pmu/*.json here; it should be a copy of github.com/ARM-software/data",
            data_dir);
    return PZ_OK;
}

pz_status pz_arm_cpu_names(const char *data_dir, GPtrArray **names, pz_error *err)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    if (data_dir)
        PZ_TRY(list_folder(data_dir, found, err));
    for (size_t i = 0; !data_dir && pz_arm_core_at(i); i++)
        g_ptr_array_add(found, g_strdup(pz_arm_core_at(i)->name));
    g_ptr_array_sort(found, compare_names);
    *names = g_steal_pointer(&found);
    return PZ_OK;
}

static pz_arm_cpu *load_built_in(const char *name)
{
    const pz_arm_core *core = pz_arm_core_at(0);
    for (size_t i = 1; strcmp(core->name, name) != 0; i++)
        core = pz_arm_core_at(i);
    pz_arm_cpu *cpu = pz_arm_cpu_new(name);
    cpu->cpu_id = core->cpu_id;
    cpu->counters = core->counters;
    pz_arm_event event;
    for (size_t cursor = 0; pz_arm_event_next(core, &cursor, &event);)
        pz_arm_cpu_add(cpu, event.code, event.name, NULL);
    return cpu;
}

static pz_status load_named(const char *name, const char *data_dir, pz_arm_cpu **out, pz_error *err)
{
    if (!data_dir) {
        *out = load_built_in(name);
        return PZ_OK;
    }
    g_autofree char *folder = events_folder(data_dir);
    g_autofree char *path = g_strdup_printf("%s/%s.json", folder, name);
    g_autoptr(pz_arm_cpu) cpu = pz_arm_cpu_new(name);
    PZ_TRY(pz_arm_json_read(path, cpu, err));
    *out = g_steal_pointer(&cpu);
    return PZ_OK;
}

static pz_status load_by_midr(uint64_t midr, const GPtrArray *names, const char *data_dir,
                              pz_arm_cpu **out, pz_error *err)
{
    /* Arm's data has its own short form, which is too small to be a MIDR. */
    uint32_t cpu_id = midr <= LARGEST_CPU_ID ? (uint32_t)midr : pz_arm_cpu_id(midr);
    pz_error unreadable = {PZ_OK};
    for (guint i = 0; cpu_id && i < names->len; i++) {
        g_autoptr(pz_arm_cpu) cpu = NULL;
        if (load_named(names->pdata[i], data_dir, &cpu, &unreadable) == PZ_OK &&
            cpu->cpu_id == cpu_id) {
            *out = g_steal_pointer(&cpu);
            return PZ_OK;
        }
    }
    if (unreadable.status != PZ_OK)
        return pz_fail(err, unreadable.status, "%s", unreadable.message);
    return pz_fail(err, PZ_ERR_NOT_FOUND,
                   "no event list for implementer 0x%02x, part 0x%03x; common_armv8 and "
                   "common_armv9 have the events that the architecture defines",
                   cpu_id >> 12, cpu_id & 0xfff);
}

static bool parse_midr(const char *text, uint64_t *midr)
{
    bool prefixed = g_ascii_strncasecmp(text, "0x", 2) == 0;
    guint64 value;
    if ((!prefixed && strlen(text) < 5) ||
        !g_ascii_string_to_unsigned(text + (prefixed ? 2 : 0), 16, 0, UINT32_MAX, &value, NULL))
        return false;
    *midr = value;
    return true;
}

/* "Neoverse N1" and "neoverse-n1" both become "neoversen1". */
static char *fold_name(const char *name)
{
    GString *folded = g_string_new(NULL);
    for (; *name; name++)
        if (!strchr(" -_", *name))
            g_string_append_c(folded, g_ascii_tolower(*name));
    return g_string_free(folded, false);
}

/* A part of a name, such as "n1" or "cortex-a7", is nearer than any misspelling. */
static unsigned distance_to(const char *typed, const char *name)
{
    g_autofree char *folded = fold_name(name);
    unsigned kinship = g_str_has_suffix(folded, typed)                  ? 0
                       : strstr(folded, typed) || strstr(typed, folded) ? 1
                                                                        : 2;
    return kinship << 16 | pz_spelling_distance(typed, folded);
}

static int compare_distances(const void *a, const void *b, void *typed)
{
    unsigned first = distance_to(typed, *(char *const *)a);
    unsigned second = distance_to(typed, *(char *const *)b);
    return (first > second) - (first < second);
}

pz_status pz_arm_cpu_load(const char *wanted, const char *data_dir, pz_arm_cpu **out, pz_error *err)
{
    g_autoptr(GPtrArray) names = NULL;
    PZ_TRY(pz_arm_cpu_names(data_dir, &names, err));
    g_autofree char *typed = fold_name(wanted);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *folded = fold_name(names->pdata[i]);
        if (strcmp(folded, typed) == 0)
            return load_named(names->pdata[i], data_dir, out, err);
    }
    uint64_t midr;
    if (parse_midr(typed, &midr))
        return load_by_midr(midr, names, data_dir, out, err);

    g_ptr_array_sort_with_data(names, compare_distances, typed);
    g_ptr_array_set_size(names, MIN(names->len, SUGGESTIONS));
    g_ptr_array_add(names, NULL);
    g_autofree char *nearest = g_strjoinv(", ", (char **)names->pdata);
    return pz_fail(err, PZ_ERR_NOT_FOUND,
                   "unknown CPU '%.100s'; the nearest names are %s (`perfzone pmu list --cpus` "
                   "shows all)",
                   wanted, nearest);
}

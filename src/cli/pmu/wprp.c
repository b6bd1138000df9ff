/* SPDX-License-Identifier: MIT */
/* `perfzone pmu wprp`: a profile that has Windows Performance Recorder count chosen events. */
#include <string.h>

#include "cli/pmu/cpu.h"
#include "cli/term/terminal.h"
#include "counters/etw/names.h"
#include "counters/names/arm_events.h"
#include "counters/names/event_names.h"
#include "pmu/windows_files.h"

#define L1_CACHE_EVENTS "INST_RETIRED,L1I_CACHE,L1I_CACHE_REFILL,L1D_CACHE,L1D_CACHE_REFILL"

enum {
    SOURCES_MAX = 64
};

static const pz_output_type profile_kind = {
    "a profile of perfzone's", {".wprp"}, "<\\?xml.*\"perfzone PMC\"", .is_public = true};

/* The name as Windows or Arm spells it; NULL if neither is known to have it. */
static const char *known_spelling(const char *name, const pz_arm_cpu *cpu)
{
    const pz_arm_cpu_event *own = cpu ? pz_arm_cpu_find(cpu, name) : NULL;
    if (own)
        return own->name;
    pz_arm_event event;
    for (size_t i = 0; !cpu && pz_arm_core_at(i); i++)
        if (pz_arm_event_find(pz_arm_core_at(i), name, &event))
            return event.name;
    const char *const *row = pz_etw_synonyms_of(name);
    for (size_t i = 1; row && row[i]; i++)
        if (pz_event_names_equal(row[i], name) && !pz_arm_event_find(NULL, name, &event))
            return row[i];
    return NULL;
}

static const char *source_for_generic(const pz_generic_event *generic, const pz_arm_cpu *cpu)
{
    const char *const *row = pz_etw_synonyms_of(generic->name);
    for (size_t i = 1; row && row[i]; i++)
        if (!cpu || pz_arm_cpu_find(cpu, row[i]))
            return row[i];
    return NULL;
}

/* "; did you mean NAME?" or "", for g_free(). */
static char *suggestion_for(const char *name, const pz_arm_cpu *cpu)
{
    pz_name_guess guess = {.wanted = name};
    pz_arm_event event;
    for (guint i = 0; cpu && i < cpu->events->len; i++)
        pz_name_guess_offer(&guess, g_array_index(cpu->events, pz_arm_cpu_event, i).name);
    for (size_t cursor = 0; !cpu && pz_arm_event_next(NULL, &cursor, &event);)
        pz_name_guess_offer(&guess, event.name);
    for (size_t row = 0; pz_etw_synonyms_at(row); row++)
        for (const char *const *word = pz_etw_synonyms_at(row); *word; word++)
            if (!pz_arm_event_find(NULL, *word, &event))
                pz_name_guess_offer(&guess, *word);
    return *guess.best ? g_strdup_printf("; did you mean %s?", guess.best) : g_strdup("");
}

static pz_status add_source(const char *name, const pz_arm_cpu *cpu, GPtrArray *sources,
                            pz_error *err)
{
    if (!pz_is_source_name(name))
        return pz_fail(err, PZ_ERR_ARGUMENT, "'%.100s' cannot be the name of a counter source",
                       name);
    pz_generic_event generic;
    const char *source = known_spelling(name, cpu);
    bool is_generic = pz_generic_event_find(name, &generic);
    /* cpu-cycles is both perf's name and Arm's; in lower case it is perf's. */
    if (is_generic && (!source || strcmp(source, name) != 0))
        source = source_for_generic(&generic, cpu);
    if (is_generic && !source)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "Windows has no counter source for %s", name);
    if (!source) {
        g_autofree char *suggestion = suggestion_for(name, cpu);
        if (cpu)
            return pz_fail(err, PZ_ERR_NOT_FOUND, "%s has no event %s%s", cpu->name, name,
                           suggestion);
        /* Vendors add sources of their own, so it may well be right. */
        pz_say("check that `wpr -pmcsources` lists %s%s", name, suggestion);
        source = name;
    }

    for (guint i = 0; i < sources->len; i++)
        if (g_ascii_strcasecmp(sources->pdata[i], source) == 0)
            return PZ_OK;
    if (sources->len == SOURCES_MAX)
        return pz_fail(err, PZ_ERR_LIMIT, "more than %d events: no CPU counts so many at once",
                       SOURCES_MAX);
    g_ptr_array_add(sources, g_strdup(source));
    return PZ_OK;
}

static pz_status add_list(const char *list, const pz_arm_cpu *cpu, GPtrArray *sources,
                          pz_error *err)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name; name++)
        if (*g_strstrip(*name))
            PZ_TRY(add_source(*name, cpu, sources, err));
    return PZ_OK;
}

static pz_status choose_sources(const pz_args *args, const pz_arm_cpu *cpu, GPtrArray *sources,
                                pz_error *err)
{
    if (pz_args_has(args, "preset"))
        PZ_TRY(add_list(L1_CACHE_EVENTS, cpu, sources, err));
    for (char *const *list = pz_args_list(args, "events"); *list; list++)
        PZ_TRY(add_list(*list, cpu, sources, err));
    return PZ_OK;
}

static void warn_of_shortage(const pz_arm_cpu *cpu, GPtrArray *sources)
{
    /* Cycles have a counter of their own. */
    guint needed =
        sources->len - g_ptr_array_find_with_equal_func(sources, "CPU_CYCLES", g_str_equal, NULL);
    if (cpu && cpu->counters && needed > cpu->counters)
        pz_say("%s has %u counters and this needs %u, so WPR will probably refuse it", cpu->name,
               cpu->counters, needed);
}

static int run(const pz_args *args)
{
    const char *path = pz_args_operands(args)[0];
    const char *wanted = pz_args_text(args, "cpu", NULL);
    const char *data_dir = pz_args_text(args, "data", NULL);
    if (data_dir && !wanted)
        return pz_args_misuse(args, "--data needs --cpu");

    pz_error err;
    g_autoptr(pz_arm_cpu) cpu = NULL;
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(g_free);
    if ((wanted && pz_arm_cpu_load(wanted, data_dir, &cpu, &err) != PZ_OK) ||
        choose_sources(args, cpu, sources, &err) != PZ_OK)
        return pz_say_failure(&err);
    if (sources->len == 0)
        return pz_args_misuse(args, "name some events with --events, or choose a --preset");
    warn_of_shortage(cpu, sources);

    g_autofree char *text = pz_windows_wprp(sources, cpu);
    g_auto(pz_output) output = {0};
    if (pz_output_open(&output, path, &profile_kind, NULL, &err) != PZ_OK)
        return pz_say_failure(&err);
    fputs(text, output.file);
    if (pz_commit_and_say(&output, &err) != PZ_OK)
        return pz_say_failure(&err);
    g_autofree char *name = g_path_get_basename(path);
    if (strcmp(path, "-") != 0)
        pz_say("wrote %s; record with: wpr -start %s!PMC -filemode", path, name);
    return PZ_EXIT_OK;
}

static const pz_option options[] = {
    {"events", 'e', PZ_OPTION_TEXT, "EVENTS",
     "Windows' sources, Arm's events or portable names such as instructions, with commas between. "
     "May be repeated."},
    {"preset", 0, PZ_OPTION_CHOICE, "l1-cache",
     "For Arm: instructions, and the accesses and refills of both L1 caches."},
    {"cpu", 0, PZ_OPTION_TEXT, "CPU",
     "Check the names against this Arm core, and define them in the profile itself, so that it "
     "needs no registry file."},
    PZ_OPTION_ARM_DATA,
    {0},
};

const pz_command pz_pmu_wprp_command = {
    .name = "pmu wprp",
    .summary = "write a profile that makes Windows Performance Recorder count events",
    .operands = "OUT.wprp",
    .description = "The profile is named PMC, and reads the counters at every context switch. "
                   "'xperf -i' turns the recording into a CSV file that 'perfzone import' reads. "
                   "A file name of - means standard output.",
    .example = "perfzone pmu wprp --events TotalIssues,BranchMispredictions pmc.wprp\n"
               "perfzone pmu wprp --preset l1-cache --cpu neoverse-n1 l1.wprp",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};

/* SPDX-License-Identifier: MIT */
/* perfzone pmu list: the events that can be counted here, found by trying them. */
#include <stdio.h>

#include "cli/command.h"
#include "cli/pmu/cpu.h"
#include "cli/pmu/vendor_events.h"
#include "cli/term/result.h"
#include "cli/term/terminal.h"
#include "counters/names/event_names.h"
#include "counters/perf/arm_pmu.h"

typedef struct listed_event {
    char *name;
    const char *kind;
    char *reason; /* NULL if it can be counted */
    char *description;
    char *code; /* what the library takes in place of a vendor's name */
} listed_event;

typedef struct listing {
    GArray *events;
    char *filter;          /* in lower case; "" for all */
    const char *directory; /* the PMU or tracepoint system being visited */
    char *shared_reason;   /* of all the tracepoints, or all the vendor's events */
} listing;

static void clear_event(void *element)
{
    listed_event *event = element;
    g_free(event->name);
    g_free(event->reason);
    g_free(event->description);
    g_free(event->code);
}

/* NULL if it can be counted. */
static char *try_event(const char *name)
{
    pz_counters *set;
    if (pz_counters_open(name, PZ_COUNTERS_ALLOW_NONE, &set) < 0)
        return g_strdup(pz_counters_last_error());
    char *reason =
        pz_counters_status(set, 0) == PZ_COUNT_EXACT ? NULL : g_strdup(pz_counters_reason(set, 0));
    pz_counters_close(set);
    return reason;
}

/* Gives the new row, or NULL if the filter leaves it out. */
static listed_event *add_event(listing *list, const char *name, const char *kind)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    if (!strstr(lower, list->filter) && strcmp(kind, list->filter) != 0)
        return NULL;
    listed_event event = {.name = g_strdup(name), .kind = kind};
    g_array_append_val(list->events, event);
    return &g_array_index(list->events, listed_event, list->events->len - 1);
}

static void add_and_try(listing *list, const char *name, const char *kind)
{
    listed_event *event = add_event(list, name, kind);
    if (event)
        event->reason = try_event(name);
}

static void add_generic_events(listing *list)
{
    pz_generic_event event;
    for (size_t i = 0; pz_generic_event_at(i, &event); i++)
        add_and_try(list, event.name,
                    event.event_class == PZ_EVENT_HARDWARE   ? "hardware"
                    : event.event_class == PZ_EVENT_SOFTWARE ? "software"
                                                             : "cache");
}

static bool add_alias(void *context, const char *alias)
{
    listing *list = context;
    g_autofree char *name = g_strdup_printf("%s/%s/", list->directory, alias);
    add_and_try(list, name, "pmu");
    return false;
}

static bool add_aliases_of(void *context, const char *pmu)
{
    listing *list = context;
    list->directory = pmu;
    return pz_sysfs_visit(add_alias, list, PZ_PMU_DIRECTORY "/%s/events", pmu);
}

static void add_vendor_event(void *context, const char *name, const char *description)
{
    listing *list = context;
    listed_event *event = add_event(list, name, "vendor");
    if (!event)
        return;
    event->reason = g_strdup(list->shared_reason);
    event->description = g_strdup(description);
    event->code = pz_vendor_event_code(name);
}

/* There are hundreds, and any raw code opens, so one trial stands for all. */
static void add_vendor_events(listing *list)
{
    pz_core_pmus cores;
    pz_arm_event event;

    list->shared_reason = try_event("cycles");
    pz_vendor_events_visit(add_vendor_event, list);
    g_clear_pointer(&list->shared_reason, g_free);

    pz_core_pmus_find(&cores);
    for (unsigned kind = 0; PZ_ON_ARM && kind < cores.count; kind++)
        for (size_t at = 0; pz_arm_event_next(pz_arm_pmu_core(&cores.kinds[kind]), &at, &event);)
            if (event.name[0] && event.code != PZ_ARM_EVENT_CHAIN)
                add_and_try(list, event.name, "arm");
}

static bool add_tracepoint(void *context, const char *entry)
{
    listing *list = context;
    if (pz_sysfs_number(-1, "%s/events/%s/%s/id", pz_tracefs_find(), list->directory, entry) < 0)
        return false;
    g_autofree char *name = g_strdup_printf("%s:%s", list->directory, entry);
    listed_event *event = add_event(list, name, "tracepoint");
    if (event)
        event->reason = g_strdup(list->shared_reason);
    return false;
}

static bool add_tracepoints_of(void *context, const char *system)
{
    listing *list = context;
    list->directory = system;
    /* These are ftrace's own records, which perf cannot count. */
    return strcmp(system, "ftrace") != 0 &&
           pz_sysfs_visit(add_tracepoint, list, "%s/events/%s", pz_tracefs_find(), system);
}

/* Closing a tracepoint takes tens of milliseconds, so here too one trial stands for all. */
static void add_tracepoints(listing *list)
{
    const char *tracefs = pz_tracefs_find();

    list->shared_reason = try_event("sched:sched_switch");
    if (tracefs)
        pz_sysfs_visit(add_tracepoints_of, list, "%s/events", tracefs);
    else
        pz_say("no tracepoints: %s", list->shared_reason);
    g_clear_pointer(&list->shared_reason, g_free);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const listed_event *)a)->name, ((const listed_event *)b)->name);
}

/* Directories come in no order. */
static void sort_from(GArray *events, unsigned first)
{
    if (first < events->len)
        qsort(&g_array_index(events, listed_event, first), events->len - first,
              sizeof(listed_event), compare_names);
}

static const pz_row_type event_row = PZ_ROW_TYPE(
    "PmuEvent", {"name", PZ_CELL_TEXT, .title = "event"}, {"kind", PZ_CELL_TEXT, .title = "kind"},
    {"countable", PZ_CELL_BOOL}, {"reason", PZ_CELL_TEXT, .nullable = true},
    {"code", PZ_CELL_TEXT, .title = "code", .nullable = true, .if_null = ""},
    {"description", PZ_CELL_TEXT, .title = "note", .nullable = true, .if_null = ""});
static const pz_row_type events_answer =
    PZ_ROW_TYPE("PmuEvents", {"events", PZ_CELL_TABLE, 0, "", &event_row});

static void print_events(const GArray *events, bool all, bool as_json)
{
    g_autoptr(pz_result) answer = pz_result_new(&events_answer, NULL);
    pz_result *rows = pz_result_nest(answer);
    const listed_event *first_hidden = NULL;

    for (unsigned i = 0; i < events->len; i++) {
        const listed_event *event = &g_array_index(events, listed_event, i);
        if (event->reason && !all) {
            first_hidden = first_hidden ? first_hidden : event;
            continue;
        }
        PZ_PUT(rows, event->name)->tone = event->reason ? PZ_TONE_FAINT : PZ_TONE_PLAIN;
        PZ_PUT(rows, event->kind, !event->reason, event->reason, event->code, event->description);
        if (event->reason)
            pz_result_label(rows, "cannot be counted: %s", event->reason);
    }
    if (first_hidden)
        pz_result_note(rows, "%zu more cannot be counted here (--all lists them), such as %s: %s",
                       events->len - pz_result_count(rows), first_hidden->name,
                       first_hidden->reason);
    pz_print_answer(answer, as_json, SIZE_MAX);
}

static int run(const pz_args *args)
{
    if (pz_args_has(args, "cpu") || pz_args_has(args, "cpus") || pz_args_has(args, "data"))
        return pz_cli_pmu_list_cpu(args);

    const char *word = pz_args_operands(args)[0];
    g_autofree char *filter = g_ascii_strdown(word ? word : "", -1);
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(listed_event));
    listing list = {.events = events, .filter = filter};

    g_array_set_clear_func(events, clear_event);
    pz_sysfs_set_root(pz_args_text(args, "sysroot", NULL));
    add_generic_events(&list);
    unsigned first = events->len;
    pz_sysfs_visit(add_aliases_of, &list, PZ_PMU_DIRECTORY);
    sort_from(events, first);
    add_vendor_events(&list);
    first = events->len;
    if (pz_args_has(args, "tracepoints"))
        add_tracepoints(&list);
    sort_from(events, first);

    /* Someone who asks by name wants to hear why, too. */
    bool all = pz_args_has(args, "all") || word;
    if (pz_args_has(args, "json") || events->len > 0)
        print_events(events, all, pz_args_has(args, "json"));
    else
        pz_say("no event's name holds '%s'", word);
    return events->len > 0 ? PZ_EXIT_OK : PZ_EXIT_FAILURE;
}

static const pz_option options[] = {
    {"all", 'a', PZ_OPTION_FLAG, NULL, "Also list what cannot be counted, and why."},
    {"tracepoints", 0, PZ_OPTION_FLAG, NULL, "Also list the kernel's tracepoints."},
    {"cpu", 0, PZ_OPTION_TEXT, "CPU", "List an Arm core's events instead, by its name or MIDR."},
    {"cpus", 0, PZ_OPTION_FLAG, NULL, "List the Arm cores that --cpu knows."},
    PZ_OPTION_ARM_DATA,
    {"sysroot", 0, PZ_OPTION_TEXT, "DIR", "Read /sys and /proc under DIR."},
    PZ_JSON_OPTION,
    {0},
};

const pz_command pz_pmu_list_command = {
    .name = "pmu list",
    .summary = "list the events that can be counted here",
    .operands = "[WORD]",
    .description =
        "Lists the events that `record -e`, PERFZONE_COUNTERS and pz_counters_open() can count on "
        "this machine, as this user. With WORD, lists those whose name holds it, or those of that "
        "kind: hardware, software, cache, pmu, vendor, arm or tracepoint.\n\n"
        "Only `record` knows a vendor's names. Elsewhere, use the code that is shown beside them.",
    .example = "perfzone pmu list\nperfzone pmu list miss\nperfzone pmu list --cpu neoverse-n1",
    .options = options,
    .max_operands = 1,
    .run = run,
};

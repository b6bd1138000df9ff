/* SPDX-License-Identifier: MIT */
/* Tries the events before the program runs, so that a misspelt name does not waste the run. */
#include "cli/record/counters.h"

#include "cli/pmu/vendor_events.h"
#include "cli/term/terminal.h"
#include "counters/perf/sysfs.h"
#include "runtime/settings.h"

/* The option's values between commas; or else the user's own variable; or else "". */
static char *list_from(const pz_args *args, const char *option, GStrv environment, const char *name)
{
    const char *inherited = g_environ_getenv(environment, name);
    return pz_args_has(args, option) ? g_strjoinv(",", (GStrv)pz_args_list(args, option))
                                     : g_strdup(inherited ? inherited : "");
}

/* With no PMU, a name that is near to none may well be right on the machine it was meant for. */
static bool is_mistake(const pz_counters *set, size_t index)
{
    pz_core_pmus cores;
    pz_core_pmus_find(&cores);
    return pz_counters_status(set, index) == PZ_COUNT_UNKNOWN_EVENT &&
           (cores.count > 0 || strstr(pz_counters_reason(set, index), "did you mean"));
}

static int try_events(const pz_args *args, const char *events)
{
    pz_counters *set;
    if (pz_counters_open(events, PZ_COUNTERS_ALLOW_NONE, &set) < 0)
        return pz_args_misuse(args, "%s", pz_counters_last_error());

    int status = pz_counters_count(set) ? PZ_EXIT_OK : pz_args_misuse(args, "no event is named");
    for (size_t i = 0; status == PZ_EXIT_OK && i < pz_counters_count(set); i++) {
        const char *name = pz_counters_name(set, i);
        if (is_mistake(set, i))
            status = pz_args_misuse(args, "%s: %s", name, pz_counters_reason(set, i));
    }
    g_auto(GStrv) refusals = g_strsplit(pz_counters_last_error(), "\n", -1);
    for (GStrv line = refusals; status == PZ_EXIT_OK && *line; line++)
        pz_say("will not count %s", *line);
    pz_counters_close(set);
    return status;
}

int pz_record_set_counters(const pz_args *args, GStrv *environment)
{
    g_autofree char *typed = list_from(args, "events", *environment, "PERFZONE_COUNTERS");
    g_autofree char *zones =
        list_from(args, "counter-zones", *environment, "PERFZONE_COUNTER_ZONES");
    int64_t every = pz_args_int(args, "counter-every", 1);

    if (pz_args_has(args, "no-thread-state"))
        *environment = g_environ_setenv(*environment, "PERFZONE_THREAD_STATE", "0", TRUE);
    if (!*typed && !pz_args_has(args, "events"))
        return pz_args_has(args, "counter-zones") || pz_args_has(args, "counter-every")
                   ? pz_args_misuse(args, "say what to count, with -e")
                   : PZ_EXIT_OK;
    if (every < 1 || every > UINT32_MAX)
        return pz_args_misuse(args, "--counter-every must be from 1 to %u", UINT32_MAX);

    g_autofree char *events = pz_vendor_events_encode(typed);
    if (strlen(events) >= sizeof((pz_settings *)0)->counters ||
        strlen(zones) >= sizeof((pz_settings *)0)->counter_zones)
        return pz_args_misuse(args, "the list of events or of zones is too long");
    *environment = g_environ_setenv(*environment, "PERFZONE_COUNTERS", events, TRUE);
    *environment = g_environ_setenv(*environment, "PERFZONE_COUNTER_ZONES", zones, TRUE);
    if (pz_args_has(args, "counter-every")) {
        g_autofree char *digits = g_strdup_printf("%u", (unsigned)every);
        *environment = g_environ_setenv(*environment, "PERFZONE_COUNTER_EVERY", digits, TRUE);
    }
    return try_events(args, events);
}

/* SPDX-License-Identifier: MIT */
/* Reads the flight recorder's options, and tells what came of them. */
#include "cli/flight_options.h"

#include "base/units.h"
#include "cli/term/terminal.h"
#include "query/wording.h"
#include "store/properties.h"

#define DEFAULT_LAST_NS INT64_C(2000000000)

int pz_flight_options_read(const pz_args *args, pz_flight_policy *policy)
{
    pz_error err;

    *policy = (pz_flight_policy){0};
    for (char *const *text = pz_args_list(args, "save-on"); *text; text++) {
        if (pz_flight_policy_add(policy, *text, &err) != PZ_OK)
            return pz_args_misuse(args, "--save-on: %s", err.message);
    }
    policy->last = pz_args_int(args, "last", policy->trigger_count ? DEFAULT_LAST_NS : 0);
    if (pz_args_has(args, "last") && policy->last <= 0)
        return pz_args_misuse(args, "--last must be more than 0");
    return PZ_EXIT_OK;
}

static bool could_fire(const pz_trigger *trigger, const pz_catalog *catalog)
{
    for (uint32_t id = 1; id <= pz_catalog_site_count(catalog); id++) {
        const pz_site_info *site = pz_catalog_site(catalog, id);
        if (!pz_trigger_watches(trigger, site))
            continue;
        if (trigger->over != PZ_OVER_BUDGET ||
            *pz_catalog_property_of(catalog, PZ_PROPERTY_FRAME_BUDGET, site->name))
            return true;
    }
    return false;
}

void pz_flight_say_outcome(const pz_flight_policy *policy, const pz_writer *writer, bool quiet)
{
    const GArray *windows = pz_writer_saved_windows(writer);
    uint64_t triggers = 0;

    for (uint32_t i = 0; i < policy->trigger_count; i++) {
        const pz_trigger *trigger = &policy->triggers[i];
        if (!could_fire(trigger, pz_writer_catalog(writer)))
            pz_say("warning: --save-on: no %s is named '%s'",
                   trigger->over == PZ_OVER_BUDGET ? "series of frames with a budget"
                                                   : "zone, frame or async span",
                   trigger->name);
    }
    for (guint i = 0; i < windows->len; i++)
        triggers += g_array_index(windows, pz_saved_window, i).triggers;
    if (!quiet && policy->trigger_count > 0)
        pz_say("saved %u window%s around %s trigger%s, and the last %s", windows->len,
               pz_plural(windows->len), pz_format_count(triggers).text, pz_plural(triggers),
               pz_format_duration((double)policy->last).text);
}

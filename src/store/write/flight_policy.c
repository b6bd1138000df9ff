/* SPDX-License-Identifier: MIT */
/* Reads triggers, and says which sites they are about. */
#include "store/write/flight_policy.h"

#include <glib.h>

#include "base/units.h"

/* A C++ name may have a '>' of its own. */
pz_status pz_flight_policy_add(pz_flight_policy *policy, const char *text, pz_error *err)
{
    const char *sign = strrchr(text, '>');
    g_autofree char *name = g_strstrip(g_strndup(text, sign ? (size_t)(sign - text) : 0));
    if (!*name)
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "'%.60s' is not NAME>TIME; give it in quotes, as in 'frame>33ms'", text);
    if (strlen(name) >= PZ_TRIGGER_NAME_BYTES)
        return pz_fail(err, PZ_ERR_LIMIT, "a name may have %d bytes; shorten it with a *",
                       PZ_TRIGGER_NAME_BYTES - 1);
    if (policy->trigger_count == PZ_TRIGGERS_MAX)
        return pz_fail(err, PZ_ERR_LIMIT, "there may be %d triggers at most", PZ_TRIGGERS_MAX);

    g_autofree char *limit = g_strstrip(g_strdup(sign + 1));
    pz_trigger trigger = {.over = PZ_OVER_BUDGET};
    if (strcmp(limit, "budget") != 0 && pz_parse_duration(limit, &trigger.over, NULL) != PZ_OK)
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "'%.60s' is neither a time, such as 33ms, nor 'budget'", limit);
    g_strlcpy(trigger.name, name, sizeof trigger.name);
    policy->triggers[policy->trigger_count++] = trigger;
    return PZ_OK;
}

bool pz_kind_can_trigger(pz_kind kind)
{
    return kind == PZ_KIND_ZONE || kind == PZ_KIND_FRAME || kind == PZ_KIND_ASYNC;
}

bool pz_trigger_watches(const pz_trigger *trigger, const pz_site_info *site)
{
    return pz_kind_can_trigger(site->kind) &&
           (trigger->over != PZ_OVER_BUDGET || site->kind == PZ_KIND_FRAME) &&
           g_pattern_match_simple(trigger->name, site->name);
}

/* SPDX-License-Identifier: MIT */
/* From counters' names to generic events. */
#include "query/counter_names.h"

#include <glib.h>
#include <string.h>

#include "counters/etw/names.h"

const char *pz_counter_modifier(const char *name)
{
    return name + strcspn(name, ":");
}

static char *without_modifier(const char *name)
{
    return g_strndup(name, (size_t)(pz_counter_modifier(name) - name));
}

bool pz_counter_generic(const char *name, pz_generic_event *event)
{
    g_autofree char *bare = without_modifier(name);
    return pz_generic_event_find(bare, event);
}

bool pz_counter_is(const char *name, const char *wanted)
{
    pz_generic_event event;
    if (pz_counter_generic(name, &event))
        return strcmp(event.name, wanted) == 0;
    g_autofree char *bare = without_modifier(name);
    const char *const *synonyms = pz_etw_synonyms_of(bare);
    return synonyms && strcmp(synonyms[0], wanted) == 0;
}

uint32_t pz_counter_beside(const pz_catalog *catalog, const char *like, const char *wanted)
{
    for (uint32_t id = 1; id <= pz_catalog_counter_count(catalog); id++) {
        const char *name = pz_catalog_counter(catalog, id)->name;
        if (strcmp(pz_counter_modifier(name), pz_counter_modifier(like)) == 0 &&
            pz_counter_is(name, wanted))
            return id;
    }
    return 0;
}

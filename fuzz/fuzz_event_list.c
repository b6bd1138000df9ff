/* SPDX-License-Identifier: MIT */
/* Lists of events, as they come from a command line or the environment. No event is opened. */
#include <glib.h>
#include <stdlib.h>

#include "../tests/counters/fake_sysfs.h"
#include "counters/names/event_names.h"
#include "counters/perf/event_spec.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static pz_core_pmus cores;
    if (cores.count == 0) {
        fake_sysfs_one_core();
        fake_pmu_file("cpu", "format/event", "config:0-7,32-35");
        fake_pmu_file("cpu", "events/alias", "event=0x1cd");
        pz_core_pmus_find(&cores);
    }

    g_autofree char *text = g_strndup((const char *)data, size);
    pz_counter_event event;
    pz_event_spec spec;
    for (const char *rest = text; rest && pz_event_list_next(&rest, &event) == PZ_OK;) {
        bool parsed = pz_event_spec_parse(&event, &cores, false, &spec);
        if (!event.name[0] || parsed == (event.reason[0] != '\0'))
            abort();
    }
    return 0;
}

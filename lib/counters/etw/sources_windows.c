/* SPDX-License-Identifier: MIT */
/* Lists Windows' counter sources and finds the one that an event's name means. */
#include "counters/etw/sources.h"

#include "counters/etw/calls.h"
#include "counters/etw/names.h"
#include "counters/names/arm_events.h"
#include "counters/names/event_names.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

const char pz_etw_reason_no_etw[] = "ETW has no counters on this system: it needs Windows 8 or "
                                    "later, and does not work under Wine";
const char pz_etw_advice_no_pmu[] = "this is probably a virtual machine with no PMU; under "
                                    "Hyper-V, give it one with Set-VMProcessor NAME -Perfmon pmu";

enum {
    NAME_OFFSET = offsetof(PROFILE_SOURCE_INFO, Description)
};

static void read_chain(const unsigned char *chain, size_t bytes, pz_etw_sources *sources)
{
    for (size_t at = 0; at + NAME_OFFSET < bytes;) {
        const PROFILE_SOURCE_INFO *info = (const void *)(chain + at);
        const WCHAR *name = (const void *)(chain + at + NAME_OFFSET);
        int length = (int)wcsnlen(name, (bytes - at - NAME_OFFSET) / sizeof *name);
        pz_etw_source *source = &sources->all[sources->count];
        length = WideCharToMultiByte(CP_UTF8, 0, name, length, source->name,
                                     sizeof source->name - 1, NULL, NULL);
        source->name[length] = '\0';
        source->id = info->Source;
        sources->count += length > 0 && strcmp(source->name, "Timer") != 0;
        if (info->NextEntryOffset < NAME_OFFSET)
            break;
        at += info->NextEntryOffset;
    }
}

pz_etw_sources pz_etw_sources_list(void)
{
    const pz_etw_calls *etw = pz_etw();
    pz_etw_sources sources = {.error = ERROR_CALL_NOT_IMPLEMENTED};
    ULONG bytes = 0;
    if (etw->query)
        sources.error = etw->query(0, TraceProfileSourceListInfo, NULL, 0, &bytes);
    if (sources.error != ERROR_BAD_LENGTH && sources.error != ERROR_INSUFFICIENT_BUFFER)
        return sources;

    unsigned char *chain = calloc(1, (size_t)bytes + 1);
    sources.all = calloc(bytes / NAME_OFFSET + 1, sizeof *sources.all);
    ULONG used = 0;
    sources.error = chain && sources.all
                        ? etw->query(0, TraceProfileSourceListInfo, chain, bytes, &used)
                        : ERROR_NOT_ENOUGH_MEMORY;
    if (sources.error == ERROR_SUCCESS)
        read_chain(chain, bytes, &sources);
    free(chain);
    return sources;
}

static const pz_etw_source *find_source(const pz_etw_sources *sources, const char *name)
{
    for (size_t i = 0; i < sources->count; i++)
        if (pz_event_names_equal(sources->all[i].name, name))
            return &sources->all[i];
    return NULL;
}

static void refuse_unknown(const pz_etw_sources *sources, pz_counter_event *event)
{
    pz_name_guess guess = {.wanted = event->text};
    pz_name_guess_offer(&guess, "thread-cycles");
    for (size_t i = 0; i < sources->count; i++)
        pz_name_guess_offer(&guess, sources->all[i].name);
    pz_counter_event_refuse_unknown(event, &guess);
}

static void refuse_missing(const pz_etw_sources *sources, pz_counter_event *event,
                           const char *const *row, bool is_arm_name)
{
    const pz_count_status status = PZ_COUNT_UNSUPPORTED;
    if (sources->error == ERROR_CALL_NOT_IMPLEMENTED)
        pz_counter_event_refuse(event, status, "%s", pz_etw_reason_no_etw);
    else if (sources->error)
        pz_counter_event_refuse(event, status,
                                "Windows would not list its counter sources (error %lu)",
                                sources->error);
    else if (!sources->count)
        pz_counter_event_refuse(event, status, "Windows offers no counter source: %s",
                                pz_etw_advice_no_pmu);
    else if (is_arm_name)
        pz_counter_event_refuse(event, status,
                                "this Arm event is not among Windows' sources; on an Arm machine, "
                                "import the file from `perfzone pmu reg` and reboot");
    else if (row && strcmp(row[0], "cycles") == 0)
        pz_counter_event_refuse(event, status,
                                "Windows has no cycle source for this CPU, as for many from AMD; "
                                "thread-cycles gives the thread's cycle time instead");
    else
        pz_counter_event_refuse(event, status,
                                "Windows has no source for it on this CPU; `wpr -pmcsources` "
                                "lists those that it has");
}

const pz_etw_source *pz_etw_sources_resolve(const pz_etw_sources *sources, pz_counter_event *event)
{
    const pz_etw_source *source = find_source(sources, event->text);
    pz_generic_event generic;
    bool is_generic = pz_generic_event_find(event->text, &generic);
    const char *const *row = pz_etw_synonyms_of(is_generic ? generic.name : event->text);
    for (size_t i = 1; !source && is_generic && row && row[i]; i++)
        source = find_source(sources, row[i]);
    if (source)
        return source;

    pz_arm_event arm;
    bool is_arm_name = !is_generic && pz_arm_event_find(NULL, event->text, &arm);
    if (is_generic && generic.event_class == PZ_EVENT_SOFTWARE)
        pz_counter_event_refuse(event, PZ_COUNT_UNSUPPORTED,
                                "only Linux counts it; the software events on Windows are "
                                "context-switches, task-clock and thread-cycles");
    else if (strpbrk(event->text, ":/"))
        pz_counter_event_refuse(event, PZ_COUNT_UNSUPPORTED,
                                "modifiers, tracepoints and PMU terms are for Linux; Windows takes "
                                "plain names, and counts user and kernel mode together");
    else if (is_generic || row || is_arm_name)
        refuse_missing(sources, event, row, is_arm_name);
    else
        refuse_unknown(sources, event);
    return NULL;
}

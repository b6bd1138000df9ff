/* SPDX-License-Identifier: MIT */
/* Opening and closing a set of events, and telling the caller what could not be counted. */
#include "counters/names/event_names.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _MSC_VER
#include <intrin.h>
#define THREAD_LOCAL __declspec(thread)
#define INCREMENT(counter) ((uint64_t)_InterlockedIncrement64((volatile __int64 *)(counter)))
#else
#define THREAD_LOCAL _Thread_local
#define INCREMENT(counter) __atomic_add_fetch(counter, 1, __ATOMIC_RELAXED)
#endif

enum {
    KNOWN_FLAGS = PZ_COUNTERS_ALL_OR_NONE | PZ_COUNTERS_KERNEL | PZ_COUNTERS_ALLOW_NONE |
                  PZ_COUNTERS_MULTIPLEX | PZ_COUNTERS_NO_FAULT_RING | PZ_COUNTERS_SYSCALL_READS
};

/*
 * Kept small: the runtime's initial-exec variables put all of the library's thread-local data in
 * static TLS, of which dlopen has little more than a kilobyte and a half to give.
 */
static THREAD_LOCAL char last_error[640];

static void note_error(const char *format, ...) PZ_COUNTERS_PRINTF(1, 2);

static void note_error(const char *format, ...)
{
    size_t used = strlen(last_error);
    if (used > 0 && used + 1 < sizeof last_error)
        last_error[used++] = '\n';

    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(last_error + used, sizeof last_error - used, format, arguments);
    va_end(arguments);
    if (used + (size_t)length >= sizeof last_error)
        memcpy(last_error + sizeof last_error - sizeof "...", "...", sizeof "...");
}

const char *pz_counters_last_error(void)
{
    return last_error;
}

static pz_status split_list(const char *list, pz_counters *set)
{
    for (;;) {
        pz_counter_event event;
        pz_status status = pz_event_list_next(&list, &event);
        if (status == PZ_ERR_NOT_FOUND)
            return PZ_OK;
        if (status != PZ_OK) {
            note_error("event %u %s", (unsigned)set->count + 1,
                       status == PZ_ERR_LIMIT ? "has too long a name"
                                              : "lacks its closing '/', as in cpu/event=0x3c/");
            return status;
        }
        if (set->count == PZ_COUNTERS_MAX) {
            note_error("a set holds at most %d events", PZ_COUNTERS_MAX);
            return PZ_ERR_LIMIT;
        }
        set->events[set->count++] = event;
    }
}

static pz_status failure_for(pz_count_status status)
{
    switch (status) {
    case PZ_COUNT_UNKNOWN_EVENT:
        return PZ_ERR_NOT_FOUND;
    case PZ_COUNT_DENIED:
        return PZ_ERR_PERMISSION;
    case PZ_COUNT_BUSY:
        return PZ_ERR_BUSY;
    case PZ_COUNT_NO_ROOM:
    case PZ_COUNT_NO_RESOURCES:
        return PZ_ERR_LIMIT;
    default:
        return PZ_ERR_UNSUPPORTED;
    }
}

/* Neighbours that fail for one reason share a line, so that the text has room for all. */
static void note_refusals(const pz_counters *set)
{
    char names[sizeof last_error] = "";

    for (uint32_t i = 0; i < set->count; i++) {
        const pz_counter_event *event = &set->events[i];
        if (event->status == PZ_COUNT_EXACT)
            continue;
        pz_counters_log("%s: %s", event->name, event->reason);
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", event->name);
        if (i + 1 < set->count && strcmp(event->reason, event[1].reason) == 0)
            continue;
        note_error("%s: %s", names, event->reason);
        names[0] = '\0';
    }
}

static pz_status judge(const pz_counters *set)
{
    pz_status first_failure = PZ_OK;
    uint32_t counted = 0;

    for (uint32_t i = 0; i < set->count; i++) {
        if (set->events[i].status == PZ_COUNT_EXACT)
            counted++;
        else if (first_failure == PZ_OK)
            first_failure = failure_for(set->events[i].status);
    }
    if (first_failure == PZ_OK || (set->flags & PZ_COUNTERS_ALL_OR_NONE))
        return first_failure;
    return counted > 0 || (set->flags & PZ_COUNTERS_ALLOW_NONE) ? PZ_PARTIAL : first_failure;
}

static pz_status open_list(const char *list, uint32_t flags, pz_counters **out)
{
    static uint64_t last_serial;

    if (!list || (flags & ~(uint32_t)KNOWN_FLAGS)) {
        note_error("%s", list ? "unknown flag" : "the event list is NULL");
        return PZ_ERR_ARGUMENT;
    }
    pz_counters *set = calloc(1, sizeof *set);
    pz_status status = set ? split_list(list, set) : PZ_ERR_MEMORY;
    if (status == PZ_OK) {
        set->serial = INCREMENT(&last_serial);
        set->flags = flags;
        status = pz_counters_backend_open(set);
    }
    if (status != PZ_OK) {
        if (status == PZ_ERR_MEMORY)
            note_error("out of memory");
        free(set);
        return status;
    }

    note_refusals(set);
    status = judge(set);
    if (status < 0)
        pz_counters_close(set);
    else
        *out = set;
    return status;
}

pz_status pz_counters_open_first(const char *const *lists, size_t count, uint32_t flags,
                                 pz_counters **set, size_t *chosen)
{
    last_error[0] = '\0';
    if (set)
        *set = NULL;
    if (!set || !lists || count == 0) {
        note_error("%s", set ? "no event list was given" : "the pointer for the set is NULL");
        return PZ_ERR_ARGUMENT;
    }

    pz_status status = PZ_ERR_ARGUMENT;
    for (size_t i = 0; i < count && status < 0; i++) {
        status = open_list(lists[i], i + 1 < count ? flags | PZ_COUNTERS_ALL_OR_NONE : flags, set);
        if (status >= 0 && chosen)
            *chosen = i;
    }
    return status;
}

pz_status pz_counters_open(const char *events, uint32_t flags, pz_counters **set)
{
    return pz_counters_open_first(&events, 1, flags, set, NULL);
}

void pz_counters_close(pz_counters *set)
{
    if (!set)
        return;
    pz_counters_backend_close(set);
    free(set);
}

size_t pz_counters_count(const pz_counters *set)
{
    return set ? set->count : 0;
}

const char *pz_counters_name(const pz_counters *set, size_t index)
{
    return index < pz_counters_count(set) ? set->events[index].name : NULL;
}

pz_count_status pz_counters_status(const pz_counters *set, size_t index)
{
    return index < pz_counters_count(set) ? set->events[index].status : PZ_COUNT_UNKNOWN_EVENT;
}

const char *pz_counters_reason(const pz_counters *set, size_t index)
{
    return index < pz_counters_count(set) ? set->events[index].reason : "";
}

/* SPDX-License-Identifier: MIT */
/* The portable event names, suggestions for misspelt ones, and splitting a list of events. */
#include "counters/names/event_names.h"

#include <stdio.h>
#include <string.h>

#include "counters/names/spelling.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum {
    SPELLINGS = 5
};

/* The usual spelling comes first; the position in each table is perf's code. */
typedef const char *const spellings[SPELLINGS];

static spellings hardware_events[] = {
    {"cycles", "cpu-cycles"},
    {"instructions"},
    {"cache-references"},
    {"cache-misses"},
    {"branches", "branch-instructions"},
    {"branch-misses"},
    {"bus-cycles"},
    {"stalled-cycles-frontend", "idle-cycles-frontend"},
    {"stalled-cycles-backend", "idle-cycles-backend"},
    {"ref-cycles", "ref-cpu-cycles"},
};

static spellings software_events[] = {
    {"cpu-clock"},
    {"task-clock"},
    {"page-faults", "faults"},
    {"context-switches", "cs"},
    {"cpu-migrations", "migrations"},
    {"minor-faults", "page-faults-min"},
    {"major-faults", "page-faults-maj"},
    {"alignment-faults"},
    {"emulation-faults"},
};

static spellings caches[] = {
    {"L1-dcache", "L1D", "L1-d", "L1-data"},
    {"L1-icache", "L1I", "L1-i", "L1-instruction"},
    {"LLC", "LL"},
    {"dTLB", "d-tlb", "data-tlb"},
    {"iTLB", "i-tlb", "instruction-tlb"},
    {"branch", "bpu"},
    {"node"},
};

/* Accesses go by the plural ("LLC-loads"), misses by the singular ("LLC-load-misses"). */
static spellings cache_operations[] = {
    {"load", "loads", "read", "reads"},
    {"store", "stores", "write", "writes"},
    {"prefetch", "prefetches"},
};

static spellings cache_results[] = {
    {"access", "accesses", "refs"},
    {"misses", "miss"},
};

static char fold(char c)
{
    if (c >= 'A' && c <= 'Z')
        return (char)(c - 'A' + 'a');
    return (char)(c == '_' ? '-' : c);
}

/* What follows `prefix` in `text`, or NULL if it does not start that way. */
static const char *after_prefix(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (fold(*text) != fold(*prefix))
            return NULL;
    return text;
}

bool pz_event_names_equal(const char *a, const char *b)
{
    const char *rest = after_prefix(a, b);
    return rest && !*rest;
}

static void name_cache_event(size_t cache, size_t operation, size_t result, pz_generic_event *event)
{
    snprintf(event->name, sizeof event->name, "%s-%s%s", caches[cache][0],
             cache_operations[operation][result ? 0 : 1], result ? "-misses" : "");
    event->event_class = PZ_EVENT_CACHE;
    event->config = cache | operation << 8 | result << 16;
}

static void name_plain_event(spellings *table, size_t index, pz_generic_event *event)
{
    snprintf(event->name, sizeof event->name, "%s", table[index][0]);
    event->event_class = table == hardware_events ? PZ_EVENT_HARDWARE : PZ_EVENT_SOFTWARE;
    event->config = index;
}

bool pz_generic_event_at(size_t index, pz_generic_event *event)
{
    const size_t per_cache = COUNT_OF(cache_operations) * 2;

    if (index < COUNT_OF(hardware_events)) {
        name_plain_event(hardware_events, index, event);
        return true;
    }
    index -= COUNT_OF(hardware_events);
    if (index < COUNT_OF(software_events)) {
        name_plain_event(software_events, index, event);
        return true;
    }
    index -= COUNT_OF(software_events);
    if (index >= COUNT_OF(caches) * per_cache)
        return false;
    name_cache_event(index / per_cache, index % per_cache / 2, index % 2, event);
    return true;
}

/* Match one of a table's words at `*text`, and step over it and the dash that follows. */
static bool take_word(const char **text, spellings *table, size_t rows, size_t *row)
{
    for (size_t i = 0; i < rows; i++) {
        for (size_t k = 0; k < SPELLINGS && table[i][k]; k++) {
            const char *rest = after_prefix(*text, table[i][k]);
            if (!rest || (*rest && (fold(*rest) != '-' || !rest[1])))
                continue;
            *text = *rest ? rest + 1 : rest;
            *row = i;
            return true;
        }
    }
    return false;
}

static bool find_plain_event(const char *name, spellings *table, size_t rows,
                             pz_generic_event *event)
{
    for (size_t i = 0; i < rows; i++) {
        for (size_t k = 0; k < SPELLINGS && table[i][k]; k++) {
            if (pz_event_names_equal(name, table[i][k])) {
                name_plain_event(table, i, event);
                return true;
            }
        }
    }
    return false;
}

bool pz_generic_event_find(const char *name, pz_generic_event *event)
{
    if (find_plain_event(name, hardware_events, COUNT_OF(hardware_events), event) ||
        find_plain_event(name, software_events, COUNT_OF(software_events), event))
        return true;

    size_t cache = 0, operation = 0, result = 0;
    if (!take_word(&name, caches, COUNT_OF(caches), &cache))
        return false;
    bool has_operation = take_word(&name, cache_operations, COUNT_OF(cache_operations), &operation);
    bool has_result = take_word(&name, cache_results, COUNT_OF(cache_results), &result);
    if (*name || !(has_operation || has_result))
        return false;
    name_cache_event(cache, operation, result, event);
    return true;
}

void pz_name_guess_offer(pz_name_guess *guess, const char *candidate)
{
    pz_nearest nearest = {.typed = guess->wanted,
                          .best = guess->best[0] ? guess->best : NULL,
                          .distance = guess->distance};

    pz_nearest_offer(&nearest, candidate);
    if (nearest.best != candidate)
        return;
    snprintf(guess->best, sizeof guess->best, "%s", candidate);
    guess->distance = nearest.distance;
}

bool pz_name_guess_visit(void *guess, const char *candidate)
{
    pz_name_guess_offer(guess, candidate);
    return false;
}

void pz_counter_event_refuse_unknown(pz_counter_event *event, pz_name_guess *guess)
{
    pz_generic_event generic;

    for (size_t i = 0; pz_generic_event_at(i, &generic); i++)
        pz_name_guess_offer(guess, generic.name);
    for (size_t i = 0; i < COUNT_OF(hardware_events); i++)
        if (hardware_events[i][1])
            pz_name_guess_offer(guess, hardware_events[i][1]);
    if (pz_event_names_equal(guess->wanted, "stalls"))
        pz_counter_event_refuse(event, PZ_COUNT_UNKNOWN_EVENT,
                                "unknown event; did you mean 'stalled-cycles-frontend' or "
                                "'stalled-cycles-backend'?");
    else if (guess->best[0])
        pz_counter_event_refuse(event, PZ_COUNT_UNKNOWN_EVENT, "unknown event; did you mean '%s'?",
                                guess->best);
    else
        pz_counter_event_refuse(event, PZ_COUNT_UNKNOWN_EVENT,
                                "unknown event; `perfzone pmu list` shows the names");
}

/* An event is shown by its name= term if it has one: cpu/event=0xd1,name=l3-misses/ */
static void choose_name(pz_counter_event *event)
{
    const char *term = strstr(event->text, "/name=");
    if (!term)
        term = strstr(event->text, ",name=");
    const char *name = term ? term + strlen("/name=") : "";
    size_t length = strcspn(name, ",/");

    if (length == 0) {
        name = event->text;
        length = strlen(name);
    }
    memcpy(event->name, name, length);
    event->name[length] = '\0';
}

pz_status pz_event_list_next(const char **cursor, pz_counter_event *event)
{
    static const char blanks[] = " \t\r\n";
    const char *start = *cursor + strspn(*cursor, ", \t\r\n");
    if (!*start)
        return PZ_ERR_NOT_FOUND;

    const char *end = start;
    bool between_slashes = false;
    for (; *end && (between_slashes || *end != ','); end++)
        between_slashes ^= *end == '/';
    if (between_slashes)
        return PZ_ERR_ARGUMENT;
    *cursor = end;

    while (strchr(blanks, end[-1]))
        end--;
    if (end - start >= PZ_EVENT_TEXT_BYTES)
        return PZ_ERR_LIMIT;
    *event = (pz_counter_event){.status = PZ_COUNT_EXACT};
    memcpy(event->text, start, (size_t)(end - start));
    choose_name(event);
    return PZ_OK;
}

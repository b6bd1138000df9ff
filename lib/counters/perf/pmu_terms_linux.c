/* SPDX-License-Identifier: MIT */
/* perf's term syntax, pmu/event=0xd1,umask=0x20/, and the aliases that sysfs defines in it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "counters/names/event_names.h"
#include "counters/perf/event_spec.h"

typedef struct alias_search {
    const char *wanted;
    char *found;
} alias_search;

static bool match_alias(void *context, const char *entry)
{
    alias_search *search = context;
    if (!pz_event_names_equal(entry, search->wanted))
        return false;
    snprintf(search->found, PZ_EVENT_TEXT_BYTES, "%s", entry);
    return true;
}

bool pz_pmu_find_alias(const char *pmu, const char *name, char alias[PZ_EVENT_TEXT_BYTES])
{
    alias_search search = {.wanted = name, .found = alias};
    return pz_sysfs_visit(match_alias, &search, PZ_PMU_DIRECTORY "/%s/events", pmu);
}

/* Which of config, config1 and config2 the first `length` characters name, or -1. */
static int config_word(const char *text, size_t length)
{
    static const char *const words[] = {"config", "config1", "config2"};

    for (int i = 0; i < 3; i++)
        if (strlen(words[i]) == length && memcmp(text, words[i], length) == 0)
            return i;
    return -1;
}

/* Spread `value` over the bits that a format such as "config:0-7,32-35" lists, lowest first. */
static bool place_bits(const char *format, uint64_t value, pz_perf_code *code)
{
    size_t word_length = strcspn(format, ":");
    int word = config_word(format, word_length);
    if (word < 0)
        return false;

    for (const char *range = format + word_length; *range == ':' || *range == ',';) {
        char *end;
        unsigned long low = strtoul(range + 1, &end, 10);
        unsigned long high = *end == '-' ? strtoul(end + 1, &end, 10) : low;
        for (unsigned long bit = low; bit <= high && bit < 64; bit++, value >>= 1)
            code->config[word] = (code->config[word] & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
        range = end;
    }
    return value == 0;
}

static void refuse_term(pz_counter_event *event, const char *pmu, const char *term)
{
    pz_name_guess guess = {.wanted = term};

    pz_sysfs_visit(pz_name_guess_visit, &guess, PZ_PMU_DIRECTORY "/%s/format", pmu);
    pz_sysfs_visit(pz_name_guess_visit, &guess, PZ_PMU_DIRECTORY "/%s/events", pmu);
    if (guess.best[0])
        pz_counter_event_refuse(event, PZ_COUNT_UNKNOWN_EVENT,
                                "the PMU %s has no '%s'; did you mean '%s'?", pmu, term,
                                guess.best);
    else
        pz_counter_event_refuse(event, PZ_COUNT_UNKNOWN_EVENT,
                                "the PMU %s has no term or event '%s'", pmu, term);
}

static bool set_field(pz_counter_event *event, const char *pmu, const char *name,
                      const char *digits, pz_perf_code *code)
{
    /* Base 0 would read 010 as octal, which perf does not. */
    bool hexadecimal = digits[0] == '0' && (digits[1] == 'x' || digits[1] == 'X');
    char *end;
    errno = 0;
    uint64_t value = strtoull(digits, &end, hexadecimal ? 16 : 10);
    if (*digits < '0' || *digits > '9' || *end || errno) {
        pz_counter_event_refuse(event, PZ_COUNT_UNKNOWN_EVENT,
                                "the term '%s' needs a number, not '%s'", name, digits);
        return false;
    }

    int word = config_word(name, strlen(name));
    if (word >= 0) {
        code->config[word] = value;
        return true;
    }
    char format[128];
    if (!pz_sysfs_text(format, sizeof format, PZ_PMU_DIRECTORY "/%s/format/%s", pmu, name)) {
        refuse_term(event, pmu, name);
        return false;
    }
    if (!place_bits(format, value, code)) {
        pz_counter_event_refuse(event, PZ_COUNT_UNKNOWN_EVENT, "%s does not fit the term '%s' (%s)",
                                digits, name, format);
        return false;
    }
    return true;
}

/* Before Ice Lake, topdown-total-slots is cycles times a whole number. A fraction gives a unit. */
static uint32_t scale_of(const char *pmu, const char *alias)
{
    char text[8];
    bool is_whole =
        pz_sysfs_text(text, sizeof text, PZ_PMU_DIRECTORY "/%s/events/%s.scale", pmu, alias) &&
        text[strspn(text, "0123456789")] == '\0';
    return is_whole ? (uint32_t)strtoul(text, NULL, 10) : 0;
}

static bool apply(pz_counter_event *event, const char *pmu, char *terms, bool allow_aliases,
                  pz_perf_code *code)
{
    char *rest = NULL;

    for (char *term = strtok_r(terms, ", ", &rest); term; term = strtok_r(NULL, ", ", &rest)) {
        char alias[PZ_EVENT_TEXT_BYTES], meaning[256];
        char *digits = strchr(term, '=');
        if (digits)
            *digits++ = '\0';

        /* Neither changes what is counted. */
        if (strcmp(term, "name") == 0 || strcmp(term, "period") == 0)
            continue;
        bool is_alias =
            !digits && allow_aliases && pz_pmu_find_alias(pmu, term, alias) &&
            pz_sysfs_text(meaning, sizeof meaning, PZ_PMU_DIRECTORY "/%s/events/%s", pmu, alias);
        if (is_alias)
            code->scale = scale_of(pmu, alias);
        if (is_alias ? !apply(event, pmu, meaning, false, code)
                     : !set_field(event, pmu, term, digits ? digits : "1", code))
            return false;
    }
    return true;
}

bool pz_pmu_apply_terms(pz_counter_event *event, const char *pmu, const char *terms,
                        pz_perf_code *code)
{
    char copy[PZ_EVENT_TEXT_BYTES];
    snprintf(copy, sizeof copy, "%s", terms);
    return apply(event, pmu, copy, true, code);
}

bool pz_pmu_alias_code(const pz_pmu *pmu, const char *name, pz_perf_code *code)
{
    pz_counter_event refusal;
    pz_perf_code listed = {.type = pmu->type, .user = code->user, .kernel = code->kernel};
    char alias[PZ_EVENT_TEXT_BYTES];

    if (!pz_pmu_find_alias(pmu->name, name, alias) ||
        !pz_pmu_apply_terms(&refusal, pmu->name, alias, &listed))
        return false;
    *code = listed;
    return true;
}

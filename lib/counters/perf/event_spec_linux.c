/* SPDX-License-Identifier: MIT */
/*
 * Works out what an event's text means. In the order tried:
 *
 *   pmu/terms/    sched:sched_switch    cycles    r01c2    a PMU's alias    an Arm event's name
 */
#include "counters/perf/event_spec.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "counters/names/event_names.h"
#include "counters/perf/arm_pmu.h"

/* From Linux 5.13 the top half of a generic event's config chooses the PMU. */
enum {
    PMU_TYPE_SHIFT = 32
};

typedef struct parser {
    pz_counter_event *event;
    const pz_core_pmus *cores;
    pz_event_spec *spec;
    const char *name;
    pz_name_guess guess;
} parser;

static bool is_modifier(const char *text)
{
    return *text && strlen(text) <= 2 && text[strspn(text, "uk")] == '\0';
}

/* Cuts ":u", ":k" or ":uk" off the end, or the same letters after a PMU's last slash. */
static void take_modifier(char *text, bool count_kernel, pz_event_spec *spec)
{
    char *colon = strrchr(text, ':'), *slash = strrchr(text, '/');
    char *mark = colon && (!slash || colon > slash) ? colon : slash;

    spec->has_modifier = mark && is_modifier(mark + 1);
    for (size_t kind = 0; kind < PZ_CORE_KINDS_MAX; kind++) {
        spec->codes[kind].user = !spec->has_modifier || strchr(mark, 'u');
        spec->codes[kind].kernel = spec->has_modifier ? strchr(mark, 'k') != NULL : count_kernel;
    }
    if (spec->has_modifier)
        mark[mark == slash] = '\0';
}

/* With no PMU in sysfs the kernel is still asked, once, so that the refusal is its own. */
static unsigned kinds_to_try(const pz_core_pmus *cores)
{
    return cores->count ? cores->count : 1;
}

static pz_perf_code *code_on_core(parser *p, unsigned kind)
{
    p->spec->core_kinds |= 1u << kind;
    p->spec->codes[kind].type = p->cores->count ? p->cores->kinds[kind].type : PERF_TYPE_RAW;
    return &p->spec->codes[kind];
}

static pz_perf_code *code_on_pmu(parser *p, const pz_pmu *pmu)
{
    for (unsigned kind = 0; kind < p->cores->count; kind++)
        if (strcmp(p->cores->kinds[kind].name, pmu->name) == 0)
            return code_on_core(p, kind);
    p->spec->codes[0].type = pmu->type;
    return &p->spec->codes[0];
}

static void set_generic(parser *p, const pz_generic_event *generic)
{
    if (generic->event_class == PZ_EVENT_SOFTWARE) {
        p->spec->codes[0].type = PERF_TYPE_SOFTWARE;
        p->spec->codes[0].config[0] = generic->config;
        return;
    }
    for (unsigned kind = 0; kind < kinds_to_try(p->cores); kind++) {
        pz_perf_code *code = code_on_core(p, kind);
        uint64_t pmu = p->cores->count > 1 ? code->type : 0;
        code->type = generic->event_class;
        code->config[0] = generic->config | pmu << PMU_TYPE_SHIFT;
    }
}

static void parse_pmu_terms(parser *p, char *text)
{
    char *terms = strchr(text, '/'), *last = strrchr(text, '/');
    if (last == terms || last[1] || strchr(terms + 1, '/') != last) {
        pz_counter_event_refuse(p->event, PZ_COUNT_UNKNOWN_EVENT,
                                "expected PMU/TERMS/, with only u or k after it");
        return;
    }
    *terms++ = *last = '\0';

    pz_pmu pmu;
    pz_generic_event generic;
    if (pz_pmu_find(text, &pmu)) {
        pz_perf_code *code = code_on_pmu(p, &pmu);
        unsigned kinds = p->spec->core_kinds;
        if (kinds && pz_generic_event_find(terms, &generic) &&
            generic.event_class != PZ_EVENT_SOFTWARE) {
            set_generic(p, &generic);
            p->spec->core_kinds = kinds;
        } else {
            pz_pmu_apply_terms(p->event, pmu.name, terms, code);
        }
    } else if (strcmp(text, "cpu") == 0) {
        /* The core's PMU, whatever it is called here; on a hybrid CPU, the first. */
        if (p->cores->count)
            pz_pmu_apply_terms(p->event, p->cores->kinds[0].name, terms, code_on_core(p, 0));
        else
            pz_counter_event_refuse(p->event, PZ_COUNT_UNSUPPORTED, PZ_NO_PMU_REASON);
    } else {
        p->guess.wanted = text;
        pz_sysfs_visit(pz_name_guess_visit, &p->guess, PZ_PMU_DIRECTORY);
        if (p->guess.best[0])
            pz_counter_event_refuse(p->event, PZ_COUNT_UNKNOWN_EVENT,
                                    "there is no PMU '%s'; did you mean '%s'?", text,
                                    p->guess.best);
        else
            pz_counter_event_refuse(p->event, PZ_COUNT_UNSUPPORTED, "this machine has no PMU '%s'",
                                    text);
    }
}

static void suggest_tracepoint(parser *p, const char *tracefs, const char *system, const char *name)
{
    pz_name_guess near_system = {.wanted = system}, near_name = {.wanted = name};

    pz_sysfs_visit(pz_name_guess_visit, &near_system, "%s/events", tracefs);
    if (near_system.best[0])
        pz_sysfs_visit(pz_name_guess_visit, &near_name, "%s/events/%s", tracefs, near_system.best);
    if (near_name.best[0])
        pz_counter_event_refuse(p->event, PZ_COUNT_UNKNOWN_EVENT,
                                "unknown tracepoint; did you mean '%s:%s'?", near_system.best,
                                near_name.best);
    else
        pz_counter_event_refuse(p->event, PZ_COUNT_UNKNOWN_EVENT,
                                "unknown tracepoint; `perfzone pmu list --tracepoints` shows them");
}

static void parse_tracepoint(parser *p, char *system)
{
    char *name = strchr(system, ':');
    *name++ = '\0';

    pz_generic_event generic;
    if (pz_generic_event_find(system, &generic)) {
        pz_counter_event_refuse(p->event, PZ_COUNT_UNKNOWN_EVENT,
                                "unknown modifier '%s'; use u, k or uk", name);
        return;
    }
    /* Tracepoint systems are in lower case; EVENT:MASK and model::EVENT are a vendor's names. */
    if (*name == ':' || (*system >= 'A' && *system <= 'Z')) {
        pz_counter_event_refuse(p->event, PZ_COUNT_UNKNOWN_EVENT,
                                "unknown event; `perfzone pmu list NAME` gives the raw code for a "
                                "vendor's name that this CPU has");
        return;
    }

    const char *tracefs = pz_tracefs_find();
    int64_t id = tracefs ? pz_sysfs_number(-1, "%s/events/%s/%s/id", tracefs, system, name) : -1;
    if (id >= 0) {
        p->spec->codes[0].type = PERF_TYPE_TRACEPOINT;
        p->spec->codes[0].config[0] = (uint64_t)id;
    } else if (errno == EACCES) {
        pz_counter_event_refuse(p->event, PZ_COUNT_DENIED,
                                "only root may look tracepoints up in /sys/kernel/tracing");
    } else if (!tracefs) {
        pz_counter_event_refuse(p->event, PZ_COUNT_UNSUPPORTED,
                                "tracefs is not mounted; as root, run "
                                "`mount -t tracefs tracefs /sys/kernel/tracing`");
    } else {
        suggest_tracepoint(p, tracefs, system, name);
    }
}

/* NULL unless Arm says what the number means on this kind of core. */
static const char *arm_name_of(const pz_pmu *pmu, uint64_t number)
{
    const pz_arm_core *core = number > PZ_ARM_LAST_LISTED_EVENT ? pz_arm_pmu_core(pmu) : NULL;
    pz_arm_event event;

    if (!pz_arm_pmu_is_standard(pmu) || (!core && number > PZ_ARM_LAST_LISTED_EVENT))
        return NULL;
    for (size_t cursor = 0; pz_arm_event_next(core, &cursor, &event);)
        if (event.code == number && event.name[0])
            return event.name;
    return NULL;
}

static bool means_the_same(const pz_pmu *one, const pz_pmu *other, uint64_t number)
{
    const char *name = arm_name_of(one, number), *other_name = arm_name_of(other, number);
    return name && other_name && strcmp(name, other_name) == 0;
}

/* A raw code is for the first kind of core. On another it may well be a different event. */
static bool parse_raw(parser *p)
{
    if (p->name[0] != 'r')
        return false;
    const char *digits = p->name + (strncmp(p->name, "r0x", 3) == 0 ? 3 : 1);
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    if (length == 0 || length > 16 || digits[length])
        return false;
    uint64_t number = strtoull(digits, NULL, 16);
    for (unsigned kind = 0; kind < kinds_to_try(p->cores); kind++)
        if (kind == 0 || means_the_same(&p->cores->kinds[0], &p->cores->kinds[kind], number))
            code_on_core(p, kind)->config[0] = number;
    return true;
}

static bool try_alias_of(void *context, const char *pmu_name)
{
    parser *p = context;
    char alias[PZ_EVENT_TEXT_BYTES];
    pz_pmu pmu;

    if (!pz_pmu_find_alias(pmu_name, p->name, alias) || !pz_pmu_find(pmu_name, &pmu)) {
        pz_sysfs_visit(pz_name_guess_visit, &p->guess, PZ_PMU_DIRECTORY "/%s/events", pmu_name);
        return false;
    }
    pz_pmu_apply_terms(p->event, pmu.name, alias, code_on_pmu(p, &pmu));
    return true;
}

static bool parse_alias(parser *p)
{
    bool found = false;
    for (unsigned kind = 0; kind < p->cores->count; kind++)
        found |= try_alias_of(p, p->cores->kinds[kind].name);
    return found || pz_sysfs_visit(try_alias_of, p, PZ_PMU_DIRECTORY);
}

static bool parse_arm_name(parser *p)
{
    for (unsigned kind = 0; PZ_ON_ARM && kind < kinds_to_try(p->cores); kind++) {
        if (p->cores->count && !pz_arm_pmu_is_standard(&p->cores->kinds[kind]))
            continue;
        const pz_arm_core *core = p->cores->count ? pz_arm_pmu_core(&p->cores->kinds[kind]) : NULL;
        pz_arm_event event;
        /* An architectural event that the core's table leaves out is the PMU's to deny. */
        if (pz_arm_event_find(core, p->name, &event) ||
            (pz_arm_event_find(NULL, p->name, &event) && event.code <= PZ_ARM_LAST_LISTED_EVENT))
            code_on_core(p, kind)->config[0] = event.code;
        else
            for (size_t cursor = 0; pz_arm_event_next(core, &cursor, &event);)
                pz_name_guess_offer(&p->guess, event.name);
    }
    return p->spec->core_kinds != 0;
}

bool pz_event_spec_parse(pz_counter_event *event, const pz_core_pmus *cores, bool count_kernel,
                         pz_event_spec *spec)
{
    char text[PZ_EVENT_TEXT_BYTES];
    parser p = {.event = event, .cores = cores, .spec = spec, .name = text, .guess.wanted = text};
    pz_generic_event generic;

    *spec = (pz_event_spec){0};
    memcpy(text, event->text, sizeof text);
    take_modifier(text, count_kernel, spec);

    if (strchr(text, '/'))
        parse_pmu_terms(&p, text);
    else if (strchr(text, ':'))
        parse_tracepoint(&p, text);
    else if (pz_generic_event_find(text, &generic))
        set_generic(&p, &generic);
    else if (!parse_raw(&p) && !parse_alias(&p) && !parse_arm_name(&p))
        pz_counter_event_refuse_unknown(event, &p.guess);
    return event->status == PZ_COUNT_EXACT;
}

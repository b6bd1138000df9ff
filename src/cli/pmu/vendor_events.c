/* SPDX-License-Identifier: MIT */
/* Vendors' event names, through libpfm4. */
#include "cli/pmu/vendor_events.h"

#include <glib.h>
#include <inttypes.h>
/* It brings its own copy of linux/perf_event.h, so this file includes nothing that needs that. */
#include <perfmon/pfmlib_perf_event.h>

#include "counters/names/event_names.h"
#include "counters/perf/sysfs.h"

static bool library_lacks(const char *event)
{
    pz_counters *set;
    if (pz_counters_open(event, PZ_COUNTERS_ALLOW_NONE, &set) < 0)
        return false;
    /* A name such as event:mask looks like a tracepoint, and fails in any of their ways. */
    pz_count_status status = pz_counters_status(set, 0);
    pz_counters_close(set);
    return status == PZ_COUNT_UNKNOWN_EVENT || (status != PZ_COUNT_EXACT && strchr(event, ':'));
}

static const char *pmu_with_type(const pz_core_pmus *cores, uint32_t type)
{
    for (unsigned kind = 0; kind < cores->count; kind++)
        if (cores->kinds[kind].type == type)
            return cores->kinds[kind].name;
    return type == PERF_TYPE_RAW ? "cpu" : NULL;
}

static bool append_encoding(GString *out, const char *name, bool named)
{
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t encoding = {.attr = &attr, .size = sizeof encoding};
    pfm_event_info_t event = {.size = sizeof event};
    pfm_pmu_info_t pmu = {.size = sizeof pmu};
    pz_core_pmus cores;

    if (pfm_initialize() != PFM_SUCCESS || strpbrk(name, "/ ") ||
        pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_PERF_EVENT, &encoding) != PFM_SUCCESS ||
        pfm_get_event_info(encoding.idx, PFM_OS_NONE, &event) != PFM_SUCCESS ||
        pfm_get_pmu_info(event.pmu, &pmu) != PFM_SUCCESS || pmu.type != PFM_PMU_TYPE_CORE)
        return false;
    pz_core_pmus_find(&cores);
    const char *pmu_name = pmu_with_type(&cores, attr.type);
    if (!pmu_name)
        return false;

    g_string_append_printf(out, "%s/config=0x%" PRIx64, pmu_name, (uint64_t)attr.config);
    if (attr.config1)
        g_string_append_printf(out, ",config1=0x%" PRIx64, (uint64_t)attr.config1);
    if (named)
        g_string_append_printf(out, ",name=%s", name);
    g_string_append_c(out, '/');
    if (!attr.exclude_kernel)
        g_string_append(out, attr.exclude_user ? "k" : "uk");
    return true;
}

char *pz_vendor_events_encode(const char *list)
{
    GString *out = g_string_new(NULL);
    pz_counter_event event;
    pz_status status;

    for (const char *rest = list; (status = pz_event_list_next(&rest, &event)) == PZ_OK;) {
        if (out->len > 0)
            g_string_append_c(out, ',');
        if (!library_lacks(event.text) || !append_encoding(out, event.text, true))
            g_string_append(out, event.text);
    }
    /* A malformed list goes on as it came, for the library to complain of. */
    if (status != PZ_ERR_NOT_FOUND)
        g_string_assign(out, list);
    return g_string_free(out, false);
}

char *pz_vendor_event_code(const char *name)
{
    GString *out = g_string_new(NULL);
    return g_string_free(out, !append_encoding(out, name, false));
}

static void visit_masks(int index, pz_vendor_event_visitor visit, void *context)
{
    pfm_event_info_t event = {.size = sizeof event};
    bool has_masks = false;

    if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        g_autofree char *name = g_strconcat(event.name, ":", mask.name, NULL);
        visit(context, name, mask.desc);
        has_masks = true;
    }
    if (!has_masks)
        visit(context, event.name, event.desc);
}

void pz_vendor_events_visit(pz_vendor_event_visitor visit, void *context)
{
    if (pfm_initialize() != PFM_SUCCESS)
        return;
    for (pfm_pmu_t model = PFM_PMU_NONE; model < PFM_PMU_MAX; model++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm_get_pmu_info(model, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index))
            visit_masks(index, visit, context);
    }
}

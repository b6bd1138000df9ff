/* SPDX-License-Identifier: MIT */
/* Reads the intel_pt PMU in sysfs. */
#include "pt/capabilities.h"

static uint32_t read_number(const char *pmu, const char *name, unsigned base)
{
    g_autofree char *path = g_build_filename(pmu, name, NULL);
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoull(text, NULL, base) : 0;
}

/* The CPU must have the feature, and the kernel a term to turn it on. */
static bool offers(const char *pmu, const char *capability, const char *term)
{
    g_autofree char *path = g_build_filename(pmu, "format", term, NULL);

    return read_number(pmu, capability, 16) && g_file_test(path, G_FILE_TEST_EXISTS);
}

pz_status pz_pt_capabilities_read(const char *devices, pz_pt_capabilities *out, pz_error *err)
{
    g_autofree char *pmu = g_build_filename(devices, "intel_pt", NULL);

    if (!read_number(pmu, "type", 10))
        return pz_fail(err, PZ_ERR_UNSUPPORTED,
                       "this machine has no Intel PT (it needs an Intel CPU since Broadwell, and "
                       "most VMs hide it); `perfzone pt record --step` works without it");
    *out = (pz_pt_capabilities){.cycles = offers(pmu, "caps/psb_cyc", "cyc"),
                                .mtc = offers(pmu, "caps/mtc", "mtc"),
                                .ptwrite = offers(pmu, "caps/ptwrite", "ptw"),
                                .power_events = offers(pmu, "caps/power_event_trace", "pwr_evt"),
                                .cr3_filter = read_number(pmu, "caps/cr3_filtering", 16),
                                .large_buffers = read_number(pmu, "caps/topa_multiple_entries", 16),
                                .address_filters = read_number(pmu, "nr_addr_filters", 10)};
    if (out->cycles) {
        out->cycle_thresholds = read_number(pmu, "caps/cycle_thresholds", 16);
        out->psb_periods = read_number(pmu, "caps/psb_periods", 16);
    }
    if (out->mtc)
        out->mtc_periods = read_number(pmu, "caps/mtc_periods", 16);
    return PZ_OK;
}

char *pz_pt_choices_text(uint32_t choices)
{
    GString *text = g_string_new(choices ? "" : "none");

    for (uint64_t left = choices; left;) {
        int first = __builtin_ctzll(left), length = __builtin_ctzll(~(left >> first));
        g_string_append_printf(text, "%s%d", text->len ? "," : "", first);
        if (length > 1)
            g_string_append_printf(text, "-%d", first + length - 1);
        left &= UINT64_MAX << (first + length);
    }
    return g_string_free(text, false);
}

char *pz_pt_capabilities_text(const pz_pt_capabilities *capabilities)
{
    static const char *const answers[] = {"no", "yes"};
    g_autofree char *thresholds = pz_pt_choices_text(capabilities->cycle_thresholds);
    g_autofree char *mtc_periods = pz_pt_choices_text(capabilities->mtc_periods);
    g_autofree char *psb_periods = pz_pt_choices_text(capabilities->psb_periods);

    return g_strdup_printf("Cycle-accurate mode: %s; thresholds: %s.\n"
                           "MTC periods: %s. PSB periods: %s.\n"
                           "Address filters: %u. CR3 filter: %s.\n"
                           "PTWRITE: %s. Power events: %s.",
                           answers[capabilities->cycles], thresholds, mtc_periods, psb_periods,
                           capabilities->address_filters, answers[capabilities->cr3_filter],
                           answers[capabilities->ptwrite], answers[capabilities->power_events]);
}

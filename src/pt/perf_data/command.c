/* SPDX-License-Identifier: MIT */
/* Chooses settings that the CPU accepts, and spells them as perf's event and filters. */
#include "pt/perf_data/command.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pt/code/module.h"

enum {
    PAGE_BYTES = 4096,
    USUAL_PERIOD = 3, /* perf's own choice, for MTC and for PSB */
    PRIVILEGED_BUFFER_BYTES = 64 << 20
};

/* Appends TERM=VALUE: what was asked for, or else the valid value nearest to `usual`. */
static pz_status add_choice(GString *terms, const char *term, const char *option, uint32_t valid,
                            int64_t asked, int usual, pz_error *err)
{
    if (asked != PZ_PT_AUTOMATIC && (asked >= 32 || !(valid >> asked & 1))) {
        g_autofree char *choices = pz_pt_choices_text(valid);
        return pz_fail(err, PZ_ERR_UNSUPPORTED, "--%s %" PRId64 ": this CPU offers %s", option,
                       asked, choices);
    }
    for (int distance = 0; asked == PZ_PT_AUTOMATIC && distance < 16; distance++) {
        if (distance <= usual && valid >> (usual - distance) & 1)
            asked = usual - distance;
        else if (valid >> (usual + distance) & 1)
            asked = usual + distance;
    }
    if (asked != PZ_PT_AUTOMATIC)
        g_string_append_printf(terms, ",%s=%" PRId64, term, asked);
    return PZ_OK;
}

static pz_status describe_event(const pz_pt_capabilities *can, const pz_pt_request *request,
                                GString *event, GPtrArray *notes, pz_error *err)
{
    bool cycles = can->cycles && !request->no_cycles;

    if (request->ptwrite && !can->ptwrite)
        return pz_fail(err, PZ_ERR_UNSUPPORTED, "--ptwrite: this CPU has no PTWRITE");
    if (request->power_events && !can->power_events)
        return pz_fail(err, PZ_ERR_UNSUPPORTED, "--power-events: this CPU does not trace them");
    if (!can->cycles)
        g_ptr_array_add(notes, g_strdup(can->mtc ? "this CPU has no cycle-accurate mode, so cycles "
                                                   "will be coarse estimates from MTC"
                                                 : "this CPU has neither CYC nor MTC packets, so "
                                                   "times will be coarse, and cycles unknown"));

    g_string_append_printf(event, "intel_pt/tsc=1,noretcomp=%d", request->no_return_compression);
    if (cycles)
        g_string_append(event, ",cyc=1");
    PZ_TRY(add_choice(event, "cyc_thresh", "cycle-threshold", cycles ? can->cycle_thresholds : 0,
                      request->cycle_threshold, 0, err));
    if (can->mtc)
        g_string_append(event, ",mtc=1");
    PZ_TRY(add_choice(event, "mtc_period", "mtc-period", can->mtc_periods, request->mtc_period,
                      USUAL_PERIOD, err));
    /* A snapshot can be read only from its first PSB on. */
    PZ_TRY(add_choice(event, "psb_period", "psb-period", can->psb_periods, request->psb_period,
                      request->snapshot ? 0 : USUAL_PERIOD, err));
    g_string_append_printf(event, "%s%s/%s%s", request->ptwrite ? ",ptw=1,fup_on_ptw=1" : "",
                           request->power_events ? ",pwr_evt=1" : "", request->no_user ? "" : "u",
                           request->kernel ? "k" : "");
    return PZ_OK;
}

static pz_status add_range(GString *filter, const char *action, const char *range, const char *file,
                           pz_error *err)
{
    g_autofree char *found = g_file_test(file, G_FILE_TEST_IS_REGULAR) && strchr(file, '/')
                                 ? g_strdup(file)
                                 : g_find_program_in_path(file);
    char path[PATH_MAX];
    g_autoptr(pz_pt_module) module = NULL;
    g_autoptr(GPtrArray) functions = g_ptr_array_new();

    /* A decoder matches a filter to a mapping by its path, in which the kernel leaves no links. */
    if (!realpath(found ? found : file, path))
        return pz_fail_errno(err, "%s", file);
    if (strpbrk(path, " ,\t\n"))
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "%s: perf's filters cannot name a path with a space or a comma", path);
    PZ_TRY(pz_pt_module_open(path, path, NULL, &module, err));
    if (g_str_equal(range, "*") || g_ascii_isdigit(range[0])) {
        g_string_append_printf(filter, ",%s %s @ %s", action, range, path);
        return PZ_OK;
    }

    /* perf knows neither C++ names nor which of two namesakes is meant: those go by offset. */
    pz_pt_module_find(module, range, functions);
    if (!functions->len)
        return pz_fail(err, PZ_ERR_NOT_FOUND,
                       "%s has no function '%s'; for one in a library, write NAME@FILE", path,
                       range);
    for (guint i = 0; i < functions->len; i++) {
        const pz_pt_function *function = functions->pdata[i];
        if (function->is_ifunc)
            return pz_fail(err, PZ_ERR_ARGUMENT, PZ_PT_IFUNC_ADVICE, range, path);
        if (functions->len == 1 && g_str_equal(function->name, range) && !strpbrk(range, "(: "))
            g_string_append_printf(filter, ",%s %s @ %s", action, range, path);
        else
            g_string_append_printf(filter, ",%s 0x%" PRIx64 " / 0x%" PRIx64 " @ %s", action,
                                   function->offset, function->size, path);
    }
    return PZ_OK;
}

static pz_status add_ranges(GString *filter, const char *action, char *const *ranges,
                            const pz_pt_request *request, pz_error *err)
{
    for (; *ranges; ranges++) {
        const char *at = strrchr(*ranges, '@');
        g_autofree char *range = at ? g_strndup(*ranges, at - *ranges) : g_strdup(*ranges);

        if (!at && request->kernel)
            g_string_append_printf(filter, ",%s %s", action, range);
        else if (at || request->command[0])
            PZ_TRY(add_range(filter, action, range, at ? at + 1 : request->command[0], err));
        else
            return pz_fail(err, PZ_ERR_ARGUMENT, "with no command, write %s as %s@FILE", range,
                           range);
    }
    return PZ_OK;
}

static pz_status describe_filter(const pz_pt_capabilities *can, const pz_pt_request *request,
                                 GString *filter, pz_error *err)
{
    uint32_t count = 0;

    PZ_TRY(add_ranges(filter, "filter", request->functions, request, err));
    for (char *const *binary = request->binaries; *binary; binary++)
        PZ_TRY(add_range(filter, "filter", "*", *binary, err));
    PZ_TRY(add_ranges(filter, "tracestop", request->stops, request, err));

    for (size_t i = 0; i < filter->len; i++)
        count += filter->str[i] == ',';
    if (count > can->address_filters)
        return pz_fail(err, PZ_ERR_UNSUPPORTED, "that takes %u address filters; this CPU has %u",
                       count, can->address_filters);
    if (request->system_wide && strchr(filter->str, '@'))
        return pz_fail(err, PZ_ERR_UNSUPPORTED,
                       "the kernel filters by file for one command only, not system-wide");
    return PZ_OK;
}

static void add_words(GPtrArray *words, bool wanted, const char *first, const char *second)
{
    if (wanted)
        g_ptr_array_add(words, g_strdup(first));
    if (wanted && second)
        g_ptr_array_add(words, g_strdup(second));
}

pz_status pz_pt_plan_recording(const pz_pt_capabilities *capabilities, const pz_pt_request *request,
                               GPtrArray *words, GPtrArray *notes, pz_error *err)
{
    g_autoptr(GString) event = g_string_new(NULL);
    g_autoptr(GString) filter = g_string_new(NULL);

    PZ_TRY(describe_event(capabilities, request, event, notes, err));
    PZ_TRY(describe_filter(capabilities, request, filter, err));

    /* Only root may lock much memory, and old CPUs need a buffer of one piece. */
    int64_t bytes = request->buffer_bytes;
    if (bytes == PZ_PT_AUTOMATIC && geteuid() == 0 && capabilities->large_buffers &&
        !request->snapshot)
        bytes = PRIVILEGED_BUFFER_BYTES;
    int64_t pages = 1;
    while (pages <= (bytes - 1) / PAGE_BYTES)
        pages *= 2;
    g_autofree char *buffer = g_strdup_printf("-m,%" PRId64, pages);

    add_words(words, true, "perf", "record");
    add_words(words, true, "-o", request->output);
    add_words(words, true, "-e", event->str);
    add_words(words, filter->len, "--filter", filter->str + 1);
    add_words(words, bytes != PZ_PT_AUTOMATIC, buffer, NULL);
    add_words(words, request->kernel, "--kcore", NULL);
    add_words(words, request->system_wide, "-a", NULL);
    add_words(words, request->snapshot, "--snapshot=e", NULL);
    add_words(words, request->no_cache, "--no-buildid-cache", NULL);
    add_words(words, request->command[0], "--", NULL);
    for (char *const *word = request->command; *word; word++)
        add_words(words, true, *word, NULL);
    return PZ_OK;
}

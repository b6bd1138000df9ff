/* SPDX-License-Identifier: MIT */
/* From the options of `record` to the variables that the runtime reads. */
#include "cli/record/options.h"

#include <inttypes.h>

#include "cli/flight_options.h"
#include "cli/record/counters.h"
#include "cli/record/preload.h"
#include "observe/observer.h"
#include "patch/request.h"
#include "runtime/buffer/buffer.h"

const pz_option pz_record_options[] = {
    {"output", 'o', PZ_OPTION_TEXT, "TRACE", "The trace to write. The default is perfzone.pz."},
    {"function", 'f', PZ_OPTION_TEXT, "NAME",
     "Make each call of this function a zone; * matches anything."},
    {"pid", 'p', PZ_OPTION_INTEGER, "PID", "Record this running process, and leave it as it was."},
    {"for", 0, PZ_OPTION_DURATION, "TIME", "With --pid: leave after this long."},
    {"events", 'e', PZ_OPTION_TEXT, "EVENTS", "Count these in each zone; see `perfzone pmu list`."},
    {"counter-zones", 0, PZ_OPTION_TEXT, "NAMES", "Count only in these zones; * matches anything."},
    {"counter-every", 0, PZ_OPTION_INTEGER, "N", "Count only every Nth call of each zone."},
    {"sample", 0, PZ_OPTION_INTEGER, "HZ",
     "Stack samples for each second of CPU time; 199 if not set."},
    {"no-sample", 0, PZ_OPTION_FLAG, NULL, "Take no stack samples."},
    {"no-thread-state", 0, PZ_OPTION_FLAG, NULL, "Do not record context switches or waits."},
    {"locks", 0, PZ_OPTION_FLAG, NULL, "Record every pthread lock, with no change to the program."},
    {"memory", 0, PZ_OPTION_FLAG, NULL, "Record every malloc and free, likewise."},
    {"stacks", 0, PZ_OPTION_TEXT, "WHAT", "Record call stacks for zones, locks, memory or a list."},
    PZ_FLIGHT_OPTIONS,
    {"buffer", 0, PZ_OPTION_SIZE, "SIZE",
     "Recording memory for each process. The default is 8 MiB."},
    {"overflow", 0, PZ_OPTION_CHOICE, "wait|drop", "What a full buffer does. The default is wait."},
    {"command-line", 0, PZ_OPTION_FLAG, NULL,
     "Record each process's arguments, not only its name."},
    {"wait-all", 0, PZ_OPTION_FLAG, NULL, "Go on until all that the program started has ended."},
    {"quiet", 'q', PZ_OPTION_FLAG, NULL, "Print only warnings and errors."},
    {0}};

/* A NULL value leaves the user's own setting alone. */
static void set(GStrv *environment, const char *name, const char *value)
{
    if (value)
        *environment = g_environ_setenv(*environment, name, value, TRUE);
}

static int set_stacks(const pz_args *args, GStrv *environment)
{
    static const char *const kinds[] = {"zones", "locks", "memory", NULL};
    g_autofree char *list = g_strjoinv(",", (GStrv)pz_args_list(args, "stacks"));
    g_auto(GStrv) words = g_strsplit(list, ",", -1);

    for (GStrv word = words; *word; word++) {
        if (!g_strv_contains(kinds, g_strstrip(*word)))
            return pz_args_misuse(args, "--stacks takes zones, locks or memory, not '%s'", *word);
    }
    set(environment, "PERFZONE_STACKS", *list ? list : NULL);
    return PZ_EXIT_OK;
}

static int set_buffer(const pz_args *args, GStrv *environment)
{
    if (!pz_args_has(args, "buffer"))
        return PZ_EXIT_OK;

    uint64_t bytes = (uint64_t)pz_args_int(args, "buffer", 0);
    if (bytes < PZ_BUFFER_MIN_BYTES || bytes > PZ_BUFFER_MAX_BYTES)
        return pz_args_misuse(args, "--buffer must be between 512 KiB and 4 GiB");

    g_autofree char *text = g_strdup_printf("%" PRIu64, bytes);
    set(environment, "PERFZONE_BUFFER", text);
    return PZ_EXIT_OK;
}

int pz_record_sample_rate(const pz_args *args, uint32_t *samples_per_second)
{
    const char *variable = g_getenv("PERFZONE_SAMPLE");
    bool has_rate = pz_args_has(args, "sample"), has_none = pz_args_has(args, "no-sample");
    gint64 rate = has_none ? 0 : pz_args_int(args, "sample", PZ_SAMPLE_DEFAULT_HZ);

    if (has_rate && has_none)
        return pz_args_misuse(args, "give --sample or --no-sample, not both");
    if (rate < 0 || rate > PZ_SAMPLE_MAX_HZ)
        return pz_args_misuse(args, "--sample must be from 0 to %d", PZ_SAMPLE_MAX_HZ);
    if (!has_rate && !has_none && variable && *variable &&
        !g_ascii_string_to_signed(variable, 10, 0, PZ_SAMPLE_MAX_HZ, &rate, NULL))
        return pz_args_misuse(args, "PERFZONE_SAMPLE must be a number from 0 to %d, not '%s'",
                              PZ_SAMPLE_MAX_HZ, variable);
    *samples_per_second = (uint32_t)rate;
    return PZ_EXIT_OK;
}

int pz_record_check_target(const pz_args *args)
{
    int64_t pid = pz_args_int(args, "pid", 0);
    bool attaches = pz_args_has(args, "pid");

    if (attaches == (*pz_args_operands(args) != NULL))
        return pz_args_misuse(args, attaches ? "give a COMMAND or --pid, not both"
                                             : "record needs a COMMAND, or --pid");
    if (attaches && (pid < 1 || pid > INT32_MAX))
        return pz_args_misuse(args, "--pid must be a process's id");
    if (pz_args_has(args, "for") && (!attaches || pz_args_int(args, "for", 0) <= 0))
        return pz_args_misuse(args, "--for goes with --pid, and must be more than 0");
    if (attaches && (pz_record_interposed(args) || pz_args_has(args, "wait-all")))
        return pz_args_misuse(args, "--locks, --memory and --wait-all need a COMMAND, not --pid");
    for (char *const *text = pz_args_list(args, "function"); *text; text++) {
        pz_request request;
        pz_error err;

        if (pz_request_parse(*text, &request, &err) != PZ_OK)
            return pz_args_misuse(args, "--function: %s", err.message);
        pz_request_clear(&request);
#ifndef __x86_64__
        return pz_args_misuse(args,
                              "--function can patch only x86-64 code, and this is another CPU");
#endif
    }
    return PZ_EXIT_OK;
}

int pz_record_set_environment(const pz_args *args, GStrv *environment)
{
    static int (*const steps[])(const pz_args *, GStrv *) = {
        set_stacks,
        set_buffer,
        pz_record_set_counters,
        pz_record_set_preload,
    };
    int status = PZ_EXIT_OK;

    set(environment, "PERFZONE_OVERFLOW", pz_args_text(args, "overflow", NULL));
    set(environment, "PERFZONE_COMMAND_LINE", pz_args_has(args, "command-line") ? "1" : NULL);
    for (size_t i = 0; status == PZ_EXIT_OK && i < G_N_ELEMENTS(steps); i++)
        status = steps[i](args, environment);
    return status;
}

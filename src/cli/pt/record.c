/* SPDX-License-Identifier: MIT */
/* `perfzone pt record`: has perf record Intel PT, or single-steps where there is none. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/pt/input.h"
#include "cli/term/terminal.h"
#include "counters/perf/sysfs.h"
#include "pt/perf_data/command.h"
#include "pt/perf_data/format.h"
#include "pt/step/step.h"
#include "record/child.h"

enum {
    EXIT_SIGNAL_BASE = 128
};

static const pz_option options[] = {
    {"output", 'o', PZ_OPTION_TEXT, "FILE", "The perf.data to write. The default is perf.data."},
    {"step", 0, PZ_OPTION_FLAG, NULL, "Single-step instead: no PT hardware needed, and no timing."},
    {"function", 0, PZ_OPTION_TEXT, "NAME",
     "Trace only this function; with --step, its callees too. NAME@FILE says in which program or "
     "library. May be repeated."},
    {"no-cache", 0, PZ_OPTION_FLAG, NULL, "Do not copy the traced code into perf's ~/.debug."},
    /* The rest are for the hardware only. */
    {"binary", 0, PZ_OPTION_TEXT, "FILE", "Trace only this program or library. May be repeated."},
    {"stop-at", 0, PZ_OPTION_TEXT, "RANGE",
     "Stop tracing for good at NAME, NAME@FILE or OFFSET/SIZE@FILE. May be repeated."},
    {"kernel", 'k', PZ_OPTION_FLAG, NULL,
     "Trace the kernel too. FILE becomes a folder with its code."},
    {"no-user", 0, PZ_OPTION_FLAG, NULL, "With --kernel, leave user code out."},
    {"system-wide", 'a', PZ_OPTION_FLAG, NULL,
     "Trace every process, until COMMAND ends or Ctrl-C."},
    {"buffer", 0, PZ_OPTION_SIZE, "SIZE", "The buffer of each CPU, rounded up to a power of two."},
    {"snapshot", 0, PZ_OPTION_FLAG, NULL,
     "Keep only the buffer's contents at each SIGUSR2 and at the end."},
    {"no-cycles", 0, PZ_OPTION_FLAG, NULL, "Turn cycle-accurate mode off, for a smaller trace."},
    {"cycle-threshold", 0, PZ_OPTION_INTEGER, "N", "At least 2^(N-1) cycles between CYC packets."},
    {"mtc-period", 0, PZ_OPTION_INTEGER, "N",
     "An MTC packet every 2^N ticks of the crystal clock."},
    {"psb-period", 0, PZ_OPTION_INTEGER, "N", "A PSB packet every 2^(N+11) bytes."},
    {"no-return-compression", 0, PZ_OPTION_FLAG, NULL, "Give each return a packet, and so a time."},
    {"ptwrite", 0, PZ_OPTION_FLAG, NULL, "Record the values of PTWRITE instructions."},
    {"power-events", 0, PZ_OPTION_FLAG, NULL, "Record changes of C-state."},
    {"dry-run", 0, PZ_OPTION_FLAG, NULL, "Print the perf command instead of running it."},
    {"sysroot", 0, PZ_OPTION_TEXT, "DIR", "Read the CPU's capabilities from /sys under DIR."},
    {0},
};

enum {
    FIRST_HARDWARE_OPTION = 4
};

/* With --kernel, perf makes a folder. */
static bool is_perf_folder(const char *path)
{
    g_autofree char *code = g_build_filename(path, "kcore_dir", NULL);
    return g_file_test(code, G_FILE_TEST_IS_DIR);
}

static const pz_output_type perf_data = {
    "a perf.data", {".data"}, PZ_PERF_MAGIC, is_perf_folder, .keeps_earlier = true};

static int step(const pz_args *args, const char *output)
{
    for (const pz_option *option = options + FIRST_HARDWARE_OPTION; option->name; option++) {
        if (pz_args_has(args, option->name))
            return pz_args_misuse(args, "--%s is for the hardware, not for --step", option->name);
    }

    g_auto(pz_output) recording = {0};
    pz_error err;
    if (pz_output_begin(&recording, output, &perf_data, (const char *const *)pz_args_operands(args),
                        &err) != PZ_OK) {
        pz_say_failure(&err);
        return PZ_EXIT_RECORD_FAILED;
    }

    pz_pt_step_options how = {recording.draft, pz_args_operands(args),
                              pz_args_list(args, "function"), !pz_args_has(args, "no-cache")};
    pz_pt_step_result result;
    pz_status status = pz_pt_step(&how, &result, &err);
    pz_cli_pt_say_all(result.warnings);
    g_ptr_array_unref(result.warnings);
    if (status == PZ_OK)
        status = pz_commit_and_say(&recording, &err);
    if (status != PZ_OK) {
        pz_say_failure(&err);
        if (!result.exec_errno)
            return PZ_EXIT_RECORD_FAILED;
        return result.exec_errno == ENOENT ? PZ_EXIT_NOT_FOUND : PZ_EXIT_CANNOT_RUN;
    }

    if (*how.functions)
        pz_say("wrote %s: %s instructions in %s %s", output,
               pz_format_count(result.instructions).text, pz_format_count(result.calls).text,
               result.calls == 1 ? "call" : "calls");
    else
        pz_say("wrote %s: %s instructions", output, pz_format_count(result.instructions).text);
    return WIFSIGNALED(result.wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(result.wait_status)
                                           : WEXITSTATUS(result.wait_status);
}

static void print_command(const GPtrArray *words)
{
    for (guint i = 0; i < words->len; i++) {
        const char *word = words->pdata[i];
        bool is_plain =
            *word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_=,./")];
        g_autofree char *quoted = is_plain ? NULL : g_shell_quote(word);
        printf("%s%c", quoted ? quoted : word, i + 1 < words->len ? ' ' : '\n');
    }
}

static pz_pt_request read_request(const pz_args *args, const char *output)
{
    return (pz_pt_request){.output = output,
                           .command = pz_args_operands(args),
                           .functions = pz_args_list(args, "function"),
                           .binaries = pz_args_list(args, "binary"),
                           .stops = pz_args_list(args, "stop-at"),
                           .no_cycles = pz_args_has(args, "no-cycles"),
                           .no_return_compression = pz_args_has(args, "no-return-compression"),
                           .ptwrite = pz_args_has(args, "ptwrite"),
                           .power_events = pz_args_has(args, "power-events"),
                           .kernel = pz_args_has(args, "kernel"),
                           .no_user = pz_args_has(args, "no-user"),
                           .system_wide = pz_args_has(args, "system-wide"),
                           .snapshot = pz_args_has(args, "snapshot"),
                           .no_cache = pz_args_has(args, "no-cache"),
                           .cycle_threshold = pz_args_int(args, "cycle-threshold", PZ_PT_AUTOMATIC),
                           .mtc_period = pz_args_int(args, "mtc-period", PZ_PT_AUTOMATIC),
                           .psb_period = pz_args_int(args, "psb-period", PZ_PT_AUTOMATIC),
                           .buffer_bytes = pz_args_int(args, "buffer", PZ_PT_AUTOMATIC)};
}

static int drive_perf(const pz_args *args, const char *output)
{
    g_autofree char *devices =
        g_strconcat(pz_args_text(args, "sysroot", ""), PZ_PMU_DIRECTORY, NULL);
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    pz_pt_request request = read_request(args, output);
    pz_pt_capabilities capabilities;
    pz_error err;

    if (request.no_user && !request.kernel)
        return pz_args_misuse(args, "--no-user needs --kernel");
    if (request.no_cycles && request.cycle_threshold != PZ_PT_AUTOMATIC)
        return pz_args_misuse(args, "--cycle-threshold cannot go with --no-cycles");
    if (pz_pt_capabilities_read(devices, &capabilities, &err) != PZ_OK ||
        pz_pt_plan_recording(&capabilities, &request, words, notes, &err) != PZ_OK) {
        pz_say_failure(&err);
        return PZ_EXIT_RECORD_FAILED;
    }
    pz_cli_pt_say_all(notes);
    if (pz_args_has(args, "dry-run")) {
        print_command(words);
        return PZ_EXIT_OK;
    }

    /* perf would rename any file to NAME.old, over what has that name. */
    g_autofree char *kept = NULL;
    bool is_file = strcmp(output, "-") != 0 &&
                   g_file_test(output, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR);
    if (is_file && pz_output_make_way(output, &perf_data, (const char *const *)request.command,
                                      &kept, &err) != PZ_OK) {
        pz_say_failure(&err);
        return PZ_EXIT_RECORD_FAILED;
    }
    if (kept)
        pz_say("the earlier %s is now %s", output, kept);

    /* perf takes our place, so that signals and the exit status need no passing on. */
    g_ptr_array_add(words, NULL);
    execvp("perf", (char **)words->pdata);
    pz_say("cannot run perf: %s; on Debian it is in the package linux-perf", strerror(errno));
    if (kept && rename(kept, output) == 0)
        pz_say("%s is back in its place", output);
    return PZ_EXIT_RECORD_FAILED;
}

static int run(const pz_args *args)
{
    const char *output = pz_args_text(args, "output", "perf.data");

    if (!pz_args_operands(args)[0] && !pz_args_has(args, "system-wide"))
        return pz_args_misuse(args, "name the COMMAND to trace");
    return pz_args_has(args, "step") ? step(args, output) : drive_perf(args, output);
}

const pz_command pz_pt_record_command = {
    .name = "pt record",
    .summary = "record every branch of a program with Intel PT, or by stepping",
    .operands = "[--] COMMAND...",
    .description =
        "Runs `perf record` with settings that this CPU accepts, cycle-accurate where it "
        "can be. With --step it works on any x86-64 Linux, at tens of thousands of "
        "instructions a second, so choose a --function: the rest runs at full speed."
        "\n\nEither way `perfzone import` turns the file into a trace.",
    .example = "perfzone pt record --function parse -o parse.data -- ./app input.txt\n"
               "perfzone pt record --step --function parse -o parse.data -- ./app input.txt",
    .options = options,
    .max_operands = PZ_OPERANDS_ANY,
    .runs_program = true,
    .run = run,
};

/* SPDX-License-Identifier: MIT */
/* perfzone record: run a program or attach to one, and write its trace. */
#include <stdio.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/flight_options.h"
#include "cli/record/options.h"
#include "cli/record/preload.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "patch/protocol.h"
#include "record/recorder.h"
#include "store/missing.h"

enum {
    ENOUGH_WAITING_NS = 100 * 1000 * 1000,
    ENOUGH_SAMPLES = 5
};

/* NULL if there is no telling, or nothing that the user could do. */
static char *why_no_events(const pz_recorder *r, pz_ingest_totals totals, bool has_missing)
{
    const char *interposed = r->options.interposed;

    if (*r->options.functions && !pz_patcher_state_of(r->patcher).has_heard)
        return r->options.pid
                   ? NULL
                   : g_strdup("--function cannot reach a program that is statically linked, "
                              "set-user-id, or not built for x86-64 and glibc");
    if (*r->options.functions)
        return g_strdup(pz_patcher_state_of(r->patcher).patched > 0
                            ? "no patched function was called"
                            : "no function was patched");
    if (r->options.pid)
        return NULL;
    if (totals.streams > 0 && interposed)
        return g_strdup_printf("it ran no markup, and made no call that is interposed (%s)",
                               interposed);
    if (totals.streams > 0)
        return g_strdup("it ran no markup while recording");
    if (has_missing)
        return NULL;
    /* The loader's failures have no status of their own: 127, 1 and SIGBUS all occur. */
    if (r->child.exit_status != 0)
        return g_strdup_printf("it failed before libperfzone started. If the loader refused it for "
                               "needing the libperfzone of another release, rebuild it; if it ran, "
                               "%s",
                               interposed ? "it may be statically linked or set-user-id"
                                          : "link it with -lperfzone");
    if (interposed)
        return g_strdup("--locks and --memory cannot reach a statically linked or set-user-id "
                        "program");
    return g_strdup("libperfzone never started in it. Link it with -lperfzone, and add markup or "
                    "-finstrument-functions");
}

static void say_what_was_recorded(const pz_recorder *r, const char *program, bool has_missing,
                                  bool quiet)
{
    pz_ingest_totals totals = pz_ingest_count(r->ingest);
    bool has_events = totals.zones + totals.others + totals.lost > 0;
    /* A program with no markup is worth recording for its samples, if it runs long enough. */
    bool is_sampled = totals.samples >= ENOUGH_SAMPLES || totals.waited_ns >= ENOUGH_WAITING_NS ||
                      r->has_observed_process;
    g_autofree char *why = has_events ? NULL : why_no_events(r, totals, has_missing);

    if (!has_events && (!is_sampled || r->options.interposed || *r->options.functions))
        pz_say("%s recorded nothing%s%s%s", program, is_sampled ? " but samples" : "",
               why ? ": " : "", why ? why : "");
    if (!quiet && (has_events || is_sampled))
        pz_say("wrote %s: %s zones and %s other events, %s samples, %s", r->options.path,
               pz_format_count(totals.zones).text, pz_format_count(totals.others).text,
               pz_format_count(totals.samples).text,
               pz_format_size((double)pz_writer_disk_bytes(r->writer)).text);
}

static void summarise(const pz_recorder *r, const char *program, bool quiet)
{
    pz_ingest_totals totals = pz_ingest_count(r->ingest);
    const pz_catalog *catalog = pz_writer_catalog(r->writer);
    uint32_t notices = pz_catalog_notice_count(catalog);
    g_autoptr(GPtrArray) missing = g_ptr_array_new_with_free_func(g_free);

    if (r->child.signal)
        pz_say("%s ended by signal %d (%s)", program, r->child.signal,
               g_strsignal(r->child.signal));
    pz_missing_list(catalog, missing);
    for (guint i = 0; i < missing->len; i++)
        pz_say("warning: %s", (const char *)missing->pdata[i]);
    say_what_was_recorded(r, program, missing->len > 0, quiet);
    pz_flight_say_outcome(&r->options.flight, r->writer, quiet);
    if (!quiet && r->options.pid && r->patcher)
        pz_say("%s was stopped for at most %s at a time", program,
               pz_format_duration((double)pz_patcher_state_of(r->patcher).longest_stop_ns).text);
    for (uint32_t id = 1; !quiet && id <= notices; id++)
        pz_say("note: %s", pz_catalog_notice(catalog, id));
    if (totals.lost > 0)
        pz_say("%s events were lost; %sa larger --buffer may help",
               pz_format_count(totals.lost).text,
               notices > 0 ? "unless the trace's notes name the cause, " : "");
}

static void warn(const char *message)
{
    pz_say("%s", message);
}

static int exit_status_of(const pz_recorder *r)
{
    bool has_failed = *r->options.functions ? pz_patcher_state_of(r->patcher).patched == 0
                                            : r->options.pid && !r->has_observed_process &&
                                                  pz_ingest_count(r->ingest).streams == 0;

    return has_failed && r->child.exit_status == 0 ? PZ_EXIT_RECORD_FAILED : r->child.exit_status;
}

static int collect(pz_recorder *r, const char *program, bool quiet)
{
    pz_error err;

    if (pz_recorder_collect(r, &err) == PZ_OK) {
        int status = exit_status_of(r);

        summarise(r, program, quiet);
        pz_recorder_close(r);
        return status;
    }
    /* The program is the user's real work, so it runs on without being recorded. */
    pz_say_failure(&err);
    pz_recorder_close(r);
    while (!r->child.ended && !r->options.pid)
        pz_child_attend(&r->child, -1, -1);
    return PZ_EXIT_RECORD_FAILED;
}

static int run(const pz_args *args)
{
    g_auto(GStrv) environment = g_get_environ();
    uint32_t samples_per_second = 0;
    pz_flight_policy flight;
    int status = pz_record_check_target(args);
    if (status == PZ_EXIT_OK)
        status = pz_flight_options_read(args, &flight);
    if (status == PZ_EXIT_OK)
        status = pz_record_sample_rate(args, &samples_per_second);
    if (status == PZ_EXIT_OK)
        status = pz_record_set_environment(args, &environment);
    if (status != PZ_EXIT_OK)
        return status;

    g_autofree char *agent_path = pz_record_library_path(PZ_AGENT_LIBRARY);
    pz_recorder_options options = {.path = pz_args_text(args, "output", "perfzone.pz"),
                                   .interposed = pz_record_interposed(args),
                                   .wait_all = pz_args_has(args, "wait-all"),
                                   .samples_per_second = samples_per_second,
                                   .omits_thread_state =
                                       pz_args_has(args, "no-thread-state") ||
                                       g_strcmp0(g_getenv("PERFZONE_THREAD_STATE"), "0") == 0,
                                   .functions = pz_args_list(args, "function"),
                                   .pid = (pid_t)pz_args_int(args, "pid", 0),
                                   .duration_ns = (uint64_t)pz_args_int(args, "for", 0),
                                   .agent_path = agent_path,
                                   .flight = flight,
                                   .warn = warn};
    pz_recorder r = {.child = {.exit_status = PZ_EXIT_RECORD_FAILED}};
    char *const *command = pz_args_operands(args);
    bool quiet = pz_args_has(args, "quiet");
    g_autofree char *process = g_strdup_printf("process %d", options.pid);
    g_autofree char *earlier = NULL;
    pz_error err;

    if (pz_output_make_way(options.path, &pz_cli_trace_kind, NULL, &earlier, &err) != PZ_OK ||
        pz_recorder_start(&r, &options, command, environment, &err) != PZ_OK) {
        pz_say_failure(&err);
        /* The program never ran, so the earlier trace gets its name back. */
        if (earlier && rename(earlier, options.path) != 0)
            pz_say("the earlier trace is now %s", earlier);
        return r.child.exit_status;
    }
    if (earlier && !quiet)
        pz_say("the earlier trace is now %s", earlier);
    return collect(&r, options.pid ? process : command[0], quiet);
}

const pz_command pz_record_command = {
    .name = "record",
    .summary = "run a program or attach to one, and write its trace",
    .operands = "[[--] COMMAND...]",
    .description =
        "Runs COMMAND and records it, and every program that it starts. Any program gives stack "
        "samples; one that is linked with libperfzone gives its zones too. "
        "Nothing that has finished is lost if the program crashes or is killed. An "
        "earlier trace of the same name is kept, as NAME.old.\n\n"
        "--function needs no markup and no rebuild: it patches the function in memory. With debug "
        "info it records arguments and results; without, state them, as in "
        "'libc.so:open(path=%s, flags=%d) -> %d'. --pid records a process that runs already, until "
        "--for has passed, Ctrl-C, or its end.\n\n"
        "The exit status is the program's, or 128 + N if signal N ended it. It is 125 if recording "
        "failed or no function could be patched, 126 if COMMAND cannot be run, and 127 if it is "
        "not found.",
    .example = "perfzone record -- ./app --level 3\n"
               "perfzone record -o server.pz --stacks locks -- ./server\n"
               "perfzone record --last 2s --save-on 'frame>33ms' -- ./game\n"
               "perfzone record --function 'parse_*' -- ./app\n"
               "perfzone record --pid 4242 --function call --for 30s",
    .options = pz_record_options,
    .max_operands = PZ_OPERANDS_ANY,
    .runs_program = true,
    .run = run,
};

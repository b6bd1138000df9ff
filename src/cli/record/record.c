/* SPDX-License-Identifier: MIT */
/* perfzone record: run a program and write its trace. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/record/child.h"
#include "cli/record/link.h"
#include "cli/record/options.h"
#include "cli/record/preload.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "ingest/missing.h"
#include "query/sections/sections.h"
#include "runtime/os/os.h"

#define COMMIT_PERIOD_NS 25000000
/* How long processes that the program left behind get to finish. */
#define LINGER_NS 1000000000
/* With less than this from a pass, a pause lets the next one work in larger pieces. */
#define BUSY_BYTES 65536

typedef struct recording {
    const char *path;
    char *kept; /* where an earlier trace went */
    pz_writer *writer;
    pz_ingest *ingest;
    pz_record_link *link;
    pz_child child;
    const char *interposed; /* NULL if nothing is */
} recording;

static pz_status open_trace(recording *r, pz_error *err)
{
    pz_ingest_options options = {.local_files = true, .start_monotonic_ns = pz_os_monotonic_ns()};

    PZ_TRY(pz_output_make_way(r->path, &pz_cli_trace_kind, NULL, &r->kept, err));
    PZ_TRY(pz_writer_create(r->path, NULL, &r->writer, err));
    if (r->interposed)
        PZ_TRY(pz_writer_attach(r->writer, PZ_INTERPOSED_ATTACHMENT, r->interposed,
                                strlen(r->interposed), err));
    PZ_TRY(pz_ingest_open(r->writer, &options, &r->ingest, err));
    return pz_record_link_open(&r->link, err);
}

static void close_trace(recording *r)
{
    pz_record_link_close(g_steal_pointer(&r->link));
    g_clear_pointer(&r->ingest, pz_ingest_free);
    g_clear_pointer(&r->writer, pz_writer_free);
}

/* The program never ran: leave things as they were. */
static void undo(recording *r)
{
    bool created = r->writer != NULL;

    close_trace(r);
    if (created)
        pz_remove_tree(r->path);
    if (r->kept && rename(r->kept, r->path) != 0)
        pz_say("the earlier trace is now %s", r->kept);
}

static bool is_over(const pz_child *child, bool wait_all, uint64_t since_end_ns)
{
    return child->ended && (!child->has_descendants || child->interrupted ||
                            (!wait_all && since_end_ns > LINGER_NS));
}

static void note_missing(recording *r, bool last)
{
    pz_tally missing = pz_record_link_take_missing(r->link);
    uint32_t *outlived = &missing.processes[PZ_MISSING_OUTLIVED];

    /* A daemon that has had no event yet has no buffer, so its number is not known. */
    if (last && *outlived == 0 && r->child.has_descendants && !r->child.interrupted)
        *outlived = 1;
    for (size_t cause = 0; cause < PZ_MISSING_CAUSES_MAX; cause++)
        pz_missing_add(r->writer, cause, missing.processes[cause]);
}

static pz_status collect(recording *r, bool wait_all, pz_error *err)
{
    uint64_t committed_ns = 0;
    uint64_t running_ns = 0;
    size_t uncommitted = 0;

    for (bool last = false; !last;) {
        uint64_t now = pz_os_monotonic_ns();
        size_t bytes;

        if (!r->child.ended || running_ns == 0)
            running_ns = now;
        last = is_over(&r->child, wait_all, now - running_ns);
        PZ_TRY(pz_record_link_collect(r->link, r->ingest, last, &bytes, err));
        note_missing(r, last);
        uncommitted += bytes;
        if (uncommitted > 0 && now - committed_ns >= COMMIT_PERIOD_NS) {
            PZ_TRY(pz_writer_commit(r->writer, err));
            committed_ns = now;
            uncommitted = 0;
        }

        int pause_ms = bytes >= BUSY_BYTES ? 0 : bytes >= BUSY_BYTES / 16 ? 1 : 4;
        pz_child_attend(&r->child, pz_record_link_descriptor(r->link), last ? 0 : pause_ms);
    }
    return pz_ingest_finish(r->ingest, err);
}

static void summarise(const recording *r, const char *program, bool quiet)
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
    if (totals.streams == 0 && missing->len > 0)
        pz_say("%s recorded nothing", program);
    else if (totals.streams == 0 && r->child.exit_status == PZ_EXIT_NOT_FOUND)
        pz_say("%s recorded nothing: if it needs the libperfzone of another release, rebuild it",
               program);
    else if (totals.streams == 0 && r->interposed)
        pz_say("%s recorded nothing: --locks and --memory cannot reach a statically linked or "
               "set-user-id program",
               program);
    else if (totals.streams == 0)
        pz_say("%s recorded nothing: it does not use libperfzone. Link it with -lperfzone, and "
               "add markup or -finstrument-functions",
               program);
    else if (totals.zones + totals.others + totals.lost == 0 && r->interposed)
        pz_say("%s recorded nothing: it ran no markup, and made no call that is interposed (%s)",
               program, r->interposed);
    else if (totals.zones + totals.others + totals.lost == 0)
        pz_say("%s recorded nothing: it ran no markup while recording", program);
    else if (!quiet)
        pz_say("wrote %s: %s zones and %s other events, %s", r->path,
               pz_format_count(totals.zones).text, pz_format_count(totals.others).text,
               pz_format_size((double)pz_writer_disk_bytes(r->writer)).text);
    for (uint32_t id = 1; !quiet && totals.zones + totals.others > 0 && id <= notices; id++)
        pz_say("note: %s", pz_catalog_notice(catalog, id));
    if (totals.lost > 0)
        pz_say("%s events were lost; %sa larger --buffer may help",
               pz_format_count(totals.lost).text,
               notices > 0 ? "unless the trace's notes name the cause, " : "");
}

static int record(recording *r, const pz_args *args, GStrv *environment)
{
    char *const *command = pz_args_operands(args);
    bool quiet = pz_args_has(args, "quiet");
    pz_error err;
    pz_status status = open_trace(r, &err);

    if (status == PZ_OK) {
        *environment = g_environ_setenv(*environment, "PERFZONE_RECORD",
                                        pz_record_link_address(r->link), TRUE);
        status = pz_child_start(&r->child, command, *environment, &err);
    }
    if (status != PZ_OK) {
        pz_say_failure(&err);
        undo(r);
        return r->child.exit_status;
    }
    if (r->kept && !quiet)
        pz_say("the earlier trace is now %s", r->kept);

    if (collect(r, pz_args_has(args, "wait-all"), &err) == PZ_OK) {
        summarise(r, command[0], quiet);
        return r->child.exit_status;
    }
    /* The program is the user's real work, so it runs on without being recorded. */
    pz_say_failure(&err);
    close_trace(r);
    while (!r->child.ended)
        pz_child_attend(&r->child, -1, -1);
    return PZ_EXIT_RECORD_FAILED;
}

static int run(const pz_args *args)
{
    recording r = {.path = pz_args_text(args, "output", "perfzone.pz"),
                   .interposed = pz_record_interposed(args),
                   .child = {.exit_status = PZ_EXIT_RECORD_FAILED}};
    g_auto(GStrv) environment = g_get_environ();
    int status = pz_record_set_environment(args, &environment);

    if (status == PZ_EXIT_OK)
        status = record(&r, args, &environment);
    close_trace(&r);
    g_free(r.kept);
    return status;
}

const pz_command pz_record_command = {
    .name = "record",
    .summary = "run a program and write its trace",
    .operands = "[--] COMMAND...",
    .description =
        "Runs COMMAND and records it, and every program that it starts, if they are linked with "
        "libperfzone. Nothing that has finished is lost if the program crashes or is killed. An "
        "earlier trace of the same name is kept, as NAME.old.\n\n"
        "The exit status is the program's, or 128 + N if signal N ended it. It is 125 if recording "
        "failed, 126 if COMMAND cannot be run, and 127 if it is not found.",
    .example = "perfzone record -- ./app --level 3\n"
               "perfzone record -o server.pz --stacks locks -- ./server",
    .options = pz_record_options,
    .min_operands = 1,
    .max_operands = PZ_OPERANDS_ANY,
    .runs_program = true,
    .run = run,
};

/* SPDX-License-Identifier: MIT */
/* The loop that drains a program's buffers into its trace, and commits the trace as it grows. */
#include "record/recorder.h"

#include "base/files.h"
#include "patch/protocol.h"
#include "record/attach.h"
#include "runtime/os/os.h"
#include "store/missing.h"
#include "store/properties.h"

#define COMMIT_PERIOD_NS 25000000
/* How long processes that the program left behind get to finish. */
#define LINGER_NS 1000000000
/* With less than this from a pass, a pause lets the next one work in larger pieces. */
#define BUSY_BYTES 65536

static pz_status open_trace(pz_recorder *r, pz_error *err)
{
    r->loader = pz_symbol_loader_new();

    pz_ingest_options options = {.local_files = true,
                                 .start_monotonic_ns = pz_os_monotonic_ns(),
                                 .app = g_getenv("PERFZONE_APP"),
                                 .build = g_getenv("PERFZONE_BUILD"),
                                 .labels = g_getenv("PERFZONE_LABELS"),
                                 .read_aside = pz_symbol_loader_add,
                                 .context = r->loader};
    const char *interposed = r->options.interposed;

    PZ_TRY(pz_writer_create(r->options.path, &(pz_writer_options){.flight = r->options.flight},
                            &r->writer, err));
    if (interposed)
        PZ_TRY(pz_writer_attach(r->writer, PZ_INTERPOSED_ATTACHMENT, interposed, strlen(interposed),
                                err));
    PZ_TRY(pz_ingest_open(r->writer, &options, &r->ingest, err));
    return pz_record_link_open(r->options.warn, &r->link, err);
}

static void watch_program(void *context, pid_t pid)
{
    pz_recorder *r = context;
    pz_observer_options options = {r->options.pid ? PZ_OBSERVE_RUNNING : PZ_OBSERVE_CHILD,
                                   (uint32_t)pid, r->options.samples_per_second,
                                   .omits_thread_state = r->options.omits_thread_state};

    if (options.samples_per_second > 0 || !options.omits_thread_state)
        r->watcher = pz_watcher_start(&options);
}

static pz_status start_program(pz_recorder *r, char *const *command, char *const *environment,
                               pz_error *err)
{
    g_auto(GStrv) linked = g_environ_setenv(g_strdupv((GStrv)environment), "PERFZONE_RECORD",
                                            pz_record_link_address(r->link), TRUE);

    if (*r->options.functions) {
        PZ_TRY(pz_patcher_open(r->options.functions, &r->patcher, err));
        linked = g_environ_setenv(linked, PZ_AGENT_VARIABLE, pz_patcher_address(r->patcher), TRUE);
    }
    PZ_TRY(pz_child_start(&r->child, command, linked, watch_program, r, err));
    if (r->patcher)
        pz_patcher_start(r->patcher);
    return PZ_OK;
}

static pz_status attach(pz_recorder *r, char *const *environment, pz_error *err)
{
    PZ_TRY(pz_child_adopt(&r->child, r->options.pid, err));
    PZ_TRY(pz_attach_check(&r->options, err));
    watch_program(r, r->options.pid);
    r->has_observed_process = pz_watcher_is_observing(r->watcher);
    PZ_TRY(pz_attach_agent(r, environment, err));
    r->child.exit_status = 0;
    return PZ_OK;
}

pz_status pz_recorder_start(pz_recorder *r, const pz_recorder_options *options,
                            char *const *command, char *const *environment, pz_error *err)
{
    *r = (pz_recorder){.options = *options, .child = {.exit_status = PZ_EXIT_RECORD_FAILED}};

    pz_status status = open_trace(r, err);
    if (status == PZ_OK)
        status = options->pid ? attach(r, environment, err)
                              : start_program(r, command, environment, err);
    if (status == PZ_OK)
        return PZ_OK;

    bool has_trace = r->writer != NULL;
    pz_recorder_close(r);
    if (has_trace)
        pz_remove_tree(options->path);
    return status;
}

void pz_recorder_close(pz_recorder *r)
{
    pz_patcher_free(g_steal_pointer(&r->patcher));
    pz_watcher_free(g_steal_pointer(&r->watcher));
    pz_record_link_close(g_steal_pointer(&r->link));
    g_clear_pointer(&r->loader, pz_symbol_loader_free);
    g_clear_pointer(&r->ingest, pz_ingest_free);
    g_clear_pointer(&r->writer, pz_writer_free);
}

static bool is_over(const pz_child *child, bool wait_all, uint64_t since_end_ns)
{
    return child->ended && (!child->has_descendants || child->interrupted ||
                            (!wait_all && since_end_ns > LINGER_NS));
}

static void note_missing(pz_recorder *r, bool last)
{
    pz_tally missing = pz_record_link_take_missing(r->link);
    uint32_t *outlived = &missing.processes[PZ_MISSING_OUTLIVED];

    /* A daemon that has had no event yet has no buffer, so its number is not known. */
    if (last && *outlived == 0 && r->child.has_descendants && !r->child.interrupted)
        *outlived = 1;
    for (size_t cause = 0; cause < PZ_MISSING_CAUSES_MAX; cause++)
        pz_missing_add(r->writer, cause, missing.processes[cause]);
}

static void pass_on_messages(pz_recorder *r, bool last)
{
    if (r->patcher && last)
        pz_patcher_stop(r->patcher);
    for (char *message; r->patcher && (message = pz_patcher_take_message(r->patcher));
         g_free(message))
        r->options.warn(message);
}

/* `*bytes` is what the programs' buffers gave. What else is new is added to `*uncommitted`. */
static pz_status collect_once(pz_recorder *r, bool last, size_t *bytes, size_t *uncommitted,
                              pz_error *err)
{
    PZ_TRY(pz_watcher_take(r->watcher, last ? PZ_WATCHER_LAST : PZ_WATCHER_QUEUED, r->writer,
                           r->ingest, err));
    /* A new stream joins the observed process, so ingest must first hear of any exec. */
    if (pz_record_link_admit(r->link))
        PZ_TRY(pz_watcher_take(r->watcher, PZ_WATCHER_NOW, r->writer, r->ingest, err));
    PZ_TRY(pz_record_link_collect(r->link, r->ingest, last, bytes, err));
    PZ_TRY(pz_watcher_feed(r->watcher, r->writer, r->ingest, uncommitted, err));
    *uncommitted += pz_symbol_loader_deliver(r->loader, last, r->ingest);
    return PZ_OK;
}

pz_status pz_recorder_collect(pz_recorder *r, pz_error *err)
{
    uint64_t committed_ns = 0;
    uint64_t running_ns = 0;
    size_t uncommitted = 0;

    for (bool last = false; !last;) {
        uint64_t now = pz_os_monotonic_ns();
        size_t bytes;

        if (!r->child.ended || running_ns == 0)
            running_ns = now;
        last = r->options.pid ? pz_attach_is_over(r, now)
                              : is_over(&r->child, r->options.wait_all, now - running_ns);
        PZ_TRY(collect_once(r, last, &bytes, &uncommitted, err));
        note_missing(r, last);
        pass_on_messages(r, last);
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

/* SPDX-License-Identifier: MIT */
/* Who starts and stops recordings: by the host, at load and exit, and after a fork. */
#include "runtime/recording.h"

#include "runtime/buffer/definitions.h"
#include "runtime/buffer/threads.h"
#include "runtime/discovery.h"
#include "runtime/gate.h"
#include "runtime/markup/lock_events.h"
#include "runtime/markup/styles.h"
#include "runtime/os/lock.h"
#include "runtime/run.h"
#include "runtime/send/connection.h"
#include "runtime/send/session.h"
#include "runtime/send/transport.h"
#include "runtime/sources/modules.h"

#ifdef _WIN32
#include "counters/module_windows.h"
#endif

#define CONTROL_TIMEOUT_MS 30000
#define EXIT_TIMEOUT_MS 1000

/* CLOSED is for good: after exit has begun, or with a thread stuck inside the buffer. */
enum {
    UNLOADED,
    IDLE,
    RUNNING,
    FORKED,
    CLOSED
};

PZ_THREAD_LOCAL uint32_t pz_inside;

static uint32_t control_lock;
static uint32_t state = UNLOADED;
static pz_settings settings;
static bool is_permanent; /* this copy of the library is known never to be unloaded */
static bool adoptable;    /* the recording did not come from a pz_start() in this process */
static bool is_attached;  /* it came from pz_recording_attach() */

typedef struct control {
    pz_os_errors errors;
    int cancel;
} control;

static bool take_control(control *saved, uint32_t timeout_ms)
{
    pz_inside++;
    pz_compiler_barrier();
    if (!pz_lock_take(&control_lock, timeout_ms)) {
        pz_inside--;
        return false;
    }
    *saved = (control){pz_os_save_errors(), pz_os_block_cancel()};
    return true;
}

static void give_control(control saved)
{
    pz_lock_give(&control_lock);
    pz_os_restore_cancel(saved.cancel);
    pz_os_restore_errors(saved.errors);
    pz_inside--;
}

static void set_state(uint32_t new_state)
{
    pz_swap(&state, new_state);
    pz_gate_set_due(new_state == FORKED);
}

static pz_status start(void)
{
    uint64_t frame;

    /* The first stack loads the unwinder, which allocates. */
    if (state != FORKED)
        pz_os_capture_stack(&frame, 1);

    pz_status status = pz_run_begin(&settings);
    set_state(status == PZ_OK ? RUNNING : IDLE);
    return status;
}

static pz_status stop(void)
{
    pz_status status = pz_run_end();

    is_attached = false;
    set_state(status == PZ_ERR_BUSY ? CLOSED : IDLE);
    return status;
}

bool pz_recording_start_over(void)
{
    control saved;

    if (!take_control(&saved, 0))
        return false;

    bool started = pz_run_again();
    give_control(saved);
    return started;
}

static void in_fork_child(void)
{
    pz_os_errors errors = pz_os_save_errors();
    /* Where a file has failed the parent, the child can at least be counted in it. */
    bool due = pz_now.open && !is_attached && (!pz_now.halted || pz_session_file()->tally);

    control_lock = 0;
    is_attached = false;
    pz_inside++;
    pz_threads_forget();
    pz_connection_unlock();
    pz_lock_names_unlock();
    pz_styles_unlock();
    if (state == RUNNING) {
        pz_run_forget();
        /* The host's buffer may be shared memory, and is then still the parent's. */
        settings.buffer = NULL;
        settings.continues = adoptable = true;
        pz_link_report(due ? PZ_CONNECTION_CONNECTING : PZ_CONNECTION_NONE, NULL);
        set_state(due ? FORKED : IDLE);
    }
    if (state == FORKED)
        pz_session_in_child(&settings);
    else
        pz_session_leave(&settings);
    pz_inside--;
    pz_os_restore_errors(errors);
}

static pz_status start_with(const pz_options *options)
{
    const char *reason = NULL;
    pz_status status = pz_settings_read(options, false, &settings, &reason);

    if (status == PZ_OK)
        status = start();
    /* A program that outlives `perfzone record` can still record by itself. */
    if (status == PZ_ERR_IO && settings.output_kind == PZ_OUTPUT_RECORD && options->output) {
        status = pz_settings_read(options, true, &settings, &reason);
        if (status == PZ_OK)
            status = start();
    }
    if (reason)
        pz_connection_explain(reason);
    return status;
}

static void at_unload(void);

static void load(void)
{
    static const pz_os_hooks hooks = {pz_threads_exit, in_fork_child, at_unload};

    /* A plug-in's static copy whose names the loader bound to another must leave that one alone. */
    if (pz_bound_recording() != &pz_now) {
        pz_swap(&state, (uint32_t)CLOSED);
        return;
    }
    pz_os_install_hooks(&hooks);
    pz_modules_count_permanent();
    if (pz_settings_ask_to_record() && start_with(&(pz_options){0}) == PZ_OK) {
        adoptable = true;
        pz_settings_bequeath(&settings, pz_os_file_bequeath(pz_session_file()));
    } else {
        set_state(IDLE);
    }
}

void pz_recording_wake(void)
{
    uint32_t now = pz_load(&state);
    control saved;

    if ((now != UNLOADED && now != FORKED) || pz_inside ||
        !take_control(&saved, CONTROL_TIMEOUT_MS))
        return;
    if (state == UNLOADED)
        load();
    else if (state == FORKED)
        start();
    give_control(saved);
}

void pz_recording_load_for_good(void)
{
    is_permanent = true;
    pz_recording_wake();
}

pz_status pz_recording_attach(const char *const *variables)
{
    control saved;

    if (!take_control(&saved, CONTROL_TIMEOUT_MS))
        return PZ_ERR_BUSY;

    pz_status status = state == UNLOADED || state == IDLE ? PZ_OK : PZ_ERR_STATE;
    pz_settings_use(variables);
    if (state == UNLOADED)
        load();
    else if (state == IDLE)
        start_with(&(pz_options){0});
    pz_settings_use(NULL);
    if (status == PZ_OK && (is_attached = state == RUNNING))
        settings.from_environment = adoptable = false;
    else if (status == PZ_OK)
        status = PZ_ERR_IO;
    give_control(saved);
    return status;
}

void pz_recording_detach(void)
{
    control saved;

    if (!take_control(&saved, CONTROL_TIMEOUT_MS))
        return;
    if (is_attached)
        stop();
    give_control(saved);
}

static pz_status adopt(const pz_options *options)
{
    /* Counters and thread state are set up when a stream starts, and a token is asked for then. */
    bool anew =
        (options->counters && !settings.counters[0]) ||
        (options->flags & ~settings.flags & (PZ_START_NO_THREAD_STATE | PZ_START_NO_SAMPLES)) ||
        (options->token && !settings.token[0] && settings.output_kind == PZ_OUTPUT_TCP);

    if (anew && state == RUNNING && stop() == PZ_ERR_BUSY)
        return PZ_ERR_STATE;
    pz_settings_adopt(&settings, options);
    if (state != RUNNING) {
        settings.continues = true;
        return start();
    }
    pz_poke(&pz_now.flags, settings.flags);
    pz_define(&(pz_record){PZ_RECORD_APP, .app = {settings.app, settings.build}});
    return PZ_OK;
}

static pz_status start_or_adopt(const pz_options *options)
{
    if (state == UNLOADED)
        load();
    if (is_attached)
        stop();
    /* The child of a program that chose its own output may choose another. */
    if (adoptable && !settings.from_environment && options->output && state != IDLE) {
        if (state == RUNNING)
            stop();
        else if (state == FORKED)
            set_state(IDLE);
    }
    if (state == CLOSED || (state == RUNNING && !adoptable)) {
        pz_connection_explain(state == CLOSED ? "the library has shut down" : "already recording");
        return PZ_ERR_STATE;
    }
    adoptable = false;
    pz_swap(&pz_now.paused, options->flags & PZ_START_PAUSED ? 1U : 0U);
    pz_gate_update();
    return state == IDLE ? start_with(options) : adopt(options);
}

pz_status pz_start(const pz_options *given)
{
    const char *reason = NULL;
    pz_options options;
    control saved;
    pz_status status = pz_options_read(given, &options, &reason);

    if (status != PZ_OK) {
        pz_connection_explain(reason);
        return status;
    }
    if (pz_inside || !take_control(&saved, CONTROL_TIMEOUT_MS))
        return PZ_ERR_STATE;
    status = start_or_adopt(&options);
    give_control(saved);
    return status;
}

pz_status pz_stop(void)
{
    control saved;
    pz_status status = PZ_OK;

    if (pz_inside || !take_control(&saved, CONTROL_TIMEOUT_MS))
        return PZ_ERR_BUSY;
    if (state == RUNNING) {
        status = stop();
    } else if (state == FORKED) {
        pz_session_leave(&settings);
        pz_link_report(PZ_CONNECTION_NONE, NULL);
        set_state(IDLE);
    }
    give_control(saved);
    return status;
}

/* Load and exit are in this file because any use of a static library pulls it in. */

#ifdef __ELF__
#pragma weak pz_runtime_is_embedded
extern PZ_INTERNAL const int pz_runtime_is_embedded;

/* It pulls in all the rest, so that no program gets half of its calls from another copy. */
__attribute__((used)) static const struct {
    const pz_runtime_calls *calls;
    pz_zone (*values)(pz_site *, const char *, va_list);
    uint64_t (*threads)(void);
} whole_library = {&pz_runtime_own_calls, pz_zone_beginv, pz_thread_id};
#endif

#ifdef _MSC_VER
static void at_load(void);
#pragma comment(linker, "/include:pz_at_load")
#pragma section(".CRT$XCT", read)
__declspec(allocate(".CRT$XCT")) void (*const pz_at_load)(void) = at_load;
#else
static void at_load(void) __attribute__((constructor(101)));
#endif

static void at_load(void)
{
#ifdef _WIN32
    /* Inside DllMain no new thread can run, so a DLL starts at its first event. */
    if (pz_module_is_dll())
        return;
#endif
#ifdef __ELF__
    if (&pz_runtime_is_embedded != NULL)
        return;
#endif
    pz_recording_wake();
}

static void at_unload(void)
{
    control saved;

    if (pz_inside || !take_control(&saved, EXIT_TIMEOUT_MS))
        return;
    if (state == RUNNING)
        stop();
    if (state != UNLOADED)
        pz_os_remove_hooks();
    if (pz_bound_recording() == &pz_now)
        set_state(CLOSED);
    give_control(saved);
}

#ifndef _WIN32
/*
 * The lowest priority runs after the other destructors of this module. Those of other modules may
 * still follow, with zones and frees of their own, so a copy that stays loaded stops later.
 */
__attribute__((destructor(101))) static void at_last(void)
{
    bool is_recording = pz_load(&state) == RUNNING || pz_load(&state) == FORKED;

    pz_inside++;
    bool put_off = is_recording && (is_permanent || pz_os_is_permanent()) && pz_os_put_off_exit();
    pz_inside--;
    if (!put_off)
        at_unload();
}
#endif

/* SPDX-License-Identifier: MIT */
/* Starting, pausing and stopping: by the host, at load and exit, and after a fork. */
#include "runtime/recording.h"

#include "runtime/connection.h"
#include "runtime/definitions.h"
#include "runtime/discovery.h"
#include "runtime/lock.h"
#include "runtime/lock_events.h"
#include "runtime/modules.h"
#include "runtime/probes.h"
#include "runtime/room.h"
#include "runtime/sender.h"
#include "runtime/sites.h"
#include "runtime/threads.h"
#include "runtime/transport.h"

#ifdef _WIN32
#include "counters/module_windows.h"
#endif

#define CONTROL_PATIENCE_MS 30000
#define EXIT_PATIENCE_MS 1000
/* No site has such an id, so every event comes to the library, which then starts recording. */
#define GATE_DUE UINT32_MAX

/* CLOSED is for good: after exit has begun, or with a thread stuck inside the buffer. */
enum {
    UNLOADED,
    IDLE,
    RUNNING,
    FORKED,
    CLOSED
};

pz_recording pz_now;
PZ_THREAD_LOCAL uint32_t pz_inside;
uint32_t pz_v1_gate = GATE_DUE;

static uint32_t control_lock;
static uint32_t state = UNLOADED;
static pz_settings settings;
static bool adoptable; /* the recording did not come from a pz_start() in this process */
static uint8_t *own_memory;
static uint32_t told_paused; /* under the lock of the definitions */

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

static uint32_t gate_wanted(void)
{
    uint32_t now = pz_load(&state);

    if (pz_load(&pz_now.paused))
        return 0;
    if (pz_load(&pz_now.open))
        return pz_load(&pz_now.halted) ? 0 : pz_peek(&pz_now.first_site_id);
    return now == UNLOADED || now == FORKED ? GATE_DUE : 0;
}

/* Needs no lock: whoever changes a cause last sees its change here. */
static void update_gate(void)
{
    uint32_t gate;

    do {
        gate = gate_wanted();
        pz_swap(&pz_v1_gate, gate);
    } while (gate != gate_wanted());
}

static void set_state(uint32_t new_state)
{
    pz_swap(&state, new_state);
    update_gate();
}

/* The cost of a timestamp, which is nearly all that an event costs. */
static uint32_t measure_event_cost_ps(void)
{
    enum {
        READS = 250
    };
    uint64_t best = UINT32_MAX / 4;

    for (int batch = 0; batch < 4; batch++) {
        uint64_t start = pz_os_monotonic_ns();
        for (int i = 0; i < READS; i++)
            pz_ticks();
        uint64_t spent = pz_os_monotonic_ns() - start;
        best = spent < best ? spent : best;
    }
    return (uint32_t)(best * (1000 / READS));
}

static void define_process(void)
{
    pz_os_process process;
    pz_clock_record clock = pz_ticks_sample(pz_now.steady_ticks);

    pz_os_describe_process(&process);
    pz_define(&(pz_record){
        PZ_RECORD_PROCESS,
        .process = {settings.session, process.pid, process.parent_pid, clock.ticks,
                    clock.monotonic_ns, clock.wall_ns, PZ_UNIT_CODE_NANOSECONDS,
                    settings.buffer_bytes, settings.app[0] ? settings.app : process.name,
                    settings.build, process.host, process.command, process.system}});
}

/* Make `pz_now.buffer` hold a new stream, to which nothing can write yet. */
static pz_status begin_stream(void)
{
    pz_buffer_format(&pz_now.buffer);
    pz_now.steady_ticks = settings.steady_ticks;
    pz_now.waits = settings.waits;
    pz_poke(&pz_now.flags, settings.flags);
    pz_poke(&pz_now.halted, 0U);
    told_paused = 0;
    pz_definitions_reset();
    pz_room_reset();
    pz_sites_reset();
    pz_modules_reset();

    pz_buffer_header *header = pz_now.buffer.header;
    header->steady_ticks = settings.steady_ticks;
    header->session = settings.session;
    header->first_site_id = pz_now.first_site_id;
    header->event_cost_ps = measure_event_cost_ps();
    define_process();
    return pz_sender_open(&settings);
}

static void admit_threads(void)
{
    pz_swap(&pz_now.open, 1U);
    pz_recording_tell_pause();
    pz_lock_names_replay();
    pz_modules_refresh();
}

static void release_memory(void)
{
    if (own_memory)
        pz_os_unmap(own_memory, settings.buffer_bytes);
    own_memory = NULL;
}

static pz_status fail(pz_status status, const char *reason)
{
    pz_link_report(PZ_CONNECTION_NONE, reason);
    return status;
}

static pz_status find_memory(int *handle)
{
    bool shared = settings.output_kind == PZ_OUTPUT_RECORD;
    uint8_t *memory = settings.buffer;

    if (!memory)
        memory = own_memory = shared ? pz_os_map_shared(settings.buffer_bytes, handle)
                                     : pz_os_map(settings.buffer_bytes);
    if (!memory)
        return fail(PZ_ERR_MEMORY, "no memory for the buffer");

    size_t skip = (size_t)(0 - (uintptr_t)memory) % PZ_CACHE_LINE;
    /* The host's pages should fault now, and not inside some zone. */
    if (!own_memory)
        memset(memory, 0, settings.buffer_bytes);
    pz_now.buffer = pz_buffer_view(memory + skip, settings.buffer_bytes - skip, shared);
    return PZ_OK;
}

static pz_status start(void)
{
    int handle = -1;
    uint64_t frame;

    if (!pz_threads_prepare())
        return fail(PZ_ERR_MEMORY, "no memory for the table of threads");
    /* The first stack loads the unwinder, which allocates. */
    if (pz_load(&state) != FORKED)
        pz_os_capture_stack(&frame, 1);

    pz_status status = find_memory(&handle);
    if (status == PZ_OK && (status = begin_stream()) != PZ_OK)
        fail(status, NULL);
    if (handle >= 0 && !pz_os_share(handle, settings.output))
        status = fail(PZ_ERR_IO, "perfzone record cannot be reached");
    if (status == PZ_OK) {
        pz_probes_start(&settings);
        if (pz_sender_start()) {
            admit_threads();
            set_state(RUNNING);
            return PZ_OK;
        }
        pz_probes_stop();
        pz_sender_close();
        status = fail(PZ_ERR_MEMORY, "no thread for the sender");
    }
    release_memory();
    set_state(IDLE);
    return status;
}

static bool evict_threads(void)
{
    pz_swap(&pz_now.open, 0U);
    update_gate();
    return pz_threads_evict();
}

static pz_status stop(void)
{
    bool evicted = evict_threads();

    if (pz_sender_quiet() && evicted) {
        pz_threads_tend();
        pz_modules_refresh();
        pz_probes_stop();
    }

    pz_status status = pz_sender_finish();
    pz_store(&pz_now.buffer.header->stopped, 1U);
    pz_link_report(PZ_CONNECTION_NONE, NULL);
    if (status != PZ_ERR_BUSY)
        pz_sender_close();
    if (status == PZ_ERR_BUSY || !evicted) {
        set_state(CLOSED);
        return PZ_ERR_BUSY;
    }
    release_memory();
    set_state(IDLE);
    return status;
}

bool pz_recording_start_over(void)
{
    control saved;
    bool started = false;

    if (!take_control(&saved, 0))
        return false;
    if (evict_threads()) {
        pz_probes_stop();
        pz_sender_close();
        started = pz_threads_prepare() && begin_stream() == PZ_OK;
        pz_probes_start(&settings);
    }
    if (started) {
        pz_define_notice("the server had lost the earlier part of this recording");
        admit_threads();
        update_gate();
    } else {
        pz_link_report(PZ_CONNECTION_FAILED, "the recording could not be started over");
    }
    give_control(saved);
    return started;
}

static void in_fork_child(void)
{
    pz_os_errors errors = pz_os_save_errors();
    bool due = pz_now.open && !pz_now.halted;

    control_lock = 0;
    pz_inside++;
    pz_threads_forget();
    pz_connection_unlock();
    pz_lock_names_unlock();
    if (state == RUNNING) {
        pz_now.open = 0;
        pz_probes_forget();
        pz_sender_forget();
        /* Shared memory is not inherited. The host's may be, and is then still the parent's. */
        if (settings.output_kind == PZ_OUTPUT_RECORD)
            own_memory = NULL;
        release_memory();
        settings.buffer = NULL;
        settings.continues = adoptable = true;
        pz_link_report(due ? PZ_CONNECTION_CONNECTING : PZ_CONNECTION_NONE, NULL);
        set_state(due ? FORKED : IDLE);
    }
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
    return reason ? fail(status, reason) : status;
}

static void at_unload(void);

static void load(void)
{
    static const pz_os_hooks hooks = {pz_threads_exit, in_fork_child, at_unload};

    pz_os_install_hooks(&hooks);
    pz_modules_count_permanent();
    if (pz_settings_ask_to_record() && start_with(&(pz_options){0}) == PZ_OK) {
        adoptable = true;
        pz_settings_bequeath(&settings);
    } else {
        set_state(IDLE);
    }
}

void pz_recording_wake(void)
{
    uint32_t now = pz_load(&state);
    control saved;

    if ((now != UNLOADED && now != FORKED) || pz_inside ||
        !take_control(&saved, CONTROL_PATIENCE_MS))
        return;
    if (state == UNLOADED)
        load();
    else if (state == FORKED)
        start();
    give_control(saved);
}

static pz_status adopt(const pz_options *options)
{
    /* Counters are set up when a stream starts, and a server asks for the token then. */
    bool anew = (options->counters && !settings.counters[0]) ||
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
    update_gate();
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
    if (pz_inside || !take_control(&saved, CONTROL_PATIENCE_MS))
        return PZ_ERR_STATE;
    status = start_or_adopt(&options);
    give_control(saved);
    return status;
}

pz_status pz_stop(void)
{
    control saved;
    pz_status status = PZ_OK;

    if (pz_inside || !take_control(&saved, CONTROL_PATIENCE_MS))
        return PZ_ERR_BUSY;
    if (state == RUNNING) {
        status = stop();
    } else if (state == FORKED) {
        pz_link_report(PZ_CONNECTION_NONE, NULL);
        set_state(IDLE);
    }
    give_control(saved);
    return status;
}

void pz_recording_halt(void)
{
    pz_swap(&pz_now.halted, 1U);
    update_gate();
}

void pz_recording_tell_pause(void)
{
    pz_record record = {PZ_RECORD_PAUSE, .pause = {pz_ticks(), 1}};

    if (pz_peek(&told_paused) == pz_peek(&pz_now.paused) || !pz_definitions_lock(&record))
        return;
    record.pause.paused = pz_peek(&pz_now.paused);
    if (record.pause.paused != told_paused)
        pz_definitions_put(&record);
    pz_poke(&told_paused, (uint32_t)record.pause.paused);
    pz_definitions_unlock();
}

static void set_paused(uint32_t paused)
{
    pz_swap(&pz_now.paused, paused);
    if (paused)
        update_gate();

    /* A resume is told before the gate opens. If there is no hold, the sender tells it later. */
    pz_hold hold = pz_hold_pin();
    if (hold.writer) {
        pz_recording_tell_pause();
        pz_hold_drop(hold);
    }
    update_gate();
}

void pz_pause(void)
{
    set_paused(1);
}

void pz_resume(void)
{
    set_paused(0);
}

int pz_is_recording(void)
{
    if (PZ_UNLIKELY(pz_peek(&pz_v1_gate) == GATE_DUE && pz_peek(&state) == UNLOADED))
        pz_recording_wake();
    return pz_peek(&pz_v1_gate) != 0;
}

/* Both are in this file because any use of a static library pulls it in. */

#ifdef __ELF__
#pragma weak pz_runtime_is_embedded
extern PZ_INTERNAL const int pz_runtime_is_embedded;
__attribute__((used)) static const pz_runtime_calls *const keep_note = &pz_runtime_own_calls;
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

#ifndef _WIN32
/* The lowest priority runs last, after the host's own destructors and their zones. */
static void at_unload(void) __attribute__((destructor(101)));
#endif

static void at_unload(void)
{
    control saved;

    if (pz_inside || !take_control(&saved, EXIT_PATIENCE_MS))
        return;
    if (state == RUNNING)
        stop();
    if (state != UNLOADED)
        pz_os_remove_hooks();
    set_state(CLOSED);
    give_control(saved);
}

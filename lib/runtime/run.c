/* SPDX-License-Identifier: MIT */
/* Sets up the buffer, the output and the sender, and takes them down in a safe order. */
#include "runtime/run.h"

#include "runtime/buffer/definitions.h"
#include "runtime/buffer/event_cost.h"
#include "runtime/buffer/space.h"
#include "runtime/buffer/threads.h"
#include "runtime/gate.h"
#include "runtime/markup/functions.h"
#include "runtime/markup/lock_events.h"
#include "runtime/markup/sites.h"
#include "runtime/markup/styles.h"
#include "runtime/send/sender.h"
#include "runtime/send/session.h"
#include "runtime/send/transport.h"
#include "runtime/sources/modules.h"
#include "runtime/sources/sources.h"

static const pz_settings *settings;
static void *own_memory;
static size_t buffer_bytes;

static void define_process(void)
{
    pz_os_process process;
    pz_clock_record clock = pz_ticks_sample(pz_now.steady_ticks);

    pz_os_describe_process(&process, settings->with_arguments);
    pz_define(&(pz_record){
        PZ_RECORD_PROCESS,
        .process = {settings->session, process.pid, process.parent_pid, clock.ticks,
                    clock.monotonic_ns, clock.wall_ns, PZ_UNIT_CODE_NANOSECONDS, buffer_bytes,
                    settings->app[0] ? settings->app : process.name, settings->build, process.host,
                    process.command, process.system, .labels = settings->labels}});
}

/* Make `pz_now.buffer` hold a new stream, to which nothing can write yet. */
static pz_status begin_stream(void)
{
    pz_buffer_format(&pz_now.buffer);
    pz_now.steady_ticks = settings->steady_ticks;
    pz_now.waits = settings->waits;
    pz_poke(&pz_now.flags, settings->flags);
    pz_poke(&pz_now.halted, 0U);
    pz_gate_reset();
    pz_functions_reset();
    pz_definitions_reset();
    pz_space_reset(settings->waits_sparingly);
    pz_sites_reset();
    pz_modules_reset();

    pz_buffer_header *header = pz_now.buffer.header;
    header->steady_ticks = settings->steady_ticks;
    header->session = settings->session;
    header->first_site_id = pz_now.first_site_id;
    pz_event_cost_measure();
    define_process();
    return pz_sender_open(settings);
}

static void admit_threads(void)
{
    pz_swap(&pz_now.open, 1U);
    pz_recording_tell_pause();
    pz_lock_names_replay();
    pz_styles_replay();
    pz_modules_refresh();
    pz_gate_update();
}

static void release_memory(void)
{
    if (own_memory)
        pz_os_unmap(own_memory, buffer_bytes);
    own_memory = NULL;
}

static pz_status fail(pz_status status, const char *reason)
{
    pz_link_report(PZ_CONNECTION_NONE, reason);
    return status;
}

static pz_status fail_to_start(pz_status status)
{
    bool lacks_memory = status == PZ_ERR_MEMORY;

    pz_session_count_missing(lacks_memory ? PZ_MISSING_NO_MEMORY : PZ_MISSING_UNREACHABLE);
    return fail(status,
                lacks_memory ? "no memory for the buffer" : "perfzone record cannot be reached");
}

static pz_status map_memory(bool shared, pz_os_offer *offer)
{
    while (buffer_bytes > PZ_BUFFER_MIN_BYTES && !pz_os_can_spare(buffer_bytes))
        buffer_bytes =
            buffer_bytes / 2 > PZ_BUFFER_MIN_BYTES ? buffer_bytes / 2 : PZ_BUFFER_MIN_BYTES;
    if (shared)
        return pz_os_map_shared(buffer_bytes, offer, &own_memory);
    own_memory = pz_os_map(buffer_bytes);
    return own_memory ? PZ_OK : PZ_ERR_MEMORY;
}

static pz_status open_stream(void)
{
    bool shared = settings->output_kind == PZ_OUTPUT_RECORD;
    pz_os_offer offer = {.address = settings->output, .mailbox = pz_session_mailbox()};
    pz_status status = pz_threads_prepare() ? PZ_OK : PZ_ERR_MEMORY;

    buffer_bytes = settings->buffer_bytes;
    if (status == PZ_OK && !settings->buffer)
        status = map_memory(shared, &offer);
    if (status != PZ_OK)
        return fail_to_start(status);

    /* The host's pages should fault now, and not inside some zone. */
    uint8_t *memory = own_memory ? own_memory : memset(settings->buffer, 0, buffer_bytes);
    size_t skip = (size_t)(0 - (uintptr_t)memory) % PZ_CACHE_LINE;
    pz_buffer_use use =
        settings->output_kind == PZ_OUTPUT_RING ? PZ_BUFFER_TO_KEEP : PZ_BUFFER_TO_SEND;
    pz_now.buffer =
        pz_buffer_view(memory + skip, buffer_bytes - skip, shared ? PZ_BUFFER_TO_SHARE : use);

    status = begin_stream();
    if (shared && !pz_os_share(&offer))
        return fail_to_start(PZ_ERR_IO);
    return status == PZ_OK ? PZ_OK : fail(status, NULL);
}

pz_status pz_run_begin(const pz_settings *new_settings)
{
    settings = new_settings;

    pz_status status = pz_session_join(settings);
    if (status == PZ_OK)
        status = open_stream();
    if (status != PZ_OK) {
        release_memory();
        pz_session_leave(settings);
        return status;
    }
    pz_sources_start(settings);
    pz_sender_start();
    admit_threads();
    return PZ_OK;
}

static bool evict_threads(void)
{
    pz_swap(&pz_now.open, 0U);
    pz_gate_update();
    return pz_threads_evict();
}

pz_status pz_run_end(void)
{
    bool evicted = evict_threads();

    if (pz_sender_quiet() && evicted) {
        pz_threads_tend();
        pz_modules_refresh();
        pz_sources_stop();
    }

    pz_status status = pz_sender_finish();
    pz_store(&pz_now.buffer.header->stopped, 1U);
    pz_link_report(PZ_CONNECTION_NONE, NULL);
    if (status != PZ_ERR_BUSY) {
        pz_sender_close();
        pz_session_leave(settings);
    }
    if (status == PZ_ERR_BUSY || !evicted)
        return PZ_ERR_BUSY;
    release_memory();
    return status;
}

bool pz_run_again(void)
{
    bool started = false;

    if (evict_threads()) {
        pz_sources_stop();
        pz_sender_close();
        started = pz_threads_prepare() && begin_stream() == PZ_OK;
        pz_sources_start(settings);
    }
    if (started) {
        pz_define_notice("the server had lost the earlier part of this recording");
        admit_threads();
    } else {
        pz_link_report(PZ_CONNECTION_FAILED, "the recording could not be started over");
    }
    return started;
}

void pz_run_forget(void)
{
    pz_now.open = 0;
    pz_sources_forget();
    pz_sender_forget();
    /* Shared memory is not inherited. */
    if (settings->output_kind == PZ_OUTPUT_RECORD)
        own_memory = NULL;
    release_memory();
}

/* SPDX-License-Identifier: MIT */
/*
 *   IDLE --preloaded--> STARTED ----------- a call is lost, and `record` has gone --> IDLE
 *   IDLE --attach-----> ATTACHED -- `record` leaves or dies; or this is a fork child --> IDLE
 *
 * An attached agent has a thread, which asks `record` every few milliseconds whether to stay.
 */
#include "patch/agent.h"

#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "patch/areas.h"
#include "patch/calls.h"
#include "patch/exchange.h"
#include "patch/stubs.h"
#include "runtime/os/lock.h"

#define POLL_PERIOD_US 20000
#define LOCK_TIMEOUT_MS 120000
#define HANDOVER_TIMEOUT_NS 3000000000
#define LOSS_CHECK_PERIOD_NS 200000000

enum {
    IDLE,
    STARTED,
    ATTACHED
};

const int pz_runtime_is_embedded = 1;

static uint32_t state;
static uint32_t lock;
static pz_recorder_address recorder; /* under the lock, as is the next */
static bool wants_patches;
static bool records_elsewhere;

static pz_agent_hello hello_of(pz_agent_news news)
{
    return (pz_agent_hello){.news = news,
                            .entry = (uintptr_t)pz_patch_entry,
                            .quick_entry = (uintptr_t)pz_patch_quick_entry,
                            .runtime = (uintptr_t)pz_calls.calls,
                            .loader_hook = _r_debug.r_brk,
                            .records_elsewhere = records_elsewhere};
}

/* False once the patches are out. */
static bool exchange(pz_agent_news news, uint32_t timeout_ms)
{
    if (!pz_lock_take(&lock, timeout_ms))
        return true;

    int cancel = pz_os_block_cancel();
    if (wants_patches && !pz_exchange_modules(&recorder, hello_of(news))) {
        wants_patches = false;
        pz_areas_deactivate(false);
    }

    bool stays = wants_patches;
    pz_os_restore_cancel(cancel);
    pz_lock_give(&lock);
    return stays;
}

void pz_agent_note_loader(struct pz_call_event *event)
{
    (void)event;
    if (_r_debug.r_state == RT_CONSISTENT)
        exchange(PZ_AGENT_LOADED, LOCK_TIMEOUT_MS);
}

void pz_agent_note_loss(void)
{
    static uint64_t checked_ns;
    uint64_t now = pz_os_monotonic_ns();

    if (pz_peek(&state) == STARTED && now - pz_peek(&checked_ns) > LOSS_CHECK_PERIOD_NS) {
        pz_poke(&checked_ns, now);
        if (pz_recorder_is_gone(&recorder) && !exchange(PZ_AGENT_LOADED, 0))
            pz_store(&state, (uint32_t)IDLE);
    }
}

static void in_fork_child(void)
{
    lock = 0;
    if (state != ATTACHED)
        return;

    int error = errno;
    pz_in_agent++;
    wants_patches = false;
    pz_areas_deactivate(true);
    state = IDLE;
    pz_in_agent--;
    errno = error;
}

static void begin(const pz_recorder_address *address, const pz_runtime_calls *runtime)
{
    pz_lock_take(&lock, LOCK_TIMEOUT_MS);
    recorder = *address;
    wants_patches = true;
    pz_calls_use(runtime);
    pz_exchange_reset();
    pz_lock_give(&lock);
}

/* The `record` before this one may just have been killed, which its thread has yet to see. */
static bool claim_process(void)
{
    uint64_t deadline = pz_os_monotonic_ns() + HANDOVER_TIMEOUT_NS;

    while (!pz_swap_if(&state, (uint32_t)IDLE, (uint32_t)ATTACHED)) {
        if (pz_os_monotonic_ns() > deadline)
            return false;
        pz_os_sleep_us(1000);
    }
    return true;
}

static pz_agent_news record_until_told(const pz_recorder_address *address, const char *const *list)
{
    const pz_runtime_calls *runtime = pz_runtime_find();
    pz_status status = runtime->attach(list);

    records_elsewhere = status == PZ_ERR_STATE && runtime != &pz_runtime_own_calls;
    if (records_elsewhere)
        status = (runtime = &pz_runtime_own_calls)->attach(list);
    if (status != PZ_OK)
        return PZ_AGENT_CANNOT_RECORD;
    begin(address, runtime);
    while (exchange(PZ_AGENT_RUNNING, LOCK_TIMEOUT_MS))
        pz_os_sleep_us(POLL_PERIOD_US);
    runtime->detach();
    return PZ_AGENT_LEFT;
}

static void *run_attached(void *variables)
{
    const char *list[PZ_AGENT_VARIABLES_MAX + 1] = {0};
    pz_recorder_address address = {0};
    const char *at = variables;

    pz_in_agent = 1;
    prctl(PR_SET_NAME, "perfzone");
    for (size_t i = 0; *at && i < PZ_AGENT_VARIABLES_MAX; at += strlen(at) + 1) {
        list[i++] = at;
        if (strncmp(at, PZ_AGENT_VARIABLE "=", sizeof PZ_AGENT_VARIABLE) == 0)
            pz_recorder_address_read(at + sizeof PZ_AGENT_VARIABLE, &address);
    }

    pz_agent_news news = PZ_AGENT_BUSY;
    if (claim_process()) {
        news = record_until_told(&address, list);
        pz_store(&state, (uint32_t)IDLE);
    }
    pz_exchange_tell(&address, hello_of(news));
    free(variables);
    return NULL;
}

void perfzone_agent_attach(const char *variables)
{
    int error = errno;
    size_t bytes = 0;
    sigset_t all;
    sigset_t saved;
    pthread_t thread;

    while (variables[bytes])
        bytes += strlen(variables + bytes) + 1;

    char *copy = malloc(++bytes);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    if (copy && pthread_create(&thread, NULL, run_attached, memcpy(copy, variables, bytes)) == 0)
        pthread_detach(thread);
    else
        free(copy);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    errno = error;
}

__attribute__((constructor)) static void at_load(void)
{
    int error = errno;
    pz_recorder_address address;

    pthread_atfork(NULL, NULL, in_fork_child);
    if (pz_recorder_address_read(pz_os_environment(PZ_AGENT_VARIABLE), &address) &&
        !pz_recorder_is_gone(&address)) {
        const pz_runtime_calls *runtime = pz_runtime_find();

        pz_in_agent++;
        runtime->load();
        state = STARTED;
        begin(&address, runtime);
        exchange(PZ_AGENT_LOADED, LOCK_TIMEOUT_MS);
        pz_in_agent--;
    }
    errno = error;
}

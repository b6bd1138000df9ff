/* SPDX-License-Identifier: MIT */
/* The output's state and its last error. */
#include "runtime/send/connection.h"

#include "runtime/os/lock.h"
#include "runtime/recording.h"
#include "runtime/send/transport.h"
#include "runtime/settings.h"

#define TIMEOUT_MS 100

static uint32_t state;
static uint32_t error_lock;
static char error[512];

void pz_connection_explain(const char *reason)
{
    if (pz_lock_take(&error_lock, TIMEOUT_MS)) {
        pz_copy_text(error, sizeof error, reason);
        pz_lock_give(&error_lock);
    }
}

void pz_connection_unlock(void)
{
    error_lock = 0;
}

void pz_link_report(pz_connection new_state, const char *reason)
{
    if (reason || new_state == PZ_CONNECTION_CONNECTED)
        pz_connection_explain(reason);
    if (new_state == PZ_CONNECTION_REFUSED || new_state == PZ_CONNECTION_FAILED)
        pz_recording_halt();
    pz_store(&state, (uint32_t)new_state);
}

char *pz_last_error(char *text, size_t text_bytes)
{
    if (!text || text_bytes == 0)
        return text;
    text[0] = 0;
    if (pz_lock_take(&error_lock, TIMEOUT_MS)) {
        pz_copy_text(text, text_bytes, error);
        pz_lock_give(&error_lock);
    }
    return text;
}

pz_connection pz_connection_state(void)
{
    return (pz_connection)pz_load(&state);
}

pz_status pz_connection_wait(uint32_t timeout_ms)
{
    static const pz_status answers[] = {[PZ_CONNECTION_NONE] = PZ_ERR_STATE,
                                        [PZ_CONNECTION_CONNECTING] = PZ_ERR_TIMEOUT,
                                        [PZ_CONNECTION_CONNECTED] = PZ_OK,
                                        [PZ_CONNECTION_REFUSED] = PZ_ERR_PERMISSION,
                                        [PZ_CONNECTION_FAILED] = PZ_ERR_IO};
    pz_os_errors errors = pz_os_save_errors();
    uint64_t deadline = pz_os_monotonic_ns() + timeout_ms * UINT64_C(1000000);
    pz_connection now;

    pz_recording_wake();
    while ((now = pz_connection_state()) == PZ_CONNECTION_CONNECTING &&
           pz_os_monotonic_ns() < deadline)
        pz_os_sleep_us(1000);
    pz_os_restore_errors(errors);
    return answers[now];
}

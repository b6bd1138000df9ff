/* SPDX-License-Identifier: MIT */
/* Opens and closes what a session's processes share, and counts those that go missing. */
#include "runtime/send/session.h"

#include <stdio.h>

#include "runtime/buffer/definitions.h"
#include "runtime/os/atomic.h"
#include "runtime/send/transport.h"

static struct {
    uint64_t id; /* 0 while nothing is open */
    pz_os_file file;
    pz_mailbox *mailbox;
    bool has_counted;
} own;

static void close_all(void)
{
    pz_os_file_close(&own.file);
    if (own.mailbox)
        pz_os_unmap(own.mailbox, sizeof *own.mailbox);
    own.mailbox = NULL;
    own.id = 0;
}

static pz_status open_file(const pz_settings *settings)
{
    pz_os_file_request request = {.path = settings->output,
                                  .run = settings->session,
                                  .joins = settings->continues,
                                  .inherited = settings->inherited_file};
    const char *reason = "";
    char text[512];

    if (settings->from_environment && !settings->continues) {
        uint64_t launcher = pz_os_launcher("PERFZONE_OUTPUT");
        request.run = launcher ? launcher : request.run;
    }
    pz_status status = pz_os_file_open(&request, &own.file, &reason);
    if (status == PZ_OK)
        return PZ_OK;
    if (status == PZ_ERR_LIMIT)
        pz_session_count_missing(PZ_MISSING_FILE_LIMIT);
    close_all();
    (void)snprintf(text, sizeof text, "%.380s: %.100s", settings->output, reason);
    pz_link_report(PZ_CONNECTION_NONE, text);
    return PZ_ERR_IO;
}

pz_status pz_session_join(const pz_settings *settings)
{
    own.has_counted = false;
    if (own.id == settings->session)
        return PZ_OK;
    close_all();
    if (settings->output_kind != PZ_OUTPUT_FILE)
        own.mailbox = pz_os_mailbox_open(
            settings->output_kind == PZ_OUTPUT_RECORD ? settings->output : NULL, settings->session);
    else if (open_file(settings) != PZ_OK)
        return PZ_ERR_IO;
    own.id = settings->session;
    return PZ_OK;
}

void pz_session_leave(const pz_settings *settings)
{
    /* A pipe's reader waits for it to be closed. */
    if (!settings->from_environment || (own.file.handle && !own.file.is_regular))
        close_all();
}

void pz_session_in_child(const pz_settings *settings)
{
    if (own.file.handle)
        pz_os_file_restore(&own.file, settings->output);
}

pz_os_file *pz_session_file(void)
{
    return &own.file;
}

pz_mailbox *pz_session_mailbox(void)
{
    return own.mailbox;
}

void pz_session_count_missing(pz_missing_cause cause)
{
    pz_tally *tally = own.mailbox ? &own.mailbox->tally : own.file.tally;

    if (tally && !own.has_counted)
        pz_os_count_shared(&tally->processes[cause]);
    own.has_counted = true;
}

void pz_session_send_tally(void)
{
    for (uint32_t cause = 0; own.mailbox && cause < PZ_MISSING_CAUSES_MAX; cause++) {
        uint32_t *count = &own.mailbox->tally.processes[cause];
        uint32_t taken = pz_peek(count) ? pz_swap(count, 0U) : 0;

        if (taken && !pz_define(&(pz_record){PZ_RECORD_MISSING, .missing = {cause, taken}}))
            pz_add(count, taken);
    }
}

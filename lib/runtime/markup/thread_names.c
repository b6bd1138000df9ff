/* SPDX-License-Identifier: MIT */
/* Naming and grouping threads. */
#include "runtime/markup/thread_names.h"

#include <stdio.h>

#include "runtime/buffer/definitions.h"
#include "runtime/buffer/writer.h"
#include "wire/text.h"

static PZ_THREAD_LOCAL pz_thread_names own;

pz_thread_names pz_thread_names_read(void)
{
    pz_thread_names names = own;

    if (!names.name[0])
        pz_os_thread_name(names.name, sizeof names.name);
    return names;
}

static void tell_name(uint64_t tid, const char *name, const char *group)
{
    pz_recording_wake();

    pz_lease lease = pz_lease_pin();
    if (!lease.writer)
        return;

    pz_record record = {PZ_RECORD_THREAD_NAME, .thread_name = {0, tid, name, group}};
    bool attached = pz_peek(&lease.writer->head.window) != &pz_idle_window;
    if (tid == lease.writer->tid && attached)
        record.thread_name.id = lease.writer->slot->thread;
    /* A thread that has not joined yet brings its own name when it does, but it may be sampled. */
    if (tid == lease.writer->tid && !attached)
        record.thread_name.id = PZ_OBSERVED_THREAD;
    pz_define(&record);
    pz_lease_drop(lease);
}

static PZ_PRINTF(2, 0) void name_thread(uint64_t tid, const char *format, va_list values)
{
    pz_os_errors errors = pz_os_save_errors();
    char text[1024] = "";
    char name[PZ_THREAD_NAME_BYTES];

    if (format)
        (void)vsnprintf(text, sizeof text, format, values);
    pz_text_copy(name, sizeof name, text);
    if (tid == pz_os_thread_id())
        memcpy(own.name, name, sizeof name);
    tell_name(tid, name, NULL);
    pz_os_restore_errors(errors);
}

void pz_thread_name(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    name_thread(pz_os_thread_id(), format, values);
    va_end(values);
}

void pz_thread_name_of(uint64_t thread_id, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    name_thread(thread_id, format, values);
    va_end(values);
}

void pz_thread_group_of(uint64_t thread_id, const char *group)
{
    char name[PZ_THREAD_NAME_BYTES];

    pz_text_copy(name, sizeof name, group);
    if (thread_id == pz_os_thread_id())
        memcpy(own.group, name, sizeof name);
    tell_name(thread_id, NULL, name);
}

void pz_thread_group(const char *group)
{
    pz_thread_group_of(pz_os_thread_id(), group);
}

uint64_t pz_thread_id(void)
{
    return pz_os_thread_id();
}

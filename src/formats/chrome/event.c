/* SPDX-License-Identifier: MIT */
/* One event's buffers, which a reader fills again and again. */
#include <string.h>

#include "formats/chrome/arguments.h"
#include "formats/chrome/parser.h"

void pz_chrome_event_init(pz_chrome_event *event)
{
    *event = (pz_chrome_event){.arguments = g_byte_array_sized_new(1),
                               .flows = g_array_new(false, false, sizeof(pz_chrome_flow))};
    for (unsigned field = 0; field < PZ_CHROME_FIELD_COUNT; field++)
        event->fields[field] = g_string_new(NULL);
}

void pz_chrome_event_clear(pz_chrome_event *event)
{
    g_byte_array_unref(event->arguments);
    g_array_unref(event->flows);
    for (unsigned field = 0; field < PZ_CHROME_FIELD_COUNT; field++)
        g_string_free(event->fields[field], true);
}

void pz_chrome_event_reset(pz_chrome_event *event)
{
    for (unsigned field = 0; field < PZ_CHROME_FIELD_COUNT; field++)
        if (event->fields[field]->len)
            event->fields[field]->str[event->fields[field]->len = 0] = '\0';
    event->arguments->len = event->flows->len = 0;
    event->has_time = false;
    event->async_track = 0;
}

void pz_chrome_event_set_naming(pz_chrome_event *event, const char *pid, const char *tid,
                                const char *name)
{
    pz_chrome_event_reset(event);
    g_string_assign(event->fields[PZ_CHROME_PHASE], "M");
    g_string_assign(event->fields[PZ_CHROME_NAME], tid ? "thread_name" : "process_name");
    g_string_assign(event->fields[PZ_CHROME_PID], pid);
    g_string_assign(event->fields[PZ_CHROME_TID], tid ? tid : "");
    pz_chrome_put_argument(
        event->arguments,
        &(pz_chrome_argument){"name", PZ_VALUE_STRING, {.string = {name, strlen(name)}}});
}

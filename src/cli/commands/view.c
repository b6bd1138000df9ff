/* SPDX-License-Identifier: MIT */
/* perfzone view: the viewer, on traces that are named. */
#include "cli/commands/serving.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"

static void open_browser(const char *url)
{
    /* With no display, xdg-open would start a text browser on this terminal. */
    if (!g_getenv("DISPLAY") && !g_getenv("WAYLAND_DISPLAY") && !g_getenv("BROWSER"))
        return;
    const char *words[] = {"xdg-open", url, NULL};
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async(NULL, (char **)words, NULL,
                       G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL |
                           G_SPAWN_STDERR_TO_DEV_NULL,
                       NULL, NULL, NULL, &error))
        pz_say("open that address yourself: %s", error->message);
}

static int run(const pz_args *args)
{
    g_auto(pz_serving) serving = {0};
    g_autoptr(pz_sessions) sessions = pz_sessions_new(NULL, NULL);
    g_autoptr(pz_http) http = NULL;
    pz_error err;

    int status = pz_serving_begin(args, false, &serving);
    if (status == PZ_EXIT_OK)
        status = pz_serving_listen(args, &serving, "http", 0, &serving.http);
    if (status != PZ_EXIT_OK)
        return status;
    for (char *const *path = pz_args_operands(args); *path; path++) {
        pz_trace *trace = pz_cli_open_trace(*path);
        if (!trace)
            return PZ_EXIT_FAILURE;
        pz_sessions_add(sessions, pz_trace_describe(trace)->path);
        pz_cli_close_trace(trace);
    }
    if (pz_http_new(&serving.http, &serving.access, sessions, &http, &err) != PZ_OK)
        return pz_say_failure(&err);

    /* The token stays out of the address: other users can read a command line. */
    g_autofree char *url =
        g_strdup_printf("%s%s/", pz_serving_scheme(&serving), serving.http.endpoint.text);
    pz_print_line("%s", url);
    fflush(stdout);
    pz_say("%sCtrl-C stops the viewer", serving.token ? "add ?token=TOKEN to that address; " : "");
    if (!pz_args_has(args, "no-browser") && !serving.token)
        open_browser(url);
    pz_http_run(http);
    return PZ_EXIT_OK;
}

static const pz_option options[] = {
    {"http", 0, PZ_OPTION_TEXT, "HOST:PORT",
     "Where to serve the page. The default is a free port on 127.0.0.1."},
    {"no-browser", 0, PZ_OPTION_FLAG, NULL, "Only print the address."},
    {"token-file", 0, PZ_OPTION_TEXT, "FILE",
     "Admit only those who have the token in this file; or set PERFZONE_READ_TOKEN. Any address "
     "but loopback needs one."},
    PZ_ACCESS_OPTIONS,
    {0}};

const pz_command pz_view_command = {
    .name = "view",
    .summary = "look at traces in a browser",
    .operands = "TRACE...",
    .description = "Serves the viewer and its JSON API, prints their address and opens it. A trace "
                   "that is still being recorded is shown as it grows. Name several to compare "
                   "them.",
    .example = "perfzone view game.pz\nperfzone view before.pz after.pz --http :8000 --no-browser",
    .options = options,
    .min_operands = 1,
    .max_operands = PZ_OPERANDS_ANY,
    .run = run};

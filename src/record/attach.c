/* SPDX-License-Identifier: MIT */
/* Samples and waits are taken from outside. Only zones need anything inside the process. */
#include "record/attach.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "patch/inject.h"
#include "patch/protocol.h"

#define GREETING_PATIENCE_NS UINT64_C(120000000000)
/* After this the agent is left to find that we have gone. It may have been lost in an exec. */
#define LEAVING_PATIENCE_NS 3000000000

static bool may_read(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
    int maps = open(path, O_RDONLY | O_CLOEXEC);

    return maps >= 0 && close(maps) == 0;
}

static void warn_of(const pz_recorder_options *options, const char *what, const pz_error *why)
{
    g_autofree char *message = g_strconcat(what, ": ", why->message, NULL);
    options->warn(message);
}

pz_status pz_attach_check(const pz_recorder_options *options, pz_error *err)
{
    if (*options->functions)
        return pz_tracee_check_safety(options->pid, err);

    /* Yama still allows samples. */
    pz_status status = pz_tracee_check_access(options->pid, err);
    if (status != PZ_ERR_PERMISSION || !may_read(options->pid))
        return status;
    warn_of(options, "waits will have no calls or stacks", err);
    return PZ_OK;
}

static GStrv settings_in(char *const *environment, const char *link)
{
    static const char *const not_settings[] = {"PERFZONE_OUTPUT",
                                               "PERFZONE_TOKEN",
                                               "PERFZONE_READ_TOKEN",
                                               "PERFZONE_SESSION",
                                               "PERFZONE_RECORD",
                                               PZ_AGENT_VARIABLE,
                                               NULL};
    GStrv settings = g_environ_setenv(NULL, "PERFZONE_RECORD", link, TRUE);

    for (; *environment && g_strv_length(settings) < PZ_AGENT_VARIABLES_MAX - 1; environment++) {
        g_auto(GStrv) pair = g_strsplit(*environment, "=", 2);
        if (g_str_has_prefix(*environment, "PERFZONE_") && pair[1] &&
            !g_strv_contains(not_settings, pair[0]))
            settings = g_environ_setenv(settings, pair[0], pair[1], TRUE);
    }
    return settings;
}

pz_status pz_attach_agent(pz_recorder *r, char *const *environment, pz_error *err)
{
    const pz_recorder_options *options = &r->options;
    g_auto(GStrv) settings = settings_in(environment, pz_record_link_address(r->link));
    bool has_functions = *options->functions != NULL;

    if (!has_functions && !pz_process_has_runtime(options->pid))
        return PZ_OK;
    PZ_TRY(pz_patcher_open(options->functions, &r->patcher, err));

    pz_status status =
        pz_patcher_attach(r->patcher, options->pid, options->agent_path, settings, err);
    if (status == PZ_OK || has_functions)
        return status;
    warn_of(options, "the program's own zones are not recorded", err);
    g_clear_pointer(&r->patcher, pz_patcher_free);
    return PZ_OK;
}

bool pz_attach_is_over(pz_recorder *r, uint64_t now_ns)
{
    pz_patcher_state agent = {.has_heard = true, .is_over = true};

    if (r->patcher)
        agent = pz_patcher_state_of(r->patcher);
    if (r->started_ns == 0 || (!r->has_begun && agent.has_heard))
        r->started_ns = now_ns;
    r->has_begun = agent.has_heard;

    uint64_t limit_ns = r->has_begun ? r->options.duration_ns : GREETING_PATIENCE_NS;
    bool has_nothing = agent.is_over && (*r->options.functions || !r->has_observed_process);
    if (r->child.ended || has_nothing)
        return true;
    if (!r->child.interrupted && (limit_ns == 0 || now_ns - r->started_ns < limit_ns))
        return false;
    if (r->leaving_ns == 0 && r->patcher)
        pz_patcher_leave(r->patcher);
    r->leaving_ns = r->leaving_ns ? r->leaving_ns : now_ns;
    return agent.is_over || now_ns - r->leaving_ns > LEAVING_PATIENCE_NS;
}

/* SPDX-License-Identifier: MIT */
/* The token, the listening sockets and the log of `serve` and `view`. */
#include "cli/commands/serving.h"

#include <errno.h>
#include <malloc.h>
#include <pwd.h>
#include <string.h>

#include "base/descriptors.h"
#include "cli/term/terminal.h"
#include "server/log.h"

enum {
    MALLOC_ARENAS = 2,
    MALLOC_TRIM_BYTES = 16 << 20
};

static void say_line(const char *line)
{
    pz_say("%s", line);
}

static pz_status read_token(const char *path, char **token, pz_error *err)
{
    g_autofree char *text = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "re");

    if (!file)
        return pz_fail_errno(err, "%s", path);
    errno = 0;
    bool has_line = getline(&text, &capacity, file) >= 0;
    pz_status status = !has_line && errno ? pz_fail_errno(err, "%s", path) : PZ_OK;
    fclose(file);

    const char *line = has_line ? text : "";
    *token =
        g_strstrip(g_strdup(g_str_has_prefix(line, "\uFEFF") ? line + strlen("\uFEFF") : line));
    return status;
}

static int read_users(const pz_args *args, GArray *users)
{
    for (char *const *name = pz_args_list(args, "allow-user"); *name; name++) {
        const struct passwd *account = getpwnam(*name);
        guint64 number = 0;
        if (!account && !g_ascii_string_to_unsigned(*name, 10, 0, (uid_t)-2, &number, NULL))
            return pz_args_misuse(args, "--allow-user: there is no user '%s'", *name);
        uid_t user = account ? account->pw_uid : (uid_t)number;
        g_array_append_val(users, user);
    }
    return PZ_EXIT_OK;
}

int pz_serving_begin(const pz_args *args, pz_serving *serving)
{
    const char *path = pz_args_text(args, "token-file", NULL);
    const char *variable = g_getenv("PERFZONE_TOKEN");
    pz_error err;

    serving->http.fd = -1;
    if (path && read_token(path, &serving->token, &err) != PZ_OK)
        return pz_say_failure(&err);
    if (!path && variable && variable[0])
        serving->token = g_strdup(variable);
    if (serving->token && pz_token_check(serving->token, &err) != PZ_OK)
        return pz_args_misuse(args, "%s: %s", path ? path : "PERFZONE_TOKEN", err.message);
    serving->access = (pz_access){serving->token, pz_args_list(args, "allow-host"),
                                  g_array_new(false, false, sizeof(uid_t))};
    if (serving->token && pz_args_has(args, "allow-user"))
        return pz_args_misuse(args, "--allow-user is for a server with no token");

    pz_raise_descriptor_limit();
    /* With an arena each, every worker would keep the memory of its largest query. */
    mallopt(M_ARENA_MAX, MALLOC_ARENAS);
    /* Otherwise each chunk that is sealed or read faults its memory in anew. */
    mallopt(M_TRIM_THRESHOLD, MALLOC_TRIM_BYTES);
    pz_log_to(say_line);
    return read_users(args, serving->access.users);
}

void pz_serving_clear(pz_serving *serving)
{
    pz_listener_close(&serving->http);
    g_clear_pointer(&serving->access.users, g_array_unref);
    g_free(serving->token);
}

int pz_serving_listen(const pz_args *args, const pz_serving *serving, const char *option,
                      uint16_t default_port, pz_listener *listener)
{
    pz_error err;
    pz_status status = pz_listener_open(pz_args_text(args, option, ""), default_port,
                                        serving->token != NULL, listener, &err);
    if (status == PZ_ERR_ARGUMENT)
        return pz_args_misuse(args, "--%s: %s", option, err.message);
    if (status == PZ_ERR_BUSY)
        pz_say("%s; choose another with --%s", err.message, option);
    else if (status != PZ_OK)
        pz_say_failure(&err);
    return status == PZ_OK ? PZ_EXIT_OK : PZ_EXIT_FAILURE;
}

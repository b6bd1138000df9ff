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

static int find_token(const pz_args *args, const char *option, const char *variable, char **token)
{
    const char *path = pz_args_text(args, option, NULL);
    const char *value = g_getenv(variable);
    pz_error err;

    if (path && read_token(path, token, &err) != PZ_OK)
        return pz_say_failure(&err);
    if (!path && value && value[0])
        *token = g_strdup(value);
    if (*token && pz_token_check(*token, &err) != PZ_OK)
        return pz_args_misuse(args, "%s: %s", path ? path : variable, err.message);
    return PZ_EXIT_OK;
}

static int find_tokens(const pz_args *args, bool collects, pz_serving *serving)
{
    serving->read_option = collects ? "read-token-file" : "token-file";
    int status = find_token(args, serving->read_option, "PERFZONE_READ_TOKEN", &serving->token);
    if (status == PZ_EXIT_OK && collects)
        status = find_token(args, "token-file", "PERFZONE_TOKEN", &serving->sending_token);
    if (status != PZ_EXIT_OK || !serving->token)
        return status;
    if (g_strcmp0(serving->token, serving->sending_token) == 0)
        return pz_args_misuse(args, "the read token must differ from the programs' token, or "
                                    "every program could read every trace");
    if ((serving->sending_token || !collects) && pz_args_has(args, "allow-user"))
        return pz_args_misuse(args, "--allow-user is for a server with no token");
    return PZ_EXIT_OK;
}

static int load_certificate(const pz_args *args, pz_certificate **certificate)
{
    const char *chain = pz_args_text(args, "tls-cert", NULL);
    const char *key = pz_args_text(args, "tls-key", NULL);
    pz_error err;

    if (!chain != !key)
        return pz_args_misuse(args, "--tls-cert and --tls-key go together");
    if (chain && pz_certificate_load(chain, key, certificate, &err) != PZ_OK)
        return pz_say_failure(&err);
    return PZ_EXIT_OK;
}

int pz_serving_begin(const pz_args *args, bool collects, pz_serving *serving)
{
    pz_access *access = &serving->access;

    serving->http.fd = -1;
    pz_log_to(say_line);
    int status = find_tokens(args, collects, serving);
    if (status == PZ_EXIT_OK)
        status = load_certificate(args, &access->certificate);
    if (status != PZ_EXIT_OK)
        return status;
    access->token = serving->token;
    access->sending_token = serving->sending_token;
    access->hosts = pz_args_list(args, "allow-host");
    access->users = g_array_new(false, false, sizeof(uid_t));
    serving->program_access = (pz_access){serving->sending_token, .users = access->users,
                                          .certificate = access->certificate};

    pz_raise_descriptor_limit();
    /* With an arena each, every worker would keep the memory of its largest query. */
    mallopt(M_ARENA_MAX, MALLOC_ARENAS);
    /* Otherwise each chunk that is sealed or read faults its memory in anew. */
    mallopt(M_TRIM_THRESHOLD, MALLOC_TRIM_BYTES);
    return read_users(args, serving->access.users);
}

void pz_serving_clear(pz_serving *serving)
{
    pz_listener_close(&serving->http);
    g_clear_pointer(&serving->access.users, g_array_unref);
    g_clear_pointer(&serving->access.certificate, pz_certificate_free);
    g_free(serving->token);
    g_free(serving->sending_token);
}

int pz_serving_listen(const pz_args *args, const pz_serving *serving, const char *option,
                      uint16_t default_port, pz_listener *listener)
{
    bool is_http = listener == &serving->http;
    g_autofree char *advice =
        g_strdup_printf("set %s or give --%s", is_http ? "PERFZONE_READ_TOKEN" : "PERFZONE_TOKEN",
                        is_http ? serving->read_option : "token-file");
    pz_error err;
    pz_status status = pz_listener_open(
        pz_args_text(args, option, ""), default_port,
        (is_http ? serving->token : serving->sending_token) ? NULL : advice, listener, &err);
    if (status == PZ_ERR_ARGUMENT)
        return pz_args_misuse(args, "--%s: %s", option, err.message);
    if (status == PZ_ERR_BUSY)
        pz_say("%s; choose another with --%s", err.message, option);
    else if (status != PZ_OK)
        pz_say_failure(&err);
    return status == PZ_OK ? PZ_EXIT_OK : PZ_EXIT_FAILURE;
}

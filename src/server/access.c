/* SPDX-License-Identifier: MIT */
/* The token, user, Host and Origin checks. */
#include "server/access.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "observe/waits/socket_peer.h"

enum {
    DIGEST_BYTES = 32
};

pz_status pz_token_check(const char *token, pz_error *err)
{
    size_t length = strlen(token);
    if (length == 0 || length > PZ_TOKEN_MAX_BYTES)
        return pz_fail(err, PZ_ERR_ARGUMENT, "the token must have 1 to %d characters",
                       PZ_TOKEN_MAX_BYTES);
    for (const char *at = token; *at; at++) {
        if (!g_ascii_isgraph(*at))
            return pz_fail(err, PZ_ERR_ARGUMENT,
                           "the token must be one word of ASCII letters, digits and punctuation");
    }
    return PZ_OK;
}

static void digest(const char *text, uint8_t out[DIGEST_BYTES])
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    gsize size = DIGEST_BYTES;
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, out, &size);
}

static bool is_same_token(const char *known, const char *token)
{
    uint8_t wanted[DIGEST_BYTES], given[DIGEST_BYTES];
    if (!known || !token)
        return false;
    digest(known, wanted);
    digest(token, given);
    return memcmp(wanted, given, DIGEST_BYTES) == 0;
}

bool pz_access_admits(const pz_access *access, const char *token)
{
    return !access->token || is_same_token(access->token, token);
}

bool pz_access_is_sending_token(const pz_access *access, const char *token)
{
    return is_same_token(access->sending_token, token);
}

pz_status pz_access_check_user(const pz_access *access, int fd, pz_error *err)
{
    pz_socket_peer peer;
    if (access->token)
        return PZ_OK;
    if (!pz_socket_peer_find(fd, &peer))
        return pz_fail(err, PZ_ERR_PERMISSION,
                       "the server cannot tell which local user this is (%s), and has no token to "
                       "go by",
                       errno == ENOTCONN ? "the kernel has no open socket for it"
                                         : g_strerror(errno));

    uid_t user = peer.owner;
    bool is_admitted = user == 0 || user == geteuid();
    for (guint i = 0; i < access->users->len; i++)
        is_admitted |= user == g_array_index(access->users, uid_t, i);
    if (!is_admitted)
        return pz_fail(err, PZ_ERR_PERMISSION,
                       "this server is another user's; to admit user %u, start it with "
                       "--allow-user %u or with a token",
                       user, user);
    return PZ_OK;
}

/* The port is ignored, since a tunnel or a proxy may change it. */
static char *name_in_host_header(const char *host)
{
    if (host[0] == '[')
        return g_strndup(host + 1, strcspn(host + 1, "]"));
    return g_strndup(host, strcspn(host, ":"));
}

static bool is_our_name(const pz_access *access, const char *listening_name, const char *name)
{
    struct in_addr ipv4;
    struct in6_addr ipv6;

    for (char *const *allowed = access->hosts; allowed && *allowed; allowed++) {
        if (g_ascii_strcasecmp(name, *allowed) == 0)
            return true;
    }
    if (inet_pton(AF_INET, name, &ipv4) == 1)
        return access->token || ntohl(ipv4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, name, &ipv6) == 1)
        return access->token || IN6_IS_ADDR_LOOPBACK(&ipv6);
    return g_ascii_strcasecmp(name, "localhost") == 0 ||
           g_ascii_strcasecmp(name, listening_name) == 0 ||
           (access->certificate && pz_certificate_has_name(access->certificate, name)) ||
           (access->token && g_ascii_strcasecmp(name, g_get_host_name()) == 0);
}

pz_status pz_access_check_host(const pz_access *access, const char *listening_name,
                               const char *host, pz_error *err)
{
    if (!host)
        return pz_fail(err, PZ_ERR_PERMISSION, "the request has no Host header");
    g_autofree char *name = name_in_host_header(host);
    if (!is_our_name(access, listening_name, name))
        return pz_fail(err, PZ_ERR_PERMISSION,
                       "this server is not known as '%.100s'; if it should be, start it with "
                       "--allow-host",
                       name);
    return PZ_OK;
}

pz_status pz_access_check_origin(const char *host, const char *origin, const char *fetch_site,
                                 pz_error *err)
{
    const char *authority = origin ? strstr(origin, "://") : NULL;
    if (origin && (!authority || g_ascii_strcasecmp(authority + 3, host) != 0))
        return pz_fail(err, PZ_ERR_PERMISSION, "requests from the origin '%.100s' are not allowed",
                       origin);
    /* Browsers send no Origin for images and scripts. "none" is an address typed by the user. */
    if (fetch_site && strcmp(fetch_site, "same-origin") != 0 && strcmp(fetch_site, "none") != 0)
        return pz_fail(err, PZ_ERR_PERMISSION, "requests from other sites are not allowed");
    return PZ_OK;
}

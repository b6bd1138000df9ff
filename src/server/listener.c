/* SPDX-License-Identifier: MIT */
/* Listening sockets, and the rule that only loopback may go without a token. */
#include "server/listener.h"

#include <errno.h>
#include <glib.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "server/log.h"

enum {
    ACCEPT_RETRY_US = 100 * 1000
};

static bool split_address(const char *address, char *host, size_t host_bytes, uint16_t *port)
{
    const char *host_end = address + strlen(address);
    const char *colon = strrchr(address, ':');
    const char *digits = NULL;

    if (address[0] && !address[strspn(address, "0123456789")]) {
        digits = host_end = address;
    } else if (colon && host_end[-1] != ']') {
        host_end = colon;
        digits = colon + 1;
    }
    if (address[0] == '[' && host_end[-1] == ']') {
        address++;
        host_end--;
    } else if (memchr(address, ':', host_end - address)) {
        return false;
    }

    guint64 number = *port;
    if ((size_t)(host_end - address) >= host_bytes ||
        (digits && !g_ascii_string_to_unsigned(digits, 10, 0, UINT16_MAX, &number, NULL)))
        return false;
    *port = (uint16_t)number;
    if (host_end == address)
        g_strlcpy(host, "127.0.0.1", host_bytes);
    else
        g_strlcpy(host, address, host_end - address + 1);
    return true;
}

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static pz_endpoint describe(int fd, bool peer)
{
    struct sockaddr_storage storage = {0};
    struct sockaddr *address = (struct sockaddr *)&storage;
    socklen_t size = sizeof storage;
    char host[128], port[8];
    pz_endpoint endpoint = {"a client that has left"};

    if ((peer ? getpeername(fd, address, &size) : getsockname(fd, address, &size)) == 0 &&
        getnameinfo(address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        g_snprintf(endpoint.text, sizeof endpoint.text,
                   storage.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return endpoint;
}

pz_endpoint pz_endpoint_of_peer(int fd)
{
    return describe(fd, true);
}

static pz_status listen_on(const struct addrinfo *address, uint16_t port, const char *token_advice,
                           pz_listener *out, pz_error *err)
{
    if (token_advice && !is_loopback(address->ai_addr))
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "%s can be reached from other machines, so it needs a token: %s", out->host,
                       token_advice);

    /* Accepted sockets inherit TCP_NODELAY. A restarted server must get its port back at once. */
    const int on = 1;
    out->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (out->fd < 0 || setsockopt(out->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(out->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        bind(out->fd, address->ai_addr, address->ai_addrlen) != 0 ||
        listen(out->fd, SOMAXCONN) != 0) {
        bool taken = errno == EADDRINUSE;
        pz_status status = pz_fail_errno(err, "cannot listen on %s port %u", out->host, port);
        pz_listener_close(out);
        return taken ? PZ_ERR_BUSY : status;
    }
    out->endpoint = describe(out->fd, false);
    return PZ_OK;
}

pz_status pz_listener_open(const char *address, uint16_t default_port, const char *token_advice,
                           pz_listener *out, pz_error *err)
{
    uint16_t port = default_port;
    *out = (pz_listener){.fd = -1};
    if (!split_address(address, out->host, sizeof out->host, &port))
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "'%s' is not an address such as 127.0.0.1:%u or [::1]:%u", address,
                       default_port, default_port);

    char service[8];
    g_snprintf(service, sizeof service, "%u", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int failure = getaddrinfo(out->host, service, &hints, &found);
    if (failure)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "%s: %s", out->host, gai_strerror(failure));

    /* Of a name's addresses, IPv4 is the one that every client can reach. */
    const struct addrinfo *chosen = found;
    while (chosen && chosen->ai_family != AF_INET)
        chosen = chosen->ai_next;
    pz_status status = listen_on(chosen ? chosen : found, port, token_advice, out, err);
    freeaddrinfo(found);
    return status;
}

void pz_listener_close(pz_listener *listener)
{
    if (listener->fd >= 0)
        close(listener->fd);
    listener->fd = -1;
}

/* With no descriptors left the socket stays readable, and the loop would spin. */
static void on_accept_failure(G_GNUC_UNUSED struct evconnlistener *listener,
                              G_GNUC_UNUSED void *context)
{
    pz_log_refusal("cannot accept a connection: %s", g_strerror(errno));
    g_usleep(ACCEPT_RETRY_US);
}

struct evconnlistener *pz_listener_attach(pz_listener *listener, struct event_base *base)
{
    struct evconnlistener *attached = evconnlistener_new(
        base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, listener->fd);
    listener->fd = -1;
    evconnlistener_set_error_cb(attached, on_accept_failure);
    return attached;
}

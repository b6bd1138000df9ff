/* SPDX-License-Identifier: MIT */
/* Checks each new connection's HELLO. Until then it costs a few kilobytes, for a few seconds, and
 * no thread. */
#include "server/collect/admission.h"

#include <errno.h>
#include <event2/event.h>
#include <openssl/ssl.h>
#include <string.h>

#include "server/log.h"

enum {
    CALLERS_MAX = 256,
    GREETING_BYTES = PZ_FRAME_HEADER_BYTES + PZ_CONTROL_SMALL_BYTES
};

struct pz_admission {
    pz_admission_setting setting;
    struct evconnlistener *listener;
    GPtrArray *callers; /* oldest first */
};

typedef struct caller {
    pz_admission *admission;
    pz_peer *peer;
    struct event *readable, *late, *next_turn;
    bool is_refused, has_waited;
} caller;

static void free_caller(void *pointer)
{
    caller *guest = pointer;
    event_free(guest->readable);
    event_free(guest->late);
    event_free(guest->next_turn);
    if (guest->peer)
        pz_peer_free(guest->peer);
    g_free(guest);
}

static void dismiss(caller *guest, const char *reason)
{
    if (reason && !guest->is_refused)
        pz_log_refusal("%s: closed: %s", guest->peer->address.text, reason);
    g_ptr_array_remove(guest->admission->callers, guest);
}

/* Closing with bytes unread would reset the connection, and the reason could be lost. */
static void refuse(caller *guest, pz_refusal refusal, const char *reason)
{
    pz_peer_refuse(guest->peer, refusal, reason);
    shutdown(guest->peer->fd, SHUT_WR);
    guest->is_refused = true;
}

/* The greeting of a worker's parent was sent first, but may be read later in this turn of the
   loop, or in the next. It may also have met no server, so the worker is told to try again. */
static void refuse_other_user(caller *guest, const char *reason)
{
    if (guest->has_waited) {
        refuse(guest, PZ_REFUSE_FOR_NOW, reason);
        return;
    }
    guest->has_waited = true;
    event_del(guest->readable);
    evtimer_add(guest->next_turn, &((struct timeval){0, 1}));
}

static void judge(caller *guest, const char *token)
{
    const pz_admission_setting *setting = &guest->admission->setting;
    pz_error err;

    if (!pz_access_admits(setting->access, token)) {
        refuse(guest, PZ_REFUSE_FOR_GOOD,
               token[0] ? "the token is wrong" : "this server needs its token in PERFZONE_TOKEN");
    } else if (pz_access_check_user(setting->access, guest->peer->fd, &err) != PZ_OK &&
               !pz_collector_has_session(setting->collector, guest->peer->session)) {
        /* A worker that has dropped root gets in by its session's random number. */
        refuse_other_user(guest, err.message);
    } else if (pz_peer_count() - guest->admission->callers->len >= setting->max_connections) {
        refuse(guest, PZ_REFUSE_FOR_NOW,
               "the server has all the programs that --max-programs allows");
    } else {
        pz_peer *peer = g_steal_pointer(&guest->peer);
        dismiss(guest, NULL);
        pz_collector_admit(setting->collector, peer);
    }
}

/* By the first byte, so that a program that speaks no TLS can be told why it is refused. False if
   there is nothing more to do for now. */
static bool begin_tls(caller *guest, pz_certificate *certificate)
{
    pz_peer *peer = guest->peer;
    char first;
    ssize_t got = recv(peer->fd, &first, 1, MSG_PEEK);

    if (got > 0 && memcmp(&first, PZ_STREAM_MAGIC, 1) != 0) {
        peer->tls = pz_certificate_accept(certificate);
        SSL_set_fd(peer->tls, peer->fd);
    } else if (got > 0) {
        refuse(guest, PZ_REFUSE_FOR_GOOD, "this server takes only TLS: use tls://, not tcp://");
    } else if (got == 0 || errno != EAGAIN) {
        dismiss(guest, NULL);
        return false;
    }
    return peer->tls != NULL;
}

static void dismiss_leaver(caller *guest)
{
    const pz_peer *peer = guest->peer;
    g_autofree char *failure =
        peer->tls_failure ? g_strconcat("TLS failed: ", peer->tls_failure, NULL) : NULL;

    /* A health check connects and says nothing. */
    dismiss(guest, !failure && peer->in->len ? "it left in the middle of its greeting" : failure);
}

static void on_readable(evutil_socket_t fd, G_GNUC_UNUSED short what, void *context)
{
    caller *guest = context;
    g_autofree char *token = NULL;
    char unwanted[16384];
    pz_error err;

    if (guest->is_refused) {
        if (recv(fd, unwanted, sizeof unwanted, 0) <= 0)
            dismiss(guest, NULL);
        return;
    }
    pz_certificate *certificate = guest->admission->setting.access->certificate;
    if (certificate && !guest->peer->tls && !begin_tls(guest, certificate))
        return;
    bool is_open = pz_peer_receive(guest->peer, GREETING_BYTES);
    pz_status status = pz_peer_take_hello(guest->peer, &token, &err);
    if (status == PZ_OK)
        judge(guest, token);
    else if (status == PZ_ERR_VERSION)
        refuse(guest, PZ_REFUSE_FOR_GOOD, err.message);
    else if (status != PZ_PARTIAL)
        dismiss(guest, err.message);
    else if (!is_open)
        dismiss_leaver(guest);
}

static void on_next_turn(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *context)
{
    caller *guest = context;
    event_add(guest->readable, NULL);
    judge(guest, "");
}

static void on_late(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *context)
{
    dismiss(context, "it stalled before its greeting");
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd,
                      G_GNUC_UNUSED struct sockaddr *address, G_GNUC_UNUSED int size, void *context)
{
    struct event_base *base = evconnlistener_get_base(listener);
    pz_admission *admission = context;
    int64_t patience_us = admission->setting.greeting_us;

    /* The oldest goes, so that idle connections cannot keep programs out. */
    if (admission->callers->len >= CALLERS_MAX)
        dismiss(admission->callers->pdata[0], "too many connections have not said who they are");
    caller *guest = g_new(caller, 1);
    *guest = (caller){admission, pz_peer_new(fd),
                      event_new(base, fd, EV_READ | EV_PERSIST, on_readable, guest),
                      evtimer_new(base, on_late, guest), evtimer_new(base, on_next_turn, guest)};
    g_ptr_array_add(admission->callers, guest);
    event_add(guest->readable, NULL);
    evtimer_add(guest->late,
                &((struct timeval){patience_us / G_USEC_PER_SEC, patience_us % G_USEC_PER_SEC}));
    on_readable(fd, EV_READ, guest);
}

pz_admission *pz_admission_open(pz_listener *listener, struct event_base *base,
                                const pz_admission_setting *setting)
{
    pz_admission *admission = g_new(pz_admission, 1);
    *admission = (pz_admission){*setting, pz_listener_attach(listener, base),
                                g_ptr_array_new_with_free_func(free_caller)};
    evconnlistener_set_cb(admission->listener, on_accept, admission);
    return admission;
}

void pz_admission_close(pz_admission *admission)
{
    evconnlistener_free(admission->listener);
    g_ptr_array_unref(admission->callers);
    g_free(admission);
}

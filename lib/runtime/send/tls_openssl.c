/* SPDX-License-Identifier: MIT */
/*
 * TLS by OpenSSL, which the host may be using too. OpenSSL reaches the socket only through
 * os/net.h, so it raises no SIGPIPE and never writes to a descriptor that the host has reused.
 */
#include "runtime/send/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/os/lock.h"
#include "runtime/settings.h"

enum {
    LOCK_TIMEOUT_MS = 1000,
    LAST_HANDSHAKE_MS = 1000,
    FIRST_TRIES = 2 /* a name often has two addresses */
};

static struct {
    SSL_CTX *context;
    BIO_METHOD *method;
    char authorities[4096], host[256];

    pz_os_handle *socket;
    SSL *connection;
    bool is_due;                /* `connection`, if any, was for an earlier socket */
    bool has_written;           /* to this socket */
    const char *socket_failure; /* or NULL */
    char reason[200];
    uint32_t tries_left; /* for the first handshake; 0 once one has succeeded */

    /* Held inside OpenSSL and across a fork, so that no child inherits OpenSSL's locks taken. */
    uint32_t lock;
    bool fork_has_lock, is_spoiled;
} own;

static void before_fork(void)
{
    own.fork_has_lock = pz_lock_take(&own.lock, LOCK_TIMEOUT_MS);
}

static void in_fork_parent(void)
{
    if (own.fork_has_lock)
        pz_lock_give(&own.lock);
}

static void in_fork_child(void)
{
    own.tries_left = 0;
    own.is_spoiled |= !own.fork_has_lock;
    in_fork_parent();
}

/* A host that used OpenSSL before we did has it cleaned up at exit, before our own last flush. */
static void before_openssl_ends(void)
{
    if (own.socket)
        pz_stop();
}

/* No handshake can be made once that clean-up has begun, and this runs before it. */
static void await_first_handshake(void)
{
    for (int waited_ms = 0; waited_ms < LAST_HANDSHAKE_MS && pz_peek(&own.tries_left) > 0 &&
                            pz_connection_state() == PZ_CONNECTION_CONNECTING;
         waited_ms++)
        pz_os_sleep_us(1000);
}

static int write_socket(BIO *bio, const char *data, size_t bytes, size_t *sent)
{
    BIO_clear_retry_flags(bio);
    if (pz_os_socket_send(own.socket, (pz_bytes){(const uint8_t *)data, bytes}, sent,
                          &own.socket_failure) &&
        *sent == 0)
        BIO_set_retry_write(bio);
    own.has_written |= *sent > 0;
    return *sent > 0;
}

static int read_socket(BIO *bio, char *out, size_t most, size_t *received)
{
    BIO_clear_retry_flags(bio);
    if (pz_os_socket_receive(own.socket, (uint8_t *)out, most, received, &own.socket_failure) &&
        *received == 0)
        BIO_set_retry_read(bio);
    return *received > 0;
}

static long control_socket(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static bool set_up(void)
{
    if (own.method)
        return true;
    if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL) || !OPENSSL_atexit(before_openssl_ends) ||
        !(own.method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "perfzone")))
        return false;
    BIO_meth_set_write_ex(own.method, write_socket);
    BIO_meth_set_read_ex(own.method, read_socket);
    BIO_meth_set_ctrl(own.method, control_socket);
    atexit(await_first_handshake);
    pthread_atfork(before_fork, in_fork_parent, in_fork_child);
    return true;
}

static pz_status make_context(const char *authorities, const char **reason)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());

    if (!context)
        return PZ_ERR_MEMORY;
    if (!(authorities[0] ? SSL_CTX_load_verify_locations(context, authorities, NULL)
                         : SSL_CTX_set_default_verify_paths(context))) {
        SSL_CTX_free(context);
        *reason = "the file that PERFZONE_CA_FILE names is unreadable, or has no PEM certificate";
        return PZ_ERR_ARGUMENT;
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_free(own.context);
    own.context = context;
    pz_copy_text(own.authorities, sizeof own.authorities, authorities);
    return PZ_OK;
}

pz_status pz_tls_prepare(const char *host, const char **reason)
{
    const char *authorities = pz_os_environment("PERFZONE_CA_FILE");

    authorities = authorities ? authorities : "";
    pz_copy_text(own.host, sizeof own.host, host);
    pz_poke(&own.tries_left, (uint32_t)FIRST_TRIES);
    *reason = "OpenSSL could not start";
    if (own.is_spoiled)
        return PZ_ERR_STATE;
    /* So a child needs no access to the file, and its own thread does not enter OpenSSL. */
    if (own.context && strcmp(authorities, own.authorities) == 0)
        return PZ_OK;
    if (!set_up() || !pz_lock_take(&own.lock, LOCK_TIMEOUT_MS))
        return PZ_ERR_STATE;

    ERR_set_mark(); /* this is the host's thread, with the host's errors */
    pz_status status = make_context(authorities, reason);
    ERR_pop_to_mark();
    pz_lock_give(&own.lock);
    return status;
}

void pz_tls_begin(pz_os_handle *socket)
{
    own.socket = socket;
    own.is_due = true;
    own.has_written = false;
    own.socket_failure = NULL;
}

static bool connect_if_due(void)
{
    if (!own.is_due)
        return true;
    SSL_free(own.connection);
    own.connection = SSL_new(own.context);
    BIO *bio = own.connection ? BIO_new(own.method) : NULL;
    if (!bio)
        return false;
    BIO_set_init(bio, 1);
    SSL_set_bio(own.connection, bio, bio);
    SSL_set_connect_state(own.connection);
    SSL_set_hostflags(own.connection, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    own.is_due = !X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(own.connection), own.host) &&
                 !(SSL_set1_host(own.connection, own.host) &&
                   SSL_set_tlsext_host_name(own.connection, own.host));
    return !own.is_due;
}

static const char *explain_failure(void)
{
    long verdict = SSL_get_verify_result(own.connection);
    const char *words = ERR_reason_error_string(ERR_peek_error());

    if (verdict != X509_V_OK)
        snprintf(own.reason, sizeof own.reason, "its certificate was not accepted: %s",
                 X509_verify_cert_error_string(verdict));
    else if (own.has_written && SSL_get_state(own.connection) == TLS_ST_CW_CLNT_HELLO)
        return "it did not answer in TLS; was it started with --tls-cert?";
    else if (own.socket_failure || !words)
        return own.socket_failure ? own.socket_failure : "the connection was lost";
    else
        snprintf(own.reason, sizeof own.reason, "TLS failed: %s", words);
    return own.reason;
}

/* Sends `data`, or if that is NULL receives into `out`. */
static bool move(const uint8_t *data, uint8_t *out, size_t bytes, size_t *moved,
                 const char **reason)
{
    *moved = 0;
    if (!pz_lock_take(&own.lock, LOCK_TIMEOUT_MS))
        return true;

    ERR_clear_error();
    bool is_open = connect_if_due();
    *reason = "OpenSSL could not start a connection";
    if (is_open && !(data ? SSL_write_ex(own.connection, data, bytes, moved)
                          : SSL_read_ex(own.connection, out, bytes, moved))) {
        int error = SSL_get_error(own.connection, 0);
        *moved = 0;
        is_open = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
        if (!is_open)
            *reason = explain_failure();
    }
    ERR_clear_error();
    uint32_t tries_left = pz_peek(&own.tries_left);
    if (tries_left > 0)
        pz_poke(&own.tries_left, *moved ? 0U : tries_left - !is_open);
    pz_lock_give(&own.lock);
    return is_open;
}

bool pz_tls_send(pz_bytes data, size_t *sent, const char **reason)
{
    return move(data.data, NULL, data.bytes, sent, reason);
}

bool pz_tls_receive(uint8_t *out, size_t most, size_t *received, const char **reason)
{
    return move(NULL, out, most, received, reason);
}

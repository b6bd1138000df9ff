/* SPDX-License-Identifier: MIT */
/* Reads the certificate, and reads it again when its files change. */
#include "server/tls.h"

#include <glib.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include "server/log.h"
#include "wire/file_stamp_linux.h"

struct pz_certificate {
    const char *chain_path, *key_path;
    uint64_t chain_stamp, key_stamp;
    SSL_CTX *context;
    _Atomic int64_t expiry;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

const char *pz_tls_error_text(unsigned long code)
{
    const char *words =
        ERR_SYSTEM_ERROR(code) ? g_strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return words ? words : "unknown error";
}

static uint64_t stamp_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? pz_file_stamp(&status) : 0;
}

static pz_status read_files(pz_certificate *self, pz_error *err)
{
    self->chain_stamp = stamp_of(self->chain_path);
    self->key_stamp = stamp_of(self->key_path);
    ERR_clear_error();
    g_autoptr(SSL_CTX) context = SSL_CTX_new(TLS_server_method());
    if (!context)
        return pz_fail(err, PZ_ERR_STATE, "OpenSSL: %s", pz_tls_error_text(ERR_peek_error()));

    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Frames and HTTP messages have their own lengths, so a cut shows without TLS's goodbye. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_default_passwd_cb_userdata(context, (char[]){""}); /* or it would prompt */
    if (!SSL_CTX_use_certificate_chain_file(context, self->chain_path))
        return pz_fail(err, PZ_ERR_ARGUMENT, "%s: cannot read a PEM certificate from it: %s",
                       self->chain_path, pz_tls_error_text(ERR_peek_error()));
    if (!SSL_CTX_use_PrivateKey_file(context, self->key_path, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(context))
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "%s: it must be the key of %s, in PEM and with no passphrase: %s",
                       self->key_path, self->chain_path, pz_tls_error_text(ERR_peek_error()));
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);

    struct tm expiry = {0};
    ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context)), &expiry);
    self->expiry = timegm(&expiry);
    if (self->expiry < time(NULL))
        pz_log("%s has expired, so clients will refuse it", self->chain_path);
    SSL_CTX_free(self->context);
    self->context = g_steal_pointer(&context);
    return PZ_OK;
}

pz_status pz_certificate_load(const char *chain_path, const char *key_path, pz_certificate **out,
                              pz_error *err)
{
    pz_certificate loaded = {chain_path, key_path};
    PZ_TRY(read_files(&loaded, err));
    *out = g_memdup2(&loaded, sizeof loaded);
    return PZ_OK;
}

void pz_certificate_free(pz_certificate *certificate)
{
    SSL_CTX_free(certificate->context);
    g_free(certificate);
}

SSL *pz_certificate_accept(pz_certificate *certificate)
{
    pz_error err;

    if (stamp_of(certificate->chain_path) != certificate->chain_stamp ||
        stamp_of(certificate->key_path) != certificate->key_stamp) {
        if (read_files(certificate, &err) == PZ_OK)
            pz_log("%s was read again", certificate->chain_path);
        else
            pz_log("%s; the earlier certificate stays in use", err.message);
        ERR_clear_error();
    }
    SSL *connection = SSL_new(certificate->context);
    if (!connection)
        g_error("out of memory");
    SSL_set_accept_state(connection);
    return connection;
}

int64_t pz_certificate_expiry(const pz_certificate *certificate)
{
    return certificate->expiry;
}

bool pz_certificate_has_name(const pz_certificate *certificate, const char *host)
{
    return X509_check_host(SSL_CTX_get0_certificate(certificate->context), host, 0, 0, NULL) == 1;
}

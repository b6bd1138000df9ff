/* SPDX-License-Identifier: MIT */
/* Starts OpenSSL before it records, so that OpenSSL cleans up at exit before perfzone would. */
#include <openssl/ssl.h>
#include <perfzone/perfzone.h>

int main(int argc, char **argv)
{
    SSL_CTX_free(SSL_CTX_new(TLS_client_method()));
    if (argc != 2 || pz_start(&(pz_options){sizeof(pz_options), .output = argv[1]}) != PZ_OK)
        return 1;
    PZ_ZONE("work");
    return 0;
}

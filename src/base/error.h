/* SPDX-License-Identifier: MIT */
/* How the command's layers fail: a status to act on, and one line for the user. */
#ifndef PZ_BASE_ERROR_H
#define PZ_BASE_ERROR_H

#include <perfzone/status.h>
#include <stdbool.h>

typedef struct pz_error {
    pz_status status;
    char message[1024];
} pz_error;

/** Fills `err`, which may be NULL. Prefer the macros, which also give the status. */
void pz_error_set(pz_error *err, pz_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/** `return pz_fail(err, PZ_ERR_FORMAT, "%s: not a trace", path);` */
#define pz_fail(err, status, ...) (pz_error_set(err, status, __VA_ARGS__), (pz_status)(status))

/** As pz_fail(), with errno's words after the message and the status that fits errno. */
pz_status pz_fail_errno(pz_error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define pz_fail_cancelled(err) pz_fail(err, PZ_ERR_CANCELLED, "the work was cancelled")

/** Returns from the calling function unless `call` gives PZ_OK. */
#define PZ_TRY(call)                                                                               \
    do {                                                                                           \
        pz_status tried_ = (call);                                                                 \
        if (tried_ != PZ_OK)                                                                       \
            return tried_;                                                                         \
    } while (0)

#endif

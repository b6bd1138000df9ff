/* SPDX-License-Identifier: MIT */
/* Error messages. */
#include "base/error.h"

#include <errno.h>
#include <glib.h>
#include <stdarg.h>

void pz_error_set(pz_error *err, pz_status status, const char *format, ...)
{
    if (!err)
        return;
    /* Formatted aside first, so that a message may quote the one it replaces. */
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strlcpy(err->message, message, sizeof err->message);
    err->status = status;
}

static pz_status status_of(int number)
{
    switch (number) {
    case ENOENT:
        return PZ_ERR_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
        return PZ_ERR_PERMISSION;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return PZ_ERR_DISK_FULL;
    case ENOMEM:
        return PZ_ERR_MEMORY;
    default:
        return PZ_ERR_IO;
    }
}

pz_status pz_fail_errno(pz_error *err, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return pz_fail(err, status_of(number), "%s: %s", what, g_strerror(number));
}

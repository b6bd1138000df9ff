/* SPDX-License-Identifier: MIT */
/* Words for status codes. */
#include <perfzone/status.h>

const char *pz_status_text(pz_status status)
{
    switch (status) {
    case PZ_OK:
        return "success";
    case PZ_PARTIAL:
        return "only partly done";
    case PZ_ERR_ARGUMENT:
        return "invalid argument";
    case PZ_ERR_STATE:
        return "not allowed at this point";
    case PZ_ERR_MEMORY:
        return "out of memory";
    case PZ_ERR_IO:
        return "input or output failed";
    case PZ_ERR_FORMAT:
        return "foreign or damaged data";
    case PZ_ERR_VERSION:
        return "made by a newer perfzone";
    case PZ_ERR_NOT_FOUND:
        return "not found";
    case PZ_ERR_UNSUPPORTED:
        return "not supported here";
    case PZ_ERR_PERMISSION:
        return "permission denied";
    case PZ_ERR_LIMIT:
        return "past a limit";
    case PZ_ERR_TIMEOUT:
        return "timed out";
    case PZ_ERR_CANCELLED:
        return "cancelled";
    case PZ_ERR_BUSY:
        return "in use elsewhere";
    case PZ_ERR_DISK_FULL:
        return "the disk is full";
    }
    return "unknown status";
}

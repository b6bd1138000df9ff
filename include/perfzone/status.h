/* SPDX-License-Identifier: MIT */
/* What perfzone.h and counters.h share: the version, linkage and status codes. */
#ifndef PERFZONE_STATUS_H
#define PERFZONE_STATUS_H

#define PZ_VERSION_MAJOR 0
#define PZ_VERSION_MINOR 2
#define PZ_VERSION_PATCH 0

/* On Windows, define PERFZONE_DLL to use the DLL; the CMake target does it for you. */
#if defined(_WIN32) && defined(PERFZONE_DLL) && defined(PERFZONE_BUILDING)
#define PZ_API __declspec(dllexport)
#elif defined(_WIN32) && defined(PERFZONE_DLL)
#define PZ_API __declspec(dllimport)
#elif defined(_WIN32)
#define PZ_API
#else
#define PZ_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** Failures are negative. The values never change; new ones may be added. */
typedef enum pz_status {
    PZ_OK = 0,
    PZ_PARTIAL = 1,          /* done, for only some of what was asked */
    PZ_ERR_ARGUMENT = -1,    /* the caller passed something invalid */
    PZ_ERR_STATE = -2,       /* not allowed at this point */
    PZ_ERR_MEMORY = -3,      /* out of memory */
    PZ_ERR_IO = -4,          /* a file or socket failed */
    PZ_ERR_FORMAT = -5,      /* foreign or damaged input */
    PZ_ERR_VERSION = -6,     /* input from a newer perfzone */
    PZ_ERR_NOT_FOUND = -7,   /* no such name or id */
    PZ_ERR_UNSUPPORTED = -8, /* this machine or system cannot do it */
    PZ_ERR_PERMISSION = -9,  /* refused for lack of privilege */
    PZ_ERR_LIMIT = -10,      /* past a stated limit */
    PZ_ERR_TIMEOUT = -11,    /* the time allowed ran out */
    PZ_ERR_CANCELLED = -12,  /* stopped on request */
    PZ_ERR_BUSY = -13,       /* someone else holds the resource */
    PZ_ERR_DISK_FULL = -14   /* no space or quota left */
} pz_status;

/** A few words for `status`. The text is static and never NULL. */
PZ_API const char *pz_status_text(pz_status status);

#ifdef __cplusplus
}
#endif

#endif

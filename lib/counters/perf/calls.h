/* SPDX-License-Identifier: MIT */
/*
 * The system calls of perf_event, on the calling thread. Tests replace the pz_perf_sys_*
 * functions to stand in for PMUs that the machine lacks.
 */
#ifndef PZ_COUNTERS_PERF_CALLS_H
#define PZ_COUNTERS_PERF_CALLS_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include "counters/backend.h"

#define PZ_NO_PMU_REASON                                                                           \
    "this machine has no hardware counters, as is usual in a VM; see `perfzone pmu check`"

/* Intel's top-down events. A share is a fraction of the slots, which the CPU keeps in 8 bits. */
typedef enum pz_topdown_role {
    PZ_TOPDOWN_NONE,
    PZ_TOPDOWN_SLOTS,
    PZ_TOPDOWN_SHARE
} pz_topdown_role;

typedef struct pz_perf_code {
    uint32_t type;
    bool user, kernel; /* the modes to count in */
    uint64_t config[3];
    bool exclude_guest;
    pz_topdown_role topdown;
    uint32_t scale; /* what its alias says to multiply the count by; 0 if nothing */
} pz_perf_code;

/* Each gives a negated errno on failure, leaves errno alone, and is no cancellation point. */
int pz_perf_sys_open(struct perf_event_attr *attr, int group_fd);
/* Slower, but the host's prctl() does not stop the event, unless no thread could be started. */
int pz_perf_sys_open_ownerless(struct perf_event_attr *attr, int group_fd);
ssize_t pz_perf_sys_read(int fd, void *bytes, size_t size);
int pz_perf_sys_ioctl(int fd, unsigned long request, void *argument);

/** Attributes that count `code` on one thread. */
struct perf_event_attr pz_perf_attr(const pz_perf_code *code);

/** Attributes of an event that counts nothing, and exists for its page or its records. */
struct perf_event_attr pz_perf_dummy_attr(void);

/**
 * Map an event's header page and `data_pages` of ring, or give NULL. The mapping keeps the event
 * alive, so its descriptor may be closed. A ring that is not `writable` overwrites itself.
 */
struct perf_event_mmap_page *pz_perf_map(int fd, size_t data_pages, bool writable);
void pz_perf_unmap(const volatile struct perf_event_mmap_page *page, size_t data_pages);

/** A descriptor that is kept open, and the id that tells it from one the host put in its place. */
typedef struct pz_perf_handle {
    int fd; /* -1 if none */
    uint64_t id;
} pz_perf_handle;

/**
 * Take `fd` over for good, within a quarter of the process's limit so that the host is never
 * starved. Past that, it is closed and the result is false.
 */
bool pz_perf_keep(int fd, pz_perf_handle *handle);
void pz_perf_release(pz_perf_handle *handle);

/** Close a descriptor that was not kept. */
void pz_perf_close(int fd);

/** The highest level in Linux. Above it, Debian and Ubuntu admit CAP_SYS_ADMIN alone. */
enum {
    PZ_PARANOID_USER_MODE = 2
};

/** Why perf_event_open gave `error` for `code`, and the remedy, in `reason`. */
pz_count_status pz_perf_explain(int error, const pz_perf_code *code, char *reason, size_t size);

#endif

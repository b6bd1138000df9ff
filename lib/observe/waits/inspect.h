/* SPDX-License-Identifier: MIT */
/* What /proc says of a thread. Reading it does not wake the thread. */
#ifndef PZ_OBSERVE_WAITS_INSPECT_H
#define PZ_OBSERVE_WAITS_INSPECT_H

#include <dirent.h>
#include <stdio.h>

#include "observe/proc.h"

/** The target of /proc/TID/fd/FD, cut to fit. */
bool pz_proc_descriptor(uint32_t tid, int fd, char *text, size_t size);

/** /proc/TID/fdinfo/FD, for fclose(); or NULL. */
FILE *pz_proc_descriptor_info(uint32_t tid, int fd);

/** The folder /proc/TID/NAME, for closedir(); or NULL. */
DIR *pz_proc_list(uint32_t tid, const char *name);

/** Takes the next entry whose name is a number. */
bool pz_proc_next(DIR *folder, uint32_t *number);

typedef struct pz_proc_status {
    char name[16];
    char state; /* R if it runs or could, T if a signal has stopped it */
    uint32_t cpu;
} pz_proc_status;

bool pz_proc_status_of(uint32_t tid, pz_proc_status *status);

typedef struct pz_queueing {
    uint64_t ns;    /* that the thread has ever spent ready to run but not running */
    uint64_t turns; /* that it has had on a CPU; 0 if these are not known */
} pz_queueing;

pz_queueing pz_proc_queueing(uint32_t tid);

/** A byte of a file, or of memory that processes share. */
typedef struct pz_file_place {
    uint64_t device, inode, offset;
    bool is_code; /* a library may be mapped as data too */
} pz_file_place;

/** False if the address is in no file. */
bool pz_proc_place_of(uint32_t tid, uint64_t address, pz_file_place *place);

/** Where the process has mapped it, or 0. */
uint64_t pz_proc_address_of(uint32_t tid, const pz_file_place *place);

#endif

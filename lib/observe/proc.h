/* SPDX-License-Identifier: MIT */
/* What /proc says of a process that runs already. */
#ifndef PZ_OBSERVE_PROC_H
#define PZ_OBSERVE_PROC_H

#include "observe/code_file.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    PZ_STAT_PARENT = 4,
    PZ_STAT_SYSTEM_TICKS = 15,
    PZ_STAT_STACK_START = 28
};

/** Reads /proc/PID/task/TID/NAME and ends it with a NUL. Gives its length; 0 on failure. */
size_t pz_proc_read(uint32_t pid, uint32_t tid, const char *name, char *text, size_t text_bytes);

/** 0 on failure. */
uint64_t pz_proc_stat_field(uint32_t pid, uint32_t tid, int field);

void pz_proc_each_thread(uint32_t pid, void (*visit)(void *context, uint32_t tid), void *context);

/** A mapping of code. `path` is "" for one that no file backs. */
typedef struct pz_code_mapping {
    pz_code_range range;
    uint64_t offset, inode;
    const char *path;
} pz_code_mapping;

void pz_proc_each_mapping(uint32_t pid, uint32_t tid,
                          void (*visit)(void *context, const pz_code_mapping *mapping),
                          void *context);

#endif

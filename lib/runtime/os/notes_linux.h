/* SPDX-License-Identifier: MIT */
/* The ELF notes of a loaded module. */
#ifndef PZ_RUNTIME_OS_NOTES_LINUX_H
#define PZ_RUNTIME_OS_NOTES_LINUX_H

#include <link.h>

#include "wire/varint.h"

/** The note's contents, or nothing. */
pz_bytes pz_note_find(const struct dl_phdr_info *module, const char *owner, uint32_t type);

/** Around a fork, so that the child does not inherit the loader's lock held by the runtime. */
void pz_loader_before_fork(void);
void pz_loader_after_fork(void);
void pz_loader_in_child(void);

#endif

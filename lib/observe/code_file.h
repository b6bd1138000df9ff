/* SPDX-License-Identifier: MIT */
/* An ELF file that observed processes run. It is mapped once, however many of them use it. */
#ifndef PZ_OBSERVE_CODE_FILE_H
#define PZ_OBSERVE_CODE_FILE_H

#include "observe/libdw.h"
#include "wire/record.h"

typedef struct pz_code_range {
    uint64_t start, end;
} pz_code_range;

typedef struct pz_code_file {
    struct pz_code_file *next, **link; /* in its observer's list */
    uint32_t references;
    uint64_t inode, stamp;
    pz_bytes image; /* empty if the file cannot be read */
    pz_bytes build_id;
    bool is_vdso, needs_check;

    /* Made when first needed. */
    bool has_sought_rules, has_sought_dwarf;
    struct Elf *elf;
    struct Dwarf *dwarf;
    struct Dwarf_CFI_s *rules; /* its call frame information */
    pz_code_range *functions;
    size_t function_count;

    char path[];
} pz_code_file;

/** A reference to the file that `pid` has mapped from `path`. NULL if that names no file. */
pz_code_file *pz_code_file_open(pz_code_file **list, uint32_t pid, const char *path,
                                uint64_t inode);
void pz_code_file_release(pz_code_file *file); /* accepts NULL */

/** Time has passed, so each file is checked before its next use: it may have been written over. */
void pz_code_files_doubt(pz_code_file *list);

pz_bytes pz_code_file_build_id(pz_code_file *file);

/** The bias of a mapping of code that has the file's `offset` at `address`. */
uint64_t pz_code_file_bias(pz_code_file *file, uint64_t address, uint64_t offset);

/* These take the file's own addresses. */

/** The address of a symbol that the file exports, or 0. */
uint64_t pz_code_file_export(pz_code_file *file, const char *name);

/** NULL if the file does not hold them all. */
const uint8_t *pz_code_file_bytes(pz_code_file *file, uint64_t address, size_t bytes);

/** How to find the caller from that address, for free(); or NULL. */
struct Dwarf_Frame_s *pz_code_file_rules(pz_code_file *file, uint64_t address);

/** The function that holds the address, by .eh_frame; or an empty range. */
pz_code_range pz_code_file_function(pz_code_file *file, uint64_t address);

#endif

/* SPDX-License-Identifier: MIT */
/* A program's or a library's file, as patching sees it. Addresses are the file's own. */
#ifndef PZ_PATCH_BINARY_H
#define PZ_PATCH_BINARY_H

#include <Zydis/Zydis.h>

#include "observe/code_file.h"
#include "symbols/elf_code.h"

typedef struct pz_binary {
    char *path;  /* as the process knows it */
    char *alias; /* of a program: the process's name, since it may have been run through a link */
    pz_symbols *symbols;
    pz_code_file *file;
    pz_code_file *file_list; /* of that one */
    GArray *functions;       /* of pz_elf_function */
    GArray *segments;        /* of pz_code_range: those with code */
} pz_binary;

/** Opens what process `pid` has loaded from `path`. With an `id`, only that build. */
pz_status pz_binary_open(uint32_t pid, const char *path, const pz_build_id *id, pz_binary **out,
                         pz_error *err);
void pz_binary_close(pz_binary *binary); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_binary, pz_binary_close)

bool pz_binary_has_section(const pz_binary *binary, const char *name);
bool pz_binary_imports(const pz_binary *binary, const char *name);

/** The address of the function that has this linked name, or 0. */
uint64_t pz_binary_find(const pz_binary *binary, const char *name);

/**
 * The code that an IFUNC of the C or the maths library leads to on this CPU, or an empty range. The
 * answer is our own loader's, so it is known only if we have the same build of that library.
 */
pz_code_range pz_binary_resolve(const pz_binary *binary, const char *linked_name);

/** These give an empty range if nothing holds the address. */
pz_code_range pz_binary_segment(const pz_binary *binary, uint64_t address);
pz_code_range pz_binary_function(const pz_binary *binary, uint64_t address);

typedef struct pz_instruction {
    uint64_t address, end;
    const uint8_t *bytes;
    uint64_t target; /* of a direct jump or call, or of an operand relative to rip; else 0 */
    bool is_direct;  /* it jumps to `target`, or calls it */
    ZydisDecodedInstruction decoded;
} pz_instruction;

bool pz_binary_decode(const pz_binary *binary, uint64_t address, pz_instruction *out);

/** Whether the next instruction can only be reached by a jump. */
bool pz_instruction_ends_flow(const pz_instruction *instruction);
bool pz_instruction_is_padding(const pz_instruction *instruction);

#endif

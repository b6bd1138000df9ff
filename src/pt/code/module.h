/* SPDX-License-Identifier: MIT */
/*
 * A file of code, and the blocks and functions found in it so far. Places in it are file offsets,
 * so that every process that maps it shares them, wherever it was loaded.
 */
#ifndef PZ_PT_CODE_MODULE_H
#define PZ_PT_CODE_MODULE_H

#include <glib.h>

#include "base/error.h"
#include "pt/code/x86.h"

/** Takes the function and its file. */
#define PZ_PT_IFUNC_ADVICE                                                                         \
    "'%s' in %s is an IFUNC, which only chooses the code to run: record a caller to learn that "   \
    "code's name"

typedef struct pz_pt_module pz_pt_module;

typedef struct pz_pt_function {
    pz_pt_module *module;
    const char *name;
    uint64_t offset, size;        /* the size is 0 if no symbol names it */
    struct pz_pt_function *owner; /* itself, or NAME for the part NAME.cold */
    bool binds_lazily;
    bool is_stub;  /* it only passes calls on: a PLT stub or a retpoline */
    bool is_ifunc; /* as in pz_symbol; set by pz_pt_module_find() */
    bool is_part;  /* entered by jumps, as a piece of another: cold code, or a return thunk */
    struct pz_pt_tally *tally; /* the importer's */
} pz_pt_function;

/** Instructions that run one after another; only the last can be a branch. */
typedef struct pz_pt_block {
    pz_pt_module *module;
    uint64_t offset;
    struct pz_pt_block *next[2]; /* where it last went: on, or by its branch */
    pz_pt_function *function;    /* the symbol that it starts in, or NULL */
    int32_t displacement;
    uint32_t visit; /* the importer's */
    uint16_t bytes;
    uint8_t count;
    uint8_t branch; /* pz_x86_branch */
    uint8_t mode_bits;
    bool switches_threads; /* the return from the kernel's __switch_to */
    uint8_t sizes[];
} pz_pt_block;

typedef struct pz_pt_segment {
    uint64_t offset, size, address;
    bool is_code;
} pz_pt_segment;

struct pz_pt_module {
    char *path;
    char *name;     /* the last part of the path that was recorded */
    char *build_id; /* hexadecimal, or NULL */
    GMappedFile *file;
    const uint8_t *bytes;
    uint64_t size;
    GArray *segments; /* pz_pt_segment; a file that is not ELF has one */
    struct pz_pt_names *names;
    GHashTable *blocks, *functions;
};

/** `kallsyms` names the functions of a kcore, and is NULL for any other file. */
pz_status pz_pt_module_open(const char *path, const char *name, const char *kallsyms,
                            pz_pt_module **out, pz_error *err);
void pz_pt_module_free(pz_pt_module *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_pt_module, pz_pt_module_free)

/** The address that the file's symbols, and objdump, give to an offset. */
uint64_t pz_pt_module_address(const pz_pt_module *module, uint64_t offset);
bool pz_pt_module_offset(const pz_pt_module *module, uint64_t address, uint64_t *offset);

/** The block at `offset`; NULL if no instruction is there. */
pz_pt_block *pz_pt_module_block(pz_pt_module *module, uint64_t offset, int mode_bits);

/** The block of the first `count` instructions of `block`, which must have more. */
pz_pt_block *pz_pt_block_front(const pz_pt_block *block, int count);

/* In names.c: */

/** The symbol or PLT stub that holds `offset`, or NULL. */
pz_pt_function *pz_pt_module_function(pz_pt_module *module, uint64_t offset);

/** A function that starts at `offset`, made up as MODULE+0xADDRESS if no symbol starts there. */
pz_pt_function *pz_pt_module_entry(pz_pt_module *module, uint64_t offset);

/** Appends each pz_pt_function that pz_symbols_find() gives. */
void pz_pt_module_find(pz_pt_module *module, const char *name, GPtrArray *found);

/** The file stays valid as long as the module. False with no debug information. */
bool pz_pt_module_line(pz_pt_module *module, uint64_t offset, const char **file, uint32_t *line);

/** Appends NAME or NAME+0x1f. False if no symbol holds `offset`. */
bool pz_pt_module_describe(pz_pt_module *module, uint64_t offset, GString *out);

/** Appends the instruction's text, with the name of what it branches to. */
bool pz_pt_module_disassemble(pz_pt_module *module, uint64_t offset, int mode_bits,
                              uint64_t address, pz_x86_text *parts, GString *out);

struct pz_pt_names *pz_pt_names_new(const char *kallsyms);
void pz_pt_names_free(struct pz_pt_names *names);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * The few calls of elfutils that unwinding needs. They are looked up at run time, and declared
 * here, so that libperfzone is built and linked with nothing but libc and LZ4.
 */
#ifndef PZ_OBSERVE_LIBDW_H
#define PZ_OBSERVE_LIBDW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct Elf;
struct Dwarf;
struct Dwarf_CFI_s;
struct Dwarf_Frame_s;

/** Dwarf_Op. */
typedef struct pz_dwarf_op {
    uint8_t atom;
    uint64_t number, number2, offset;
} pz_dwarf_op;

typedef struct pz_libdw_calls {
    unsigned (*elf_version)(unsigned version);
    struct Elf *(*elf_memory)(char *image, size_t bytes);
    int (*elf_end)(struct Elf *elf);
    struct Dwarf *(*dwarf_begin_elf)(struct Elf *elf, int command, void *group);
    int (*dwarf_end)(struct Dwarf *dwarf);
    struct Dwarf_CFI_s *(*dwarf_getcfi)(struct Dwarf *dwarf);
    struct Dwarf_CFI_s *(*dwarf_getcfi_elf)(struct Elf *elf);
    int (*dwarf_cfi_end)(struct Dwarf_CFI_s *rules);
    int (*dwarf_cfi_addrframe)(struct Dwarf_CFI_s *rules, uint64_t address,
                               struct Dwarf_Frame_s **frame);
    int (*dwarf_frame_info)(struct Dwarf_Frame_s *frame, uint64_t *start, uint64_t *end,
                            bool *is_signal);
    int (*dwarf_frame_cfa)(struct Dwarf_Frame_s *frame, pz_dwarf_op **ops, size_t *count);
    int (*dwarf_frame_register)(struct Dwarf_Frame_s *frame, int number, pz_dwarf_op room[3],
                                pz_dwarf_op **ops, size_t *count);
} pz_libdw_calls;

/** Loads the library, if that has not been tried. Call it before any thread observes. */
void pz_libdw_load(void);

/** NULL if it is not loaded. */
const pz_libdw_calls *pz_libdw(void);

#endif

/* SPDX-License-Identifier: MIT */
/* Loads libdw, which brings libelf with it. It is never unloaded. */
#include "observe/libdw.h"

#include <dlfcn.h>
#include <elf.h>
#include <string.h>
#include <sys/auxv.h>

/* In the order of pz_libdw_calls. */
static const char *const names[] = {"elf_version",      "elf_memory",      "elf_end",
                                    "dwarf_begin_elf",  "dwarf_end",       "dwarf_getcfi",
                                    "dwarf_getcfi_elf", "dwarf_cfi_end",   "dwarf_cfi_addrframe",
                                    "dwarf_frame_info", "dwarf_frame_cfa", "dwarf_frame_register"};

static pz_libdw_calls calls;
static bool was_sought, is_loaded;

_Static_assert(sizeof calls == sizeof names, "a name for each call");

/* In a static program, dlopen() would bring in a second C library. */
static bool is_static_program(void)
{
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);

    for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
        if (segments[i].p_type == PT_INTERP)
            return false;
    }
    return true;
}

void pz_libdw_load(void)
{
    if (was_sought)
        return;
    was_sought = true;

    void *library = is_static_program() ? NULL : dlopen("libdw.so.1", RTLD_LAZY | RTLD_LOCAL);
    void *found[sizeof names / sizeof *names];
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (!library || !(found[i] = dlsym(library, names[i]))) {
            dlerror(); /* the host must not find our failure there */
            return;
        }
    }
    memcpy(&calls, found, sizeof calls);
    is_loaded = calls.elf_version(EV_CURRENT) != EV_NONE;
}

const pz_libdw_calls *pz_libdw(void)
{
    return is_loaded ? &calls : NULL;
}

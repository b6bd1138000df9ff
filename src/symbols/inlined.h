/* SPDX-License-Identifier: MIT */
/* The calls that a compiler inlined, from DWARF. */
#ifndef PZ_SYMBOLS_INLINED_H
#define PZ_SYMBOLS_INLINED_H

#include <elfutils/libdw.h>
#include <glib.h>

typedef struct pz_inlined_call {
    const char *name; /* of the callee, as linked if that is known */
    const char *file; /* where it was called; NULL if that is not known */
    uint32_t line;
} pz_inlined_call;

/** Remembers where each unit's functions lie, since libdw would search the unit every time. */
typedef struct pz_inlined_index pz_inlined_index;

pz_inlined_index *pz_inlined_index_new(void);
void pz_inlined_index_free(pz_inlined_index *index);

/** The function whose own code holds the address, or NULL. */
const Dwarf_Die *pz_inlined_host_at(pz_inlined_index *index, Dwarf_Die *unit, uint64_t address);

/** Appends a pz_inlined_call for each that holds the address, outermost first. */
void pz_inlined_calls_at(pz_inlined_index *index, Dwarf_Die *unit, uint64_t address, GArray *calls);

#endif

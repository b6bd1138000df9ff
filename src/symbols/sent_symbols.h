/* SPDX-License-Identifier: MIT */
/* The symbols of one module that a stream carries, for when the module's file is gone. */
#ifndef PZ_SYMBOLS_SENT_SYMBOLS_H
#define PZ_SYMBOLS_SENT_SYMBOLS_H

#include "symbols/symbols.h"
#include "wire/record.h"

typedef struct pz_sent_symbols pz_sent_symbols;

pz_sent_symbols *pz_sent_symbols_new(void);
void pz_sent_symbols_free(pz_sent_symbols *symbols); /* accepts NULL */

/** Of several names for one address, it keeps the one that the file would give. Gives the bytes
 * of memory that it took. */
size_t pz_sent_symbols_add(pz_sent_symbols *symbols, const pz_symbol_record *record);

/** The function, or else the variable, that holds `address`. Its name lasts until the next add. */
bool pz_sent_symbols_at(pz_sent_symbols *symbols, bool function, uint64_t address, pz_symbol *out);

#endif

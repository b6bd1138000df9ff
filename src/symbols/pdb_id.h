/* SPDX-License-Identifier: MIT */
/* What ties a PDB to its image: the GUID and the age. */
#ifndef PZ_SYMBOLS_PDB_ID_H
#define PZ_SYMBOLS_PDB_ID_H

#include "symbols/build_id.h"

/** The 16 bytes of the GUID, then the 4 of the age. False if the file is damaged. */
bool pz_pdb_read_id(int fd, pz_build_id *id);

#endif

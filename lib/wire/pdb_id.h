/* SPDX-License-Identifier: MIT */
/* What ties a PDB to its image. A program checks it before an upload, and a server after. */
#ifndef PZ_WIRE_PDB_ID_H
#define PZ_WIRE_PDB_ID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PZ_PDB_MAGIC "Microsoft C/C++ MSF 7.00\r\n"

/* As in the image's debug directory. */
typedef struct pz_pdb_id {
    uint8_t guid[16];
    uint32_t age;
} pz_pdb_id;

typedef struct pz_pdb_file {
    /** False unless all of `bytes` were read. */
    bool (*read)(void *context, uint64_t offset, void *out, size_t bytes);
    void *context;
    uint64_t bytes;
} pz_pdb_file;

/** False if the file is not a PDB, or is damaged or cut short. */
bool pz_pdb_read_id(const pz_pdb_file *file, pz_pdb_id *id);

#endif

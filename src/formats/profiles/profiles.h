/* SPDX-License-Identifier: MIT */
/* Reads profiles that hold only stack samples. Each test takes a file's first bytes, unpacked. */
#ifndef PZ_FORMATS_PROFILES_PROFILES_H
#define PZ_FORMATS_PROFILES_PROFILES_H

#include "formats/source.h"

bool pz_folded_recognises(const uint8_t *head, size_t size);
pz_importer pz_folded_import;

bool pz_pprof_recognises(const uint8_t *head, size_t size);
pz_importer pz_pprof_import;

#endif

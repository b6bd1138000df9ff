/* SPDX-License-Identifier: MIT */
/*
 * Stack samples in JSON. V8 writes them as a .cpuprofile, or in pieces among a trace's events. The
 * trace format also has samples of its own, which refer to its "stackFrames".
 */
#ifndef PZ_FORMATS_CHROME_SAMPLES_H
#define PZ_FORMATS_CHROME_SAMPLES_H

#include "formats/chrome/import.h"

typedef struct pz_chrome_samples pz_chrome_samples;

pz_chrome_samples *pz_chrome_samples_new(pz_chrome_importer *importer);
void pz_chrome_samples_free(pz_chrome_samples *samples);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_chrome_samples, pz_chrome_samples_free)

/** Reads the file's samples, and widens the importer's range of time to hold them. */
pz_status pz_chrome_samples_read(pz_chrome_samples *samples, bool is_cpuprofile, pz_error *err);

pz_status pz_chrome_samples_write(pz_chrome_samples *samples, pz_error *err);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * Exporters. Each writes what ends in the selection's range, and stops early if the file fails:
 * the caller checks the file for errors when it closes it.
 */
#ifndef PZ_FORMATS_EXPORT_EXPORT_H
#define PZ_FORMATS_EXPORT_EXPORT_H

#include <stdio.h>

#include "store/read/trace.h"

typedef pz_status pz_exporter(pz_trace *trace, const pz_selection *selection, FILE *file,
                              pz_error *err);

pz_exporter pz_export_chrome;
pz_exporter pz_export_folded;
pz_exporter pz_export_csv;

#endif

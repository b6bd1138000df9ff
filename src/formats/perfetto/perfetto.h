/* SPDX-License-Identifier: MIT */
/* Reads the track events of a trace in Perfetto's protobuf format. */
#ifndef PZ_FORMATS_PERFETTO_PERFETTO_H
#define PZ_FORMATS_PERFETTO_PERFETTO_H

#include "formats/source.h"

bool pz_perfetto_recognises(const uint8_t *head, size_t size);
pz_importer pz_perfetto_import;

#endif

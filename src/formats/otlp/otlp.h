/* SPDX-License-Identifier: MIT */
/* Reads OpenTelemetry's spans, as OTLP's protobuf or JSON, in one export request or many. */
#ifndef PZ_FORMATS_OTLP_OTLP_H
#define PZ_FORMATS_OTLP_OTLP_H

#include "formats/source.h"

bool pz_otlp_recognises(const uint8_t *head, size_t size);
pz_importer pz_otlp_import;

#endif

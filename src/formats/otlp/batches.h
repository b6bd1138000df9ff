/* SPDX-License-Identifier: MIT */
/* Gives an OTLP file's batches of spans as protobuf, whichever way the file has them. */
#ifndef PZ_FORMATS_OTLP_BATCHES_H
#define PZ_FORMATS_OTLP_BATCHES_H

#include "formats/source.h"

typedef pz_status pz_otlp_visit(void *context, pz_proto batch, pz_error *err);

pz_status pz_otlp_read_batches(const pz_import_task *task, pz_otlp_visit *visit, void *context,
                               pz_error *err);

pz_status pz_otlp_read_json(const pz_import_task *task, pz_otlp_visit *visit, void *context,
                            pz_error *err);

#endif

/* SPDX-License-Identifier: MIT */
/* The arguments that a span or one of its events gets. */
#ifndef PZ_FORMATS_OTLP_ARGUMENTS_H
#define PZ_FORMATS_OTLP_ARGUMENTS_H

#include "base/protobuf.h"

/** Appends the attributes in that field of a message. Gives how many more there were than `room`.
 */
uint64_t pz_otlp_put_attributes(GByteArray *out, pz_proto message, uint64_t field, unsigned room);

/** Appends a span's attributes, then its kind, status and ids. Gives how many were left out. */
uint64_t pz_otlp_put_span_arguments(GByteArray *out, pz_proto span);

#endif

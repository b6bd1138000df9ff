/* SPDX-License-Identifier: MIT */
/* Storing a format's values raw, in the layout that wire/format.h describes. */
#ifndef PZ_RUNTIME_VALUES_H
#define PZ_RUNTIME_VALUES_H

#include <stdarg.h>

#include "runtime/writer.h"
#include "wire/format.h"

/** Strings are cut to this, and further if together they would not fit in an event. */
#define PZ_STRING_MAX_BYTES 1024

/** A format's parameter kinds, four bits each, the first lowest. */
uint64_t pz_signature_of(const char *format);

/**
 * Write the values to `out`, cutting strings so that all fits in `room`, which is enough for the
 * words. Returns the size; if that is within PZ_VALUES_SLACK of `room`, something may be cut.
 */
size_t pz_values_write(uint8_t *out, size_t room, uint64_t signature, const char *format,
                       va_list values);

#define PZ_VALUES_SLACK 4
#define PZ_VALUES_MIN_ROOM (PZ_FORMAT_MAX_PARAMETERS * sizeof(uint64_t))

/** An event with values: where it has been written so far, and its size. */
typedef struct pz_draft {
    pz_v1_word *at; /* NULL if there was no room */
    size_t bytes;
} pz_draft;

/**
 * Reserve an event whose data is `head_bytes`, left to the caller, and then the values. With a
 * `caller` other than 0, a call stack from that address outward goes before it.
 */
pz_draft pz_values_draft(pz_thread_writer *writer, uintptr_t caller, size_t head_bytes,
                         const pz_site *site, const char *format, va_list values);

#endif

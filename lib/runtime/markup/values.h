/* SPDX-License-Identifier: MIT */
/* Storing a format's values raw, in the layout that wire/format.h describes. */
#ifndef PZ_RUNTIME_MARKUP_VALUES_H
#define PZ_RUNTIME_MARKUP_VALUES_H

#include <stdarg.h>

#include "runtime/buffer/writer.h"
#include "wire/format.h"

/** Strings are cut to this, as wire/text.h says, and further if together they overfill an event. */
#define PZ_STRING_MAX_BYTES 1024

/** How many values the macros may pass as words, to pz_zone_begin_words(). */
#define PZ_QUICK_VALUES 4

/** The kinds of a format's parameters, four bits each, the first lowest. */
uint64_t pz_signature_of(const char *format);

/**
 * Whether pz_zone_begin_words() can store these values with no more than a copy. If so, how many
 * there are, and a bit for each that is a string.
 */
bool pz_signature_is_quick(uint64_t signature, uint32_t *count, uint32_t *strings);

/** A call's values, one for each parameter. A string is still its address. */
typedef struct pz_values {
    uint64_t words[PZ_FORMAT_MAX_PARAMETERS];
} pz_values;

void pz_values_fetch(pz_values *values, uint64_t signature, va_list list);
void pz_values_take_words(pz_values *values, uint64_t signature,
                          const uint64_t words[PZ_QUICK_VALUES]);

/** An event with values: where it has been written so far, and the size of its data. */
typedef struct pz_draft {
    pz_word *at; /* NULL if there was no space */
    size_t bytes;
} pz_draft;

/**
 * Reserve an event whose data is `head_bytes`, left to the caller, and then the values. With a
 * `caller` other than 0, a call stack from that address outward goes before it.
 */
pz_draft pz_values_draft(pz_thread_writer *writer, uintptr_t caller, size_t head_bytes,
                         uint64_t signature, const char *format, const pz_values *values);

#endif

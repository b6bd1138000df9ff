/* SPDX-License-Identifier: MIT */
/* Storing a format's values raw, in the layout that wire/format.h describes. */
#ifndef PZ_RUNTIME_MARKUP_VALUES_H
#define PZ_RUNTIME_MARKUP_VALUES_H

#include <perfzone/dynamic.h>
#include <stdarg.h>

#include "runtime/buffer/writer.h"
#include "wire/format.h"

/** Strings are cut to this, as wire/text.h says, and further if together they overfill an event. */
#define PZ_STRING_MAX_BYTES 1024

/** The kinds of a format's parameters, four bits each, the first lowest. */
uint64_t pz_signature_of(const char *format);

/* A site's `layout` is its count of values and, above that, a bit for each string and a last 1. */
#define PZ_SITE_COUNT_MASK 255
#define PZ_SITE_STRINGS_SHIFT 8
uint32_t pz_signature_site_layout(uint64_t signature);

/** Whether the inline path, which knows only `layout`, stores these values as the format needs. */
bool pz_signature_has_layout(uint64_t signature, unsigned layout);

/** A call's values, in the first of three forms that is not NULL. */
typedef struct pz_value_source {
    const char *format; /* NULL for `data`, whose site has its own */
    va_list *list;
    const uint64_t *words; /* PZ_INLINE_VALUES_ of them; a string is its address */
    const pz_datum *data;
    unsigned layout; /* of `words` */
} pz_value_source;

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
                         uint64_t signature, const pz_value_source *source);

#endif

/* SPDX-License-Identifier: MIT */
/* Something that calls can be sorted, filtered or plotted by. */
#ifndef PZ_QUERY_CALLS_FIELD_H
#define PZ_QUERY_CALLS_FIELD_H

#include "store/read/trace.h"

typedef enum pz_call_field_kind {
    PZ_BY_DURATION,
    PZ_BY_START,
    PZ_BY_SELF,
    PZ_BY_ARGUMENT,
    PZ_BY_COUNTER,
    PZ_BY_IPC
} pz_call_field_kind;

typedef struct pz_call_field {
    pz_call_field_kind kind;
    const char *argument;
    uint32_t slot, cycles_slot;
} pz_call_field;

/** A field's value in one call. */
typedef struct pz_reading {
    bool present;
    pz_value_type type;
    long double number; /* wide enough for any 64-bit integer; NaN for a string */
    const char *text;   /* for PZ_VALUE_STRING, or NULL; lasts as long as the span */
} pz_reading;

/** "duration", "start", "self", "arg:NAME" or "counter:NAME". `text` stays borrowed. */
pz_status pz_call_field_parse(const pz_catalog *catalog, const char *text, pz_call_field *field,
                              pz_error *err);

/** One of the trace's counters, or "ipc" if it has both instructions and cycles. */
pz_status pz_call_field_of_counter(const pz_catalog *catalog, const char *name,
                                   pz_call_field *field, pz_error *err);

pz_reading pz_call_field_read(const pz_call_field *field, const pz_catalog *catalog,
                              const pz_span *span);

/** Orders readings that are present: numbers, then NaN and NULL, then texts. */
int pz_reading_compare(const pz_reading *a, const pz_reading *b);

/** Appends the value as arguments are shown. */
void pz_reading_text(const pz_reading *reading, GString *out);

#endif

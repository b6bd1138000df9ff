/* SPDX-License-Identifier: MIT */
/* The value of one of its kind's columns for a span. */
#ifndef PZ_STORE_READ_COLUMN_H
#define PZ_STORE_READ_COLUMN_H

#include "store/read/trace.h"

typedef struct pz_typed_value {
    pz_value_type type;
    pz_value value;
} pz_typed_value;

/**
 * False if there is none: an argument that the span's source lacked, a null string, a reference to
 * nothing, or a time in a trace that counts instructions. A string may point into `text`.
 */
bool pz_span_column(pz_trace *trace, const pz_span *span, const pz_kind_column *column,
                    GString *text, pz_typed_value *out);

/** False for a null string and for a reference to nothing. */
static inline bool pz_value_is_present(pz_value_type type, const pz_value *value)
{
    return type == PZ_VALUE_STRING ? value->string.text != NULL
                                   : type <= PZ_VALUE_PATH || value->uint != 0;
}

#endif

/* SPDX-License-Identifier: MIT */
/*
 * printf formats: which values a site records, what they are called, and the text they make.
 *
 * Recorded values are one 8-byte word for each of the format's parameters, in the order in which
 * they are passed, and then the bytes of the strings. Of an int or an unsigned only the low 32
 * bits count. A floating-point number is a double; a string, its length or PZ_NULL_STRING.
 */
#ifndef PZ_WIRE_FORMAT_H
#define PZ_WIRE_FORMAT_H

#include "wire/varint.h"

/** Parameters past this many are not recorded. A `*` counts as one. */
#define PZ_FORMAT_MAX_PARAMETERS 16
#define PZ_FORMAT_NAME_BYTES 48
#define PZ_NULL_STRING UINT64_MAX

/** How a parameter is passed. These fit in four bits, and none is 0. */
typedef enum pz_parameter_kind {
    PZ_PARAMETER_INT = 1,
    PZ_PARAMETER_UNSIGNED,
    PZ_PARAMETER_LONG, /* the size of `long` differs between systems */
    PZ_PARAMETER_UNSIGNED_LONG,
    PZ_PARAMETER_64,
    PZ_PARAMETER_POINTER,
    PZ_PARAMETER_DOUBLE,
    PZ_PARAMETER_LONG_DOUBLE,
    PZ_PARAMETER_STRING,
    PZ_PARAMETER_BOUNDED_STRING, /* has a precision, so it need not end in NUL */
    PZ_PARAMETER_WIDE_STRING,    /* recorded as UTF-8 */
    PZ_PARAMETER_ERRNO           /* %m: nothing is passed */
} pz_parameter_kind;

typedef enum pz_field_type {
    PZ_FIELD_SIGNED,
    PZ_FIELD_UNSIGNED,
    PZ_FIELD_POINTER,
    PZ_FIELD_DOUBLE,
    PZ_FIELD_STRING
} pz_field_type;

/** One conversion: an argument, as users see it. */
typedef struct pz_format_field {
    char name[PZ_FORMAT_NAME_BYTES]; /* from "name=%d", else "arg" and its index; unique */
    pz_field_type type;
    uint32_t start, end; /* of the conversion in the format */
    int32_t width;       /* -1 for none */
    int32_t precision;   /* -1 for none */
    int8_t parameter;
    int8_t width_parameter; /* for `*`, else -1 */
    int8_t precision_parameter;
    uint8_t bits; /* 8 or 16 for hh and h, else 64 */
    char conversion;
    char flags[7];
} pz_format_field;

typedef struct pz_format {
    uint32_t field_count;
    uint32_t parameter_count;
    uint8_t parameters[PZ_FORMAT_MAX_PARAMETERS]; /* pz_parameter_kind */
    pz_format_field fields[PZ_FORMAT_MAX_PARAMETERS];
} pz_format;

typedef struct pz_field_value {
    union {
        int64_t integer;
        uint64_t word; /* unsigned, a pointer, or a string's length */
        double real;
    };
    const char *string; /* need not end in NUL */
} pz_field_value;

/**
 * Parse `text`, which may be NULL or hostile. Parsing stops at a conversion that is unknown or
 * past the limit; the rest is plain text. Safe in a signal handler.
 */
void pz_format_parse(const char *text, pz_format *format);

/** Whether it may be part of the `name` in "name=%d". */
bool pz_format_is_name_byte(char c);

/**
 * Write what printf would have, cut to fit `out_bytes` (at least 1) with its NUL, and return its
 * length. `format` was parsed from `text`, which itself never reaches printf. A field's value is
 * `values[field->parameter]`.
 */
size_t pz_format_render(const char *text, const pz_format *format, const pz_field_value *values,
                        char *out, size_t out_bytes);

#endif

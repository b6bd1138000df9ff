/* SPDX-License-Identifier: MIT */
/*
 * The description of a kind of data, such as zones or lock waits. SQL, the exports, search and the
 * timeline work from descriptions. A trace stores those of the kinds that it holds, so a reader
 * shows a kind that only a later release knows. Ask the trace's catalog for them.
 */
#ifndef PZ_STORE_KINDS_H
#define PZ_STORE_KINDS_H

#include "store/model.h"

enum {
    PZ_KIND_COLUMNS_MAX = 48
};

/* The numbers of these enums are stored. */

typedef enum pz_kind_shape {
    PZ_NESTED_SPANS, /* calls, written with pz_track_begin() and pz_track_end() */
    PZ_FLAT_SPANS,   /* they may overlap, and their depth is only a lane to draw them in */
    PZ_POINTS,       /* they last no time */
    PZ_SERIES,       /* points whose first argument is a value to plot */
    PZ_KIND_SHAPE_COUNT
} pz_kind_shape;

enum {
    PZ_TRAIT_SUMMED = 1,      /* totals and boxes have the sum, least and most of argument 0 */
    PZ_TRAIT_THREAD_TIME = 2, /* a span says what its thread was doing, so they seldom overlap */
    PZ_TRAIT_UNDRAWN = 4      /* it is only a table: timelines leave it out */
};

/** Where a column gets its value: an argument, or a member of the span, its site or its track. */
typedef enum pz_column_origin {
    PZ_FROM_ARGUMENT,
    PZ_FROM_ID,
    PZ_FROM_PARENT,
    PZ_FROM_THREAD,
    PZ_FROM_PROCESS,
    PZ_FROM_SITE,
    PZ_FROM_NAME,
    PZ_FROM_DEPTH,
    PZ_FROM_START,
    PZ_FROM_DURATION,
    PZ_FROM_SELF,
    PZ_FROM_TEXT,
    PZ_FROM_COMPLETE,
    PZ_FROM_OPEN_ZONE, /* the innermost zone that its thread was in when it began */
    PZ_FROM_SUSPENDED,
    PZ_ORIGIN_COUNT
} pz_column_origin;

typedef struct pz_kind_column {
    const char *name;
    pz_column_origin origin;
    pz_value_type type;   /* that of a reference says what it refers to */
    const char *unit;     /* "ns", "bytes", or "" */
    const char *argument; /* its name among the site's parameters, or "" */
} pz_kind_column;

/** A table with a row for each argument, or each counter, of a span. */
typedef struct pz_item_table {
    const char *name; /* "" if the kind has none */
    const char *key;  /* its column of span ids */
} pz_item_table;

/* Names have only a-z, 0-9 and '_'. A writer may leave a text NULL; a reader gets "" for it. */
typedef struct pz_kind_info {
    pz_kind id;
    const char *name, *table;
    pz_owner owner; /* a thread, fiber or device has at most one track of a kind */
    pz_kind_shape shape;
    uint32_t column_count;
    const pz_kind_column *columns;
    uint32_t traits;         /* PZ_TRAIT_... */
    pz_item_table arguments; /* if it has one, the program's arguments come before its own */
    pz_item_table counters;

    /* Set by the store: the columns that are arguments. */
    uint32_t parameter_count;
    const pz_parameter *parameters;
} pz_kind_info;

/** Whether the program chooses the names and arguments of this kind's spans. */
static inline bool pz_kind_is_marked(const pz_kind_info *kind)
{
    return *kind->arguments.name;
}

/** A site, yet to be defined, whose arguments are the kind's own. */
static inline pz_site_info pz_kind_site(const pz_kind_info *kind, const char *name)
{
    return (pz_site_info){.kind = kind->id,
                          .name = name,
                          .parameter_count = kind->parameter_count,
                          .parameters = kind->parameters};
}

/** "nested", "flat", "points" or "series". */
const char *pz_kind_shape_name(pz_kind_shape shape);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * A result: the typed table that a query answers with. A query describes its columns once, as
 * static data, and fills in rows. render.h writes any result as JSON or CSV, cli/term/result.h
 * prints it, and the viewer's types are generated from the descriptions.
 *
 *   static const pz_row_type lock = PZ_ROW_TYPE("Lock",
 *       {"name", PZ_CELL_TEXT, .title = "lock"},
 *       {"max_wait_ns", PZ_CELL_INT, PZ_IN_NS, "longest wait", .nullable = true});
 *
 *   g_autoptr(pz_result) locks = pz_result_new(&lock, trace);
 *   PZ_PUT(locks, name, PZ_KNOWN(waits > 0, longest));
 *
 * A cell may hold another result. An answer with several members is a record: a result of one row.
 */
#ifndef PZ_QUERY_RESULT_RESULT_H
#define PZ_QUERY_RESULT_RESULT_H

#include "store/read/trace.h"

typedef enum pz_cell_type {
    PZ_CELL_NULL, /* no value; as a column's type, it ends the list */
    PZ_CELL_TEXT, /* any bytes */
    PZ_CELL_BOOL,
    PZ_CELL_INT, /* signed or unsigned, of 64 bits */
    PZ_CELL_REAL,
    PZ_CELL_ID,     /* an id, or with a unit a point in time; JSON has it as a string */
    PZ_CELL_ANY,    /* a column of SQL, whose cells each have their own type */
    PZ_CELL_TABLE,  /* rows of the type `of` */
    PZ_CELL_RECORD, /* one row of the type `of` */
    PZ_CELL_LIST    /* rows of the type `of`, which has one column; JSON has the bare values */
} pz_cell_type;

typedef enum pz_cell_unit {
    PZ_IN_NOTHING, /* shown with every digit */
    PZ_IN_COUNT,
    PZ_IN_NS,
    PZ_IN_TRACE_UNIT, /* ns; or instructions, and then JSON's STEM_ns is STEM_instructions */
    PZ_IN_BYTES,
    PZ_IN_FRACTION, /* 1 is shown as 100% */
    PZ_IN_PERCENT,
    PZ_IN_USER_UNIT /* a plot's value */
} pz_cell_unit;

/* What a value stands for, so that a page can link to it. */
typedef enum pz_cell_target {
    PZ_TO_NOTHING,
    PZ_TO_CALL,
    PZ_TO_ZONE_NAME,
    PZ_TO_THREAD,
    PZ_TO_PROCESS,
    PZ_TO_SESSION,
    PZ_TO_FILE
} pz_cell_target;

typedef struct pz_row_type pz_row_type;

typedef struct pz_result_column {
    const char *name; /* in JSON and CSV; NULL if it is only for people to read */
    pz_cell_type type;
    pz_cell_unit unit;
    /*
     * For people; NULL if they are not shown the column. That of a nested result is its heading,
     * or "" to show its columns beside those of the row that holds it.
     */
    const char *title;
    const pz_row_type *of;
    bool nullable;
    const char *if_null; /* shown for a null, not a dash; with "", an empty column is left out */
    const char *choices; /* the only texts that it has, as in "live|ended" */
    const char *help;
    pz_cell_target refers;
    unsigned most_shown; /* rows of a nested result that the terminal shows; 0 for no such limit */
    bool has_bare_numbers; /* JSON quotes none, for a reader that keeps all 64 bits */
} pz_result_column;

struct pz_row_type {
    const char *name; /* in TypeScript */
    const pz_result_column *columns;
    bool is_tuple; /* JSON has a row as an array, since its columns may share a name */
};

/* clang-format off */
#define PZ_ROW_TYPE(name, ...) {name, (const pz_result_column[]){__VA_ARGS__, {0}}}
/* clang-format on */

/** For a PZ_CELL_LIST of text. */
extern const pz_row_type pz_text_row;

typedef enum pz_tone {
    PZ_TONE_PLAIN,
    PZ_TONE_FAINT,
    PZ_TONE_GOOD,
    PZ_TONE_BAD,
    PZ_TONE_NOTABLE
} pz_tone;

typedef struct pz_result pz_result;

typedef struct pz_cell {
    pz_cell_type type;
    bool is_unsigned; /* `integer` holds a uint64_t */
    bool is_estimate;
    bool hides_row; /* from people */
    uint8_t tone;   /* a pz_tone */
    union {
        int64_t integer;
        double real;
        const char *text;
        pz_result *nested;
    };
    size_t length;     /* of `text` */
    const char *label; /* what people are shown in place of the value, or NULL */
} pz_cell;

struct pz_result {
    const pz_row_type *type;
    size_t column_count;
    pz_trace *trace;      /* gives the unit, and what the answer lacks; NULL if it is about none */
    GArray *cells;        /* row by row */
    size_t rows_cut;      /* left out or hidden by the query, to keep to the limit for people */
    GPtrArray *notes;     /* sentences for people, or NULL */
    pz_result *outermost; /* the answer that it is part of, or itself */
    GArray *lacks;        /* of the outermost: see pz_result_lack() */
    /* For rows too many to hold: adds the next few, or none at the end. Renderers call it. */
    void (*fetch)(pz_result *result, void *source);
    void *source;
    void *own_type; /* if `type` was made at run time: its memory, for g_free() */
};

pz_result *pz_result_new(const pz_row_type *type, pz_trace *trace);
void pz_result_free(pz_result *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_result, pz_result_free)

/** Cells fill each row from the left, then start the next. Text is copied. Gives the new cell. */
pz_cell *pz_result_put(pz_result *result, pz_cell cell);
pz_cell *pz_result_put_all(pz_result *result, size_t count, const pz_cell *cells);

/** Puts an empty result in the next cell and gives it, to be filled then or later. */
pz_result *pz_result_nest(pz_result *result);

/** Puts a list of texts, which ends with NULL. */
void pz_result_put_texts(pz_result *result, char *const *texts);

/** Sets the label of the last cell. */
void pz_result_label(pz_result *result, const char *format, ...) G_GNUC_PRINTF(2, 3);
void pz_result_note(pz_result *result, const char *format, ...) G_GNUC_PRINTF(2, 3);

/** Orders the rows by a column of numbers: greatest first, nulls last, and ties as they were. */
void pz_result_sort(pz_result *result, const char *column);

/** Replaces the rows with those that `fetch` has next. False if there are no more. */
bool pz_result_advance(pz_result *result);

static inline size_t pz_result_count(const pz_result *result)
{
    return result->column_count ? result->cells->len / result->column_count : 0;
}

static inline pz_cell *pz_result_row(const pz_result *result, size_t row)
{
    return &g_array_index(result->cells, pz_cell, row * result->column_count);
}

static inline pz_cell *pz_result_last(const pz_result *result)
{
    return &g_array_index(result->cells, pz_cell, result->cells->len - 1);
}

/** The row's cell in the column of that name, which must exist. */
pz_cell *pz_result_cell(const pz_result *result, size_t row, const char *column);

pz_cell pz_cell_bytes(const char *bytes, size_t length);
pz_cell pz_cell_text(const char *text); /* null for NULL */
pz_cell pz_cell_int(int64_t value);
pz_cell pz_cell_uint(uint64_t value);
pz_cell pz_cell_real(double value);     /* NaN and the infinities are values like any other */
pz_cell pz_cell_measured(double value); /* null for NaN */
pz_cell pz_cell_reference(int64_t id);  /* null for 0 */
pz_cell pz_cell_itself(pz_cell cell);

/** A cell's number, rounded to a double. */
double pz_cell_number(const pz_cell *cell);

#define PZ_NULL ((pz_cell){PZ_CELL_NULL})
#define PZ_KNOWN(known, value) ((known) ? PZ_CELL(value) : PZ_NULL)

/* clang-format off */
#define PZ_CELL(value)                                                                             \
    _Generic((value), pz_cell: pz_cell_itself, char *: pz_cell_text, const char *: pz_cell_text,   \
             uint64_t: pz_cell_uint, double: pz_cell_real, float: pz_cell_real,                    \
             default: pz_cell_int)(value)

/** Puts up to eight values and gives the last cell. Each is text, a number, a bool or a pz_cell. */
#define PZ_PUT(result, ...)                                                                        \
    pz_result_put_all(result, PZ_NINTH(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, ),                     \
                      (const pz_cell[]){PZ_NINTH(__VA_ARGS__, PZ_CELL8, PZ_CELL7, PZ_CELL6,        \
                          PZ_CELL5, PZ_CELL4, PZ_CELL3, PZ_CELL2, PZ_CELL, )(__VA_ARGS__)})
#define PZ_NINTH(a, b, c, d, e, f, g, h, ninth, ...) ninth
#define PZ_CELL2(value, ...) PZ_CELL(value), PZ_CELL(__VA_ARGS__)
#define PZ_CELL3(value, ...) PZ_CELL(value), PZ_CELL2(__VA_ARGS__)
#define PZ_CELL4(value, ...) PZ_CELL(value), PZ_CELL3(__VA_ARGS__)
#define PZ_CELL5(value, ...) PZ_CELL(value), PZ_CELL4(__VA_ARGS__)
#define PZ_CELL6(value, ...) PZ_CELL(value), PZ_CELL5(__VA_ARGS__)
#define PZ_CELL7(value, ...) PZ_CELL(value), PZ_CELL6(__VA_ARGS__)
#define PZ_CELL8(value, ...) PZ_CELL(value), PZ_CELL7(__VA_ARGS__)
/* clang-format on */

#endif

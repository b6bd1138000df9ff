/* SPDX-License-Identifier: MIT */
/* Traces the difference between two builds down to functions, and then to instructions. */
#ifndef PZ_PT_COMPARE_COMPARE_H
#define PZ_PT_COMPARE_COMPARE_H

#include "pt/calls/profile.h"

enum {
    PZ_PT_BEFORE,
    PZ_PT_AFTER
};

typedef enum pz_pt_change_kind {
    PZ_PT_CHANGE_REMOVED, /* these two have the numbers of the side that has the instruction */
    PZ_PT_CHANGE_ADDED,
    PZ_PT_CHANGE_KEPT
} pz_pt_change_kind;

typedef enum pz_pt_label {
    PZ_PT_LABEL_SOURCE,   /* its line is new, or gone */
    PZ_PT_LABEL_COMPILER, /* its line is in both builds */
    PZ_PT_LABEL_UNKNOWN,  /* there is no line information */
    PZ_PT_LABEL_CYCLES,   /* the same instruction, taking more or fewer cycles */
    PZ_PT_LABEL_RUNS      /* the same instruction, run more or less often in a call */
} pz_pt_label;

typedef struct pz_pt_change {
    pz_pt_change_kind kind;
    pz_pt_label label;
    const pz_pt_insn *insn; /* the later build's, unless it was removed */
    pz_pt_usage usage;      /* likewise */
    uint64_t function_calls;
    double instructions, cycles; /* what it adds to a call; negative for a saving */
} pz_pt_change;

typedef struct pz_pt_function_change {
    const pz_pt_summary *sides[2]; /* NULL in a build where it did not run */
    double cost;                   /* the change in its own total */
    pz_pt_listing *listings[2];
    GArray *changes;   /* pz_pt_change, in the order of the code; NULL unless it ran in both */
    bool lacks_source; /* so that labels rest on line numbers alone */
} pz_pt_function_change;

typedef struct pz_pt_comparison {
    pz_pt_profile *profiles[2];
    bool has_cycles; /* on both sides; then they are the cost, and otherwise instructions are */
    guint changed_functions;
    GArray *functions; /* pz_pt_function_change: those that changed most */
} pz_pt_comparison;

/** Fails with PZ_ERR_NOT_FOUND unless both traces came from Intel PT. */
pz_status pz_pt_compare(pz_trace *before, pz_trace *after, size_t function_limit,
                        pz_pt_comparison **out, pz_error *err);
void pz_pt_comparison_free(pz_pt_comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_pt_comparison, pz_pt_comparison_free)

/** "new source", "inserted by the compiler" and so on. */
const char *pz_pt_change_label(const pz_pt_change *change);

/** "never", "once", "every call" or "some calls". */
const char *pz_pt_change_frequency(const pz_pt_change *change);

/* In compare_code.c: fills `changes` from the two listings. */
void pz_pt_compare_code(const pz_pt_comparison *comparison, pz_pt_function_change *function);

#endif

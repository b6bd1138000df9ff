/* SPDX-License-Identifier: MIT */
/*
 * What an imported trace keeps beside its zones: for each function its paths, its disassembly and
 * its source. So they can be read, and compared, when the binary has been rebuilt or is gone.
 */
#ifndef PZ_PT_CALLS_PROFILE_H
#define PZ_PT_CALLS_PROFILE_H

#include "pt/calls/tally.h"
#include "pt/perf_data/image.h"
#include "store/read/trace.h"
#include "store/write/writer.h"

#define PZ_PT_PROFILE_ATTACHMENT "intel-pt"

enum {
    PZ_PT_PROFILE_VERSION = 1
};

/** The tallies must have been numbered. */
pz_status pz_pt_profile_write(pz_writer *writer, const pz_pt_tallies *tallies,
                              pz_pt_cycles_source cycles_source, pz_error *err);

typedef struct pz_pt_source_file {
    const char *path;
    GPtrArray *lines; /* empty if the text was not to be had */
} pz_pt_source_file;

/** The figures are of the calls that have a path; `own` ones leave callees out. */
typedef struct pz_pt_summary {
    const char *name, *module;
    uint64_t calls, incomplete_calls;
    uint64_t own_instructions, own_cycles;
    uint64_t instructions, cycles;
    const uint8_t *listing;
    size_t listing_bytes;
} pz_pt_summary;

typedef struct pz_pt_profile {
    pz_pt_cycles_source cycles_source;
    uint64_t instructions, cycles;
    GArray *files;     /* pz_pt_source_file */
    GArray *functions; /* pz_pt_summary */
    GBytes *bytes;
    GStringChunk *texts;
} pz_pt_profile;

/** Fails with PZ_ERR_NOT_FOUND if the trace did not come from Intel PT. */
pz_status pz_pt_profile_read(pz_trace *trace, pz_pt_profile **out, pz_error *err);
void pz_pt_profile_free(pz_pt_profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_pt_profile, pz_pt_profile_free)

/** "cyc", "mtc" or NULL. */
const char *pz_pt_cycles_source_name(pz_pt_cycles_source source);

typedef struct pz_pt_insn {
    uint64_t address, target; /* in the file; the target of a direct branch */
    const char *text;
    const pz_pt_source_file *file; /* may be NULL */
    uint32_t line;
    uint32_t shape, exact; /* as in pz_x86_text */
    uint8_t size, branch;
} pz_pt_insn;

/** The text of the instruction's source line, or NULL. */
const char *pz_pt_insn_source(const pz_pt_insn *insn);

typedef struct pz_pt_stretch {
    uint64_t address, count; /* of its first instruction, and of instructions */
    uint64_t runs, taken, cycles;
} pz_pt_stretch;

typedef struct pz_pt_loop {
    uint64_t address;
    pz_pt_spread trips;
} pz_pt_loop;

typedef struct pz_pt_caller {
    const char *name; /* NULL if not seen */
    uint64_t calls;
} pz_pt_caller;

typedef struct pz_pt_path {
    uint32_t number; /* 0 for the calls that came after too many paths */
    int64_t slowest_call;
    pz_pt_spread instructions, cycles; /* callees included */
    GArray *stretches;                 /* pz_pt_stretch, in the order of their first run */
    GArray *loops, *callers;
} pz_pt_path;

typedef struct pz_pt_listing {
    const pz_pt_summary *function;
    GArray *insns; /* pz_pt_insn, by address; also those that never ran */
    GArray *paths; /* pz_pt_path, the commonest first */
} pz_pt_listing;

/** The profile must outlive the listing. */
pz_status pz_pt_listing_read(const pz_pt_profile *profile, const pz_pt_summary *function,
                             pz_pt_listing **out, pz_error *err);
void pz_pt_listing_free(pz_pt_listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_pt_listing, pz_pt_listing_free)

/** The index of the instruction at `address`, or -1. */
int pz_pt_listing_find(const pz_pt_listing *listing, uint64_t address);

typedef struct pz_pt_usage {
    uint64_t runs, taken;
    uint64_t calls; /* that ran it at all */
    double cycles;  /* an even share of its block's */
} pz_pt_usage;

/** One for each instruction, on `path` or on all of them if that is NULL. For g_free(). */
pz_pt_usage *pz_pt_listing_usage(const pz_pt_listing *listing, const pz_pt_path *path);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * What the side records say: which code was at an address, and which thread was on a CPU, at any
 * moment. It keeps all of history, so streams can be decoded in any order.
 */
#ifndef PZ_PT_PERF_DATA_IMAGE_H
#define PZ_PT_PERF_DATA_IMAGE_H

#include "pt/code/module.h"
#include "pt/perf_data/recording.h"

/** Where to look for code, besides the recorded paths and perf's build-id cache. */
typedef struct pz_pt_code_options {
    const char *symfs;   /* a folder that stands for the traced machine's root; may be NULL */
    const char *kcore;   /* a folder with kcore and kallsyms; may be NULL */
    char *const *images; /* FILE or FILE@ADDRESS, for every process; NULL-terminated or NULL */
} pz_pt_code_options;

typedef struct pz_pt_mapping {
    uint64_t start, size, offset;
    uint64_t when;
    const char *path, *build_id;
    pz_pt_module *module; /* NULL if the code is missing */
    bool looked_for;
} pz_pt_mapping;

/** A process's address space, from its fork or exec to its next exec. */
typedef struct pz_pt_space {
    uint64_t from;
    GPtrArray *mappings;
    struct pz_pt_space *earlier;     /* before the exec */
    struct pz_pt_space *forked_from; /* holds what was mapped before `from` */
} pz_pt_space;

typedef struct pz_pt_thread {
    int32_t pid, tid;
    const char *name;          /* or NULL */
    struct pz_pt_stack *stack; /* the importer's */
} pz_pt_thread;

typedef struct pz_pt_turn {
    uint64_t from;
    pz_pt_thread *thread; /* NULL while nothing traced runs */
} pz_pt_turn;

typedef struct pz_pt_image pz_pt_image;

/** The recording must outlive the image. Code that is not found adds to its warnings. */
pz_status pz_pt_image_new(pz_pt_recording *recording, const pz_pt_code_options *options,
                          pz_pt_image **out, pz_error *err);
void pz_pt_image_free(pz_pt_image *image);

/** Made on first use. */
pz_pt_thread *pz_pt_image_thread(pz_pt_image *image, int32_t tid);

/** The pz_pt_turn list of a CPU, or NULL. */
const GArray *pz_pt_image_turns(const pz_pt_image *image, int32_t cpu);

/** NULL if nothing is known of the process. */
const pz_pt_space *pz_pt_image_space(const pz_pt_image *image, int32_t pid, uint64_t when);

/** The mapping with code that holds `ip`, or NULL. `space` may be NULL. */
const pz_pt_mapping *pz_pt_image_find(pz_pt_image *image, const pz_pt_space *space, uint64_t ip,
                                      uint64_t when);

/** Whether the recording's address filters turn tracing off at `ip`. */
bool pz_pt_image_filters_out(pz_pt_image *image, const pz_pt_space *space, uint64_t ip,
                             uint64_t when);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * The one way a command writes a file or a folder. It is made as a draft beside its place and
 * renamed when it is whole, so a failure leaves no cut output and spares the earlier one.
 *
 *   What has the name already                 What becomes of it
 *   one of the command's inputs               the command is refused
 *   an earlier output of this kind, or empty  replaced, unless the kind keeps earlier outputs
 *   another file with the kind's suffix       kept as NAME.old
 *   anything else                             the command is refused
 */
#ifndef PZ_BASE_OUTPUT_H
#define PZ_BASE_OUTPUT_H

#include <glib.h>
#include <stdio.h>

#include "base/error.h"

typedef struct pz_output_type {
    const char *noun;                     /* for messages: "a trace" */
    const char *suffixes[4];              /* ends with NULL */
    const char *head;                     /* a regular expression for how its files start, */
    bool (*recognises)(const char *path); /* or a test, if that cannot tell */
    bool keeps_earlier;                   /* as NAME.old, since it may be the only copy */
    bool is_public;                       /* holds nothing recorded, so the umask sets its mode */
} pz_output_type;

typedef struct pz_output {
    char *draft; /* where to make it; NULL for standard output, a pipe or a device */
    FILE *file;  /* from pz_output_open() */
    char *kept;  /* after the commit, the new name of what was there, or NULL */

    const char *path;
    const pz_output_type *kind;
    char *scratch, *target;
} pz_output;

/* In all of these, `inputs` is NULL or a list of paths that ends with NULL. */

/** Chooses `draft`, which the caller then creates. `output` starts zeroed, and borrows `path`. */
pz_status pz_output_begin(pz_output *output, const char *path, const pz_output_type *kind,
                          const char *const *inputs, pz_error *err);

/** Opens `file` too. Standard output ("-"), pipes and devices are written directly. */
pz_status pz_output_open(pz_output *output, const char *path, const pz_output_type *kind,
                         const char *const *inputs, pz_error *err);

/** Closes `file`, checks that every write worked, and puts the draft in its place. */
pz_status pz_output_commit(pz_output *output, pz_error *err);

/** Removes a draft that was not committed. */
void pz_output_clear(pz_output *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_output, pz_output_clear)

/**
 * For an output that must grow in its place: frees the name, unless the table above refuses.
 * `*kept` is as for pz_set_aside().
 */
pz_status pz_output_make_way(const char *path, const pz_output_type *kind,
                             const char *const *inputs, char **kept, pz_error *err);

#endif

/* SPDX-License-Identifier: MIT */
/* A range of a trace, as a trace of its own. */
#ifndef PZ_STORE_WRITE_EXCERPT_H
#define PZ_STORE_WRITE_EXCERPT_H

#include "store/read/trace.h"

/**
 * Makes the finished trace `path` from all the definitions and attachments, and the spans of every
 * kind that end in the selection's range. Times stay as they are; spans get new ids.
 */
pz_status pz_trace_excerpt(pz_trace *trace, const pz_selection *selection, const char *path,
                           pz_error *err);

#endif

/* SPDX-License-Identifier: MIT */
/* All that is known to be wrong with a trace, and with the stream that it was made from. */
#ifndef PZ_QUERY_PROBLEMS_H
#define PZ_QUERY_PROBLEMS_H

#include "store/read/trace.h"

/** The cuts and damage met so far, a line each, for g_strfreev(). */
char **pz_problems_list(const pz_trace *trace);

#endif

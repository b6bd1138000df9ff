/* SPDX-License-Identifier: MIT */
/* Open traces, lent to one query at a time. Their number bounds the memory that reading takes. */
#ifndef PZ_SERVER_API_TRACE_POOL_H
#define PZ_SERVER_API_TRACE_POOL_H

#include "store/read/trace.h"

typedef struct pz_trace_pool pz_trace_pool;

pz_trace_pool *pz_trace_pool_new(void);
void pz_trace_pool_free(pz_trace_pool *pool);

/** A handle at the trace's latest commit. Any thread may borrow. */
pz_status pz_trace_pool_borrow(pz_trace_pool *pool, const char *path, pz_trace **out,
                               pz_error *err);
void pz_trace_pool_give_back(pz_trace_pool *pool, pz_trace *trace);

/** Closes handles that have lain idle, so that the space of deleted files comes back. */
void pz_trace_pool_sweep(pz_trace_pool *pool);

#endif

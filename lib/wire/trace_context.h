/* SPDX-License-Identifier: MIT */
/* A zone joins a W3C trace by getting these string arguments. */
#ifndef PZ_WIRE_TRACE_CONTEXT_H
#define PZ_WIRE_TRACE_CONTEXT_H

#define PZ_TRACE_ID_ARGUMENT "trace_id"
#define PZ_PARENT_ID_ARGUMENT "parent_span_id"
#define PZ_SPAN_ID_ARGUMENT "span_id" /* only if it has been told to another process */

#endif

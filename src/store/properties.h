/* SPDX-License-Identifier: MIT */
/* Names under which collectors leave facts in a trace for queries to read. */
#ifndef PZ_STORE_PROPERTIES_H
#define PZ_STORE_PROPERTIES_H

/** The property that lists the cuts and damage of the trace's stream, a line each; "" if none. */
#define PZ_PROPERTY_STREAM_PROBLEMS "stream_problems"

/** The attachment in which `record` lists what it interposed, as in "locks,memory". */
#define PZ_INTERPOSED_ATTACHMENT "interposed"

#endif

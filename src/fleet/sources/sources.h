/* SPDX-License-Identifier: MIT */
/* The sources that users can name. Any number of threads may ask one at once. */
#ifndef PZ_FLEET_SOURCES_SOURCES_H
#define PZ_FLEET_SOURCES_SOURCES_H

#include "fleet/survey.h"

/** Traces, which are read one at a time. It starts with none. */
pz_source *pz_traces_source_new(void);
void pz_traces_source_add(pz_source *traces, const char *session, const char *path);

/**
 * The traces in a folder, and a server's summaries of them if it has any. A source that is
 * `hurried` does not open hundreds of traces to be exact to the nanosecond: it widens the range to
 * whole minutes, and takes live sessions as they were last summarized.
 */
pz_source *pz_folder_source_new(const char *dir, bool hurried);

/** A server. `token` may be NULL. */
pz_status pz_server_source_new(const char *url, const char *token, pz_source **out, pz_error *err);

#endif

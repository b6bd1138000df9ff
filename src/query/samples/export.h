/* SPDX-License-Identifier: MIT */
/* Samples for other tools. Each of these is a pz_exporter. */
#ifndef PZ_QUERY_SAMPLES_EXPORT_H
#define PZ_QUERY_SAMPLES_EXPORT_H

#include "formats/export/export.h"

/** "main;parse;read;[system call] 5025125": nanoseconds on the CPU, as flamegraph.pl reads them. */
pz_exporter pz_export_folded_samples;

/** A gzipped profile.proto, as `pprof` reads it. */
pz_exporter pz_export_pprof;

/** How our own pprof files begin: gzip's header, with this for the file's name. */
#define PZ_PPROF_NAME "perfzone.pb"

#endif

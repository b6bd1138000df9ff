/* SPDX-License-Identifier: MIT */
/* Writes a perf.data with Intel PT in it, which the perf tool reads too. */
#ifndef PZ_PT_PERF_DATA_WRITE_H
#define PZ_PT_PERF_DATA_WRITE_H

#include "pt/perf_data/recording.h"

typedef struct pz_perf_writer pz_perf_writer;

/** Errors in writing are kept for pz_perf_writer_close(). */
pz_status pz_perf_writer_open(const char *path, const pz_pt_settings *settings, const char *filters,
                              pz_perf_writer **out, pz_error *err);

/** Writes the record that reads back as `side`. */
void pz_perf_write_side(pz_perf_writer *writer, const pz_pt_side *side);

/** Writes a piece of the stream that `index` numbers, from 0. `cpu` is -1 for a thread's stream. */
void pz_perf_write_piece(pz_perf_writer *writer, uint32_t index, int32_t cpu,
                         const pz_pt_piece *piece);

/** Frees the writer, also on failure. */
pz_status pz_perf_writer_close(pz_perf_writer *writer, pz_error *err);

#endif

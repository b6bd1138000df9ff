/* SPDX-License-Identifier: MIT */
/* Writes other tools' stack samples into a trace, and records what their numbers mean. */
#ifndef PZ_FORMATS_PROFILES_SAMPLE_WRITER_H
#define PZ_FORMATS_PROFILES_SAMPLE_WRITER_H

#include "store/write/writer.h"
#include "wire/sample_modes.h"

enum {
    PZ_IMPORTED_FRAMES_MAX = 1024
};

typedef struct pz_imported_sample {
    uint32_t thread, stack;
    int64_t time;
    uint64_t weight;
    uint64_t count; /* of the samples that the file has merged into this one */
    pz_sample_mode mode;
} pz_imported_sample;

typedef struct pz_sample_writer pz_sample_writer;

/** `unit` says what weights count, such as "cycles"; NULL if they are nanoseconds. */
pz_sample_writer *pz_sample_writer_new(pz_writer *writer, const char *unit, bool has_times);
void pz_sample_writer_free(pz_sample_writer *samples);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_sample_writer, pz_sample_writer_free)

/** Frames come innermost first. The outer ones of a very deep stack are cut off. */
uint32_t pz_sample_writer_stack(pz_sample_writer *samples, const pz_stack_frame *frames,
                                size_t count);

/** For a profile that tells threads apart only by name, if at all. Names may be "". */
uint32_t pz_sample_writer_thread(pz_sample_writer *samples, const char *process,
                                 const char *thread);

pz_status pz_sample_writer_add(pz_sample_writer *samples, const pz_imported_sample *sample,
                               pz_error *err);

/** Adds notices of what was cut. Gives the number of samples. */
uint64_t pz_sample_writer_finish(pz_sample_writer *samples);

#endif

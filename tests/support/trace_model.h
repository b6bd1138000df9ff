/* SPDX-License-Identifier: MIT */
/* A random trace, written to the store and also kept as a plain list to check the store against. */
#ifndef PZ_TESTS_TRACE_MODEL_H
#define PZ_TESTS_TRACE_MODEL_H

#include "store/read/scan.h"
#include "store/write/writer.h"
#include "support/testing.h"

enum {
    MODEL_THREADS = 3,
    MODEL_SITES = 6,
    MODEL_ASYNC_TRACK = MODEL_THREADS + 1
};

typedef struct model_span {
    pz_span span;
    bool is_open;
    char text[64];
    bool has_count, children_counted;
    uint64_t count, children_count; /* of counter 1 */
    char path[200];                 /* its callers' sites and its own, a digit each */
} model_span;

typedef struct trace_model {
    const char *path;
    uint64_t random;
    pz_writer_options options;
    pz_writer *writer;
    GArray *spans; /* of model_span, in the order they began */
    GArray *open[MODEL_THREADS + 1];
    int64_t now;
    uint32_t looping_site;
} trace_model;

/** Small chunks and segments, of sizes that the seed chooses, make the tree deep. */
void model_create(trace_model *model, uint64_t seed);
void model_clear(trace_model *model);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(trace_model, model_clear)

void model_add_events(trace_model *model, unsigned count);
void model_commit(trace_model *model);
void model_finish(trace_model *model);

/** Drops the writer as a crash would, and resumes the trace. Commit first. */
void model_resume(trace_model *model);

pz_trace *model_open(const trace_model *model);

/** The span as a reader should see it now: one that is open is unfinished at the trace's end. */
pz_span model_view(const trace_model *model, const model_span *span);

const model_span *model_find(const trace_model *model, int64_t id);

/** Checks every field of a span that the store gave against the model's. */
void model_assert_span(const trace_model *model, const pz_trace *trace, const pz_span *span);

#define MODEL_FOR_EACH(name, model)                                                                \
    for (const model_span *(name) = (const model_span *)(void *)(model)->spans->data;              \
         (name) < (const model_span *)(void *)(model)->spans->data + (model)->spans->len;          \
         (name)++)

#endif

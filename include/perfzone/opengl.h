/* SPDX-License-Identifier: MIT */
/*
 * GPU zones for OpenGL 3.3 and later, in C11 and C++11. All of it is in this header, which needs no
 * OpenGL header or library. Make each call while the context is current. Every call accepts a NULL
 * context. See docs/gpu.md.
 */
#ifndef PERFZONE_OPENGL_H
#define PERFZONE_OPENGL_H

#include <stdlib.h>
#include <string.h>

#include "gpu.h"

#ifdef _WIN32
#define PZ_GL_CALL_ __stdcall
#else
#define PZ_GL_CALL_
#endif

enum {
    PZ_GL_QUERIES_ = 16384,
    /* From the OpenGL specification. */
    PZ_GL_QUERY_COUNTER_BITS_ = 0x8864,
    PZ_GL_QUERY_RESULT_ = 0x8866,
    PZ_GL_QUERY_RESULT_AVAILABLE_ = 0x8867,
    PZ_GL_TIMESTAMP_ = 0x8E28
};

typedef struct pz_gl_calls {
    void(PZ_GL_CALL_ *create_queries)(int count, unsigned *queries);
    void(PZ_GL_CALL_ *delete_queries)(int count, const unsigned *queries);
    void(PZ_GL_CALL_ *write_timestamp)(unsigned query, unsigned target);
    void(PZ_GL_CALL_ *ask_target)(unsigned target, unsigned what, int *answer);
    void(PZ_GL_CALL_ *ask_query)(unsigned query, unsigned what, uint64_t *answer);
    void(PZ_GL_CALL_ *ask_state)(unsigned what, int64_t *answer);
} pz_gl_calls;

/** The zones of one OpenGL context. */
typedef struct pz_gl {
    pz_gpu *gpu;
    pz_gl_calls calls;
    unsigned queries[PZ_GL_QUERIES_];
} pz_gl;

typedef struct pz_gl_zone {
    pz_gl *context;
    uint32_t query;
} pz_gl_zone;

/** As eglGetProcAddress and glfwGetProcAddress are. Cast one that gives `void *`. */
typedef void (*pz_gl_function)(void);
typedef pz_gl_function (*pz_gl_loader)(const char *name);

static inline int pz_gl_read_(void *untyped, uint32_t query, uint64_t *ticks)
{
    const pz_gl *context = PZ_CAST_(pz_gl *, untyped);
    uint64_t is_there = 0;

    context->calls.ask_query(context->queries[query], PZ_GL_QUERY_RESULT_AVAILABLE_, &is_there);
    if (is_there)
        context->calls.ask_query(context->queries[query], PZ_GL_QUERY_RESULT_, ticks);
    return is_there != 0;
}

static inline void pz_gl_read_clock_(pz_gl *context)
{
    uint64_t since = pz_gpu_cpu_ns();
    int64_t ticks = 0;

    context->calls.ask_state(PZ_GL_TIMESTAMP_, &ticks);
    pz_gpu_calibrate(context->gpu, PZ_CAST_(uint64_t, ticks), since);
}

/** As pz_gl_create(), for a program that has the calls at hand. */
static inline pz_gl *pz_gl_create_with(const pz_gl_calls *calls, const char *name)
{
    pz_gpu_options options = {sizeof options, 0, 1, name, PZ_GL_QUERIES_};
    pz_gl *context;
    int bits = 0;

    if (!calls->create_queries || !calls->delete_queries || !calls->write_timestamp ||
        !calls->ask_target || !calls->ask_query || !calls->ask_state)
        return NULL;
    calls->ask_target(PZ_GL_TIMESTAMP_, PZ_GL_QUERY_COUNTER_BITS_, &bits);
    options.valid_bits = PZ_CAST_(uint32_t, bits);
    context = bits > 0 ? PZ_CAST_(pz_gl *, calloc(1, sizeof(pz_gl))) : NULL;
    if (!context || !(context->gpu = pz_gpu_create(&options))) {
        free(context);
        return NULL;
    }
    context->calls = *calls;
    calls->create_queries(PZ_GL_QUERIES_, context->queries);
    pz_gl_read_clock_(context);
    return context;
}

/* Function pointers all have one size, and a copy needs no cast. */
static inline void pz_gl_keep_(void *call, pz_gl_function found)
{
    memcpy(call, &found, sizeof found);
}

/** `name` may be NULL. Gives NULL if the context has no timestamps. Markup then does nothing. */
static inline pz_gl *pz_gl_create(pz_gl_loader find, const char *name)
{
    pz_gl_calls calls;

    pz_gl_keep_(&calls.create_queries, find("glGenQueries"));
    pz_gl_keep_(&calls.delete_queries, find("glDeleteQueries"));
    pz_gl_keep_(&calls.write_timestamp, find("glQueryCounter"));
    pz_gl_keep_(&calls.ask_target, find("glGetQueryiv"));
    pz_gl_keep_(&calls.ask_query, find("glGetQueryObjectui64v"));
    pz_gl_keep_(&calls.ask_state, find("glGetInteger64v"));
    return pz_gl_create_with(&calls, name);
}

/** Records the zones that have finished; call it once a frame, after swapping buffers. */
static inline void pz_gl_collect(pz_gl *context)
{
    if (!context)
        return;
    if (pz_gpu_wants_calibration(context->gpu))
        pz_gl_read_clock_(context);
    pz_gpu_collect(context->gpu, pz_gl_read_, NULL, context);
}

/** Records what has finished, and frees the rest. */
static inline void pz_gl_destroy(pz_gl *context)
{
    if (!context)
        return;
    pz_gl_collect(context);
    pz_gpu_destroy(context->gpu);
    context->calls.delete_queries(PZ_GL_QUERIES_, context->queries);
    free(context);
}

static inline void pz_gl_stamp_(const pz_gl *context, uint32_t query)
{
    if (query != PZ_GPU_NO_QUERY)
        context->calls.write_timestamp(context->queries[query], PZ_GL_TIMESTAMP_);
}

static inline pz_gl_zone pz_gl_zone_begin(pz_gl *context, pz_site *site)
{
    pz_gl_zone zone = {context, PZ_GPU_NO_QUERY};

    if (context)
        pz_gl_stamp_(context, zone.query = pz_gpu_zone_begin(context->gpu, site));
    return zone;
}

static inline void pz_gl_zone_end(pz_gl_zone *zone)
{
    if (zone->query != PZ_GPU_NO_QUERY)
        pz_gl_stamp_(zone->context, pz_gpu_zone_end(zone->context->gpu, zone->query));
    zone->query = PZ_GPU_NO_QUERY;
}

/* A zone around the commands that are given until the end of the scope, or PZ_GL_END. */
#define PZ_GL_ZONE(context, name) PZ_GL_ZONE_WITH(context, 0, name)
#define PZ_GL_ZONE_WITH(context, flags, name)                                                      \
    PZ_UNIQUE_(PZ_GPU_SCOPED_, pz_gl, flags, name, context)
#define PZ_GL_BEGIN(zone, context, name) PZ_GPU_BEGIN_(zone, pz_gl, 0, name, context)
#define PZ_GL_END(zone) pz_gl_zone_end(&(zone))

#endif

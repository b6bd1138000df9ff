/* SPDX-License-Identifier: MIT */
/*
 * What a trace holds. Everything timed is a span, on a track, at a site. Tracks and sites have a
 * kind, which store/kinds.def describes. A source leaves out the arguments that it lacks, so look
 * them up by name.
 *
 * Times are in the trace's unit and count from its start. Ids start at 1; 0 means none.
 */
#ifndef PZ_STORE_MODEL_H
#define PZ_STORE_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PZ_TRACKS_MAX = (1 << 20) - 1,
    PZ_SITES_MAX = (1 << 24) - 1,
    PZ_KINDS_MAX = 256,
    PZ_DEPTH_MAX = 65535,
    PZ_SPAN_ARGUMENTS_MAX = 32,
    PZ_NO_PARAMETER = PZ_SPAN_ARGUMENTS_MAX,
    PZ_SPAN_STRING_MAX_BYTES = 65535, /* longer ones are cut */
    PZ_TRACE_COUNTERS_MAX = 32,
    PZ_ORDINAL_BITS = 43
};

/* Times are held within this distance of 0, about 73 years, so that no difference overflows. */
#define PZ_TIME_MAX ((INT64_C(1) << 61) - 1)

#define PZ_STATE_RUNNING "running"
#define PZ_STATE_BLOCKED "blocked"
#define PZ_STATE_PREEMPTED "preempted"
#define PZ_STATE_SUSPENDED "suspended" /* of a fiber */

/* An async span has this argument if it began inside another of its name and id. */
#define PZ_NESTED_ARGUMENT "pz_nested"

/* Groups of the plot tracks that the user did not make. */
#define PZ_PLOT_GROUP_MEMORY "memory"
#define PZ_PLOT_GROUP_SELF "perfzone"

/** A number below PZ_KINDS_MAX. The list is open: a trace may describe kinds that we lack. */
typedef uint32_t pz_kind;

/* The numbers of these enums are stored. */
enum {
#define PZ_KIND(symbol, ...) PZ_KIND_##symbol,
#include "store/kinds.def"
#undef PZ_KIND
    PZ_KIND_COUNT, /* of those that this release knows; readers ask the catalog instead */
    PZ_KIND_NONE = PZ_KINDS_MAX
};

typedef enum pz_owner {
    PZ_OWNER_THREAD,
    PZ_OWNER_PROCESS,
    PZ_OWNER_FIBER,
    PZ_OWNER_DEVICE,
    PZ_OWNER_COUNT
} pz_owner;

/** "thread", "process", "fiber" or "gpu". */
const char *pz_owner_name(pz_owner owner);

typedef enum pz_unit {
    PZ_UNIT_NANOSECONDS,
    PZ_UNIT_INSTRUCTIONS
} pz_unit;

typedef enum pz_trace_state {
    PZ_TRACE_LIVE,
    PZ_TRACE_ENDED,
    PZ_TRACE_LOST /* its source or its writer went away; it may be resumed */
} pz_trace_state;

typedef enum pz_value_type {
    PZ_VALUE_INT,
    PZ_VALUE_UINT,
    PZ_VALUE_DOUBLE,
    PZ_VALUE_STRING,
    PZ_VALUE_POINTER,
    /* The rest are references, in `uint`, and stay out of a span's text. */
    PZ_VALUE_PATH, /* a control-flow path from Intel PT */
    PZ_VALUE_STACK,
    PZ_VALUE_SPAN,
    PZ_VALUE_SITE,
    PZ_VALUE_TRACK,
    PZ_VALUE_SUSPENDED, /* no reference: a zone's time off all threads, as its last argument */
    PZ_VALUE_TYPE_COUNT
} pz_value_type;

/** "int", "string" and so on. */
const char *pz_value_type_name(pz_value_type type);

/** The site says which member holds. */
typedef union pz_value {
    int64_t integer;
    uint64_t uint;
    double real;
    struct {
        const char *text; /* NULL for a null pointer; when read, followed by a NUL */
        size_t length;
    } string;
} pz_value;

typedef struct pz_parameter {
    const char *name;
    pz_value_type type;
} pz_parameter;

/* In these definitions a writer may leave any text NULL; a reader gets "" for it. */

typedef struct pz_site_info {
    uint32_t id;
    pz_kind kind;
    const char *name, *function, *file, *group;
    uint32_t line;
    const char *format; /* printf-style, for the first arguments; "" shows them as name=value */
    uint32_t parameter_count;
    const pz_parameter *parameters;
    uint64_t shape;  /* set by the store: how the arguments are laid out */
    uint32_t colour; /* 0xRRGGBB, or 0 if the program chose none */
} pz_site_info;

/** The index of the last parameter of that name, or PZ_NO_PARAMETER, which is past all others. */
uint32_t pz_site_parameter(const pz_site_info *site, const char *name);

typedef struct pz_process_info {
    uint32_t id, parent;
    int64_t pid;
    const char *name, *command, *build;
    const char *labels; /* read them through store/labels.h */
} pz_process_info;

/**
 * A thread is its ZONE track: that track's id is the thread's id, and it has the name. A fiber and
 * a device's queue are ZONE tracks too, so every query of threads covers them.
 */
typedef struct pz_track_info {
    uint32_t id;
    pz_kind kind;
    uint32_t process;
    uint32_t thread; /* whose track this is, or 0; the store sets it for a ZONE track */
    int64_t tid;
    const char *name, *group;
    pz_owner owner; /* of a ZONE track: whether it is a thread, a fiber or a device's queue */
} pz_track_info;

typedef struct pz_stack_frame {
    uint64_t address; /* within the module's file, where the module is known */
    const char *module, *function, *file;
    uint32_t line;
} pz_stack_frame;

typedef struct pz_stack_info {
    uint32_t id;
    uint32_t frame_count;
    const pz_stack_frame *frames; /* innermost first */
} pz_stack_info;

typedef struct pz_counter_info {
    uint32_t id; /* its slot in pz_counts is id - 1 */
    const char *name;
    const char *problem; /* why it was not measured, or "" */
} pz_counter_info;

/** Bit i of each mask speaks of values[i]. A value that is not measured means nothing. */
typedef struct pz_counts {
    uint32_t measured, estimated;
    uint64_t values[PZ_TRACE_COUNTERS_MAX];
} pz_counts;

enum {
    PZ_SPAN_INCOMPLETE = 1, /* an end of it is not known, so it stays out of statistics */
    PZ_SPAN_UNFINISHED = 2, /* incomplete because it was open when its thread or the data ended */
    PZ_SPAN_BEGINNING = 4   /* only from a scan with `beginnings`: this is the zone's begin */
};

typedef struct pz_span {
    int64_t start, duration, self;
    int64_t id, parent; /* see pz_span_id() */
    uint32_t site;
    uint16_t depth, flags;
    const uint64_t *argument_words, *counter_words; /* read these through store/span.h */
} pz_span;

/** A span's ordinal counts the spans that began before it on its track. */
static inline int64_t pz_span_id(uint32_t track, uint64_t ordinal)
{
    return (int64_t)((uint64_t)track << PZ_ORDINAL_BITS | ordinal);
}

static inline uint32_t pz_span_track(int64_t id)
{
    return (uint32_t)((uint64_t)id >> PZ_ORDINAL_BITS);
}

static inline uint64_t pz_span_ordinal(int64_t id)
{
    return (uint64_t)id & ((UINT64_C(1) << PZ_ORDINAL_BITS) - 1);
}

static inline int64_t pz_span_end(const pz_span *span)
{
    return span->start + span->duration;
}

#endif

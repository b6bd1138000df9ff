/* SPDX-License-Identifier: MIT */
/*
 * perfzone's markup and recording control, for C11 and C++11.
 *
 * Unless a comment says otherwise, a call may be made from any thread and from a signal handler,
 * leaves errno alone, copies the strings it is given, and does nothing while nothing records.
 * With -DPERFZONE_DISABLE everything here compiles away and the library need not be linked.
 */
#ifndef PERFZONE_PERFZONE_H
#define PERFZONE_PERFZONE_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "status.h"

#if defined(__MINGW32__) && !defined(__clang__)
#define PZ_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#elif defined(__GNUC__) || defined(__clang__)
#define PZ_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define PZ_PRINTF(text, first)
#endif

#ifdef __cplusplus
#define PZ_CAST_(type, value) static_cast<type>(value)
#else
#define PZ_CAST_(type, value) ((type)(value))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Recording */

#define PZ_BUFFER_MIN_BYTES ((size_t)512 * 1024)
#define PZ_BUFFER_DEFAULT_BYTES ((size_t)8 * 1024 * 1024)

/** What a thread does when the buffer is full. */
typedef enum pz_overflow {
    PZ_OVERFLOW_DEFAULT = 0, /* PERFZONE_OVERFLOW; else wait, but sparingly for a server */
    PZ_OVERFLOW_DROP = 1,    /* drop events and count them */
    PZ_OVERFLOW_WAIT = 2     /* wait while the collector makes progress, then drop */
} pz_overflow;

/** Bits of pz_options.flags. */
enum {
    PZ_START_PAUSED = 1 << 0,
    PZ_START_NO_SYMBOL_UPLOAD = 1 << 1, /* never send binaries or debug files to a server */
    PZ_START_NO_THREAD_STATE = 1 << 2,  /* do not record context switches */
    PZ_START_ZONE_STACKS = 1 << 3,      /* a call stack with every zone */
    PZ_START_LOCK_STACKS = 1 << 4,      /* with every wait for a lock */
    PZ_START_MEMORY_STACKS = 1 << 5,    /* with every allocation */
    PZ_START_NO_SAMPLES = 1 << 6        /* take no stack samples, as PERFZONE_SAMPLE=0 */
};

typedef struct pz_options {
    uint32_t struct_bytes; /* sizeof(pz_options); new fields go last, zero means default */
    uint32_t flags;        /* PZ_START_... */
    const char *app;       /* default: PERFZONE_APP, else the program's name */
    const char *build;     /* a version or commit; default PERFZONE_BUILD */
    const char *output;    /* a path, tcp://HOST:PORT or ring; PERFZONE_OUTPUT, or perfzone.pzs */
    void *buffer;          /* all recording memory; NULL lets the library map its own */
    size_t buffer_bytes;
    const char *token;         /* the server's access token; default PERFZONE_TOKEN */
    const char *counters;      /* events to attach to zones; default PERFZONE_COUNTERS */
    const char *counter_zones; /* only to zones of these names; default PERFZONE_COUNTER_ZONES */
    uint32_t counter_every;    /* only to every Nth call; default PERFZONE_COUNTER_EVERY */
    uint32_t overflow;         /* a pz_overflow */
} pz_options;

typedef enum pz_connection {
    PZ_CONNECTION_NONE = 0,       /* not recording */
    PZ_CONNECTION_CONNECTING = 1, /* the server is away; recording goes on into the buffer */
    PZ_CONNECTION_CONNECTED = 2,  /* events reach the server, the file or `perfzone record` */
    PZ_CONNECTION_REFUSED = 3,    /* the server turned this program down; see pz_last_error() */
    PZ_CONNECTION_FAILED = 4      /* the output failed for good; see pz_last_error() */
} pz_connection;

/* Sites */

typedef enum pz_site_kind {
    PZ_SITE_ZONE = 0,
    PZ_SITE_PLOT = 1,
    PZ_SITE_MESSAGE = 2,
    PZ_SITE_FRAME = 3,
    PZ_SITE_ASYNC = 4,
    PZ_SITE_POOL = 5,
    PZ_SITE_VALUES = 6 /* arguments that are added to an open zone */
} pz_site_kind;

/** Bits of pz_site.flags. */
enum {
    PZ_SITE_STACK = 1 << 0,   /* record a call stack with each zone or allocation */
    PZ_SITE_COUNTERS = 1 << 1 /* attach counters even if `counter_zones` does not name the zone */
};

/** One more flag: the colour 0xRRGGBB. With 0, the viewer chooses one. */
#define PZ_COLOUR(rgb) (PZ_CAST_(uint32_t, rgb) << 8)

/**
 * One place in a program. The macros make these, and so does pz_site_make() in dynamic.h. You may
 * also fill one in, with the rest zeroed, and keep it and its strings while in use. Any may be
 * NULL.
 */
typedef struct pz_site {
    const char *name;
    const char *function;
    const char *file;
    const char *group; /* such as "render/shadows" */
    uint32_t line;
    uint32_t kind;  /* a pz_site_kind */
    uint32_t flags; /* PZ_SITE_STACK, PZ_SITE_COUNTERS, PZ_COLOUR() */
    /* The library's own. */
    uint32_t inline_id;
    uint32_t id;
    uint32_t number;
    uint32_t extras;
    uint32_t layout;
    uint64_t signature;
    const char *format;
} pz_site;

/** One call of a zone. 0 is a call that is not being recorded; ending it does nothing. */
typedef uint64_t pz_zone;

/** Stands for the innermost zone that is open, where values are added. */
#define PZ_INNERMOST_ZONE UINT64_MAX

/** A `traceparent` header and its NUL. */
#define PZ_TRACEPARENT_BYTES 56

/** Bits of the `mode` of a lock call. */
enum {
    PZ_LOCK_EXCLUSIVE = 0,
    PZ_LOCK_SHARED = 1 << 0,
    PZ_LOCK_TRY = 1 << 1,      /* the caller would not have waited */
    PZ_LOCK_CONDITION = 1 << 2 /* released for, or taken back after, a condition wait */
};

#ifndef PERFZONE_DISABLE

/**
 * Start recording. The options' buffer stays borrowed until pz_stop(). Not for signal handlers.
 * `options` may be NULL. If PERFZONE_OUTPUT or `perfzone record` has started a recording, the
 * first call adopts it: app and build apply, output and buffer go unused.
 *
 * @retval PZ_OK           Recording has started. A server is connected to in the background.
 * @retval PZ_ERR_ARGUMENT The buffer is smaller than PZ_BUFFER_MIN_BYTES, or an option is invalid.
 * @retval PZ_ERR_STATE    Called twice with no pz_stop(); the recording is left untouched.
 * @retval PZ_ERR_IO       The file cannot be written.
 * @retval PZ_ERR_MEMORY   No memory for the buffer, or no thread for the sender.
 */
PZ_API pz_status pz_start(const pz_options *options);

/**
 * Send what is left and stop; exit does the same. Other threads may be in the middle of markup.
 * It gives up on an output that makes no progress for a second. Not for signal handlers.
 *
 * @retval PZ_OK          Everything was delivered, or nothing was recording.
 * @retval PZ_ERR_IO      The output failed, so the end of the recording is missing.
 * @retval PZ_ERR_TIMEOUT The output stalled, so the end of the recording is missing.
 * @retval PZ_ERR_BUSY    A thread is stuck inside the library: the buffer stays borrowed for good.
 */
PZ_API pz_status pz_stop(void);

/**
 * Wait until all that was recorded so far has been delivered. Not for signal handlers.
 * @return PZ_OK, PZ_ERR_TIMEOUT, PZ_ERR_IO, or PZ_ERR_STATE if nothing is recording.
 */
PZ_API pz_status pz_flush(uint32_t timeout_ms);

/**
 * With the output "ring": write its events, up to this call, to a new .pzs file. An earlier stream
 * at `path` is renamed to PATH.old. Other threads go on recording meanwhile. It maps a copy of the
 * ring, about half the size of the buffer, until it returns. Not for signal handlers.
 *
 * @retval PZ_OK           The file is whole.
 * @retval PZ_ERR_STATE    Nothing is recording, or the output is not a ring.
 * @retval PZ_ERR_ARGUMENT `path` is NULL or empty.
 * @retval PZ_ERR_IO       The file cannot be written; see pz_last_error().
 * @retval PZ_ERR_MEMORY   No memory for the copy.
 * @retval PZ_ERR_TIMEOUT  The file, or the library's thread, made no progress for 10 seconds.
 */
PZ_API pz_status pz_snapshot(const char *path);

/** While paused, nothing new is recorded; zones that are open still end. Pauses do not nest. */
PZ_API void pz_pause(void);
PZ_API void pz_resume(void);

/** Nonzero while recording and not paused. */
PZ_API int pz_is_recording(void);

PZ_API pz_connection pz_connection_state(void);

/**
 * Wait for PZ_CONNECTION_CONNECTED. Not for signal handlers.
 * @return PZ_OK, PZ_ERR_TIMEOUT, PZ_ERR_PERMISSION (refused), PZ_ERR_IO (failed), or PZ_ERR_STATE.
 */
PZ_API pz_status pz_connection_wait(uint32_t timeout_ms);

/** Copy why the last start or the output failed, or "", into `text`, and return `text`. */
PZ_API char *pz_last_error(char *text, size_t text_bytes);

/* Threads. Names and groups keep 63 bytes. These calls are not for signal handlers. */

/** Name the calling thread, or put it in a group, for this and all later recordings. */
PZ_API void pz_thread_name(const char *format, ...) PZ_PRINTF(1, 2);
PZ_API void pz_thread_group(const char *group);

/** The system's id of the calling thread: gettid() or GetCurrentThreadId(). */
PZ_API uint64_t pz_thread_id(void);

/** The same for the thread with that id, for the current recording. */
PZ_API void pz_thread_name_of(uint64_t thread_id, const char *format, ...) PZ_PRINTF(2, 3);
PZ_API void pz_thread_group_of(uint64_t thread_id, const char *group);

/** The timeline lists groups of threads by this number, the lowest first. It starts as 0. */
PZ_API void pz_thread_group_order(const char *group, int order);

/**
 * Give the plot of that name a unit ("bytes", "ns", "%" or any word) and a colour, 0xRRGGBB. Either
 * may be NULL or 0. The first 256 plots and groups that are styled also hold for later recordings.
 */
PZ_API void pz_plot_style(const char *name, const char *unit, uint32_t rgb);

/*
 * Fibers: anything that a thread runs for a while and then puts aside, such as a job with a stack
 * of its own or an async task. Each has its own open zones. Leave one before another thread can
 * enter it.
 */

/**
 * From now on this thread runs the fiber `id`, in place of any that it was running. The name keeps
 * 63 bytes; it is read when the fiber has no zone open, and may be NULL.
 */
PZ_API void pz_fiber_enter(uint64_t id, const char *name);
/** The same, but leaving it goes back to the fiber that was running, as when a task polls another.
 */
PZ_API void pz_fiber_enter_nested(uint64_t id, const char *name);
/** The thread runs its own code again. */
PZ_API void pz_fiber_leave(void);
/** The id may be used again. Zones still open are marked incomplete. This leaves a running fiber.
 */
PZ_API void pz_fiber_destroyed(uint64_t id);

/* W3C Trace Context, which follows one request across processes: docs/opentelemetry.md. */

/**
 * Join the innermost open zone to the trace that a `traceparent` header names.
 * @retval PZ_ERR_ARGUMENT It is NULL or malformed, so nothing was recorded.
 */
PZ_API pz_status pz_trace_context(const char *traceparent);

/**
 * The same, but with no valid header it begins a trace. Fills `out`, of PZ_TRACEPARENT_BYTES, with
 * the header to send on, which names this zone as the caller. Returns `out`.
 */
PZ_API const char *pz_trace_propagate(const char *traceparent, char *out);

/* What the macros call. A site is always used with the same format. */

PZ_API pz_zone pz_zone_begin(pz_site *site);
PZ_API pz_zone pz_zone_beginf(pz_site *site, const char *format, ...) PZ_PRINTF(2, 3);
PZ_API pz_zone pz_zone_beginv(pz_site *site, const char *format, va_list values) PZ_PRINTF(2, 0);
/** A zone whose name is known only at run time. Each distinct name becomes a site. */
PZ_API pz_zone pz_zone_begin_named(const char *name);
/**
 * End `zone`. Zones still open inside it are marked incomplete, and so is `zone` if another thread
 * began it. If it has ended already, nothing happens.
 */
PZ_API void pz_zone_end(pz_zone zone);
/** Add values to `zone`, which is open on this thread or fiber, or is PZ_INNERMOST_ZONE. */
PZ_API void pz_zone_addf(pz_zone zone, pz_site *site, const char *format, ...) PZ_PRINTF(3, 4);

PZ_API void pz_plot(pz_site *site, double value);
PZ_API void pz_message(pz_site *site, const char *format, ...) PZ_PRINTF(2, 3);
/* Frames are counted, and budgets kept, while nothing records too. A budget of 0 is none. */
PZ_API void pz_frame_mark(pz_site *site);
PZ_API void pz_frame_begin(pz_site *site);
PZ_API void pz_frame_end(pz_site *site);
PZ_API void pz_frame_budget(pz_site *site, uint64_t budget_ns);
PZ_API void pz_async_begin(pz_site *site, uint64_t id);
PZ_API void pz_async_beginf(pz_site *site, uint64_t id, const char *format, ...) PZ_PRINTF(3, 4);
PZ_API void pz_async_end(pz_site *site, uint64_t id);
PZ_API void pz_flow_out(uint64_t id);
PZ_API void pz_flow_in(uint64_t id);

/** Call after the allocation and before the free. A NULL `pool` is the heap. */
PZ_API void pz_memory_alloc(pz_site *pool, uintptr_t address, size_t bytes);
PZ_API void pz_memory_free(pz_site *pool, uintptr_t address);

/* Locks, known by their address. <perfzone/pthread_locks.h> has ready-made wrappers. */

/** Name a lock, in 55 bytes. The first 1,024 names alive also hold for later recordings. */
PZ_API void pz_lock_name(const void *lock, const char *name);
/** The lock is gone; another may take its address. */
PZ_API void pz_lock_destroyed(const void *lock);
/** Call before blocking. A lock that was free needs only pz_lock_acquired(). */
PZ_API void pz_lock_waiting(const void *lock, unsigned mode);
/** Call after taking the lock. */
PZ_API void pz_lock_acquired(const void *lock, unsigned mode);
/** Call after a try-lock that failed or a wait that timed out. */
PZ_API void pz_lock_failed(const void *lock, unsigned mode);
/** Call before letting the lock go. */
PZ_API void pz_lock_releasing(const void *lock, unsigned mode);
/** Nonzero if `record --locks` sees every pthread lock, so that wrappers must not report them. */
PZ_API int pz_locks_interposed(void);

#endif

#ifdef __cplusplus
}
#endif

#ifdef PERFZONE_DISABLE
#include "detail/disabled.h"
#else
#include "detail/inline.h"
#endif

/*
 * Markup. Names, groups and formats are fastest as constants; others are looked up at each call.
 * A format's values are stored raw and take their names from it: "id=%d url=%s" gives `id` and
 * `url`; others are arg0, arg1... Values are not evaluated while nothing records.
 */

/* Zones that last to the end of the scope. In C they need GCC's or Clang's cleanup attribute. */
#define PZ_ZONE(name) PZ_ZONE_WITH(0, "", name)
#define PZ_ZONEF(name, ...) PZ_ZONEF_WITH(0, "", name, __VA_ARGS__)
#define PZ_FUNCTION() PZ_UNIQUE_(PZ_SCOPED_, 1, PZ_FUNCTION_FLAGS_, "", PZ_FUNCTION_NAME_)
#define PZ_FUNCTIONF(...)                                                                          \
    PZ_UNIQUE_(PZ_SCOPEDF_, 1, PZ_FUNCTION_FLAGS_, "", PZ_FUNCTION_NAME_, __VA_ARGS__)
#define PZ_ZONE_IN(group, name) PZ_ZONE_WITH(0, group, name)
#define PZ_ZONEF_IN(group, name, ...) PZ_ZONEF_WITH(0, group, name, __VA_ARGS__)
#define PZ_ZONE_WITH(flags, group, name)                                                           \
    PZ_UNIQUE_(PZ_SCOPED_, PZ_IS_FIXED_(flags, group, name), flags, group, name)
#define PZ_ZONEF_WITH(flags, group, name, ...)                                                     \
    PZ_UNIQUE_(PZ_SCOPEDF_, PZ_IS_FIXED_(flags, group, name), flags, group, name, __VA_ARGS__)
#define PZ_ZONE_NAMED(text) PZ_UNIQUE_(PZ_SCOPED_NAMED_, text)

/* Zones with an explicit end. PZ_BEGIN declares the variable `zone`. */
#define PZ_BEGIN(zone, name) PZ_BEGIN_WITH(zone, 0, "", name)
#define PZ_BEGINF(zone, name, ...) PZ_BEGINF_WITH(zone, 0, "", name, __VA_ARGS__)
#define PZ_BEGIN_WITH(zone, flags, group, name) PZ_BEGIN_(zone, flags, group, name)
#define PZ_BEGINF_WITH(zone, flags, group, name, ...)                                              \
    PZ_BEGINF_(zone, flags, group, name, __VA_ARGS__)
#define PZ_END(zone) PZ_END_(zone)

/* More values for the innermost open zone, or for one from PZ_BEGIN. A name given again is
 * replaced. */
#define PZ_VALUES(...)                                                                             \
    PZ_EVENT_("", PZ_ADD_VALUES_(PZ_SITE_(PZ_SITE_VALUES, ""), __VA_ARGS__), __VA_ARGS__)
#define PZ_VALUES_OF(zone, ...)                                                                    \
    PZ_EVENT_("", pz_zone_addf(zone, PZ_SITE_(PZ_SITE_VALUES, ""), __VA_ARGS__), __VA_ARGS__)

#define PZ_PLOT(name, value)                                                                       \
    PZ_EVENT_(name, pz_plot(PZ_SITE_(PZ_SITE_PLOT, name), PZ_CAST_(double, value)), "")
#define PZ_MESSAGE(...)                                                                            \
    PZ_EVENT_("", pz_message(PZ_SITE_(PZ_SITE_MESSAGE, ""), __VA_ARGS__), __VA_ARGS__)
#define PZ_MESSAGE_WITH(flags, ...)                                                                \
    PZ_EVENT_WITH_(flags, "", pz_message(PZ_SITE_WITH_(PZ_SITE_MESSAGE, flags, ""), __VA_ARGS__),  \
                   __VA_ARGS__)

/* The boundary between two frames, of the main series or of a named one. */
#define PZ_FRAME() PZ_FRAME_NAMED("frame")
#define PZ_FRAME_NAMED(name) PZ_ALWAYS_(name, pz_frame_mark(PZ_SITE_(PZ_SITE_FRAME, name)))
/* A frame with ends of its own, which may be on two threads. Frames of one name do not overlap. */
#define PZ_FRAME_BEGIN(name) PZ_ALWAYS_(name, pz_frame_begin(PZ_SITE_(PZ_SITE_FRAME, name)))
#define PZ_FRAME_END(name) PZ_ALWAYS_(name, pz_frame_end(PZ_SITE_(PZ_SITE_FRAME, name)))
/* From now on, a frame of that name that takes longer than `ns` has missed its budget. */
#define PZ_FRAME_BUDGET(name, ns)                                                                  \
    PZ_ALWAYS_(name, pz_frame_budget(PZ_SITE_(PZ_SITE_FRAME, name), PZ_CAST_(uint64_t, ns)))

/* A span that may end on another thread. Its two ends have the same name and id. */
#define PZ_ASYNC_BEGIN(name, id)                                                                   \
    PZ_EVENT_(name, pz_async_begin(PZ_SITE_(PZ_SITE_ASYNC, name), PZ_ID_(id)), "")
#define PZ_ASYNC_BEGINF(name, id, ...)                                                             \
    PZ_EVENT_(name, pz_async_beginf(PZ_SITE_(PZ_SITE_ASYNC, name), PZ_ID_(id), __VA_ARGS__),       \
              __VA_ARGS__)
#define PZ_ASYNC_END(name, id)                                                                     \
    PZ_EVENT_(name, pz_async_end(PZ_SITE_(PZ_SITE_ASYNC, name), PZ_ID_(id)), "")

/* Work that one zone hands to another, on any thread: before it is published, and once taken. */
#define PZ_FLOW_OUT(id) PZ_IF_ACTIVE_(pz_flow_out(PZ_ID_(id)))
#define PZ_FLOW_IN(id) PZ_IF_ACTIVE_(pz_flow_in(PZ_ID_(id)))

/* Memory, on the heap or in a named pool: after the allocation, and before the free. */
#define PZ_ALLOC(address, bytes) PZ_ALLOC_IN("heap", address, bytes)
#define PZ_FREE(address) PZ_FREE_IN("heap", address)
#define PZ_ALLOC_IN(pool, address, bytes)                                                          \
    PZ_EVENT_(pool, pz_memory_alloc(PZ_SITE_(PZ_SITE_POOL, pool), PZ_ADDRESS_(address), bytes), "")
#define PZ_FREE_IN(pool, address)                                                                  \
    PZ_EVENT_(pool, pz_memory_free(PZ_SITE_(PZ_SITE_POOL, pool), PZ_ADDRESS_(address)), "")

#define PZ_EVENT_(name, call, ...) PZ_EVENT_WITH_(0, name, call, __VA_ARGS__)
#define PZ_SITE_(kind, name) PZ_SITE_WITH_(kind, 0, name)

/* An id or an address may be a pointer or a number. */
#ifdef __cplusplus
#define PZ_ID_(id) (uint64_t(id))
#define PZ_ADDRESS_(address) (uintptr_t(address))
#else
#define PZ_ID_(id) ((uint64_t)(id))
#define PZ_ADDRESS_(address) ((uintptr_t)(address))
#endif

/* In C++, __func__ leaves out the class. */
#if defined(__cplusplus) && (defined(__GNUC__) || defined(__clang__))
#define PZ_FUNCTION_NAME_ __PRETTY_FUNCTION__
#define PZ_FUNCTION_FLAGS_ PZ_SITE_SIGNATURE_
#elif defined(_MSC_VER)
#define PZ_FUNCTION_NAME_ __FUNCTION__
#define PZ_FUNCTION_FLAGS_ 0
#else
#define PZ_FUNCTION_NAME_ __func__
#define PZ_FUNCTION_FLAGS_ 0
#endif

/* Calls `macro` with a new name for a variable, and then the rest. */
#define PZ_UNIQUE_(macro, ...)                                                                     \
    PZ_ALLOW_COUNTER_ PZ_APPLY_(PZ_CALL_, macro, PZ_NEW_NAME_, __VA_ARGS__)
#define PZ_APPLY_(call, macro, name, ...) PZ_WARN_AGAIN_ call(macro, (name, __VA_ARGS__))
#define PZ_CALL_(macro, arguments) macro arguments
#define PZ_NEW_NAME_ PZ_JOIN_EXPANDED_(pz_zone_, __COUNTER__)
#define PZ_JOIN_EXPANDED_(a, b) PZ_JOIN_(a, b)
#define PZ_JOIN_(a, b) a##b

/* Since version 22, Clang's -Wpedantic calls __COUNTER__ an extension. */
#if defined(__clang__) && __clang_major__ >= 22
#define PZ_ALLOW_COUNTER_                                                                          \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"")
#define PZ_WARN_AGAIN_ _Pragma("clang diagnostic pop")
#else
#define PZ_ALLOW_COUNTER_
#define PZ_WARN_AGAIN_
#endif

#endif

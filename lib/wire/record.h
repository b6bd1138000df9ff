/* SPDX-License-Identifier: MIT */
/*
 * Records: what the payload of a PZ_FRAME_RECORDS frame is made of. See
 * docs/internals/stream-format.md.
 *
 * A record is its kind, its length and its fields in the order declared here. Readers skip kinds
 * and trailing fields that they do not know; missing fields read as 0 or "". So fields and kinds
 * are only ever added at the end. Decoded strings and bytes point into the payload. Strings are
 * never NULL, end in NUL, and need not be UTF-8.
 *
 * Whatever a record refers to is defined earlier in its stream. Ids count from 1 in each stream.
 */
#ifndef PZ_WIRE_RECORD_H
#define PZ_WIRE_RECORD_H

#include "wire/sample_modes.h"
#include "wire/varint.h"

typedef enum pz_record_kind {
    PZ_RECORD_PROCESS = 1,
    PZ_RECORD_APP = 2,
    PZ_RECORD_CLOCK = 3,
    PZ_RECORD_SITE = 4,
    PZ_RECORD_MODULE = 5,
    PZ_RECORD_MODULE_END = 6,
    PZ_RECORD_THREAD = 7,
    PZ_RECORD_THREAD_NAME = 8,
    PZ_RECORD_THREAD_END = 9,
    PZ_RECORD_EVENTS = 10,
    PZ_RECORD_PAUSE = 11,
    PZ_RECORD_LOSS = 12,
    PZ_RECORD_LOCK_NAME = 13,
    PZ_RECORD_COUNTER = 14,
    PZ_RECORD_LATE_COUNTERS = 15,
    PZ_RECORD_SWITCHES = 16,
    PZ_RECORD_RESIDENT = 17,
    PZ_RECORD_SELF = 18,
    PZ_RECORD_NOTICE = 19,
    PZ_RECORD_WATERMARK = 20,
    PZ_RECORD_END = 21,
    PZ_RECORD_SYMBOL = 22,
    PZ_RECORD_MISSING = 23,
    PZ_RECORD_SAMPLE = 24,
    PZ_RECORD_NAMED_FRAME = 25,
    PZ_RECORD_WAIT = 26,
    PZ_RECORD_STYLE = 27,
    PZ_RECORD_WINDOW = 28,
    PZ_RECORD_OPEN_ZONES = 29,
    PZ_RECORD_KIND_COUNT
} pz_record_kind;

enum {
    PZ_UNIT_CODE_NANOSECONDS = 0,
    PZ_UNIT_CODE_INSTRUCTIONS = 1
};

/** First in every stream. A fork child, an exec'd image and a restart are each a new stream. */
typedef struct pz_process_record {
    uint64_t session; /* random; shared by the processes that belong in one trace */
    uint64_t pid;
    uint64_t parent_pid;
    uint64_t start_ticks; /* the first clock sample: these three are one instant */
    uint64_t start_monotonic_ns;
    uint64_t start_wall_ns;
    uint64_t unit; /* of "monotonic_ns": PZ_UNIT_CODE_...; instructions only in exported streams */
    uint64_t buffer_bytes;
    const char *app;
    const char *build;
    const char *host;
    const char *command;  /* the program, and on request its arguments, joined by spaces */
    const char *system;   /* such as "linux-x86_64" */
    uint64_t is_observed; /* an observer sends the stream, and the process may have its own too */
    const char *labels;   /* as in PERFZONE_LABELS */
} pz_process_record;

/** pz_start() adopted the recording. An empty string changes nothing. */
typedef struct pz_app_record {
    const char *app;
    const char *build;
} pz_app_record;

/**
 * One instant on three clocks, later than all the events that follow up to the next sample, so
 * ticks convert by interpolation. The monotonic clock is shared by a host's processes.
 */
typedef struct pz_clock_record {
    uint64_t ticks;
    uint64_t monotonic_ns;
    uint64_t wall_ns; /* since 1970 */
} pz_clock_record;

/** Sites come in the order of their ids, with none left out. */
typedef struct pz_site_record {
    uint64_t id;
    uint64_t kind; /* a pz_site_kind */
    uint64_t line;
    uint64_t address; /* of an instrumented function, which has no strings; else 0 */
    uint64_t module;  /* that holds `address`; 0 if none does */
    const char *name;
    const char *function;
    const char *file;
    const char *group;
    const char *format; /* see wire/format.h */
    uint64_t colour;    /* 0xRRGGBB, or 0 */
} pz_site_record;

enum {
    PZ_MODULE_ELF = 0,
    PZ_MODULE_PE = 1
};

typedef struct pz_module_record {
    uint64_t id;
    uint64_t ticks;
    uint64_t format; /* PZ_MODULE_... */
    uint64_t start;  /* it covers [start, end) */
    uint64_t end;
    uint64_t bias;     /* an address less this is the ELF virtual address, or the PE RVA */
    pz_bytes build_id; /* ELF: the build id, if any. PE: the PDB's 16-byte GUID and 4-byte age */
    const char *path;
    const char *debug_path; /* PE: the PDB that the image names */
    uint64_t file_stamp;    /* ELF with no build id: see wire/file_stamp_linux.h; else 0 */
} pz_module_record;

/** An entry of a module's ELF symbol table. It comes before the first use of an address in it. */
typedef struct pz_symbol_record {
    uint64_t module;
    uint64_t start; /* an ELF virtual address */
    uint64_t bytes;
    uint64_t info; /* st_info: its type and binding */
    pz_bytes name; /* as linked, with no NUL */
} pz_symbol_record;

/** A module was seen to be unloaded, or a thread's last event has been sent. */
typedef struct pz_ending_record {
    uint64_t id;
    uint64_t ticks;
} pz_ending_record;

/** Set in the id of a thread that an observer speaks of. The runtime may have the same `tid`. */
#define PZ_OBSERVED_THREAD UINT32_C(0x80000000)

typedef struct pz_thread_record {
    uint64_t id; /* never reused, unlike `tid` */
    uint64_t tid;
    uint64_t ticks;
    const char *name;
    const char *group;
} pz_thread_record;

/** With `id` 0 it is for the live thread with that `tid`, or else the next to appear. */
typedef struct pz_thread_name_record {
    uint64_t id;
    uint64_t tid;
    const char *name; /* an empty string changes nothing */
    const char *group;
} pz_thread_name_record;

/** A run of one thread's events, as columns: see wire/events.h. */
typedef struct pz_events_record {
    uint64_t thread;
    uint64_t base_ticks;
    pz_bytes ops;
    pz_bytes times;
    pz_bytes data;
} pz_events_record;

typedef struct pz_pause_record {
    uint64_t ticks;
    uint64_t paused; /* 0 for a resume */
} pz_pause_record;

/** Loss that belongs to no known thread, as when there were too many. Otherwise: PZ_OP_GAP. */
typedef struct pz_loss_record {
    uint64_t ticks;
    uint64_t zones;
    uint64_t others;
} pz_loss_record;

/** It holds until a PZ_OP_LOCK_DESTROY of that address that is later than `ticks`. */
typedef struct pz_lock_name_record {
    uint64_t lock;
    uint64_t ticks;
    const char *name;
} pz_lock_name_record;

/** Names column `index`, from 0, of PZ_OP_COUNTERS. */
typedef struct pz_counter_record {
    uint64_t index;
    uint64_t status; /* as in counters.h */
    const char *name;
    const char *reason; /* why it cannot be counted, or "" */
} pz_counter_record;

/** The answer to a PZ_OP_COUNTERS_PENDING. It may come before that event, or never. */
typedef struct pz_late_counters_record {
    uint64_t thread;
    uint64_t ticket;
    pz_bytes counters; /* laid out as in PZ_OP_COUNTERS */
} pz_late_counters_record;

enum {
    PZ_SWITCH_RUNNING = 0,
    PZ_SWITCH_BLOCKED = 1,
    PZ_SWITCH_PREEMPTED = 2,
    PZ_SWITCH_UNKNOWN = 3 /* switches were lost from here to the next entry */
};

/** The thread is in `state` from this time on. Before its first entry, the state is unknown. */
typedef struct pz_switch_entry {
    uint64_t monotonic_ns;
    uint32_t state;
    uint32_t cpu;
} pz_switch_entry;

/**
 * In time order for each thread, but not bound by watermarks or by the thread's end. For thread 0
 * no entries mean that the program wants no thread state and no waits. Release 0.1.0 sent one
 * entry, a horizon: every thread's switches before it have been sent. A stream that ends
 * as vanished or detached knows no thread's state past both the last horizon and its last entry.
 */
typedef struct pz_switches_record {
    uint64_t thread;
    pz_bytes entries; /* pz_switch_entry, unaligned */
} pz_switches_record;

typedef struct pz_resident_record {
    uint64_t ticks;
    uint64_t bytes;
} pz_resident_record;

/** What recording has cost. The first five after `ticks` are totals since the stream began. */
typedef struct pz_self_record {
    uint64_t ticks;
    uint64_t sender_cpu_ns;
    uint64_t wait_ns; /* summed over the threads that waited for buffer space */
    uint64_t sent_bytes;
    uint64_t events;
    uint64_t overhead_ns;  /* estimate: `events` times the measured cost of one */
    uint64_t filled_bytes; /* the fullest that the pool was since the last of these records */
    uint64_t pool_bytes;
} pz_self_record;

/** Something the user should be told, such as why thread state is missing. */
typedef struct pz_notice_record {
    uint64_t ticks;
    const char *text;
} pz_notice_record;

/**
 * All that was published before `ticks` has been sent. Releases and frees are published before
 * they happen and acquires and allocations after, so the events earlier than `ticks` include their
 * causes. A pre-empted thread may still deliver one event that is older.
 */
typedef struct pz_watermark_record {
    uint64_t ticks;
    uint64_t in_pass; /* some threads have been sent well past `ticks` */
} pz_watermark_record;

enum {
    PZ_END_STOPPED = 0,  /* pz_stop() or a normal exit */
    PZ_END_VANISHED = 1, /* seen by `record`: a signal, _exit or exec; nothing finished is lost */
    PZ_END_DETACHED = 2  /* `record` ended while this process ran on */
};

/** Last in a stream that was not cut short. Zones that are still open are unfinished. */
typedef struct pz_end_record {
    uint64_t ticks;
    uint64_t reason; /* PZ_END_... */
} pz_end_record;

/** Other processes of the session, counted since the last such record. */
typedef struct pz_missing_record {
    uint64_t cause; /* see wire/tally.h */
    uint64_t processes;
} pz_missing_record;

/** Set in a frame that is not an address but the id of a pz_named_frame_record. */
#define PZ_NAMED_FRAME (UINT64_C(1) << 63)

/** Where a thread was at one instant. Like switches, samples are not bound by watermarks. */
typedef struct pz_sample_record {
    uint64_t thread;
    uint64_t monotonic_ns;
    uint64_t weight_ns; /* the time on the CPU that it stands for */
    uint64_t mode;      /* a pz_sample_mode */
    pz_bytes frames;    /* uint64_t, as in PZ_OP_STACK; empty if the stack is not known */
} pz_sample_record;

/** A frame that no module's symbols can name, such as a JIT compiler's or an interpreter's. */
typedef struct pz_named_frame_record {
    uint64_t id; /* PZ_NAMED_FRAME and a hash of the rest, so that all streams agree on it */
    uint64_t line;
    const char *function;
    const char *file;
    const char *module;
} pz_named_frame_record;

enum {
    PZ_WAIT_INFERRED = 1,  /* the waker was not seen at it */
    PZ_WAIT_UNFINISHED = 2 /* the thread was still waiting when it was last seen */
};

/** A time in which a thread could not go on, as an observer saw it. Not bound by watermarks. */
typedef struct pz_wait_record {
    uint64_t thread;
    uint64_t start_ns; /* monotonic */
    uint64_t duration_ns;
    uint64_t kind;      /* see wire/wait_kinds.h */
    uint64_t flags;     /* PZ_WAIT_INFERRED and PZ_WAIT_UNFINISHED */
    uint64_t waker_tid; /* of a thread in any stream of the session; 0 if it is not known */
    uint64_t variable;  /* the address of the lock, condition or the like; or 0 */
    pz_bytes frames;    /* as in a sample */
    const char *call;
    const char *object;
} pz_wait_record;

enum {
    PZ_STYLE_PLOT = 0,        /* `number` is its colour */
    PZ_STYLE_THREAD_GROUP = 1 /* `number` is its order, an int32_t */
};

/** How the plot or the group of threads with that name is shown. */
typedef struct pz_style_record {
    uint64_t subject; /* PZ_STYLE_... */
    uint64_t number;
    const char *name;
    const char *unit;
} pz_style_record;

/** The stream is a snapshot of a ring, which had overwritten events until `ticks`. */
typedef struct pz_window_record {
    uint64_t ticks;
    uint64_t hides_zones; /* any thread may have open zones that no pz_open_zones_record tells of */
} pz_window_record;

enum {
    PZ_OPEN_ZONES_OF_FIBER = 1, /* the thread is the one that runs it, or 0 */
    PZ_OPEN_ZONES_HIDE_SOME = 2 /* more zones are open below these */
};

/** The events that began the zones which a thread or a fiber has open as a snapshot starts. */
typedef struct pz_open_zones_record {
    pz_events_record events;
    uint64_t flags; /* PZ_OPEN_ZONES_... */
    uint64_t fiber;
    uint64_t since_ticks; /* when the fiber was last entered or left */
    const char *name;     /* of the fiber */
} pz_open_zones_record;

typedef struct pz_record {
    uint64_t kind; /* a pz_record_kind, or one from a newer writer */
    union {
        pz_process_record process;
        pz_app_record app;
        pz_clock_record clock;
        pz_site_record site;
        pz_module_record module;
        pz_ending_record module_end;
        pz_thread_record thread;
        pz_thread_name_record thread_name;
        pz_ending_record thread_end;
        pz_events_record events;
        pz_pause_record pause;
        pz_loss_record loss;
        pz_lock_name_record lock_name;
        pz_counter_record counter;
        pz_late_counters_record late_counters;
        pz_switches_record switches;
        pz_resident_record resident;
        pz_self_record self;
        pz_notice_record notice;
        pz_watermark_record watermark;
        pz_end_record end;
        pz_symbol_record symbol;
        pz_missing_record missing;
        pz_style_record style;
        pz_window_record window;
        pz_open_zones_record open_zones;
        pz_wait_record wait;
        pz_sample_record sample;
        pz_named_frame_record named_frame;
    };
} pz_record;

/** Longer strings are cut when they are encoded. */
#define PZ_RECORD_MAX_STRING_BYTES 4095

/** The size of `record` once encoded. A NULL string counts as "". */
size_t pz_record_bytes(const pz_record *record);

/** Write pz_record_bytes() bytes to `out`, and return their end. */
uint8_t *pz_record_encode(const pz_record *record, uint8_t *out);

/**
 * Take the next record off the front of `payload`. False at its end, or, with `payload->bytes`
 * still above 0, at a malformed record. The values of fields are not checked.
 */
bool pz_record_next(pz_bytes *payload, pz_record *record);

/** When the record happened; NULL if it has no time, holds events or is a sample of the clock. */
uint64_t *pz_record_ticks(pz_record *record);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * Turns streams into a trace. One pz_ingest serves one trace, and takes the frames of any number
 * of streams, one for each process, in any interleaving. One thread at a time uses it.
 *
 * The caller owns the writer and decides when to commit. With `resumable`, each commit also saves
 * what ingest knows, so a frame that was fed before a commit is safe to acknowledge after it.
 */
#ifndef PZ_INGEST_INGEST_H
#define PZ_INGEST_INGEST_H

#include "store/write/writer.h"
#include "wire/frame.h"
#include "wire/record.h"

/* Limits. What passes one is counted as lost, and the trace has a notice that says why. */
enum {
    PZ_INGEST_STREAMS_MAX = 4096,     /* that have not ended; another is refused, unless... */
    PZ_INGEST_SILENCE_SECONDS = 10,   /* ...one has been silent this long, and is ended */
    PZ_INGEST_THREADS_MAX = 65536,    /* alive in one process */
    PZ_INGEST_SITES_MAX = 1 << 20,    /* in one process */
    PZ_INGEST_STACKS_MAX = 1 << 18,   /* different ones, in one process; later ones are left out */
    PZ_INGEST_MODULES_MAX = 4096,     /* that one process's addresses are looked up in */
    PZ_INGEST_LOCK_NAMES_MAX = 16384, /* made from addresses; later locks share one name */
    PZ_INGEST_CLAIMS_MAX = 16384,     /* threads that hold one lock or wait for it */
    PZ_INGEST_MEMORY_DEFAULT_BYTES = 1 << 30
};

typedef struct pz_ingest pz_ingest;
struct pz_symbols;

/** Zero means the default. */
typedef struct pz_ingest_options {
    bool resumable;
    bool local_files;         /* look for symbols at the paths that streams name */
    const char *symbol_store; /* a folder as in symbols/symbol_store.h, or NULL */
    size_t memory_bytes;      /* for definitions, live allocations, locks and open async spans */
    /* Time 0 of the trace, on the streams' monotonic clock. By default, the first one's start. */
    uint64_t start_monotonic_ns;
    /* For processes that only an observer speaks of. Any may be NULL. */
    const char *app, *build, *labels;
    /** Told of each module that a stream announces. May be NULL. */
    void (*on_module)(void *context, uint64_t stream, const pz_module_record *module);
    /**
     * Takes symbols that are slow to read, and reads them elsewhere for pz_ingest_take_symbols().
     * The stacks that need them get their names then. May be NULL.
     */
    void (*read_aside)(void *context, uint64_t file, struct pz_symbols *symbols);
    void *context;
} pz_ingest_options;

/**
 * Starts on a new writer, or goes on where a resumed one was last committed. The writer must
 * outlive the ingest. `options` may be NULL.
 *
 * @retval PZ_ERR_VERSION The state was saved by a newer perfzone.
 */
pz_status pz_ingest_open(pz_writer *writer, const pz_ingest_options *options, pz_ingest **out,
                         pz_error *err);

/** Frees it and ends nothing, so that the trace can be resumed. Do not commit after this. */
void pz_ingest_free(pz_ingest *ingest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_ingest, pz_ingest_free)

/**
 * Takes the payload of a PZ_FRAME_RECORDS frame. One that was taken before is ignored; frames
 * that were skipped become a gap. After a failure the trace is sound, and feeding may go on.
 *
 * @retval PZ_ERR_FORMAT A record is malformed: those before it are kept, the rest is a gap.
 * @retval PZ_ERR_LIMIT  Too many streams.
 * @retval PZ_ERR_STATE  The stream has ended.
 */
pz_status pz_ingest_feed(pz_ingest *ingest, uint64_t stream, uint64_t sequence, pz_bytes payload,
                         pz_error *err);

typedef struct pz_stream_status {
    bool known, ended, paused;
    uint64_t next_sequence; /* 0 for a stream that is not known */
} pz_stream_status;

pz_stream_status pz_ingest_stream(const pz_ingest *ingest, uint64_t stream);

typedef struct pz_ingest_totals {
    uint64_t streams, open_streams; /* the first leaves out those of an observer */
    uint64_t zones;                 /* begun */
    uint64_t others;                /* events of every other kind */
    uint64_t lost;
    uint64_t samples;
    uint64_t waited_ns; /* in all observed waits but those for a CPU */
} pz_ingest_totals;

pz_ingest_totals pz_ingest_count(const pz_ingest *ingest);

/** Ends a stream for good, as its PZ_RECORD_END would have. What is open becomes unfinished. */
void pz_ingest_end_stream(pz_ingest *ingest, uint64_t stream);

/** An observer's stream will end with that time, so a runtime that starts later is not its own. */
void pz_ingest_foresee_end(pz_ingest *ingest, uint64_t stream, uint64_t monotonic_ns);

/** Ends every stream, then calls pz_writer_finish(). */
pz_status pz_ingest_finish(pz_ingest *ingest, pz_error *err);

/**
 * The same, for streams that may yet go on: the trace is left lost, with all that never ended in
 * it, and a resume takes that ending back. Needs `resumable`.
 */
pz_status pz_ingest_finish_for_now(pz_ingest *ingest, pz_error *err);

/** The symbol store has a new file: names what was waiting for it. Opening does this too. */
void pz_ingest_symbols_arrived(pz_ingest *ingest, pz_bytes build_id);

/** Takes back what `read_aside` was given. */
void pz_ingest_take_symbols(pz_ingest *ingest, uint64_t file, struct pz_symbols *symbols);

#endif

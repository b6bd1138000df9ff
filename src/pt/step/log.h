/* SPDX-License-Identifier: MIT */
/* What the stepper knows of its tracees, and writes down: their code, and the steps they took. */
#ifndef PZ_PT_STEP_LOG_H
#define PZ_PT_STEP_LOG_H

#include "pt/code/x86.h"
#include "pt/perf_data/write.h"
#include "pt/step/encoder.h"
#include "pt/step/step.h"

typedef struct pz_step_process {
    int32_t pid;
    int memory_fd;
    GHashTable *map_lines; /* the lines of /proc/PID/maps that hold code */
    GArray *ranges;        /* their bounds, two uint64_t each */
    GArray *entries;       /* uint64_t: where the chosen functions start */
    uint64_t loader_hook;  /* what the dynamic loader calls when its libraries change, or 0 */
    uint32_t generation;   /* grows when those two change */
    uint32_t task_count;
} pz_step_process;

/** One thread's packets. */
typedef struct pz_step_stream {
    pz_step_process *process;
    int32_t tid;
    int32_t index; /* -1 until it has written a piece */
    pz_pt_encoder *encoder;
    uint64_t offset;
    uint64_t expected_ip; /* where a decoder is now; 0 while tracing is off */
} pz_step_stream;

typedef struct pz_step_log pz_step_log;

pz_status pz_step_log_open(const pz_pt_step_options *options, pz_pt_step_result *result,
                           pz_step_log **out, pz_error *err);
pz_status pz_step_log_close(pz_step_log *log, pz_error *err);

pz_step_stream *pz_step_log_add_thread(pz_step_log *log, int32_t tid);
void pz_step_log_end_thread(pz_step_log *log, pz_step_stream *stream);

/** The thread's process has a new program. */
void pz_step_log_exec(pz_step_log *log, pz_step_stream *stream);

/** Reads the process's maps again, and writes down what is new. */
void pz_step_log_maps(pz_step_log *log, pz_step_stream *stream);

/** The instruction at `ip`. Its size is 0 if there is none. */
pz_x86_insn pz_step_log_read(pz_step_log *log, pz_step_stream *stream, uint64_t ip);

/** `insn` ran at `ip`, and went to `next_ip`. If it `leaves`, what follows is not traced. */
void pz_step_log_step(pz_step_log *log, pz_step_stream *stream, uint64_t ip, pz_x86_insn insn,
                      uint64_t next_ip, bool leaves);

#endif

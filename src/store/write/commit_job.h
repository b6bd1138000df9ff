/* SPDX-License-Identifier: MIT */
/*
 * The half of a commit that waits for the disk. A job holds all that it needs, so it can run on
 * another thread while the writer takes more events.
 */
#ifndef PZ_STORE_WRITE_COMMIT_JOB_H
#define PZ_STORE_WRITE_COMMIT_JOB_H

#include <glib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct pz_commit_job {
    GByteArray *block;
    int folder, catalog_fd;
    int log_fd;          /* after a job that starts a new log, the new one */
    uint64_t log_offset; /* 0 to start a new log */
    bool is_durable, catalog_grew, has_new_segments;
    GArray *grown_segments, *dropped_segments; /* their numbers */
    int error;                                 /* errno, if it failed */

    bool has_thread;
    pthread_t thread;
    int wake_fd;
    atomic_bool is_done;
} pz_commit_job;

pz_commit_job *pz_commit_job_new(void);
void pz_commit_job_free(pz_commit_job *job);

/** Runs it on a thread, which signals the eventfd `wake_fd` when done; with -1, on this thread. */
void pz_commit_job_start(pz_commit_job *job, int wake_fd);
void pz_commit_job_wait(pz_commit_job *job);

#endif

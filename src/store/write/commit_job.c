/* SPDX-License-Identifier: MIT */
/*
 * A disk may store unsynced writes in any order. So each step of a durable commit is synced before
 * the next begins, and a power cut leaves either the last commit or this one:
 *
 *   1. what the commit names: segments, new segments' names, the catalog
 *   2. the commit, in the log; or a new log, and then its name
 *   3. deleting the segments that it no longer names
 */
#include "store/write/commit_job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/files.h"
#include "store/format/log.h"

#define NEW_LOG_FILE PZ_LOG_FILE ".new"

pz_commit_job *pz_commit_job_new(void)
{
    pz_commit_job *job = g_new0(pz_commit_job, 1);
    job->block = g_byte_array_new();
    job->grown_segments = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    job->dropped_segments = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    return job;
}

void pz_commit_job_free(pz_commit_job *job)
{
    g_byte_array_unref(job->block);
    g_array_unref(job->grown_segments);
    g_array_unref(job->dropped_segments);
    g_free(job);
}

static pz_segment_name name_at(const GArray *numbers, guint index)
{
    return pz_segment_name_of(g_array_index(numbers, uint32_t, index));
}

static bool sync_what_is_named(const pz_commit_job *job)
{
    for (guint i = 0; i < job->grown_segments->len; i++) {
        if (!pz_sync_file(job->folder, name_at(job->grown_segments, i).text))
            return false;
    }
    return (!job->catalog_grew || fdatasync(job->catalog_fd) == 0) &&
           (!job->has_new_segments || fsync(job->folder) == 0);
}

static bool put_block(const pz_commit_job *job, uint64_t offset)
{
    return pz_write_at(job->log_fd, job->block->data, job->block->len, offset) &&
           (!job->is_durable || fdatasync(job->log_fd) == 0);
}

static bool replace_log(pz_commit_job *job)
{
    if (job->log_fd >= 0)
        close(job->log_fd);
    job->log_fd = pz_file_create(job->folder, NEW_LOG_FILE);
    if (job->log_fd >= 0 && put_block(job, PZ_FILE_HEADER_BYTES) &&
        renameat(job->folder, NEW_LOG_FILE, job->folder, PZ_LOG_FILE) == 0)
        return !job->is_durable || fsync(job->folder) == 0;
    int cause = errno;
    unlinkat(job->folder, NEW_LOG_FILE, 0);
    errno = cause;
    return false;
}

static void *run(void *context)
{
    pz_commit_job *job = context;
    bool is_stored = (!job->is_durable || sync_what_is_named(job)) &&
                     (job->log_offset ? put_block(job, job->log_offset) : replace_log(job));
    job->error = is_stored ? 0 : errno;
    for (guint i = 0; is_stored && i < job->dropped_segments->len; i++)
        unlinkat(job->folder, name_at(job->dropped_segments, i).text, 0);
    atomic_store(&job->is_done, true);
    if (job->wake_fd >= 0)
        eventfd_write(job->wake_fd, 1);
    return NULL;
}

void pz_commit_job_start(pz_commit_job *job, int wake_fd)
{
    job->wake_fd = wake_fd;
    job->has_thread = wake_fd >= 0 && pthread_create(&job->thread, NULL, run, job) == 0;
    if (!job->has_thread)
        run(job);
}

void pz_commit_job_wait(pz_commit_job *job)
{
    if (job->has_thread)
        pthread_join(job->thread, NULL);
    job->has_thread = false;
}

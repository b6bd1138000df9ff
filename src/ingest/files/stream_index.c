/* SPDX-License-Identifier: MIT */
/*
 * The traces that are kept for stream files. One is built under a temporary name and renamed, so
 * commands that run at once each see a whole trace. Only a trace with a stamp is ever replaced.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <perfzone/status.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/files.h"
#include "ingest/files/stream_file.h"
#include "store/read/trace.h"

enum {
    SAMPLE_BYTES = 4096
};

typedef enum occupant {
    NOTHING,
    CURRENT_INDEX,
    STALE_INDEX,
    SOMETHING_ELSE
} occupant;

/* A stream starts with a random id and its frames have checksums, so its two ends tell much. */
static char *stamp_of(int fd, const struct stat *file)
{
    uint8_t ends[2][SAMPLE_BYTES] = {{0}};
    size_t bytes = (size_t)MIN(file->st_size, SAMPLE_BYTES);
    if (!pz_read_at(fd, ends[0], bytes, 0) ||
        !pz_read_at(fd, ends[1], bytes, (uint64_t)file->st_size - bytes))
        memset(ends, 0, sizeof ends);
    return g_strdup_printf("%d.%d.%d %jd %jd.%09ld %016" PRIx64, PZ_VERSION_MAJOR, PZ_VERSION_MINOR,
                           PZ_VERSION_PATCH, (intmax_t)file->st_size,
                           (intmax_t)file->st_mtim.tv_sec, file->st_mtim.tv_nsec,
                           (uint64_t)XXH3_64bits(ends, sizeof ends));
}

static occupant occupant_of(const char *place, const char *stamp)
{
    struct stat file;
    if (lstat(place, &file) != 0)
        return NOTHING;
    g_autoptr(pz_trace) trace = NULL;
    if (pz_trace_open(place, &trace, NULL) != PZ_OK)
        return SOMETHING_ELSE;
    const char *found = pz_catalog_property(pz_trace_catalog(trace), PZ_PROPERTY_STREAM_STAMP);
    if (!*found)
        return SOMETHING_ELSE;
    return strcmp(found, stamp) == 0 && !*pz_trace_problems(trace) ? CURRENT_INDEX : STALE_INDEX;
}

static char *place_in_cache(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *name =
        g_strdup_printf("%016" PRIx64 ".pz", (uint64_t)XXH3_64bits(absolute, strlen(absolute)));
    return g_build_filename(g_get_user_cache_dir(), "perfzone", name, NULL);
}

/* The caller's lock on the stream makes the temporary name ours, also after an interrupted run. */
static pz_status build(const char *path, const char *place, const char *stamp,
                       const pz_progress *progress, pz_error *err)
{
    g_autofree char *partial = g_strconcat(place, ".indexing", NULL);
    pz_remove_tree(partial);
    PZ_TRY(pz_stream_file_convert_as(path, partial, stamp, progress, err));
    pz_remove_tree(place);
    if (rename(partial, place) == 0)
        return PZ_OK;
    pz_status status = pz_fail_errno(err, "cannot write %s", place);
    pz_remove_tree(partial);
    return status;
}

static pz_status find_or_build(const char *path, const char *stamp, const pz_progress *progress,
                               char **trace_path, pz_error *err)
{
    g_autofree char *beside = g_strconcat(path, ".pz", NULL);
    g_autofree char *cached = place_in_cache(path);
    occupant neighbour = occupant_of(beside, stamp);
    if (neighbour != CURRENT_INDEX && occupant_of(cached, stamp) == CURRENT_INDEX) {
        *trace_path = g_steal_pointer(&cached);
        return PZ_OK;
    }

    pz_status status = neighbour == CURRENT_INDEX    ? PZ_OK
                       : neighbour == SOMETHING_ELSE ? PZ_ERR_IO
                                                     : build(path, beside, stamp, progress, err);
    if (status == PZ_OK)
        *trace_path = g_steal_pointer(&beside);
    if (status == PZ_OK || status == PZ_ERR_FORMAT || status == PZ_ERR_VERSION ||
        status == PZ_ERR_CANCELLED)
        return status;

    g_autofree char *folder = g_path_get_dirname(cached);
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return pz_fail_errno(err, "cannot index %s beside it, nor in %s", path, folder);
    PZ_TRY(build(path, cached, stamp, progress, err));
    *trace_path = g_steal_pointer(&cached);
    return PZ_OK;
}

pz_status pz_stream_file_index(const char *path, const pz_progress *progress, char **trace_path,
                               pz_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return pz_fail_errno(err, "cannot read %s", path);
    /* Some network file systems refuse the lock; then two first uses at once may fail. */
    flock(fd, LOCK_EX);
    struct stat file = {0};
    fstat(fd, &file);
    g_autofree char *stamp = stamp_of(fd, &file);
    pz_status status = find_or_build(path, stamp, progress, trace_path, err);
    close(fd);
    return status;
}

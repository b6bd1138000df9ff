/* SPDX-License-Identifier: MIT */
/*
 * os.h on Linux: the stream file.
 *
 * The file starts with a tally frame, which each process maps. The mapping holds a shared lock, so
 * an exclusive lock shows that nothing records to the file. Unlike a descriptor, a mapping outlasts
 * a program that closes everything, and it can be written past a file size limit or a full disk.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/os/os.h"
#include "runtime/os/system_linux.h"
#include "wire/frame.h"

enum {
    HEAD_BYTES = PZ_FRAME_HEADER_BYTES + sizeof(pz_tally),
    /* It takes no place under a tight `ulimit -n` that is set later, and needs no larger table. */
    HIGH_DESCRIPTOR = 63,
    LOCK_TRIES = 1000,
    CLAIM_TRIES = 100
};

/* The host may close any descriptor and reuse its number, so a handle also says which file. */
static uint64_t handle_of(int descriptor, const struct stat *status)
{
    return ((status->st_ino ^ (uint64_t)status->st_dev << 20) << 1 | 1) << 32 |
           (uint32_t)descriptor;
}

static bool is_file_of(uint64_t handle, const struct stat *status)
{
    return handle_of((int)handle, status) == handle;
}

static bool is_open(uint64_t handle, struct stat *status)
{
    return handle && fstat((int)handle, status) == 0 && is_file_of(handle, status);
}

static pz_status fail(const char **reason)
{
    *reason = strerror(errno);
    return errno == EFBIG ? PZ_ERR_LIMIT : PZ_ERR_IO;
}

/* A program that has no standard output must not print into the recording. */
static int open_apart(const char *path, int flags)
{
    int descriptor = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);

    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;

    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    if (moved < 0)
        errno = EMFILE;
    return moved;
}

static void share_lock(int descriptor)
{
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (flock(descriptor, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return;
        pz_os_sleep_us(1000);
    }
}

static bool write_head(int descriptor, uint64_t run)
{
    static const pz_tally none;
    uint8_t head[HEAD_BYTES];

    pz_frame_encode(PZ_FRAME_TALLY, run, pz_os_monotonic_ns(),
                    (pz_bytes){(const uint8_t *)&none, sizeof none}, NULL, head);
    errno = EFBIG;
    return pz_file_may_reach(sizeof head) && write(descriptor, head, sizeof head) == sizeof head;
}

/* As the commands do, to NAME.old, NAME.old.2 and so on. A link stays, and its target moves. */
static bool set_aside(const char *path)
{
    char real[PATH_MAX];
    char aside[PATH_MAX + 16];
    struct stat status;

    /* These name a descriptor, which would follow the file. */
    if (strncmp(path, "/dev/std", 8) == 0 || strstr(path, "/fd/") || !realpath(path, real))
        return false;
    (void)snprintf(aside, sizeof aside, "%s.old", real);
    for (unsigned number = 2; lstat(aside, &status) == 0; number++)
        (void)snprintf(aside, sizeof aside, "%s.old.%u", real, number);
    return rename(real, aside) == 0;
}

/* PZ_ERR_BUSY means that the path now names another file, or none. */
static pz_status claim_open(int descriptor, const pz_os_file_request *request, pz_os_file *file,
                            const char **reason)
{
    bool alone = flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    uint8_t head[HEAD_BYTES];
    pz_frame_header header;
    struct stat opened, named;

    if (!alone)
        share_lock(descriptor);
    if (fstat(descriptor, &opened) != 0 || stat(request->path, &named) != 0 ||
        handle_of(0, &opened) != handle_of(0, &named))
        return PZ_ERR_BUSY;
    if (file->handle && !is_file_of(file->handle, &opened))
        return PZ_OK;
    if (opened.st_size == 0 && alone && !write_head(descriptor, request->run))
        return fail(reason);

    ssize_t bytes = pread(descriptor, head, sizeof head, 0);
    if (bytes < 0)
        return fail(reason);
    if (memcmp(head, PZ_STREAM_MAGIC, bytes < 4 ? (size_t)bytes : 4) != 0) {
        *reason = "it exists and is not a stream file; choose another name";
        return PZ_ERR_FORMAT;
    }

    bool has_header = bytes == sizeof head && pz_frame_read_header(head, &header) == PZ_OK;
    bool has_tally = has_header && header.kind == PZ_FRAME_TALLY;
    bool is_ours = request->joins || (has_tally && header.stream == request->run);
    /* Where the folder cannot be written, the earlier run stays and this one follows it. */
    if (alone && !is_ours && set_aside(request->path))
        return PZ_ERR_BUSY;
    if (has_header && header.kind == PZ_FRAME_PACKED) {
        *reason = "it is an exported trace, and cannot be moved aside";
        return PZ_ERR_FORMAT;
    }

    share_lock(descriptor);
    uint8_t *mapped =
        has_tally ? mmap(NULL, sizeof head, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                  : MAP_FAILED;
    if (mapped != MAP_FAILED)
        file->tally = (pz_tally *)(mapped + PZ_FRAME_HEADER_BYTES);
    return PZ_OK;
}

static pz_status claim(const pz_os_file_request *request, pz_os_file *file, const char **reason)
{
    pz_status status = PZ_ERR_BUSY;

    for (int tries = 0; status == PZ_ERR_BUSY && tries < CLAIM_TRIES; tries++) {
        int descriptor =
            open(request->path, O_RDWR | O_CLOEXEC | (file->handle ? 0 : O_CREAT), 0600);

        /* A file that may be written but not read can still be added to, by its own session. */
        if (descriptor < 0)
            return request->joins ? PZ_OK : fail(reason);
        *reason = "other programs keep replacing it";
        status = claim_open(descriptor, request, file, reason);
        close(descriptor);
    }
    return status;
}

pz_status pz_os_file_open(const pz_os_file_request *request, pz_os_file *file, const char **reason)
{
    struct stat status;

    *file = (pz_os_file){.handle = is_open(request->inherited, &status) ? request->inherited : 0};
    file->is_regular = file->handle || stat(request->path, &status) != 0 || S_ISREG(status.st_mode);

    pz_status claimed = file->is_regular ? claim(request, file, reason) : PZ_OK;
    if (file->handle || claimed != PZ_OK)
        return file->handle ? PZ_OK : claimed;

    int descriptor = open_apart(request->path, O_WRONLY | O_APPEND);
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return fail(reason);

    int high = fcntl(descriptor, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high >= 0)
        close(descriptor);
    file->handle = handle_of(high >= 0 ? high : descriptor, &status);
    return PZ_OK;
}

uint64_t pz_os_file_bequeath(const pz_os_file *file)
{
    int descriptor = (int)file->handle;

    return file->is_regular && descriptor >= HIGH_DESCRIPTOR && fcntl(descriptor, F_SETFD, 0) == 0
               ? file->handle
               : 0;
}

pz_status pz_os_file_restore(pz_os_file *file, const char *path)
{
    struct stat status;

    if (is_open(file->handle, &status))
        return PZ_OK;
    if (stat(path, &status) != 0 || !is_file_of(file->handle, &status))
        return PZ_ERR_PERMISSION;

    /* A host that is still closing and opening may take this one too. The next call sees that. */
    int descriptor = open_apart(path, O_WRONLY | O_APPEND);
    if (descriptor < 0)
        return errno == EMFILE || errno == ENFILE ? PZ_ERR_BUSY : PZ_ERR_PERMISSION;
    file->handle = handle_of(descriptor, &status);
    return PZ_OK;
}

pz_status pz_os_file_write(const pz_os_file *file, pz_bytes data, size_t *written,
                           const char **reason)
{
    struct stat status;

    *written = 0;
    if (!is_open(file->handle, &status))
        return PZ_OK;
    /* The kernel would write the part that fits, and half a frame is damage. */
    errno = EFBIG;
    if (file->is_regular && !pz_file_may_reach((uint64_t)status.st_size + data.bytes))
        return fail(reason);

    ssize_t bytes = write((int)file->handle, data.data, data.bytes);
    *written = bytes < 0 ? 0 : (size_t)bytes;
    return bytes >= 0 || errno == EAGAIN || errno == EINTR || errno == EBADF ? PZ_OK : fail(reason);
}

void pz_os_file_close(pz_os_file *file)
{
    struct stat status;

    if (is_open(file->handle, &status))
        close((int)file->handle);
    if (file->tally)
        munmap((uint8_t *)file->tally - PZ_FRAME_HEADER_BYTES, HEAD_BYTES);
    *file = (pz_os_file){0};
}

bool pz_os_absolute_path(const char *path, char *out, size_t out_bytes)
{
    size_t used = 0;

    if (path[0] != '/' && getcwd(out, out_bytes - 1)) {
        used = strlen(out);
        out[used++] = '/';
    }
    if (strlen(path) >= out_bytes - used)
        return false;
    memcpy(out + used, path, strlen(path) + 1);
    return true;
}

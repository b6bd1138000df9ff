/* SPDX-License-Identifier: MIT */
/* File headers and block framing. */
#include "store/format/block.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/files.h"

typedef struct file_header {
    char magic[8];
    uint32_t version, version_inverted;
} file_header;

typedef struct block_header {
    char tag[4];
    uint32_t size;
    uint64_t checksum;
} block_header;

static const file_header own_header = {
    {'\x89', 'P', 'Z', 'T', 'R', 'A', 'C', 'E'}, PZ_TRACE_VERSION, ~(uint32_t)PZ_TRACE_VERSION};

bool pz_file_write_header(int fd)
{
    return pz_write_at(fd, &own_header, sizeof own_header, 0);
}

int pz_file_create(int folder, const char *name)
{
    /* A trace is private, but one that its owner has shared stays readable as it grows. */
    struct stat info;
    mode_t shared = fstat(folder, &info) == 0 ? info.st_mode & 0066 : 0;
    int fd = openat(folder, name, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600 | shared);
    if (fd < 0 || pz_file_write_header(fd))
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static pz_status check_header(int fd, const char *path, const char *name, pz_error *err)
{
    file_header header;
    if (!pz_read_at(fd, &header, sizeof header, 0))
        return errno ? pz_fail_errno(err, "%s/%s", path, name)
                     : pz_fail(err, PZ_ERR_FORMAT, "%s/%s is truncated", path, name);
    if (memcmp(header.magic, own_header.magic, sizeof header.magic) != 0)
        return pz_fail(err, PZ_ERR_FORMAT, "%s/%s is not part of a perfzone trace", path, name);
    if (header.version > PZ_TRACE_VERSION)
        return pz_fail(err, PZ_ERR_VERSION,
                       "%s has trace format version %u, which is newer than this perfzone reads "
                       "(%d); upgrade perfzone",
                       path, header.version, PZ_TRACE_VERSION);
    if (header.version != ~header.version_inverted)
        return pz_fail(err, PZ_ERR_FORMAT, "%s/%s has a damaged header", path, name);
    return PZ_OK;
}

pz_status pz_file_open(int folder, const char *path, const char *name, int flags, int *fd,
                       pz_error *err)
{
    /* Non-blocking, so that a pipe of that name fails the read and does not hang the open. */
    *fd = openat(folder, name, flags | O_CLOEXEC | O_NONBLOCK);
    if (*fd < 0)
        return pz_fail_errno(err, "%s/%s", path, name);
    pz_status status = check_header(*fd, path, name, err);
    if (status != PZ_OK) {
        close(*fd);
        *fd = -1;
    }
    return status;
}

GBytes *pz_file_read(int fd, uint64_t offset, uint64_t limit)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return NULL;
    uint64_t end = MIN((uint64_t)info.st_size, limit);
    size_t size = end > offset ? end - offset : 0;
    g_autofree void *bytes = g_try_malloc(size);
    if (size && (!bytes || !pz_read_at(fd, bytes, size, offset)))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

size_t pz_block_begin(GByteArray *out)
{
    g_byte_array_set_size(out, out->len + sizeof(block_header));
    return out->len - sizeof(block_header);
}

void pz_block_end(GByteArray *out, size_t begun_at, const char *tag)
{
    block_header header = {.size = (uint32_t)(out->len - begun_at - sizeof header)};
    memcpy(header.tag, tag, sizeof header.tag);
    header.checksum = XXH3_64bits(out->data + begun_at + sizeof header, header.size);
    memcpy(out->data + begun_at, &header, sizeof header);
}

pz_block_result pz_block_take(pz_input *in, const char *tag, pz_input *body)
{
    block_header header;
    if (pz_input_left(in) < sizeof header)
        return PZ_BLOCK_CUT;
    memcpy(&header, in->at, sizeof header);
    if (memcmp(header.tag, tag, sizeof header.tag) != 0)
        return PZ_BLOCK_DAMAGED;
    if (header.size > pz_input_left(in) - sizeof header)
        return PZ_BLOCK_CUT;
    *body = pz_input_of(in->at + sizeof header, header.size);
#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* a fuzzer cannot forge checksums */
    if (XXH3_64bits(body->at, header.size) != header.checksum)
        return PZ_BLOCK_DAMAGED;
#endif
    in->at = body->end;
    return PZ_BLOCK_OK;
}

bool pz_block_find(pz_input *in, const char *tag, pz_input *body)
{
    while (pz_input_left(in)) {
        const uint8_t *found = memmem(in->at, pz_input_left(in), tag, strlen(tag));
        if (!found)
            break;
        in->at = found;
        if (pz_block_take(in, tag, body) == PZ_BLOCK_OK)
            return true;
        in->at++;
    }
    in->at = in->end;
    return false;
}

/* SPDX-License-Identifier: MIT */
/* os.h on Linux: the stream file, and the link to `perfzone record`. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/os.h"

/* The host may close any descriptor and reuse its number, so a file's handle says which it was. */
static pz_os_file identify(int descriptor)
{
    struct stat status;

    if (fstat(descriptor, &status) != 0)
        return -1;
    return (pz_os_file)(((status.st_ino ^ status.st_dev << 20) & 0x7fffffff) << 32 |
                        (uint32_t)descriptor);
}

static pz_status fail(const char **reason)
{
    *reason = strerror(errno);
    return PZ_ERR_IO;
}

pz_status pz_os_file_open(const char *path, bool keep, pz_os_file *file, const char **reason)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0666);

    if (descriptor < 0)
        return fail(reason);
    /* A program started with no standard output must not print into the recording. */
    if (descriptor <= STDERR_FILENO) {
        int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(descriptor);
        if (moved < 0)
            return fail(reason);
        descriptor = moved;
    }

    /* Every recording holds a shared lock, so an exclusive one shows that there is no other. */
    bool alone = flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    if (alone && !keep && ftruncate(descriptor, 0) != 0 && errno != EINVAL) {
        pz_status status = fail(reason);
        close(descriptor);
        return status;
    }
    for (int tries = 0; tries < 1000; tries++) {
        if (flock(descriptor, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        pz_os_sleep_us(1000);
    }
    *file = identify(descriptor);
    return PZ_OK;
}

pz_status pz_os_file_write(pz_os_file file, pz_bytes data, size_t *written, const char **reason)
{
    if (identify((int)file) != file) {
        *reason = "the program closed the file's descriptor";
        return PZ_ERR_IO;
    }

    ssize_t bytes = write((int)file, data.data, data.bytes);
    *written = bytes < 0 ? 0 : (size_t)bytes;
    return bytes >= 0 || errno == EAGAIN || errno == EINTR ? PZ_OK : fail(reason);
}

void pz_os_file_close(pz_os_file file)
{
    if (identify((int)file) == file)
        close((int)file);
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

/*
 * The lock lasts as long as the mapping does. So the collector learns of an exit, a crash or an
 * exec by getting the lock, and the program has no descriptor to keep.
 */
void *pz_os_map_shared(size_t bytes, int *handle)
{
    struct rlimit limit;
    void *memory = MAP_FAILED;

    /* Growing a file past the limit would raise SIGXFSZ in the host. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes)
        return NULL;

    int file = memfd_create("perfzone", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return NULL;
    if (ftruncate(file, (off_t)bytes) == 0 && flock(file, LOCK_SH) == 0 &&
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
    if (memory == MAP_FAILED) {
        close(file);
        return NULL;
    }
    madvise(memory, bytes, MADV_DONTFORK);
    *handle = file;
    return memory;
}

bool pz_os_share(int handle, const char *address)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    size_t name_bytes = strnlen(address, sizeof name.sun_path - 1);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof handle)];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};

    /* The name is abstract: it needs no directory and goes away with the collector. */
    memcpy(name.sun_path + 1, address, name_bytes);
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof handle), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &handle, sizeof handle);

    int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool sent =
        link >= 0 &&
        connect(link, (struct sockaddr *)&name,
                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + name_bytes)) == 0 &&
        sendmsg(link, &message, MSG_NOSIGNAL) == 1;
    if (link >= 0)
        close(link);
    close(handle);
    return sent;
}

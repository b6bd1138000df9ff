/* SPDX-License-Identifier: MIT */
/* Files and pipes are known from /proc. A socket is borrowed for a moment, to ask for its peer. */
#include "observe/waits/descriptors.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#ifndef STATX_TYPE /* musl before 1.2.5 */
#include <linux/stat.h>
#endif

#include "observe/waits/inspect.h"
#include "observe/waits/socket_peer.h"

enum {
    SEARCHED_DESCRIPTORS_MAX = 1024, /* of one process */
    DONT_SYNC = 0x4000,              /* AT_STATX_DONT_SYNC, which musl lacks */
    /* Linux 5.3 and 5.6 gave these one number on all architectures. */
    PIDFD_OPEN = 434,
    PIDFD_GETFD = 438
};

static int borrow_socket(uint32_t pid, int fd)
{
    int process = (int)syscall(PIDFD_OPEN, pid, 0);
    if (process < 0)
        return -1;
    int copy = (int)syscall(PIDFD_GETFD, process, fd, 0);
    close(process);
    return copy;
}

/* Leaves `name` alone if the address is empty. */
static bool write_address(const pz_socket_address *address, socklen_t length, const char *prefix,
                          char name[PZ_OBJECT_BYTES])
{
    char host[INET6_ADDRSTRLEN];
    int path_bytes = (int)length - (int)offsetof(struct sockaddr_un, sun_path);
    const char *path = address->local.sun_path;

    if (address->any.sa_family == AF_INET)
        snprintf(name, PZ_OBJECT_BYTES, "%s%s:%u", prefix,
                 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host),
                 ntohs(address->v4.sin_port));
    else if (address->any.sa_family == AF_INET6)
        snprintf(name, PZ_OBJECT_BYTES, "%s[%s]:%u", prefix,
                 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host),
                 ntohs(address->v6.sin6_port));
    else if (address->any.sa_family == AF_UNIX && path_bytes > 0)
        snprintf(name, PZ_OBJECT_BYTES, "%s%c%.*s", prefix, *path ? *path : '@', path_bytes - 1,
                 path + 1);
    else
        return false;
    return true;
}

static void name_socket(uint32_t pid, int fd, char name[PZ_OBJECT_BYTES])
{
    int copy = borrow_socket(pid, fd);
    if (copy < 0)
        return;
    pz_socket_address address = {0};
    socklen_t length = sizeof address;
    bool has_peer = getpeername(copy, &address.any, &length) == 0;
    /* This also answers while the socket connects, but must be given the exact length. */
    for (int i = 0; !has_peer && i < 2; i++) {
        length = i ? sizeof address.v6 : sizeof address.v4;
        has_peer = getsockopt(copy, SOL_SOCKET, SO_PEERNAME, &address, &length) == 0 &&
                   (i || address.any.sa_family == AF_INET);
    }
    if (!has_peer || !write_address(&address, length, "", name)) {
        length = sizeof address;
        if (getsockname(copy, &address.any, &length) == 0)
            write_address(&address, length, "socket at ", name);
    }
    close(copy);
}

/* Does not ask the file system, which may be the very thing that hangs. */
static bool identify(uint32_t tid, int fd, struct statx *out)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/fd/%d", tid, fd);
    return syscall(SYS_statx, AT_FDCWD, path, DONT_SYNC, STATX_TYPE | STATX_INO, out) == 0;
}

pz_wait_kind pz_descriptor_name(uint32_t pid, uint32_t tid, int fd, char name[PZ_OBJECT_BYTES])
{
    struct statx file;
    if (!pz_proc_descriptor(tid, fd, name, PZ_OBJECT_BYTES) || !identify(tid, fd, &file))
        return PZ_WAIT_OTHER;
    if (*name == '/')
        return S_ISFIFO(file.stx_mode) ? PZ_WAIT_PIPE : PZ_WAIT_FILE;
    if (S_ISFIFO(file.stx_mode) || S_ISSOCK(file.stx_mode)) {
        snprintf(name, PZ_OBJECT_BYTES, "%s (fd %d)", S_ISSOCK(file.stx_mode) ? "socket" : "pipe",
                 fd);
        if (S_ISSOCK(file.stx_mode))
            name_socket(pid, fd, name);
        return S_ISSOCK(file.stx_mode) ? PZ_WAIT_SOCKET : PZ_WAIT_PIPE;
    }
    /* "anon_inode:[timerfd]" */
    char type[32];
    const char *at = name + strcspn(name, ":");
    at += strspn(at, ":[");
    snprintf(type, sizeof type, "%.*s", (int)strcspn(at, "]"), at);
    snprintf(name, PZ_OBJECT_BYTES, "%s (fd %d)", type, fd);
    return PZ_WAIT_EVENT;
}

/* The number after `key` in the descriptor's fdinfo, or -1. */
static int64_t info_number(uint32_t tid, int fd, const char *key, int base)
{
    int64_t number = -1;
    FILE *info = pz_proc_descriptor_info(tid, fd);
    if (!info)
        return number;
    for (char line[256]; number < 0 && fgets(line, sizeof line, info);)
        if (strncmp(line, key, strlen(key)) == 0)
            number = strtoll(line + strlen(key), NULL, base);
    fclose(info);
    return number;
}

static uint64_t device_of(const struct statx *file)
{
    return makedev(file->stx_dev_major, file->stx_dev_minor);
}

bool pz_other_end_of(uint32_t pid, uint32_t tid, int fd, const pz_blocked_call *call,
                     pz_other_end *end)
{
    struct statx file;
    if (!identify(tid, fd, &file))
        return false;
    *end = (pz_other_end){PZ_WAIT_FILE_LOCK, device_of(&file), file.stx_ino, -1};
    if (call->kind == PZ_WAIT_FILE_LOCK)
        return true;
    if (S_ISSOCK(file.stx_mode)) {
        pz_socket_peer peer = {0};
        int copy = borrow_socket(pid, fd);
        bool is_local = copy >= 0 && pz_socket_peer_find(copy, &peer);
        if (copy >= 0)
            close(copy);
        end->kind = PZ_WAIT_SOCKET;
        end->inode = peer.inode;
        return is_local;
    }
    end->kind = S_ISFIFO(file.stx_mode) ? PZ_WAIT_PIPE : PZ_WAIT_EVENT;
    end->eventfd = S_ISFIFO(file.stx_mode) ? -1 : info_number(tid, fd, "eventfd-id:", 10);
    return S_ISFIFO(file.stx_mode) || end->eventfd >= 0;
}

/* Given that it is the same file. */
static bool is_other_end(uint32_t tid, int fd, const pz_blocked_call *call, const pz_other_end *end)
{
    switch (end->kind) {
    case PZ_WAIT_PIPE:
        return (info_number(tid, fd, "flags:", 8) & O_ACCMODE) !=
               (call->wants_room ? O_WRONLY : O_RDONLY);
    case PZ_WAIT_EVENT:
        return info_number(tid, fd, "eventfd-id:", 10) == end->eventfd;
    case PZ_WAIT_FILE_LOCK:
        return info_number(tid, fd, "lock:", 10) >= 0;
    default:
        return true;
    }
}

void pz_peers_aim_at_port(pz_peers *peers, uint32_t pid, int fd)
{
    int copy = borrow_socket(pid, fd), type = 0;
    if (copy < 0)
        return;
    pz_socket_address own = {0}, peer;
    if (getpeername(copy, &peer.any, &(socklen_t){sizeof peer}) != 0 &&
        getsockname(copy, &own.any, &(socklen_t){sizeof own}) == 0 &&
        (own.any.sa_family == AF_INET || own.any.sa_family == AF_INET6) &&
        getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0) {
        peers->way = type == SOCK_DGRAM ? PZ_BY_DATAGRAM : PZ_BY_CONNECTING;
        peers->target = ntohs(own.v4.sin_port); /* both families have it there */
    }
    close(copy);
}

void pz_peers_add(pz_peers *peers, pz_peer peer)
{
    for (uint32_t i = 0; i < peers->count; i++)
        if (peers->items[i].pid == peer.pid && peers->items[i].fd == peer.fd)
            return;
    if (peers->count < PZ_PEERS_MAX)
        peers->items[peers->count++] = peer;
    else
        peers->is_partial = true;
}

void pz_peers_search(pz_peers *peers, uint32_t pid, uint32_t tid, const pz_blocked_call *call,
                     const pz_other_end *ends, uint32_t end_count, bool *found)
{
    DIR *folder = pz_proc_list(tid, "fd");
    uint32_t searched = 0;
    for (uint32_t fd; searched < SEARCHED_DESCRIPTORS_MAX && pz_proc_next(folder, &fd);
         searched++) {
        struct statx file;
        if (!identify(tid, (int)fd, &file))
            continue;
        for (uint32_t i = 0; i < end_count; i++) {
            if (ends[i].inode != file.stx_ino || ends[i].device != device_of(&file) ||
                !is_other_end(tid, (int)fd, call, &ends[i]))
                continue;
            found[i] = true;
            pz_peers_add(peers, (pz_peer){pid, (int)fd});
        }
    }
    peers->is_partial |= searched == SEARCHED_DESCRIPTORS_MAX;
    if (folder)
        closedir(folder);
}

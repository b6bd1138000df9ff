/* SPDX-License-Identifier: MIT */
/* Sockets and symbol files on Linux. */
#include "runtime/os/net.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "wire/file_stamp_linux.h"

#define DEBUG_ROOT "/usr/lib/debug"

enum {
    NOTE_MAX_BYTES = 256,
    LINK_MAX_BYTES = NAME_MAX + 1
};

/* A host that closed its standard streams must not find ours in their place. */
static bool adopt(int fd, pz_os_handle *handle, struct stat *status)
{
    if (fd >= 0 && fd <= STDERR_FILENO) {
        int low = fd;
        fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(low);
    }
    if (fd < 0 || fstat(fd, status) != 0)
        return false;
    *handle = (pz_os_handle){true, fd, status->st_ino ^ (uint64_t)status->st_dev << 40};
    return true;
}

/* A daemon closes every descriptor as it starts, and the number may then be one of its own. */
static bool is_ours(pz_os_handle *handle)
{
    struct stat status;
    handle->is_open = handle->is_open && fstat((int)handle->value, &status) == 0 &&
                      handle->identity == (status.st_ino ^ (uint64_t)status.st_dev << 40);
    errno = EBADF;
    return handle->is_open;
}

static void release(pz_os_handle *handle)
{
    if (is_ours(handle))
        close((int)handle->value);
    handle->is_open = false;
}

/* strerror() may allocate, to translate. */
static bool fail(const char **reason)
{
    switch (errno) {
    case ECONNREFUSED:
        *reason = "nothing is listening there";
        break;
    case ENETUNREACH:
    case EHOSTUNREACH:
    case ETIMEDOUT:
        *reason = "it cannot be reached";
        break;
    case EMFILE:
    case ENFILE:
        *reason = "too many open files";
        break;
    case EACCES:
    case EPERM:
        *reason = "this program may not connect to it";
        break;
    default:
        *reason = "the connection was lost";
    }
    return false;
}

size_t pz_os_resolve(const char *host, const char *port, pz_os_address *addresses, size_t most,
                     const char **reason)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    size_t count = 0;

    int failure = getaddrinfo(host, port, &hints, &found);
    *reason = gai_strerror(failure);
    if (failure)
        return 0;
    for (const struct addrinfo *each = found; each && count < most; each = each->ai_next) {
        if (each->ai_addrlen > sizeof addresses->storage)
            continue;
        memcpy(addresses[count].storage, each->ai_addr, each->ai_addrlen);
        addresses[count++].bytes = each->ai_addrlen;
    }
    freeaddrinfo(found);
    return count;
}

bool pz_os_socket_connect(const pz_os_address *address, pz_os_handle *handle, const char **reason)
{
    struct sockaddr_storage to;
    struct stat status;
    const int on = 1;

    memcpy(&to, address->storage, sizeof address->storage);
    if (!adopt(socket(to.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), handle,
               &status))
        return fail(reason);
    setsockopt((int)handle->value, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return connect((int)handle->value, (const struct sockaddr *)&to, address->bytes) == 0 ||
           errno == EINPROGRESS || fail(reason);
}

bool pz_os_socket_send(pz_os_handle *handle, pz_bytes data, size_t *sent, const char **reason)
{
    ssize_t done =
        is_ours(handle) ? send((int)handle->value, data.data, data.bytes, MSG_NOSIGNAL) : -1;
    *sent = done > 0 ? (size_t)done : 0;
    return done >= 0 || errno == EAGAIN || errno == EINTR || fail(reason);
}

bool pz_os_socket_receive(pz_os_handle *handle, uint8_t *out, size_t most, size_t *received,
                          const char **reason)
{
    ssize_t done = is_ours(handle) ? recv((int)handle->value, out, most, 0) : -1;
    *received = done > 0 ? (size_t)done : 0;
    if (done == 0)
        errno = ECONNRESET;
    return done > 0 || errno == EAGAIN || errno == EINTR || fail(reason);
}

void pz_os_socket_close(pz_os_handle *handle)
{
    release(handle);
}

bool pz_os_symbol_file_read(pz_os_handle *file, uint64_t offset, void *out, size_t bytes)
{
    return is_ours(file) && pread((int)file->value, out, bytes, (off_t)offset) == (ssize_t)bytes;
}

void pz_os_symbol_file_close(pz_os_handle *file)
{
    release(file);
}

/* Reads the section of that name, if it fits. Gives its size, or 0. */
static size_t read_section(pz_os_handle *file, const char *name, void *out, size_t most)
{
    ElfW(Ehdr) elf;
    ElfW(Shdr) names, section;
    char found[32];
    size_t name_bytes = strlen(name) + 1;

    if (!pz_os_symbol_file_read(file, 0, &elf, sizeof elf) ||
        memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
        !pz_os_symbol_file_read(file, elf.e_shoff + elf.e_shstrndx * sizeof names, &names,
                                sizeof names))
        return 0;
    for (size_t i = 0; i < elf.e_shnum; i++) {
        if (pz_os_symbol_file_read(file, elf.e_shoff + i * sizeof section, &section,
                                   sizeof section) &&
            section.sh_size <= most &&
            pz_os_symbol_file_read(file, names.sh_offset + section.sh_name, found, name_bytes) &&
            memcmp(found, name, name_bytes) == 0)
            return pz_os_symbol_file_read(file, section.sh_offset, out, section.sh_size)
                       ? section.sh_size
                       : 0;
    }
    return 0;
}

static bool has_build_id(pz_os_handle *file, pz_bytes id)
{
    const size_t id_at = sizeof(ElfW(Nhdr)) + sizeof "GNU";
    uint8_t note[NOTE_MAX_BYTES];

    return read_section(file, ".note.gnu.build-id", note, sizeof note) >= id_at + id.bytes &&
           memcmp(note + id_at, id.data, id.bytes) == 0;
}

/* Whatever now has the module's name is used only if it is that very build. */
static bool open_build(const char *path, const pz_module_record *module, pz_os_handle *file,
                       uint64_t *bytes)
{
    struct stat status;

    if (!adopt(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), file, &status))
        return false;
    if (S_ISREG(status.st_mode) &&
        (module->build_id.bytes > 0 ? has_build_id(file, module->build_id)
                                    : pz_file_stamp(&status) == module->file_stamp)) {
        *bytes = (uint64_t)status.st_size;
        return true;
    }
    release(file);
    return false;
}

static bool open_by_build_id(const pz_module_record *module, pz_os_handle *file, uint64_t *bytes)
{
    pz_bytes id = module->build_id;
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, DEBUG_ROOT "/.build-id/");

    if (id.bytes == 0 || id.bytes > NOTE_MAX_BYTES)
        return false;
    for (size_t i = 0; i < id.bytes; i++)
        length += snprintf(path + length, sizeof path - length, i ? "%02x" : "%02x/", id.data[i]);
    snprintf(path + length, sizeof path - length, ".debug");
    return open_build(path, module, file, bytes);
}

/* The places are those that GDB documents for .gnu_debuglink. */
static bool open_by_link(const pz_module_record *module, const char *link, pz_os_handle *file,
                         uint64_t *bytes)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
    const char *slash = strrchr(module->path, '/');
    int folder_bytes = slash ? (int)(slash + 1 - module->path) : 0;
    char path[PATH_MAX];

    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        if (snprintf(path, sizeof path, "%s%.*s%s%s", places[i][0], folder_bytes, module->path,
                     places[i][1], link) < (int)sizeof path &&
            strcmp(path, module->path) != 0 && open_build(path, module, file, bytes))
            return true;
    }
    return false;
}

bool pz_os_symbol_file_open(const pz_module_record *module, pz_os_handle *file, uint64_t *bytes)
{
    char link[LINK_MAX_BYTES + 1] = "";
    pz_os_handle linked;

    if (open_by_build_id(module, file, bytes))
        return true;
    /* After a new release is installed, the running one is left only under /proc. */
    if (!open_build(module->path, module, file, bytes) &&
        !open_build("/proc/self/exe", module, file, bytes))
        return false;
    if (read_section(file, ".gnu_debuglink", link, LINK_MAX_BYTES) > 0 &&
        open_by_link(module, link, &linked, bytes)) {
        release(file);
        *file = linked;
    }
    return true;
}

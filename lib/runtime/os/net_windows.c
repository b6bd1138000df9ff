/* SPDX-License-Identifier: MIT */
/* Sockets and symbol files on Windows. */
#include "runtime/os/net.h"

#include <winsock2.h>
#include <ws2tcpip.h>

#include "runtime/os/text_windows.h"
#include "wire/pdb_id.h"

#include <string.h>

/* Handles are not closed wholesale here, so a socket's `identity` is free to hold its state. */
enum {
    CONNECTING,
    CONNECTED
};

static bool fail(int error, const char **reason)
{
    switch (error) {
    case WSAECONNREFUSED:
        *reason = "nothing is listening there";
        break;
    case WSAENETUNREACH:
    case WSAEHOSTUNREACH:
    case WSAETIMEDOUT:
        *reason = "it cannot be reached";
        break;
    case WSAEMFILE:
    case WSAENOBUFS:
        *reason = "too many open sockets";
        break;
    case WSAEACCES:
        *reason = "this program may not connect to it";
        break;
    default:
        *reason = "the connection was lost";
    }
    return false;
}

static bool would_block_or_fail(const char **reason)
{
    int error = WSAGetLastError();
    return error == WSAEWOULDBLOCK || fail(error, reason);
}

/* Winsock counts its users, so the host's WSACleanup() leaves our use standing. */
static BOOL CALLBACK start_winsock(INIT_ONCE *once, void *parameter, void **context)
{
    (void)once, (void)parameter, (void)context;
    WSADATA about;
    return WSAStartup(MAKEWORD(2, 2), &about) == 0;
}

size_t pz_os_resolve(const char *host, const char *port, pz_os_address *addresses, size_t most,
                     const char **reason)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    WCHAR wide_host[NI_MAXHOST];
    WCHAR wide_port[NI_MAXSERV];
    ADDRINFOW hints = {.ai_socktype = SOCK_STREAM};
    ADDRINFOW *found;

    *reason = "Winsock does not start";
    if (!InitOnceExecuteOnce(&once, start_winsock, NULL, NULL))
        return 0;
    *reason = "the name is not known";
    if (!pz_to_utf16(host, wide_host, NI_MAXHOST) || !pz_to_utf16(port, wide_port, NI_MAXSERV) ||
        GetAddrInfoW(wide_host, wide_port, &hints, &found) != 0)
        return 0;

    size_t count = 0;
    for (const ADDRINFOW *each = found; each && count < most; each = each->ai_next) {
        if (each->ai_addrlen <= sizeof addresses->storage) {
            addresses[count] = (pz_os_address){.bytes = (uint32_t)each->ai_addrlen};
            memcpy(addresses[count++].storage, each->ai_addr, each->ai_addrlen);
        }
    }
    FreeAddrInfoW(found);
    return count;
}

bool pz_os_socket_connect(const pz_os_address *address, pz_os_handle *handle, const char **reason)
{
    struct sockaddr_storage to;
    memcpy(&to, address->storage, sizeof address->storage);
    SOCKET made = WSASocketW(to.ss_family, SOCK_STREAM, IPPROTO_TCP, NULL, 0,
                             WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    if (made == INVALID_SOCKET)
        return fail(WSAGetLastError(), reason);
    *handle = (pz_os_handle){true, (intptr_t)made, CONNECTING};

    u_long on = 1;
    setsockopt(made, IPPROTO_TCP, TCP_NODELAY, (const char *)&on, sizeof on);
    if (ioctlsocket(made, FIONBIO, &on) != 0)
        return fail(WSAGetLastError(), reason);
    return connect(made, (const struct sockaddr *)&to, (int)address->bytes) == 0 ||
           would_block_or_fail(reason);
}

/* send() and recv() give one error for "not yet" and "never", and WSAPoll() misses a refusal. */
static bool follow_connect(pz_os_handle *handle, const char **reason)
{
    if (handle->identity == CONNECTED)
        return true;
    SOCKET connecting = (SOCKET)handle->value;
    fd_set done = {1, {connecting}};
    fd_set failed = done;
    if (select(0, NULL, &done, &failed, &(struct timeval){0}) == SOCKET_ERROR)
        return fail(WSAGetLastError(), reason);
    if (failed.fd_count) {
        int error = 0;
        int bytes = sizeof error;
        getsockopt(connecting, SOL_SOCKET, SO_ERROR, (char *)&error, &bytes);
        return fail(error, reason);
    }
    handle->identity = done.fd_count ? CONNECTED : CONNECTING;
    return true;
}

static int at_most_int(size_t bytes)
{
    return bytes < MAXLONG ? (int)bytes : MAXLONG;
}

bool pz_os_socket_send(pz_os_handle *handle, pz_bytes data, size_t *sent, const char **reason)
{
    *sent = 0;
    bool alive = follow_connect(handle, reason);
    if (handle->identity != CONNECTED)
        return alive;
    int done = send((SOCKET)handle->value, (const char *)data.data, at_most_int(data.bytes), 0);
    *sent = done > 0 ? (size_t)done : 0;
    return done >= 0 || would_block_or_fail(reason);
}

bool pz_os_socket_receive(pz_os_handle *handle, uint8_t *out, size_t most, size_t *received,
                          const char **reason)
{
    *received = 0;
    bool alive = follow_connect(handle, reason);
    if (handle->identity != CONNECTED)
        return alive;
    int done = recv((SOCKET)handle->value, (char *)out, at_most_int(most), 0);
    if (done <= 0)
        return done == 0 ? fail(WSAECONNRESET, reason) : would_block_or_fail(reason);
    *received = (size_t)done;
    return true;
}

void pz_os_socket_close(pz_os_handle *handle)
{
    if (handle->is_open)
        closesocket((SOCKET)handle->value);
    handle->is_open = false;
}

bool pz_os_symbol_file_read(pz_os_handle *file, uint64_t offset, void *out, size_t bytes)
{
    OVERLAPPED place = {0};
    DWORD done;
    place.Offset = (DWORD)offset;
    place.OffsetHigh = (DWORD)(offset >> 32);
    return file->is_open && ReadFile((HANDLE)file->value, out, (DWORD)bytes, &done, &place) &&
           done == bytes;
}

void pz_os_symbol_file_close(pz_os_handle *file)
{
    if (file->is_open)
        CloseHandle((HANDLE)file->value);
    file->is_open = false;
}

static bool read_pdb(void *file, uint64_t offset, void *out, size_t bytes)
{
    return pz_os_symbol_file_read(file, offset, out, bytes);
}

/* Whatever now has the PDB's name is sent only if it is of that very build. */
bool pz_os_symbol_file_open(const pz_module_record *module, pz_os_handle *file, uint64_t *bytes)
{
    WCHAR path[PZ_PATH_CHARS];
    pz_to_utf16(module->debug_path, path, PZ_PATH_CHARS);
    HANDLE opened = CreateFileW(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL,
                                OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, NULL);
    *file = (pz_os_handle){opened != INVALID_HANDLE_VALUE, (intptr_t)opened};

    LARGE_INTEGER size;
    pz_pdb_id id;
    if (file->is_open && GetFileType(opened) == FILE_TYPE_DISK && GetFileSizeEx(opened, &size) &&
        pz_pdb_read_id(&(pz_pdb_file){read_pdb, file, (uint64_t)size.QuadPart}, &id) &&
        module->build_id.bytes == sizeof id && memcmp(module->build_id.data, &id, sizeof id) == 0) {
        *bytes = (uint64_t)size.QuadPart;
        return true;
    }
    pz_os_symbol_file_close(file);
    return false;
}
